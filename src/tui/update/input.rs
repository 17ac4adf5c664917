//! Keys, the mouse, and text being typed.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Position;
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use crate::compile::Target;
use crate::engine::RunOptions;
use crate::inspect::Subject;
use crate::tui::keys::{self, Command};
use crate::tui::message::{Effect, Task};
use crate::tui::state::{App, Filter, Mode, Motion, MouseTarget, Pane, Prompt, Tab};

const WHEEL_LINES: usize = 3;

impl App {
    pub(super) fn input(&mut self, event: &Event) -> Vec<Effect> {
        match (event, &mut self.mode) {
            (Event::Key(key), _) if key.kind != KeyEventKind::Release => return self.key(*key),
            (Event::Mouse(mouse), Mode::Browsing) => self.mouse(*mouse),
            (Event::Paste(text), Mode::Typing(_, input)) => {
                for typed in text.chars().filter(|c| !c.is_control()) {
                    input.handle(InputRequest::InsertChar(typed));
                }
                self.typed();
            }
            _ => {}
        }
        Vec::new()
    }

    fn key(&mut self, key: KeyEvent) -> Vec<Effect> {
        self.notice = None;
        let command = keys::command(key, self.tab);
        let is_urgent = matches!(command, Some(Command::Quit | Command::Suspend))
            && key.modifiers.contains(KeyModifiers::CONTROL);
        match (&mut self.mode, command) {
            (Mode::Browsing, Some(command)) => return self.perform(command),
            (_, Some(command)) if is_urgent => return self.perform(command),
            (Mode::Browsing, None) => {}
            (Mode::Help(scroll), Some(Command::Move(motion))) => scroll.pan(motion),
            (Mode::Help(_), Some(Command::Quit)) => return vec![Effect::Quit],
            (Mode::Help(_), _) => self.mode = Mode::Browsing,
            (Mode::Typing(prompt, input), _) => match (key.code, *prompt) {
                (KeyCode::Enter, prompt) => {
                    let answer = input.value().trim().to_owned();
                    self.mode = Mode::Browsing;
                    return self.answer(prompt, &answer);
                }
                (KeyCode::Esc, _) => {
                    input.reset();
                    self.typed();
                    self.mode = Mode::Browsing;
                }
                _ => {
                    input.handle_event(&Event::Key(key));
                    self.typed();
                }
            },
        }
        Vec::new()
    }

    pub(super) fn ask(&mut self, prompt: Prompt, suggestion: String) {
        self.mode = Mode::Typing(prompt, Input::new(suggestion));
    }

    /// A filter narrows as it is typed.
    fn typed(&mut self) {
        if let Mode::Typing(Prompt::Filter, input) = &self.mode {
            let text = input.value().to_owned();
            self.set_filter(&text);
        }
    }

    pub(in crate::tui) fn filter_text(&self) -> &str {
        match self.tab {
            Tab::Devices => self.device_list.filter.text(),
            Tab::Scenarios => &self.scenarios.filter_text,
            Tab::Kernel if self.pane() == Pane::Kernels => self.inspector.kernel_filter.text(),
            Tab::Kernel => self.inspector.search.text(),
            Tab::History | Tab::Measure => "",
        }
    }

    pub(super) fn set_filter(&mut self, text: &str) {
        match self.tab {
            Tab::Devices => {
                self.device_list.filter = Filter::new(text);
                self.device_list.refresh();
            }
            Tab::Scenarios => self.scenarios.set_filter(text),
            Tab::History | Tab::Measure => {}
            Tab::Kernel if self.pane() == Pane::Kernels => {
                self.inspector.kernel_filter = Filter::new(text);
                self.inspector.arrange_list(None);
            }
            Tab::Kernel => {
                self.inspector.search = Filter::new(text);
                self.inspector.find(self.pane());
            }
        }
    }

    fn answer(&mut self, prompt: Prompt, answer: &str) -> Vec<Effect> {
        match prompt {
            _ if answer.is_empty() => {}
            Prompt::Filter => {}
            Prompt::Value => return self.try_value(answer),
            Prompt::Repeats => match answer.parse() {
                Ok(repeat @ 1..) => return self.rerun(RunOptions { repeat, ..self.runs.options }),
                _ => self.show_error("expected a number of runs"),
            },
            Prompt::Target => {
                let subject = Subject::target(&Target::named(answer));
                self.inspector.targets.retain(|target| *target != subject);
                self.inspector.targets.push(subject.clone());
                self.inspector.subject = Some(subject);
            }
            Prompt::ReportName => return self.save_report(answer),
            Prompt::ReproducerName => return self.save_reproducer(answer),
            Prompt::ScenarioName => return self.draft(answer),
            Prompt::CopyName
                if answer.contains('/')
                    || self.scenarios.sheets.iter().any(|sheet| sheet.scenario.name == answer) =>
            {
                self.show_error("choose a name that no scenario has, without a folder");
            }
            Prompt::CopyName => {
                let task = self.scenarios.sheet().map(|sheet| Task::CopyScenario {
                    from: sheet.scenario.name.clone(),
                    name: answer.to_owned(),
                });
                return task.into_iter().map(Effect::from).collect();
            }
        }
        Vec::new()
    }

    fn mouse(&mut self, mouse: MouseEvent) {
        let hits = self.hits.take();
        let under = hits
            .iter()
            .filter(|(area, _)| area.contains(Position::new(mouse.column, mouse.row)))
            .map(|(_, hit)| *hit);
        for hit in under {
            match (mouse.kind, hit) {
                (MouseEventKind::ScrollDown, MouseTarget::Pane(pane)) => {
                    self.wheel(pane, Motion::Down)
                }
                (MouseEventKind::ScrollUp, MouseTarget::Pane(pane)) => self.wheel(pane, Motion::Up),
                (MouseEventKind::Down(MouseButton::Left), hit) => self.click(hit),
                _ => {}
            }
        }
        self.hits.replace(hits);
    }

    fn wheel(&mut self, pane: Pane, motion: Motion) {
        let steps = if matches!(
            pane,
            Pane::Devices
                | Pane::Scenarios
                | Pane::Causes
                | Pane::Kernels
                | Pane::Runs
                | Pane::Timed
        ) {
            1
        } else {
            WHEEL_LINES
        };
        for _ in 0..steps {
            self.move_cursor(pane, motion);
        }
    }

    fn click(&mut self, hit: MouseTarget) {
        match hit {
            MouseTarget::Tab(tab) => self.tab = tab,
            MouseTarget::Pane(pane) => self.focus(pane),
            MouseTarget::Item(pane, index) => self.select(pane, index),
            // The click is on the last frame, and a save may have changed the grid since.
            MouseTarget::Cell(cell_id)
                if self
                    .scenarios
                    .sheet()
                    .is_some_and(|sheet| cell_id.case < sheet.scenario.case_count()) =>
            {
                self.scenarios.with_grid(|grid, _| grid.cursor = cell_id);
                self.scenarios.is_arranged = false;
            }
            MouseTarget::Cell(_) => {}
        }
    }
}
