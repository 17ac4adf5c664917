//! Steps as calls, with their loops as loops.
//!
//! A step's first round says which stream, event or kernel it uses. Its expressions say the rest.

use std::ptr;

use itertools::Itertools;

use super::buffers::{by_data, by_formula};
use super::cpp::{comment, identifier, is_native, number, scalar_type};
use super::writer::{Result, Writer};
use crate::compile::Parameter;
use crate::device::command::{
    Access, BufferId, Call, Command, KernelLaunch, Place, Region, Stream, Work,
};
use crate::document::Diagnostic;
use crate::scenario::ElementGenerator;
use crate::scenario::expr::{Constant, Expr};
use crate::scenario::plan::{Operation, RESIDENT_BLOCKS};
use crate::scenario::recipe::{Action, Extent, LaunchStep, Step, Values};

impl<'a> Writer<'_, 'a, '_> {
    fn is_reached(&self, step: &Step) -> bool {
        self.rounds.contains_key(&ptr::from_ref(step))
            || step.members().iter().any(|member| self.is_reached(member))
    }

    pub fn steps(&mut self, steps: &'a [Step]) -> Result {
        for step in steps {
            if !self.is_reached(step) {
                continue;
            }
            let outer_names = self.names.clone();
            if let Some(name) =
                step.name.as_ref().filter(|_| step.line > 0 && self.plan.recipe.launch.is_none())
            {
                self.lines.push(comment(name));
            }
            for (counter, limit) in &step.counters {
                let limit = self.operand(limit)?;
                let counter = self.names.add_counter(counter);
                self.lines
                    .open(&format!("for (Int {counter} = 0; {counter} < {limit}; {counter}++)"));
            }
            let condition =
                step.when.as_ref().filter(|when| self.plan.scope.fold(when, &self.names).is_none());
            if let Some(condition) = condition {
                self.lines.open(&format!("if ({})", self.cpp(condition, None)?));
            }
            self.step(step)?;
            for _ in 0..step.counters.len() + usize::from(condition.is_some()) {
                self.lines.close();
            }
            // A launch's sizes keep their meaning for later steps, unless they depend on these counters.
            if !step.counters.is_empty() {
                self.names = outer_names;
            }
        }
        Ok(())
    }

    /// An expression that can stand beside any arithmetic or comparing operator.
    pub fn operand(&self, expr: &Expr) -> Result<String> {
        let text = self.cpp(expr, None)?;
        Ok(if text.contains(' ') { format!("({text})") } else { text })
    }

    fn step(&mut self, step: &'a Step) -> Result {
        if let Action::Group(steps) = &step.action {
            return self.steps(steps);
        }
        let instruction = self.rounds[&ptr::from_ref(step)][0].clone();
        let stream = instruction.stream;
        match (&step.action, &instruction.operation) {
            (Action::Capture { steps, .. }, _) => self.capture(step, steps),
            (Action::Check { buffer, expectation }, Operation::Check { buffer: id, .. }) => {
                self.check_step(step, buffer, *id, expectation, stream)
            }
            (_, Operation::Query { question, .. }) => self.query(&instruction, question),
            (
                Action::Write { target, values, len },
                Operation::Write { to, len: first_len, .. },
            ) => self.write_step(target, values, len.as_ref(), *to, *first_len),
            (Action::Allocate(buffer), Operation::Allocate(id)) => {
                self.require_same_in_every_round(&[buffer])?;
                let call = self
                    .allocation(*id, stream)
                    .map_or_else(Ok, |call| self.checked_call(&instruction, &call))?;
                let preparation =
                    instruction.expect_error.is_none().then(|| self.preparation(*id, stream));
                self.lines.on_gpu(self.plan.buffers[id.0].gpu, |lines| {
                    lines.push([Some(call), preparation].into_iter().flatten().join("\n"))
                });
                Ok(())
            }
            (Action::Free(buffer), Operation::Free(id)) => {
                self.require_same_in_every_round(&[buffer])?;
                if self.guard_of(*id).is_some() {
                    self.wait_for_all();
                    self.require_guards(*id);
                }
                let call = self
                    .deallocation(*id, stream)
                    .map_or_else(Ok, |call| self.checked_call(&instruction, &call))?;
                self.lines.push(call);
                Ok(())
            }
            (_, Operation::Call(call)) => {
                let call = self.call(step, call)?;
                let statement = self.checked_call(&instruction, &call)?;
                self.lines.on_gpu(self.gpu_of(stream), |lines| lines.push(statement));
                Ok(())
            }
            _ => unreachable!("an action has one kind of operation"),
        }
    }

