//! One case as plain data: its buffers, and its steps with every loop unrolled and every size known.
//!
//! Making a plan finds the mistakes that a file can have, so they are refused before anything runs.
//!
//! A *trial* is a plan that is made with no device and fills no buffer. It is quick enough to make
//! when a file is read, and passes over each expression that gives [`EvalError::Pending`].

mod arguments;
mod inputs;
mod lifetime;
mod mapping;
mod memory;
mod ordering;
#[cfg(test)]
mod tests;
mod timed_part;
mod unroll;

use std::collections::HashMap;
use std::ops::Range;

use indexmap::{IndexMap, IndexSet};

pub use self::arguments::Packed;
pub use self::timed_part::TimedPart;
use self::unroll::Unroller;
use super::Variant;
use super::expr::{Constant, EvalError, Expr, Scope};
use super::recipe::{BufferRecipe, Expectation, ExpectedError, Recipe, Step, Template, Values};
use crate::compile::Program;
use crate::device::command::{BufferId, Call, Place, Question, Stream, StreamOptions};
use crate::device::{Device, DeviceError, Launch, MemoryKind};
use crate::document::{Diagnostic, Span};

/// What a query's `holds` calls the runtime's answer.
pub const ANSWER: &str = "answer";
/// In a launch's `grid`, the most blocks of that size that the runtime claims to hold at once.
pub const RESIDENT_BLOCKS: &str = "launch.resident_blocks";
/// What expressions call the sizes of a launch.
pub(super) const GRID: [&str; 3] = ["grid.x", "grid.y", "grid.z"];
pub(super) const BLOCK: [&str; 3] = ["block.x", "block.y", "block.z"];
pub(super) const SHARED: [&str; 1] = ["launch.shared"];

type Result<T = ()> = std::result::Result<T, EvalError>;

pub struct Plan<'a> {
    pub recipe: &'a Recipe,
    pub variant: &'a Variant,
    /// The values of names, and each buffer's type, length and initial contents.
    pub scope: Scope<'a>,
    /// In the order of the scope's buffers. A [`BufferId`] is a place in both.
    pub buffers: Vec<PlannedBuffer<'a>>,
    /// The scalars and structs of `[[arg]]`, by name.
    pub values: HashMap<&'a str, Packed>,
    /// Calls refer to streams, events, graphs and backings by their index in these.
    pub streams: IndexMap<String, StreamOptions>,
    pub events: IndexSet<String>,
    pub graphs: IndexSet<String>,
    pub backings: IndexSet<String>,
    pub instructions: Vec<Instruction<'a>>,
    /// The sizes of the first launch.
    pub launch: Option<Launch>,
    /// The sizes of each kernel's first launch, by the kernel's name as it is written.
    first_launches: IndexMap<&'a str, (&'a Template, Launch)>,
    /// How many steps were visited, counting each round of a loop.
    pub unrolled_steps: usize,
}

pub struct PlannedBuffer<'a> {
    /// `None` for a variable of the kernels' source.
    pub recipe: Option<&'a BufferRecipe>,
    pub span: &'a Span,
    pub memory: MemoryKind,
    /// The GPU that holds it, if that is not the case's own.
    pub gpu: Option<u16>,
    /// Whether an `allocate` step creates it. Otherwise it exists before the first step.
    pub is_allocated_by_step: bool,
    pub is_freed_by_step: bool,
    /// Whether it is freed and not allocated again.
    pub is_gone_at_end: bool,
    /// Whether a step queries its grain. If so, an unexpected grain is for that step to report, and
    /// does not skip the case.
    pub is_grain_queried: bool,
    /// Whether a kernel takes it as a pointer to `const`.
    pub is_const_argument: bool,
    /// Whether any step is allowed to change it.
    pub may_change: bool,
    /// The range of instructions from the first that may change it to the last. Captured calls
    /// count where their graph is replayed.
    pub changed_at: Option<Range<usize>>,
}

/// One round of one step.
#[derive(Clone)]
pub struct Instruction<'a> {
    pub step: &'a Step,
    /// The counters of the loops around it.
    pub counters: Vec<(&'a str, i64)>,
    pub stream: Option<Stream>,
    pub expect_error: Option<ExpectedError>,
    pub operation: Operation<'a>,
}

/// The variables that an expression uses, as they were when its step was reached.
pub type Bindings = Vec<(String, Constant)>;

