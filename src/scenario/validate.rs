//! Finds a scenario's mistakes when it is read, rather than when a case meets them.

use std::sync::Arc;

use itertools::Itertools;

use super::expr::{self, DEVICE_NAMES, Expr, Fault, KERNEL_NAMES, Scope, Use};
use super::recipe::{Expected, Recipe, Shape, Step};
use super::{Axis, Case, Instance, Scenario};
use crate::device::properties::PROPERTIES;
use crate::document::Mistake;
use crate::text;

type Result<T = ()> = std::result::Result<T, Mistake>;

/// Trying more cases than this would make reading a large scenario slow. The rest are checked as they run.
const TRIED_CASES: usize = 256;
const MAX_ARGS: usize = 256;

pub fn validate(scenario: &Arc<Scenario>) -> Result {
    check_templates(scenario)?;
    check_names(scenario)?;
    check_expectations(scenario)?;
    // Each value of each axis once, starting from the first case.
    let along = |axis: usize| {
        (1..scenario.axes[axis].values.len())
            .rev()
            .map(move |position| position * scenario.stride(axis))
    };
    let indices = [0].into_iter().chain(
        (0..scenario.axes.len())
            .flat_map(|axis| along(axis).take(TRIED_CASES / scenario.axes.len())),
    );
    indices.map(|index| scenario.case(index)).try_for_each(|case| try_case(&case))
}

/// What must hold of the arguments before they can be put in [`order`].
pub fn check_args(recipe: &Recipe, axes: &[Axis]) -> Result {
    if let Some(extra) = recipe.args.get(MAX_ARGS) {
        return Err(Mistake::new(
            &extra.span,
            format!("a scenario may have at most {MAX_ARGS} arguments"),
        ));
    }
    for arg in &recipe.args {
        let name = &arg.name;
        let message = match (axes.iter().any(|axis| axis.name == *name), arg.passes_its_namesake())
        {
            (true, false) => format!(
                "there is already an axis called `{name}`; rename one, or pass it with `value = \"{name}\"`"
            ),
            (false, true) => {
                format!("`{name}` depends on itself, as there is no axis of that name")
            }
            _ => continue,
        };
        return Err(Mistake::new(&arg.span, message));
    }
    Ok(())
}

/// An order of evaluation in which nothing comes before what it uses.
pub fn order(recipe: &Recipe) -> Result<Vec<Step>> {
    fn visit(recipe: &Recipe, step: Step, path: &mut Vec<Step>, order: &mut Vec<Step>) -> Result {
        if order.contains(&step) {
            return Ok(());
        }
        path.push(step);
        for (name, _) in recipe
            .inputs(step)
            .into_iter()
            .flat_map(Expr::uses)
            .filter(|(_, usage)| !matches!(usage, Use::Function(_)))
        {
            let needed = match name
                .text
                .split_once('.')
                .map_or((name.text.as_str(), false), |(head, _)| (head, true))
            {
                ("grid", true) => Some(Step::Grid),
                ("block", true) => Some(Step::Block),
                ("launch", true) => Some(Step::Shared),
                (head, _) => recipe.args.iter().position(|arg| arg.name == head).map(Step::Arg),
            };
            match needed {
                // Its own name may mean an axis, or the fields of a struct before this one.
                Some(Step::Arg(index))
                    if step == Step::Arg(index)
                        && (recipe.args[index].passes_its_namesake()
                            || matches!(recipe.args[index].shape, Shape::Struct(_))) => {}
                Some(needed) if path.contains(&needed) => {
                    return Err(Mistake::new(
                        &name.span,
                        format!("`{}` depends on itself", name.text),
                    ));
                }
                Some(needed) => visit(recipe, needed, path, order)?,
                None => {}
            }
        }
        order.extend(path.pop());
        Ok(())
    }
    let mut order = Vec::new();
    let mut steps =
        (0..recipe.args.len()).map(Step::Arg).chain([Step::Block, Step::Grid, Step::Shared]);
    steps.try_for_each(|step| visit(recipe, step, &mut Vec::new(), &mut order))?;
    Ok(order)
}

/// For a condition that sees a device and nothing else.
pub fn check_device_condition(condition: &Expr) -> Result {
    check_uses([condition].into_iter(), &device_variables().collect_vec(), None)
}

fn device_variables() -> impl Iterator<Item = String> {
    DEVICE_NAMES
        .iter()
        .copied()
        .chain(PROPERTIES.keys().map(String::as_str))
        .map(|name| format!("device.{name}"))
}

