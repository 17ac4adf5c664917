//! The kernel that is being looked at, and the one that it is compared with.

use std::sync::Arc;

use itertools::Itertools;

use super::kernel_list::KernelList;
use super::scroll::{Motion, Scroll};
use super::source_view::SourceView;
use super::tab::Pane;
use crate::compile::kernel_name;
use crate::compile::{BuildError, Source, Target};
use crate::inspect::{self, Change, Inspection, Subject};
use crate::scenario::Case;
use crate::search::Filter;

/// The kernel to show, and the one to compare it with.
#[derive(Clone, Debug, PartialEq)]
pub struct InspectRequest {
    pub current: (Subject, Case),
    pub pinned: Option<(Subject, Case)>,
    /// Which of the case's kernels. A number past the last wraps round to the first.
    pub kernel: usize,
}

impl InspectRequest {
    pub fn source(&self) -> Option<&Source> {
        self.current.1.scenario.input.as_ref()?.source()
    }
}

/// All that the tab shows, made ready away from the interface's thread.
#[derive(Debug)]
pub struct Inspected {
    pub request: InspectRequest,
    pub kernel: Result<Inspection, BuildError>,
    pub kernel_count: usize,
    pub pinned: Option<Result<Inspection, BuildError>>,
    /// Empty unless there are two kernels to compare.
    pub changes: Vec<Change>,
    pub source: SourceView,
    /// Whether the instructions have yet to be linked to the source, which takes another compile.
    pub needs_links: bool,
}

type Kernels = Result<Vec<Inspection>, BuildError>;

