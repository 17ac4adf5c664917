//! Many reports at once: which devices behave alike, and which are the odd ones.
//!
//! A report is reduced to a hash and a few readings for each device, and then dropped. Only one
//! member of each group is read again, to say how the group differs.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::compare::DeviceInReport;
use super::difference::{self, Difference, Margin};
use super::outliers::{Peers, Readings};
use super::{BriefReport, Problem, Tally};
use crate::device::DeviceId;
use crate::document::FileError;

/// The groups of a model share this many differences between them, which bounds the memory.
const KEPT_DIFFERENCES: usize = 50_000;
const LEAST_KEPT_FOR_GROUP: usize = 100;
const REPORTS_READ_AT_ONCE: usize = 256;

#[derive(Debug, Serialize)]
pub struct FleetComparison {
    pub reports: usize,
    /// Present if any device has metrics.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub margin: Option<Margin>,
    /// The odd ones first, and among those of one model the slowest.
    pub groups: Vec<DeviceGroup>,
    /// Reports that have a problem, are incomplete, or list other devices than most do.
    pub odd_reports: Vec<OddReport>,
    #[serde(skip)]
    pub unreadable: Vec<FileError>,
}

#[derive(Debug, Serialize)]
pub struct DeviceGroup {
    pub model: String,
    /// Whether it behaves unlike most devices of its model, or is slower or less healthy.
    pub odd: bool,
    pub members: Vec<GroupMember>,
    #[serde(skip)]
    pub tally: Tally,
    /// How its first member differs from what is usual for the model.
    pub differences: Vec<Difference>,
    /// This counts those that were left out of `differences` too.
    pub difference_count: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct GroupMember {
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
    /// Why the node found no GPU, and the fix.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diagnosis: Vec<String>,
    #[serde(skip)]
    path: PathBuf,
}

/// What is kept of a report, apart from its devices.
struct NodeSummary {
    node: String,
    path: PathBuf,
    complete: bool,
    has_metrics: bool,
    first_problem: Option<Problem>,
    /// The model of each device.
    models: Vec<String>,
}

struct DeviceSummary {
    member: GroupMember,
    /// A hash of its facts, statuses and kernel attributes.
    behaviour: u64,
    tally: Tally,
}

/// The devices of one model.
#[derive(Default)]
struct Model {
    devices: Vec<DeviceSummary>,
    peers: Peers,
}

impl FleetComparison {
    pub fn new(paths: &[PathBuf], margin: Margin) -> Self {
        let mut nodes = Vec::new();
        let mut unreadable = Vec::new();
        let mut models = BTreeMap::<_, Model>::new();
        for paths in paths.chunks(REPORTS_READ_AT_ONCE) {
            let read: Vec<_> = paths.par_iter().map(|path| summarise(path)).collect();
            let (summaries, errors): (Vec<_>, Vec<_>) = read.into_iter().partition_result();
            unreadable.extend(errors);
            for (node, devices) in summaries {
                for (name, (device, readings)) in node.models.iter().zip(devices) {
                    let model = models.entry(name.clone()).or_default();
                    model.devices.push(device);
                    model.peers.add(readings);
                }
                nodes.push(node);
            }
        }
        let groups = models.into_iter().flat_map(|(name, model)| model.groups(&name, margin));
        Self {
            reports: nodes.len(),
            margin: nodes.iter().any(|node| node.has_metrics).then_some(margin),
            groups: groups.sorted_by_key(|group| !group.odd).collect(),
            odd_reports: odd_reports(&nodes),
            unreadable,
        }
    }

