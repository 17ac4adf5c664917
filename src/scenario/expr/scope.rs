//! What names mean for one case.

use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::bind::Binder;
use super::formula::Bound;
use super::{Expr, Fault, Formula, Frame};
use crate::Value;
use crate::device::properties::{PROPERTIES, Unit};
use crate::device::{DeviceInfo, KernelAttributes};
use crate::scenario::{Scalar, Type, Variant};

/// What follows `device.`, besides the properties.
pub const DEVICE_NAMES: &[&str] = &["id", "backend", "name", "arch", "target", "release"];
/// What follows `kernel.`.
pub const KERNEL_NAMES: &[&str] =
    &["registers", "scratch", "static_shared", "max_dynamic_shared", "max_threads"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Constant {
    Int(i128),
    Float(f64),
    Text(String),
}

impl Constant {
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

#[derive(Clone, Copy)]
pub struct KernelFacts<'a> {
    pub attributes: &'a KernelAttributes,
    pub listing: &'a str,
}

pub struct Buffer {
    pub name: String,
    pub kind: Type,
    pub len: usize,
    /// The initial contents. Absent for poison, and during a trial.
    pub contents: Option<Vec<u8>>,
}

#[derive(Default)]
pub struct Scope<'a> {
    pub device: Option<&'a DeviceInfo>,
    pub kernel: Option<KernelFacts<'a>>,
    pub buffers: Vec<Buffer>,
    /// In a trial, expressions are only sampled for mistakes.
    pub trial: bool,
    variables: HashMap<String, Constant>,
}

impl<'a> Scope<'a> {
    pub fn new(variant: &Variant, device: Option<&'a DeviceInfo>) -> Self {
        let variables = variant.iter().map(|(axis, value)| (axis.clone(), value.into())).collect();
        Self { device, variables, ..Self::default() }
    }

    pub fn define(&mut self, name: String, value: Constant) {
        self.variables.insert(name, value);
    }

    /// How many names have a meaning so far.
    pub(super) fn defined(&self) -> usize {
        self.buffers.len() + self.variables.len()
    }

    /// Binds an expression that gives values of type `element`, if it gives elements.
    pub fn bind(&self, expr: &Expr, element: Option<Scalar>) -> Result<Formula, Fault> {
        Ok(Formula {
            bound: Binder::new(self, expr, element).bind(&expr.node)?,
            span: expr.span.clone(),
        })
    }

    /// A frame for evaluating a formula at each of `values` places.
    pub fn frame(&self, values: usize) -> Frame<'_> {
        Frame {
            i: 0,
            c: 0,
            buffers: &self.buffers,
            counters: [0; _],
            repeats: values as u64,
            trial: self.trial,
            trouble: None,
        }
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<Constant, Fault> {
        let (formula, mut frame) = (self.bind(expr, None)?, self.frame(1));
        let value = match &formula.bound {
            Bound::Int(term) => Constant::Int(term.get(&mut frame)),
            Bound::Float(term) => Constant::Float(term.get(&mut frame)),
            Bound::Text(text) => Constant::Text(text.clone()),
        };
        formula.checked(&mut frame, value)
    }

    pub fn bits(&self, expr: &Expr, scalar: Scalar) -> Result<u64, Fault> {
        self.bind(expr, Some(scalar))?.bits(&mut self.frame(1), scalar)
    }

    pub fn holds(&self, expr: &Expr) -> Result<bool, Fault> {
        self.bind(expr, None)?.holds(&mut self.frame(1))
    }

    /// Names were checked when the file was read, so one that is missing is just not known yet.
    pub fn lookup(&self, name: &str) -> Result<Constant, Fault> {
        let absent = || Fault::Absent(name.to_owned());
        if let Some(property) = name.strip_prefix("device.") {
            return device_value(self.device.ok_or(Fault::Pending)?, property).ok_or_else(absent);
        }
        if let Some(attribute) = name.strip_prefix("kernel.") {
            let value = kernel_value(self.kernel.ok_or(Fault::Pending)?.attributes, attribute);
            return value.map(|value| Constant::Int(value.into())).ok_or_else(absent);
        }
        self.variables.get(name).cloned().ok_or(Fault::Pending)
    }
}

fn device_value(device: &DeviceInfo, name: &str) -> Option<Constant> {
    let text = match name {
        "id" => device.id.to_string(),
        "backend" => device.backend.to_string(),
        "name" => device.name.clone(),
        "arch" => device.arch.clone(),
        "target" => device.target.clone(),
        "release" => return Some(Constant::Int(device.release().into())),
        // A runtime that does not know of an ability does not offer it.
        _ => {
            let unreported =
                || (PROPERTIES.get(name)?.unit == Unit::Flag).then_some(Constant::Int(0));
            return device.properties.get(name).map(Constant::from).or_else(unreported);
        }
    };
    Some(Constant::Text(text))
}

fn kernel_value(kernel: &KernelAttributes, name: &str) -> Option<u64> {
    match name {
        "registers" => kernel.registers,
        "scratch" => kernel.scratch,
        "static_shared" => Some(kernel.static_shared),
        "max_dynamic_shared" => Some(kernel.max_dynamic_shared),
        "max_threads" => Some(kernel.max_threads),
        _ => None,
    }
}
