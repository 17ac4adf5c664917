//! Screens, drawn from a recorded run, and the explorer under random input.

use std::sync::Arc;
use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::prelude::*;
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use super::message::Task;
use super::state::{Inspected, SourceView};
use super::{App, Effect, Message, Start, Theme, draw, history};
use crate::compile::{Kernel, Metadata, SourceLine};
use crate::device::{DeviceInfo, Discovery};
use crate::engine::{self, RunOptions};
use crate::execute::{Outcome, Status, StepResult, StepStatus};
use crate::inspect::{Inspection, Subject};
use crate::report::Report;
use crate::scenario::{Case, Catalogue, Selection};
use crate::vendor::Backend;

mod cases;
mod kernel;
mod measure;
mod reports;

const RECORDED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reports/format-1.json");

/// The explorer, with its requests answered from the recorded run.
struct Replay {
    app: App,
    report: Report,
}

fn explorer(terms: &[&str]) -> App {
    let terms = terms.iter().map(ToString::to_string).collect();
    let (selected, problems) =
        Selection { terms, ..Selection::default() }.resolve(Catalogue::built_in()).unwrap();
    let options = RunOptions::once(Duration::from_secs(1));
    App::new(Start {
        selected,
        problems,
        named: false,
        devices: Vec::new(),
        targets: Vec::new(),
        kernel_search: String::new(),
        reports: Vec::new(),
        options,
    })
}

fn found(backend: Backend, devices: Vec<DeviceInfo>) -> Message {
    Message::Found(
        Arc::new(Discovery { backend, runtime: None, devices, failure: None }),
        Vec::new(),
    )
}

impl Replay {
    fn new() -> Self {
        Self::of(&["unsafe-atomic-add", "dynamic-shared", "cluster-launch", "ldg"])
    }

    fn of(terms: &[&str]) -> Self {
        let report: Report = Report::read(RECORDED.as_ref()).unwrap();
        let mut app = explorer(terms);
        for backend in [Backend::Hip, Backend::Cuda, Backend::Host] {
            let devices =
                report.devices.iter().filter(|device| device.backend == backend).cloned().collect();
            app.update(found(backend, devices));
        }
        Self { app, report }
    }

    fn send(&mut self, event: Event) {
        let effects = self.app.update(Message::Input(event));
        self.answer(effects);
    }

    fn press(mut self, keys: &str) -> Self {
        let code = |key| match key {
            '\t' => KeyCode::Tab,
            '\n' => KeyCode::Enter,
            '\x1b' => KeyCode::Esc,
            key => KeyCode::Char(key),
        };
        keys.chars().for_each(|key| self.send(Event::Key(code(key).into())));
        self
    }

