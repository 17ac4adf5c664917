//! What each key's command does.

use itertools::Itertools;

use crate::engine::RunOptions;
use crate::present::styled::{Line, Tone};
use crate::scenario::Origin;
use crate::tui::keys::Command;
use crate::tui::message::{Effect, Task};
use crate::tui::state::{App, CellId, Mode, Motion, Pane, Prompt, RunScope, Scroll, Tab, Trigger};

impl App {
    pub(super) fn perform(&mut self, command: Command) -> Vec<Effect> {
        let options = self.runs.options;
        match command {
            Command::Quit => return vec![Effect::Quit],
            Command::Suspend => return vec![Effect::Suspend],
            Command::Help => self.mode = Mode::Help(Scroll::default()),
            Command::Show(tab) => self.tab = tab,
            Command::NextPane => self.move_focus(1),
            Command::PreviousPane => self.move_focus(-1),
            Command::Back => self.back(),
            Command::Move(motion) => self.move_cursor(self.pane(), motion),
            Command::Left => self.sideways(false),
            Command::Right => self.sideways(true),
            Command::Next => self.neighbour(true),
            Command::Previous => self.neighbour(false),
            Command::Filter => self.ask(Prompt::Filter, self.filter_text().to_owned()),
            Command::Failures => {
                (self.scenarios.failures_only, self.scenarios.is_arranged) =
                    (!self.scenarios.failures_only, false)
            }

            Command::Enter | Command::Rerun if self.is_picking() => self.ask_scenario_name(),
            Command::RunAll if self.is_picking() && self.scenarios.sheets.len() == 1 => {
                self.ask_scenario_name();
            }
            Command::RunAll => return self.run(RunScope::Listed, options, Trigger::Asked),
            Command::Enter => return self.enter(),
            Command::Rerun => return self.run(RunScope::Cursor, options, Trigger::Asked),
            Command::RerunFresh => return self.rerun(RunOptions { isolate: true, ..options }),
            Command::RepeatUntilFailure => {
                return self.rerun(RunOptions { repeat: u32::MAX, until_failure: true, ..options });
            }
            Command::Repeat => self.ask(Prompt::Repeats, String::new()),
            Command::Cancel => return self.cancel(),

            Command::Mark if self.tab == Tab::Devices => self.toggle_device(),
            Command::Mark | Command::MarkRow | Command::MarkColumn => self.mark(command),
            Command::NextColumnAxis | Command::NextRowAxis => {
                self.scenarios.with_grid(|grid, _| {
                    if command == Command::NextRowAxis {
                        grid.next_row_axis()
                    } else {
                        grid.next_column_axis()
                    }
                });
                self.scenarios.is_arranged = false;
            }
            Command::SetValue => self.ask(Prompt::Value, String::new()),
            Command::NextDevice if self.tab == Tab::Kernel => self.next_subject(),
            Command::NextDevice => self.fleet.cycle(),
            Command::AddTarget => self.ask(Prompt::Target, String::new()),
            Command::NextKernel if self.built_file().is_some() || self.picker.is_some() => {
                self.neighbour(true)
            }
            Command::NextKernel => self.inspector.kernel += 1,
            Command::Zoom => self.inspector.is_zoomed ^= true,
            Command::Pin => self.pin(),
            Command::NextMatch => self.inspector.advance(1),
            Command::PreviousMatch => self.inspector.advance(-1),
            Command::EditFinding => return self.edit_finding(),
            Command::EditKernel | Command::EditScenario => {
                return self.edit(command == Command::EditKernel);
            }
            Command::CopyReport => return self.copy_report(),
            Command::CopyRerun => return self.copy_command(),
        }
        Vec::new()
    }

    pub(super) fn focus(&mut self, pane: Pane) {
        self.focus[self.tab as usize] = pane;
    }

    fn move_focus(&mut self, by: isize) {
        let panes = self.panes();
        let current = panes.iter().position(|pane| *pane == self.pane()).unwrap_or(0);
        self.focus(panes[(current + panes.len()).saturating_add_signed(by) % panes.len()]);
    }

