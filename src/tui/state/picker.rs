//! The kernels of a source that has no scenario, for picking one to inspect or to run.

use std::sync::Arc;

use super::scroll::Scroll;
use crate::compile::SourceKernel;
use crate::scenario::{Case, Scenario};

pub struct Picker {
    pub scenario: Arc<Scenario>,
    pub cursor: usize,
    pub scroll: Scroll,
    /// The case that stands for the kernel under the cursor.
    pub case: Case,
    /// The scenario that would be written for that kernel.
    pub draft: String,
}

impl Picker {
    /// `None` unless the scenario stands for a source alone. The cursor stays where it was in
    /// `before`, if that has the same kernel.
    pub fn new(scenario: &Arc<Scenario>, before: Option<&Self>) -> Option<Self> {
        let kernels = &scenario.bare.as_ref()?.kernels;
        let name = before.map(|before| &before.kernel().name);
        let cursor = kernels.iter().position(|kernel| Some(&kernel.name) == name);
        Self::at(scenario, cursor.unwrap_or(0))
    }

    fn at(scenario: &Arc<Scenario>, cursor: usize) -> Option<Self> {
        let kernel = scenario.bare.as_ref()?.kernels.get(cursor)?;
        Some(Self {
            scenario: Arc::clone(scenario),
            cursor,
            scroll: Scroll::default(),
            case: scenario.case_for_kernel(&kernel.name),
            draft: scenario.draft(kernel),
        })
    }

    pub fn kernels(&self) -> &[SourceKernel] {
        self.scenario.bare.as_ref().map_or(&[], |bare| &bare.kernels)
    }

    pub fn kernel(&self) -> &SourceKernel {
        &self.kernels()[self.cursor]
    }

    pub fn select(&mut self, cursor: usize) {
        if let Some(moved) = Self::at(&self.scenario, cursor).filter(|_| cursor != self.cursor) {
            *self = Self { scroll: self.scroll.clone(), ..moved };
        }
    }
}