fn check_templates(scenario: &Scenario) -> Result {
    let recipe = &scenario.recipe;
    let fields = recipe.args.iter().flat_map(|arg| arg.shape.fields()).map(|field| &field.kind);
    let buffers = recipe.buffers().flat_map(|(_, buffer)| [&buffer.kind, &buffer.memory]);
    let axes = scenario.axes.iter().map(|axis| axis.name.as_str()).collect_vec();
    for template in scenario.kernels.iter().chain(fields).chain(buffers) {
        if let Some(hole) = template.holes().find(|hole| !axes.contains(hole)) {
            return Err(Mistake::new(&template.span, text::unknown("axis", hole, &axes)));
        }
    }
    Ok(())
}

fn check_names(scenario: &Scenario) -> Result {
    let recipe = &scenario.recipe;
    if let Some(arg) = recipe.args.iter().duplicates_by(|arg| &arg.name).next() {
        return Err(Mistake::new(
            &arg.span,
            format!("there is already an argument called `{}`", arg.name),
        ));
    }

    let axes = scenario.axes.iter().map(|axis| axis.name.clone());
    check_uses(scenario.omit.iter(), &axes.clone().chain(["gpus".into()]).collect_vec(), None)?;
    let mut known = axes.chain(device_variables()).collect_vec();
    check_uses(scenario.defines.iter().map(|(_, expr)| expr), &known, None).map_err(|mistake| {
        let message = format!("{mistake} (for a macro's own text, quote it again: \"'text'\")");
        Mistake { message, ..mistake }
    })?;
    known.extend(KERNEL_NAMES.iter().map(|name| format!("kernel.{name}")));
    check_uses(recipe.skips.iter().map(|rule| &rule.when), &known, None)?;

    let fields = recipe.args.iter().flat_map(|arg| arg.shape.fields()).collect_vec();
    let vectors = fields
        .iter()
        .filter(|field| field.kind.text.ends_with(['2', '3', '4', '}']))
        .map(|field| field.name.as_str());
    let components = vectors
        .chain(["grid", "block"])
        .cartesian_product(["x", "y", "z", "w"])
        .map(|(name, letter)| format!("{name}.{letter}"));
    known.extend(
        fields
            .iter()
            .map(|field| field.name.clone())
            .chain(components)
            .chain(["launch.shared".into()]),
    );
    let rules = recipe
        .checks
        .iter()
        .chain(&recipe.hints)
        .chain(recipe.quirks.iter().map(|quirk| &quirk.rule))
        .map(|rule| &rule.when);
    let sizes = recipe
        .grid
        .iter()
        .chain(&recipe.block)
        .chain(&recipe.shared)
        .chain(recipe.buffers().filter_map(|(_, buffer)| buffer.len.as_ref()));
    check_uses(rules.chain(sizes), &known, Some(recipe))?;
    known.push("c".into());
    check_uses(fields.iter().flat_map(|field| field.value.expressions()), &known, Some(recipe))?;
    known.push("i".into());
    let contents = recipe.buffers().flat_map(|(_, buffer)| {
        buffer.init.iter().flat_map(|values| values.expressions()).chain(&buffer.only)
    });
    check_uses(
        contents.chain(recipe.expectations().flat_map(Expected::expressions)),
        &known,
        Some(recipe),
    )
}

fn check_uses<'a>(
    exprs: impl Iterator<Item = &'a Expr>,
    variables: &[String],
    recipe: Option<&Recipe>,
) -> Result {
    let buffers = recipe.into_iter().flat_map(Recipe::buffers).collect_vec();
    for (name, usage) in exprs.flat_map(Expr::uses) {
        let word = name.text.as_str();
        let message = match (usage, buffers.iter().find(|(arg, _)| arg.name == word)) {
            (Use::Function(arguments), _) => {
                expr::check_call(name, arguments)?;
                continue;
            }
            (Use::Variable, _) if variables.contains(&name.text) => continue,
            (Use::Variable, Some(_)) => {
                format!("`{word}` is a buffer; take an element, as in `{word}[i]`")
            }
            (Use::Variable, None) if word == "i" => "there is no element `i` here".into(),
            (Use::Variable, None) => {
                let relevant = variables.iter().filter(|known| {
                    word.contains('.') || !known.contains('.') || known.ends_with(word)
                });
                text::unknown("variable", word, relevant)
            }
            (Use::Buffer, Some((_, buffer))) if buffer.init.is_some() => continue,
            (Use::Buffer, Some(_)) => {
                format!("expressions see a buffer's initial contents, and `{word}` has no `init`")
            }
            (Use::Buffer, None) => {
                text::unknown("buffer", word, buffers.iter().map(|(arg, _)| &arg.name))
            }
        };
        return Err(Mistake::new(&name.span, message));
    }
    Ok(())
}

