//! Buffers and arguments: declaring, allocating and filling them.

use itertools::Itertools;

use super::cpp::{Snippet, list, literal, number, scalar_type};
use super::writer::{Result, VaryingNames, Writer};
use crate::device::MemoryKind;
use crate::device::command::{BufferId, Stream};
use crate::device::gpu::variable_symbol;
use crate::document::{Diagnostic, Span};
use crate::scenario::Type;
use crate::scenario::expr::{Buffer, CppNames, Expr};
use crate::scenario::recipe::{Arg, ArgKind, FieldValue, Values};
use crate::text;

/// The most data that is written into a program, which must stay small enough to attach to a bug
/// report.
const MAX_DATA_BYTES: usize = 16 << 20;

/// `elements<T>(len, [&](Int i) { return value; })`, or the same for vectors.
pub fn by_formula(
    scalar: &str,
    components: usize,
    len: impl std::fmt::Display,
    value: &str,
) -> String {
    match components {
        1 => format!("elements<{scalar}>({len}, [&](Int i) {{ return {value}; }})"),
        _ => format!(
            "vectors<{scalar}, {components}>({len}, [&](Int i, Int c) {{ return {value}; }})"
        ),
    }
}

pub fn by_data(kind: Type, bytes: &[u8], span: &Span) -> Result<String> {
    if bytes.len() > MAX_DATA_BYTES {
        let limit = text::size(MAX_DATA_BYTES as u64);
        let message =
            format!("a reproducer can hold {limit} of such data; make the case smaller with --set");
        return Err(Diagnostic::new(span, message).into());
    }
    Ok(format!("std::vector<{}>{}", scalar_type(kind.scalar), list(kind.scalar, bytes)))
}

