//! Reports that are opened in the explorer, or saved from it.

use std::sync::Arc;

use crossterm::event::{Event, KeyCode};

use super::{Effect, Message, Replay, Task, explorer, found};
use crate::engine::CaseResult;
use crate::report::Report;
use crate::tui::save::ReportSource;
use crate::vendor::Backend;

impl Replay {
    /// Presses a key, and returns its effects without carrying them out.
    fn effects_of(&mut self, code: KeyCode) -> Vec<Effect> {
        self.app.update(Message::Input(Event::Key(code.into())))
    }

    fn saved(&mut self) -> Box<Report> {
        self.effects_of(KeyCode::Char('s'));
        match self.effects_of(KeyCode::Enter).pop() {
            Some(Effect::Background(Task::SaveReport(ReportSource::Listed(report), _))) => report,
            other => panic!("nothing was saved: {other:?}"),
        }
    }
}

#[test]
fn a_report_is_incomplete_until_the_cancelled_cases_have_run() {
    let mut replay = Replay::of(&["unsafe-atomic-add/dtype=float/memory=device"]).press("a");
    assert!(replay.saved().complete);
    replay.effects_of(KeyCode::Char('a'));
    replay.effects_of(KeyCode::Char('c'));
    assert!(!replay.saved().complete);
    replay = replay.press("r");
    assert!(!replay.saved().complete);
}

#[test]
fn a_report_that_is_opened_again_is_listed_once() {
    let mut replay = Replay::new();
    let own = CaseResult {
        id: "extra".into(),
        scenario: "extra".into(),
        ..(*replay.report.results()[0]).clone()
    };
    let report = Report { results: Some(vec![Arc::new(own)]), ..replay.report.clone() };
    replay.app.open_report(&report, None);
    let once = (replay.screen(160, 40), replay.app.device_list.members.len());
    replay.app.open_report(&report, None);
    assert_eq!((replay.screen(160, 40), replay.app.device_list.members.len()), once);

    let other = Report { host: "other".into(), ..replay.report.clone() };
    replay.app.open_report(&other, None);
    let later = replay.screen(160, 40);
    assert!(once.0.contains(" extra ") && !later.contains(" extra "), "{}{later}", once.0);
}

#[test]
fn nothing_keeps_waiting_once_the_devices_are_found() {
    let Replay { report, .. } = Replay::new();
    let mut replay = Replay { app: explorer(&["ldg"]), report }.press("ab");
    replay.app.update(found(Backend::Hip, replay.report.devices.clone()));
    for backend in [Backend::Cuda, Backend::Host] {
        replay.app.update(found(backend, Vec::new()));
    }
    assert!(replay.app.is_running() && !replay.screen(120, 30).contains("waiting for devices"));
}
