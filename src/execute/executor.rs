//! An open device inside a worker, and the requests that it serves.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::execution::Execution;
use super::job::{Job, Programs, Progress};
use super::judge::Stop;
use super::runner::{OpenDevice, PreparedPlan, Runner, kernel_id};
use crate::compile::Program;
use crate::device::command::Question;
use crate::device::host::Host;
use crate::device::{self, Device, DeviceInfo, KernelAttributes};
use crate::scenario::ElementCache;

/// What the runtime says of a loaded kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub attributes: KernelAttributes,
    /// Block sizes, each with how many such blocks a multiprocessor holds.
    pub resident_blocks: Vec<(u32, u32)>,
}

/// An open device, inside a worker.
pub struct Executor {
    device: Box<dyn Device>,
    /// A copy, which expressions can read while the device is at work.
    info: DeviceInfo,
    elements: ElementCache,
}

impl Executor {
    pub fn new(device: Box<dyn Device>) -> Self {
        Self { info: device.info().clone(), device, elements: ElementCache::default() }
    }

    pub fn run(&mut self, job: &Job, programs: &Programs, report: &dyn Fn(Progress)) -> Execution {
        let mut stand_in = job.stands_in_for.as_deref().map(|info| Host::new(info.clone()));
        let device: &mut dyn Device = match &mut stand_in {
            Some(host) => host,
            None => &mut *self.device,
        };
        let info = job.stands_in_for.as_deref().unwrap_or(&self.info);
        if let Some(checking) = job.checking {
            let recipe = Arc::clone(&job.recipe);
            device.start_checking(
                checking,
                Box::new(move |kind, buffer| recipe.allows(kind, buffer)),
            );
        }
        let mut execution = Execution::default();
        let open = OpenDevice { device, info, elements: &self.elements };
        let ended =
            Runner::start(open, job, programs, report, &mut execution, |runner| runner.run());
        execution.take_findings(device);
        execution.observations.stop = ended.err().or(execution.observations.stop);
        execution.tainted |= matches!(execution.observations.stop, Some(Stop::Crash(_)));
        execution
    }

    /// Makes the plans that a reproducer prints, and hands each to `visit`. They are not run, so a
    /// case that crashes has plans too. Only a procedure must run, to find out what its plans are.
    pub fn visit_plans(
        &mut self,
        job: &Job,
        programs: &Programs,
        visit: impl FnMut(PreparedPlan<'_, '_>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let open =
            OpenDevice { device: &mut *self.device, info: &self.info, elements: &self.elements };
        Runner::start(open, job, programs, &drop, &mut Execution::default(), |runner| {
            runner.visit_plans(visit)
        })
    }

    /// Asks the runtime about a kernel without running it.
    pub fn probe(
        &mut self,
        program: &Arc<Program>,
        name: &str,
        shared: u32,
    ) -> device::Result<Probe> {
        let kernel = kernel_id(program, name)?;
        self.device.load(program)?;
        let attributes = self.device.attributes(kernel)?;
        let wave = self.info.wave_size() as u32;
        let ask = |threads| {
            let blocks = self.device.ask(&Question::ResidentBlocks { kernel, threads, shared });
            Some((threads, blocks.ok()?.as_u64()? as u32))
        };
        let resident_blocks =
            (wave..=attributes.max_threads as u32).step_by(wave as usize).map_while(ask).collect();
        self.device.reset()?;
        Ok(Probe { attributes, resident_blocks })
    }
}
