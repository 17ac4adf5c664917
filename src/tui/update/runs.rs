//! Starting and stopping runs, and taking in their results.

use std::sync::Arc;

use itertools::Itertools;

use crate::device::DeviceId;
use crate::engine::{CaseResult, Event, RunOptions};
use crate::execute::Status;
use crate::scenario::{Assignment, Case};
use crate::tui::message::{Effect, Task};
use crate::tui::state::{Activity, App, Cell, CellId, RunId, RunScope, StatusFilter, Tab, Trigger};

pub(super) const NO_DEVICE_IN_USE: &str = "no device is in use; choose one under 1 Devices";

impl App {
    /// Runs what is marked, or else the case under the cursor.
    pub(super) fn rerun(&mut self, options: RunOptions) -> Vec<Effect> {
        self.run(
            if self.has_marks() { RunScope::Marked } else { RunScope::Cursor },
            options,
            Trigger::Asked,
        )
    }

    pub(super) fn run(
        &mut self,
        scope: RunScope,
        options: RunOptions,
        trigger: Trigger,
    ) -> Vec<Effect> {
        if trigger == Trigger::Asked {
            self.runs.is_paused = false;
            if matches!(self.tab, Tab::Devices | Tab::History) {
                self.tab = Tab::Scenarios;
            }
        }
        if !self.device_list.is_ready {
            self.runs.waiting.push((scope, options, trigger));
            return Vec::new();
        }
        self.arrange();
        if self.own_devices().is_empty() {
            self.show_error(NO_DEVICE_IN_USE);
            return Vec::new();
        }
        let cell_ids = self.cell_ids(scope);
        if cell_ids.is_empty() {
            // What the file lacked may be there by now.
            if let Some(problem) = self.scenarios.problem().filter(|_| trigger == Trigger::Asked) {
                return self.files_changed(std::slice::from_ref(&problem.path));
            }
            self.show_notice(if self.is_running() {
                "already running"
            } else {
                "there is nothing here that can be run"
            });
            return Vec::new();
        }
        let mut cases = vec![Vec::new(); self.device_list.members.len()];
        for (sheet, cell_id) in &cell_ids {
            let sheet = &mut self.scenarios.sheets[*sheet];
            sheet.change(*cell_id, |cell| cell.activity = Activity::Queued);
            cases[cell_id.device].push(sheet.scenario.case(cell_id.case));
        }
        let work = self
            .device_list
            .members
            .iter()
            .map(|member| Arc::clone(&member.info))
            .zip(cases)
            .filter(|(_, cases)| !cases.is_empty())
            .collect();
        vec![
            Task::Run(
                self.runs.begin(cell_ids.len(), trigger),
                work,
                RunOptions { hurry_first: true, ..options },
            )
            .into(),
        ]
    }

    /// The cells to run, each with its sheet, and the one under the cursor first.
    fn cell_ids(&self, scope: RunScope) -> Vec<(usize, CellId)> {
        let scenarios = &self.scenarios;
        let cursor = scenarios.current_cell();
        // A save may have mended a case or broken another, so it reruns more than the failures.
        let statuses =
            if scope == RunScope::Listed { scenarios.statuses() } else { StatusFilter::ALL };
        let of_sheet = |index: usize| {
            let sheet = &scenarios.sheets[index];
            let wanted = move |cell: &Cell| {
                cell.activity == Activity::Idle && (cell.marked || scope != RunScope::Marked)
            };
            sheet
                .cell_ids(&scenarios.devices, statuses)
                .filter(move |cell_id| wanted(sheet.cell(*cell_id)))
                .map(move |cell_id| (index, cell_id))
        };
        let mut cell_ids = match scope {
            RunScope::Cursor => cursor.into_iter().collect_vec(),
            RunScope::Cause => {
                let cells = scenarios.causes.iter().flat_map(|causes| causes.cells()).copied();
                cells
                    .filter(|(sheet, it)| {
                        scenarios.sheets[*sheet].cell(*it).activity == Activity::Idle
                    })
                    .collect()
            }
            RunScope::Sheet(index) => of_sheet(index).collect(),
            RunScope::Listed | RunScope::Marked => {
                (0..scenarios.sheets.len()).flat_map(of_sheet).collect()
            }
        };
        // A cell of a report's device stands for the same case on the devices here.
        let own = self.own_devices();
        if own != scenarios.devices {
            let here = |(sheet, cell_id): (usize, CellId)| {
                let devices =
                    if own.contains(&cell_id.device) { vec![cell_id.device] } else { own.clone() };
                devices.into_iter().map(move |place| (sheet, CellId { device: place, ..cell_id }))
            };
            cell_ids = cell_ids.into_iter().flat_map(here).unique().collect();
        }
        cell_ids.retain(|(sheet, _)| scenarios.sheets[*sheet].can_run());
        if let Some(position) = cell_ids.iter().position(|cell_id| Some(*cell_id) == cursor) {
            cell_ids[..=position].rotate_right(1);
        }
        cell_ids
    }

