//! Asking a device's worker for the reproducer of a case.

use super::Engine;
use super::options::RunOptions;
use super::protocol::WorkerRequest;
use super::run::DeviceRun;
use crate::compile::{Code, Input, Kernel, Unit};
use crate::device::DeviceInfo;
use crate::execute::{Job, Outcome, Programs, Status, Stop};
use crate::reproducer;
use crate::scenario::{Case, Preparation};
use crate::vendor::Backend;

impl Engine {
    /// A HIP program that does what `case` does on `device`, where it gave `outcome`.
    pub async fn reproduce(
        &self,
        device: &DeviceInfo,
        case: &Case,
        outcome: &Outcome,
    ) -> Result<String, String> {
        if outcome.status == Status::Skip {
            return Err(format!("it is skipped, because {}", outcome.reason));
        }
        let run = DeviceRun {
            case_counts: [(case.scenario.name.clone(), 1)].into(),
            engine: self,
            device,
            options: RunOptions::once(self.settings.limits.timeout),
            emit: &drop,
        };
        let units = run.required_units(case).map_err(|outcome| outcome.reason)?;
        let programs =
            run.build(&[&units]).await.remove(0).await.map_err(|error| error.to_string())?;
        let as_hip = DeviceInfo { backend: Backend::Hip, ..device.clone() };
        let unit = match case
            .unit(&as_hip, Backend::Hip)
            .map_err(|error| case.scenario.explain(&error))?
        {
            Preparation::Compile(unit) => Some(self.plainest(unit, device, &programs).await),
            Preparation::Skip(_) | Preparation::Nothing => None,
        };
        let ordinal = if device.backend == Backend::Hip { device.id.index } else { 0 };
        let toolchain = self.toolchain(device.backend).await.ok();
        let toolchain = toolchain.filter(|_| device.backend == Backend::Hip);
        let request = reproducer::Request {
            header_options: toolchain.map(|it| it.header_options).unwrap_or_default(),
            job: Job::new(case),
            programs,
            unit,
            outcome: outcome.clone(),
            device: ordinal,
        };
        let written: Result<String, Stop> =
            self.consult(device, &WorkerRequest::Reproduce(Box::new(request))).await?;
        written.map_err(|stop| match stop {
            Stop::Invalid(diagnostic) => case.scenario.document.explain(&diagnostic).summary,
            other => other.to_string(),
        })
    }

    /// Drops hipscope's prelude from the unit if the kernels compile to the same code without it,
    /// which makes the reproducer shorter.
    async fn plainest(&self, unit: Unit, device: &DeviceInfo, programs: &Programs) -> Unit {
        let source =
            unit.input.source().filter(|source| source.prelude && device.backend == Backend::Hip);
        let Some((source, usual)) = source.zip(programs.device.as_ref()) else { return unit };
        let plain =
            Unit { input: Input::new(Code::Source(source.without_prelude())), ..unit.clone() };
        let Ok(program) =
            self.build(&device.target(), std::slice::from_ref(&plain)).await.remove(0)
        else {
            return unit;
        };
        let is_same = |kernel: &Kernel| {
            let usual = usual.position_of(&kernel.name).map(|index| &usual.kernels[index]);
            !kernel.listing.is_empty()
                && usual.is_some_and(|it| {
                    it.listing == kernel.listing && it.metadata == kernel.metadata
                })
        };
        if program.kernels.iter().all(is_same) { plain } else { unit }
    }
}
