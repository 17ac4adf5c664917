//! A case's launch and arguments, evaluated.

use super::axis::{LAUNCH_AXES, parse_dim, parse_memory};
use super::expr::{Buffer, Constant, Expr, Fault, Scope};
use super::recipe::{Arg, BufferRecipe, Expected, Field, Recipe, Shape, Step};
use super::{Producer, Scalar, Type, Variant};
use crate::compile::{Class, Parameter};
use crate::device::{Dim, Launch, MemoryKind};
use crate::document::Mistake;
use crate::text;

/// The most that one case's buffers may hold together.
const MAX_BYTES: usize = 8 << 30;

pub struct Instance<'a> {
    pub recipe: &'a Recipe,
    pub scope: Scope<'a>,
    pub launch: Launch,
    /// In the order of the kernel's parameters.
    pub arguments: Vec<Argument>,
    variant: &'a Variant,
}

#[derive(Clone, Debug)]
pub enum Argument {
    Value {
        bytes: Vec<u8>,
        align: usize,
        class: Class,
    },
    /// `slot` is its place among the scope's buffers.
    Buffer {
        slot: usize,
        memory: MemoryKind,
    },
    /// Only a trial leaves an argument so.
    Pending,
}

impl<'a> Instance<'a> {
    /// Evaluates everything, and fills the buffers.
    pub fn new(recipe: &'a Recipe, variant: &'a Variant, scope: Scope<'a>) -> Result<Self, Fault> {
        let mut instance = Self::empty(recipe, variant, scope);
        recipe.order.iter().try_for_each(|step| instance.evaluate(*step))?;
        Ok(instance)
    }

    /// Looks for mistakes and broken limits without allocating, passing over what is not known yet.
    pub fn trial(
        recipe: &'a Recipe,
        variant: &'a Variant,
        mut scope: Scope<'a>,
    ) -> Result<Self, Fault> {
        let lenient = |result| if result == Err(Fault::Pending) { Ok(()) } else { result };
        scope.trial = true;
        let mut instance = Self::empty(recipe, variant, scope);
        recipe.order.iter().try_for_each(|step| lenient(instance.evaluate(*step)))?;
        for (_, buffer, recipe) in instance.buffers() {
            lenient(instance.sample_expectation(buffer, recipe))?;
        }
        Ok(instance)
    }

    fn empty(recipe: &'a Recipe, variant: &'a Variant, scope: Scope<'a>) -> Self {
        Self {
            recipe,
            scope,
            launch: Launch::linear(1, 1, 0),
            arguments: vec![Argument::Pending; recipe.args.len()],
            variant,
        }
    }

    /// Each buffer with its place among the arguments.
    pub fn buffers(&self) -> impl Iterator<Item = (usize, &Buffer, &'a BufferRecipe)> {
        self.arguments.iter().zip(&self.recipe.args).enumerate().filter_map(|(index, pair)| match (
            pair.0,
            &pair.1.shape,
        ) {
            (Argument::Buffer { slot, .. }, Shape::Buffer(recipe)) => {
                Some((index, &self.scope.buffers[*slot], &**recipe))
            }
            _ => None,
        })
    }

    fn evaluate(&mut self, step: Step) -> Result<(), Fault> {
        let [grid, block, shared] = LAUNCH_AXES;
        let recipe = self.recipe;
        match step {
            Step::Grid => self.launch.grid = self.dim(grid, &recipe.grid)?,
            Step::Block => self.launch.block = self.dim(block, &recipe.block)?,
            Step::Shared => {
                self.launch.shared = self.sizes(shared, recipe.shared.as_slice(), 0)?.0[0];
                self.scope.define(shared.into(), Constant::Int(self.launch.shared.into()));
            }
            Step::Arg(index) => {
                let arg = &recipe.args[index];
                match &arg.shape {
                    Shape::Buffer(buffer) => self.buffer(index, arg, buffer)?,
                    shape => self.arguments[index] = self.value(shape)?,
                }
            }
        }
        Ok(())
    }

