//! The text of a first scenario for a kernel of the user's.

use std::fmt::Write as _;

use itertools::Itertools;

use super::fields::{flatten, is_plain};
use super::lines::{guessed, line, quoted};
use super::sizes::{Size, Sizes, element};
use crate::compile::{CppType, Integer, SourceKernel, SourceParameter};
use crate::scenario::{Scalar, Type};
use crate::text;

/// Names that mean something else in a scenario's expressions.
const RESERVED: &[&str] = &[
    "i", "block", "grid", "launch", "shared", "device", "kernel", "runtime", "result", "dtype",
    "memory", "gpus", "true", "false",
];

/// Small enough to be a valid index, or to be counted in a small histogram.
const INTEGERS: &str = "i % 16";

/// What a scenario needs in order to compile a source. Paths are relative to the scenario.
pub struct Location {
    pub source: String,
    pub include: Vec<String>,
    pub options: Vec<String>,
}

pub fn draft(kernel: &SourceKernel, location: &Location) -> String {
    let mut draft = Draft {
        kernel,
        sizes: Sizes::of(kernel),
        names: Vec::new(),
        axes: Vec::new(),
        text: String::new(),
        buffers: String::new(),
        pointers: Vec::new(),
    };
    draft.choose_names();
    draft.head(location);
    draft.axes();
    draft.launch();
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        draft.argument(index, parameter);
    }
    draft.text + &draft.buffers
}

struct Draft<'a> {
    kernel: &'a SourceKernel,
    sizes: Sizes,
    /// For each parameter.
    names: Vec<String>,
    /// The variables that become axes. The others are replaced by their values.
    axes: Vec<String>,
    text: String,
    /// The buffers that structs point to.
    buffers: String,
    /// The pointers that have a buffer so far, each with the buffer's name.
    pointers: Vec<(&'a SourceParameter, String)>,
}

enum Sharing {
    /// The name of an earlier argument's buffer.
    Buffer(String),
    /// A buffer of its own, and any comment on that.
    Own(String),
}

impl<'a> Draft<'a> {
    fn choose_names(&mut self) {
        for (index, parameter) in self.kernel.parameters.iter().enumerate() {
            let mut name = match parameter.name.as_str() {
                name if name.is_empty() || !is_plain(name) => format!("arg{index}"),
                name => name.to_owned(),
            };
            while RESERVED.contains(&name.as_str()) || self.names.contains(&name) {
                name.push('_');
            }
            self.names.push(name);
        }
        let sizes = &self.sizes;
        let of_parameters = sizes.of_arguments().map(|size| &size.integer);
        let all = sizes
            .grid
            .iter()
            .chain([&sizes.shared.integer])
            .chain(of_parameters)
            .chain(sizes.offsets.iter().flatten());
        let is_free = |variable: &&str| {
            let namesake = self.names.iter().position(|name| name == variable);
            let is_passed_on = |index: usize| {
                let size = sizes.parameters[index].as_ref();
                element(&self.kernel.parameters[index].kind).is_some()
                    && size.is_some_and(|it| it.integer == Integer::Variable((*variable).into()))
            };
            is_plain(variable)
                && !RESERVED.contains(variable)
                && !variable.ends_with("_type")
                && *variable != "c"
                && namesake.is_none_or(is_passed_on)
        };
        let axes = all.flat_map(Integer::variables).unique().filter(is_free);
        self.axes = axes.map(str::to_owned).collect();
    }

    fn line(&mut self, key: &str, value: &str, comment: &str) {
        self.text += &line(key, value, comment);
    }

    fn head(&mut self, location: &Location) {
        let kernel = self.kernel;
        let file = location.source.rsplit('/').next().unwrap_or_default();
        self.text += "# Correct what is marked as guessed. Then give a buffer an `expect`, to check its values too.\n";
        self.line("summary", &quoted(&format!("{}, from {file}", kernel.plain_name())), "");
        self.line("source", &quoted(&location.source), "");
        if !kernel.is_cooperative {
            self.kernel_name("kernel");
        }
        for (key, list) in [("include", &location.include), ("options", &location.options)] {
            if !list.is_empty() {
                self.line(key, &format!("[{}]", list.iter().map(|it| quoted(it)).join(", ")), "");
            }
        }
    }