    /// Undoes the most recent kind of narrowing first.
    fn back(&mut self) {
        match self.tab {
            _ if !self.filter_text().is_empty() => self.set_filter(""),
            Tab::Devices if self.fleet.pinned.is_some() => self.pin(),
            Tab::Kernel if self.inspector.pin.is_some() => self.pin(),
            Tab::History if self.archive.pinned.is_some() => self.pin(),
            Tab::Kernel => self.tab = Tab::Scenarios,
            Tab::Scenarios if self.has_marks() => {
                self.scenarios.sheets.iter_mut().for_each(|sheet| sheet.clear_marks())
            }
            Tab::Scenarios if self.scenarios.failures_only => drop(self.perform(Command::Failures)),
            _ if self.pane() != self.panes()[0] => self.move_focus(-1),
            _ => {}
        }
    }

    pub(super) fn move_cursor(&mut self, pane: Pane, motion: Motion) {
        let (fleet, scenarios) = (&self.fleet, &mut self.scenarios);
        let index = match pane {
            Pane::Devices => fleet.list.moved(
                fleet.listed().iter().position(|place| *place == fleet.cursor).unwrap_or(0),
                motion,
                fleet.members.len(),
            ),
            Pane::Properties => fleet.table.moved(fleet.row, motion, fleet.rows.len()),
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
            Pane::Runs => {
                self.archive.list.moved(self.archive.cursor, motion, self.archive.runs.len())
            }
            Pane::Report => return self.archive.detail.pan(motion),
            Pane::Result => return scenarios.detail.pan(motion),
            Pane::Kernels => {
                let list = self.inspector.list.as_ref();
                list.map_or(0, |list| list.scroll.moved(list.cursor, motion, list.rows.len()))
            }
            Pane::Targets | Pane::Facts | Pane::Instructions | Pane::Source => {
                return self.inspector.scroll(pane).pan(motion);
            }
        };
        self.select(pane, index);
    }