    /// What the user typed for a launch value, or else what the scenario says.
    fn sizes(&self, axis: &str, sizes: &[Expr], default: u32) -> Result<Dim, Fault> {
        if let Some(typed) = self.variant.get(axis).and_then(|typed| parse_dim(typed).ok()) {
            return Ok(typed);
        }
        let mut dim = Dim([default; 3]);
        for (size, expr) in dim.0.iter_mut().zip(sizes) {
            *size = self.scope.bits(expr, Scalar::Uint)? as u32;
        }
        Ok(dim)
    }

    fn dim(&mut self, axis: &str, sizes: &[Expr]) -> Result<Dim, Fault> {
        let dim = self.sizes(axis, sizes, 1)?;
        for (letter, size) in ["x", "y", "z"].into_iter().zip(dim.0) {
            self.scope.define(
                format!("{}.{letter}", axis.trim_start_matches("launch.")),
                Constant::Int(size.into()),
            );
        }
        Ok(dim)
    }

    /// Lays the fields out as C does. A scalar is a struct of one.
    fn value(&mut self, shape: &Shape) -> Result<Argument, Fault> {
        let (mut bytes, mut align, mut class) = (Vec::new(), 1, Class::Aggregate);
        for Field { name, kind, value } in shape.fields() {
            let kind: Type = kind.parse(self.variant, str::parse)?;
            let offset = bytes.len().next_multiple_of(kind.align());
            bytes.resize(offset, 0);
            bytes.extend(Producer::new(value, kind, 1, &self.scope)?.collect(
                kind,
                1,
                &self.scope,
            )?);
            align = align.max(kind.align());
            for (letter, bits) in
                ["x", "y", "z", "w"].iter().zip(bytes[offset..].chunks(kind.scalar.size()))
            {
                let name =
                    if kind.components == 1 { name.clone() } else { format!("{name}.{letter}") };
                self.scope.define(name, Constant::of_bits(kind.scalar, kind.scalar.load(bits)));
            }
            if matches!(shape, Shape::Scalar(_)) && kind.components == 1 {
                class = Class::Number(kind.scalar.number());
            }
        }
        bytes.resize(bytes.len().next_multiple_of(align), 0);
        Ok(Argument::Value { bytes, align, class })
    }

    fn buffer(&mut self, index: usize, arg: &Arg, recipe: &BufferRecipe) -> Result<(), Fault> {
        let kind: Type = recipe.kind.parse(self.variant, str::parse)?;
        let memory = recipe.memory.parse(self.variant, parse_memory)?;
        let expected = match &recipe.expect {
            Some(Expected::Values(values)) => Some(values),
            _ => None,
        };
        let implied = recipe
            .init
            .iter()
            .chain(expected)
            .find_map(|values| values.len(kind).transpose())
            .transpose()?;
        let (len, span) = match &recipe.len {
            Some(expr) => (self.len(expr)?, &expr.span),
            None => implied.ok_or_else(|| {
                Mistake::new(
                    &arg.span,
                    format!("`{}` needs `len` to be a buffer, or `value` to be a scalar", arg.name),
                )
            })?,
        };
        let earlier: usize =
            self.scope.buffers.iter().map(|buffer| buffer.len * buffer.kind.size()).sum();
        if len.saturating_mul(kind.size()) > MAX_BYTES - earlier {
            return Err(Mistake::new(
                span,
                format!("a case's buffers may hold at most {}", text::size(MAX_BYTES as u64)),
            )
            .into());
        }
        let slot = self.scope.buffers.len();
        self.scope.buffers.push(Buffer { name: arg.name.clone(), kind, len, contents: None });
        self.arguments[index] = Argument::Buffer { slot, memory };

        let Some(values) = &recipe.init else { return Ok(()) };
        let producer = Producer::new(values, kind, len, &self.scope)?;
        if self.scope.trial {
            return self.sample(&producer, kind, len, None);
        }
        self.scope.buffers[slot].contents = Some(producer.collect(kind, len, &self.scope)?);
        Ok(())
    }

