//! What names mean for one case.

use std::collections::HashMap;
use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::bind::Binder;
use super::formula::{Bound, MAX_OPERATIONS, MAX_QUICK_OPERATIONS};
use super::{EvalError, EvalFrame, Expr, Formula, Node, Point};
use crate::Value;
use crate::compile::Digest;
use crate::device::properties::{PROPERTIES, PropertyUnit};
use crate::device::{DeviceInfo, KernelAttributes};
use crate::scenario::npy::Shape;
use crate::scenario::{ElementCache, Scalar, Type, Variant};

/// What follows `device.`, besides the properties.
pub const DEVICE_NAMES: &[&str] = &["id", "index", "backend", "name", "arch", "target", "release"];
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

#[derive(Clone, Copy)]
pub struct KernelFacts<'a> {
    pub attributes: &'a KernelAttributes,
    pub listing: &'a str,
}

#[derive(Clone)]
pub struct Buffer {
    pub name: String,
    pub kind: Type,
    pub len: usize,
    /// That of an array which gives its values, if that has more than one dimension.
    pub shape: Option<Shape>,
    /// The initial contents. Absent for poison, and during a trial.
    pub contents: Option<Bytes>,
    /// Stands for the initial contents, where those are too large to hash.
    pub fingerprint: Option<Digest>,
    /// What it holds now, while an expression that reads `result.NAME` is being evaluated.
    pub result: Option<Bytes>,
}

impl Buffer {
    pub fn new(name: &str, kind: Type, len: usize) -> Self {
        Self {
            name: name.into(),
            kind,
            len,
            shape: None,
            contents: None,
            fingerprint: None,
            result: None,
        }
    }

    pub fn bytes(&self) -> usize {
        self.len * self.kind.size()
    }
}

#[derive(Clone, Default)]
pub struct Scope<'a> {
    pub device: Option<&'a DeviceInfo>,
    pub kernel: Option<KernelFacts<'a>>,
    /// In a plan, the case whose data files are read.
    pub variant: Option<&'a Variant>,
    pub buffers: Vec<Buffer>,
    /// In a worker, the elements that earlier cases have computed.
    pub cache: Option<&'a ElementCache>,
    /// In a trial, expressions are only sampled for mistakes.
    pub trial: bool,
    /// Whether an expression may take seconds, which only a worker can afford.
    pub allows_slow_evaluation: bool,
    variables: HashMap<String, Constant>,
    /// The variables that have no value here, each with the reason.
    withheld: Vec<(String, String)>,
}

impl<'a> Scope<'a> {
    pub fn new(variant: &Variant, device: Option<&'a DeviceInfo>) -> Self {
        let variables = variant.iter().map(|(axis, value)| (axis.clone(), value.into())).collect();
        Self { device, variables, ..Self::default() }
    }

    pub fn define(&mut self, name: &str, value: Constant) {
        // Loops define the same names over and over, which should not allocate.
        match self.variables.get_mut(name) {
            Some(known) => *known = value,
            None => drop(self.variables.insert(name.to_owned(), value)),
        }
    }

    pub fn forget(&mut self, name: &str) {
        self.variables.remove(name);
    }

    /// Makes an expression that needs this variable a reason to skip the case.
    pub fn withhold(&mut self, name: &str, why: String) {
        self.withheld.push((name.to_owned(), why));
    }

    /// The present values of the variables that these expressions use.
    pub fn bindings_of(&self, exprs: &[&Expr]) -> Vec<(String, Constant)> {
        let names = exprs.iter().flat_map(|expr| expr.uses()).map(|(name, _)| &name.text);
        names.filter_map(|name| Some((name.clone(), self.variables.get(name)?.clone()))).collect()
    }

    pub fn clone_variables(&self) -> Vec<(String, Constant)> {
        self.variables.clone().into_iter().collect()
    }

    /// Gives variables other values, and returns what [`Self::restore`] needs to undo that.
    pub fn rebind(&mut self, bindings: &[(String, Constant)]) -> Vec<(String, Option<Constant>)> {
        let swap = |(name, value): &(String, Constant)| {
            (name.clone(), self.variables.insert(name.clone(), value.clone()))
        };
        bindings.iter().map(swap).collect()
    }