    fn capture(&mut self, step: &'a Step, steps: &'a [Step]) -> Result {
        let end = self.rounds[&ptr::from_ref(step)][1].clone();
        let Operation::Call(Call { command: Command::EndCapture(id), stream, .. }) = end.operation
        else {
            unreachable!("a capture's second call ends it")
        };
        let (stream, graph) =
            (self.stream(stream), identifier(&self.plan.graphs[id.0], id.0, "graph"));
        self.lines
            .push(format!("CHECK(hipStreamBeginCapture({stream}, hipStreamCaptureModeGlobal));"));
        self.steps(steps)?;
        self.lines
            .push(self.checked_call(&end, &format!("hipStreamEndCapture({stream}, &{graph})"))?);
        if end.expect_error.is_none() {
            self.lines
                .push(format!("CHECK(hipGraphInstantiateWithFlags(&{graph}_exec, {graph}, 0));"));
        }
        Ok(())
    }

    fn write_step(
        &mut self,
        target: &Expr,
        values: &Values,
        len: Option<&Expr>,
        to: Place,
        first_len: usize,
    ) -> Result {
        let (kind, pointer, start) =
            (self.buffer(to.buffer).kind, self.pointer(target)?, self.name_of(to.buffer));
        let first = to.offset.cast_unsigned() / kind.size();
        let elements = match self.formula(values, kind) {
            Some(formula) => {
                // `i` counts from the start of the buffer.
                let offset = match kind.components {
                    1 => format!("({pointer} - {start})"),
                    components => format!("({pointer} - {start}) / {components}"),
                };
                let is_offset = pointer != start && target.pointer_bases().len() == 1;
                let rest = if is_offset {
                    format!("{} - {offset}", self.buffer(to.buffer).len)
                } else {
                    first_len.to_string()
                };
                let formula = if is_offset { format!("i += {offset}, {formula}") } else { formula };
                by_formula(
                    &scalar_type(kind.scalar),
                    kind.components,
                    len.map_or(Ok(rest), |len| self.cpp(len, None))?,
                    &formula,
                )
            }
            None => {
                self.require_same_in_every_round(
                    &values.expressions().iter().chain(len).collect_vec(),
                )?;
                let scope = &self.plan.scope;
                by_data(
                    kind,
                    &ElementGenerator::new(values, kind, first_len, scope)?.collect(
                        kind,
                        first..first + first_len,
                        scope,
                    )?,
                    &target.span,
                )?
            }
        };
        self.lines.push(format!("store({pointer}, {elements});"));
        Ok(())
    }

    /// The bytes of `len` elements of a buffer.
    fn bytes(&self, len: &Expr, buffer: BufferId) -> Result<String> {
        let size = self.buffer(buffer).kind.size();
        Ok(if size == 1 {
            self.cpp(len, None)?
        } else {
            format!("{} * {size}", self.operand(len)?)
        })
    }

    /// The bytes in a region, which without `len` reaches to the end of its buffer.
    fn length(&self, pointer: &Expr, len: Option<&Expr>, region: Region) -> Result<String> {
        let id = region.start.buffer;
        let is_fixed = !self.names.0.keys().any(|name| pointer.mentions(name));
        match len {
            Some(len) => self.bytes(len, id),
            None if is_fixed || pointer.pointer_bases().len() > 1 => Ok(region.bytes.to_string()),
            None => Ok(format!(
                "(char*){} + {} - (char*)({})",
                self.name_of(id),
                self.buffer(id).bytes(),
                self.pointer(pointer)?
            )),
        }
    }

