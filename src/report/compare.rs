//! What differs between two runs.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::difference::{self, ABSENT, Difference, Kind, Margin, link_width, uncorrected_errors};
use super::{BriefReport, BriefResult};
use crate::device::{DeviceInfo, KernelAttributes};
use crate::execute::Status;

/// Properties that tell where a device sits, or what it is doing, rather than how it behaves.
const CIRCUMSTANTIAL: &[&str] = &[
    "pci_domain",
    "pci_bus",
    "pci_device",
    "host_numa_node",
    "numa_node",
    "multi_gpu_board_group",
    "free_memory",
];

#[derive(Debug, Serialize)]
pub struct RunComparison {
    pub regressions: usize,
    /// Present if both runs have metrics.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub margin: Option<Margin>,
    /// Regressions come first.
    pub differences: Vec<Difference>,
}

impl RunComparison {
    pub fn new(before: &BriefReport, after: &BriefReport, margin: Margin) -> Self {
        let mut differences = problems(before, after);
        let mut lost = before.devices.iter().collect_vec();
        let mut added = after.devices.iter().collect_vec();
        // Ids get renumbered, so look for the very same device, then for one like it, then for any.
        let pairings: [fn(&DeviceInfo, &DeviceInfo) -> bool; 3] =
            [|a, b| a.identity() == b.identity(), |a, b| a.arch == b.arch, |_, _| true];
        for is_pair in pairings {
            added.retain(|device| {
                let Some(index) = lost.iter().position(|old| is_pair(old, device)) else {
                    return true;
                };
                let old = DeviceInReport { report: before, device: lost.remove(index) };
                let new = DeviceInReport { report: after, device };
                differences.extend(old.behaviour_changes(new));
                differences.extend(old.health_changes(new));
                differences.extend(old.speed_changes(new, margin));
                false
            });
        }
        let unpaired = |device: &DeviceInfo, before, after| {
            Difference::new(Kind::Device, device.id, &device.name, before, after)
        };
        differences
            .extend(lost.iter().map(|it| unpaired(it, "present", "missing").regression_if(true)));
        differences.extend(added.iter().map(|it| unpaired(it, "missing", "present")));
        difference::sort(&mut differences);

        Self {
            regressions: differences.iter().filter(|difference| difference.regression).count(),
            margin: (before.has_metrics() && after.has_metrics()).then_some(margin),
            differences,
        }
    }
}

/// One device in one report.
#[derive(Clone, Copy)]
pub struct DeviceInReport<'a> {
    pub report: &'a BriefReport,
    pub device: &'a DeviceInfo,
}

impl<'a> DeviceInReport<'a> {
    /// The versions, environment variables and properties that can affect how the device behaves.
    pub fn facts(self) -> IndexMap<(Kind, &'a str), String> {
        let (Self { report, device }, runtime) = (self, self.device.runtime.as_ref());
        let versions = [
            ("hipscope", Some(&report.hipscope)),
            ("system", Some(&report.system)),
            ("runtime", runtime.map(|runtime| &runtime.version)),
            ("driver", runtime.and_then(|runtime| runtime.driver.as_ref())),
            ("compiler", report.compilers.get(&device.backend).map(|compiler| &compiler.version)),
        ];
        let versions = versions.into_iter().filter_map(|(name, version)| Some((name, version?)));
        // Which devices are visible is the scheduler's choice, and differs from task to task.
        let variables = report
            .environment
            .iter()
            .filter(|(name, _)| !name.ends_with("_VISIBLE_DEVICES"))
            .map(|(name, value)| (name.as_str(), value));
        let properties =
            device.properties.iter().filter(|(name, _)| !CIRCUMSTANTIAL.contains(&name.as_str()));
        let properties = [("name", device.name.clone()), ("target", device.target.clone())]
            .into_iter()
            .chain(properties.map(|(name, value)| (name.as_str(), value.to_string())));
        let versions =
            versions.chain(variables).map(|(name, value)| ((Kind::Version, name), value.clone()));
        versions.chain(properties.map(|(name, value)| ((Kind::Property, name), value))).collect()
    }

