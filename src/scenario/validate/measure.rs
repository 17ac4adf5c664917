//! Mistakes in a scenario's `[measure]` table.

use itertools::Itertools;

use super::Result;
use crate::document::Diagnostic;
use crate::scenario::{SCALE, Scenario};
use crate::text;

pub fn check_measure(scenario: &Scenario) -> Result {
    let recipe = &scenario.recipe;
    let measure = &recipe.measure;
    let axes = scenario.axes.iter().map(|axis| &axis.name).collect_vec();
    if let Some((name, span)) = &measure.step
        && recipe.timed_steps().is_some_and(|steps| steps.is_empty())
    {
        let named = recipe.all_steps().into_iter().flat_map(|step| &step.name);
        return Err(Diagnostic::new(span, text::unknown("named step", name, named)));
    }
    if let Some((listed, span)) = &measure.rank
        && let Some(unknown) = listed.iter().find(|name| !axes.contains(name))
    {
        return Err(Diagnostic::new(span, text::unknown("axis", unknown, &axes)));
    }
    let mut names = axes.into_iter().chain(recipe.args.iter().map(|arg| &arg.name));
    if let Some(scale) = measure.scale.as_ref().filter(|_| names.any(|name| name == SCALE)) {
        let message = format!("this defines `{SCALE}`, which is already an axis or an argument");
        return Err(Diagnostic::new(&scale.span, message));
    }
    let has_rate = measure.bytes.is_some() || measure.flops.is_some();
    match (&measure.peak, &measure.scale) {
        (Some(peak), _) if !has_rate => {
            Err(Diagnostic::new(&peak.span, "a peak needs `bytes` or `flops`"))
        }
        (_, Some(scale)) if !has_rate && measure.count.is_none() => Err(Diagnostic::new(
            &scale.span,
            "a time alone would not say how much was done; add `bytes`, `flops` or `count`",
        )),
        _ => Ok(()),
    }
}
