//! What the compiler made of a kernel, with or without a device to run it on.

mod architecture;
mod contents;
mod diff;
mod findings;
mod occupancy;
mod source_links;
mod subject;

use std::sync::Arc;

use futures::future::join_all;
use serde::Serialize;

pub use contents::{Contents, TargetCoverage};
pub use diff::{Change, diff};
pub use occupancy::Occupancy;
pub use source_links::source_links;
pub use subject::Subject;

use self::architecture::Architecture;
use crate::compile::{BuildError, Kernel, Metadata, Program, Unit, demangle};
use crate::device::{DeviceId, DeviceInfo, KernelAttributes};
use crate::engine::Engine;
use crate::execute::Probe;
use crate::scenario::expr::{KernelFacts, Scope};
use crate::scenario::plan::Plan;
use crate::scenario::{Case, Preparation};

/// The block size that occupancy is given for when no launch says otherwise.
const USUAL_BLOCK: u32 = 256;

#[derive(Clone, Debug, Serialize)]
pub struct Inspection {
    pub name: String,
    pub symbol: String,
    /// The first case that uses this kernel.
    pub case: String,
    pub arch: String,
    pub compile_only: bool,
    pub device: Option<DeviceId>,
    #[serde(skip)]
    pub label: String,
    pub options: Vec<String>,
    #[serde(flatten)]
    pub metadata: Metadata,
    pub arguments: Vec<String>,
    /// What the runtime says, where there is a device.
    pub runtime: Option<KernelAttributes>,
    pub occupancy: Option<Occupancy>,
    pub findings: Vec<String>,
    pub instructions: Vec<String>,
    pub log: String,
    #[serde(skip)]
    pub program: Option<Arc<Program>>,
}

/// Inspects the kernels of each case. Cases that compile to the same code as an earlier one give nothing.
pub async fn inspect(
    engine: &Engine,
    subject: &Subject,
    cases: &[Case],
) -> Vec<(Case, Result<Vec<Inspection>, BuildError>)> {
    let unsupported = |reason| BuildError::Unsupported { reason, log: String::new() };
    let mut units = indexmap::IndexMap::new();
    let mut results = Vec::new();
    for case in cases {
        match case.unit(&subject.info, subject.info.backend) {
            Ok(Preparation::Compile(unit)) => drop(units.entry(unit).or_insert(case)),
            Ok(Preparation::Nothing) => {
                results.push((case.clone(), Err(unsupported("this scenario has no kernel".into()))))
            }
            Ok(Preparation::Skip(reason)) => results.push((case.clone(), Err(unsupported(reason)))),
            Err(error) => results
                .push((case.clone(), Err(BuildError::Toolchain(case.scenario.explain(&error))))),
        }
    }
    let builds =
        engine.build(&subject.info.target(), &units.keys().cloned().collect::<Vec<_>>()).await;
    for ((unit, case), build) in units.iter().zip(builds) {
        let inspections = match build {
            Ok(program) => {
                let wanted = program.kernels.iter().filter(|kernel| {
                    unit.kernels.is_empty() || unit.kernels.contains(&kernel.name)
                });
                Ok(join_all(
                    wanted.map(|kernel| describe(engine, subject, case, unit, &program, kernel)),
                )
                .await)
            }
            Err(error) => Err(error),
        };
        results.push(((*case).clone(), inspections));
    }
    results
}

async fn describe(
    engine: &Engine,
    subject: &Subject,
    case: &Case,
    unit: &Unit,
    program: &Arc<Program>,
    kernel: &Kernel,
) -> Inspection {
    let (_, dynamic_shared) = launch_of(case, &subject.info, kernel);
    let probe = if subject.compile_only {
        None
    } else {
        let name = kernel.name.clone();
        engine.probe(&subject.info, Arc::clone(program), name, dynamic_shared).await.ok()
    };
    Inspection {
        options: unit.options.clone(),
        log: program.log.clone(),
        program: Some(Arc::clone(program)),
        ..Inspection::new(subject, case, kernel, probe)
    }
}

impl Inspection {
    /// The parts of the case's id that the other's lacks.
    pub fn distinct_parts(&self, other: &Self) -> impl Iterator<Item = &str> {
        self.case.split('/').filter(|part| other.case.split('/').all(|other| other != *part))
    }

    pub fn new(subject: &Subject, case: &Case, kernel: &Kernel, probe: Option<Probe>) -> Self {
        let (threads, dynamic_shared) = launch_of(case, &subject.info, kernel);
        let resident = probe.as_ref().map_or(&[][..], |probe| &probe.resident_blocks);
        Self {
            name: demangle(&kernel.name),
            symbol: kernel.symbol.clone(),
            case: case.id(),
            arch: subject.info.arch.clone(),
            compile_only: subject.compile_only,
            device: (!subject.compile_only).then_some(subject.info.id),
            label: subject.label(),
            options: Vec::new(),
            metadata: kernel.metadata.clone(),
            arguments: kernel.parameters.iter().flatten().map(ToString::to_string).collect(),
            occupancy: Architecture::of(&subject.info.arch).and_then(|it| {
                Occupancy::new(it, &kernel.metadata, threads, dynamic_shared, resident)
            }),
            runtime: probe.map(|probe| probe.attributes),
            findings: findings::findings(kernel),
            instructions: kernel.listing.lines().map(str::to_owned).collect(),
            log: String::new(),
            program: None,
        }
    }
}

/// The block size and dynamic shared memory that the case launches this kernel with, as far as can be told.
fn launch_of(case: &Case, device: &DeviceInfo, kernel: &Kernel) -> (u32, u32) {
    let Metadata { registers, scratch, static_shared, max_threads, .. } = kernel.metadata;
    let static_shared = static_shared.unwrap_or(0);
    let max_dynamic_shared =
        device.number("max_shared_per_block").unwrap_or(0).saturating_sub(static_shared);
    let attributes = KernelAttributes {
        registers,
        scratch,
        static_shared,
        max_dynamic_shared,
        max_threads: max_threads.unwrap_or(1024),
    };
    let (recipe, variant) = (&case.scenario.recipe, case.variant());
    let mut scope = Scope::new(&variant, Some(device));
    scope.kernel = Some(KernelFacts { attributes: &attributes, listing: &kernel.listing });
    let plan = Plan::trial(recipe, &variant, scope).ok();
    match plan.and_then(|plan| plan.first_launch_of(&kernel.name).or(plan.launch)) {
        Some(launch) => (launch.block.volume().clamp(1, u32::MAX.into()) as u32, launch.shared),
        None => (USUAL_BLOCK.min(attributes.max_threads.max(1) as u32), 0),
    }
}