    fn answer(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            let messages = match effect {
                Effect::Background(Task::Run(id, work, _)) => {
                    let recorded = |device, case: Case| {
                        let result = self
                            .report
                            .results()
                            .iter()
                            .find(|result| result.device == device && result.id == case.id())?;
                        Some(Message::Engine(engine::Event::Finished(case, Arc::clone(result))))
                    };
                    let cases = work.into_iter().flat_map(|(device, cases)| {
                        cases.into_iter().map(move |case| (device.id, case))
                    });
                    cases
                        .filter_map(|(device, case)| recorded(device, case))
                        .chain([Message::RunEnded(id)])
                        .collect()
                }
                Effect::Background(Task::Inspect(wanted)) => {
                    let (current, pinned) =
                        (inspection(&wanted.current), wanted.pinned.as_ref().map(inspection));
                    vec![Message::Inspected(Box::new(Inspected::new(
                        *wanted,
                        Ok(current),
                        pinned.map(Ok),
                    )))]
                }
                Effect::Background(Task::LinkSource(request, kernel)) => {
                    // The set-up comes from the first line, the end from the third, and the rest from the second.
                    let last = kernel.instructions.len() - 1;
                    let line = |index| 1 + u32::from(index > 0) + u32::from(index == last);
                    let links: Vec<_> =
                        (0..=last).map(|it| Some(SourceLine { file: 0, line: line(it) })).collect();
                    let source = SourceView::new(request.source(), &links);
                    vec![Message::SourceLinked(request, source)]
                }
                Effect::Background(Task::ListRuns(_)) => {
                    vec![Message::RunsListed(history::list(vec![RECORDED.into()], true))]
                }
                Effect::Background(Task::Caption(files)) => {
                    vec![Message::Captioned(history::captions(files))]
                }
                Effect::Background(Task::Read(reading)) => {
                    vec![Message::Read(reading.clone(), reading.lines())]
                }
                Effect::Background(Task::OpenReport(_)) => {
                    vec![Message::ReportOpened(Box::new(history::OpenedReport {
                        report: self.report.clone(),
                        odd_result: None,
                    }))]
                }
                _ => Vec::new(),
            };
            for message in messages {
                self.app.update(message);
            }
        }
    }

    fn screen(&mut self, width: u16, height: u16) -> String {
        for _ in 0..3 {
            let effects = self.app.prepare_frame();
            self.answer(effects);
        }
        self.app.runs.took = self.app.runs.took.map(|_| Duration::from_millis(40));
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| draw(frame, &self.app, &Theme::new(None))).unwrap();
        terminal.backend().to_string()
    }
}

/// A short kernel, in the form that each family of targets gives it.
fn inspection((subject, case): &(Subject, Case)) -> Vec<Inspection> {
    let (atomic, registers) = match subject.info.arch.as_str() {
        "gfx90a" => ("global_atomic_add_f32 v1, v0, v1, s[0:1] glc", 2),
        _ => (
            "L0:\nv_add_f32_e32 v4, v5, v2\nglobal_atomic_cmpswap_b32 v1, v3, v[4:5], s[4:5] glc\ns_cbranch_execnz L0",
            6,
        ),
    };
    let listing =
        format!("v_mov_b32_e32 v{registers}, 0\n{atomic}\ns_waitcnt vmcnt(0)\ns_endpgm\n");
    let metadata = Metadata {
        registers: Some(registers),
        static_shared: Some(0),
        max_threads: Some(1024),
        ..Metadata::default()
    };
    let kernel = Kernel { name: "add_once<float>".into(), listing, metadata, ..Kernel::default() };
    vec![Inspection::new(subject, case, &kernel, None)]
}

#[test]
fn screens() {
    for (name, keys, width, height) in [
        ("devices", "j\t/multiproc\n", 120, 20),
        ("devices_compared", "pj", 100, 24),
        ("grid_across_devices", "a\tj", 130, 30),
        ("grid_at_80_by_24", "\na\t", 80, 24),
        ("grid_turned_and_marked", "\na\txXm", 100, 24),
        ("failure", "\naf\t", 140, 34),
        ("nothing_matches", "2/zzz\n", 80, 12),
        ("kernel", "\n3/atomic\n", 180, 28),
        ("kernel_compared", "\n3pd", 150, 36),
        ("kernel_at_80_by_24", "\n3", 80, 24),
        ("kernel_zoomed", "\n3z", 80, 12),
        ("help", "2?", 140, 34),
        ("tiny", "", 20, 3),
    ] {
        insta::assert_snapshot!(name, Replay::new().press(keys).screen(width, height));
    }
}

