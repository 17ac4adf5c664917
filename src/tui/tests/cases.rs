//! Finding one's way among many cases: panels, the map, statuses, problems and causes.

use std::sync::Arc;

use super::Replay;
use crate::device::KernelAttributes;
use crate::engine::CaseResult;
use crate::execute::{Check, Outcome, Status};

impl Replay {
    /// The explorer after a run of `scenario` on both GPUs, in which each id gave this outcome.
    fn after_run(scenario: &str, outcome: impl Fn(&str) -> Outcome) -> Self {
        let mut replay = Self::of(&[scenario]);
        let model = Arc::clone(&replay.report.results()[0]);
        let cases = replay.app.scenarios.sheets[0].scenario.cases();
        let results = cases.flat_map(|case| {
            let result = |device: &crate::device::DeviceInfo| {
                let (id, outcome) = (case.id(), outcome(&case.id()));
                let scenario = scenario.to_owned();
                Arc::new(CaseResult {
                    id,
                    scenario,
                    device: device.id,
                    outcome,
                    ..(*model).clone()
                })
            };
            replay.report.devices.iter().map(result).collect::<Vec<_>>()
        });
        replay.report.results = Some(results.collect());
        replay.press("2a")
    }

    /// The case under the cursor and its device.
    fn cursor(&mut self) -> String {
        self.screen(200, 50);
        let scenarios = &self.app.scenarios;
        let device = &self.app.device_list.members[scenarios.sheet().unwrap().grid.cursor.device];
        format!("{} {}", scenarios.case().unwrap().id(), device.name())
    }
}

/// `atomics`, with a failure, a quirk and a skip that each follow a pattern.
fn atomics() -> Replay {
    Replay::after_run("atomics", |id| {
        if id.contains("device-fine") {
            Outcome::new(Status::Skip, "there is no such memory")
        } else if id.contains("op=max/dtype=float") && id.ends_with("system") {
            let check = Check::equal("cells", 0, id.len());
            Outcome { checks: vec![check.clone()], ..Outcome::new(Status::Fail, check.complaint()) }
        } else if id.contains("op=or/") && id.contains("host-coherent") {
            Outcome::new(Status::Quirk, "PCIe does not carry this atomic")
        } else {
            Outcome::new(Status::Pass, "")
        }
    })
}

#[test]
fn screens() {
    for (name, keys, width, height) in [
        ("sections_side_by_side", "", 160, 36),
        ("map_at_80_by_24", "vp", 80, 24),
        ("causes", "w", 100, 24),
        ("only_quirks", "/quirk\n", 120, 24),
    ] {
        insta::assert_snapshot!(name, atomics().press(keys).screen(width, height));
    }
}

#[test]
fn a_wide_map_has_a_cell_for_every_case() {
    let screen = atomics().press("v").screen(200, 50);
    let rows = screen.lines().skip(4).take_while(|line| !line.starts_with("\"╰"));
    let cells = rows.flat_map(str::chars).filter(|it| "✓▲–✗".contains(*it));
    assert_eq!(cells.count(), 2 * 492);
}

#[test]
fn the_cursor_crosses_into_the_next_panel_and_back() {
    let mut replay = atomics().press("j");
    let start = replay.cursor();
    assert_eq!(start, "atomics/op=sub/dtype=int/memory=device/scope=device hip:0");
    replay = replay.press("ll");
    assert_eq!(replay.cursor(), start.replace("memory=device", "memory=device-fine"));
    assert_eq!(replay.press("hh").cursor(), start);
}

#[test]
fn problems_are_visited_in_turn_through_all_scenarios() {
    let mut replay = Replay::new().press("a");
    let mut go = |keys| {
        replay = std::mem::replace(&mut replay, Replay::new()).press(keys);
        replay.cursor()
    };
    let failures = ["ldg/dtype=int4 hip:0", "ldg/dtype=int4 hip:1"];
    assert_eq!(["p", "p", "p", "P"].map(&mut go), [0, 1, 0, 1].map(|index| failures[index]));
    // With no failure listed, a quirk is the problem; and a filter's status replaces both.
    assert_eq!(
        go("/unsafe\np"),
        "unsafe-atomic-add/dtype=float/flags=default/memory=managed hip:0"
    );
    assert!(go("\x1b/skip\np").contains("memory=device-fine"));
    assert!(Replay::new().press("2p").screen(100, 24).contains("no listed case has failed"));
}

#[test]
fn a_status_filter_decides_what_runs() {
    let screen = atomics().press("/fail hip\n").screen(120, 24);
    assert!(screen.contains("No case matches"), "{screen}");
    let screen = atomics().press("/fail quirk =uint\na").screen(120, 24);
    assert!(screen.contains("run 2: 4 quirk in"), "{screen}");
}

#[test]
fn a_cause_is_stepped_through_rerun_and_shown_in_the_grid() {
    let mut replay = atomics().press("wjh");
    let last = "atomics/op=or/dtype=ulonglong/memory=host-coherent/scope=system hip:1";
    assert_eq!(replay.cursor(), last);
    replay = replay.press("\n");
    assert!(replay.screen(120, 24).contains("run 2: 12 quirk in"));
    replay = replay.press(" w");
    assert_eq!(replay.cursor(), last);
    assert!(replay.screen(120, 24).contains("12 marked"));
}

#[test]
fn a_short_list_leaves_a_narrow_window_to_the_case() {
    insta::assert_snapshot!("short_list", Replay::new().press("a/ldg\npP\t\t").screen(80, 24));
    assert!(!Replay::of(&["ldg"]).press("2").screen(200, 50).contains("╭ Scenarios"));
}

#[test]
fn every_kernel_of_a_case_is_described_after_its_checks() {
    let attributes = |registers, static_shared| KernelAttributes {
        registers: Some(registers),
        scratch: Some(0),
        static_shared,
        max_dynamic_shared: 0,
        max_threads: 256,
    };
    let kernels = [("scan".into(), attributes(12, 1024)), ("offset".into(), attributes(4, 0))];
    let outcome = Outcome {
        kernel: Some(attributes(12, 1024)),
        kernels: kernels.into(),
        checks: vec![Check::equal("out", 1, 1)],
        ..Outcome::new(Status::Pass, "")
    };
    let mut replay = Replay::after_run("shared-limit", |_| outcome.clone());
    insta::assert_snapshot!(
        "two_kernels",
        [replay.screen(80, 20), replay.screen(130, 16)].join("\n")
    );
}

#[test]
fn enter_on_a_known_quirk_runs_its_scenario_on_the_same_devices() {
    let mut replay = Replay::of(&["ldg"]).press("\t/loses hardware\n\n");
    let screen = replay.screen(130, 30);
    assert!(screen.contains("╭ unsafe-atomic-add") && screen.contains("2 devices"), "{screen}");
    assert!(screen.contains("quirk"), "{screen}");
}
