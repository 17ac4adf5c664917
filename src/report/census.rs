//! Many reports at once: which devices behave alike, and which are the odd ones.
//!
//! A report is reduced to one hash for each device and then dropped, so memory does not grow with
//! the reports. Only one member of each group is read again, to say how the group differs.

use std::cmp::Reverse;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::compare::{Difference, Side};
use super::{Outline, Tally};
use crate::device::DeviceId;
use crate::document::FileError;

/// The most differences that are kept for one group.
const KEPT_DIFFERENCES: usize = 100;

#[derive(Debug, Serialize)]
pub struct Census {
    pub reports: usize,
    /// The odd ones first.
    pub groups: Vec<Group>,
    /// Reports that have a problem, are incomplete, or list other devices than most do.
    pub odd_reports: Vec<OddReport>,
    #[serde(skip)]
    pub unreadable: Vec<FileError>,
}

#[derive(Debug, Serialize)]
pub struct Group {
    pub model: String,
    /// Whether it is not the largest group of its model.
    pub odd: bool,
    pub members: Vec<Member>,
    #[serde(skip)]
    pub tally: Tally,
    /// From the largest group of its model.
    pub differences: Vec<Difference>,
    pub difference_count: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Member {
    /// The host, and the scheduler's task if there was one.
    pub node: String,
    pub device: DeviceId,
    pub pci: Option<String>,
    pub report: String,
    #[serde(skip)]
    path: PathBuf,
}

#[derive(Debug, Serialize)]
pub struct OddReport {
    pub node: String,
    pub report: String,
    pub why: String,
}

/// All that is kept of one report.
struct Summary {
    node: String,
    path: PathBuf,
    complete: bool,
    /// The first problem of the run, in one line.
    problem: Option<String>,
    /// Each device's model and behaviour.
    devices: Vec<((String, u64), Member, Tally)>,
}

impl Census {
    pub fn take(paths: &[PathBuf]) -> Self {
        let (summaries, unreadable): (Vec<_>, Vec<_>) = paths
            .par_iter()
            .map(|path| summarise(path))
            .collect::<Vec<_>>()
            .into_iter()
            .partition_result();
        let odd_reports = odd_reports(&summaries);
        let reports = summaries.len();

        let mut groups = IndexMap::<_, Group>::new();
        for (key, member, tally) in summaries.into_iter().flat_map(|summary| summary.devices) {
            let group = Group {
                model: key.0.clone(),
                odd: false,
                members: Vec::new(),
                tally,
                differences: Vec::new(),
                difference_count: 0,
            };
            groups.entry(key).or_insert(group).members.push(member);
        }
        // Between groups of one size, the healthier is taken for the norm.
        let rank = |group: &Group| {
            (
                group.model.clone(),
                Reverse(group.members.len()),
                group.tally.failures(),
                Reverse(group.tally.total()),
            )
        };
        let mut groups = groups.into_values().sorted_by_cached_key(rank).collect_vec();
        groups
            .chunk_by_mut(|a, b| a.model == b.model)
            .filter(|model| model.len() > 1)
            .for_each(explain);
        groups.sort_by_key(|group| !group.odd);
        Self { reports, groups, odd_reports, unreadable }
    }

    pub fn has_odd_ones(&self) -> bool {
        !self.odd_reports.is_empty() || self.groups.iter().any(|group| group.odd)
    }
}

fn summarise(path: &Path) -> Result<Summary, FileError> {
    let report = Outline::read(path)?;
    let describe = |device| {
        let side = Side { report: &report, device };
        // A sum, because results are stored in the order in which they happened to arrive.
        let hashes =
            side.traits().into_iter().map(hash).chain(
                side.results().map(|result| hash((&result.id, result.status, &result.kernel))),
            );
        let member = Member {
            node: report.node(),
            device: device.id,
            pci: device.pci.clone(),
            report: path.display().to_string(),
            path: path.to_owned(),
        };
        (
            (format!("{} ({})", device.name, device.arch), hashes.fold(0, u64::wrapping_add)),
            member,
            side.results().map(|result| result.status).collect(),
        )
    };
    Ok(Summary {
        node: report.node(),
        path: path.to_owned(),
        complete: report.complete,
        problem: report.problems.first().map(|problem| problem.summary().to_owned()),
        devices: report.devices.iter().map(describe).collect(),
    })
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn odd_reports(summaries: &[Summary]) -> Vec<OddReport> {
    let inventory = |summary: &Summary| {
        let models =
            summary.devices.iter().map(|((model, _), ..)| model).sorted().dedup_with_count();
        Some(models.map(|(count, model)| format!("{count} × {model}")).join(", "))
            .filter(|text| !text.is_empty())
            .unwrap_or_else(|| "no device".into())
    };
    let counts =
        summaries.iter().map(|summary| (summary.devices.len(), inventory(summary))).counts();
    let usual = counts
        .into_iter()
        .max_by_key(|((devices, inventory), count)| {
            (*devices > 0, *count, *devices, inventory.clone())
        })
        .map(|((_, inventory), _)| inventory)
        .unwrap_or_default();
    let oddity = |summary: &Summary| {
        let own = inventory(summary);
        let state = if summary.devices.is_empty() {
            Some("has no device".into())
        } else if own != usual {
            Some(format!("has {own}, where most have {usual}"))
        } else {
            (!summary.complete).then(|| "was cut short".into())
        };
        let problem = summary.problem.as_ref().map(|problem| format!("had a problem: {problem}"));
        let why = state.into_iter().chain(problem).reduce(|a, b| format!("{a}, and {b}"))?;
        Some(OddReport {
            node: summary.node.clone(),
            report: summary.path.display().to_string(),
            why,
        })
    };
    summaries.iter().filter_map(oddity).collect()
}

/// Says how each group of one model differs from the first.
fn explain(model: &mut [Group]) {
    fn side<'a>(report: &'a Outline, member: &Member) -> Option<Side<'a>> {
        Some(Side {
            report,
            device: report.devices.iter().find(|device| device.id == member.device)?,
        })
    }
    let [usual, others @ ..] = model else { return };
    let (member, report) = (&usual.members[0], Outline::read(&usual.members[0].path).ok());
    others.par_iter_mut().for_each(|group| {
        let own = Outline::read(&group.members[0].path).ok();
        let sides = report
            .as_ref()
            .and_then(|report| side(report, member))
            .zip(own.as_ref().and_then(|own| side(own, &group.members[0])));
        let differences = sides.map(|(usual, own)| usual.differences(own)).unwrap_or_default();
        (group.odd, group.difference_count) = (true, differences.len());
        group.differences = differences.into_iter().take(KEPT_DIFFERENCES).collect();
        group.differences.shrink_to_fit();
    });
}
