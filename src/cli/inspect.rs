//! `hipscope inspect`.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::future::join_all;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::contents::BuiltFile;
use super::exit::{Exit, NoDevice};
use super::invocation::Invocation;
use super::select::select;
use super::{args, output};
use crate::compile::{BuildError, Target};
use crate::document::create_new;
use crate::inspect::{self, Inspection, Subject};
use crate::present::styled::{Line, Tone, paragraph};
use crate::present::{highlight, kernel};
use crate::scenario::{Selected, Selection};

#[derive(Default, Serialize)]
struct InspectOutput {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<BuiltFile>,
    kernels: Vec<Inspection>,
    /// What could not be compiled, or has no meaning on a target.
    problems: Vec<BuildProblem>,
}

#[derive(Serialize)]
struct BuildProblem {
    case: String,
    arch: String,
    skipped: bool,
    reason: String,
    log: String,
}

pub async fn inspect(invocation: &Invocation, args: args::Inspect) -> Result<Exit> {
    let (selected, bad_files) = select(Selection {
        needs_no_expectation: true,
        bare: Some(args.targets.bare_code()),
        ..args.selection.clone()
    })
    .await?;
    let subjects = subjects(invocation, &args, &selected).await?;
    let mut found = InspectOutput::default();
    let mut cases = Vec::new();
    for selected in &selected {
        match BuiltFile::read(invocation, &args, &selected.scenario).await? {
            Some(file) => {
                cases.extend_from_slice(&file.cases);
                found.files.push(file);
            }
            None => {
                let apart = selected.scenario.case_for_each_kernel();
                cases.extend(apart.unwrap_or_else(|| selected.cases().collect()));
            }
        }
    }

    let inspections = subjects.iter().map(|it| inspect::inspect(&invocation.engine, it, &cases));
    for (subject, results) in subjects.iter().zip(join_all(inspections).await) {
        for (case, result) in results {
            match result {
                Ok(kernels) => found.kernels.extend(kernels),
                Err(BuildError::Toolchain(why)) => bail!(why),
                Err(error) => found.problems.push(BuildProblem {
                    case: case.id(),
                    arch: subject.info.arch.clone(),
                    skipped: matches!(error, BuildError::Unsupported { .. }),
                    reason: error.to_string(),
                    log: error.log().to_owned(),
                }),
            }
        }
    }
    for problem in found.problems.iter().unique_by(|problem| (&problem.arch, &problem.reason)) {
        output::diagnostic(
            if problem.skipped { "skipped" } else { "error" },
            &format!("{} for {}: {}\n{}", problem.case, problem.arch, problem.reason, problem.log),
        );
    }
    if let Some(path) = &args.save_code {
        save_code(path, &found.kernels)?;
    }
    if args.json {
        output::json(&found)?;
    } else {
        if args.source {
            print_sources(&selected)?;
        }
        for kernels in side_by_side(&mut found.kernels, subjects.len()) {
            output::print(describe(&kernels))?;
        }
        output::print(found.files.iter().flat_map(BuiltFile::describe))?;
    }
    let verdict = if found.problems.iter().any(|problem| !problem.skipped) {
        Exit::Failed
    } else if found.kernels.is_empty() && !found.files.iter().any(BuiltFile::is_listed) {
        Exit::NothingRan
    } else {
        Exit::Success
    };
    Ok(bad_files.or(verdict))
}

fn save_code(path: &Path, kernels: &[Inspection]) -> Result<()> {
    let programs = kernels.iter().filter_map(|kernel| kernel.program.as_ref());
    let Ok(program) = programs.unique_by(|program| program.id).exactly_one() else {
        bail!("--save-code needs a selection that is one program for one target")
    };
    Ok(create_new(path, &program.code)?)
}

fn print_sources(selected: &[Selected]) -> Result<()> {
    for source in selected.iter().filter_map(|it| it.scenario.source()) {
        output::print(highlight::source(&source.main).into_iter().chain([Line::default()]))?;
    }
    Ok(())
}

