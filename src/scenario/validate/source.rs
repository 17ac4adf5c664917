//! The names that a scenario takes from its kernels' source.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::Result;
use super::axes::is_near;
use crate::compile::{SourceKernel, is_for_headers, kernel_name};
use crate::document::Diagnostic;
use crate::scenario::expr::Expr;
use crate::scenario::recipe::Action;
use crate::scenario::{Case, Scenario};
use crate::text::{self, words};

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
            || !name.chars().all(|c| c.is_alphanumeric() || " _:<>,*&.+-()".contains(c))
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

/// Refuses a macro that follows an axis but cannot reach the code, which would make all the variants
/// the same. One that the source merely does not use is fine, since kernels change.
pub fn check_macros(scenario: &Scenario) -> Result {
    static COMMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"//.*|(?s)/\*.*?\*/").expect("it is valid"));
    let follows_an_axis =
        |value: &Expr| scenario.axes.iter().any(|axis| value.mentions(&axis.name));
    let macros = scenario.defines.iter().filter(|(_, value)| follows_an_axis(value)).collect_vec();
    let Some(source) = scenario.source().filter(|_| !macros.is_empty()) else { return Ok(()) };
    let code = COMMENT.replace_all(&source.text, "");
    let directives = code.lines().filter_map(|line| line.trim_start().strip_prefix('#'));
    let directives =
        directives.map(|it| words(it).filter(|it| !it.is_empty()).collect_vec()).collect_vec();
    let is_given = |word: &str| scenario.defines.iter().any(|(name, _)| name == word);
    for (name, value) in macros {
        let is_defined = directives.iter().any(|it| it.starts_with(&["define", name]));
        let is_tested = directives.iter().any(|it| {
            it.starts_with(&["ifndef", name])
                || it.starts_with(&["ifdef", name])
                || it.windows(2).any(|pair| pair == ["defined", name])
        });
        // A macro can paste a name together, and a vendor's header can use one.
        let may_be_used =
            words(&code).contains(&name.as_str()) || code.contains("##") || is_for_headers(name);
        let is_meant =
            |word: &&str| is_near(&word.to_uppercase(), &name.to_uppercase()) && !is_given(word);
        let is_in_capitals = |word: &&str| !word.contains(char::is_lowercase);
        let message = if is_defined && !is_tested {
            format!(
                "the source defines `{name}` too, and its value would win; put that inside `#ifndef {name}`"
            )
        } else if !may_be_used
            && let Some(meant) = words(&code).filter(is_in_capitals).find(is_meant)
        {
            format!("the source never uses the macro `{name}`; did you mean `{meant}`?")
        } else {
            continue;
        };
        return Err(Diagnostic::new(&value.span, message));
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
