//! The value of an expression that does not vary.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Value;
use crate::scenario::Scalar;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Constant {
    Int(i128),
    Float(f64),
    Text(String),
}

impl Constant {
    pub fn is_true(&self) -> bool {
        !matches!(self, Self::Int(0) | Self::Float(0.0))
    }

    /// As `==` in an expression, for which 1 and 1.0 are the same.
    pub fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Int(int), Self::Float(float)) | (Self::Float(float), Self::Int(int)) => {
                *int as f64 == *float
            }
            _ => self == other,
        }
    }

    pub fn of_bits(scalar: Scalar, bits: u64) -> Self {
        if scalar.is_float() {
            Self::Float(scalar.float_of(bits))
        } else {
            Self::Int(scalar.int_of(bits))
        }
    }
}

impl From<&Value> for Constant {
    fn from(value: &Value) -> Self {
        match value {
            Value::Bool(flag) => Self::Int((*flag).into()),
            Value::Int(number) => Self::Int((*number).into()),
            Value::Float(number) => Self::Float(*number),
            Value::Text(text) => Self::Text(text.clone()),
        }
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Text(text) => text.fmt(f),
        }
    }
}