/// A report from elsewhere, whose one case has 200 steps on two streams and went wrong at the 150th.
fn report_of_steps(status: Status) -> Replay {
    let reason = "hipMemcpyAsync returned hipErrorInvalidValue (1) (line 150)";
    let step = |line: u32| {
        let (stream, call, subject) = [
            ("upload", "hipEventRecord", "arrived"),
            ("work", "hipStreamWaitEvent", "arrived"),
            ("work", "hipMemcpyAsync", "staged → out, 4 KiB"),
            ("work", "hipModuleLaunchKernel", "square, grid 4, block 256"),
        ][line as usize % 4];
        StepResult {
            stream: Some(stream.into()),
            waits_for: (call == "hipStreamWaitEvent")
                .then(|| "upload".into())
                .into_iter()
                .collect(),
            count: 1,
            status: if line < 150 { StepStatus::Done } else { StepStatus::Unreached },
            ..StepResult::new(line, call, subject.into())
        }
    };
    let mut steps: Vec<_> = (1..=200).map(step).collect();
    steps[149].stop(StepStatus::Failed, reason.into());
    let bug = status == Status::Quirk;
    let reason = if bug { "known bug, fixed in ROCm 9.9: this copy is refused" } else { reason };

    let mut replay = Replay::new();
    let result = engine::CaseResult {
        id: "pipeline".into(),
        scenario: "pipeline".into(),
        variant: Default::default(),
        outcome: Outcome { steps, bug, ..Outcome::new(status, reason) },
        ..(*replay.report.results()[0]).clone()
    };
    let report = Report { results: Some(vec![Arc::new(result)]), ..replay.report.clone() };
    replay.app.open_report(&report, None);
    // To the last scenario, and there to the report's column.
    replay.press("]]]]\thh")
}

#[test]
fn the_failing_step_is_in_view_and_the_others_are_below() {
    insta::assert_snapshot!("steps_at_80_by_24", report_of_steps(Status::Error).screen(80, 24));
    insta::assert_snapshot!("steps_of_a_known_bug", report_of_steps(Status::Quirk).screen(200, 50));
    let mut replay = report_of_steps(Status::Error).press("\t");
    replay.screen(80, 24);
    assert!(replay.press("G").screen(80, 24).contains(" 200  │"));
}

#[test]
fn a_run_asked_for_too_early_starts_when_devices_are_found() {
    let mut app = explorer(&[]);
    assert!(app.update(Message::Input(Event::Key(KeyCode::Char('a').into()))).is_empty());
    assert!(app.update(found(Backend::Host, vec![crate::device::host::info()])).is_empty());
    assert!(app.update(found(Backend::Hip, Vec::new())).is_empty());
    assert!(matches!(
        app.update(found(Backend::Cuda, Vec::new()))[..],
        [Effect::Background(Task::Run(..))]
    ));
}

#[test]
fn a_click_moves_the_cursor_to_its_cell() {
    let mut replay = Replay::new().press("\na");
    let screen = replay.screen(130, 30);
    let (row, line) = screen.lines().enumerate().find(|(_, line)| line.contains("– skip")).unwrap();
    let column = line.chars().take_while(|c| *c != '▲').count()
        + line.chars().skip_while(|c| *c != '▲').position(|c| c == '–').unwrap();
    replay.send(Event::Mouse(MouseEvent {
        kind: MouseEventKind::Down(MouseButton::Left),
        column: column as u16,
        row: row as u16,
        modifiers: KeyModifiers::NONE,
    }));
    assert!(replay.screen(130, 30).contains("memory=device-fine"));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn no_keys_at_any_size_panic(steps in prop::collection::vec((r"([-abrfcRu vwPsSmMxXdpontzNeEyYjkhlgG1-5?/\[\]\t\n\x1b]|=block=7\n|=dtype=half\n|/i\n|/qu\n){1,8}", 1..200_u16, 1..50_u16, any::<(u8, u8)>()), 1..12)) {
        let mut replay = Replay::new();
        for (keys, width, height, (column, row)) in steps {
            replay = replay.press(&keys);
            prop_assert_eq!(replay.screen(width, height).lines().count(), usize::from(height));
            let kind = if column % 2 == 0 { MouseEventKind::ScrollDown } else { MouseEventKind::Down(MouseButton::Left) };
            replay.send(Event::Mouse(MouseEvent { kind, column: u16::from(column) % width, row: u16::from(row) % height, modifiers: KeyModifiers::NONE }));
        }
    }
}
