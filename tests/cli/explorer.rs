//! The main journeys through the explorer, in a pseudo-terminal.

use std::os::unix::fs::PermissionsExt;

use std::time::Duration;

use rustix::process::Signal;

use crate::support::terminal::Terminal;
use crate::support::{Home, children_of, eventually, is_alive, signal};
use crate::{EIGHTS, HANGS, SEVENS};

#[test]
fn with_no_gpu_it_says_why_and_runs_on_the_host() {
    let home = Home::without_gpus();
    let mut terminal = Terminal::open(&home, "", 80, 24);
    terminal.sees("No GPU was found").sees("libamdhip64").press("/warp\r").sees("1 found");
    terminal.press("2/ldg\r").sees("27 cases").press("a").sees("run 1: 27 pass");
    terminal.press("\tjy").sees("hipscope run ldg/dtype=schar --device host");
    assert!(
        terminal
            .settle(Duration::from_millis(200))
            .raw
            .windows(5)
            .any(|bytes| bytes == b"\x1b]52;")
    );
    terminal
        .press("=block=4x4\r")
        .sees("run 2: 1 fail")
        .sees("never written")
        .press("f")
        .sees("failures only")
        .loses("uchar");
    terminal.press("?").sees("rerun until it fails");
    assert_eq!(terminal.press("q").ends(), 0);
}

#[test]
fn saving_reruns_and_a_broken_save_keeps_the_screen() {
    let home = Home::without_gpus();
    home.write("value.h", "#define VALUE 7");
    home.kernel(
        "k",
        "",
        "#include \"value.h\"\n__global__ void k(int* out) { out[threadIdx.x] = VALUE; }",
    );
    let mut terminal = Terminal::open(&home, "open k.toml", 120, 30);
    terminal.sees("Not run yet").press("a").sees("run 1: 1 pass");

    // As many editors save: to another file, which then takes the name.
    home.write("value.h.new", "#define VALUE 8");
    std::fs::rename(home.path("value.h.new"), home.path("value.h")).unwrap();
    terminal.sees("run 2: 1 fail").sees("last time: ✓ pass");
    home.edit("k.toml", "expect = 7", "expext = 8");
    terminal
        .sees("did you mean `expect`?")
        .sees("✗ fail")
        .press("=block=2\r")
        .sees("has a mistake");
    home.edit("k.toml", "expext", "expect");
    terminal.sees("run 3: 1 pass");
}

#[test]
fn a_change_that_no_event_told_of_is_found_by_the_next_run() {
    let home = Home::without_gpus();
    home.kernel("work/k", "", SEVENS);
    let mut terminal = Terminal::open(&home, "open work/k.toml", 120, 30);
    terminal.sees("Not run yet").press("r").sees("run 1: 1 pass");
    home.kernel("new/k", "", EIGHTS);
    std::fs::rename(home.path("work"), home.path("old")).unwrap();
    std::fs::rename(home.path("new"), home.path("work")).unwrap();
    terminal.press("r").sees(": 1 fail");
    home.write("work/k.hip", SEVENS);
    terminal.sees(": 1 pass");

    home.edit("work/k.toml", "[launch]", "source = 'other.hip'\n[launch]");
    terminal.sees("cannot read");
    home.write("work/other.hip", EIGHTS);
    terminal.press("r").sees(": 1 fail");
}

#[test]
fn after_a_crash_saving_waits_to_be_asked() {
    let home = Home::without_gpus();
    home.kernel("k", "", "__global__ void k(int* out) { __builtin_trap(); }");
    let mut terminal = Terminal::open(&home, "open k.toml", 120, 30);
    terminal.sees("Not run yet").press("r").sees("run 1: 1 crash").sees("rerun on save is paused");
    home.write("k.hip", SEVENS);
    terminal.sees("saved, but not run").sees("was crash");
    terminal.press("s").sees("nothing listed has run yet").press("r").sees("run 2: 1 pass");
    home.write("k.hip", EIGHTS);
    terminal.sees("run 3: 1 fail");
}

