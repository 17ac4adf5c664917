//! Narrowing a scenario to the cases that have certain values on its axes.

use indexmap::IndexMap;
use itertools::Itertools;

use super::selected::Selected;
use crate::scenario::{Case, Scenario};
use crate::text;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct SelectionError(pub(super) String);

/// For each axis that is constrained, the positions that it may take.
pub type Constraints = IndexMap<usize, Vec<usize>>;

pub fn find_axis(scenario: &Scenario, name: &str) -> Option<usize> {
    let find = |name: &str| scenario.axes.iter().position(|axis| axis.name == name);
    find(name).or_else(|| find(&format!("launch.{name}")))
}

/// `None` if the scenario lacks one of the axes.
pub fn constraints<'a>(
    scenario: &Scenario,
    pairs: impl Iterator<Item = (&'a str, &'a str)>,
) -> Option<Constraints> {
    let mut constraints = Constraints::new();
    for (name, value) in pairs {
        let axis = find_axis(scenario, name)?;
        constraints.entry(axis).or_default().extend(scenario.axes[axis].position(value));
    }
    Some(constraints)
}

pub fn meets(case: &Case, constraints: &Constraints) -> bool {
    constraints.iter().all(|(axis, positions)| positions.contains(&case.position(*axis)))
}

/// A misspelt axis or value must not quietly select nothing.
pub fn check_exists(selected: &[Selected], name: &str, value: &str) -> Result<(), SelectionError> {
    let scenarios = selected.iter().map(|selected| &selected.scenario);
    let axes = scenarios
        .clone()
        .filter_map(|scenario| Some(&scenario.axes[find_axis(scenario, name)?]))
        .collect_vec();
    if axes.is_empty() {
        return Err(SelectionError(text::unknown(
            "axis",
            name,
            scenarios.flat_map(|scenario| &scenario.axes).map(|axis| &axis.name).unique(),
        )));
    }
    if axes.iter().all(|axis| axis.position(value).is_none()) {
        let values = axes.iter().flat_map(|axis| &axis.values).map(ToString::to_string).unique();
        return Err(SelectionError(
            text::unknown(name, value, values) + " (--set tries a value that is not listed)",
        ));
    }
    Ok(())
}
