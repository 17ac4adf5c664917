//! What a worker needs of a scenario to run its cases: the file, parsed and checked.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::axis::Template;
use super::expr::{Expr, Fault, Scope};
use crate::device::ErrorCode;
use crate::document::Span;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Recipe {
    /// If there is one, it runs in place of the launch.
    pub procedure: Option<Procedure>,
    pub grid: Vec<Expr>,
    pub block: Vec<Expr>,
    pub shared: Option<Expr>,
    pub expect_error: Option<ErrorCode>,
    pub expect_output: Vec<String>,
    pub args: Vec<Arg>,
    /// Where to point when the arguments as a whole do not fit the kernel.
    pub kernel_span: Span,
    /// An order in which each value comes after those that it uses.
    pub order: Vec<Step>,
    pub checks: Vec<Rule>,
    pub skips: Vec<Rule>,
    pub quirks: Vec<Quirk>,
    pub hints: Vec<Rule>,
}

/// The scenarios that are a conversation with the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Procedure {
    KernelAttributes,
    SharedLimit,
    LaunchLimits,
    MemoryKinds,
    MemoryPool,
    PeerCopy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Step {
    Arg(usize),
    Grid,
    Block,
    Shared,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Arg {
    pub name: String,
    pub span: Span,
    pub shape: Shape,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Shape {
    Scalar(Field),
    Struct(Vec<Field>),
    Buffer(Box<BufferRecipe>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Field {
    /// As expressions name it: `n`, `params.width`.
    pub name: String,
    pub kind: Template,
    pub value: Values,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct BufferRecipe {
    pub kind: Template,
    pub memory: Template,
    pub len: Option<Expr>,
    pub init: Option<Values>,
    pub expect: Option<Expected>,
    pub tolerance: Option<Tolerance>,
    pub only: Option<Expr>,
    pub unordered: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Values {
    Each(Expr),
    /// Component by component.
    List(Vec<Expr>, Span),
    File(PathBuf, Span),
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
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Quirk {
    pub rule: Rule,
    /// By the name of a buffer, or of a procedure's check.
    pub expect: Vec<(String, Expected)>,
    pub required: bool,
}

impl Recipe {
    pub fn buffers(&self) -> impl Iterator<Item = (&Arg, &BufferRecipe)> {
        self.args.iter().filter_map(|arg| match &arg.shape {
            Shape::Buffer(buffer) => Some((arg, &**buffer)),
            _ => None,
        })
    }

    /// Whether a case on a GPU also needs the kernel compiled for the host.
    pub fn compares_with_host(&self) -> bool {
        self.expectations().any(|expected| matches!(expected, Expected::Host(_)))
    }

    /// The first skip that applies. One that cannot be decided yet is asked again later.
    pub fn skip(&self, scope: &Scope<'_>) -> Result<Option<&str>, Fault> {
        for rule in &self.skips {
            match scope.holds(&rule.when) {
                Ok(true) => return Ok(Some(&rule.says)),
                Ok(false) | Err(Fault::Pending) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(None)
    }

    pub(super) fn expectations(&self) -> impl Iterator<Item = &Expected> {
        let quirks =
            self.quirks.iter().flat_map(|quirk| &quirk.expect).map(|(_, expected)| expected);
        self.buffers().filter_map(|(_, buffer)| buffer.expect.as_ref()).chain(quirks)
    }

    pub(super) fn data_files(&self) -> impl Iterator<Item = &Path> {
        let expected = self.expectations().filter_map(|expected| match expected {
            Expected::Values(values) => Some(values),
            _ => None,
        });
        self.buffers().filter_map(|(_, buffer)| buffer.init.as_ref()).chain(expected).filter_map(
            |values| match values {
                Values::File(path, _) => Some(path.as_path()),
                _ => None,
            },
        )
    }

    /// The expressions that a step evaluates.
    pub(super) fn inputs(&self, step: Step) -> Vec<&Expr> {
        match step {
            Step::Grid => self.grid.iter().collect(),
            Step::Block => self.block.iter().collect(),
            Step::Shared => self.shared.iter().collect(),
            Step::Arg(index) => match &self.args[index].shape {
                Shape::Buffer(buffer) => buffer
                    .len
                    .iter()
                    .chain(buffer.init.iter().flat_map(Values::expressions))
                    .collect(),
                shape => {
                    shape.fields().iter().flat_map(|field| field.value.expressions()).collect()
                }
            },
        }
    }
}

impl Arg {
    /// Whether it is `name = "n"` with `value = "n"`: a scalar that hands the kernel an axis.
    pub(super) fn passes_its_namesake(&self) -> bool {
        matches!(&self.shape, Shape::Scalar(Field { value: Values::Each(expr), .. }) if expr.is_variable(&self.name))
    }
}

impl Quirk {
    /// A rule about a property that this device does not have is not about this device.
    pub fn applies(&self, scope: &Scope<'_>) -> Result<bool, Fault> {
        match scope.holds(&self.rule.when) {
            Err(Fault::Absent(_)) => Ok(false),
            decided => decided,
        }
    }

    /// What it expects of a buffer or a check, if it names that one.
    pub fn expects(&self, name: &str) -> Option<&Expected> {
        self.expect.iter().find(|(named, _)| named == name).map(|(_, expected)| expected)
    }
}

impl Shape {
    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Scalar(field) => std::slice::from_ref(field),
            Self::Struct(fields) => fields,
            Self::Buffer(_) => &[],
        }
    }
}

impl Values {
    pub(super) fn expressions(&self) -> &[Expr] {
        match self {
            Self::Each(expr) => std::slice::from_ref(expr),
            Self::List(items, _) => items,
            Self::File(..) => &[],
        }
    }
}

impl Expected {
    pub(super) fn expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Values(values) => values.expressions().iter().collect(),
            Self::Host(_) => Vec::new(),
            Self::Kept { value, condition } => vec![value, condition],
        }
    }
}
