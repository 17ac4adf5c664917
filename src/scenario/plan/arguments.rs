//! A launch: its sizes, and its arguments, which are checked against the kernel's parameters.

use std::borrow::Cow;

use itertools::Itertools;

use super::unroll::Unroller;
use super::{BLOCK, GRID, Plan, RESIDENT_BLOCKS, Result, SHARED, refuse};
use crate::compile::{Class, Number, Parameter};
use crate::device::command::{Arguments, Command, KernelId, KernelLaunch, Place, Question, Stream};
use crate::device::{Launch, MemoryKind};
use crate::document::Span;
use crate::scenario::Scalar;
use crate::scenario::expr::{Constant, EvalError, Expr};
use crate::scenario::recipe::{LaunchStep, Step, Template};
use crate::text;

/// One argument or struct member as a kernel reads it, except for the addresses in it.
#[derive(Clone)]
pub struct Packed {
    pub bytes: Vec<u8>,
    pub align: usize,
    pub class: Class,
    /// Where in `bytes` each address goes.
    pub pointers: Vec<(usize, Place)>,
}

impl Packed {
    fn number(scalar: Scalar, bits: u64) -> Self {
        let bytes = bits.to_le_bytes()[..scalar.size()].to_vec();
        Self {
            bytes,
            align: scalar.size(),
            class: Class::Number(scalar.number()),
            pointers: Vec::new(),
        }
    }

    fn null_pointer() -> Self {
        Self { class: Class::Pointer(None), ..Self::number(Scalar::Ulong, 0) }
    }

    pub(super) fn append(&mut self, member: &Self) {
        let offset = self.bytes.len().next_multiple_of(member.align);
        self.bytes.resize(offset, 0);
        self.bytes.extend(&member.bytes);
        self.pointers.extend(member.pointers.iter().map(|(at, place)| (offset + at, *place)));
        self.align = self.align.max(member.align);
    }
}

impl Plan<'_> {
    pub(super) fn pack_pointer(&self, place: Place) -> Packed {
        let element = self.scope.buffers[place.buffer.0].kind.scalar.number();
        Packed {
            class: Class::Pointer(Some(element)),
            pointers: vec![(0, place)],
            ..Packed::null_pointer()
        }
    }

    /// A number takes the type of its parameter. Where the kernel does not tell that, it must be a cast.
    pub fn number_type(&self, expr: &Expr, parameter: Option<&Parameter>) -> Option<Scalar> {
        let Some(&Parameter { class: Class::Number(number), signed, .. }) = parameter else {
            return expr.cast();
        };
        // Where the sign is not known, the value decides.
        let is_negative =
            || matches!(self.scope.evaluate(expr), Ok(Constant::Int(..0) | Constant::Float(..0.0)));
        Some(scalar_for(number, signed.unwrap_or_else(is_negative)))
    }

    fn pack(&self, expr: &Expr, parameter: Option<&Parameter>) -> Result<Cow<'_, Packed>> {
        if let Some(value) = expr.as_variable().and_then(|name| self.values.get(name)) {
            return Ok(Cow::Borrowed(value));
        }
        if expr.as_variable() == Some("nullptr") {
            return Ok(Cow::Owned(Packed::null_pointer()));
        }
        if let Some(place) = self.place_if_pointer(expr)? {
            return Ok(Cow::Owned(self.pack_pointer(place)));
        }
        let scalar = match (self.number_type(expr, parameter), parameter) {
            (Some(scalar), _) => scalar,
            _ if self.scope.trial => return self.scope.evaluate(expr).and(Err(EvalError::Pending)),
            (None, Some(parameter @ Parameter { class: Class::Pointer(_), .. })) => {
                return refuse(
                    &expr.span,
                    format!("`{expr}` is a number, but the kernel takes a {parameter} there"),
                );
            }
            (None, _) => {
                return refuse(
                    &expr.span,
                    "the kernel does not tell this parameter's type; write a cast such as `int(n)` or `half(x)`, \
                     or name an [[arg]] that has a type",
                );
            }
        };
        Ok(Cow::Owned(Packed::number(scalar, self.scope.bits(expr, scalar)?)))
    }
}

