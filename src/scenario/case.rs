//! One variant of a scenario.

use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;

use super::expr::{Constant, EvalError, Scope, Use};
use super::recipe::{Action, Step};
use super::template::{Template, cpp_spelling};
use super::{Axis, Origin, Scenario, Variant};
use crate::Value;
use crate::compile::{self, Unit};
use crate::device::{DeviceId, DeviceInfo};
use crate::vendor::Backend;

#[derive(Clone, Debug)]
pub struct Case {
    pub scenario: Arc<Scenario>,
    pub index: usize,
}

/// If a file is read again, its cases do not equal the earlier ones, since it may have changed.
impl PartialEq for Case {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.scenario, &other.scenario) && self.index == other.index
    }
}

/// What has to happen before a case can run on some device.
#[derive(Debug, PartialEq)]
pub enum Preparation {
    Skip(String),
    Compile(Unit),
    /// The case needs no kernel.
    Nothing,
}

impl Case {
    /// The index of this case's value on an axis.
    pub fn position(&self, axis: usize) -> usize {
        self.index / self.scenario.stride(axis) % self.scenario.axes[axis].values.len()
    }

    fn values(&self) -> impl Iterator<Item = (&Axis, &Value)> {
        let axes = self.scenario.axes.iter().enumerate();
        axes.map(|(index, axis)| (axis, &axis.values[self.position(index)]))
            .filter(|(axis, value)| axis.shows(value))
    }

    pub fn variant(&self) -> Variant {
        self.values().map(|(axis, value)| (axis.name.clone(), value.clone())).collect()
    }

    /// `ldg/dtype=int2`.
    pub fn id(&self) -> String {
        let mut id = self.scenario.name.clone();
        id.extend(self.values().map(|(axis, value)| axis.id_part(value)));
        id
    }

    /// `ldg/dtype=int2/hip-0`: a relative path of its own for this case on one device.
    pub fn folder(&self, device: DeviceId) -> PathBuf {
        let values = self.values().map(|(axis, value)| format!("{}={value}", axis.name));
        // Neither a scenario's name nor a value may lead out of the folder.
        let name = self.scenario.name.replace("..", "%2E%2E");
        let parts = [name].into_iter().chain(values).chain([device.to_string().replace(':', "-")]);
        parts.map(|part| part.replace('/', "%2F")).collect()
    }

    /// The case that differs from this one in one value, which the scenario need not list.
    pub fn with_value(&self, name: &str, typed: &str) -> Result<Self, String> {
        let (scenario, changed, position) = self.scenario.with_value(name, typed)?;
        let kept = (0..self.scenario.axes.len())
            .filter(|axis| *axis != changed)
            .map(|axis| self.position(axis) * scenario.stride(axis));
        Ok(scenario.case(kept.sum::<usize>() + position * scenario.stride(changed)))
    }

    /// The kernels' names, as C++ has them. A step that this case never reaches adds none.
    pub fn kernels(&self) -> Vec<String> {
        let variant = self.variant();
        let mut kernels = self.scenario.kernels.iter().collect_vec();
        if self.scenario.recipe.launch.is_none() {
            collect_kernels(&self.scenario.recipe.steps, &Scope::new(&variant, None), &mut kernels);
        }
        kernels.iter().map(|template| template.fill_cpp(&variant)).unique().collect()
    }

    /// The shell command that runs just this case.
    pub fn command(&self, device: DeviceId) -> String {
        self.command_with(
            if self.scenario.recipe.expects_nothing() { "check" } else { "run" },
            device,
        )
    }