    fn call(&mut self, step: &Step, &Call { ref command, stream, .. }: &Call) -> Result<String> {
        let on = self.stream(stream);
        let (asynchronous, last) =
            if stream.is_some() { ("Async", format!(", {on}")) } else { ("", String::new()) };
        let gpu = |region: &Region| {
            self.plan.buffers[region.start.buffer.0]
                .gpu
                .map_or("DEVICE".into(), |gpu| gpu.to_string())
        };
        let range = |target, len: Option<&Expr>, region: &Region| {
            Result::Ok(format!("{}, {}", self.pointer(target)?, self.length(target, len, *region)?))
        };
        let pitch = |pitch: &Option<Expr>, width: &str, region: &Region| {
            pitch
                .as_ref()
                .map_or(Ok(width.to_owned()), |pitch| self.bytes(pitch, region.start.buffer))
        };
        Ok(match (&step.action, command) {
            (Action::Launch(launch), Command::Launch(first)) => {
                return self.launch(launch, first, stream);
            }
            (Action::Copy { from: source, to: target, extent }, Command::Copy { from, to }) => {
                let Extent { len, rows, from_pitch, to_pitch } = &**extent;
                let bytes = self.length(source, len.as_ref(), *from)?;
                let (source, target) = (self.pointer(source)?, self.pointer(target)?);
                if let Some(rows) = rows {
                    let (from_pitch, to_pitch, rows) = (
                        pitch(from_pitch, &bytes, from)?,
                        pitch(to_pitch, &bytes, to)?,
                        self.cpp(rows, None)?,
                    );
                    format!(
                        "hipMemcpy2D{asynchronous}({target}, {to_pitch}, {source}, {from_pitch}, {bytes}, {rows}, hipMemcpyDefault{last})"
                    )
                } else if gpu(from) == gpu(to) {
                    format!(
                        "hipMemcpy{asynchronous}({target}, {source}, {bytes}, hipMemcpyDefault{last})"
                    )
                } else {
                    format!(
                        "hipMemcpyPeer{asynchronous}({target}, {}, {source}, {}, {bytes}{last})",
                        gpu(to),
                        gpu(from)
                    )
                }
            }
            (Action::Fill { target, byte, extent }, Command::Fill { region, .. }) => {
                let bytes = self.length(target, extent.len.as_ref(), *region)?;
                let (target, byte) = (
                    self.pointer(target)?,
                    byte.as_ref().map_or(Ok("0".into()), |byte| self.cpp(byte, None))?,
                );
                match &extent.rows {
                    Some(rows) => {
                        let (pitch, rows) =
                            (pitch(&extent.to_pitch, &bytes, region)?, self.cpp(rows, None)?);
                        format!(
                            "hipMemset2D{asynchronous}({target}, {pitch}, {byte}, {bytes}, {rows}{last})"
                        )
                    }
                    None => format!("hipMemset{asynchronous}({target}, {byte}, {bytes}{last})"),
                }
            }
            (_, Command::Record(event)) => format!("hipEventRecord({}, {on})", self.event(*event)),
            (_, Command::Wait(event)) => {
                format!("hipStreamWaitEvent({on}, {}, 0)", self.event(*event))
            }
            (_, Command::Synchronize(Work::Device)) => "hipDeviceSynchronize()".into(),
            (_, Command::Synchronize(Work::Stream(stream))) => {
                format!("hipStreamSynchronize({})", self.stream(Some(*stream)))
            }
            (_, Command::Synchronize(Work::Event(event))) => {
                format!("hipEventSynchronize({})", self.event(*event))
            }
            (_, Command::Replay(id)) => format!(
                "hipGraphLaunch({}_exec, {on})",
                identifier(&self.plan.graphs[id.0], id.0, "graph")
            ),
            (Action::Advise(target), Command::AdviseReadMostly(region)) => {
                format!(
                    "hipMemAdvise({}, hipMemAdviseSetReadMostly, DEVICE)",
                    range(target, None, region)?
                )
            }
            (Action::Prefetch { target, .. }, Command::Prefetch { region, to_host }) => {
                format!(
                    "hipMemPrefetchAsync({}, {}, {on})",
                    range(target, None, region)?,
                    if *to_host { "hipCpuDeviceId" } else { "DEVICE" }
                )
            }
            (Action::Map { target, len, backing }, Command::Map(region, id)) => {
                let name = identifier(&self.plan.backings[id.0], id.0, "backing");
                let call = format!(
                    "map_memory({}, {name}, {})",
                    range(target, len.as_ref(), region)?,
                    gpu(region)
                );
                if backing.is_none() {
                    self.lines.push(format!("hipMemGenericAllocationHandle_t {name} = nullptr;"));
                }
                call
            }
            (Action::Access { target, len, .. }, Command::SetAccess(region, access)) => {
                let flags = match access {
                    Access::None => "None",
                    Access::Read => "Read",
                    Access::ReadWrite => "ReadWrite",
                };
                format!(
                    "set_access({}, hipMemAccessFlagsProt{flags}, {})",
                    range(target, len.as_ref(), region)?,
                    gpu(region)
                )
            }
            (Action::Unmap { target, len }, Command::Unmap(region)) => {
                format!("hipMemUnmap({})", range(target, len.as_ref(), region)?)
            }
            (Action::EnablePeer(peer), _) => {
                format!("hipDeviceEnablePeerAccess({}, 0)", self.cpp(peer, None)?)
            }
            _ => unreachable!("no step gives {command:?}"),
        })
    }

