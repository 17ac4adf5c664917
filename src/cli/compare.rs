//! `hipscope compare`.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use serde::Serialize;

use super::{Exit, args, output};
use crate::present::comparison;
use crate::present::report::origin;
use crate::present::styled::{Line, Tone};
use crate::report::census::Census;
use crate::report::compare::{self, Difference};
use crate::report::{Outline, reports_in};

#[derive(Serialize)]
struct Changes {
    regressions: usize,
    differences: Vec<Difference>,
}

pub fn compare(args: &args::Compare) -> Result<Exit> {
    match &args.reports[..] {
        [before, after] if !before.is_dir() && !after.is_dir() => {
            two(&Outline::read(before)?, &Outline::read(after)?, args.json)
        }
        [only] if !only.is_dir() => {
            bail!("name a second report to compare {} with, or a folder of reports", only.display())
        }
        paths => many(&expand(paths)?, args.json),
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

fn two(before: &Outline, after: &Outline, json: bool) -> Result<Exit> {
    let differences = compare::compare(before, after);
    let changes = Changes {
        regressions: differences.iter().filter(|difference| difference.regression).count(),
        differences,
    };
    if json {
        output::json(&changes)?;
    } else {
        let title =
            |(label, report): (&str, &Outline)| Line::of(Tone::Dim, label).join(origin(report));
        output::print(
            [("before  ", before), ("after   ", after)]
                .map(title)
                .into_iter()
                .chain([Line::default()])
                .chain(comparison::differences(&changes.differences)),
        )?;
    }
    let earlier: HashSet<_> = before.results().iter().map(|result| &result.id).collect();
    let is_device_list = earlier.is_empty() && before.problems.is_empty();
    Ok(if changes.regressions > 0 {
        Exit::Failed
    } else if is_device_list || after.results().iter().any(|it| earlier.contains(&it.id)) {
        Exit::Fine
    } else {
        output::complain("error", "the reports have no case in common");
        Exit::NothingRan
    })
}

fn many(files: &[PathBuf], json: bool) -> Result<Exit> {
    let census = Census::take(files);
    for problem in &census.unreadable {
        output::complain("error", &problem.summary);
    }
    if json { output::json(&census) } else { output::print(comparison::census(&census)) }?;
    Ok(if !census.unreadable.is_empty() {
        Exit::BadInput
    } else if census.has_odd_ones() {
        Exit::Failed
    } else {
        Exit::Fine
    })
}
