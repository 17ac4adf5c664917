//! What a case has before its first step: scalars, structs, buffers and the sizes of `[launch]`.

use super::{BLOCK, GRID, Packed, Plan, PlannedBuffer, Result, SHARED, refuse, unless_pending};
use crate::compile::Class;
use crate::device::command::{BufferId, Place};
use crate::device::{Dim, MemoryKind};
use crate::document::Diagnostic;
use crate::scenario::axis::{LAUNCH_AXES, parse_dim, parse_memory};
use crate::scenario::expr::{Buffer, Constant, EvalError, Expr, Formula, Point};
use crate::scenario::recipe::{
    Arg, ArgKind, BufferRecipe, Definition, Expectation, Expected, Field, FieldValue,
};
use crate::scenario::{ElementGenerator, ElementSource, Scalar, Type};
use crate::text;

/// The most that one case's buffers may hold together.
const MAX_BYTES: usize = 8 << 30;

impl<'a> Plan<'a> {
    pub(super) fn evaluate_inputs(&mut self) -> Result {
        for definition in &self.recipe.order {
            let evaluated = self.define(*definition);
            if self.scope.trial { unless_pending(evaluated) } else { evaluated }?;
        }
        Ok(())
    }

    fn define(&mut self, definition: Definition) -> Result {
        let [grid, block, shared] = LAUNCH_AXES;
        let (axis, names): (_, &[_]) = match definition {
            Definition::Grid => (grid, &GRID),
            Definition::Block => (block, &BLOCK),
            Definition::Shared => (shared, &SHARED),
            Definition::Arg(index) => return self.define_arg(&self.recipe.args[index]),
        };
        // A launch size from `--set` takes precedence over the scenario's.
        let size = match self.variant.get(axis).and_then(|typed| parse_dim(typed).ok()) {
            Some(typed) => typed,
            None => self.size(
                self.recipe.inputs(definition),
                u32::from(definition != Definition::Shared),
            )?,
        };
        self.define_size(names, size);
        Ok(())
    }

