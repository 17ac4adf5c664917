//! `hipscope compare`.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};

use super::exit::Exit;
use super::{args, output};
use crate::present::comparison;
use crate::present::report::origin;
use crate::present::styled::{Line, Tone};
use crate::report::compare::RunComparison;
use crate::report::fleet::FleetComparison;
use crate::report::{BriefReport, reports_in};

pub fn compare(args: &args::Compare) -> Result<Exit> {
    match &args.reports[..] {
        [before, after] if !before.is_dir() && !after.is_dir() => {
            two(&BriefReport::read(before)?, &BriefReport::read(after)?, args)
        }
        [only] if !only.is_dir() => {
            bail!("name a second report to compare {} with, or a folder of reports", only.display())
        }
        paths => many(&expand(paths)?, args),
    }
}

/// The files themselves, and the reports in the folders.
pub fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let inside = if path.is_dir() {
            reports_in(path).with_context(|| path.display().to_string())?
        } else {
            vec![path.clone()]
        };
        if inside.is_empty() {
            bail!("{}: this folder has no reports", path.display());
        }
        files.extend(inside);
    }
    Ok(files)
}

fn two(before: &BriefReport, after: &BriefReport, args: &args::Compare) -> Result<Exit> {
    let changes = RunComparison::new(before, after, args.margin);
    if args.json {
        output::json(&changes)?;
    } else {
        let title = |label, report| Line::of(Tone::Dim, label).join(origin(report));
        let titles = [title("before  ", before), title("after   ", after), Line::default()];
        output::print(titles.into_iter().chain(comparison::two_runs(&changes, args.verbose)))?;
    }
    let earlier: HashSet<_> = before.results().iter().map(|result| &result.id).collect();
    let is_device_list = earlier.is_empty() && before.problems.is_empty();
    Ok(if changes.regressions > 0 {
        Exit::Failed
    } else if is_device_list || after.results().iter().any(|it| earlier.contains(&it.id)) {
        Exit::Success
    } else {
        output::diagnostic("error", "the reports have no case in common");
        Exit::NothingRan
    })
}

fn many(files: &[PathBuf], args: &args::Compare) -> Result<Exit> {
    let fleet = FleetComparison::new(files, args.margin);
    for problem in &fleet.unreadable {
        output::diagnostic("error", &problem.summary);
    }
    if args.json {
        output::json(&fleet)?;
    } else {
        output::print(comparison::fleet(&fleet, args.verbose))?;
    }
    Ok(if !fleet.unreadable.is_empty() {
        Exit::BadInput
    } else if fleet.first_odd_report().is_some() {
        Exit::Failed
    } else {
        Exit::Success
    })
}