    /// The command that runs just this case with another subcommand, such as `bench`.
    pub fn command_with(&self, verb: &str, device: DeviceId) -> String {
        let scenario = &self.scenario;
        let typed =
            |axis: &Axis, value: &Value| axis.values.get_index_of(value) >= Some(axis.declared);
        let mut words = vec!["hipscope".to_owned(), verb.to_owned()];
        if scenario.origin != Origin::Path && !self.values().any(|(axis, value)| typed(axis, value))
        {
            words.push(self.id());
        } else {
            words.push(if scenario.origin == Origin::Path {
                scenario.document.path.display().to_string()
            } else {
                scenario.name.clone()
            });
            for (axis, value) in self.values() {
                words.extend([
                    if typed(axis, value) { "--set" } else { "--with" }.to_owned(),
                    format!("{}={value}", axis.name),
                ]);
            }
        }
        words.extend(["--device".to_owned(), device.to_string()]);
        // The quoting library also quotes `=`, which no shell needs outside a command's first word.
        let quoted = words.iter().map(|word| {
            if shell_words::quote(&word.replace('=', "")).starts_with('\'') {
                shell_words::quote(word)
            } else {
                word.into()
            }
        });
        itertools::join(quoted, " ")
    }

    /// Whether the scenario leaves this combination out, given the number of GPUs if that is known.
    pub fn is_omitted(&self, gpus: Option<usize>) -> bool {
        self.scenario.omit.as_ref().is_some_and(|omit| {
            let mut scope = Scope::new(&self.variant(), None);
            if let Some(gpus) = gpus {
                scope.define("gpus", Constant::Int(gpus as i128));
            }
            scope.holds(omit) == Ok(true)
        })
    }

    pub fn preparation(&self, device: &DeviceInfo) -> Result<Preparation, EvalError> {
        match self.scenario.recipe.skip(&Scope::new(&self.variant(), Some(device)))? {
            Some(reason) => Ok(Preparation::Skip(reason.to_owned())),
            None => self.unit(device, device.backend),
        }
    }

    /// The compiler's options, as the scenario writes them.
    pub fn options(&self) -> impl Iterator<Item = &String> {
        let axes = self.scenario.axes.iter().enumerate();
        let of_axes = axes.filter_map(|(index, axis)| axis.options.get(self.position(index)));
        self.scenario.options.iter().chain(of_axes.flatten())
    }

    /// What `compiler` has to build for this case to run as it would on `device`, whatever its skips say.
    pub fn unit(&self, device: &DeviceInfo, compiler: Backend) -> Result<Preparation, EvalError> {
        let scenario = &self.scenario;
        let kernels = self.kernels();
        let needs_code =
            scenario.is_bare() || !kernels.is_empty() || !scenario.recipe.variables.is_empty();
        let Some(input) = scenario.input.as_ref().filter(|_| needs_code) else {
            return Ok(Preparation::Nothing);
        };
        let written = self.options();
        let mut options = if compiler == device.backend {
            match compile::translate_options(compiler, written) {
                Ok(options) => options,
                Err(reason) => return Ok(Preparation::Skip(reason)),
            }
        } else {
            // The host's build keeps the options that change what the source means. It drops the
            // rest, such as `-ffast-math`, which would make it less accurate.
            written
                .filter(|option| {
                    ["-D", "-U", "-std="].iter().any(|prefix| option.starts_with(prefix))
                })
                .cloned()
                .collect()
        };
        let scope = Scope::new(&self.variant(), Some(device));
        for (name, expr) in &scenario.defines {
            let axis = expr
                .uses()
                .into_iter()
                .find(|(_, usage)| *usage == Use::Variable)
                .map_or("", |(name, _)| &name.text);
            options.push(format!(
                "-D{name}={}",
                cpp_spelling(axis, &scope.evaluate(expr)?.to_string())
            ));
        }
        Ok(Preparation::Compile(Unit {
            input: Arc::clone(input),
            options,
            kernels,
            is_probe: scenario.skip_if_uncompilable,
        }))
    }
}

fn collect_kernels<'a>(steps: &'a [Step], scope: &Scope<'_>, kernels: &mut Vec<&'a Template>) {
    for step in steps {
        if step.when.as_ref().is_some_and(|when| scope.holds(when) == Ok(false)) {
            continue;
        }
        if let Action::Launch(launch) = &step.action {
            kernels.push(&launch.kernel);
        }
        collect_kernels(step.members(), scope, kernels);
    }
}