    pub fn restore(&mut self, earlier: Vec<(String, Option<Constant>)>) {
        for (name, value) in earlier.into_iter().rev() {
            match value {
                Some(value) => self.define(&name, value),
                None => self.forget(&name),
            }
        }
    }

    /// A buffer's place in [`Self::buffers`].
    pub fn slot(&self, name: &str) -> Option<usize> {
        self.buffers.iter().position(|buffer| buffer.name == name)
    }

    /// How many names have a meaning so far.
    pub fn defined(&self) -> usize {
        self.buffers.len() + self.variables.len()
    }

    /// Binds an expression that gives values of type `element`, if it gives elements.
    pub fn bind(&self, expr: &Expr, element: Option<Scalar>) -> Result<Formula, EvalError> {
        self.bind_part(expr, &expr.node, element)
    }

    fn bind_part(
        &self,
        expr: &Expr,
        part: &Node,
        element: Option<Scalar>,
    ) -> Result<Formula, EvalError> {
        Ok(Formula { bound: Binder::new(self, expr, element).bind(part)?, span: expr.span.clone() })
    }

    /// A frame for evaluating a formula at each of `values` places.
    pub fn frame(&self, values: usize) -> EvalFrame<'_> {
        EvalFrame {
            buffers: &self.buffers,
            repeats: values as u64,
            max_operations: if self.allows_slow_evaluation {
                MAX_OPERATIONS
            } else {
                MAX_QUICK_OPERATIONS
            },
            trial: self.trial,
            stop: None,
        }
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<Constant, EvalError> {
        self.evaluate_part(expr, &expr.node)
    }

    pub(super) fn evaluate_part(&self, expr: &Expr, part: &Node) -> Result<Constant, EvalError> {
        let formula = self.bind_part(expr, part, None)?;
        let mut frame = self.frame(1);
        let value = match &formula.bound {
            Bound::Int(term) => Constant::Int(term.get_one(&mut frame)),
            Bound::Float(term) => Constant::Float(term.get_one(&mut frame)),
            Bound::Text(text) => Constant::Text(text.clone()),
        };
        formula.checked(&mut frame, value)
    }

    pub fn bits(&self, expr: &Expr, scalar: Scalar) -> Result<u64, EvalError> {
        self.bind(expr, Some(scalar))?
            .bits(&mut self.frame(1), &[Point::default()], scalar)
            .map(|bits| bits[0])
    }

    pub fn holds(&self, expr: &Expr) -> Result<bool, EvalError> {
        self.bind(expr, None)?.holds(&mut self.frame(1), &[Point::default()]).map(|holds| holds[0])
    }

    /// Names were checked when the file was read, so one that is missing is just not known yet.
    pub fn lookup(&self, name: &str) -> Result<Constant, EvalError> {
        if let Some(value) = self.variables.get(name) {
            return Ok(value.clone());
        }
        let absent = || EvalError::Absent(format!("this device has no {name}"));
        if let Some(property) = name.strip_prefix("device.") {
            return device_value(self.device.ok_or(EvalError::Pending)?, property)
                .ok_or_else(absent);
        }
        if let Some(attribute) = name.strip_prefix("kernel.") {
            let value = kernel_value(self.kernel.ok_or(EvalError::Pending)?.attributes, attribute);
            return value.map(|value| Constant::Int(value.into())).ok_or_else(absent);
        }
        let withheld = self.withheld.iter().find(|(withheld, _)| withheld == name);
        Err(withheld.map_or(EvalError::Pending, |(_, why)| EvalError::Absent(why.clone())))
    }
}

fn device_value(device: &DeviceInfo, name: &str) -> Option<Constant> {
    let text = match name {
        "id" => device.id.to_string(),
        "backend" => device.backend.to_string(),
        "name" => device.name.clone(),
        "arch" => device.arch.clone(),
        "target" => device.target.clone(),
        "index" => return Some(Constant::Int(device.id.index.into())),
        "release" => return Some(Constant::Int(device.release().into())),
        // A runtime that does not know of an ability does not offer it.
        _ => {
            let unreported =
                || (PROPERTIES.get(name)?.unit == PropertyUnit::Flag).then_some(Constant::Int(0));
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