    pub(super) fn select(&mut self, pane: Pane, index: usize) {
        match pane {
            Pane::Devices => {
                self.fleet.cursor = self.fleet.listed().get(index).copied().unwrap_or(0);
                self.fleet.refresh();
            }
            Pane::Properties => self.fleet.row = index,
            Pane::Scenarios => self.scenarios.select(index),
            Pane::Runs => self.archive.cursor = index,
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

    /// Along the grid's row, and from pane to pane where that ends.
    fn sideways(&mut self, rightwards: bool) {
        let panes = self.panes();
        match (self.pane(), rightwards) {
            (Pane::Grid, _)
                if self.scenarios.with_grid(|grid, shows| grid.step(rightwards, shows))
                    == Some(true) => {}
            (Pane::Grid, true) => {}
            (pane, true) if Some(&pane) != panes.last() => self.move_focus(1),
            (pane, false) if pane != panes[0] => self.move_focus(-1),
            _ => {}
        }
    }

    fn neighbour(&mut self, forwards: bool) {
        let motion = if forwards { Motion::Down } else { Motion::Up };
        if self.tab != Tab::Kernel {
            return self.move_cursor(Pane::Scenarios, motion);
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
            .filter(|case| {
                sheet.shows(CellId { case: *case, ..cursor }, self.scenarios.failures_only)
            })
            .find(|case| code(*case) != own)
        {
            Some(case) => {
                self.scenarios.with_grid(|grid, _| grid.cursor.case = case);
                self.scenarios.is_arranged = false;
            }
            None => self.show_notice("the other cases have the same kernel"),
        }
    }

    fn enter(&mut self) -> Vec<Effect> {
        if self.tab == Tab::History {
            return self.with_kept_run(Task::OpenReport);
        }
        if self.tab == Tab::Devices {
            let chosen = self
                .fleet
                .members
                .get(self.fleet.cursor)
                .filter(|member| member.is_here())
                .map(|member| member.info.id);
            if chosen.is_some() {
                self.fleet.use_only(|id| Some(id) == chosen);
            }
            self.tab = Tab::Scenarios;
            return self.start_waiting();
        }
        let Some(sheet) = self
            .scenarios
            .current()
            .filter(|_| self.pane() == Pane::Scenarios && !self.has_marks())
        else {
            return self.rerun(self.runs.options);
        };
        self.focus(Pane::Grid);
        self.run(RunScope::Sheet(sheet), self.runs.options, Trigger::Asked)
    }

    fn toggle_device(&mut self) {
        if let Some(member) = self.fleet.members.get_mut(self.fleet.cursor) {
            member.in_use = !member.in_use;
            self.fleet.is_ready = true;
        }
    }

    pub(super) fn has_marks(&self) -> bool {
        self.scenarios.sheets.iter().any(|sheet| sheet.marks > 0)
    }

    /// Marks the cells, or unmarks them if they all are marked.
    fn mark(&mut self, command: Command) {
        let (pane, scenarios) = (self.pane(), &mut self.scenarios);
        let Some(sheet) = scenarios
            .current()
            .filter(|_| !scenarios.devices.is_empty())
            .map(|index| &mut scenarios.sheets[index])
        else {
            return;
        };
        let mut cell_ids = match command {
            Command::MarkRow => sheet.grid.row_cell_ids(),
            Command::MarkColumn => sheet.grid.column_cell_ids(),
            _ if pane == Pane::Scenarios => {
                sheet.cell_ids(&scenarios.devices, scenarios.failures_only).collect()
            }
            _ => vec![sheet.grid.cursor],
        };
        cell_ids.retain(|cell_id| sheet.shows(*cell_id, scenarios.failures_only));
        let marked = !cell_ids.iter().all(|cell_id| sheet.cell(*cell_id).marked);
        cell_ids.into_iter().for_each(|cell_id| sheet.change(cell_id, |cell| cell.marked = marked));
    }

    fn next_subject(&mut self) {
        let devices =
            self.fleet.listed().into_iter().map(|place| self.fleet.members[place].subject());
        let (subjects, current) =
            (self.inspector.targets.iter().cloned().chain(devices).collect_vec(), self.subject());
        let next = subjects
            .iter()
            .skip_while(|subject| Some(*subject) != current.as_ref())
            .nth(1)
            .or(subjects.first());
        self.inspector.subject = next.cloned();
    }

    fn pin(&mut self) {
        if self.tab == Tab::Devices {
            self.fleet.pinned = self.fleet.pinned.xor(Some(self.fleet.cursor));
            self.fleet.refresh();
            // The next move must reach another device, even from among the properties.
            self.focus[Tab::Devices as usize] = Pane::Devices;
            self.notice = self.fleet.pinned.map(|_| {
                Line::of(Tone::Accent, "pinned; move to another device to see how it differs")
            });
        } else if self.tab == Tab::History {
            self.archive.pinned = self.archive.pinned.take().xor(self.archive.path().cloned());
            self.notice = self.archive.pinned.as_ref().map(|_| {
                Line::of(Tone::Accent, "pinned; move to another run to see what it changed")
            });
        } else {
            self.inspector.pin = self
                .inspector
                .pin
                .take()
                .xor(self.subject().map(|subject| (subject, self.inspected_case())));
            self.notice = self.inspector.pin.as_ref().map(|_| {
                Line::of(
                    Tone::Accent,
                    "pinned; ] compares another case, d another device, t another target",
                )
            });
        }
    }

    /// Terminals may ignore the request without a word, so the text is shown too.
    fn copy_command(&mut self) -> Vec<Effect> {
        let device = self
            .scenarios
            .sheet()
            .and_then(|sheet| self.fleet.members.get(sheet.grid.cursor.device));
        let Some(command) = self
            .scenarios
            .case()
            .filter(|case| case.scenario.origin != Origin::Recorded)
            .zip(device)
            .map(|(case, device)| case.command(device.info.id))
        else {
            return Vec::new();
        };
        self.notice = Some(Line::of(Tone::Accent, "copied: ").and(Tone::Plain, &command));
        vec![Effect::Copy(command)]
    }
}