    fn len(&self, expr: &Expr) -> Result<usize, Fault> {
        let explain = |fault| match self.scope.evaluate(expr) {
            Ok(Constant::Int(len @ ..0)) => {
                Mistake::new(&expr.span, format!("a buffer cannot have {len} elements")).into()
            }
            _ => fault,
        };
        Ok(self.scope.bits(expr, Scalar::Ulong).map_err(explain)? as usize)
    }

    fn sample_expectation(&self, buffer: &Buffer, recipe: &BufferRecipe) -> Result<(), Fault> {
        let &Buffer { kind, len, .. } = buffer;
        match &recipe.expect {
            Some(Expected::Values(values)) => self.sample(&Producer::new(values, kind, len, &self.scope)?, kind, len, recipe.only.as_ref()),
            Some(Expected::Host(span)) if kind.scalar.is_float() && recipe.tolerance.is_none() => {
                Err(Mistake::new(span, "a GPU and the host round differently, so this needs a tolerance, such as `tolerance = { ulp = 2 }`").into())
            }
            _ => Ok(()),
        }
    }

    /// Tries the ends of a buffer, where most mistakes of range and index show.
    fn sample(
        &self,
        producer: &Producer,
        kind: Type,
        len: usize,
        only: Option<&Expr>,
    ) -> Result<(), Fault> {
        let only = only.map(|expr| self.scope.bind(expr, None)).transpose()?;
        let mut frame = self.scope.frame(len * kind.components);
        let mut probe = |i| {
            frame.i = i;
            if only.as_ref().map_or(Ok(true), |only| only.holds(&mut frame))? {
                producer.bits(kind, &mut frame).map(drop)
            } else {
                Ok(())
            }
        };
        let faults = [0, len.saturating_sub(1)]
            .into_iter()
            .filter(|i| *i < len)
            .filter_map(|i| probe(i).err());
        faults.min_by_key(|fault| *fault == Fault::Pending).map_or(Ok(()), Err)
    }

    /// Checks the arguments against the kernel's parameters, and says where each one goes.
    pub fn layout(&self, parameters: Option<&[Parameter]>) -> Result<Vec<usize>, Mistake> {
        let Some(parameters) = parameters else { return Ok(self.natural_layout()) };
        if parameters.len() != self.arguments.len() {
            let (takes, given) = (text::count(parameters.len(), "argument"), self.arguments.len());
            let listed = if parameters.is_empty() {
                String::new()
            } else {
                format!(" ({})", itertools::join(parameters, ", "))
            };
            return Err(Mistake::new(
                &self.recipe.kernel_span,
                format!("the kernel takes {takes}{listed}, but the scenario gives {given}"),
            ));
        }
        for ((arg, argument), parameter) in
            self.recipe.args.iter().zip(&self.arguments).zip(parameters)
        {
            if let Some(given) =
                self.as_parameter(argument).filter(|given| !parameter.accepts(given))
            {
                return Err(Mistake::new(
                    &arg.span,
                    format!(
                        "`{}` is a {given}, but the kernel takes a {parameter} there",
                        arg.name
                    ),
                ));
            }
        }
        Ok(parameters.iter().map(|parameter| parameter.offset).collect())
    }

    fn natural_layout(&self) -> Vec<usize> {
        let mut end = 0_usize;
        let place = |argument: &Argument| {
            let (size, align) = match argument {
                Argument::Value { bytes, align, .. } => (bytes.len(), *align),
                _ => (size_of::<u64>(), align_of::<u64>()),
            };
            let offset = end.next_multiple_of(align);
            end = offset + size;
            offset
        };
        self.arguments.iter().map(place).collect()
    }

    fn as_parameter(&self, argument: &Argument) -> Option<Parameter> {
        let (size, class) = match argument {
            Argument::Value { bytes, class, .. } => (bytes.len(), *class),
            Argument::Buffer { slot, .. } => (
                size_of::<u64>(),
                Class::Pointer(Some(self.scope.buffers[*slot].kind.scalar.number())),
            ),
            Argument::Pending => return None,
        };
        Some(Parameter::new(0, size, class))
    }
}
