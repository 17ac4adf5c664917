//! The kernel that is being looked at, and the one that it is compared with.

use std::sync::Arc;

use itertools::Itertools;

use super::kernel_list::KernelList;
use super::scroll::Scroll;
use super::tab::Pane;
use crate::compile::{BuildError, Target};
use crate::inspect::{self, Change, Inspection, Subject};
use crate::present::highlight;
use crate::present::styled::Line;
use crate::scenario::Case;
use crate::search::Filter;

#[derive(Clone, Debug, PartialEq)]
pub struct InspectRequest {
    pub current: (Subject, Case),
    pub pinned: Option<(Subject, Case)>,
    /// Which of the case's kernels, counting round.
    pub kernel: usize,
}

/// All that the tab shows, made ready away from the interface's thread.
#[derive(Debug)]
pub struct Inspected {
    pub wanted: InspectRequest,
    pub kernel: Result<Inspection, BuildError>,
    pub kernel_count: usize,
    pub pinned: Option<Result<Inspection, BuildError>>,
    /// Empty unless there are two kernels to compare.
    pub changes: Vec<Change>,
    pub source: Vec<Line>,
}

type Kernels = Result<Vec<Inspection>, BuildError>;

impl Inspected {
    pub fn new(wanted: InspectRequest, current: Kernels, pinned: Option<Kernels>) -> Self {
        let pick = |kernels: Kernels| {
            let mut kernels = kernels?;
            let index = wanted
                .kernel
                .checked_rem(kernels.len())
                .ok_or_else(|| BuildError::Toolchain("there is no kernel in this code".into()))?;
            Ok(kernels.swap_remove(index))
        };
        let kernel_count = current.as_ref().map_or(0, Vec::len);
        let (kernel, pinned) = (pick(current), pinned.map(pick));
        let changes = match (&pinned, &kernel) {
            (Some(Ok(old)), Ok(new)) => inspect::diff(&old.instructions, &new.instructions),
            _ => Vec::new(),
        };
        let source = wanted
            .current
            .1
            .scenario
            .input
            .as_ref()
            .and_then(|input| input.source())
            .map(|source| highlight::source(&source.main));
        Self { wanted, kernel, kernel_count, pinned, changes, source: source.unwrap_or_default() }
    }

    /// The two kernels, if there is a comparison.
    pub fn pair(&self) -> Option<(&Inspection, &Inspection)> {
        self.pinned.as_ref()?.as_ref().ok().zip(self.kernel.as_ref().ok())
    }

    /// The rows of a pane that the filter finds.
    fn matches(&self, pane: Pane, filter: &Filter) -> Vec<usize> {
        let finds = |lines: &[String], index: Option<usize>| {
            index.is_some_and(|index| filter.matches(&lines[index]))
        };
        match (pane, self.pair()) {
            _ if filter.is_empty() => Vec::new(),
            (Pane::Source, _) => {
                self.source.iter().positions(|line| filter.matches(&line.to_string())).collect()
            }
            (_, Some((old, new))) => self
                .changes
                .iter()
                .map(|change| change.sides())
                .positions(|(a, b)| finds(&old.instructions, a) || finds(&new.instructions, b))
                .collect(),
            (_, None) => self
                .kernel
                .iter()
                .flat_map(|kernel| &kernel.instructions)
                .positions(|line| filter.matches(line))
                .collect(),
        }
    }
}

#[derive(Default)]
pub struct Inspector {
    /// The compile-only targets that have been asked for.
    pub targets: Vec<Subject>,
    /// Without one, the device under the grid's cursor.
    pub subject: Option<Subject>,
    /// A pin on another subject follows the cursor from case to case, and so needs no case of its own.
    pub pin: Option<(Subject, Option<Case>)>,
    pub kernel: usize,
    pub shown: Option<Box<Inspected>>,
    pub is_waiting: bool,
    /// Whether the pane with the focus is the only one in view.
    pub is_zoomed: bool,

    /// The kernels of the built file that was last looked at.
    pub list: Option<Box<KernelList>>,
    pub kernel_filter: Filter,
    pub targets_scroll: Scroll,

    pub search: Filter,
    /// The pane that was searched, and the rows found in it.
    pub found: Option<(Pane, Vec<usize>)>,
    pub found_index: usize,
    pub facts: Scroll,
    pub instructions: Scroll,
    pub source: Scroll,
}

impl Inspector {
    /// Two targets start out side by side.
    pub fn new(targets: &[Target], kernel_search: &str) -> Self {
        let targets: Vec<_> = targets.iter().map(Subject::target).collect();
        let pin = (targets.len() == 2).then(|| (targets[0].clone(), None));
        Self {
            subject: targets.get(usize::from(pin.is_some())).cloned(),
            kernel_filter: Filter::new(kernel_search),
            pin,
            targets,
            ..Self::default()
        }
    }

    pub fn wanted(&self, subject: Subject, case: Case) -> InspectRequest {
        let pinned = self.pin.as_ref().and_then(|(pinned, pinned_case)| match pinned_case {
            _ if *pinned != subject => Some((pinned.clone(), case.clone())),
            Some(other)
                if other.id() != case.id()
                    || other.kernels() != case.kernels()
                    || !Arc::ptr_eq(&other.scenario.recipe, &case.scenario.recipe) =>
            {
                Some((pinned.clone(), other.clone()))
            }
            _ => None,
        });
        InspectRequest { current: (subject, case), pinned, kernel: self.kernel }
    }

    /// Applies the filter to `list`, or else to the present one. The cursor stays on its kernel.
    pub fn arrange_list(&mut self, list: Option<Box<KernelList>>) {
        let symbol = self.list.as_ref().and_then(|list| Some(list.current()?.symbol.clone()));
        self.list = list.or(self.list.take());
        if let Some(list) = &mut self.list {
            list.narrow(&self.kernel_filter, symbol.as_deref());
        }
    }

    pub fn scroll(&mut self, pane: Pane) -> &mut Scroll {
        match pane {
            Pane::Facts => &mut self.facts,
            Pane::Targets => &mut self.targets_scroll,
            Pane::Source => &mut self.source,
            _ => &mut self.instructions,
        }
    }

    /// Searches a pane again, and shows the first match from where it stands.
    pub fn find(&mut self, pane: Pane) {
        let pane = if pane == Pane::Source { pane } else { Pane::Instructions };
        let rows =
            self.shown.as_ref().map(|shown| shown.matches(pane, &self.search)).unwrap_or_default();
        let top = self.scroll(pane).offset();
        self.found_index = rows.partition_point(|row| *row < top);
        self.found = (!self.search.is_empty()).then_some((pane, rows));
        self.advance(0);
    }

    /// Where the search stands.
    pub fn matches(&self) -> String {
        match &self.found {
            Some((_, rows)) if !rows.is_empty() => {
                format!("{} of {}", self.found_index + 1, rows.len())
            }
            _ => "no match".into(),
        }
    }

    /// Moves on by some matches, round the end.
    pub fn advance(&mut self, by: isize) {
        const CONTEXT: usize = 3;
        let Some((pane, rows)) = self.found.as_ref().filter(|(_, rows)| !rows.is_empty()) else {
            return;
        };
        self.found_index = (self.found_index.cast_signed() + by)
            .rem_euclid(rows.len().cast_signed())
            .cast_unsigned();
        let (pane, row) = (*pane, rows[self.found_index]);
        self.scroll(pane).jump(row.saturating_sub(CONTEXT));
    }
}
