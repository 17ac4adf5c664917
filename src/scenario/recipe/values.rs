//! What a buffer is filled with, and what it is expected to hold.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::document::Span;
use crate::scenario::data_file::DataFile;
use crate::scenario::expr::Expr;

#[derive(Debug, Serialize, Deserialize)]
pub enum Values {
    /// An expression that is evaluated for each element.
    Each(Expr),
    /// One expression for each component of each element.
    List(Vec<Expr>, Span),
    File(DataFile),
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

/// What a buffer must hold. With neither `values` nor `holds`, anything will do.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Expectation {
    pub values: Option<Expected>,
    pub holds: Option<Expr>,
    pub tolerance: Option<Tolerance>,
    pub only: Option<Expr>,
    pub unordered: bool,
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

#[derive(Debug, Serialize, Deserialize)]
pub enum Expected {
    Values(Values),
    /// What the host leaves in the buffer.
    Host(Span),
    /// The `value` of each element that meets the `condition`, packed at the start of the buffer.
    Kept {
        value: Expr,
        condition: Expr,
    },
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