    pub(super) fn size<'e>(
        &self,
        sizes: impl IntoIterator<Item = &'e Expr>,
        default: u32,
    ) -> Result<Dim> {
        let mut dim = Dim([default; 3]);
        for (size, expr) in dim.0.iter_mut().zip(sizes) {
            *size = self.scope.bits(expr, Scalar::Uint)? as u32;
        }
        Ok(dim)
    }

    pub(super) fn define_size(&mut self, names: &[&str], size: Dim) {
        for (name, size) in names.iter().zip(size.0) {
            self.scope.define(name, Constant::Int(size.into()));
        }
    }

    fn define_arg(&mut self, arg: &'a Arg) -> Result {
        if let ArgKind::Buffer(buffer) = &arg.kind {
            return self.define_buffer(arg, buffer);
        }
        // The fields are laid out as C does it. A scalar is a struct of one.
        let mut whole =
            Packed { bytes: Vec::new(), align: 1, class: Class::Aggregate, pointers: Vec::new() };
        for field in arg.kind.fields() {
            let member = self.define_field(field)?;
            if matches!(arg.kind, ArgKind::Scalar(_)) {
                whole.class = member.class;
            }
            whole.append(&member);
        }
        whole.bytes.resize(whole.bytes.len().next_multiple_of(whole.align), 0);
        self.values.insert(&arg.name, whole);
        Ok(())
    }

    fn define_field(&mut self, Field { name, value }: &Field) -> Result<Packed> {
        let (kind, values) = match value {
            FieldValue::Pointer(pointer) => return Ok(self.pack_pointer(self.place(pointer)?)),
            FieldValue::Data { kind, values } => {
                (kind.parse(self.variant, str::parse::<Type>)?, values)
            }
        };
        let bytes = ElementGenerator::new(values, kind, 1, &self.scope)?.collect(
            kind,
            0..1,
            &self.scope,
        )?;
        for (letter, bits) in ["x", "y", "z", "w"].iter().zip(bytes.chunks(kind.scalar.size())) {
            let name = if kind.components == 1 { name } else { &format!("{name}.{letter}") };
            self.scope.define(name, Constant::of_bits(kind.scalar, kind.scalar.load(bits)));
        }
        let class = if kind.components == 1 {
            Class::Number(kind.scalar.number())
        } else {
            Class::Aggregate
        };
        Ok(Packed { bytes, align: kind.align(), class, pointers: Vec::new() })
    }

    fn define_buffer(&mut self, arg: &'a Arg, recipe: &'a BufferRecipe) -> Result {
        let kind: Type = recipe.kind.parse(self.variant, str::parse)?;
        let memory = recipe.memory.parse(self.variant, parse_memory)?;
        let expected = recipe.expectation.values.as_ref().and_then(Expected::values);
        let implied = recipe
            .init
            .iter()
            .chain(expected)
            .find_map(|values| values.len(kind, &self.scope).transpose())
            .transpose()?;
        let (len, span) = match &recipe.len {
            Some(expr) => (self.count(expr)?, &expr.span),
            None => implied.ok_or_else(|| {
                Diagnostic::new(
                    &arg.span,
                    format!("`{}` needs `len` to be a buffer, or `value` to be a scalar", arg.name),
                )
            })?,
        };
        let earlier: usize = self.scope.buffers.iter().map(Buffer::bytes).sum();
        if len.saturating_mul(kind.size()) > MAX_BYTES - earlier {
            return refuse(
                span,
                format!("a case's buffers may hold at most {}", text::size(MAX_BYTES as u64)),
            );
        }
        if memory == MemoryKind::Virtual && recipe.init.is_some() {
            return refuse(
                &arg.span,
                "virtual memory has nothing behind it at first, so it takes no `init`",
            );
        }
        let gpu = match self.other_gpu(recipe.gpu.as_ref()) {
            Err(EvalError::Pending) if self.scope.trial => None,
            gpu => gpu?,
        };
        let shape = (expected.into_iter().chain(&recipe.init))
            .find_map(|values| values.shape(kind, &self.scope));
        let slot = self.add_buffer(
            Buffer { shape, ..Buffer::new(&arg.name, kind, len) },
            PlannedBuffer {
                recipe: Some(recipe),
                memory,
                gpu,
                ..PlannedBuffer::variable(&arg.span)
            },
        );

        let Some(values) = &recipe.init else { return Ok(()) };
        if self.scope.trial {
            return self.sample(
                &ElementGenerator::new(values, kind, len, &self.scope)?,
                kind,
                len,
                None,
            );
        }
        let source = ElementSource { values, kind, len, only: None, scope: &self.scope };
        let fingerprint = source.fingerprint();
        let cached = fingerprint.map_or(Ok(None), |fingerprint| source.cached(fingerprint))?;
        let contents = cached.map_or_else(|| source.evaluate(), Ok)?;
        self.scope.buffers[slot].fingerprint = fingerprint;
        self.scope.buffers[slot].contents = Some(contents);
        Ok(())
    }

    pub(super) fn add_buffer(&mut self, buffer: Buffer, planned: PlannedBuffer<'a>) -> usize {
        self.scope.buffers.push(buffer);
        self.buffers.push(planned);
        self.buffers.len() - 1
    }

    /// The GPU that `number` names, unless that is the case's own.
    pub(super) fn other_gpu(&self, number: Option<&Expr>) -> Result<Option<u16>> {
        let Some(number) = number else { return Ok(None) };
        let gpu = self.scope.bits(number, Scalar::Ushort)? as u16;
        Ok(Some(gpu).filter(|gpu| self.scope.device.is_some_and(|own| own.id.index != *gpu)))
    }

    /// A number of elements, rows or rounds.
    pub(super) fn count(&self, expr: &Expr) -> Result<usize> {
        match self.scope.bits(expr, Scalar::Ulong) {
            Ok(count) => Ok(count as usize),
            Err(error) => match self.scope.evaluate(expr) {
                Ok(Constant::Int(count @ ..0)) => {
                    refuse(&expr.span, format!("a length or a count cannot be {count}"))
                }
                _ => Err(error),
            },
        }
    }

    /// Where a pointer points, which must be within its buffer or just past the end.
    pub(super) fn place(&self, pointer: &Expr) -> Result<Place> {
        match self.place_if_pointer(pointer)? {
            Some(place) => Ok(place),
            // The buffer's length may depend on a device.
            None if self.scope.trial => Err(EvalError::Pending),
            None => refuse(&pointer.span, "expected a buffer, as in \"keys\" or \"keys + 4\""),
        }
    }

    pub(super) fn place_if_pointer(&self, expr: &Expr) -> Result<Option<Place>> {
        let Some((slot, element)) = self.scope.pointee(expr)? else { return Ok(None) };
        let Buffer { name, kind, len, .. } = &self.scope.buffers[slot];
        if !(0..=*len as i128).contains(&element) {
            let elements = text::count(*len, "element");
            return refuse(
                &expr.span,
                format!("this points to element {element} of `{name}`, which has {elements}"),
            );
        }
        Ok(Some(Place {
            buffer: BufferId(slot),
            offset: element as isize * kind.size().cast_signed(),
        }))
    }

    pub(super) fn sample_expectation(&self, slot: usize, expectation: &Expectation) -> Result {
        let Buffer { kind, len, .. } = self.scope.buffers[slot];
        match &expectation.values {
            Some(Expected::Values(values)) => self.sample(
                &ElementGenerator::new(values, kind, len, &self.scope)?,
                kind,
                len,
                expectation.only.as_ref(),
            ),
            Some(Expected::Host(span))
                if kind.scalar.is_float() && expectation.tolerance.is_none() =>
            {
                refuse(
                    span,
                    "a GPU and the host round differently, so this needs a tolerance, such as `tolerance = { ulp = 2 }`",
                )
            }
            _ => Ok(()),
        }
    }

    /// Evaluates only the first and last elements, where most mistakes of range and index show.
    pub(super) fn sample(
        &self,
        generator: &ElementGenerator<'_>,
        kind: Type,
        len: usize,
        only: Option<&Expr>,
    ) -> Result {
        let only = only.map(|expr| self.scope.bind(expr, None)).transpose()?;
        let mut frame = self.scope.frame(len * kind.components);
        let mut probe = |i| {
            let points = Point::blocks(i..i + 1, kind.components).flatten().collect();
            let points = Formula::select_if(only.as_ref(), &mut frame, points)?;
            generator.bits(kind, &mut frame, &points).map(drop)
        };
        let errors = [0, len.saturating_sub(1)]
            .into_iter()
            .filter(|i| *i < len)
            .filter_map(|i| probe(i).err());
        errors.min_by_key(|error| *error == EvalError::Pending).map_or(Ok(()), Err)
    }
}
