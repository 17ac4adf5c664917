//! What a worker needs of a scenario to run its cases: the file, parsed and checked.

mod arg;
mod measure;
mod rule;
mod step;
mod values;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::arg::{Arg, ArgKind, BufferRecipe, Field, FieldValue, Variable};
pub use self::measure::{Measure, SCALE};
pub use self::rule::{Quirk, Rule};
pub use self::step::{
    Action, ExpectedError, Extent, Geometry, LaunchStep, Query, Step, StreamRecipe,
};
pub use self::values::{Expectation, Expected, Tolerance, Values};
use super::data_file::DataFile;
use super::expr::{EvalError, Expr, Scope};
pub use super::template::Template;
use crate::device::FindingKind;
use crate::document::Span;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Recipe {
    /// Present if Rust code chooses the steps, in place of the file.
    pub procedure: Option<Procedure>,
    /// The scalars, structs and buffers, from both `[[arg]]` and `[[buffer]]`.
    pub args: Vec<Arg>,
    /// The sizes in `[launch]`, for a scenario that is one launch. Arguments may depend on them.
    pub launch: Option<Geometry>,
    /// An order in which each value comes after those that it uses.
    pub order: Vec<Definition>,
    pub variables: Vec<Variable>,
    pub streams: Vec<StreamRecipe>,
    pub steps: Vec<Step>,
    /// The [`RUNTIME_NAMES`] that some expression uses.
    pub runtime_names: Vec<String>,
    /// Whether a step has a loop or an expression a sum, so that even a small case may be slow to evaluate.
    pub has_loops: bool,
    pub expect_output: Vec<String>,
    /// Where to point when the arguments as a whole do not fit the kernel.
    pub kernel_span: Span,
    pub checks: Vec<Rule>,
    pub skips: Vec<Rule>,
    pub quirks: Vec<Quirk>,
    pub hints: Vec<Rule>,
    /// The kinds of finding that are deliberate.
    pub allow: Vec<FindingKind>,
    pub measure: Measure,
}

/// The variables that only a running runtime can give.
pub const RUNTIME_NAMES: [&str; 3] = ["gpus", "runtime.peer", "runtime.map_granularity"];

/// The scenarios whose steps are chosen by Rust, because each depends on the answer to the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Procedure {
    KernelAttributes,
    SharedLimit,
    LaunchLimits,
    MemoryTest,
}

impl Procedure {
    /// The axes that it reads.
    pub fn axes(self) -> &'static [&'static str] {
        match self {
            Self::KernelAttributes => &["check", "api"],
            Self::SharedLimit => &[],
            Self::LaunchLimits => &["limit"],
            Self::MemoryTest => &["size", "rounds"],
        }
    }
}

/// One item that is evaluated before any step: an argument, or one of the sizes in `[launch]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Definition {
    Arg(usize),
    Grid,
    Block,
    Shared,
}

impl Recipe {
    pub fn buffers(&self) -> impl Iterator<Item = (&Arg, &BufferRecipe)> {
        self.args.iter().filter_map(|arg| match &arg.kind {
            ArgKind::Buffer(buffer) => Some((arg, &**buffer)),
            _ => None,
        })
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.args.iter().flat_map(|arg| arg.kind.fields())
    }

    /// Every step in the order of the file, with each group before its members.
    pub fn all_steps(&self) -> Vec<&Step> {
        self.steps.iter().flat_map(Step::with_members).collect()
    }

    /// Whether a case on a GPU also needs the kernels compiled for the host.
    pub fn compares_with_host(&self) -> bool {
        self.expected_values().any(|expected| matches!(expected, Expected::Host(_)))
    }

