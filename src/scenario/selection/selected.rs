//! The cases that were chosen from one scenario.

use std::sync::Arc;

use crate::scenario::{Case, Scenario};

/// Some of one scenario's cases.
#[derive(Clone, Debug)]
pub struct Selected {
    pub scenario: Arc<Scenario>,
    /// Whether each case is selected, by its index.
    pub chosen: Vec<bool>,
}

impl Selected {
    pub fn all(scenario: Arc<Scenario>) -> Self {
        Self { chosen: scenario.cases().map(|case| !case.is_omitted(None)).collect(), scenario }
    }

    /// Drops the cases that the scenario omits when there are this many GPUs.
    pub fn fit_to(&mut self, gpus: usize) {
        if self.scenario.omit.as_ref().is_some_and(|omit| omit.mentions("gpus")) {
            for case in self.scenario.cases() {
                self.chosen[case.index] &= !case.is_omitted(Some(gpus));
            }
        }
    }

    pub fn cases(&self) -> impl Iterator<Item = Case> {
        self.scenario.cases().filter(|case| self.chosen[case.index])
    }
}
