//! Whether each name in an expression means something in the place where it stands.

use itertools::Itertools;

use super::Result;
use crate::device::properties::PROPERTIES;
use crate::document::Diagnostic;
use crate::scenario::expr::{self, DEVICE_NAMES, Expr, KERNEL_NAMES, Name, RESULT_PREFIX, Use};
use crate::scenario::plan::{ANSWER, RESIDENT_BLOCKS};
use crate::scenario::recipe::{
    Action, Expectation, FieldValue, RUNTIME_NAMES, Recipe, Step, StreamRecipe, Values,
};
use crate::scenario::{SCALE, Scenario};
use crate::text;

/// What an expression can see.
#[derive(Clone, Default)]
struct VisibleNames<'a> {
    variables: Vec<String>,
    /// Present if the expression can see the recipe's buffers.
    recipe: Option<&'a Recipe>,
    /// Whether it can read `result.NAME`.
    has_results: bool,
}

/// For a condition that sees a device and nothing else.
pub fn check_device_condition(condition: &Expr) -> Result {
    VisibleNames::default().with(device_variables()).check([condition])
}

fn device_variables() -> impl Iterator<Item = String> {
    let names = DEVICE_NAMES.iter().copied().chain(PROPERTIES.keys().map(String::as_str));
    names.map(|name| format!("device.{name}"))
}

fn launch_variables() -> impl Iterator<Item = String> {
    let sizes = ["grid", "block"].into_iter().cartesian_product(["x", "y", "z"]);
    sizes.map(|(name, letter)| format!("{name}.{letter}")).chain(["launch.shared".into()])
}

/// Scalars, the members of structs, and the components of either.
fn argument_variables(recipe: &Recipe) -> Vec<String> {
    let mut names = Vec::new();
    for field in recipe.fields() {
        let FieldValue::Data { kind, .. } = &field.value else { continue };
        names.push(field.name.clone());
        if kind.text.ends_with(['2', '3', '4', '}']) {
            names.extend(["x", "y", "z", "w"].map(|letter| format!("{}.{letter}", field.name)));
        }
    }
    names
}

pub fn check(scenario: &Scenario) -> Result {
    let recipe = &*scenario.recipe;
    if let Some(arg) = recipe.args.iter().duplicates_by(|arg| &arg.name).next() {
        return Err(Diagnostic::new(
            &arg.span,
            format!("there is already an argument or a buffer called `{}`", arg.name),
        ));
    }
    let visible = VisibleNames::default().with(scenario.axes.iter().map(|axis| axis.name.as_str()));
    visible.with(["gpus"]).check(&scenario.omit)?;

    let visible = visible.with(device_variables());
    visible.check(scenario.defines.iter().map(|(_, expr)| expr)).map_err(|diagnostic| {
        let message = format!("{diagnostic} (for a macro's own text, quote it again: \"'text'\")");
        Diagnostic { message, ..diagnostic }
    })?;

    let visible =
        visible.with(KERNEL_NAMES.iter().map(|name| format!("kernel.{name}"))).with(RUNTIME_NAMES);
    visible.check(&recipe.measure.scale)?;
    let visible = visible.with(recipe.measure.scale.as_ref().map(|_| SCALE));
    visible.check(recipe.skips.iter().map(|rule| &rule.when))?;

    let visible = VisibleNames { recipe: Some(recipe), ..visible.with(argument_variables(recipe)) };
    let with_launch = visible.with(launch_variables());
    check_arguments(recipe, if recipe.launch.is_some() { &with_launch } else { &visible })?;
    visible.check(recipe.streams.iter().flat_map(StreamRecipe::expressions))?;
    check_steps(&recipe.steps, &with_launch.with([RESIDENT_BLOCKS]))?;
    with_launch.check(recipe.measure.amounts())?;
    check_judging(recipe, &with_launch)
}

