//! Which cases a run gives to which devices.

use std::path::Path;

use futures::future::join_all;
use itertools::Itertools;

use super::exit::Exit;
use super::invocation::Invocation;
use super::select::BadFiles;
use crate::device::DeviceInfo;
use crate::scenario::{Case, Selected};
use crate::vendor::Backend;

/// The cases for each device, in the order to report them.
pub type CasesByDevice = Vec<(DeviceInfo, Vec<Case>)>;

pub struct Schedule {
    pub work: CasesByDevice,
    pub bad_files: BadFiles,
    /// The exit code if there is no work.
    pub if_idle: Exit,
}

impl Schedule {
    /// The scenario files, sources and data that were read for it.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let scenarios = self.work.iter().flat_map(|(_, cases)| cases).map(|case| &case.scenario);
        let on_disk = scenarios.filter(|scenario| scenario.origin.is_on_disk());
        let files = on_disk.unique_by(|scenario| &scenario.name).flat_map(|it| it.files());
        files.chain(self.bad_files.paths())
    }
}

/// Gives every device the selected cases, less those that need more GPUs than there are.
pub async fn on_each(
    invocation: &Invocation,
    devices: Vec<DeviceInfo>,
    mut selected: Vec<Selected>,
) -> CasesByDevice {
    let found =
        join_all(devices.iter().map(|device| invocation.engine.discover(device.backend))).await;
    let gpus = found
        .iter()
        .filter(|found| found.backend != Backend::Host)
        .map(|found| found.devices.len())
        .max()
        .unwrap_or(1);
    for selected in &mut selected {
        selected.fit_to(gpus);
    }
    let cases = selected.iter().flat_map(Selected::cases).collect_vec();
    devices.into_iter().map(|device| (device, cases.clone())).collect()
}
