//! Reads reports for the History tab. All of this belongs on another thread.

use std::path::PathBuf;

use rayon::prelude::*;

use super::state::{Captions, ReportChoice};
use crate::document::FileError;
use crate::present::styled::{Line, Tone};
use crate::present::{comparison, report};
use crate::report::compare::RunComparison;
use crate::report::difference::Margin;
use crate::report::fleet::FleetComparison;
use crate::report::{BriefReport, Report};

/// The rows of the list. `together` adds one for all the files at once.
pub fn list(files: Vec<PathBuf>, together: bool) -> Vec<ReportChoice> {
    let all = together.then(|| ReportChoice::All(files.clone()));
    all.into_iter().chain(files.into_iter().map(ReportChoice::One)).collect()
}

pub fn captions(files: Vec<PathBuf>) -> Captions {
    let describe = |path: PathBuf| {
        let caption = match BriefReport::read(&path) {
            Ok(report) => report::caption(&report),
            Err(_) => Line::of(Tone::BAD, "unreadable  ")
                .and(Tone::Plain, path.file_name().unwrap_or_default().display()),
        };
        (path, caption)
    };
    files.into_par_iter().map(describe).collect()
}

#[derive(Debug)]
pub struct OpenedReport {
    pub report: Report,
    /// The index of the first result that sets it apart from the rest of its fleet.
    pub odd_result: Option<usize>,
}

impl ReportChoice {
    /// The report that stands for this row: of a fleet, the first odd one, or else the first.
    pub fn open(&self) -> Result<OpenedReport, String> {
        let (path, odd_cases) = match self {
            Self::All(files) => {
                let fleet = FleetComparison::new(files, Margin::default());
                let odd = fleet.first_odd_report().map(PathBuf::from);
                let group = fleet.groups.into_iter().find(|group| group.odd);
                (odd.or_else(|| files.first().cloned()), group.map(|it| it.differences))
            }
            _ => (self.path().cloned(), None),
        };
        let report: Report =
            Report::read(&path.ok_or("there is no report")?).map_err(|it| it.summary)?;
        let odd_result = odd_cases.into_iter().flatten().find_map(|difference| {
            report.results().iter().position(|result| {
                result.id == difference.what && result.device.to_string() == difference.device
            })
        });
        Ok(OpenedReport { report, odd_result })
    }

    /// What the pane beside the list shows.
    pub fn lines(&self) -> Vec<Line> {
        let complaint = |problem: &FileError| Line::of(Tone::BAD, &problem.summary);
        let lines = match self {
            Self::One(path) => Report::read(path).map(|report| report::summary(&report)),
            Self::Two(before, after) => BriefReport::read(before).and_then(|before| {
                let changes =
                    RunComparison::new(&before, &BriefReport::read(after)?, Margin::default());
                Ok(comparison::two_runs(&changes, false))
            }),
            Self::All(files) => {
                let fleet = FleetComparison::new(files, Margin::default());
                let unreadable = fleet.unreadable.iter().map(complaint);
                Ok(unreadable.chain(comparison::fleet(&fleet, false)).collect())
            }
        };
        lines.unwrap_or_else(|problem| vec![complaint(&problem)])
    }
}
