//! Scenarios that are a conversation with the runtime. Their axes, skips and quirks are in their
//! files like any other's; only the conversation is here.

mod kernel_attributes;
mod launch_limits;
mod memory;
mod search;
mod shared_limit;

use std::str::FromStr;

use super::{Execution, Stop};
use crate::device::gpu::Gpu;
use crate::device::{self, DeviceError};
use crate::scenario::expr::Scope;
use crate::scenario::recipe::{Expected, Procedure, Quirk, Values};

impl<'a> Execution<'a> {
    pub(super) fn run_procedure(&mut self, procedure: Procedure) -> Result<(), Stop> {
        match procedure {
            Procedure::KernelAttributes => self.kernel_attributes(),
            Procedure::SharedLimit => self.shared_limit(),
            Procedure::LaunchLimits => self.launch_limits(),
            Procedure::MemoryKinds => self.memory_kinds(),
            Procedure::MemoryPool => self.memory_pool(),
            Procedure::PeerCopy => self.peer_copy(),
        }?;
        let scope = Scope::new(&self.job.variant, Some(self.device.info()));
        let failed: Vec<_> =
            self.outcome.checks.iter().filter(|check| !check.passed).cloned().collect();
        // Here a quirk names checks, and gives the value that each observes instead.
        let explains = |quirk: &Quirk| {
            let instead = |name: &str| match quirk.expects(name) {
                Some(Expected::Values(Values::Each(expr))) => {
                    scope.evaluate(expr).ok().map(|value| value.to_string())
                }
                _ => None,
            };
            Ok(failed.iter().all(|check| instead(&check.name).as_ref() == Some(&check.observed)))
        };
        self.judge(&scope, explains)
    }

    fn axis<T: FromStr>(&self, name: &str) -> Result<T, Stop> {
        let value = self
            .job
            .variant
            .get(name)
            .ok_or_else(|| Stop::Error(format!("this procedure needs an axis `{name}`")))?;
        value
            .to_string()
            .parse()
            .map_err(|_| Stop::Error(format!("this procedure does not know {name} = {value}")))
    }

    fn gpu(&self) -> Result<&'a Gpu, Stop> {
        self.device.gpu().ok_or_else(|| Stop::Skip("the host has no GPU runtime to ask".into()))
    }

    fn property(&self, name: &str) -> Result<u64, Stop> {
        self.device
            .info()
            .number(name)
            .ok_or_else(|| Stop::Skip(format!("this device does not report {name}")))
    }
}

/// How the runtime answered a request that it may well refuse: `success`, or the error's name.
fn answer<T>(result: device::Result<T>) -> Result<String, DeviceError> {
    match result {
        Ok(_) => Ok("success".into()),
        Err(error) => error.code().map(|code| code.to_string()).ok_or(error),
    }
}
