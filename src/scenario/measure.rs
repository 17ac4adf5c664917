//! What a scenario has to say about being timed: its `[measure]` table, and which of its cases do
//! the same work.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::expr::Expr;
use super::recipe::{Recipe, Step, Template, Values};
use super::{Axis, Case, Scenario};
use crate::document::{Diagnostic, Span};
use crate::text;

/// The variable by which a scenario lets `bench` choose its size.
pub const SCALE: &str = "scale";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Measure {
    /// The name of the step or the group to time. Without one, all steps are timed.
    pub step: Option<(String, Span)>,
    pub bytes: Option<Expr>,
    pub flops: Option<Expr>,
    /// The time is given for one of this many operations.
    pub count: Option<Expr>,
    /// The most bytes or operations a second that the device should reach, or 0 if that is unknown.
    pub peak: Option<Expr>,
    /// The largest value of [`SCALE`].
    pub scale: Option<Expr>,
    /// The axes whose values are ranked, where the scenario lists them.
    pub rank: Option<(Vec<String>, Span)>,
}

impl Measure {
    /// The expressions that are evaluated once the case is planned.
    pub fn amounts(&self) -> impl Iterator<Item = &Expr> {
        [&self.bytes, &self.flops, &self.count, &self.peak].into_iter().flatten()
    }
}

impl Recipe {
    /// The steps that `[measure]` names, with a group's members.
    pub fn timed_steps(&self) -> Option<Vec<&Step>> {
        let (name, _) = self.measure.step.as_ref()?;
        let named = self.all_steps().into_iter().filter(|step| step.name.as_ref() == Some(name));
        Some(named.flat_map(Step::with_members).collect())
    }

    /// The names that say what is computed rather than how: those that the amounts, the inputs and
    /// the expected results use. Stated amounts stand for the results, whose layout may then vary.
    fn problem_names(&self) -> Vec<String> {
        let Measure { bytes, flops, .. } = &self.measure;
        let has_amount = bytes.is_some() || flops.is_some();
        let mut expressions = bytes.iter().chain(flops).collect_vec();
        let mut templates = Vec::<&Template>::new();
        for (_, buffer) in self.buffers() {
            let expectation = Some(&buffer.expectation).filter(|it| !it.is_empty() && !has_amount);
            if buffer.init.is_none() && expectation.is_none() {
                continue;
            }
            templates.push(&buffer.kind);
            expressions.extend(&buffer.len);
            expressions.extend(buffer.init.iter().flat_map(Values::expressions));
            expressions.extend(expectation.into_iter().flat_map(|it| it.expressions()));
        }
        templates.extend(self.data_files().flat_map(|file| &file.name));
        let holes = templates.into_iter().flat_map(Template::holes).flatten().collect_vec();

        let names_in = |expr: &Expr| expr.uses().iter().map(|it| it.0.text.clone()).collect_vec();
        let mut names = expressions.into_iter().chain(&holes).flat_map(names_in).collect_vec();
        // A scalar argument passes on the names in its value.
        let mut unvisited = self.fields().collect_vec();
        while let Some(used) = unvisited.iter().position(|field| names.contains(&field.name)) {
            names.extend(unvisited.swap_remove(used).expressions().iter().flat_map(names_in));
        }
        names
    }
}

impl Scenario {
    /// For each axis, whether its values are different ways to do the same work.
    pub fn ranked_axes(&self) -> Vec<bool> {
        let problem = self.recipe.problem_names();
        let is_ranked = |axis: &Axis| match &self.recipe.measure.rank {
            Some((listed, _)) => listed.contains(&axis.name) || axis.name.starts_with("launch."),
            None => self.recipe.procedure.is_none() && !problem.contains(&axis.name),
        };
        self.axes.iter().map(is_ranked).collect()
    }

    pub(super) fn check_measure(&self) -> Result<(), Diagnostic> {
        let (recipe, measure) = (&self.recipe, &self.recipe.measure);
        let axes = self.axes.iter().map(|axis| &axis.name).collect_vec();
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
            let message =
                format!("this defines `{SCALE}`, which is already an axis or an argument");
            return Err(Diagnostic::new(&scale.span, message));
        }
        match &measure.peak {
            Some(peak) if measure.bytes.is_none() && measure.flops.is_none() => {
                Err(Diagnostic::new(&peak.span, "a peak needs `bytes` or `flops`"))
            }
            _ => Ok(()),
        }
    }
}

impl Case {
    /// `n=4096`: what this case has in common with those that it is ranked against. It is `None`
    /// if no [ranked axis](Scenario::ranked_axes) has a second value.
    pub fn work(&self, ranked_axes: &[bool]) -> Option<String> {
        let axes = self.scenario.axes.iter().enumerate();
        let (ranked, others): (Vec<_>, Vec<_>) = axes.partition(|(index, _)| ranked_axes[*index]);
        let part = |(index, axis): (usize, &Axis)| axis.id_part(&axis.values[self.position(index)]);
        let id: String = others.into_iter().map(part).collect();
        let has_rivals = ranked.iter().any(|(_, axis)| axis.values.len() > 1);
        has_rivals.then(|| id.trim_start_matches('/').to_owned())
    }
}
