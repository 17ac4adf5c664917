//! Starting and stopping runs, and taking in their results.

use std::sync::Arc;

use itertools::Itertools;

use crate::device::DeviceId;
use crate::engine::{CaseResult, Event, RunOptions, STILL_CHECKING};
use crate::execute::Status;
use crate::scenario::{Assignment, Case};
use crate::tui::message::{Effect, RunId, Task};
use crate::tui::state::{Activity, App, Cause, Cell, Scope, Spot, Tab};

impl App {
    /// Runs what is marked, or else the case under the cursor.
    pub(super) fn rerun(&mut self, options: RunOptions) -> Vec<Effect> {
        self.run(
            if self.has_marks() { Scope::Marked } else { Scope::Cursor },
            options,
            Cause::Asked,
        )
    }

    pub(super) fn run(&mut self, scope: Scope, options: RunOptions, cause: Cause) -> Vec<Effect> {
        if cause == Cause::Asked {
            self.runs.is_paused = false;
            if matches!(self.tab, Tab::Devices | Tab::History) {
                self.tab = Tab::Scenarios;
            }
        }
        if !self.fleet.is_ready {
            self.runs.waiting.push((scope, options, cause));
            return Vec::new();
        }
        self.arrange();
        if self.own_places().is_empty() {
            self.complain("no device is in use; choose one under 1 Devices");
            return Vec::new();
        }
        let spots = self.spots(scope);
        if spots.is_empty() {
            // What the file lacked may be there by now.
            if let Some(problem) = self.board.problem().filter(|_| cause == Cause::Asked) {
                return self.saved(std::slice::from_ref(&problem.path));
            }
            self.remark(if self.is_running() {
                "already running"
            } else {
                "there is nothing here that can be run"
            });
            return Vec::new();
        }
        let mut cases = vec![Vec::new(); self.fleet.members.len()];
        for (sheet, spot) in &spots {
            let sheet = &mut self.board.sheets[*sheet];
            sheet.change(*spot, |cell| cell.activity = Activity::Queued);
            cases[spot.place].push(sheet.scenario.case(spot.case));
        }
        let work = self
            .fleet
            .members
            .iter()
            .map(|member| Arc::clone(&member.info))
            .zip(cases)
            .filter(|(_, cases)| !cases.is_empty())
            .collect();
        vec![
            Task::Run(
                self.runs.begin(spots.len(), cause),
                work,
                RunOptions { hurry_first: true, ..options },
            )
            .into(),
        ]
    }

    /// The cells to run, each with its sheet, and the one under the cursor first.
    fn spots(&self, scope: Scope) -> Vec<(usize, Spot)> {
        let board = &self.board;
        let cursor = board.current().map(|sheet| (sheet, board.sheets[sheet].grid.cursor));
        // A save may have mended a case or broken another, so it reruns more than the failures.
        let failures_only = board.failures_only && scope == Scope::Listed;
        let of_sheet = |index: usize| {
            let sheet = &board.sheets[index];
            let wanted = move |cell: &Cell| {
                cell.activity == Activity::Idle && (cell.marked || scope != Scope::Marked)
            };
            sheet
                .spots(&board.places, failures_only)
                .filter(move |spot| wanted(sheet.cell(*spot)))
                .map(move |spot| (index, spot))
        };
        let mut spots = match scope {
            Scope::Cursor => cursor.into_iter().collect_vec(),
            Scope::Sheet(index) => of_sheet(index).collect(),
            Scope::Listed | Scope::Marked => (0..board.sheets.len()).flat_map(of_sheet).collect(),
        };
        // A cell of a report's device stands for the same case on the devices here.
        let own = self.own_places();
        if own != board.places {
            let here = |(sheet, spot): (usize, Spot)| {
                let places = if own.contains(&spot.place) { vec![spot.place] } else { own.clone() };
                places.into_iter().map(move |place| (sheet, Spot { place, ..spot }))
            };
            spots = spots.into_iter().flat_map(here).unique().collect();
        }
        spots.retain(|(sheet, _)| board.sheets[*sheet].can_run());
        if let Some(position) = spots.iter().position(|spot| Some(*spot) == cursor) {
            spots[..=position].rotate_right(1);
        }
        spots
    }