impl Inspected {
    pub fn new(request: InspectRequest, current: Kernels, pinned: Option<Kernels>) -> Self {
        let pick = |kernels: Kernels| {
            let mut kernels = kernels?;
            let index = request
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
        let source = SourceView::new(request.source(), &[]);
        let needs_links = pinned.is_none()
            && !source.rows.is_empty()
            && kernel.as_ref().is_ok_and(|kernel| !kernel.instructions.is_empty());
        Self { request, kernel, kernel_count, pinned, changes, source, needs_links }
    }

    /// The number of rows in a pane of code. A compiler's error has none.
    pub fn len(&self, pane: Pane) -> usize {
        match (pane, &self.pinned) {
            (Pane::Source, _) => self.source.rows.len(),
            (_, Some(_)) => self.changes.len(),
            (_, None) => self.kernel.as_ref().map_or(0, |kernel| kernel.instructions.len()),
        }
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
            (Pane::Source, _) => self
                .source
                .rows
                .iter()
                .positions(|row| filter.matches(&row.text.to_string()))
                .collect(),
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

/// Where the user is in the instructions, or in the source.
#[derive(Default)]
pub struct CodePane {
    pub cursor: usize,
    pub scroll: Scroll,
}

impl CodePane {
    fn reveal(&mut self, row: usize) {
        self.cursor = row;
        self.scroll.reveal(row);
    }
}

#[derive(Default)]
pub struct Inspector {
    /// The compile-only targets that have been asked for.
    pub targets: Vec<Subject>,
    /// What to compile for. If it is `None`, that is the device under the grid's cursor.
    pub subject: Option<Subject>,
    /// The kernel to compare with. Its case matters only while both have the same subject;
    /// otherwise both sides show the case under the cursor.
    pub pin: Option<(Subject, Option<Case>)>,
    pub kernel: usize,
    pub shown: Option<Box<Inspected>>,
    pub is_waiting: bool,
    /// Whether the links between instructions and source are being worked out.
    pub is_linking: bool,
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
    pub instructions: CodePane,
    pub source: CodePane,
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

    pub fn request(&self, subject: Subject, case: Case) -> InspectRequest {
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

    /// Shows a kernel, with the cursors as near as possible to where they were.
    pub fn show(&mut self, inspected: Box<Inspected>, focus: Pane) {
        for pane in [Pane::Instructions, Pane::Source] {
            let code = self.code_pane(pane);
            code.cursor = code.cursor.min(inspected.len(pane).saturating_sub(1));
        }
        // With no instructions to follow, as on the host, the source opens at the kernel.
        if inspected.len(Pane::Instructions) == 0
            && self.source.cursor == 0
            && let Ok(kernel) = &inspected.kernel
        {
            let name = kernel_name::plain(&kernel.name).rsplit("::").next().unwrap_or_default();
            let declaration = Filter::new(&format!("__global__ {name}"));
            if let Some(row) = inspected.matches(Pane::Source, &declaration).first() {
                self.source.reveal(*row);
            }
        }
        self.is_waiting = false;
        self.shown = Some(inspected);
        self.find(focus);
    }

    /// Takes the links for `request`, unless the user has moved on to another kernel.
    pub fn link(&mut self, request: &InspectRequest, source: SourceView, focus: Pane) {
        self.is_linking = false;
        let Some(shown) = self.shown.as_mut().filter(|shown| shown.request == *request) else {
            return;
        };
        shown.source = source;
        shown.needs_links = false;
        self.source.cursor = self.source.cursor.min(shown.source.rows.len().saturating_sub(1));
        let pane = if focus == Pane::Source { focus } else { Pane::Instructions };
        let cursor = self.code_pane(pane).cursor;
        self.select(pane, cursor);
    }

    fn code_pane(&mut self, pane: Pane) -> &mut CodePane {
        if pane == Pane::Source { &mut self.source } else { &mut self.instructions }
    }

    pub fn move_cursor(&mut self, pane: Pane, motion: Motion) {
        let len = self.shown.as_ref().map_or(0, |shown| shown.len(pane));
        let code = self.code_pane(pane);
        if len == 0 {
            code.scroll.pan(motion);
        } else {
            let row = code.scroll.moved(code.cursor, motion, len);
            self.select(pane, row);
        }
    }

    /// Moves the cursor in one pane of code, and brings what that row is linked to into view in the other.
    pub fn select(&mut self, pane: Pane, row: usize) {
        self.code_pane(pane).cursor = row;
        let Some(source) = self.shown.as_ref().map(|shown| &shown.source) else { return };
        if pane != Pane::Source {
            if let Some(row) = source.row_near(row) {
                self.source.reveal(row);
            }
        } else if source.row_of(self.instructions.cursor) != Some(row)
            && let Some(first) = source.rows.get(row).and_then(|row| row.instructions.first())
        {
            self.instructions.reveal(*first);
        }
    }

    /// The row of source that is marked, together with its instructions.
    pub fn linked_row(&self, focus: Pane) -> Option<usize> {
        match focus {
            Pane::Source => Some(self.source.cursor),
            _ => self.shown.as_ref()?.source.row_of(self.instructions.cursor),
        }
    }

    /// Moves to the next instruction of the marked source line. Returns whether that has any.
    pub fn next_linked_instruction(&mut self, focus: Pane) -> bool {
        let row = self.linked_row(focus).and_then(|row| self.shown.as_ref()?.source.rows.get(row));
        let all = row.map_or(&[][..], |row| &row.instructions);
        let next = all.iter().find(|it| **it > self.instructions.cursor).or(all.first()).copied();
        next.inspect(|next| self.instructions.reveal(*next)).is_some()
    }

    /// Searches a pane again, and moves to the first match from the cursor on.
    pub fn find(&mut self, pane: Pane) {
        let pane = if pane == Pane::Source { pane } else { Pane::Instructions };
        let rows =
            self.shown.as_ref().map(|shown| shown.matches(pane, &self.search)).unwrap_or_default();
        let cursor = self.code_pane(pane).cursor;
        self.found_index = rows.partition_point(|row| *row < cursor);
        self.found = (!self.search.is_empty()).then_some((pane, rows));
        self.advance(0);
    }

    /// `2 of 5`: which match is the current one.
    pub fn matches(&self) -> String {
        match &self.found {
            Some((_, rows)) if !rows.is_empty() => {
                format!("{} of {}", self.found_index + 1, rows.len())
            }
            _ => "no match".into(),
        }
    }

    /// Moves forwards or backwards by some matches, wrapping round at the ends.
    pub fn advance(&mut self, by: isize) {
        let Some((pane, rows)) = self.found.as_ref().filter(|(_, rows)| !rows.is_empty()) else {
            return;
        };
        self.found_index = (self.found_index.cast_signed() + by)
            .rem_euclid(rows.len().cast_signed())
            .cast_unsigned();
        let (pane, row) = (*pane, rows[self.found_index]);
        self.code_pane(pane).reveal(row);
        self.select(pane, row);
    }
}
