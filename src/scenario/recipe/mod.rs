//! What a worker needs of a scenario to run its cases: the file, parsed and checked.

mod step;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::step::{
    Action, ExpectedError, Extent, Geometry, LaunchStep, Query, Step, StreamRecipe,
};
pub use super::axis::Template;
use super::data_file::DataFile;
use super::expr::{EvalError, Expr, Scope};
pub use super::measure::Measure;
use crate::device::FindingKind;
use crate::document::Span;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Recipe {
    /// If there is one, it chooses the steps.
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
    /// Those of [`RUNTIME_NAMES`] that an expression uses.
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

/// Something that gives names a value before any step runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Definition {
    Arg(usize),
    Grid,
    Block,
    Shared,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Arg {
    pub name: String,
    pub span: Span,
    pub kind: ArgKind,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ArgKind {
    Scalar(Field),
    Struct(Vec<Field>),
    Buffer(Box<BufferRecipe>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Field {
    /// As expressions name it: `n`, `params.width`.
    pub name: String,
    pub value: FieldValue,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FieldValue {
    Data { kind: Template, values: Values },
    Pointer(Expr),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct BufferRecipe {
    /// Of its name in the file, counted from 1.
    pub line: u32,
    pub kind: Template,
    pub memory: Template,
    pub gpu: Option<Expr>,
    pub len: Option<Expr>,
    pub init: Option<Values>,
    /// What it must hold when all steps are done.
    pub expectation: Expectation,
    pub allow: Vec<FindingKind>,
}

/// A `__device__` or `__constant__` variable that a step copies or fills.
#[derive(Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub span: Span,
    /// The buffer whose element type it is taken to have. Without one, its elements are bytes.
    pub like: Option<String>,
}

/// What a buffer must hold. With neither `values` nor `holds`, anything will do.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Expectation {
    pub values: Option<Expected>,
    pub holds: Option<Expr>,
    pub tolerance: Option<Tolerance>,
    pub only: Option<Expr>,
    pub unordered: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Values {
    Each(Expr),
    /// Component by component.
    List(Vec<Expr>, Span),
    File(DataFile),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Expected {
    Values(Values),
    /// What the host leaves in the buffer.
    Host(Span),
    Kept {
        value: Expr,
        condition: Expr,
    },
}

/// A value passes if it is within any one of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[serde(
    expecting = "the kind of tolerance too, as in { abs = 1e-5 }, { rel = 1e-5 } or { ulp = 2 }"
)]
pub struct Tolerance {
    /// Steps between neighbouring values of the type.
    pub ulp: u64,
    /// The difference.
    pub abs: f64,
    /// The difference, as a fraction of the expected value.
    pub rel: f64,
}

/// Something to say when a condition holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rule {
    pub when: Expr,
    pub says: String,
    pub source: Option<String>,
    /// Of the condition in the scenario's file, or 0 if it is not from there.
    pub line: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Quirk {
    pub rule: Rule,
    /// By the name of a buffer or of a step.
    pub expect: Vec<(String, Expected)>,
    pub required: bool,
    pub is_bug: bool,
    pub fixed_in: Option<String>,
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

impl Arg {
    /// Whether it is `name = "n"` with `value = "n"`: a scalar that hands the kernel an axis.
    pub(super) fn forwards_axis(&self) -> bool {
        let ArgKind::Scalar(Field {
            value: FieldValue::Data { values: Values::Each(expr), .. },
            ..
        }) = &self.kind
        else {
            return false;
        };
        expr.as_variable() == Some(&self.name)
    }
}

impl Field {
    pub(super) fn expressions(&self) -> &[Expr] {
        match &self.value {
            FieldValue::Data { values, .. } => values.expressions(),
            FieldValue::Pointer(expr) => std::slice::from_ref(expr),
        }
    }
}

impl Expectation {
    pub fn is_empty(&self) -> bool {
        self.values.is_none() && self.holds.is_none()
    }

    pub fn expressions(&self) -> Vec<&Expr> {
        let values = self.values.iter().flat_map(Expected::expressions);
        values.chain(&self.holds).chain(&self.only).collect()
    }
}

impl Quirk {
    /// A rule about a property that this device does not have is not about this device.
    pub fn applies(&self, scope: &Scope<'_>) -> Result<bool, EvalError> {
        match scope.holds(&self.rule.when) {
            Err(EvalError::Absent(_)) => Ok(false),
            decided => decided,
        }
    }

    /// What it expects of a buffer or a step, if it names that one.
    pub fn expects(&self, name: &str) -> Option<&Expected> {
        self.expect.iter().find(|(named, _)| named == name).map(|(_, expected)| expected)
    }
}

impl ArgKind {
    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Scalar(field) => std::slice::from_ref(field),
            Self::Struct(fields) => fields,
            Self::Buffer(_) => &[],
        }
    }
}

impl Values {
    pub fn expressions(&self) -> &[Expr] {
        match self {
            Self::Each(expr) => std::slice::from_ref(expr),
            Self::List(items, _) => items,
            Self::File(..) => &[],
        }
    }
}

impl Expected {
    pub fn values(&self) -> Option<&Values> {
        match self {
            Self::Values(values) => Some(values),
            _ => None,
        }
    }

    pub fn expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Values(values) => values.expressions().iter().collect(),
            Self::Host(_) => Vec::new(),
            Self::Kept { value, condition } => vec![value, condition],
        }
    }
}
