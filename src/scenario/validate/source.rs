//! The names that a scenario takes from its kernels' source.

use itertools::Itertools;

use super::Result;
use crate::compile::{SourceKernel, kernel_name};
use crate::document::Diagnostic;
use crate::scenario::recipe::Action;
use crate::scenario::{Case, Scenario};
use crate::text;

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// The name without its namespace and template arguments: `add` for `maths::add<float>`.
fn bare_name(name: &str) -> &str {
    kernel_name::plain(name).rsplit(':').next().unwrap_or_default().trim()
}

pub fn check_kernels(case: &Case) -> Result {
    let scenario = &case.scenario;
    let Some(source) = scenario.source() else {
        return Ok(());
    };
    let launched = scenario.recipe.all_steps().into_iter().filter_map(|step| match &step.action {
        Action::Launch(launch) => Some(&launch.kernel),
        _ => None,
    });
    let variant = case.variant();
    let needed = case.kernels();
    for template in scenario.kernels.iter().chain(launched).unique_by(|template| &template.text) {
        let name = template.fill_cpp(&variant);
        if !needed.contains(&name) {
            continue;
        }
        if name.is_empty()
            || !name.chars().all(|c| c.is_alphanumeric() || " _:<>,*.+-()".contains(c))
        {
            return Err(Diagnostic::new(
                &template.span,
                format!("`{name}` is not the name of a kernel"),
            ));
        }
        let bare = bare_name(&name);
        // A macro can paste a name together.
        if !words(&source.text).contains(&bare) && !source.text.contains("##") {
            let known = source.kernels(&scenario.options, None);
            return Err(Diagnostic::new(
                &template.span,
                text::unknown("kernel", bare, known.iter().map(SourceKernel::plain_name).unique()),
            ));
        }
    }
    Ok(())
}

/// Checks that the source declares each device variable that a step names, so that a misspelt
/// buffer is not taken for one. A code object's variables are checked when it is loaded.
pub fn check_variables(scenario: &Scenario) -> Result {
    let source = match scenario.input.as_ref().map(|input| input.source()) {
        Some(None) => return Ok(()),
        Some(Some(source)) => source.text.as_str(),
        None => "",
    };
    let declares = |statement: &str, name: &str| {
        let has = |word: &str| words(statement).contains(&word);
        has(name) && ["__device__", "__constant__", "__managed__"].into_iter().any(has)
    };
    for variable in &scenario.recipe.variables {
        if !source
            .split([';', '{', '}'])
            .any(|statement| declares(statement, bare_name(&variable.name)))
        {
            let buffers = scenario.recipe.buffers().map(|(arg, _)| &arg.name);
            return Err(Diagnostic::new(
                &variable.span,
                text::unknown("buffer", &variable.name, buffers),
            ));
        }
    }
    Ok(())
}