fn check_arguments(recipe: &Recipe, visible: &VisibleNames<'_>) -> Result {
    visible.check(
        recipe.launch.iter().flat_map(|it| it.grid.iter().chain(&it.block).chain(&it.shared)),
    )?;
    let for_elements = visible.with(["i", "c"]);
    for (_, buffer) in recipe.buffers() {
        visible.check(buffer.len.iter().chain(&buffer.gpu))?;
        for_elements.check(buffer.init.iter().flat_map(Values::expressions))?;
    }
    let for_components = visible.with(["c"]);
    for field in recipe.fields() {
        match &field.value {
            FieldValue::Data { values, .. } => for_components.check(values.expressions())?,
            FieldValue::Pointer(pointer) => visible.check_pointer(pointer, true)?,
        }
    }
    Ok(())
}

fn check_judging(recipe: &Recipe, visible: &VisibleNames<'_>) -> Result {
    visible.check(
        recipe
            .hints
            .iter()
            .chain(recipe.quirks.iter().map(|quirk| &quirk.rule))
            .map(|rule| &rule.when),
    )?;
    let with_results = VisibleNames { has_results: true, ..visible.clone() };
    for rule in &recipe.checks {
        require_result(&rule.when, false)?;
        with_results.check([&rule.when])?;
    }
    for (_, buffer) in recipe.buffers() {
        visible.check_expectation(&buffer.expectation)?;
    }
    let of_quirks = recipe.quirks.iter().flat_map(|quirk| &quirk.expect);
    with_results.with(["i", "c"]).check(of_quirks.flat_map(|(_, expected)| expected.expressions()))
}

fn check_steps(steps: &[Step], outer: &VisibleNames<'_>) -> Result {
    for step in steps {
        let mut visible = std::borrow::Cow::Borrowed(outer);
        for (counter, limit) in &step.counters {
            visible.check([limit])?;
            let is_arg = outer
                .recipe
                .is_some_and(|recipe| recipe.args.iter().any(|arg| arg.name == *counter));
            if is_arg || visible.variables.contains(counter) {
                return Err(Diagnostic::new(
                    &limit.span,
                    format!("`{counter}` already means something; rename this counter"),
                ));
            }
            visible.to_mut().variables.push(counter.clone());
        }
        visible.check(step.numbers())?;
        for pointer in step.pointers() {
            visible.check_pointer(pointer, !matches!(step.action, Action::Launch(_)))?;
        }
        match &step.action {
            Action::Write { .. } => visible.with(["i", "c"]).check(step.deferred())?,
            Action::Check { expectation, .. } => visible.check_expectation(expectation)?,
            Action::Query { expect, holds, .. } => {
                visible.check(expect)?;
                visible.with([ANSWER]).check(holds)?;
                if let Some(holds) = holds.as_ref().filter(|holds| !holds.mentions(ANSWER)) {
                    return Err(Diagnostic::new(
                        &holds.span,
                        format!("this says nothing of the query's `{ANSWER}`"),
                    ));
                }
            }
            _ => check_steps(step.members(), &visible)?,
        }
    }
    Ok(())
}

/// Refuses a condition that reads only the buffers' initial contents, since it says nothing about
/// what the case did. With `always`, one that reads no buffer at all is refused too.
fn require_result(condition: &Expr, always: bool) -> Result {
    if condition.results().next().is_some() {
        return Ok(());
    }
    match condition.uses().iter().find(|(_, usage)| *usage == Use::Buffer) {
        Some((Name { text, span }, _)) => Err(Diagnostic::new(
            span,
            format!(
                "`{text}` is what the buffer held at the start; what it holds now is `{RESULT_PREFIX}{text}`"
            ),
        )),
        None if always => Err(Diagnostic::new(
            &condition.span,
            "this reads no result; name one as in `result.NAME[i]`",
        )),
        None => Ok(()),
    }
}

