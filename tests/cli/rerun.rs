//! `hipscope run --failed`.

use crate::support::{Home, text};
use crate::{EIGHTS, SEVENS};

const WRITES_VALUE: &str = "__global__ void k(int* out) { out[threadIdx.x] = VALUE; }";
const VALUES: &str = "defines = { VALUE = 'value' }\naxes.value = [7, 8]";
const NONE: [&str; 0] = [];

/// The ids that `run --failed` runs with these arguments.
#[track_caller]
fn reruns(home: &Home, arguments: &str, code: i32) -> Vec<String> {
    let results = home.run(&format!("run --failed --json {arguments}")).exits(code).results();
    results.iter().map(|result| text(&result["id"]).to_owned()).collect()
}

#[test]
fn just_what_failed_runs_again() {
    let home = Home::without_gpus();
    home.run("run --failed").exits(2).says("no earlier run");
    home.kernel("k", VALUES, WRITES_VALUE);
    home.run("run k.toml --set value=7,8,9 --device host").exits(1);
    assert_eq!(reruns(&home, "", 1), ["k/value=8", "k/value=9"]);
    home.write("k.hip", SEVENS);
    assert_eq!(reruns(&home, "", 0), ["k/value=8", "k/value=9"]);
    home.run("run --failed").exits(0).says("Nothing");
    home.run("run ldg --failed").exits(3).says("nothing that is selected was in the last run");
}

#[test]
fn a_failure_is_remembered_until_it_passes() {
    let home = Home::without_gpus();
    home.kernel("a", "", EIGHTS);
    home.kernel("b", "", EIGHTS);
    home.run("run a.toml b.toml --device host").exits(1);
    assert_eq!(reruns(&home, "a.toml", 1), ["a"]);
    assert_eq!(reruns(&home, "", 1), ["a", "b"]);

    // A new axis changes the id, and the pass must still count for the old one.
    home.kernel("a", "axes.n = [1]", SEVENS);
    home.init_out("a", "n");
    assert_eq!(reruns(&home, "a.toml", 0), ["a/n=1"]);
    home.run("run misspelt").exits(2);
    assert_eq!(reruns(&home, "", 1), ["b"]);

    home.run("run a.toml --device host").exits(0);
    assert_eq!(reruns(&home, "", 0), NONE);
}

#[test]
fn fail_on_decides_what_failed() {
    let home = Home::without_gpus();
    home.kernel("passes", "", SEVENS);
    home.kernel("skips", "skip = [{ when = true, why = 'never' }]", SEVENS);
    home.run("run . --device host --fail-on skip").exits(1);
    assert_eq!(reruns(&home, "--fail-on skip", 1), ["skips"]);
    assert_eq!(reruns(&home, "", 0), NONE);
}

#[test]
fn a_selection_is_read_against_the_last_run() {
    let home = Home::without_gpus();
    home.kernel("k", VALUES, WRITES_VALUE);
    home.kernel("other/k", VALUES, WRITES_VALUE);
    home.run("run k.toml --set value=7,8,9 --device host").exits(1);
    assert_eq!(reruns(&home, "--with value=8", 1), ["k/value=8"]);
    assert_eq!(reruns(&home, "--with value=7", 0), NONE);
    for selection in ["--with value=9", "--set value=9", "k.toml --with value=9", "k/value=9"] {
        assert_eq!(reruns(&home, selection, 1), ["k/value=9"], "{selection}");
    }
    assert_eq!(reruns(&home, "other/k.toml", 3), NONE);
    home.run("run --failed --with dtype=int").exits(2).says("unknown axis `dtype`");
}

#[test]
fn a_bad_file_counts_as_failed_until_its_cases_pass() {
    let home = Home::without_gpus();
    home.kernel("good", "", SEVENS);
    for selection in ["k.toml", "k.toml good.toml"] {
        home.kernel("k", VALUES, SEVENS);
        home.edit("k.toml", "block", "blok");
        home.run(&format!("run {selection} --device host")).exits(2);
        home.run("run --failed").exits(2).says("unknown key `blok`");
        home.edit("k.toml", "blok", "block");
        assert_eq!(reruns(&home, "--with value=8", 0), ["k/value=8"]);
        assert_eq!(reruns(&home, "", 0), ["k/value=7"]);
        assert_eq!(reruns(&home, "", 0), NONE);
    }
}

#[test]
fn a_run_that_lacked_a_device_is_not_taken_for_a_pass() {
    let home = Home::without_gpus();
    home.kernel("k", "", SEVENS);
    home.run("run k.toml --device host").exits(0);
    home.run("run k.toml").exits(3);
    home.run("run --failed").exits(3).says("no GPU was found");
    home.run("run k.toml --device host --expect-devices 2").exits(1);
    home.run("run --failed").exits(3).says("expected 2 devices");
    // With nothing to run again, the device is still there.
    home.run("run k.toml --device host").exits(0);
    home.run("run --failed --device host --expect-devices 1").exits(0);
}

#[test]
fn neither_a_new_axis_nor_a_skip_nor_an_unchecked_pass_hides_a_failure() {
    let home = Home::without_gpus();
    home.kernel("k", "", EIGHTS);
    home.run("run k.toml --device host").exits(1);
    home.kernel("k", "options = ['-mcumode']", EIGHTS);
    assert_eq!(reruns(&home, "", 3), ["k"]);
    home.kernel("k", VALUES, WRITES_VALUE);
    assert_eq!(reruns(&home, "", 1), ["k/value=7", "k/value=8"]);

    home.kernel("k", "", &SEVENS.replace("7;", "7; out[0] = 7 + (out[threadIdx.x ^ 1] == 9);"));
    home.run("run k.toml --device host").exits(1).says("race");
    assert_eq!(reruns(&home, "--no-check", 0), ["k"]);
    assert_eq!(reruns(&home, "", 1), ["k"]);
}
