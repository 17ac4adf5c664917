//! Mistakes with axes, which would otherwise give passes or skips that claim more than was tested.

use itertools::Itertools;
use strum::VariantNames;

use super::Result;
use crate::device::MemoryKind;
use crate::document::Diagnostic;
use crate::scenario::axis::holds_types;
use crate::scenario::expr::{self, Expr, TextComparison, Use};
use crate::scenario::template::Template;
use crate::scenario::{Axis, Scenario};
use crate::text;

const BACKENDS: [&str; 3] = ["hip", "cuda", "host"];

fn templates(scenario: &Scenario) -> impl Iterator<Item = &Template> {
    scenario.kernels.iter().chain(scenario.recipe.templates())
}

fn expressions(scenario: &Scenario) -> Vec<&Expr> {
    let defines = scenario.defines.iter().map(|(_, expr)| expr);
    scenario.omit.iter().chain(defines).chain(scenario.recipe.expressions()).collect()
}

pub fn check_templates(scenario: &Scenario) -> Result {
    let axes = scenario.axes.iter().map(|axis| axis.name.as_str()).collect_vec();
    for hole in templates(scenario).flat_map(Template::holes) {
        for (name, usage) in hole?.uses() {
            match usage {
                Use::Function(arguments) => expr::check_call(name, arguments)?,
                _ if axes.contains(&name.text.as_str()) => {}
                _ => {
                    return Err(Diagnostic::new(
                        &name.span,
                        text::unknown("axis", &name.text, &axes),
                    ));
                }
            }
        }
    }
    Ok(())
}

/// An axis that nothing uses gives cases that all do the same.
pub fn check_used(scenario: &Scenario) -> Result {
    let expressions = expressions(scenario);
    let is_used = |Axis { name, options, .. }: &Axis| {
        !options.is_empty()
            || scenario
                .recipe
                .procedure
                .is_some_and(|procedure| procedure.axes().contains(&name.as_str()))
            || templates(scenario)
                .any(|template| template.holes().flatten().any(|hole| hole.mentions(name)))
            || expressions.iter().any(|expr| expr.mentions(name))
    };
    let Some(Axis { name, span, .. }) = scenario.axes.iter().find(|axis| !is_used(axis)) else {
        return Ok(());
    };
    let special = ["memory", "dtype"].into_iter().find(|special| is_near(name, special));
    let advice = match special {
        Some(special) if special != name => format!("did you mean `{special}`?"),
        Some("memory") => "every buffer has a `memory` of its own".into(),
        Some(_) => "every argument has a `type` of its own".into(),
        None if ["grid", "block", "shared"].contains(&name.as_str()) => {
            format!("write `{name} = \"{name}\"` in the launch")
        }
        None => "use it in an expression or in `defines`, or remove it".into(),
    };
    Err(Diagnostic::new(
        span,
        format!("nothing uses the axis `{name}`, so its cases would all be the same; {advice}"),
    ))
}

/// A comparison with a misspelt value never holds, or always does.
pub fn check_compared_values(scenario: &Scenario) -> Result {
    let comparisons =
        expressions(scenario).into_iter().flat_map(Expr::text_comparisons).collect_vec();
    for comparison @ TextComparison { variable, text, .. } in &comparisons {
        let axis = scenario.axes.iter().find(|axis| axis.name == variable.text);
        let matches = |value: &&str| {
            if comparison.is_prefix { value.starts_with(text) } else { value == text }
        };
        let closed_set = |what, values: &[&str]| {
            (!values.iter().any(matches)).then(|| text::unknown(what, text, values))
        };
        let complaint = match axis {
            None if variable.text == "device.backend" => closed_set("back end", &BACKENDS),
            Some(axis) if axis.name == "memory" => closed_set("memory kind", MemoryKind::VARIANTS),
            Some(axis) if holds_types(&axis.name) && !comparison.is_prefix => {
                misspelt_type(axis, text)
            }
            Some(axis) if scenario.recipe.procedure.is_none() && !comparison.is_prefix => {
                misspelt_word(axis, text, &comparisons)
            }
            _ => None,
        };
        if let Some(complaint) = complaint {
            return Err(Diagnostic::new(&variable.span, complaint));
        }
    }
    Ok(())
}

fn misspelt_type(axis: &Axis, written: &str) -> Option<String> {
    match Axis::normalise(&axis.name, &written.into()).map(|value| value.to_string()) {
        Ok(value) if value == written => None,
        Ok(value) => Some(format!(
            "`{}` is never \"{written}\"; that type's value is \"{value}\"",
            axis.name
        )),
        Err(unknown) => Some(unknown),
    }
}

/// Comparing with a value that the axis does not list can be fine, because people remove values and
/// leave the expressions alone. It is taken for a typo only if it is an anagram of a listed value,
/// or is close to a listed value that no comparison spells correctly.
fn misspelt_word(axis: &Axis, written: &str, comparisons: &[TextComparison<'_>]) -> Option<String> {
    let values = axis.values.iter().map(ToString::to_string).collect_vec();
    if values.iter().any(|value| value == written) {
        return None;
    }
    let letters = |word: &str| word.to_lowercase().replace('_', "-").chars().sorted().collect_vec();
    let is_compared = |value: &str| {
        comparisons.iter().any(|it| it.variable.text == axis.name && it.text == value)
    };
    let meant = values.iter().find(|value| {
        letters(value) == letters(written) || (is_near(value, written) && !is_compared(value))
    })?;
    Some(format!("`{}` has no value \"{written}\"; did you mean \"{meant}\"?", axis.name))
}

pub(super) fn is_near(one: &str, other: &str) -> bool {
    strsim::normalized_damerau_levenshtein(one, other) >= 0.7
}