fn scalar_for(number: Number, signed: bool) -> Scalar {
    match (number.float, number.size, signed) {
        (true, 2, _) => Scalar::Half,
        (true, 4, _) => Scalar::Float,
        (true, ..) => Scalar::Double,
        (false, 1, true) => Scalar::Schar,
        (false, 1, false) => Scalar::Uchar,
        (false, 2, true) => Scalar::Short,
        (false, 2, false) => Scalar::Ushort,
        (false, 4, true) => Scalar::Int,
        (false, 4, false) => Scalar::Uint,
        (false, _, true) => Scalar::Long,
        (false, _, false) => Scalar::Ulong,
    }
}

impl<'a> Unroller<'_, 'a, '_> {
    pub fn kernel_id(&mut self, template: &'a Template) -> Result<KernelId> {
        if let Some(known) = self.kernels.get(template.text.as_str()) {
            return Ok(*known);
        }
        let program = self.runtime.as_ref().ok_or(EvalError::Pending)?.program;
        let name = template.fill_cpp(self.plan.variant);
        let Some(index) = program.and_then(|program| program.position_of(&name)) else {
            return refuse(&template.span, format!("the program has no kernel `{name}`"));
        };
        Ok(*self.kernels.entry(&template.text).or_insert(KernelId(index)))
    }

    pub fn launch(
        &mut self,
        step: &'a Step,
        launch: &'a LaunchStep,
        stream: Option<Stream>,
    ) -> Result<Command> {
        let shape = self.shape(launch)?;
        self.plan.launch.get_or_insert(shape);
        self.plan.first_launches.entry(&launch.kernel.text).or_insert((&launch.kernel, shape));
        let kernel = match self.kernel_id(&launch.kernel) {
            Err(EvalError::Pending) => return self.try_arguments(launch),
            kernel => kernel?,
        };
        let arguments = self.arguments(step, launch, kernel, stream)?;
        let cooperative =
            launch.cooperative.as_ref().map_or(Ok(false), |it| self.plan.scope.holds(it))?;
        Ok(Command::Launch(Box::new(KernelLaunch {
            kernel,
            shape,
            arguments,
            cooperative,
            opt_in: launch.opt_in,
        })))
    }

    /// The block comes first and the grid last, so that the grid can be worked out from the rest.
    fn shape(&mut self, launch: &'a LaunchStep) -> Result<Launch> {
        let geometry = &launch.geometry;
        let block = self.plan.size(&geometry.block, 1)?;
        self.plan.define_size(&BLOCK, block);
        let shared = self.plan.size(&geometry.shared, 0)?;
        self.plan.define_size(&SHARED, shared);
        let shared = shared.0[0];
        if let Some(expr) = geometry.grid.iter().find(|expr| expr.mentions(RESIDENT_BLOCKS)) {
            let threads = u32::try_from(block.volume()).unwrap_or(u32::MAX);
            let question = Question::ResidentBlocks {
                kernel: self.kernel_id(&launch.kernel)?,
                threads,
                shared,
            };
            let units = self
                .plan
                .scope
                .device
                .and_then(|device| device.number("multiprocessor_count"))
                .unwrap_or(1);
            let blocks = self.ask(&question, &expr.span)? * units;
            self.plan.scope.define(RESIDENT_BLOCKS, Constant::Int(blocks.into()));
        }
        let grid = self.plan.size(&geometry.grid, 1)?;
        self.plan.define_size(&GRID, grid);
        Ok(Launch { grid, block, shared })
    }

