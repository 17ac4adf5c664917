//! What the Measure tab has timed, and the runs that it shows beside that.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;

use super::scroll::Scroll;
use crate::device::{DeviceId, DeviceInfo};
use crate::engine::CaseResult;
use crate::present::speed::Series;
use crate::report::Report;
use crate::scenario::{Case, Scenario};

/// A line of the tab's list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MeasureEntry {
    /// All the measuring scenarios at once.
    Device,
    /// The scenario with this name.
    Scenario(String),
}

/// One device's results in one run, or in the runs made here so far.
#[derive(Clone)]
pub(super) struct DeviceTimes {
    label: String,
    device: Arc<DeviceInfo>,
    /// By scenario, and then in the order of its cases.
    results: IndexMap<String, BTreeMap<usize, Arc<CaseResult>>>,
    /// By scenario, how many cases were to be timed here.
    case_counts: HashMap<String, usize>,
}

impl DeviceTimes {
    /// The devices of a report that have any metrics.
    fn of_report(report: &Report, label: impl Fn(&DeviceInfo) -> String) -> Vec<Self> {
        let is_timed = |scenario: &BTreeMap<_, Arc<CaseResult>>| {
            scenario.values().any(|result| !result.outcome.metrics.is_empty())
        };
        let of_device = |device: &DeviceInfo| {
            let mut results = IndexMap::<_, BTreeMap<_, _>>::new();
            let own = report.results().iter().filter(|result| result.device == device.id);
            for (place, result) in own.enumerate() {
                results
                    .entry(result.scenario.clone())
                    .or_default()
                    .insert(place, Arc::clone(result));
            }
            results.retain(|_, scenario| is_timed(scenario));
            Self {
                label: label(device),
                device: Arc::new(device.clone()),
                results,
                case_counts: HashMap::new(),
            }
        };
        report.devices.iter().map(of_device).filter(|times| !times.results.is_empty()).collect()
    }

    pub(super) fn series(&self, scenario: &str, is_overlay: bool) -> Option<Series<'_>> {
        let results = self.results.get(scenario).filter(|results| !results.is_empty())?;
        Some(Series {
            label: self.label.clone(),
            device: &self.device,
            results: results.values().map(AsRef::as_ref).collect(),
            is_overlay,
        })
    }
}

#[derive(Default)]
pub struct Measurements {
    pub(super) here: BTreeMap<DeviceId, DeviceTimes>,
    /// From the report that was last opened.
    pub(super) opened: Vec<DeviceTimes>,
    /// From this tab's pin, or from the run that is pinned in the history.
    pub(super) pinned: Vec<DeviceTimes>,
    /// The history's pinned run, as of when it was last asked for.
    pub pinned_run: Option<PathBuf>,
    /// By name, each scenario as it was when it was last timed.
    pub(super) timed_versions: HashMap<String, Arc<Scenario>>,
    /// What to time as soon as the devices have been found.
    pub waiting: Option<MeasureEntry>,
    pub cursor: usize,
    pub list: Scroll,
    pub chart: Scroll,
}

impl Measurements {
    /// Forgets the device's times for this scenario, since new ones are on their way.
    pub fn begin(&mut self, device: &Arc<DeviceInfo>, scenario: &Arc<Scenario>, cases: usize) {
        let empty = || DeviceTimes {
            label: device.id.to_string(),
            device: Arc::clone(device),
            results: IndexMap::new(),
            case_counts: HashMap::new(),
        };
        let times = self.here.entry(device.id).or_insert_with(empty);
        times.results.insert(scenario.name.clone(), BTreeMap::new());
        times.case_counts.insert(scenario.name.clone(), cases);
        self.timed_versions.insert(scenario.name.clone(), Arc::clone(scenario));
    }

    pub fn add(&mut self, case: &Case, result: &Arc<CaseResult>) {
        let times = self.here.get_mut(&result.device);
        if let Some(results) = times.and_then(|times| times.results.get_mut(&result.scenario)) {
            results.insert(case.index, Arc::clone(result));
        }
    }

    /// The devices' results for the scenarios that are `wanted`, and whether every case that was to
    /// be timed has one.
    pub fn results_on(
        &self,
        devices: &[DeviceId],
        wanted: impl Fn(&str) -> bool,
    ) -> (Vec<Arc<CaseResult>>, bool) {
        let (mut all, mut is_whole) = (Vec::new(), true);
        for times in devices.iter().filter_map(|device| self.here.get(device)) {
            for (scenario, results) in times.results.iter().filter(|(name, _)| wanted(name)) {
                all.extend(results.values().cloned());
                is_whole &= times.case_counts.get(scenario) == Some(&results.len());
            }
        }
        (all, is_whole)
    }

    /// Whether the scenario's files have been saved since it was timed.
    pub fn is_outdated(&self, scenario: &Scenario) -> bool {
        let timed = self.timed_versions.get(&scenario.name);
        timed.is_some_and(|timed| !Arc::ptr_eq(&timed.recipe, &scenario.recipe))
    }

    /// Returns whether the report has any metrics.
    pub fn open(&mut self, report: &Report) -> bool {
        self.opened =
            DeviceTimes::of_report(report, |device| format!("{}@{}", device.id, report.host));
        !self.opened.is_empty()
    }

    pub fn pin_report(&mut self, report: &Report) {
        self.pinned = DeviceTimes::of_report(report, |device| format!("pinned {}", device.id));
    }

    /// Keeps the present times beside those that follow. Returns whether there were any.
    pub fn pin_present(&mut self) -> bool {
        let pin = |times: &DeviceTimes| DeviceTimes {
            label: format!("pinned {}", times.label),
            ..times.clone()
        };
        self.pinned = self.here.values().map(pin).collect();
        self.has_pin()
    }

    pub fn has_times(&self) -> bool {
        !self.here.is_empty() || !self.opened.is_empty() || self.has_pin()
    }

    pub fn has_pin(&self) -> bool {
        !self.pinned.is_empty()
    }

    pub fn unpin(&mut self) {
        self.pinned.clear();
    }

    /// The scenarios that other runs have times for.
    pub(super) fn recorded_scenarios(&self) -> impl Iterator<Item = &String> {
        self.opened.iter().chain(&self.pinned).flat_map(|times| times.results.keys())
    }
}