impl VisibleNames<'_> {
    fn with<S: Into<String>>(&self, names: impl IntoIterator<Item = S>) -> Self {
        let mut wider = self.clone();
        wider.variables.extend(names.into_iter().map_into());
        wider
    }

    fn buffers(&self) -> impl Iterator<Item = &str> {
        self.recipe.into_iter().flat_map(Recipe::buffers).map(|(arg, _)| arg.name.as_str())
    }

    fn check<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result {
        exprs
            .into_iter()
            .flat_map(Expr::uses)
            .try_for_each(|(name, usage)| self.check_use(name, usage))
    }

    fn check_expectation(&self, expectation: &Expectation) -> Result {
        if let Some(holds) = &expectation.holds {
            require_result(holds, true)?;
        }
        Self { has_results: true, ..self.with(["i", "c"]) }.check(expectation.expressions())
    }

    /// Without `is_required`, the expression may also be a number, or name a struct.
    fn check_pointer(&self, expr: &Expr, is_required: bool) -> Result {
        let bases = expr.pointer_bases();
        if is_required && bases.is_empty() {
            return Err(Diagnostic::new(
                &expr.span,
                "expected a buffer, as in \"keys\" or \"keys + 4\"",
            ));
        }
        let is_variable = |word: &str| {
            self.recipe.is_some_and(|it| it.variables.iter().any(|known| known.name == word))
        };
        let is_arg =
            |word: &str| self.recipe.is_some_and(|it| it.args.iter().any(|arg| arg.name == word));
        for (name, usage) in expr.uses() {
            let word = name.text.as_str();
            let is_base = bases.iter().any(|base| std::ptr::eq(*base, name));
            let is_known_base = self.buffers().contains(&word)
                || if is_required { is_variable(word) } else { is_arg(word) || word == "nullptr" };
            if !is_base {
                self.check_use(name, usage)?;
            } else if !is_known_base && (is_required || !self.variables.contains(&name.text)) {
                let numbers = self
                    .variables
                    .iter()
                    .map(String::as_str)
                    .filter(|it| !is_required && !it.contains('.'));
                let what = if is_required { "buffer" } else { "buffer or variable" };
                return Err(Diagnostic::new(
                    &name.span,
                    text::unknown(what, word, self.buffers().chain(numbers)),
                ));
            }
        }
        Ok(())
    }

    fn check_use(&self, name: &Name, usage: Use) -> Result {
        let word = name.text.as_str();
        let result = word.strip_prefix(RESULT_PREFIX);
        let buffer = self
            .recipe
            .into_iter()
            .flat_map(Recipe::buffers)
            .find(|(arg, _)| arg.name == result.unwrap_or(word));
        let message = match (usage, buffer) {
            (Use::Function(arguments), _) => return expr::check_call(name, arguments),
            (Use::Variable, _) if self.variables.contains(&name.text) => return Ok(()),
            (Use::Variable, Some(_)) => {
                format!("`{word}` is a buffer; take an element, as in `{word}[i]`")
            }
            (Use::Variable, None) if word == "i" => "there is no element `i` here".into(),
            (Use::Variable, None) => {
                let is_relevant = |known: &&String| {
                    word.contains('.') || !known.contains('.') || known.ends_with(word)
                };
                text::unknown("variable", word, self.variables.iter().filter(is_relevant))
            }
            (Use::Buffer, None) => text::unknown("buffer", result.unwrap_or(word), self.buffers()),
            (Use::Buffer, Some(_)) if result.is_some() && self.has_results => return Ok(()),
            (Use::Buffer, Some(_)) if result.is_some() => {
                format!(
                    "`{word}` is known only to what checks a result, such as `expect`, `holds` and [[check]]"
                )
            }
            (Use::Buffer, Some((_, buffer))) if buffer.init.is_some() => return Ok(()),
            (Use::Buffer, Some(_)) => format!(
                "`{word}` is what the buffer held at the start, and it has no `init`; what it holds now is `{RESULT_PREFIX}{word}`"
            ),
        };
        Err(Diagnostic::new(&name.span, message))
    }
}
