//! Moving the focus and the cursors.

use crate::tui::state::{App, CauseList, CellId, GridStyle, Motion, Pane, Tab};

impl App {
    pub(super) fn focus(&mut self, pane: Pane) {
        self.focus[self.tab as usize] = pane;
    }

    pub(super) fn move_focus(&mut self, by: isize) {
        let panes = self.panes();
        let current = panes.iter().position(|pane| *pane == self.pane()).unwrap_or(0);
        self.focus(panes[(current + panes.len()).saturating_add_signed(by) % panes.len()]);
    }

    /// Clears the first of the filter, a pin and the marks that is set, or else steps back a pane.
    pub(super) fn back(&mut self) {
        match self.tab {
            _ if !self.filter_text().is_empty() => self.set_filter(""),
            Tab::Devices if self.device_list.pinned.is_some() => self.pin(),
            Tab::Kernel if self.inspector.pin.is_some() => self.pin(),
            Tab::History if self.history.pinned.is_some() => self.pin(),
            Tab::Measure if self.measurements.has_pin() => self.pin_times(),
            Tab::Kernel => self.tab = Tab::Scenarios,
            Tab::Scenarios if self.has_marks() => {
                for sheet in &mut self.scenarios.sheets {
                    sheet.clear_marks();
                }
            }
            Tab::Scenarios if self.scenarios.failures_only => self.toggle_failures(),
            Tab::Scenarios if self.pane() == Pane::Causes => self.toggle_causes(),
            _ if self.pane() != self.panes()[0] => self.move_focus(-1),
            _ => {}
        }
    }

    pub(super) fn move_cursor(&mut self, pane: Pane, motion: Motion) {
        let (device_list, scenarios) = (&self.device_list, &mut self.scenarios);
        let index = match pane {
            Pane::Devices => device_list.list.moved(
                device_list
                    .listed()
                    .iter()
                    .position(|place| *place == device_list.cursor)
                    .unwrap_or(0),
                motion,
                device_list.members.len(),
            ),
            Pane::Properties => {
                device_list.table.moved(device_list.row, motion, device_list.rows.len())
            }
            Pane::Scenarios => {
                scenarios.list.moved(scenarios.cursor, motion, scenarios.entries.len())
            }
            Pane::Grid if let Some(picker) = &self.picker => {
                picker.scroll.moved(picker.cursor, motion, picker.kernels().len())
            }
            Pane::Grid => {
                return scenarios
                    .with_grid(|grid, shows| grid.move_cursor(motion, shows))
                    .unwrap_or_default();
            }
            Pane::Causes => scenarios.causes.as_ref().map_or(0, |causes| {
                causes.scroll.moved(causes.cursor, motion, causes.groups.len())
            }),
            Pane::Runs => {
                self.history.list.moved(self.history.cursor, motion, self.history.runs.len())
            }
            Pane::Timed => {
                let (measurements, count) = (&self.measurements, self.measure_entries().len());
                measurements.list.moved(measurements.cursor, motion, count)
            }
            Pane::Chart => return self.measurements.chart.pan(motion),
            Pane::Report => return self.history.detail.pan(motion),
            Pane::Result => return scenarios.detail.pan(motion),
            Pane::Kernels => {
                let list = self.inspector.list.as_ref();
                list.map_or(0, |list| list.scroll.moved(list.cursor, motion, list.rows.len()))
            }
            Pane::Targets => return self.inspector.targets_scroll.pan(motion),
            Pane::Facts => return self.inspector.facts.pan(motion),
            Pane::Instructions | Pane::Source => return self.inspector.move_cursor(pane, motion),
        };
        self.select(pane, index);
    }

    pub(super) fn select(&mut self, pane: Pane, index: usize) {
        match pane {
            Pane::Devices => {
                self.device_list.cursor =
                    self.device_list.listed().get(index).copied().unwrap_or(0);
                self.device_list.refresh();
            }
            Pane::Properties => self.device_list.row = index,
            Pane::Scenarios => self.scenarios.select(index),
            Pane::Causes => self.scenarios.select_example(index, 0),
            Pane::Instructions | Pane::Source => self.inspector.select(pane, index),
            Pane::Runs => self.history.cursor = index,
            Pane::Timed => {
                self.measurements.cursor = index;
                self.measurements.chart.jump(0);
            }
            Pane::Grid if let Some(picker) = &mut self.picker => {
                picker.select(index);
                self.scenarios.detail.jump(0);
            }
            Pane::Kernels => {
                if let Some(list) = &mut self.inspector.list {
                    list.select(index);
                }
            }
            _ => {}
        }
    }

