//! What names mean for one case.

use std::collections::HashMap;

use super::ast::Expr;
use super::buffer::Buffer;
use super::constant::Constant;
use super::error::EvalError;
use crate::device::properties::{PROPERTIES, PropertyUnit};
use crate::device::{DeviceInfo, KernelAttributes};
use crate::scenario::{ElementCache, Variant};

/// What follows `device.`, besides the properties.
pub const DEVICE_NAMES: &[&str] = &["id", "index", "backend", "name", "arch", "target", "release"];
/// What follows `kernel.`.
pub const KERNEL_NAMES: &[&str] =
    &["registers", "scratch", "static_shared", "max_dynamic_shared", "max_threads"];

/// The variable that counts the steps, so that `random()` differs between them. No file can name it.
pub const STEP_NUMBER: &str = "step number";

#[derive(Clone, Copy)]
pub struct KernelFacts<'a> {
    pub attributes: &'a KernelAttributes,
    pub listing: &'a str,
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
    /// Whether this is for a [trial plan](crate::scenario::plan), which evaluates only enough to
    /// find mistakes.
    pub trial: bool,
    /// Whether an expression may take seconds. A worker allows that, but a front end must stay
    /// responsive.
    pub allows_slow_evaluation: bool,
    variables: HashMap<String, Constant>,
    /// The variables that have no value here, each with the reason.
    withheld: Vec<(String, String)>,
}

impl<'a> Scope<'a> {
    pub fn new(variant: &Variant, device: Option<&'a DeviceInfo>) -> Self {
        // A launch size from `--set` is no variable, and so does not change what `random()` gives.
        let axes = variant.iter().filter(|(axis, _)| !axis.starts_with("launch."));
        let variables = axes.map(|(axis, value)| (axis.clone(), value.into())).collect();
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
        let names = exprs.iter().flat_map(|expr| expr.uses()).map(|(name, _)| name.text.as_str());
        let names =
            names.chain(exprs.iter().any(|expr| expr.has_default_seed()).then_some(STEP_NUMBER));
        names
            .filter_map(|name| Some((name.to_owned(), self.variables.get(name)?.clone())))
            .collect()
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

    /// The number of buffers and variables so far.
    pub fn defined(&self) -> usize {
        self.buffers.len() + self.variables.len()
    }

    /// A variable's value. Names were checked when the file was read, so one that is missing here
    /// is [pending](EvalError::Pending), not misspelt.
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
        // A flag that the runtime does not report is false: it cannot offer a feature that it has
        // never heard of.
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
