//! A scenario's `[measure]` table, which says how `bench` times it.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Scenario;
use super::expr::Expr;
use super::recipe::{Recipe, Step};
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
}

impl Scenario {
    pub(super) fn check_measure(&self) -> Result<(), Diagnostic> {
        let recipe = &self.recipe;
        let measure = &self.recipe.measure;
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
}