    fn kernel_name(&mut self, key: &str) {
        let comment =
            guessed(self.kernel.is_name_guessed, "no launch shows its template arguments");
        self.line(key, &quoted(&self.kernel.name), &comment);
    }

    fn axes(&mut self) {
        if !self.axes.is_empty() {
            self.text += "\n[axes]\n";
        }
        for name in self.axes.clone() {
            let value = self.sizes.variables[&name];
            let comment = match self.kernel.variables.get(&name).copied().flatten() {
                _ if self.sizes.is_grid_guessed => "guessed".into(),
                Some(own) if own == value => String::new(),
                Some(own) => format!("guessed: the program's {own} would take long to check"),
                None => "guessed: the program decides it as it runs".into(),
            };
            self.line(&name, &format!("[{value}]"), &comment);
        }
    }

    fn launch(&mut self) {
        let kernel = self.kernel;
        let comment = match &kernel.launch_place {
            Some(place) => format!("from {}", text::one_line(place)),
            None => "the file does not launch this kernel".into(),
        };
        if kernel.is_cooperative {
            let _ = writeln!(self.text, "\n[[step]] # {comment}");
            self.kernel_name("launch");
            self.line(
                "args",
                &format!("[{}]", self.names.iter().map(|it| quoted(it)).join(", ")),
                "",
            );
            self.line("cooperative", "true", "");
        } else {
            let _ = writeln!(self.text, "\n[launch] # {comment}");
        }
        let list = |sizes: Vec<String>| match &sizes[..] {
            [only] => only.clone(),
            _ => format!("[{}]", sizes.join(", ")),
        };
        let mut grid = self.sizes.grid.iter().map(|size| self.number(size)).collect_vec();
        // Programs work a cooperative grid out from what fits on their device.
        if let Some(blocks) =
            grid.first_mut().filter(|it| kernel.is_cooperative && it.starts_with('"'))
        {
            *blocks = quoted(&format!("min({}, launch.resident_blocks)", blocks.trim_matches('"')));
        }
        let grid = list(grid);
        let is_guess =
            self.sizes.is_grid_guessed || self.sizes.grid.iter().any(|it| self.hides_guess(it));
        self.line("grid", &grid, &guessed(is_guess, ""));
        let block = list(kernel.block.iter().map(i64::to_string).collect());
        self.line("block", &block, &guessed(kernel.is_block_guessed, ""));
        let Size { integer, is_guess } = self.sizes.shared.clone();
        if integer != Integer::Literal(0) {
            self.line(
                "shared",
                &self.number(&integer),
                &guessed(is_guess || self.hides_guess(&integer), ""),
            );
        }
    }

    /// Whether it depends on a guessed variable that has no axis to say so.
    fn hides_guess(&self, integer: &Integer) -> bool {
        integer.variables().into_iter().any(|name| {
            let own = self.kernel.variables.get(name).copied().flatten();
            !self.axes.iter().any(|axis| axis == name)
                && own != self.sizes.variables.get(name).copied()
        })
    }

    /// A number, or an expression in the axes.
    fn number(&self, integer: &Integer) -> String {
        let fixed = |name: &str| {
            self.sizes
                .variables
                .get(name)
                .copied()
                .filter(|_| !self.axes.iter().any(|it| it == name))
        };
        match integer.substituted(&fixed) {
            Integer::Literal(value) => value.to_string(),
            formula => quoted(&formula.to_string()),
        }
    }

