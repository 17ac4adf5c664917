//! From steps with loops and expressions to a flat list of instructions.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use itertools::Itertools;

use super::{
    Instruction, LoadedDevice, Operation, Plan, Result, refuse, unanswered, unless_pending,
};
use crate::Value;
use crate::device::command::{Access, Call, Command, EventId, GraphId, KernelId, Question, Stream};
use crate::document::{Diagnostic, Span};
use crate::scenario::expr::{Constant, EvalError, STEP_NUMBER};
use crate::scenario::recipe::{Action, Step};

/// The most steps that a case may have, counting each round of a loop.
pub const MAX_STEPS: usize = 200_000;

/// A buffer's state at the step that is being planned.
#[derive(Clone, Default)]
pub struct Lifetime {
    pub state: AllocationState,
    pub frees: u32,
    /// For virtual memory, the bytes of each mapping in order, and what the GPU may do with them.
    pub mappings: Vec<(Range<usize>, Access)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum AllocationState {
    #[default]
    Untouched,
    Live,
    Freed {
        line: u32,
    },
}

/// Builds a plan's instructions, and tracks the state of the buffers, events and graphs at the
/// current step.
pub struct Unroller<'p, 'a, 'r> {
    pub plan: &'p mut Plan<'a>,
    /// Absent in a trial.
    pub runtime: Option<LoadedDevice<'r>>,
    pub counters: Vec<(&'a str, i64)>,
    /// By buffer.
    pub lifetimes: Vec<Lifetime>,
    /// By the kernel's name as it is written.
    pub kernels: HashMap<&'a str, KernelId>,
    pub recorded: HashSet<EventId>,
    /// The events that were waited for before their first record.
    pub awaited: Vec<(EventId, &'a Span)>,
    /// The buffers that the capture in progress has used, if there is one.
    pub capture: Option<Vec<usize>>,
    /// For each graph, the buffers that it uses, each with its count of frees at the capture. A
    /// higher count at a replay means that the graph points to freed memory.
    pub captured: HashMap<GraphId, Vec<(usize, u32)>>,
    pub enabled_peers: Vec<u16>,
    /// How many rounds of steps have been reached, whether or not their `when` held.
    rounds: i128,
}

impl<'p, 'a, 'r> Unroller<'p, 'a, 'r> {
    pub fn new(plan: &'p mut Plan<'a>, runtime: Option<LoadedDevice<'r>>) -> Self {
        Self {
            lifetimes: vec![Lifetime::default(); plan.buffers.len()],
            plan,
            runtime,
            counters: Vec::new(),
            kernels: HashMap::new(),
            recorded: HashSet::new(),
            awaited: Vec::new(),
            capture: None,
            captured: HashMap::new(),
            rounds: 0,
            enabled_peers: Vec::new(),
        }
    }

    pub fn unroll(mut self) -> Result {
        self.check_names_of_streams_and_events()?;
        self.add_variables()?;
        self.steps(&self.plan.recipe.steps)?;
        self.plan.scope.forget(STEP_NUMBER);
        self.check_awaited_events()?;
        self.check_final_reads()
    }

    pub fn steps(&mut self, steps: &'a [Step]) -> Result {
        steps.iter().try_for_each(|step| self.repeat(step, 0))
    }

    /// Runs through the step's loops from the `depth`th inwards.
    fn repeat(&mut self, step: &'a Step, depth: usize) -> Result {
        let Some((counter, limit)) = step.counters.get(depth) else { return self.round(step) };
        let rounds = self.plan.count(limit)?;
        self.require_room(rounds, &limit.span)?;
        // Most long loops make the same call every time, and evaluating it once is enough.
        let is_uniform = step.counters.len() == depth + 1
            && matches!(step.action, Action::Launch(_) | Action::Replay(_))
            && !step
                .expressions()
                .iter()
                .any(|expr| expr.mentions(counter) || expr.has_default_seed());
        let first = self.plan.instructions.len();
        for round in 0..rounds as i64 {
            if let Some(same) = self.plan.instructions.get(first).filter(|_| is_uniform) {
                let mut same = same.clone();
                same.counters[self.counters.len()].1 = round;
                self.plan.instructions.push(same);
                self.plan.unrolled_steps += 1;
                continue;
            }
            let before = self.plan.unrolled_steps;
            self.plan.scope.define(counter, Constant::Int(round.into()));
            self.counters.push((counter, round));
            self.repeat(step, depth + 1)?;
            self.counters.pop();
            // Every round counts as a step, even if it adds none, so that empty loops are bounded
            // too.
            self.plan.unrolled_steps = self.plan.unrolled_steps.max(before + 1);
            self.require_room(0, &limit.span)?;
        }
        self.plan.scope.forget(counter);
        Ok(())
    }

    fn require_room(&self, steps: usize, span: &Span) -> Result {
        if self.plan.unrolled_steps.saturating_add(steps) > MAX_STEPS {
            return refuse(
                span,
                format!("with its loops unrolled, a case may have at most {MAX_STEPS} steps"),
            );
        }
        Ok(())
    }

    fn round(&mut self, step: &'a Step) -> Result {
        self.rounds += 1;
        self.plan.scope.define(STEP_NUMBER, Constant::Int(self.rounds));
        if !step.when.as_ref().map_or(Ok(true), |when| self.plan.scope.holds(when))? {
            return Ok(());
        }
        match &step.action {
            Action::Group(steps) => return self.steps(steps),
            Action::Capture { graph, steps } => return self.capture(step, graph, steps),
            _ => self.plan.unrolled_steps += 1,
        }
        let planned = self.single(step).map_err(|error| self.in_this_round(error));
        // A trial goes on past a step that it cannot evaluate, unless later steps depend on it.
        let has_lasting_effect = matches!(
            step.action,
            Action::Allocate(_)
                | Action::Free(_)
                | Action::Map { .. }
                | Action::Access { .. }
                | Action::Unmap { .. }
                | Action::Record(_)
        );
        if self.plan.scope.trial && !has_lasting_effect { unless_pending(planned) } else { planned }
    }

    fn in_this_round(&self, error: EvalError) -> EvalError {
        match error {
            EvalError::Invalid(Diagnostic { span, message }) if !self.counters.is_empty() => {
                let round = self
                    .counters
                    .iter()
                    .map(|(name, value)| format!("{name} = {value}"))
                    .join(", ");
                Diagnostic { span, message: format!("{message} (at {round})") }.into()
            }
            other => other,
        }
    }

    fn single(&mut self, step: &'a Step) -> Result {
        let stream = self.stream_of(step)?;
        let command = match &step.action {
            Action::Launch(launch) => self.launch(step, launch, stream)?,
            Action::Copy { from, to, extent } => self.copy(from, to, extent)?,
            Action::Fill { target, byte, extent } => self.fill(target, byte.as_ref(), extent)?,
            Action::Record(event) => self.record(event),
            Action::Wait(event) => match self.recorded_event(event)? {
                Some(event) => Command::Wait(event),
                None => return Ok(()),
            },
            Action::Sync(work) => match self.work(work)? {
                Some(work) => Command::Synchronize(work),
                None => return Ok(()),
            },
            Action::Replay(graph) => self.replay(graph)?,
            Action::Advise(target) => Command::AdviseReadMostly(self.managed_region(target)?),
            Action::Prefetch { target, to } => self.prefetch(target, to)?,
            Action::Map { target, len, backing } => {
                self.map(step, target, len.as_ref(), backing.as_ref())?
            }
            Action::Access { target, len, mode } => {
                self.set_access(step, target, len.as_ref(), mode)?
            }
            Action::Unmap { target, len } => self.unmap(step, target, len.as_ref())?,
            Action::EnablePeer(gpu) => self.enable_peer(gpu)?,
            _ => return self.on_cpu(step, stream),
        };
        self.call(step, command, stream);
        Ok(())
    }

    /// Plans a step that is more than a single call, and that the interpreter carries out itself.
    fn on_cpu(&mut self, step: &'a Step, stream: Option<Stream>) -> Result {
        if self.capture.is_some() && !matches!(step.action, Action::Query { .. }) {
            return refuse(
                &step.span,
                "a graph cannot hold this step; move it before or after the group",
            );
        }
        let bindings = self.plan.scope.bindings_of(&step.deferred());
        let operation = match &step.action {
            Action::Allocate(buffer) => Operation::Allocate(self.allocate(step, buffer)?),
            Action::Free(buffer) => Operation::Free(self.free(step, buffer)?),
            Action::Write { target, values, len } => {
                let (to, len) = self.write(target, values, len.as_ref())?;
                Operation::Write { to, len, values, bindings }
            }
            Action::Check { buffer, expectation } => {
                Operation::Check { buffer: self.check(buffer, expectation)?, expectation, bindings }
            }
            Action::Query { query, expect, holds } => {
                let question = self.question(query)?;
                Operation::Query {
                    question,
                    expect: expect.as_ref(),
                    holds: holds.as_ref(),
                    bindings,
                }
            }
            _ => unreachable!("every other action is a call or a group"),
        };
        self.push(step, stream, operation);
        Ok(())
    }

    pub fn call(&mut self, step: &'a Step, command: Command, stream: Option<Stream>) {
        self.push(step, stream, Operation::Call(Call { command, stream, line: step.line }));
    }

    fn push(&mut self, step: &'a Step, stream: Option<Stream>, operation: Operation<'a>) {
        // Of a capture's two calls, it is the second that may be expected to fail.
        let begins_capture =
            matches!(operation, Operation::Call(Call { command: Command::BeginCapture, .. }));
        let expect_error = step.expect_error.filter(|_| !begins_capture);
        self.plan.instructions.push(Instruction {
            step,
            counters: self.counters.clone(),
            stream,
            expect_error,
            operation,
        });
    }

    /// Notes that the next instruction may change this buffer.
    pub fn note_change(&mut self, slot: usize) {
        let buffer = &mut self.plan.buffers[slot];
        let next = self.plan.instructions.len();
        buffer.may_change = true;
        if self.capture.is_none() {
            buffer.changed_at.get_or_insert(next..next).end = next + 1;
        }
    }

    /// Asks the device for a number. An error points to `span`.
    pub fn ask(&mut self, question: &Question, span: &Span) -> Result<u64> {
        let device = &mut self.runtime.as_mut().ok_or(EvalError::Pending)?.device;
        let answer = device.ask(question).map_err(|error| unanswered(&error, span))?;
        Ok(Value::as_u64(&answer).unwrap_or(0))
    }
}
