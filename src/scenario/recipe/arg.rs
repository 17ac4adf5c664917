//! A scenario's scalars, structs, buffers and device variables.

use serde::{Deserialize, Serialize};

use super::values::{Expectation, Values};
use crate::device::FindingKind;
use crate::document::Span;
use crate::scenario::expr::Expr;
use crate::scenario::template::Template;

#[derive(Debug, Serialize, Deserialize)]
pub struct Arg {
    pub name: String,
    pub span: Span,
    pub kind: ArgKind,
}

impl Arg {
    /// Whether it is `name = "n"` with `value = "n"`: a scalar that hands the kernel an axis.
    pub fn forwards_axis(&self) -> bool {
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

#[derive(Debug, Serialize, Deserialize)]
pub enum ArgKind {
    Scalar(Field),
    Struct(Vec<Field>),
    Buffer(Box<BufferRecipe>),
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

#[derive(Debug, Serialize, Deserialize)]
pub struct Field {
    /// As expressions name it: `n`, `params.width`.
    pub name: String,
    pub value: FieldValue,
}

impl Field {
    pub fn expressions(&self) -> &[Expr] {
        match &self.value {
            FieldValue::Data { values, .. } => values.expressions(),
            FieldValue::Pointer(expr) => std::slice::from_ref(expr),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FieldValue {
    Data { kind: Template, values: Values },
    Pointer(Expr),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct BufferRecipe {
    /// The line of its name in the file, counted from 1.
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
    /// The buffer that it is copied to or from, whose element type it is taken to have. Without
    /// one, its elements are bytes.
    pub like: Option<String>,
}
