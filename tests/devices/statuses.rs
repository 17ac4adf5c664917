//! The catalogue's statuses on known machines, each recorded in a file of `tests/devices/statuses`.
//!
//! `HIPSCOPE_RECORD_STATUSES=FOLDER` writes this machine's files there instead of comparing them.

use std::path::Path;
use std::{env, fs};

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::Value;
use similar::TextDiff;

use crate::On;
use crate::support::text;

/// It is relative, so that tests which were built on one machine can run in a checkout on another.
const FOLDER: &str = "tests/devices/statuses";

/// Axes, each with one value.
type Selection = Vec<(String, String)>;

struct Case {
    variant: Selection,
    status: String,
}

/// Holds a run of the whole catalogue to the machine's record. A GPU that has none is left alone.
pub fn compare_with_record(on: &On, results: &[Value]) {
    let name = file_name(on);
    let observed = summarize(results);
    if let Some(folder) = env::var_os("HIPSCOPE_RECORD_STATUSES") {
        return fs::write(Path::new(&folder).join(name), observed).unwrap();
    }
    assert!(Path::new(FOLDER).is_dir(), "run the tests from the root of the repository");
    let Ok(recorded) = fs::read_to_string(Path::new(FOLDER).join(&name)) else {
        let needs_record = on.is("host") || name.ends_with("-simulated.txt");
        assert!(!needs_record, "{FOLDER} has no {name}");
        return;
    };
    assert!(
        recorded == observed,
        "{}\nIf this is right, run again with HIPSCOPE_RECORD_STATUSES={FOLDER}",
        TextDiff::from_lines(&recorded, &observed).unified_diff().header(&name, "observed")
    );
}

/// Such as `hip-6.3-amd-instinct-mi210-simulated.txt`.
fn file_name(on: &On) -> String {
    if on.is("host") {
        return "host.txt".into();
    }
    let backend = text(&on.device["backend"]);
    let release = text(&on.device["runtime"]["version"]).split('.').take(2).join(".");
    let name = text(&on.device["name"]).to_lowercase();
    let name = name.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).join("-");
    let lacks_atomics = on.is("hip") && on.property("host_native_atomics") != true;
    let link = if lacks_atomics { "-no-pcie-atomics" } else { "" };
    format!("{backend}-{release}-{name}{link}.txt")
}

/// For each scenario, a line of counts, and then the cases that did not pass.
fn summarize(results: &[Value]) -> String {
    let mut scenarios = IndexMap::<_, Vec<_>>::new();
    // This one case depends on how many GPUs the machine has.
    for result in results.iter().filter(|result| result["id"] != "events/check=other-gpu") {
        let variant = result["variant"].as_object().unwrap().iter();
        scenarios.entry(text(&result["scenario"])).or_default().push(Case {
            variant: variant
                .map(|(axis, value)| (axis.clone(), value.to_string().replace('"', "")))
                .collect(),
            status: if result["bug"] == true { "bug" } else { text(&result["status"]) }.into(),
        });
    }
    let mut lines = Vec::new();
    for (scenario, cases) in scenarios {
        let counts = cases.iter().counts_by(|case| case.status.as_str());
        let statuses = counts.keys().copied().sorted().collect_vec();
        let totals =
            statuses.iter().map(|status| format!("{} {status}", counts[status])).join(", ");
        lines.push(format!("{scenario}: {totals}\n"));
        for status in statuses.iter().filter(|status| **status != "pass" && statuses.len() > 1) {
            let selections = merge(&cover(&cases, status));
            lines.extend(selections.iter().map(|selection| format!("  {status} {selection}\n")));
        }
    }
    lines.concat()
}

/// Selections of as few axes as possible, which together match just the cases with this status.
fn cover(cases: &[Case], status: &str) -> Vec<Selection> {
    let matches = |case: &Case, selection: &Selection| {
        selection.iter().all(|setting| case.variant.contains(setting))
    };
    let (wanted, others): (Vec<_>, Vec<_>) = cases.iter().partition(|case| case.status == status);
    let mut selections = Vec::new();
    for axes in 1..=cases[0].variant.len() {
        for case in &wanted {
            if !selections.iter().any(|selection| matches(case, selection)) {
                let mut candidates = case.variant.iter().cloned().combinations(axes);
                selections.extend(
                    candidates.find(|candidate| !others.iter().any(|it| matches(it, candidate))),
                );
            }
        }
    }
    selections
}

/// Joins selections that differ in one axis, as in `op=min,max scope=system`.
fn merge(selections: &[Selection]) -> Vec<String> {
    let mut merged = selections.to_vec();
    for axis in selections.iter().flatten().map(|(axis, _)| axis).unique() {
        let mut groups = IndexMap::<Selection, Vec<String>>::new();
        for mut selection in merged {
            let setting = selection.iter_mut().find(|(name, _)| name == axis);
            let value = setting.map(|(_, value)| std::mem::take(value));
            groups.entry(selection).or_default().extend(value);
        }
        merged = Vec::new();
        for (mut selection, values) in groups {
            if let Some((_, value)) = selection.iter_mut().find(|(name, _)| name == axis) {
                *value = values.join(",");
            }
            merged.push(selection);
        }
    }
    let show = |selection: &Selection| {
        selection.iter().map(|(axis, values)| format!("{axis}={values}")).join(" ")
    };
    merged.iter().map(show).collect()
}