#[test]
fn a_built_in_scenario_is_edited_as_a_copy() {
    let home = Home::without_gpus().with("VISUAL", "sed -i 's/y < 16/y < 15/'");
    let mut terminal = Terminal::open(&home, "open ldg", 120, 30);
    terminal.sees("host").press("e").sees("my-ldg").press("\r").sees("run 1: 27 fail");
    assert!(home.read("config/hipscope/scenarios/my-ldg.hip").contains("y < 15"));
    assert_eq!(terminal.press("q").ends(), 0);
}

/// A home whose editor only notes the line that it is asked to start at.
fn home_with_editor() -> Home {
    let home = Home::without_gpus();
    home.write("vi", "#!/bin/sh\necho \"$1\" > argument");
    std::fs::set_permissions(home.path("vi"), PermissionsExt::from_mode(0o755)).unwrap();
    home.with("VISUAL", "./vi")
}

fn editors_argument(home: &Home) -> String {
    let given = || std::fs::read_to_string(home.path("argument")).ok().filter(|it| !it.is_empty());
    eventually("the editor", given)
}

#[test]
fn the_kernel_tab_edits_the_source_at_its_cursor() {
    let home = home_with_editor();
    home.kernel("k", "", &format!("// One.\n// Two.\n{SEVENS}"));
    let mut terminal = Terminal::open(&home, "open k.toml", 80, 24);
    terminal.sees("Not run yet").press("3").sees("// Two.").press("\tke");
    assert_eq!(editors_argument(&home), "+2\n");
}

#[test]
fn a_scenario_is_edited_at_its_failing_step() {
    let home = home_with_editor();
    home.write(
        "k.toml",
        "buffer = [{ name = 'x', type = 'int', len = 4 }]\nstep = [\n\
         { fill = 'x' },\n{ check = 'x', expect = 1 },\n{ check = 'x', expect = 0 },\n]",
    );
    let mut terminal = Terminal::open(&home, "open k.toml", 80, 24);
    terminal.sees("Not run yet").press("r").sees("└ x[0]: expected 1, observed 0").press("E");
    assert_eq!(editors_argument(&home), "+4\n");
}

#[test]
fn a_run_is_cancelled_and_cases_are_repeated() {
    let home = Home::without_gpus();
    home.kernel("k", "defines = { HANG = 'hang' }\naxes.hang = [1, 0]", HANGS);
    let mut terminal = Terminal::open(&home, "open k.toml --timeout 60s", 120, 30);
    terminal
        .sees("Not run yet")
        .press("r")
        .sees("running")
        .press("c")
        .sees("cancelled")
        .loses("running");
    terminal
        .press("jn25\r")
        .sees("failed 0 of 25 runs")
        .sees("median")
        .press("u")
        .sees("0 failed so far")
        .press("c")
        .sees("cancelled");
    terminal.press("R").sees("run 4: 1 pass");
}

#[test]
fn a_report_is_browsed_and_only_its_built_in_cases_run() {
    let home = Home::without_gpus();
    home.kernel("mine", "", "__global__ void k(int* out) { fclose(fopen(\"ran\", \"w\")); }");
    let report = include_str!("../reports/format-1.json")
        .replace("/home/user/mine.toml", home.path("mine.toml").to_str().unwrap());
    home.write("theirs.json", report);
    let mut terminal = Terminal::open(&home, "open theirs.json", 160, 40);
    terminal
        .sees("hip:0@node1")
        .sees("▲ quirk")
        .sees("mine")
        .sees("no GPU found")
        .press("a")
        .sees("run 1: ");
    assert!(terminal.screen().contains("✓ pass") && !home.path("ran").exists());
    terminal.press("Y").sees("copied as Markdown");
}

