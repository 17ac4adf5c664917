//! Finds a scenario's mistakes when it is read, rather than when a case meets them.

mod axes;
mod measure;
mod names;
mod order;
mod source;

use std::sync::Arc;

use itertools::Itertools;

pub use self::names::check_device_condition;
pub use self::order::{check_args, order};
use super::expr::{EvalError, Scope};
use super::plan::Plan;
use super::recipe::Expected;
use super::{Case, Scenario};
use crate::document::Diagnostic;
use crate::text;

type Result<T = ()> = std::result::Result<T, Diagnostic>;

/// Trying more cases, or more steps in all, would make reading a large scenario slow. The rest
/// are checked just before they run.
const TRIED_CASES: usize = 256;
const TRIED_STEPS: usize = 5000;

pub fn validate(scenario: &Arc<Scenario>) -> Result {
    axes::check_templates(scenario)?;
    measure::check_measure(scenario)?;
    names::check(scenario)?;
    source::check_variables(scenario)?;
    check_expectations(scenario)?;
    axes::check_compared_values(scenario)?;
    // The first case is tried, and then those that differ from it along one axis.
    let along = |axis: usize| {
        (1..scenario.axes[axis].values.len())
            .rev()
            .map(move |position| position * scenario.stride(axis))
    };
    let others = (0..scenario.axes.len())
        .flat_map(|axis| along(axis).take(TRIED_CASES / scenario.axes.len()));
    let mut steps = 0;
    for index in [0].into_iter().chain(others) {
        steps += try_case(&scenario.case(index))?;
        if steps > TRIED_STEPS {
            break;
        }
    }
    source::check_macros(scenario)?;
    axes::check_used(scenario)
}

fn check_expectations(scenario: &Scenario) -> Result {
    let recipe = &scenario.recipe;
    if recipe.procedure.is_some() {
        return Ok(());
    }
    let steps = recipe.all_steps();
    let checked = recipe
        .buffers()
        .filter(|(_, buffer)| !buffer.expectation.is_empty())
        .map(|(arg, _)| arg)
        .collect_vec();
    let expects_error = steps.iter().any(|step| step.expect_error.is_some());
    if recipe.launch.is_some() && expects_error && recipe.checks_results() {
        return Err(Diagnostic::new(
            checked.first().map_or(&recipe.kernel_span, |arg| &arg.span),
            "a launch that is refused leaves nothing to check; remove `expect_error`, or else `expect` and `expect_output`",
        ));
    }
    let named = checked
        .iter()
        .map(|arg| &arg.name)
        .chain(steps.iter().flat_map(|step| &step.name))
        .collect_vec();
    for quirk in &recipe.quirks {
        if let Some((name, _)) = quirk.expect.iter().find(|(name, _)| !named.contains(&name)) {
            return Err(Diagnostic::new(
                &quirk.rule.when.span,
                text::unknown("checked buffer or named step", name, &named)
                    + " (in this quirk's `expect`)",
            ));
        }
    }
    let prebuilt = scenario.input.as_ref().is_some_and(|input| input.source().is_none());
    match recipe.expected_values().find(|expected| matches!(expected, Expected::Host(_))) {
        Some(Expected::Host(span)) if prebuilt => Err(Diagnostic::new(
            span,
            "the host cannot run a code object; compare with it from source",
        )),
        _ => Ok(()),
    }
}

/// Returns the number of steps that were tried.
fn try_case(case: &Case) -> Result<usize> {
    let recipe = &case.scenario.recipe;
    let variant = case.variant();
    source::check_kernels(case)?;
    let trial = || {
        let scope = Scope::new(&variant, None);
        let omitted = match case.scenario.omit.as_ref().map(|omit| scope.holds(omit)) {
            None | Some(Err(EvalError::Pending)) => false,
            Some(decided) => decided?,
        };
        if omitted || recipe.skip(&scope)?.is_some() {
            return Ok(0);
        }
        Ok(Plan::trial(recipe, &variant, scope)?.unrolled_steps)
    };
    match trial() {
        Err(EvalError::Invalid(diagnostic)) if case.index > 0 => {
            Err(Diagnostic { message: format!("{diagnostic}, in {}", case.id()), ..diagnostic })
        }
        Err(EvalError::Invalid(diagnostic)) => Err(diagnostic),
        tried => Ok(tried.unwrap_or(0)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Catalogue;

    #[test]
    fn every_built_in_scenario_is_valid() {
        for scenario in &Catalogue::built_in().scenarios {
            assert_eq!(
                validate(scenario)
                    .map_err(|diagnostic| scenario.document.explain(&diagnostic).summary),
                Ok(())
            );
        }
    }
}