    pub(super) fn start_waiting(&mut self) -> Vec<Effect> {
        let waiting =
            if self.fleet.is_ready { std::mem::take(&mut self.runs.waiting) } else { Vec::new() };
        waiting
            .into_iter()
            .flat_map(|(scope, options, cause)| self.run(scope, options, cause))
            .collect()
    }

    pub(super) fn stop(&mut self, is_over: impl Fn(RunId, Cause) -> bool) -> Vec<Effect> {
        let ended = self.runs.end(is_over);
        if !self.runs.is_active() {
            self.board.sheets.iter_mut().for_each(|sheet| sheet.clear_activity());
        }
        ended.into_iter().map(|id| Task::Cancel(id).into()).collect()
    }

    pub(super) fn cancel(&mut self) -> Vec<Effect> {
        if self.is_running() || !self.runs.waiting.is_empty() {
            self.remark("cancelled");
        }
        self.runs.waiting.clear();
        self.stop(|_, _| true)
    }

    pub(super) fn engine_event(&mut self, event: Event) -> Vec<Effect> {
        match event {
            // One that was on its way when the run was cancelled must not leave a spinner behind.
            Event::Reached(..) if !self.is_running() => {}
            Event::Reached(case, device, stage) => {
                self.change_cell(&case, device, |cell| cell.activity = Activity::Running(stage))
            }
            Event::Answered(case, result) => self.show_result(&case, result),
            Event::Finished(case, result) => {
                let status = result.outcome.status;
                self.runs.tally.add(status);
                self.show_result(&case, result);
                if matches!(status, Status::Crash | Status::Timeout) {
                    self.runs.is_paused = true;
                    return self.stop(|_, cause| cause != Cause::Asked);
                }
            }
        }
        Vec::new()
    }

    fn show_result(&mut self, case: &Case, result: Arc<CaseResult>) {
        self.board.is_arranged &= !self.board.failures_only;
        self.change_cell(case, result.device, |cell| {
            // A GPU's early answer is no result to compare the next with.
            let is_early =
                |shown: &CaseResult| shown.outcome.not_checked.as_deref() == Some(STILL_CHECKING);
            if !cell.result.as_deref().is_some_and(is_early) {
                cell.earlier = cell.status();
            }
            cell.result = Some(result);
            cell.activity = Activity::Idle;
            cell.is_outdated = false;
        });
    }

    fn change_cell(&mut self, case: &Case, device: DeviceId, change: impl FnOnce(&mut Cell)) {
        let found =
            self.board.sheets.iter_mut().find_map(|sheet| Some((sheet.index_of(case)?, sheet)));
        if let Some(((case, sheet), place)) = found.zip(self.fleet.place(device)) {
            sheet.change(Spot { case, place }, change);
        }
    }

    /// Adds typed values to the current scenario, moves there, and runs that case.
    pub(super) fn try_value(&mut self, typed: &str) -> Vec<Effect> {
        let Some((index, case)) = self.board.current().zip(self.board.case()) else {
            return Vec::new();
        };
        if self.board.problem().is_some() {
            self.complain("this file has a mistake; e edits it");
            return Vec::new();
        }
        let extend = |case: Case, (axis, value): &(String, String)| case.with_value(axis, value);
        let extended = typed
            .parse::<Assignment>()
            .and_then(|typed| typed.pairs().iter().try_fold(case, extend));
        match extended {
            Ok(case) => {
                let sheet = &mut self.board.sheets[index];
                sheet.replace(case.scenario);
                sheet.grid.cursor.case = case.index;
                self.board.failures_only = false;
                self.board.set_filter("");
                self.run(Scope::Cursor, self.runs.options, Cause::Asked)
            }
            Err(why) => {
                self.complain(why);
                Vec::new()
            }
        }
    }
}