    pub fn results(self) -> impl Iterator<Item = &'a BriefResult> + Clone {
        self.report.results().iter().filter(move |result| result.device == self.device.id)
    }

    fn results_by_id(self) -> HashMap<&'a str, &'a BriefResult> {
        self.results().map(|result| (result.id.as_str(), result)).collect()
    }

    /// How `after` differs from this in what is the same in every run: facts, statuses and kernels.
    pub fn behaviour_changes(self, after: Self) -> Vec<Difference> {
        let device = after.device.id;
        let mut found = self.fact_changes(after);
        let mut unmatched = self.results_by_id();
        let mut added = 0;
        for new in after.results().sorted_by_key(|result| &result.id) {
            let old = unmatched.remove(new.id.as_str());
            added += usize::from(old.is_none());
            found.extend(status_change(old, new));
            let Some((old_kernel, new_kernel)) =
                old.and_then(|old| old.kernel.as_ref()).zip(new.kernel.as_ref())
            else {
                continue;
            };
            for ((name, before), (_, after)) in
                attributes(old_kernel).into_iter().zip(attributes(new_kernel))
            {
                if before != after {
                    let what = format!("{} {name}", new.id);
                    found.push(Difference::new(Kind::Kernel, device, what, before, after));
                }
            }
        }
        if !after.report.complete && !unmatched.is_empty() {
            let what = "cases left when the run was cut short";
            let left = unmatched.drain().count();
            found.push(Difference::new(Kind::Coverage, device, what, 0, left).regression_if(true));
        }
        if added + unmatched.len() > 0 {
            let what = "cases that only one side ran";
            found.push(Difference::new(Kind::Coverage, device, what, unmatched.len(), added));
        }
        found
    }

    fn fact_changes(self, after: Self) -> Vec<Difference> {
        let (old, new) = (self.facts(), after.facts());
        // A run that is cut short does not get as far as recording its compiler.
        let both_are_complete = self.report.complete && after.report.complete;
        let keys = old.keys().chain(new.keys()).unique();
        keys.filter(|(_, name)| *name != "compiler" || both_are_complete)
            .filter(|key| old.get(*key) != new.get(*key))
            .map(|key @ (kind, name)| {
                let [before, now] =
                    [&old, &new].map(|it| it.get(key).map_or(ABSENT, String::as_str));
                Difference::new(*kind, after.device.id, name, before, now)
            })
            .collect()
    }

    /// Temperature, power, clocks and the link's speed change by the second, so they are left out.
    fn health_changes(self, after: Self) -> impl Iterator<Item = Difference> {
        let (old, new) = (self.device, after.device);
        let widths = link_width(old).zip(link_width(new));
        let link = widths.and_then(|(before, now)| Difference::of_link_width(new.id, before, now));
        let errors =
            Difference::of_memory_errors(new.id, uncorrected_errors(old), uncorrected_errors(new));
        link.into_iter().chain(errors)
    }

    /// A case's metrics restate each other, so only the first that both runs have is compared.
    fn speed_changes(self, after: Self, margin: Margin) -> Vec<Difference> {
        let earlier = self.results_by_id();
        let change = |new: &BriefResult| {
            let old = earlier.get(new.id.as_str())?;
            if let Some(why) = new.why_untimed().filter(|_| !old.metrics.is_empty()) {
                return Some(Difference::of_lost_time(new.device, &new.id, why));
            }
            if old.metrics.is_empty() || new.metrics.is_empty() {
                return Difference::of_scale(new.device, &new.id, old.scale()?, new.scale()?);
            }
            let mut pairs = new.metrics.iter().cartesian_product(&old.metrics);
            let (now, before) = pairs.find(|(now, before)| now.name == before.name)?;
            Difference::of_metric(new.device, &new.id, before, now, margin)
        };
        let mut found =
            after.results().filter_map(change).sorted_by(|a, b| a.what.cmp(&b.what)).collect_vec();
        if self.report.has_metrics() != after.report.has_metrics() && found.is_empty() {
            let [old, new] =
                [self, after].map(|run| run.results().filter(|it| !it.metrics.is_empty()).count());
            let what = "cases that only one side timed";
            found.extend(
                (old != new)
                    .then(|| Difference::new(Kind::Coverage, after.device.id, what, old, new)),
            );
        }
        found
    }
}

