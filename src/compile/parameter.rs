//! What is known of a kernel's parameters, so that arguments can be checked before a launch.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An arithmetic type, as far as passing it matters: signedness does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Number {
    pub float: bool,
    pub size: usize,
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-bit {}", self.size * 8, if self.float { "float" } else { "integer" })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Class {
    Number(Number),
    /// With its target, if that is arithmetic.
    Pointer(Option<Number>),
    /// A struct or a vector.
    Aggregate,
    /// Without a mangled name, prebuilt AMD code says only that this is not a pointer.
    Value,
    /// Without a mangled name, prebuilt NVIDIA code gives only the size.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub offset: usize,
    pub size: usize,
    pub class: Class,
    /// Whether this is a pointer to `const`.
    pub read_only: bool,
    /// Whether the integer, or the integer pointed to, is signed. Plain `char` and enums do not say.
    pub signed: Option<bool>,
}

impl Parameter {
    /// A parameter whose constness and signedness are not known.
    pub fn new(offset: usize, size: usize, class: Class) -> Self {
        Self { offset, size, class, read_only: false, signed: None }
    }

    /// Whether a kernel that has this parameter reads `given` as it was meant.
    pub fn accepts(&self, given: &Self) -> bool {
        let alike = match (self.class, given.class) {
            // A pointer to bytes may look at anything.
            (Class::Pointer(Some(target)), Class::Pointer(Some(element))) => {
                target == element || target.size == 1
            }
            (Class::Pointer(_), Class::Pointer(_)) | (Class::Unknown, _) => true,
            (Class::Pointer(_), _) | (_, Class::Pointer(_)) => false,
            // The floats of 8 and 16 bits are structs.
            (Class::Aggregate, Class::Number(number)) => number.float && number.size <= 2,
            (expected, given) => expected == given || expected == Class::Value,
        };
        alike && self.size == given.size
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.class {
            Class::Number(number) => number.fmt(f),
            Class::Pointer(Some(target)) => write!(f, "pointer to {target}"),
            Class::Pointer(None) => f.write_str("pointer"),
            Class::Aggregate => write!(f, "{}-byte struct or vector", self.size),
            Class::Value | Class::Unknown => write!(f, "{}-byte value", self.size),
        }
    }
}