    /// The report of the first odd device, or else the first odd report. `None` if nothing is odd.
    pub fn first_odd_report(&self) -> Option<&Path> {
        let devices = self.groups.iter().filter(|group| group.odd).map(|it| &it.members[0].path);
        devices.chain(self.odd_reports.iter().map(|it| &it.path)).next().map(PathBuf::as_path)
    }
}

impl Model {
    fn groups(self, name: &str, margin: Margin) -> Vec<DeviceGroup> {
        let counts = self.devices.iter().counts_by(|device| device.behaviour);
        // Between behaviours that are equally common, the healthier is taken for the usual one.
        let rank = |device: &DeviceSummary| {
            let tally = device.tally;
            (Reverse(counts[&device.behaviour]), tally.failures(), Reverse(tally.total()))
        };
        let mut ranked =
            self.devices.iter().enumerate().sorted_by_key(|(_, it)| rank(it)).collect_vec();
        let Some(&(_, usual)) = ranked.first() else { return Vec::new() };

        let mut outliers = self.peers.outliers(margin);
        // The slowest device comes first, so that a group shows its figures and not a milder case's.
        let worst = |index: &usize| {
            let slowdowns = outliers.get(index).into_iter().flatten().filter_map(|it| it.slowdown);
            // Positive floats are in the same order as their bits.
            slowdowns.map(f64::to_bits).max()
        };
        ranked.sort_by_cached_key(|(index, _)| Reverse(worst(index)));
        let mut groups = IndexMap::new();
        for (index, device) in ranked {
            let shortfalls = outliers.remove(&index).unwrap_or_default();
            // No two devices have the same figures, so those that are slow in the same cases go together.
            let key = (device.behaviour, hash(shortfalls.iter().map(|it| &it.what).collect_vec()));
            let group = groups.entry(key).or_insert_with(|| DeviceGroup {
                model: name.to_owned(),
                odd: device.behaviour != usual.behaviour || !shortfalls.is_empty(),
                members: Vec::new(),
                tally: device.tally,
                differences: shortfalls,
                difference_count: 0,
            });
            group.members.push(device.member.clone());
        }

        let kept = (KEPT_DIFFERENCES / groups.len()).max(LEAST_KEPT_FOR_GROUP);
        let usual_report =
            (counts.len() > 1).then(|| BriefReport::read(&usual.member.path).ok()).flatten();
        let explain = |((behaviour, _), mut group): ((u64, u64), DeviceGroup)| {
            if let Some(report) = usual_report.as_ref().filter(|_| behaviour != usual.behaviour) {
                let changes = behaviour_changes(report, usual.member.device, &group.members[0]);
                group.differences.extend(changes.unwrap_or_default());
            }
            difference::sort(&mut group.differences);
            group.difference_count = group.differences.len();
            group.differences.truncate(kept);
            group.differences.shrink_to_fit();
            group
        };
        groups.into_iter().collect_vec().into_par_iter().map(explain).collect()
    }
}

/// `None` if a report has changed on disk since it was first read.
fn behaviour_changes(
    usual: &BriefReport,
    usual_id: DeviceId,
    member: &GroupMember,
) -> Option<Vec<Difference>> {
    fn run(report: &BriefReport, id: DeviceId) -> Option<DeviceInReport<'_>> {
        Some(DeviceInReport {
            report,
            device: report.devices.iter().find(|device| device.id == id)?,
        })
    }
    let own = BriefReport::read(&member.path).ok()?;
    Some(run(usual, usual_id)?.behaviour_changes(run(&own, member.device)?))
}

fn summarise(path: &Path) -> Result<(NodeSummary, Vec<(DeviceSummary, Readings)>), FileError> {
    let report = BriefReport::read(path)?;
    let describe = |device| {
        let run = DeviceInReport { report: &report, device };
        let results = run
            .results()
            .map(|result| hash((&result.id, result.repeatable_status(), &result.kernel)));
        let summary = DeviceSummary {
            member: GroupMember {
                node: report.node(),
                device: device.id,
                pci: device.pci.clone(),
                report: path.display().to_string(),
                path: path.to_owned(),
            },
            // A sum, because results are stored in the order in which they happened to arrive.
            behaviour: run.facts().into_iter().map(hash).chain(results).fold(0, u64::wrapping_add),
            tally: run.results().map(|result| result.status).collect(),
        };
        (summary, Readings::of(run))
    };
    let node = NodeSummary {
        node: report.node(),
        path: path.to_owned(),
        complete: report.complete,
        has_metrics: report.has_metrics(),
        first_problem: report.problems.first().cloned(),
        models: report.devices.iter().map(|it| format!("{} ({})", it.name, it.arch)).collect(),
    };
    Ok((node, report.devices.iter().map(describe).collect()))
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl NodeSummary {
    /// Such as `8 × AMD Instinct MI210 (gfx90a)`.
    fn inventory(&self) -> String {
        let models = self.models.iter().sorted().dedup_with_count();
        models.map(|(count, model)| format!("{count} × {model}")).join(", ")
    }
}

fn odd_reports(nodes: &[NodeSummary]) -> Vec<OddReport> {
    let with_devices = nodes.iter().filter(|node| !node.models.is_empty());
    let counts = with_devices.map(|node| (node.models.len(), node.inventory())).counts();
    // Between inventories that are equally common, the larger is taken for the usual one.
    let most_common = counts.into_iter().map(|(inventory, count)| (count, inventory)).max();
    let usual = most_common.map(|(_, (_, inventory))| inventory).unwrap_or_default();
    let oddity = |node: &NodeSummary| {
        let own = node.inventory();
        let state = if node.models.is_empty() {
            Some("has no device".into())
        } else if own != usual {
            Some(format!("has {own}, where most have {usual}"))
        } else {
            (!node.complete).then(|| "was cut short".into())
        };
        let problem = node.first_problem.as_ref();
        let had = problem.map(|problem| format!("had a problem: {}", problem.summary()));
        Some(OddReport {
            node: node.node.clone(),
            report: node.path.display().to_string(),
            why: state.into_iter().chain(had).reduce(|a, b| format!("{a}, and {b}"))?,
            diagnosis: problem.map(|problem| problem.diagnosis.clone()).unwrap_or_default(),
            path: node.path.clone(),
        })
    };
    nodes.iter().filter_map(oddity).collect()
}
