//! A scenario's `[measure]` table, which says how `bench` times it.

use serde::{Deserialize, Serialize};

use super::{Recipe, Step};
use crate::document::Span;
use crate::scenario::expr::Expr;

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