    pub(super) fn start_waiting(&mut self) -> Vec<Effect> {
        if !self.device_list.is_ready {
            return Vec::new();
        }
        let mut effects = Vec::new();
        for (scope, options, trigger) in std::mem::take(&mut self.runs.waiting) {
            effects.extend(self.run(scope, options, trigger));
        }
        if let Some(entry) = self.measurements.waiting.take() {
            effects.extend(self.measure(entry));
        }
        effects
    }

    pub(super) fn stop(&mut self, is_over: impl Fn(RunId, Trigger) -> bool) -> Vec<Effect> {
        let ended = self.runs.end(is_over);
        if !self.runs.is_active() {
            for sheet in &mut self.scenarios.sheets {
                sheet.clear_activity();
            }
        }
        ended.into_iter().map(|id| Task::Cancel(id).into()).collect()
    }

    pub(super) fn cancel(&mut self) -> Vec<Effect> {
        if self.is_running() || !self.runs.waiting.is_empty() {
            self.show_notice("cancelled");
        }
        self.runs.waiting.clear();
        self.measurements.waiting = None;
        self.stop(|_, _| true)
    }

    pub(super) fn engine_event(&mut self, event: Event) -> Vec<Effect> {
        match event {
            // One that was on its way when the run was cancelled must not leave a spinner behind.
            Event::Reached(..) if !self.is_running() => {}
            Event::Reached(case, device, stage) => {
                self.change_cell(&case, device, |cell| cell.activity = Activity::Running(stage))
            }
            Event::Answered(case, result) => self.show_result(&case, result, true),
            Event::Finished(case, result) => {
                let status = result.outcome.status;
                self.runs.tally.add(status);
                self.show_result(&case, result, false);
                if matches!(status, Status::Crash | Status::Timeout) {
                    self.runs.is_paused = true;
                    return self.stop(|_, trigger| trigger != Trigger::Asked);
                }
            }
        }
        Vec::new()
    }

    fn show_result(&mut self, case: &Case, result: Arc<CaseResult>, awaits_checker: bool) {
        self.scenarios.is_arranged &= !self.scenarios.depends_on_results();
        self.change_cell(case, result.device, |cell| {
            // A GPU's early answer is no result to compare the next with.
            if !std::mem::replace(&mut cell.awaits_checker, awaits_checker) {
                cell.earlier = cell.status();
            }
            cell.result = Some(result);
            cell.activity = Activity::Idle;
            cell.is_outdated = false;
            cell.was_cancelled = false;
        });
    }

    fn change_cell(&mut self, case: &Case, device: DeviceId, change: impl FnOnce(&mut Cell)) {
        let found =
            self.scenarios.sheets.iter_mut().find_map(|sheet| Some((sheet.index_of(case)?, sheet)));
        if let Some(((case, sheet), place)) = found.zip(self.device_list.place(device)) {
            sheet.change(CellId { case, device: place }, change);
        }
    }

    /// Adds typed values to the current scenario, moves there, and runs that case.
    pub(super) fn try_value(&mut self, typed: &str) -> Vec<Effect> {
        let Some((index, case)) = self.scenarios.current().zip(self.scenarios.case()) else {
            return Vec::new();
        };
        if self.scenarios.problem().is_some() {
            self.show_error("this file has a mistake; e edits it");
            return Vec::new();
        }
        let extend = |case: Case, (axis, value): &(String, String)| case.with_value(axis, value);
        let extended = typed
            .parse::<Assignment>()
            .and_then(|typed| typed.pairs().iter().try_fold(case, extend));
        match extended {
            Ok(case) => {
                let sheet = &mut self.scenarios.sheets[index];
                sheet.replace(case.scenario);
                sheet.grid.cursor.case = case.index;
                self.scenarios.list_everything();
                self.run(RunScope::Cursor, self.runs.options, Trigger::Asked)
            }
            Err(why) => {
                self.show_error(why);
                Vec::new()
            }
        }
    }
}