#[test]
fn reports_and_reproducers_are_saved_and_replace_nothing() {
    let home = Home::without_gpus();
    home.kernel("k", "", EIGHTS);
    home.write("report.json", "mine");
    let mut terminal = Terminal::open(&home, "open k.toml", 120, 30);
    terminal.sees("Not run yet").press("s").sees("nothing listed has run yet");
    terminal.press("S").sees("run the case first").press("r").sees("run 1: 1 fail");
    terminal.press("s\r").sees("saved 1 result in report-2.json");
    home.run("compare report-2.json report-2.json").exits(0);
    assert!(home.read("report-2.json").contains(r#""status": "fail""#));

    // Ctrl-u clears the suggested name.
    for (keys, answer) in [
        ("s\x15report.json\r", "report.json: already exists"),
        ("S\x15k.hip\r", "k.hip: already exists"),
        ("s\x15notes.txt\r", "must end in .json or .md"),
        ("s\x15absent/a.json\r", "absent/a.json: No such"),
        ("s\x15notes.md\r", "saved 1 result in notes.md"),
        ("S\r", "saved repro.cpp"),
    ] {
        terminal.press(keys).sees(answer);
    }
    assert_eq!([home.read("report.json"), home.read("k.hip")], ["mine", EIGHTS]);
    assert!(home.read("notes.md").contains("fail") && !home.path("notes.txt").exists());
    assert!(home.read("repro.cpp").contains("int main("));
    terminal.press("4").sees("1✗").press("s\r").sees("saved 1 result in report-3.json");
}

#[test]
fn a_report_shows_the_problems_of_its_run() {
    let home = Home::without_gpus();
    home.kernel("good", "", SEVENS);
    home.write("bad.toml", "kernal = 'k'");
    home.write("run.json", home.run("run . --device host --json").exits(2).stdout);
    let mut terminal = Terminal::open(&home, "open run.json", 120, 30);
    terminal.sees("✓ pass").sees("this run had 1 problem").sees("unknown key `kernal`");
    terminal.press("4").sees("Summary").loses("this run had").sees("1 problem").sees("`kernal`");
}

#[test]
fn the_history_lists_compares_and_marks_changes() {
    let home = Home::without_gpus();
    home.kernel("k", "", SEVENS);
    home.run("run k.toml --device host").exits(0);
    home.write("k.hip", EIGHTS);
    let mut terminal = Terminal::open(&home, "open k.toml", 120, 30);
    terminal
        .sees("Not run yet")
        .press("r")
        .sees("Δ✗ fail")
        .press("4")
        .sees("2 runs")
        .sees("1✓")
        .sees(&format!("{}  k", std::env::consts::ARCH))
        .press("jpk")
        .sees("Regressions")
        .sees("pass → fail");
}

#[test]
fn the_terminal_is_given_back_on_a_signal_and_survives_any_size() {
    let home = Home::without_gpus().with("NO_COLOR", "1");
    let mut terminal = Terminal::open(&home, "open ldg/dtype=int", 100, 30);
    terminal.sees("Not run yet").press("r").sees("run 1: 1 pass");
    let screen = terminal.parser.screen();
    assert!((0..30).all(|row| {
        (0..100).all(|column| screen.cell(row, column).unwrap().fgcolor() == vt100::Color::Default)
    }));
    assert!((0..100).any(|column| screen.cell(0, column).unwrap().inverse()));

    terminal.resize(30, 5).sees("hipscope needs").resize(100, 30).sees("run 1: 1 pass");
    let before = terminal.settle(Duration::from_millis(300)).raw.len();
    assert_eq!(
        terminal.settle(Duration::from_millis(500)).raw.len(),
        before,
        "an idle explorer draws nothing"
    );

    let helpers = children_of(terminal.id());
    signal(terminal.id(), Signal::TERM);
    assert_eq!(terminal.ends(), 143);
    eventually("the helpers to end", || (!helpers.iter().copied().any(is_alive)).then_some(()));
}