    fn argument(&mut self, index: usize, parameter: &'a SourceParameter) {
        let name = self.names[index].clone();
        let size = self.sizes.parameters[index].clone();
        self.text += "\n[[arg]]\n";
        self.line("name", &quoted(&name), "");
        match (&parameter.kind, element(&parameter.kind)) {
            (CppType::Pointer(target), _)
                if let Some(offset) = self.sizes.offsets[index].clone() =>
            {
                let base = self.base(parameter, target, size);
                let value = Integer::binary("+", Integer::Variable(base), offset.clone());
                self.line("value", &self.number(&value), &guessed(self.hides_guess(&offset), ""));
            }
            (CppType::Pointer(target), _) => match self.share(parameter, &name) {
                Sharing::Buffer(first) => {
                    self.line("value", &quoted(&first), "the program passes the same pointer");
                }
                Sharing::Own(note) => {
                    self.text += &(note + &self.buffer(target, size, parameter.is_accumulator));
                }
            },
            (_, Some(kind)) => {
                self.line("type", &quoted(&kind.to_string()), "");
                let (value, is_guess) =
                    self.given(parameter, size, kind).unwrap_or(("1".into(), true));
                self.line("value", &value, &guessed(is_guess, ""));
            }
            (CppType::Named(unknown), None) if parameter.kind.components().is_none() => {
                let why = format!("the definition of `{unknown}` was not found");
                self.line("type", &quoted("ulong"), &guessed(true, &why));
                self.line("value", "0", "guessed");
            }
            (whole, None) => {
                self.text += "fields = [\n";
                let mut fields = Vec::new();
                flatten("", whole, &mut fields);
                for (field, kind) in fields {
                    let mut members = parameter.fields.iter().zip(&self.sizes.fields[index]);
                    let member = members.find(|(it, _)| it.name == field && it.kind == kind);
                    self.field(&name, &field, &kind, member.map(|(it, size)| (it, size.clone())));
                }
                self.text += "]\n";
            }
        }
    }

    /// The name of the buffer that a pointer with an offset points into.
    fn base(
        &mut self,
        pointer: &'a SourceParameter,
        target: &CppType,
        len: Option<Size>,
    ) -> String {
        let mut parameters =
            self.kernel.parameters.iter().zip(&self.names).zip(&self.sizes.offsets);
        let is_base = |other: &SourceParameter| other.shares_allocation_with(pointer);
        let at_start =
            parameters.clone().find(|((other, _), offset)| is_base(other) && offset.is_none());
        if let Some(((_, name), _)) = at_start {
            return name.clone();
        }
        let first = parameters
            .find(|((other, _), _)| is_base(other))
            .map(|((other, name), _)| (other, name));
        let name = format!("{}_whole", first.map_or("", |(_, name)| name));
        if first.is_some_and(|(other, _)| std::ptr::eq(other, pointer)) {
            self.separate_buffer(&name, "", target, len);
        }
        name
    }

    /// Adds a buffer that is no argument itself.
    fn separate_buffer(&mut self, name: &str, note: &str, target: &CppType, len: Option<Size>) {
        let contents = self.buffer(target, len, false);
        let _ = write!(self.buffers, "\n[[buffer]]\nname = {}\n{note}{contents}", quoted(name));
    }

    /// Separate buffers for one pointer would hide the races between its uses.
    fn share(&mut self, pointer: &'a SourceParameter, name: &str) -> Sharing {
        let is_equal = |other: &SourceParameter| {
            other.identity.is_some() && other.identity == pointer.identity
        };
        let equal = self.pointers.iter().filter(|(other, _)| is_equal(other));
        let note = match equal.min_by_key(|(other, _)| other.kind != pointer.kind) {
            Some((other, first))
                if other.shares_allocation_with(pointer) && other.offset == pointer.offset =>
            {
                return Sharing::Buffer(first.clone());
            }
            Some((_, first)) => format!(
                "# guessed: a buffer of its own, though the program passes the memory of `{first}` again\n"
            ),
            None => String::new(),
        };
        self.pointers.push((pointer, name.to_owned()));
        Sharing::Own(note)
    }