#[derive(Clone)]
pub enum Operation<'a> {
    Call(Call),
    /// Allocates a buffer, and writes its contents and its guards.
    Allocate(BufferId),
    Free(BufferId),
    Write {
        to: Place,
        len: usize,
        values: &'a Values,
        bindings: Bindings,
    },
    Check {
        buffer: BufferId,
        expectation: &'a Expectation,
        bindings: Bindings,
    },
    Query {
        question: Question,
        expect: Option<&'a Expr>,
        holds: Option<&'a Expr>,
        bindings: Bindings,
    },
}

/// What a plan may ask about: the device, with the case's program loaded.
pub struct LoadedDevice<'r> {
    pub device: &'r mut dyn Device,
    pub program: Option<&'r Program>,
}

impl<'a> Plan<'a> {
    /// Evaluates everything, and fills the buffers.
    pub fn new(
        recipe: &'a Recipe,
        variant: &'a Variant,
        scope: Scope<'a>,
        runtime: LoadedDevice<'_>,
    ) -> Result<Self> {
        let mut plan = Self::empty(recipe, variant, scope);
        plan.evaluate_inputs()?;
        Unroller::new(&mut plan, Some(runtime)).unroll()?;
        Ok(plan)
    }

    /// Looks for mistakes and broken limits with no device and without filling a buffer, passing
    /// over whatever is not known yet.
    pub fn trial(recipe: &'a Recipe, variant: &'a Variant, scope: Scope<'a>) -> Result<Self> {
        let mut plan = Self::trial_of_inputs(recipe, variant, scope)?;
        unless_pending(Unroller::new(&mut plan, None).unroll())?;
        Ok(plan)
    }

    /// A [trial](Self::trial) that stops short of the steps.
    pub fn trial_of_inputs(
        recipe: &'a Recipe,
        variant: &'a Variant,
        mut scope: Scope<'a>,
    ) -> Result<Self> {
        scope.trial = true;
        let mut plan = Self::empty(recipe, variant, scope);
        plan.evaluate_inputs()?;
        for (slot, buffer) in plan.buffers.iter().enumerate() {
            if let Some(recipe) = buffer.recipe {
                unless_pending(plan.sample_expectation(slot, &recipe.expectation))?;
            }
        }
        Ok(plan)
    }

    /// The sizes that this kernel is first launched with.
    pub fn first_launch_of(&self, kernel: &str) -> Option<Launch> {
        let mut launches = self.first_launches.values();
        launches.find(|(name, _)| name.fill_cpp(self.variant) == kernel).map(|(_, sizes)| *sizes)
    }

    fn empty(recipe: &'a Recipe, variant: &'a Variant, mut scope: Scope<'a>) -> Self {
        scope.allows_slow_evaluation = true;
        scope.variant = Some(variant);
        Self {
            recipe,
            variant,
            scope,
            buffers: Vec::new(),
            values: HashMap::new(),
            streams: IndexMap::new(),
            events: IndexSet::new(),
            graphs: IndexSet::new(),
            backings: IndexSet::new(),
            instructions: Vec::new(),
            launch: None,
            first_launches: IndexMap::new(),
            unrolled_steps: 0,
        }
    }
}

impl<'a> PlannedBuffer<'a> {
    /// Whether this is pool memory that steps allocate or free, and so is usable only in a stream's
    /// order. Such memory gets no guards, because waiting for the stream to write or read them
    /// would hide the very bugs that those steps look for.
    pub fn is_in_stream_order(&self) -> bool {
        self.memory == MemoryKind::Pool && (self.is_allocated_by_step || self.is_freed_by_step)
    }

    /// Whether it gets guards, and poison if it has no initial contents.
    pub fn is_guarded(&self) -> bool {
        self.recipe.is_some() && self.memory != MemoryKind::Virtual && !self.is_in_stream_order()
    }

    fn variable(span: &'a Span) -> Self {
        Self {
            recipe: None,
            span,
            memory: MemoryKind::Device,
            gpu: None,
            is_allocated_by_step: false,
            is_freed_by_step: false,
            is_gone_at_end: false,
            is_grain_queried: false,
            is_const_argument: false,
            may_change: false,
            changed_at: None,
        }
    }
}

fn unless_pending(result: Result) -> Result {
    if result == Err(EvalError::Pending) { Ok(()) } else { result }
}

fn refuse<T>(span: &Span, message: impl Into<String>) -> Result<T> {
    Err(Diagnostic::new(span, message).into())
}

/// Turns a device's error into a skip if it lacks the feature, or else into a mistake at `span`.
fn unanswered(error: &DeviceError, span: &Span) -> EvalError {
    if error.is_unsupported() {
        EvalError::Absent(error.to_string())
    } else {
        Diagnostic::new(span, error.to_string()).into()
    }
}