    /// The first skip that applies. One that cannot be decided yet is asked again later.
    pub fn skip(&self, scope: &Scope<'_>) -> Result<Option<&str>, EvalError> {
        for rule in &self.skips {
            match scope.holds(&rule.when) {
                Ok(true) => return Ok(Some(&rule.says)),
                Ok(false) | Err(EvalError::Pending) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// What the buffers must hold at the end, and what `check` steps demand on the way.
    pub(super) fn expectations(&self) -> impl Iterator<Item = &Expectation> {
        let of_steps = self.all_steps().into_iter().filter_map(|step| match &step.action {
            Action::Check { expectation, .. } => Some(&**expectation),
            _ => None,
        });
        self.buffers().map(|(_, buffer)| &buffer.expectation).chain(of_steps)
    }

    pub(super) fn expected_values(&self) -> impl Iterator<Item = &Expected> {
        let of_quirks =
            self.quirks.iter().flat_map(|quirk| &quirk.expect).map(|(_, expected)| expected);
        self.expectations().filter_map(|it| it.values.as_ref()).chain(of_quirks)
    }

    pub(super) fn data_files(&self) -> impl Iterator<Item = &DataFile> {
        let initial = self.buffers().filter_map(|(_, buffer)| buffer.init.as_ref());
        let expected = self.expected_values().filter_map(Expected::values);
        let written = self.all_steps().into_iter().filter_map(|step| match &step.action {
            Action::Write { values, .. } => Some(values),
            _ => None,
        });
        let of_fields = self.fields().filter_map(|field| match &field.value {
            FieldValue::Data { values, .. } => Some(values),
            FieldValue::Pointer(_) => None,
        });
        initial.chain(expected).chain(written).chain(of_fields).filter_map(|values| match values {
            Values::File(file) => Some(file),
            _ => None,
        })
    }

    /// The expressions that a definition evaluates.
    pub(super) fn inputs(&self, definition: Definition) -> Vec<&Expr> {
        let launch = self.launch.iter();
        match definition {
            Definition::Grid => launch.flat_map(|launch| &launch.grid).collect(),
            Definition::Block => launch.flat_map(|launch| &launch.block).collect(),
            Definition::Shared => launch.flat_map(|launch| &launch.shared).collect(),
            Definition::Arg(index) => match &self.args[index].kind {
                ArgKind::Buffer(buffer) => {
                    let initial = buffer.init.iter().flat_map(Values::expressions);
                    buffer.len.iter().chain(&buffer.gpu).chain(initial).collect()
                }
                kind => kind.fields().iter().flat_map(Field::expressions).collect(),
            },
        }
    }

    /// Every expression that a worker may evaluate.
    pub(super) fn expressions(&self) -> Vec<&Expr> {
        let rules = [&self.checks, &self.skips, &self.hints].into_iter().flatten();
        let rules = rules.chain(self.quirks.iter().map(|quirk| &quirk.rule));
        (self.order.iter().flat_map(|definition| self.inputs(*definition)))
            .chain(self.buffers().flat_map(|(_, buffer)| buffer.expectation.expressions()))
            .chain(
                self.quirks
                    .iter()
                    .flat_map(|quirk| &quirk.expect)
                    .flat_map(|(_, it)| it.expressions()),
            )
            .chain(self.streams.iter().flat_map(StreamRecipe::expressions))
            .chain(self.all_steps().into_iter().flat_map(Step::expressions))
            .chain(rules.map(|rule| &rule.when))
            .chain(self.measure.amounts().chain(&self.measure.scale))
            .collect()
    }

    /// Every text that axes are filled into, except for the kernels of a procedure.
    pub(super) fn templates(&self) -> Vec<&Template> {
        let of_fields = self.fields().filter_map(|field| match &field.value {
            FieldValue::Data { kind, .. } => Some(kind),
            FieldValue::Pointer(_) => None,
        });
        of_fields
            .chain(self.buffers().flat_map(|(_, buffer)| [&buffer.kind, &buffer.memory]))
            .chain(self.streams.iter().flat_map(|stream| &stream.priority))
            .chain(self.data_files().flat_map(|file| &file.name))
            .chain(self.all_steps().into_iter().flat_map(Step::templates))
            .collect()
    }
}