    /// Moves along the grid's row or through a cause's cases, and otherwise to the next pane.
    pub(super) fn sideways(&mut self, rightwards: bool) {
        let panes = self.panes();
        match (self.pane(), rightwards) {
            (Pane::Causes, _) if let Some(causes) = &self.scenarios.causes => {
                let example = causes.example.cast_signed() + if rightwards { 1 } else { -1 };
                self.scenarios.select_example(causes.cursor, example);
            }
            (Pane::Grid, _)
                if self
                    .scenarios
                    .with_grid(|grid, shows| grid.move_sideways(rightwards, shows))
                    == Some(true) => {}
            (Pane::Grid, true) => {}
            (pane, true) if Some(&pane) != panes.last() => self.move_focus(1),
            (pane, false) if pane != panes[0] => self.move_focus(-1),
            _ => {}
        }
    }

    /// Moves to the next or the previous scenario, cause or kernel.
    pub(super) fn neighbour(&mut self, forwards: bool) {
        let motion = if forwards { Motion::Down } else { Motion::Up };
        if self.tab != Tab::Kernel {
            let pane = if self.scenarios.causes.is_some() { Pane::Causes } else { Pane::Scenarios };
            return self.move_cursor(pane, motion);
        }
        if self.built_file().is_some() {
            return self.move_cursor(Pane::Kernels, motion);
        }
        if let Some(picker) = &self.picker {
            let count = picker.kernels().len();
            let next = if forwards { picker.cursor + 1 } else { picker.cursor + count - 1 };
            return self.select(Pane::Grid, next % count);
        }
        // Cases that differ only in their data have the same kernel, and are passed over.
        let Some(((sheet, case), subject)) =
            self.scenarios.sheet().zip(self.scenarios.case()).zip(self.subject())
        else {
            return;
        };
        let code =
            |index| sheet.scenario.case(index).unit(&subject.info, subject.info.backend).ok();
        let (own, count, cursor) =
            (code(case.index), sheet.scenario.case_count(), sheet.grid.cursor);
        let others = (1..count.min(4096))
            .map(|by| if forwards { case.index + by } else { case.index + count - by } % count);
        match others
            .filter(|case| sheet.shows(CellId { case: *case, ..cursor }, self.scenarios.statuses()))
            .find(|case| code(*case) != own)
        {
            Some(case) => {
                // The list of causes would pull the cursor back from a case that passed.
                self.scenarios.causes = None;
                self.scenarios.with_grid(|grid, _| grid.cursor.case = case);
                self.scenarios.is_arranged = false;
            }
            None => self.show_notice("the other cases have the same kernel"),
        }
    }

    pub(super) fn go_to_problem(&mut self, forwards: bool) {
        if !self.scenarios.go_to_problem(forwards) {
            self.show_notice("no listed case has failed or shown a quirk");
        } else if self.pane() == Pane::Scenarios {
            self.focus(Pane::Grid);
        }
    }

    pub(super) fn toggle_failures(&mut self) {
        self.scenarios.failures_only ^= true;
        self.scenarios.is_arranged = false;
    }

    pub(super) fn toggle_map(&mut self) {
        let scenarios = &mut self.scenarios;
        let was_map = scenarios.causes.take().is_none() && scenarios.style == GridStyle::Map;
        scenarios.style = if was_map { GridStyle::Table } else { GridStyle::Map };
        scenarios.is_arranged = false;
        self.focus(Pane::Grid);
    }

    /// The grid comes back with its cursor on the case that was shown for the cause.
    pub(super) fn toggle_causes(&mut self) {
        self.scenarios.causes = self.scenarios.causes.take().xor(Some(CauseList::default()));
        self.scenarios.is_arranged = false;
        self.focus(Pane::Grid);
    }
}