impl Writer<'_, '_, '_> {
    /// The names for an expression that gives each element of a buffer: the present ones, with `i`
    /// and `c`.
    pub fn element_names(&self, kind: Type) -> VaryingNames {
        let mut names = self.names.with(&["i"]);
        // A scalar argument may be called `c`, and then wins over the component.
        if self.plan.scope.lookup("c").is_err() {
            names
                .0
                .entry("c".into())
                .or_insert_with(|| if kind.components > 1 { "c" } else { "Int(0)" }.into());
        }
        names
    }

    /// The formula for each element, if there is one that C++ can evaluate as hipscope does.
    pub fn formula(&self, values: &Values, kind: Type) -> Option<String> {
        let Values::Each(expr) = values else { return None };
        self.plan
            .scope
            .to_cpp(expr, &self.element_names(kind), Some(kind.scalar))
            .ok()
            .filter(|_| kind.scalar.is_native())
    }

    pub fn name_of(&self, id: BufferId) -> String {
        self.names.pointer(&self.buffer(id).name)
    }

    pub fn scalars_of(&self, id: BufferId) -> usize {
        self.buffer(id).len * self.buffer(id).kind.components
    }

    /// What the buffer holds at the start.
    pub fn initial(&self, id: BufferId) -> String {
        let Buffer { name, kind, contents, .. } = self.buffer(id);
        match contents {
            Some(_) => self.names.contents(name, false),
            None => format!("poison<{}>({})", scalar_type(kind.scalar), self.scalars_of(id)),
        }
    }

    /// The variable that holds the buffer's guard, if it has one.
    pub fn guard_of(&self, id: BufferId) -> Option<String> {
        (self.plan.buffers[id.0].is_guarded() && self.guards.is_some())
            .then(|| format!("guard_{}", self.buffer(id).name))
    }

    pub fn declare_buffers(&mut self) -> Result {
        for id in (0..self.plan.buffers.len()).map(BufferId) {
            let planned = &self.plan.buffers[id.0];
            let Buffer { name, kind, len, contents, .. } = &self.plan.scope.buffers[id.0];
            let pointer = self.name_of(id);
            let scalar = scalar_type(kind.scalar);
            self.lines.blank();
            self.lines.push(format!("{scalar}* {pointer};"));
            let Some(recipe) = planned.recipe else {
                let module = self.kernels.module();
                let symbol = literal(&variable_symbol(name));
                self.lines.push(format!(
                    "size_t bytes_of_{pointer};\nCHECK(hipModuleGetGlobal((hipDeviceptr_t*)&{pointer}, &bytes_of_{pointer}, {module}, {symbol}));"
                ));
                continue;
            };
            if let Some((values, contents)) = recipe.init.as_ref().zip(contents.as_ref()) {
                let initial = match self.formula(values, *kind) {
                    Some(formula) => by_formula(&scalar, kind.components, len, &formula),
                    None => by_data(*kind, contents, planned.span)?,
                };
                self.lines.push(format!("auto {} = {initial};", self.initial(id)));
            }
            if let Some((guard, guards)) = self.guard_of(id).zip(self.guards.as_ref()) {
                let rows = guards
                    .values(id.0)
                    .chunks(8)
                    .map(|row| row.iter().map(|bits| format!("{bits:#x}")).join(", "));
                self.lines.push(format!(
                    "auto {guard} = guard_of<{scalar}>({{{}}});",
                    rows.format(",\n    ")
                ));
            }
            if !planned.is_allocated_by_step {
                let call = self.allocation(id, None);
                let mut lines = std::mem::take(&mut self.lines);
                lines.on_gpu(planned.gpu, |lines| {
                    lines.push(match call {
                        Snippet::Call(call) => format!("CHECK({call});"),
                        Snippet::Plain(statement) => statement,
                    });
                    lines.push(self.preparation(id, None));
                });
                self.lines = lines;
            }
        }
        Ok(())
    }

    /// The call that allocates, or else a statement that needs no runtime.
    pub fn allocation(&self, id: BufferId, stream: Option<Stream>) -> Snippet {
        let pointer = self.name_of(id);
        let memory = self.plan.buffers[id.0].memory;
        let count = self.scalars_of(id);
        let count = self
            .guard_of(id)
            .map_or(count.to_string(), |guard| format!("({count} + 2 * {guard}.size())"));
        let options = match memory {
            MemoryKind::Pageable => {
                return Snippet::Plain(format!(
                    "{pointer} = new {}[{count}];",
                    scalar_type(self.buffer(id).kind.scalar)
                ));
            }
            MemoryKind::Device => String::new(),
            MemoryKind::DeviceFine => ", hipDeviceMallocFinegrained".into(),
            MemoryKind::HostCoherent => ", hipHostMallocMapped | hipHostMallocCoherent".into(),
            MemoryKind::HostNoncoherent => {
                ", hipHostMallocMapped | hipHostMallocNonCoherent".into()
            }
            MemoryKind::Managed | MemoryKind::ManagedCoarse => ", hipMemAttachGlobal".into(),
            MemoryKind::Pool => format!(", {}", self.stream(stream)),
            MemoryKind::Virtual => ", 0, nullptr, 0".into(),
        };
        // The runtimes give no memory for no bytes, and a null pointer could not be copied to.
        let count = if count == "0" { "1" } else { &count };
        Snippet::Call(format!(
            "{}((void**)&{pointer}, {count} * sizeof *{pointer}{options})",
            memory.hip_calls().0
        ))
    }

    /// What follows an allocation: advice, guards and contents.
    pub fn preparation(&self, id: BufferId, stream: Option<Stream>) -> String {
        let pointer = self.name_of(id);
        let memory = self.plan.buffers[id.0].memory;
        let count = self.scalars_of(id);
        let guard = self.guard_of(id);
        let mut statements = Vec::new();
        if memory == MemoryKind::ManagedCoarse {
            let guards = if guard.is_some() { " + 2 * GUARD_BYTES" } else { "" };
            statements.push(format!("CHECK(hipMemAdvise({pointer}, {count} * sizeof *{pointer}{guards}, hipMemAdviseSetCoarseGrain, DEVICE));"));
        }
        statements.extend(
            guard.map(|guard| format!("{pointer} = add_guards({pointer}, {count}, {guard});")),
        );
        let is_in_stream_order = self.plan.buffers[id.0].is_in_stream_order();
        let is_written = self.buffer(id).contents.is_some() || self.plan.buffers[id.0].is_guarded();
        let initial = self.initial(id);
        statements.extend((is_written && count > 0).then(|| {
            match stream.filter(|_| is_in_stream_order) {
                Some(stream) => {
                    format!("upload_on({}, {pointer}, {initial});", self.stream(Some(stream)))
                }
                None if memory.cpu_can_reach() => format!("store({pointer}, {initial});"),
                None => format!("upload({pointer}, {initial});"),
            }
        }));
        statements.join("\n")
    }

    /// The call that frees, or else statements that need no checking.
    pub fn deallocation(&self, id: BufferId, stream: Option<Stream>) -> Snippet {
        let pointer = self.name_of(id);
        let memory = self.plan.buffers[id.0].memory;
        let start = self
            .guard_of(id)
            .map_or(pointer.clone(), |guard| format!("{pointer} - {guard}.size()"));
        let options = match memory {
            MemoryKind::Pageable => {
                return Snippet::Plain(format!(
                    "CHECK(hipDeviceSynchronize());\ndelete[] ({start});"
                ));
            }
            MemoryKind::Pool => format!(", {}", self.stream(stream)),
            MemoryKind::Virtual => format!(", {} * sizeof *{pointer}", self.scalars_of(id)),
            _ => String::new(),
        };
        Snippet::Call(format!("{}({start}{options})", memory.hip_calls().1))
    }

    /// The scalars of `[[arg]]`, and the types of its structs and vectors.
    pub fn declare_values(&mut self) -> Result {
        for arg in &self.plan.recipe.args {
            let members: Vec<_> = self.members(arg)?;
            match (&arg.kind, &members[..]) {
                (ArgKind::Buffer(_), _) => {}
                (ArgKind::Scalar(_), [StructMember { kind: None, .. }]) => {}
                (ArgKind::Scalar(_), [StructMember { kind: Some(kind), value, .. }])
                    if kind.components == 1 =>
                {
                    self.lines.push(format!(
                        "const {} arg_{} = {value};",
                        scalar_type(kind.scalar),
                        arg.name
                    ));
                }
                _ => {
                    let declare = |StructMember { name, kind, .. }: &StructMember| match kind {
                        None => format!("const void* m_{name};"),
                        Some(kind) if kind.components == 1 => {
                            format!("{} m_{name};", scalar_type(kind.scalar))
                        }
                        Some(kind) => format!(
                            "alignas({}) {} m_{name}[{}];",
                            kind.align(),
                            scalar_type(kind.scalar),
                            kind.components
                        ),
                    };
                    self.lines.push(format!(
                        "struct Arg_{} {{ {} }};",
                        arg.name,
                        members.iter().map(declare).join(" ")
                    ));
                }
            }
        }
        Ok(())
    }

    /// How a launch passes the scalar or the struct of this name, if there is one.
    pub fn value_named(&self, expr: &Expr) -> Result<Option<String>> {
        let is_named = |arg: &&Arg| {
            expr.as_variable() == Some(&arg.name) && !matches!(arg.kind, ArgKind::Buffer(_))
        };
        let Some(arg) = self.plan.recipe.args.iter().find(is_named) else { return Ok(None) };
        Ok(Some(match (&arg.kind, &self.members(arg)?[..]) {
            (ArgKind::Scalar(_), [StructMember { kind: None, value, .. }]) => value.clone(),
            (ArgKind::Scalar(_), [StructMember { kind: Some(kind), .. }])
                if kind.components == 1 =>
            {
                format!("arg_{}", arg.name)
            }
            (_, members) => format!(
                "Arg_{}{{{}}}",
                arg.name,
                members.iter().map(|member| &member.value).join(", ")
            ),
        }))
    }

    fn members(&self, arg: &Arg) -> Result<Vec<StructMember>> {
        let mut end = 0_usize;
        let mut members = Vec::new();
        for field in arg.kind.fields() {
            let name = field.name.rsplit('.').next().unwrap_or_default().to_owned();
            members.push(match &field.value {
                FieldValue::Pointer(pointer) => {
                    end = end.next_multiple_of(8) + 8;
                    StructMember { name, kind: None, value: self.pointer(pointer)? }
                }
                FieldValue::Data { kind, .. } => {
                    let kind: Type = kind.parse(self.plan.variant, str::parse)?;
                    let start = end.next_multiple_of(kind.align());
                    end = start + kind.size();
                    let bytes = &self.plan.values[arg.name.as_str()].bytes[start..end];
                    let value = if kind.components == 1 {
                        number(kind.scalar, kind.scalar.load(bytes))
                    } else {
                        list(kind.scalar, bytes)
                    };
                    StructMember { name, kind: Some(kind), value }
                }
            });
        }
        Ok(members)
    }
}

struct StructMember {
    name: String,
    /// `None` for a pointer.
    kind: Option<Type>,
    value: String,
}
