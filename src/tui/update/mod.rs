//! How messages change the state.

mod command;
mod files;
mod input;
mod measure;
mod navigation;
mod reports;
mod runs;
mod saving;

use std::sync::Arc;

use itertools::Itertools;
use strum::VariantArray;

use super::message::{Effect, Message, Task};
use super::state::{App, ListedDevice, Picker, Tab};
use crate::inspect::Subject;
use crate::present::styled::{Line, Tone};
use crate::vendor::Backend;

impl App {
    pub fn first_effects(&self) -> Vec<Effect> {
        Backend::VARIANTS
            .iter()
            .map(|backend| Task::Discover(*backend))
            .chain([Task::WatchFiles(self.scenarios.files()), Task::RecallStatuses])
            .map(Effect::from)
            .collect()
    }

    pub fn update(&mut self, message: Message) -> Vec<Effect> {
        match message {
            Message::Input(event) => {
                self.arrange();
                return self.input(&event);
            }
            Message::Found(found, explanation) => {
                if let Some(missing) = self.device_list.add(&found, explanation) {
                    self.show_error(format!("there is no device {missing}"));
                }
                if !self.device_list.is_searching() {
                    self.scenarios.fit_to(self.device_list.gpus().count());
                }
                return self.start_waiting();
            }
            Message::Health(backend, health) => self.device_list.set_health(backend, health),
            Message::Engine(event) => return self.engine_event(event),
            Message::Measured(event) => return self.measured(event),
            Message::PinnedRunRead(path, report) => {
                if self.history.pinned == Some(path) {
                    self.measurements.pin_report(&report);
                }
            }
            Message::RunEnded(ended) => drop(self.stop(|id, _| id == ended)),
            Message::RunSaved => self.history.is_current = false,
            Message::Inspected(inspected) => {
                self.inspector.show(inspected, self.focus[Tab::Kernel as usize]);
            }
            Message::SourceLinked(request, source) => {
                self.inspector.link(&request, source, self.focus[Tab::Kernel as usize]);
            }
            Message::KernelsListed(list) => {
                self.inspector.is_waiting = false;
                self.inspector.arrange_list(Some(list));
            }
            Message::FilesChanged(files) => return self.files_changed(&files),
            Message::Loaded(loaded) => return self.loaded(loaded),
            Message::Drafted(scenario) => return self.drafted(scenario),
            Message::Copied(scenario) => return self.copied(scenario),
            Message::LastStatuses(statuses) => self.history.last_statuses = statuses,
            Message::RunsListed(runs) => self.history.set_runs(runs),
            Message::Captioned(captions) => {
                self.history.captions.extend(captions);
                self.history.awaits_captions = false;
            }
            Message::Read(reading, lines) => {
                (self.history.shown, self.history.is_waiting) = (Some((reading, lines)), false);
                self.history.detail.jump(0);
            }
            Message::ReportOpened(opened) => self.open_report(&opened.report, opened.odd_result),
            Message::Markdown(text) => {
                self.show_notice("copied as Markdown. If the terminal ignores that, s saves it under a name that ends in .md");
                return vec![Effect::Copy(text)];
            }
            Message::Done(what) => self.show_notice(what),
            Message::Failed(why) => self.show_error(why),
        }
        Vec::new()
    }

    /// Brings what is derived up to date before a frame, and asks for what the frame is missing.
    /// Doing this per frame rather than per message is what lets results stream cheaply.
    pub fn prepare_frame(&mut self) -> Vec<Effect> {
        self.arrange();
        let mut tasks = Vec::new();
        let backends = self.device_list.gpus().map(|member| member.info.backend);
        let polled = backends.filter(|_| self.tab == Tab::Devices).unique().collect_vec();
        if polled != self.device_list.polled {
            self.device_list.polled.clone_from(&polled);
            tasks.push(Task::WatchHealth(polled));
        }
        // Only one kernel is inspected at a time, and it is always the one wanted last.
        if self.tab == Tab::Kernel
            && !self.inspector.is_waiting
            && let Some(task) = self.kernel_task()
        {
            self.inspector.is_waiting = true;
            tasks.push(task);
        }
        if self.tab == Tab::Kernel && !self.inspector.is_waiting && !self.inspector.is_linking {
            let task = self.link_task();
            self.inspector.is_linking = task.is_some();
            tasks.extend(task);
        }
        if self.tab == Tab::History {
            tasks.extend(self.history_tasks());
        }
        if self.tab == Tab::Measure {
            tasks.extend(self.pinned_run_task());
        }
        tasks.into_iter().map(Effect::from).collect()
    }

    /// What the kernel tab is missing.
    fn kernel_task(&self) -> Option<Task> {
        let subject = self.subject()?;
        if let Some(file) = self.built_file().filter(|_| self.kernel_list().is_none()) {
            return Some(Task::ListKernels(Arc::clone(file), subject.info.target()));
        }
        let request = self.inspector.request(subject, self.inspected_case()?);
        let is_shown = self.inspector.shown.as_ref().is_some_and(|shown| shown.request == request);
        (!is_shown).then(|| Task::Inspect(Box::new(request)))
    }

    /// Linking takes a compile of its own, so it starts only when the kernel is already in view.
    fn link_task(&self) -> Option<Task> {
        let shown = self.inspector.shown.as_ref().filter(|shown| shown.needs_links)?;
        let kernel = shown.kernel.as_ref().ok()?;
        Some(Task::LinkSource(Box::new(shown.request.clone()), Box::new(kernel.clone())))
    }

    fn arrange(&mut self) {
        let devices = self.device_list.in_use();
        if devices != self.scenarios.devices {
            self.scenarios.devices = devices;
            self.scenarios.is_arranged = false;
        }
        self.scenarios.arrange();
        let scenario = self.scenarios.sheet().map(|sheet| &sheet.scenario);
        if scenario.map(Arc::as_ptr) != self.picker.as_ref().map(|it| Arc::as_ptr(&it.scenario)) {
            self.picker = scenario.and_then(|scenario| Picker::new(scenario, self.picker.as_ref()));
        }
    }

    /// What the kernel tab compiles for.
    pub(super) fn subject(&self) -> Option<Subject> {
        let under_cursor = || {
            self.device_list
                .members
                .get(self.scenarios.sheet()?.grid.cursor.device)
                .map(ListedDevice::subject)
        };
        self.inspector.subject.clone().or_else(under_cursor)
    }

    fn show_error(&mut self, what: impl std::fmt::Display) {
        self.notice = Some(Line::of(Tone::BAD, what));
    }

    fn show_notice(&mut self, what: impl std::fmt::Display) {
        self.notice = Some(Line::of(Tone::Accent, what));
    }
}