/// The targets and devices that were named; or else a code object's own targets; or else the GPUs.
async fn subjects(
    invocation: &Invocation,
    args: &args::Inspect,
    selected: &[Selected],
) -> Result<Vec<Subject>> {
    let mut targets = args.targets.archs.iter().map(|name| Target::named(name)).collect_vec();
    if targets.is_empty() && args.on.devices.is_empty() {
        targets = selected.iter().flat_map(|it| it.scenario.built_for()).collect();
    }
    let mut subjects = targets.iter().unique().map(Subject::target).collect_vec();
    if subjects.is_empty() || !args.on.devices.is_empty() {
        let devices = invocation.devices(&args.on.devices).await.map_err(|error| match error
            .downcast::<NoDevice>(
        ) {
            Ok(_) if args.on.devices.is_empty() => NoDevice {
                what: "no GPU was found; name a target, as in --arch gfx90a".into(),
                why: Vec::new(),
                diagnosis: Vec::new(),
            }
            .into(),
            Ok(absent) => absent.into(),
            Err(other) => other,
        })?;
        subjects.extend(
            devices
                .into_iter()
                .unique_by(|device| device.target())
                .map(|device| Subject::device(Arc::new(device))),
        );
    }
    Ok(subjects)
}

/// Groups the kernels that are shown side by side. A group is one kernel on all the targets. If
/// there are just two cases on one target, they form one group, labelled by what differs in their
/// ids.
fn side_by_side(kernels: &mut [Inspection], subjects: usize) -> Vec<Vec<&Inspection>> {
    if let ([a, b], 1) = (&mut *kernels, subjects)
        && a.case != b.case
    {
        let label = |own: &Inspection, other| own.distinct_parts(other).join("/");
        (a.label, b.label) = (label(a, b), label(b, a));
        return vec![kernels.iter().collect()];
    }
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for kernel in &*kernels {
        groups.entry((&kernel.case, &kernel.name)).or_default().push(kernel);
    }
    groups.into_values().collect()
}

fn describe(kernels: &[&Inspection]) -> Vec<Line> {
    let mut body = kernel::facts(kernels);
    body.push(kernel::arguments(kernels[0]));
    for kernel in kernels {
        let options = Line::of(Tone::Dim, format!("  {}", kernel.options.join(" ")));
        let variant = if kernel.name == kernels[0].name {
            String::new()
        } else {
            format!("  {}", kernel.name)
        };
        body.extend([
            Line::default(),
            Line::of(Tone::Accent, &kernel.label).and(Tone::Strong, variant).join(options),
        ]);
        body.extend(kernel::findings(kernel));
        body.extend(
            kernel
                .occupancy
                .iter()
                .flat_map(|it| kernel::occupancy(it).into_iter().chain(kernel::chart(it, 52, 3))),
        );
        body.extend(paragraph(Tone::Dim, &kernel.log));
    }
    body.push(Line::default());
    if let [old, new] = kernels {
        let width =
            old.instructions.iter().map(String::len).max().unwrap_or(0).max(old.label.len());
        body.push(
            Line::of(Tone::Accent, &old.label).padded(width + 3).and(Tone::Accent, &new.label),
        );
        body.extend(
            inspect::diff(&old.instructions, &new.instructions)
                .into_iter()
                .map(|it| kernel::change(it, &old.instructions, &new.instructions, width)),
        );
    } else {
        for kernel in kernels {
            body.extend((kernels.len() > 1).then(|| Line::of(Tone::Accent, &kernel.label)));
            body.extend(kernel.instructions.iter().map(|line| highlight::instruction(line)));
        }
    }
    let title =
        Line::of(Tone::Strong, &kernels[0].name).and(Tone::Dim, format!("  {}", kernels[0].case));
    [title]
        .into_iter()
        .chain(body.into_iter().map(|line| line.indented(2)))
        .chain([Line::default()])
        .collect()
}