    /// The number for a parameter or a member, and whether it is a guess.
    fn given(
        &self,
        parameter: &SourceParameter,
        size: Option<Size>,
        kind: Type,
    ) -> Option<(String, bool)> {
        match size {
            Some(Size { integer, is_guess }) => {
                Some((self.scalar(&integer, kind.scalar), is_guess || self.hides_guess(&integer)))
            }
            None => parameter.float.map(|float| (format!("{float:?}"), false)),
        }
    }

    /// C converts an argument to its parameter's type, where a scenario would refuse it.
    fn scalar(&self, integer: &Integer, kind: Scalar) -> String {
        let value = self.sizes.value(integer).unwrap_or_default();
        match kind.encode_int(value.into()) {
            Some(_) => self.number(integer),
            None => quoted(&format!("{kind}({value})")),
        }
    }

    fn field(
        &mut self,
        argument: &str,
        field: &str,
        kind: &CppType,
        member: Option<(&'a SourceParameter, Option<Size>)>,
    ) {
        let (member, size) = member.unzip();
        let size = size.flatten();
        let (rest, is_guess) = match (kind, element(kind)) {
            (CppType::Pointer(target), _) => {
                let name = format!("{argument}_{field}");
                let name =
                    match member.map_or(Sharing::Own(String::new()), |it| self.share(it, &name)) {
                        Sharing::Buffer(first) => first,
                        Sharing::Own(note) => {
                            self.separate_buffer(&name, &note, target, size);
                            name
                        }
                    };
                (format!("value = {}", quoted(&name)), false)
            }
            (_, kind) => {
                let given = member.zip(kind).and_then(|(it, kind)| self.given(it, size, kind));
                let kind = kind.unwrap_or(Type { scalar: Scalar::Ulong, components: 1 });
                let is_size = !kind.scalar.is_float() && kind.scalar.size() > 1;
                let (value, is_guess) =
                    given.unwrap_or((if is_size { "16" } else { "1" }.into(), true));
                (format!("type = \"{kind}\", value = {value}"), is_guess)
            }
        };
        let comment = if is_guess { " # guessed" } else { "" };
        let _ = writeln!(self.text, "  {{ name = {}, {rest} }},{comment}", quoted(field));
    }

    /// The lines that describe a buffer of `target`.
    fn buffer(&self, target: &CppType, len: Option<Size>, is_accumulator: bool) -> String {
        let of_components = || {
            let (component, count) = target.components()?;
            Some((element(&component)?, count))
        };
        let typed = element(target).map(|kind| (kind, 1)).or_else(of_components);
        let bytes = Type { scalar: Scalar::Uchar, components: 1 };
        let is_exact = len.is_some();
        let is_guess =
            len.as_ref().is_none_or(|len| len.is_guess || self.hides_guess(&len.integer));
        let unit = target.size().unwrap_or(if is_exact { 1 } else { 64 });
        let (kind, count) = typed.unwrap_or((bytes, unit));
        let len = len.map_or_else(|| self.sizes.ample_len.clone(), |len| len.integer);
        let len = Integer::binary("*", len, Integer::Literal(count.try_into().unwrap_or(1)));
        let about_type = match typed {
            Some((_, 1)) => String::new(),
            Some((_, count)) => format!("{count} for each of the kernel's elements"),
            None => guessed(true, "bytes, since scenarios have no such type"),
        };
        let init = match kind.scalar {
            _ if is_accumulator || typed.is_none() => "0".into(),
            scalar if scalar.is_float() => quoted("random()"),
            _ if *target == CppType::Named("bool".into()) => quoted("i % 2"),
            _ => quoted(INTEGERS),
        };
        [
            line("type", &quoted(&kind.to_string()), &about_type),
            line("len", &self.number(&len), &guessed(is_guess, "")),
            line("init", &init, "guessed"),
        ]
        .concat()
    }
}