    /// A trial has no kernel to check arguments against, but can still find one that cannot be
    /// evaluated or that points outside its buffer.
    fn try_arguments(&mut self, launch: &LaunchStep) -> Result<Command> {
        for expr in &launch.args {
            let pointers = match self.plan.pack(expr, None) {
                Err(EvalError::Pending) => continue,
                packed => packed?.pointers.clone(),
            };
            for (_, place) in pointers {
                self.require_live(place.buffer, &expr.span)?;
            }
        }
        Err(EvalError::Pending)
    }

    fn arguments(
        &mut self,
        step: &Step,
        launch: &LaunchStep,
        kernel: KernelId,
        stream: Option<Stream>,
    ) -> Result<Arguments> {
        let program = self.runtime.as_ref().and_then(|runtime| runtime.program);
        let parameters =
            program.and_then(|program| program.kernels[kernel.0].parameters.as_deref());
        if let Some(parameters) =
            parameters.filter(|parameters| parameters.len() != launch.args.len())
        {
            let takes = text::count(parameters.len(), "argument");
            let listed = if parameters.is_empty() {
                String::new()
            } else {
                format!(" ({})", parameters.iter().join(", "))
            };
            let given = launch.args.len();
            return refuse(
                &step.span,
                format!("the kernel takes {takes}{listed}, but the scenario gives {given}"),
            );
        }
        let mut arguments = Arguments::default();
        for (index, expr) in launch.args.iter().enumerate() {
            let parameter = parameters.map(|parameters| &parameters[index]);
            let packed = self.plan.pack(expr, parameter)?;
            let given = Parameter::new(0, packed.bytes.len(), packed.class);
            if let Some(parameter) = parameter.filter(|parameter| !parameter.accepts(&given)) {
                return refuse(
                    &expr.span,
                    format!("`{expr}` is a {given}, but the kernel takes a {parameter} there"),
                );
            }
            let offset = parameter
                .map_or(arguments.bytes.len().next_multiple_of(packed.align), |it| it.offset);
            let earlier = arguments.pointers.len();
            arguments.offsets.push(offset);
            arguments.bytes.resize(offset, 0);
            arguments.bytes.extend(&packed.bytes);
            arguments
                .pointers
                .extend(packed.pointers.iter().map(|(at, place)| (offset + at, *place)));
            for (_, place) in &arguments.pointers[earlier..] {
                self.pass_to_kernel(
                    *place,
                    parameter.is_some_and(|it| it.read_only),
                    stream,
                    &expr.span,
                )?;
            }
        }
        Ok(arguments)
    }

    /// Refuses what would fault the GPU, and notes what the kernel may change.
    fn pass_to_kernel(
        &mut self,
        place: Place,
        read_only: bool,
        stream: Option<Stream>,
        span: &Span,
    ) -> Result {
        self.require_live(place.buffer, span)?;
        let is_on_gpu = self.is_on_gpu();
        let runs_on = match stream {
            Some(Stream::Created(number)) => self.plan.streams[number].gpu,
            _ => None,
        };
        if !read_only {
            self.note_change(place.buffer.0);
        }
        let buffer = &mut self.plan.buffers[place.buffer.0];
        buffer.is_const_argument |= read_only;

        let name = &self.plan.scope.buffers[place.buffer.0].name;
        let reaches_pageable =
            || self.plan.scope.device.is_some_and(|device| device.has("pageable_memory_access"));
        if buffer.memory == MemoryKind::Pageable && is_on_gpu && !reaches_pageable() {
            return Err(EvalError::Absent(format!(
                "`{name}` is pageable memory, which this GPU's kernels cannot reach"
            )));
        }
        let is_enabled =
            runs_on.is_none() && buffer.gpu.is_some_and(|gpu| self.enabled_peers.contains(&gpu));
        if buffer.gpu != runs_on && !buffer.memory.cpu_can_reach() && !is_enabled {
            return refuse(
                span,
                format!(
                    "`{name}` is on another GPU than this launch; copy it over, or use `enable_peer`"
                ),
            );
        }
        Ok(())
    }
}