fn check_expectations(scenario: &Scenario) -> Result {
    let recipe = &scenario.recipe;
    if recipe.procedure.is_some() {
        return Ok(());
    }
    let checked = recipe
        .buffers()
        .filter(|(_, buffer)| buffer.expect.is_some())
        .map(|(arg, _)| &arg.name)
        .collect_vec();
    if checked.is_empty() && recipe.expect_error.is_none() && recipe.expect_output.is_empty() {
        let span = recipe.buffers().last().map_or(&recipe.kernel_span, |(arg, _)| &arg.span);
        return Err(Mistake::new(
            span,
            "the scenario checks nothing; give a buffer an `expect`, or the launch an `expect_error` or `expect_output`",
        ));
    }
    if recipe.expect_error.is_some() && !(checked.is_empty() && recipe.expect_output.is_empty()) {
        let span = recipe
            .buffers()
            .find(|(_, buffer)| buffer.expect.is_some())
            .map_or(&recipe.kernel_span, |(arg, _)| &arg.span);
        return Err(Mistake::new(
            span,
            "a launch that is refused leaves nothing to check; remove `expect_error`, or else `expect` and `expect_output`",
        ));
    }
    for quirk in &recipe.quirks {
        if let Some((name, _)) = quirk.expect.iter().find(|(name, _)| !checked.contains(&name)) {
            return Err(Mistake::new(
                &quirk.rule.when.span,
                text::unknown("checked buffer", name, &checked) + " (in this quirk's `expect`)",
            ));
        }
    }
    let prebuilt = scenario.input.as_ref().is_some_and(|input| input.source().is_none());
    match recipe.expectations().find(|expected| matches!(expected, Expected::Host(_))) {
        Some(Expected::Host(span)) if prebuilt => Err(Mistake::new(
            span,
            "the host cannot run a code object; compare with it from source",
        )),
        _ => Ok(()),
    }
}

fn try_case(case: &Case) -> Result {
    let (recipe, variant) = (&case.scenario.recipe, case.variant());
    check_kernels(case)?;
    let trial = || {
        let scope = Scope::new(&variant, None);
        let omitted = match case.scenario.omit.as_ref().map(|omit| scope.holds(omit)) {
            None | Some(Err(Fault::Pending)) => false,
            Some(decided) => decided?,
        };
        if !omitted && recipe.skip(&scope)?.is_none() {
            Instance::trial(recipe, &variant, Scope::new(&variant, None))?;
        }
        Ok(())
    };
    match trial() {
        Err(Fault::Mistake(mistake)) if case.index > 0 => {
            Err(Mistake { message: format!("{mistake}, in {}", case.id()), ..mistake })
        }
        Err(Fault::Mistake(mistake)) => Err(mistake),
        _ => Ok(()),
    }
}

fn check_kernels(case: &Case) -> Result {
    let Some(source) = case.scenario.input.as_ref().and_then(|input| input.source()) else {
        return Ok(());
    };
    for (name, template) in case.kernels().iter().zip(&case.scenario.kernels) {
        if !name.chars().all(|c| c.is_alphanumeric() || " _:<>,*.+-()".contains(c))
            || name.is_empty()
        {
            return Err(Mistake::new(
                &template.span,
                format!("`{name}` is not the name of a kernel"),
            ));
        }
        let bare = name
            .split('<')
            .next()
            .and_then(|path| path.rsplit(':').next())
            .unwrap_or_default()
            .trim();
        let mut words = source.text.split(|c: char| !c.is_alphanumeric() && c != '_');
        // A macro can paste a name together.
        if !words.contains(&bare) && !source.text.contains("##") {
            return Err(Mistake::new(
                &template.span,
                text::unknown("kernel", bare, source.kernel_names().iter().map(|(name, _)| name)),
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Catalogue;

    #[test]
    fn every_built_in_scenario_is_valid() {
        for scenario in Catalogue::built_in().scenarios {
            assert_eq!(
                validate(&scenario).map_err(|mistake| scenario.document.explain(&mistake).summary),
                Ok(())
            );
        }
    }
}
