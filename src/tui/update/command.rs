//! What each key's command does.

use std::sync::Arc;

use itertools::Itertools;

use crate::engine::RunOptions;
use crate::present::styled::{Line, Tone};
use crate::scenario::{Catalogue, Origin, Scenario};
use crate::tui::keys::Command;
use crate::tui::message::Effect;
use crate::tui::state::{
    App, MeasureEntry, Mode, Pane, Prompt, RunScope, Scroll, SheetCell, Tab, Trigger,
};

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
            Command::Failures => self.toggle_failures(),
            Command::NextProblem => self.go_to_problem(true),
            Command::PreviousProblem => self.go_to_problem(false),
            Command::Map => self.toggle_map(),
            Command::Causes => self.toggle_causes(),

            Command::Measure if self.tab == Tab::Scenarios => return self.measure_sheet(),
            Command::Measure => return self.measure(MeasureEntry::Device),
            Command::Enter | Command::Rerun if self.tab == Tab::Measure => {
                return self.measure_under_cursor();
            }
            Command::Pin if self.tab == Tab::Measure => self.pin_times(),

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
            Command::NextDevice => self.device_list.cycle(),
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
            Command::SaveReport => self.ask_report_name(),
            Command::SaveReproducer => self.ask_reproducer_name(),
            Command::NextOfSourceLine => {
                if !self.inspector.next_linked_instruction(self.pane()) {
                    self.show_notice("no instruction is linked to this line");
                }
            }
            Command::CopyRerun => return self.copy_command(),
        }
        Vec::new()
    }

    fn enter(&mut self) -> Vec<Effect> {
        if self.tab == Tab::History {
            return self.open_kept_run();
        }
        if self.pane() == Pane::Properties
            && let Some((row, _)) = self.device_list.rows.get(self.device_list.row)
            && let Some(scenario) = Catalogue::built_in().get(&row.name).filter(|_| row.is_quirk())
        {
            return self.show_quirk(scenario);
        }
        if self.tab == Tab::Devices {
            let chosen = self
                .device_list
                .members
                .get(self.device_list.cursor)
                .filter(|member| member.is_here())
                .map(|member| member.info.id);
            if chosen.is_some() {
                self.device_list.use_only(|id| Some(id) == chosen);
            }
            self.tab = Tab::Scenarios;
            return self.start_waiting();
        }
        if self.pane() == Pane::Causes && !self.has_marks() {
            return self.run(RunScope::Cause, self.runs.options, Trigger::Asked);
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

    /// Runs the scenario that shows a known quirk.
    fn show_quirk(&mut self, scenario: &Arc<Scenario>) -> Vec<Effect> {
        let sheet = self.scenarios.show_built_in(scenario);
        self.tab = Tab::Scenarios;
        self.focus(Pane::Grid);
        self.run(RunScope::Sheet(sheet), self.runs.options, Trigger::Asked)
    }

    fn toggle_device(&mut self) {
        if let Some(member) = self.device_list.members.get_mut(self.device_list.cursor) {
            member.in_use = !member.in_use;
            self.device_list.is_ready = true;
        }
    }

    pub(super) fn has_marks(&self) -> bool {
        self.scenarios.sheets.iter().any(|sheet| sheet.marks > 0)
    }

    /// Marks the cells, or unmarks them if they all are marked.
    fn mark(&mut self, command: Command) {
        let cells = self.cells_to_mark(command);
        let sheets = &mut self.scenarios.sheets;
        let marked = !cells.iter().all(|(sheet, cell_id)| sheets[*sheet].cell(*cell_id).marked);
        for (sheet, cell_id) in cells {
            sheets[sheet].change(cell_id, |cell| cell.marked = marked);
        }
    }

    fn cells_to_mark(&self, command: Command) -> Vec<SheetCell> {
        let scenarios = &self.scenarios;
        if let Some(causes) = &scenarios.causes {
            return causes.cells().to_vec();
        }
        let Some(index) = scenarios.current().filter(|_| !scenarios.devices.is_empty()) else {
            return Vec::new();
        };
        let (sheet, statuses) = (&scenarios.sheets[index], scenarios.statuses());
        let cell_ids = match command {
            Command::MarkRow => sheet.grid.row_cell_ids(),
            Command::MarkColumn => sheet.grid.column_cell_ids(),
            _ if self.pane() == Pane::Scenarios => {
                sheet.cell_ids(&scenarios.devices, statuses).collect()
            }
            _ => vec![sheet.grid.cursor],
        };
        cell_ids.into_iter().filter(|it| sheet.shows(*it, statuses)).map(|it| (index, it)).collect()
    }

    fn next_subject(&mut self) {
        let devices = self
            .device_list
            .listed()
            .into_iter()
            .map(|place| self.device_list.members[place].subject());
        let (subjects, current) =
            (self.inspector.targets.iter().cloned().chain(devices).collect_vec(), self.subject());
        let next = subjects
            .iter()
            .skip_while(|subject| Some(*subject) != current.as_ref())
            .nth(1)
            .or(subjects.first());
        self.inspector.subject = next.cloned();
    }

    pub(super) fn pin(&mut self) {
        if self.tab == Tab::Devices {
            self.device_list.pinned = self.device_list.pinned.xor(Some(self.device_list.cursor));
            self.device_list.refresh();
            // The next move must reach another device, even from among the properties.
            self.focus[Tab::Devices as usize] = Pane::Devices;
            self.notice = self.device_list.pinned.map(|_| {
                Line::of(Tone::Accent, "pinned; move to another device to see how it differs")
            });
        } else if self.tab == Tab::History {
            self.history.pinned = self.history.pinned.take().xor(self.history.path().cloned());
            self.notice = self.history.pinned.as_ref().map(|_| {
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
            .and_then(|sheet| self.device_list.members.get(sheet.grid.cursor.device));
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
