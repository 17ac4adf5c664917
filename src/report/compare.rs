//! What differs between two runs.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::{Brief, Outline, Problem};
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
const ABSENT: &str = "–";

/// In the order to show them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Something that went wrong outside any case.
    Problem,
    Device,
    Status,
    Version,
    Property,
    Kernel,
    /// Cases that only one of the two ran.
    Coverage,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub regression: bool,
    pub kind: Kind,
    pub device: String,
    pub what: String,
    pub before: String,
    pub after: String,
}

/// One device in one report.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub report: &'a Outline,
    pub device: &'a DeviceInfo,
}

impl<'a> Side<'a> {
    /// All that says how the device behaves, but for its results.
    pub fn traits(self) -> IndexMap<(Kind, &'a str), String> {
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

    pub fn results(self) -> impl Iterator<Item = &'a Brief> + Clone {
        self.report.results().iter().filter(move |result| result.device == self.device.id)
    }

    /// How `after` differs from this, with regressions first.
    pub fn differences(self, after: Self) -> Vec<Difference> {
        let device = after.device.id.to_string();
        let mut found = Vec::new();
        let mut note =
            |kind, what: &str, before: &dyn ToString, after: &dyn ToString, regression| {
                found.push(Difference {
                    regression,
                    kind,
                    device: device.clone(),
                    what: what.to_owned(),
                    before: before.to_string(),
                    after: after.to_string(),
                });
            };
        let (old, new) = (self.traits(), after.traits());
        // A run that is cut short does not get as far as recording its compiler.
        let is_known = |key: &&(Kind, &str)| {
            key.1 != "compiler" || (self.report.complete && after.report.complete)
        };
        for key in old
            .keys()
            .chain(new.keys())
            .unique()
            .filter(is_known)
            .filter(|key| old.get(*key) != new.get(*key))
        {
            note(
                key.0,
                key.1,
                &old.get(key).map_or(ABSENT, String::as_str),
                &new.get(key).map_or(ABSENT, String::as_str),
                false,
            );
        }
        let mut old: HashMap<_, _> = self.results().map(|result| (&result.id, result)).collect();
        let mut added = 0;
        for new in after.results().sorted_by_key(|result| &result.id) {
            let Some(old) = old.remove(&new.id) else {
                added += 1;
                if new.status.is_failure() {
                    note(Kind::Status, &new.id, &ABSENT, &new.status, false);
                }
                continue;
            };
            if old.status != new.status {
                note(
                    Kind::Status,
                    &new.id,
                    &old.status,
                    &new.status,
                    old.status == Status::Pass
                        || (new.status.is_failure() && !old.status.is_failure()),
                );
            }
            let pairs = old
                .kernel
                .iter()
                .zip(&new.kernel)
                .flat_map(|(old, new)| attributes(old).into_iter().zip(attributes(new)));
            for ((name, before), (_, after)) in pairs.filter(|(old, new)| old != new) {
                note(Kind::Kernel, &format!("{} {name}", new.id), &before, &after, false);
            }
        }
        if !after.report.complete && !old.is_empty() {
            note(
                Kind::Coverage,
                "cases left when the run was cut short",
                &0,
                &old.drain().count(),
                true,
            );
        }
        if added + old.len() > 0 {
            note(Kind::Coverage, "cases that only one side ran", &old.len(), &added, false);
        }
        found.sort_by_key(|difference| (!difference.regression, difference.kind));
        found
    }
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
fn problems(before: &Outline, after: &Outline) -> Vec<Difference> {
    let state = |report: &Outline, summary: &str| {
        let is_there = report.problems.iter().any(|problem| problem.summary() == summary);
        if is_there { "problem" } else { ABSENT }
    };
    let difference = |summary| Difference {
        regression: state(after, summary) != ABSENT,
        kind: Kind::Problem,
        device: String::new(),
        what: summary.to_owned(),
        before: state(before, summary).into(),
        after: state(after, summary).into(),
    };
    let all = after.problems.iter().chain(&before.problems);
    all.map(Problem::summary).unique().map(difference).collect()
}

/// Regressions come first: a problem, a case that passed before and does not now, a new failure, a
/// device that has gone, or cases that the later run was cut short of.
pub fn compare(before: &Outline, after: &Outline) -> Vec<Difference> {
    let (mut old, mut new) =
        (before.devices.iter().collect_vec(), after.devices.iter().collect_vec());
    let mut found = problems(before, after);
    // The very same device if it is there, since ids get renumbered; else one like it; else any.
    let likenesses: [fn(&DeviceInfo, &DeviceInfo) -> bool; 3] =
        [|a, b| a.identity() == b.identity(), |a, b| a.arch == b.arch, |_, _| true];
    for alike in likenesses {
        new.retain(|device| {
            let twin =
                old.iter().position(|other| alike(other, device)).map(|place| old.remove(place));
            found.extend(twin.into_iter().flat_map(|twin| {
                Side { report: before, device: twin }.differences(Side { report: after, device })
            }));
            twin.is_none()
        });
    }
    let unmatched = |device: &DeviceInfo, is_gone: bool| {
        let [before, after] =
            if is_gone { ["present", "missing"] } else { ["missing", "present"] }.map(String::from);
        Difference {
            regression: is_gone,
            kind: Kind::Device,
            device: device.id.to_string(),
            what: device.name.clone(),
            before,
            after,
        }
    };
    found.extend(
        old.into_iter()
            .map(|device| unmatched(device, true))
            .chain(new.into_iter().map(|device| unmatched(device, false))),
    );
    found.sort_by_key(|difference| (!difference.regression, difference.kind));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report() -> Outline {
        Outline::parse(include_str!("../../tests/reports/format-1.json")).unwrap()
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
        assert_eq!(compare(&report(), &after), []);
    }

    #[test]
    fn regressions_come_before_everything_else() {
        let mut after = report();
        after.hipscope = "9".into();
        for result in after.results.iter_mut().flatten() {
            result.status =
                if result.status == Status::Pass { Status::Quirk } else { Status::Pass };
        }
        let found = compare(&report(), &after);
        assert!(
            found.iter().all(|it| it.regression == (it.before == "pass"))
                && found.is_sorted_by_key(|it| !it.regression)
        );
        assert!(found[0].regression && found.iter().any(|it| it.kind == Kind::Version));
    }

    #[test]
    fn a_run_that_was_cut_short_regresses_by_what_it_missed() {
        let mut after = Outline { complete: false, compilers: Default::default(), ..report() };
        after.results.as_mut().unwrap().pop();
        let found = compare(&report(), &after);
        assert!(
            matches!(found[..], [Difference { regression: true, kind: Kind::Coverage, .. }]),
            "{found:?}"
        );
    }

    #[test]
    fn a_lost_device_is_a_regression() {
        let after = Outline { devices: Vec::new(), ..report() };
        assert!(matches!(
            compare(&report(), &after)[0],
            Difference { regression: true, kind: Kind::Device, .. }
        ));
    }
}
