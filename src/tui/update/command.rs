//! What each key's command does.

use itertools::Itertools;

use crate::engine::RunOptions;
use crate::present::styled::{Line, Tone};
use crate::scenario::Origin;
use crate::tui::keys::Command;
use crate::tui::message::{Effect, Task};
use crate::tui::state::{App, Cause, Mode, Motion, Pane, Question, Scope, Scroll, Spot, Tab};

impl App {
    pub(super) fn obey(&mut self, command: Command) -> Vec<Effect> {
        let options = self.runs.options;
        match command {
            Command::Quit => return vec![Effect::Quit],
            Command::Suspend => return vec![Effect::Suspend],
            Command::Help => self.mode = Mode::Help(Scroll::default()),
            Command::Show(tab) => self.tab = tab,
            Command::NextPane => self.turn_focus(1),
            Command::PreviousPane => self.turn_focus(-1),
            Command::Back => self.back(),
            Command::Move(motion) => self.travel(self.pane(), motion),
            Command::Left => self.sideways(false),
            Command::Right => self.sideways(true),
            Command::Next => self.neighbour(true),
            Command::Previous => self.neighbour(false),
            Command::Filter => self.ask(Question::Filter, self.filter_text().to_owned()),
            Command::Failures => {
                (self.board.failures_only, self.board.is_arranged) =
                    (!self.board.failures_only, false)
            }

            Command::Enter | Command::Rerun if self.is_picking() => self.ask_scenario_name(),
            Command::RunAll if self.is_picking() && self.board.sheets.len() == 1 => {
                self.ask_scenario_name();
            }
            Command::RunAll => return self.run(Scope::Listed, options, Cause::Asked),
            Command::Enter => return self.enter(),
            Command::Rerun => return self.run(Scope::Cursor, options, Cause::Asked),
            Command::RerunFresh => return self.rerun(RunOptions { isolate: true, ..options }),
            Command::RepeatUntilFailure => {
                return self.rerun(RunOptions { repeat: u32::MAX, until_failure: true, ..options });
            }
            Command::Repeat => self.ask(Question::Repeats, String::new()),
            Command::Cancel => return self.cancel(),

            Command::Mark if self.tab == Tab::Devices => self.toggle_device(),
            Command::Mark | Command::MarkRow | Command::MarkColumn => self.mark(command),
            Command::TurnColumns | Command::TurnRows => {
                self.board.with_grid(|grid, _| {
                    if command == Command::TurnRows {
                        grid.turn_rows()
                    } else {
                        grid.turn_columns()
                    }
                });
                self.board.is_arranged = false;
            }
            Command::SetValue => self.ask(Question::Value, String::new()),
            Command::NextDevice if self.tab == Tab::Kernel => self.next_subject(),
            Command::NextDevice => self.fleet.cycle(),
            Command::AddTarget => self.ask(Question::Target, String::new()),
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

    fn turn_focus(&mut self, by: isize) {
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
                self.board.sheets.iter_mut().for_each(|sheet| sheet.clear_marks())
            }
            Tab::Scenarios if self.board.failures_only => drop(self.obey(Command::Failures)),
            _ if self.pane() != self.panes()[0] => self.turn_focus(-1),
            _ => {}
        }
    }

    pub(super) fn travel(&mut self, pane: Pane, motion: Motion) {
        let (fleet, board) = (&self.fleet, &mut self.board);
        let index = match pane {
            Pane::Devices => fleet.list.moved(
                fleet.listed().iter().position(|place| *place == fleet.cursor).unwrap_or(0),
                motion,
                fleet.members.len(),
            ),
            Pane::Properties => fleet.table.moved(fleet.row, motion, fleet.rows.len()),
            Pane::Scenarios => board.list.moved(board.cursor, motion, board.entries.len()),
            Pane::Grid if let Some(picker) = &self.picker => {
                picker.scroll.moved(picker.cursor, motion, picker.kernels().len())
            }
            Pane::Grid => {
                return board
                    .with_grid(|grid, shows| grid.travel(motion, shows))
                    .unwrap_or_default();
            }
            Pane::Runs => {
                self.archive.list.moved(self.archive.cursor, motion, self.archive.runs.len())
            }
            Pane::Report => return self.archive.detail.pan(motion),
            Pane::Result => return board.detail.pan(motion),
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
            Pane::Scenarios => self.board.select(index),
            Pane::Runs => self.archive.cursor = index,
            Pane::Grid if let Some(picker) = &mut self.picker => {
                picker.select(index);
                self.board.detail.jump(0);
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
                if self.board.with_grid(|grid, shows| grid.step(rightwards, shows))
                    == Some(true) => {}
            (Pane::Grid, true) => {}
            (pane, true) if Some(&pane) != panes.last() => self.turn_focus(1),
            (pane, false) if pane != panes[0] => self.turn_focus(-1),
            _ => {}
        }
    }

    fn neighbour(&mut self, forwards: bool) {
        let motion = if forwards { Motion::Down } else { Motion::Up };
        if self.tab != Tab::Kernel {
            return self.travel(Pane::Scenarios, motion);
        }
        if self.built_file().is_some() {
            return self.travel(Pane::Kernels, motion);
        }
        if let Some(picker) = &self.picker {
            let count = picker.kernels().len();
            let next = if forwards { picker.cursor + 1 } else { picker.cursor + count - 1 };
            return self.select(Pane::Grid, next % count);
        }
        // Cases that differ only in their data have the same kernel, and are passed over.
        let Some(((sheet, case), subject)) =
            self.board.sheet().zip(self.board.case()).zip(self.subject())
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
            .filter(|case| sheet.shows(Spot { case: *case, ..cursor }, self.board.failures_only))
            .find(|case| code(*case) != own)
        {
            Some(case) => {
                self.board.with_grid(|grid, _| grid.cursor.case = case);
                self.board.is_arranged = false;
            }
            None => self.remark("the other cases have the same kernel"),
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
        let Some(sheet) =
            self.board.current().filter(|_| self.pane() == Pane::Scenarios && !self.has_marks())
        else {
            return self.rerun(self.runs.options);
        };
        self.focus(Pane::Grid);
        self.run(Scope::Sheet(sheet), self.runs.options, Cause::Asked)
    }

    fn toggle_device(&mut self) {
        if let Some(member) = self.fleet.members.get_mut(self.fleet.cursor) {
            member.in_use = !member.in_use;
            self.fleet.is_ready = true;
        }
    }

    pub(super) fn has_marks(&self) -> bool {
        self.board.sheets.iter().any(|sheet| sheet.marks > 0)
    }

    /// Marks the cells, or unmarks them if they all are marked.
    fn mark(&mut self, command: Command) {
        let (pane, board) = (self.pane(), &mut self.board);
        let Some(sheet) = board
            .current()
            .filter(|_| !board.places.is_empty())
            .map(|index| &mut board.sheets[index])
        else {
            return;
        };
        let mut spots = match command {
            Command::MarkRow => sheet.grid.row_spots(),
            Command::MarkColumn => sheet.grid.column_spots(),
            _ if pane == Pane::Scenarios => {
                sheet.spots(&board.places, board.failures_only).collect()
            }
            _ => vec![sheet.grid.cursor],
        };
        spots.retain(|spot| sheet.shows(*spot, board.failures_only));
        let marked = !spots.iter().all(|spot| sheet.cell(*spot).marked);
        spots.into_iter().for_each(|spot| sheet.change(spot, |cell| cell.marked = marked));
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
        let device =
            self.board.sheet().and_then(|sheet| self.fleet.members.get(sheet.grid.cursor.place));
        let Some(command) = self
            .board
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
