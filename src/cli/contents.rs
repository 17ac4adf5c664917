//! The part of `hipscope inspect` that lists what a built file holds.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;
use serde::Serialize;

use super::args;
use super::invocation::Invocation;
use crate::compile::{BuiltKernel, Target};
use crate::device::DeviceId;
use crate::inspect::{Contents, TargetCoverage};
use crate::present::contents;
use crate::present::styled::{Line, Tone};
use crate::scenario::{Case, Scenario};
use crate::search::Filter;
use crate::text;
use crate::vendor::Backend;

/// More kernels than this are listed, but not shown in full unless each is named.
const MOST_IN_FULL: usize = 8;

#[derive(Serialize)]
pub struct BuiltFile {
    path: PathBuf,
    /// The number of kernels in the file, before `--kernel` narrows them.
    kernel_count: usize,
    #[serde(flatten)]
    contents: Contents,
    gpus: Vec<GpuCoverage>,
    /// One for each kernel that is to be shown in full.
    #[serde(skip)]
    pub cases: Vec<Case>,
}

#[derive(Serialize)]
struct GpuCoverage {
    /// Absent for a target that was only named.
    device: Option<DeviceId>,
    arch: String,
    #[serde(flatten)]
    coverage: TargetCoverage,
}

impl BuiltFile {
    /// `None` unless the scenario stands for a built file that was named by itself.
    pub async fn read(
        invocation: &Invocation,
        args: &args::Inspect,
        scenario: &Scenario,
    ) -> Result<Option<Self>> {
        let Some(binary) = scenario.bare_binary() else { return Ok(None) };
        let path = scenario.document.path.clone();
        let gpus = gpus(invocation, args).await;
        let targets = gpus.iter().map(|(_, target)| target.clone()).collect_vec();
        let mut contents =
            Contents::read(binary, &targets).with_context(|| path.display().to_string())?;

        let kernel_count = contents.kernels.len();
        let terms = &args.targets.kernels;
        if !terms.is_empty() {
            contents.kernels = search(&contents.kernels, terms)?;
        }
        let is_short = contents.kernels.len() <= MOST_IN_FULL;
        let in_full = (contents.kernels.iter())
            .filter(|kernel| is_short || terms.iter().any(|term| kernel.is_called(term)));
        let cases = in_full.map(|kernel| scenario.built_kernel(kernel)).collect();
        let describe = |(device, target): (_, Target)| GpuCoverage {
            device,
            coverage: contents.coverage(&target),
            arch: target.name,
        };
        let gpus = gpus.into_iter().map(describe).collect();
        Ok(Some(Self { path, kernel_count, contents, gpus, cases }))
    }

    /// Whether its kernels are too many to be shown in full.
    pub fn is_listed(&self) -> bool {
        self.cases.len() < self.contents.kernels.len()
    }

    /// The long list comes first, so that the answer is what stays on the screen.
    pub fn describe(&self) -> Vec<Line> {
        let kernels = &self.contents.kernels;
        let mut lines = Vec::new();
        let mut count = text::count(self.kernel_count, "kernel");
        if kernels.len() < self.kernel_count {
            count = format!("{} of {count}", kernels.len());
        }
        if self.is_listed() {
            lines.extend(contents::kernels(kernels));
            lines.push(Line::default());
            count += "; --kernel WORDS searches them, and --kernel NAME shows one";
        }
        lines
            .push(Line::of(Tone::Strong, self.path.display()).and(Tone::Dim, format!("  {count}")));

        let mut body = contents::targets(&self.contents.targets);
        body.push(Line::default());
        for GpuCoverage { device, arch, coverage } in &self.gpus {
            let label = device.map_or(arch.clone(), |id| format!("{id} {arch}"));
            body.extend(contents::coverage(&label, &Target::named(arch), coverage));
        }
        if self.gpus.is_empty() {
            body.push(Line::of(Tone::Dim, "No GPU was found. --arch gfx1100 asks about one."));
        }
        lines.extend(body.into_iter().map(|line| line.indented(2)));
        lines
    }
}

/// The targets and devices that were named, or else the GPUs here.
async fn gpus(invocation: &Invocation, args: &args::Inspect) -> Vec<(Option<DeviceId>, Target)> {
    let archs = &args.targets.archs;
    let named = &args.on.devices;
    let mut gpus = archs.iter().map(|name| (None, Target::named(name))).collect_vec();
    if archs.is_empty() || !named.is_empty() {
        let found = invocation.engine.discover_all(&Backend::GPUS).await;
        let devices = found.iter().flat_map(|found| &found.devices);
        let wanted = devices.filter(|device| named.is_empty() || named.contains(&device.id));
        gpus.extend(wanted.map(|device| (Some(device.id), device.target())));
    }
    gpus
}

/// For each term, the kernels of that name, or else those whose names have its words.
fn search(kernels: &[BuiltKernel], terms: &[String]) -> Result<Vec<BuiltKernel>> {
    let mut found = Vec::new();
    for term in terms {
        let mut matches = kernels.iter().filter(|kernel| kernel.is_called(term)).collect_vec();
        if matches.is_empty() {
            let filter = Filter::new(term);
            matches.extend(kernels.iter().filter(|kernel| filter.matches(&kernel.name)));
        }
        if matches.is_empty() {
            bail!(BuiltKernel::unknown(term, kernels));
        }
        found.extend(matches);
    }
    Ok(found.into_iter().unique_by(|kernel| &kernel.symbol).cloned().collect())
}
