//! The plain values that properties, axes and measurements hold.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::mem::{Discriminant, discriminant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

/// A flag, a number or a word.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, a string, true or false")]
pub enum Value {
    Bool(bool),
    Int(i64),
    Float(#[serde(serialize_with = "any_float")] f64),
    Text(String),
}

/// JSON has no number for an infinity or a NaN, and the null that it would get cannot be read back.
fn any_float<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if serializer.is_human_readable() && !number.is_finite() {
        serializer.collect_str(number)
    } else {
        serializer.serialize_f64(*number)
    }
}

impl Value {
    fn key(&self) -> (Discriminant<Self>, u64, &str) {
        let (bits, text) = match self {
            Self::Bool(flag) => (u64::from(*flag), ""),
            Self::Int(number) => (number.cast_unsigned(), ""),
            Self::Float(number) => (number.to_bits(), ""),
            Self::Text(text) => (0, text.as_str()),
        };
        (discriminant(self), bits, text)
    }

    pub fn as_u64(&self) -> Option<u64> {
        match self {
            Self::Int(number) => u64::try_from(*number).ok(),
            _ => None,
        }
    }
}

/// Floats are compared by their bits, so that equal values print alike: NaN equals itself, and 0
/// differs from -0.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Int(i64::try_from(number).unwrap_or(i64::MAX))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}