/// Of the cases that only the later run has, just the failures are worth a row.
fn status_change(old: Option<&BriefResult>, new: &BriefResult) -> Option<Difference> {
    if old
        .map_or(!new.status.is_failure(), |old| old.repeatable_status() == new.repeatable_status())
    {
        return None;
    }
    let before = old.map_or(ABSENT.into(), |old| old.status.to_string());
    let explained = old.filter(|_| new.status == Status::Pass).unwrap_or(new);
    let is_regression = old.is_some_and(|old| {
        old.status == Status::Pass || (new.status.is_failure() && !old.status.is_failure())
    });
    let difference = Difference::new(Kind::Status, new.device, &new.id, before, new.status);
    Some(Difference { reason: explained.reason.clone(), ..difference.regression_if(is_regression) })
}

fn attributes(kernel: &KernelAttributes) -> [(&'static str, u64); 5] {
    let KernelAttributes { registers, scratch, static_shared, max_dynamic_shared, max_threads } =
        *kernel;
    [
        ("registers", registers.unwrap_or(0)),
        ("scratch", scratch.unwrap_or(0)),
        ("static_shared", static_shared),
        ("max_dynamic_shared", max_dynamic_shared),
        ("max_threads", max_threads),
    ]
}

/// Every problem of the later run is a regression, even an old one: it hides cases from both.
fn problems(before: &BriefReport, after: &BriefReport) -> Vec<Difference> {
    let state = |report: &BriefReport, summary: &str| {
        let is_there = report.problems.iter().any(|problem| problem.summary() == summary);
        if is_there { "problem" } else { ABSENT }
    };
    let all = after.problems.iter().chain(&before.problems).unique_by(|it| it.summary());
    all.map(|problem| {
        let summary = problem.summary();
        let [old, new] = [before, after].map(|report| state(report, summary));
        let difference = Difference::new(Kind::Problem, "", summary, old, new);
        Difference {
            reason: problem.diagnosis.join("\n"),
            ..difference.regression_if(new != ABSENT)
        }
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report() -> BriefReport {
        BriefReport::parse(include_str!("../../tests/reports/format-1.json")).unwrap()
    }

    fn changes(after: &BriefReport) -> Vec<Difference> {
        RunComparison::new(&report(), after, Margin::default()).differences
    }

    #[test]
    fn renumbering_and_free_memory_are_no_difference() {
        let mut after = report();
        let id = after.devices[0].id;
        after.devices[0].id.index = 7;
        after.devices[0].properties.insert("free_memory".into(), 1.into());
        after
            .results
            .iter_mut()
            .flatten()
            .filter(|result| result.device == id)
            .for_each(|result| result.device.index = 7);
        assert_eq!(changes(&after), []);
    }

    #[test]
    fn regressions_come_before_everything_else() {
        let mut after = report();
        after.hipscope = "9".into();
        for result in after.results.iter_mut().flatten() {
            result.status =
                if result.status == Status::Pass { Status::Quirk } else { Status::Pass };
        }
        let found = changes(&after);
        assert!(
            found.iter().all(|it| it.regression == (it.before == "pass"))
                && found.is_sorted_by_key(|it| !it.regression)
        );
        assert!(found[0].regression && found.iter().any(|it| it.kind == Kind::Version));
    }

    #[test]
    fn a_run_that_was_cut_short_regresses_by_what_it_missed() {
        let mut after = BriefReport { complete: false, compilers: Default::default(), ..report() };
        after.results.as_mut().unwrap().pop();
        let found = changes(&after);
        assert!(
            matches!(found[..], [Difference { regression: true, kind: Kind::Coverage, .. }]),
            "{found:?}"
        );
    }

    #[test]
    fn a_lost_device_is_a_regression() {
        let after = BriefReport { devices: Vec::new(), ..report() };
        assert!(matches!(
            changes(&after)[0],
            Difference { regression: true, kind: Kind::Device, .. }
        ));
    }
}