    fn launch(
        &mut self,
        launch: &LaunchStep,
        first: &KernelLaunch,
        stream: Option<Stream>,
    ) -> Result<String> {
        let kernel = self.kernels.handle(first.kernel, self.gpu_of(stream));
        let block = self.size(&launch.geometry.block, &["block.x", "block.y", "block.z"], 1)?;
        let shared = self.size(launch.geometry.shared.as_slice(), &["launch.shared"], 0)?;
        self.names.0.insert(
            RESIDENT_BLOCKS.into(),
            format!("resident_blocks({kernel}, dim3({block}), {shared})"),
        );
        let grid = self.size(&launch.geometry.grid, &["grid.x", "grid.y", "grid.z"], 1)?;
        if shared != "0" && first.opt_in {
            self.lines.push(format!("(void)hipFuncSetAttribute({kernel}, hipFuncAttributeMaxDynamicSharedMemorySize, {shared});"));
        }
        let parameters = self.kernels.describe(first.kernel).parameters.as_deref();
        let arguments = launch
            .args
            .iter()
            .enumerate()
            .map(|(index, expr)| self.argument(expr, parameters.map(|all| &all[index])));
        let arguments: Vec<_> = arguments.try_collect()?;
        let function = if first.cooperative { "launch_cooperatively" } else { "launch" };
        let shape =
            format!("{kernel}, dim3({grid}), dim3({block}), {shared}, {}", self.stream(stream));
        let is_long = shape.len() + arguments.iter().map(String::len).sum::<usize>() > 80;
        let arguments = arguments.iter().enumerate().map(|(index, argument)| match index {
            0 if is_long => format!(",\n    {argument}"),
            _ => format!(", {argument}"),
        });
        Ok(format!("{function}({shape}{})", arguments.format("")))
    }

    /// The sizes along each dimension, which also become what `names` mean from here on.
    fn size(&mut self, sizes: &[Expr], names: &[&str], default: i128) -> Result<String> {
        let mut texts = Vec::new();
        for (index, name) in names.iter().enumerate() {
            match sizes.get(index).map_or(Some(Constant::Int(default)), |size| {
                self.plan.scope.fold(size, &self.names)
            }) {
                Some(value) => {
                    texts.push(value.to_string());
                    self.plan.scope.define(name, value);
                    self.names.0.remove(*name);
                }
                None => {
                    texts.push(self.cpp(&sizes[index], None)?);
                    self.names.0.insert((*name).into(), format!("({})", texts[index]));
                }
            }
        }
        while texts.len() > 1 && texts.pop_if(|size| size == "1").is_some() {}
        Ok(texts.join(", "))
    }

    fn argument(&self, expr: &Expr, parameter: Option<&Parameter>) -> Result<String> {
        if let Some(value) = self.value_named(expr)? {
            return Ok(value);
        }
        if expr.as_variable() == Some("nullptr") {
            return Ok("(void*)nullptr".into());
        }
        if expr.pointer_bases().iter().any(|base| self.plan.scope.slot(&base.text).is_some()) {
            return self.pointer(expr);
        }
        let unknown =
            || Diagnostic::new(&expr.span, "a reproducer cannot tell this argument's type");
        let scalar = self.plan.number_type(expr, parameter).ok_or_else(unknown)?;
        let value = if is_native(scalar) {
            self.cpp(expr, Some(scalar))?
        } else {
            self.require_same_in_every_round(&[expr])?;
            number(scalar, self.plan.scope.bits(expr, scalar)?)
        };
        let kind = scalar_type(scalar);
        Ok(if kind.contains(' ') {
            format!("static_cast<{kind}>({value})")
        } else {
            format!("{kind}({value})")
        })
    }
}
