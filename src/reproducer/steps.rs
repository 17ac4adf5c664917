//! Steps as calls, with their loops as loops.
//!
//! A step's stream, event and kernel come from its first round in the plan. Its sizes and pointers
//! are printed from its expressions, so that they can vary inside a loop.

use std::ptr;

use itertools::Itertools;

use super::buffers::{by_data, by_formula};
use super::cpp::{Snippet, comment, identifier, scalar_type};
use super::writer::{Result, Writer};
use crate::device::command::{Call, Command, Place};
use crate::document::Diagnostic;
use crate::scenario::ElementGenerator;
use crate::scenario::expr::Expr;
use crate::scenario::plan::{Bindings, Instruction, Operation};
use crate::scenario::recipe::{Action, Step, Values};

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
            let seed = self.seed_of(step)?;
            let earlier = self.plan.scope.rebind(&seed);
            self.step(step)?;
            self.plan.scope.restore(earlier);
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

    /// The variables from which the step's `random()` gets the numbers that it had in the run.
    fn seed_of(&self, step: &Step) -> Result<Bindings> {
        let Some(random) = step.deferred().into_iter().find(|expr| expr.has_default_seed()) else {
            return Ok(Bindings::new());
        };
        match &self.rounds[&ptr::from_ref(step)][..] {
            [
                Instruction {
                    operation: Operation::Write { bindings, .. } | Operation::Check { bindings, .. },
                    ..
                },
            ] => Ok(bindings.clone()),
            _ => {
                let why =
                    "a reproducer needs a seed for this `random()`, such as its loop's counter";
                Err(Diagnostic::new(&random.span, why).into())
            }
        }
    }

    /// An expression as C++, in parentheses if it needs them to be an operand.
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
                let call = self.statement(&instruction, self.allocation(*id, stream))?;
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
                let call = self.statement(&instruction, self.deallocation(*id, stream))?;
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
        let stream = self.stream(stream);
        let graph = identifier(&self.plan.graphs[id.0], id.0, "graph");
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

    fn statement(&self, instruction: &Instruction<'_>, snippet: Snippet) -> Result<String> {
        match snippet {
            Snippet::Call(call) => self.checked_call(instruction, &call),
            Snippet::Plain(statement) => Ok(statement),
        }
    }

    fn write_step(
        &mut self,
        target: &Expr,
        values: &Values,
        len: Option<&Expr>,
        to: Place,
        first_len: usize,
    ) -> Result {
        let kind = self.buffer(to.buffer).kind;
        let pointer = self.pointer(target)?;
        let start = self.name_of(to.buffer);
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
}
