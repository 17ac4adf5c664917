//! The kernels of a built file, for picking one to inspect.

use std::io;
use std::sync::Arc;

use itertools::Itertools;

use super::scroll::Scroll;
use crate::compile::{BuiltKernel, Target};
use crate::inspect::Contents;
use crate::scenario::{Case, Scenario};
use crate::search::Filter;

#[derive(Debug)]
pub struct KernelList {
    pub scenario: Arc<Scenario>,
    pub contents: io::Result<Contents>,
    /// The kernels that the filter lets through, as indices.
    pub rows: Vec<usize>,
    pub cursor: usize,
    pub scroll: Scroll,
    /// The case that stands for the kernel under the cursor.
    pub case: Option<Case>,
}

impl KernelList {
    /// Slow for a large library, so not for the interface's thread.
    pub fn read(scenario: Arc<Scenario>, target: Target) -> Self {
        let binary = scenario.bare_binary().ok_or(io::ErrorKind::InvalidInput.into());
        let contents = binary.and_then(|binary| Contents::read(binary, &[target]));
        Self {
            scenario,
            contents,
            rows: Vec::new(),
            cursor: 0,
            scroll: Scroll::default(),
            case: None,
        }
    }

    pub fn kernels(&self) -> &[BuiltKernel] {
        self.contents.as_ref().map_or(&[], |contents| &contents.kernels)
    }

    pub fn current(&self) -> Option<&BuiltKernel> {
        self.rows.get(self.cursor).map(|index| &self.kernels()[*index])
    }

    /// Lists what `filter` finds, with the cursor on `symbol` if that is among it.
    pub fn narrow(&mut self, filter: &Filter, symbol: Option<&str>) {
        let finds = |it: &BuiltKernel| filter.matches(&it.name) || filter.text() == it.symbol;
        self.rows = self.kernels().iter().positions(finds).collect();
        let is_kept = |index: &usize| Some(self.kernels()[*index].symbol.as_str()) == symbol;
        self.select(self.rows.iter().position(is_kept).unwrap_or(0));
    }

    pub fn select(&mut self, row: usize) {
        self.cursor = row.checked_rem(self.rows.len()).unwrap_or(0);
        self.case = self.current().map(|kernel| self.scenario.built_kernel(kernel));
    }
}
