//! `hipscope open`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::exit::Exit;
use super::invocation::Invocation;
use super::select::resolve;
use super::{args, compare};
use crate::compile::{Binary, Target};
use crate::device::DeviceInfo;
use crate::report::{Report, is_report, reports_in};
use crate::scenario::{Catalogue, Selection};
use crate::tui::{self, App, Start};
use crate::vendor::Backend;

pub async fn open(invocation: &Invocation, args: args::Open) -> Result<Exit> {
    if !io::stdout().is_terminal() {
        bail!(
            "the explorer needs a terminal; `hipscope run` and `hipscope compare` do the same without one"
        );
    }
    let (reports, terms): (Vec<_>, Vec<_>) =
        args.selection.terms.iter().cloned().partition(|term| names_reports(Path::new(term)));
    let mut reports = compare::expand(&reports.into_iter().map(PathBuf::from).collect_vec())?;
    let report = if reports.len() == 1 {
        reports.pop().map(|path| Report::read(&path)).transpose()?
    } else {
        None
    };

    let named = !terms.is_empty();
    let kernel_search = args.targets.kernels.join(" ");
    let selection = Selection {
        terms,
        needs_no_expectation: true,
        bare: Some(args.targets.bare_code()),
        ..args.selection
    };
    // Reports alone list their own cases, and no others.
    let has_only_reports = (report.is_some() || !reports.is_empty()) && !named;
    let (selected, problems) =
        if has_only_reports { Default::default() } else { resolve(selection).await? };
    let mut targets = args.targets.archs.iter().map(|name| Target::named(name)).collect_vec();
    if targets.is_empty() {
        let files = selected.iter().filter_map(|it| it.scenario.bare_binary());
        targets = files.flat_map(Binary::targets).unique().collect();
        start_with_the_gpus_own(invocation, &mut targets).await;
    }
    let options = args.limits.options(&invocation.config);
    let mut app = App::new(Start {
        selected,
        problems,
        named,
        devices: args.on.devices,
        targets,
        kernel_search,
        reports,
        options,
    });
    if let Some(report) = &report {
        app.open_report(report, None);
    }
    let signal = tui::explore(Arc::clone(&invocation.engine), &invocation.config, app).await?;
    Ok(signal.map_or(Exit::Success, Exit::Signalled))
}

/// Moves a target that one of this machine's GPUs can run to the front. With only two, the order
/// does not matter, since both are shown side by side.
async fn start_with_the_gpus_own(invocation: &Invocation, targets: &mut [Target]) {
    if targets.len() <= 2 {
        return;
    }
    let found = invocation.engine.discover_all(&Backend::GPUS).await;
    let mut gpus = found.iter().flat_map(|found| &found.devices).map(DeviceInfo::target);
    let best = |gpu: Target| {
        let usable = targets.iter().positions(|target| target.runs_on(&gpu));
        usable.max_by_key(|index| targets[*index].preference())
    };
    let first = gpus.find_map(best);
    targets.rotate_left(first.unwrap_or(0));
}

/// Whether a path is a report, or a folder that has reports and no scenarios.
fn names_reports(path: &Path) -> bool {
    if !path.is_dir() {
        return is_report(path);
    }
    reports_in(path).is_ok_and(|reports| !reports.is_empty())
        && Catalogue::files_in(path).is_ok_and(|scenarios| scenarios.is_empty())
}
