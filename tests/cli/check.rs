//! `hipscope check`, and findings in every kind of report.

use crate::support::terminal::Terminal;
use crate::support::{Home, text};

/// Gives the right values, by luck of the order in which the host runs its threads.
const RACY: &str = "__global__ void k(int* out) {
  __shared__ int seven;
  if (threadIdx.x == 0) seven = 7;
  out[threadIdx.x] = seven;
}";

fn racy() -> Home {
    let home = Home::without_gpus();
    home.kernel("k", "", RACY);
    home
}

#[test]
fn a_race_fails_a_case_with_the_right_values() {
    let home = racy();
    let results = home.run("check k.toml --json").exits(1).results();
    assert_eq!(
        results.iter().map(|result| text(&result["device"])).collect::<Vec<_>>(),
        ["host", "host64"]
    );
    let finding = &results[0]["findings"][0];
    assert_eq!((text(&finding["kind"]), &finding["count"]), ("race", &3.into()));
    let site = serde_json::json!({
        "file": "k.hip", "line": 4, "access": "read", "block": [0, 0, 0], "thread": [1, 0, 0],
        "text": "out[threadIdx.x] = seven;",
    });
    assert_eq!((&finding["sites"][0]["line"], &finding["sites"][1]), (&3.into(), &site));

    home.run("run k.toml --device host --junit j.xml --markdown m.md")
        .exits(1)
        .says("k.hip:3  write by thread 0 of block 0")
        .says("Put __syncthreads() between them");
    for file in ["j.xml", "m.md"] {
        assert!(home.read(file).contains("k.hip:4  read by thread 1 of block 0"), "{file}");
    }
    home.run("run k.toml --device host --no-check").exits(0);
}

#[test]
fn a_reproducer_says_that_it_cannot_show_a_finding() {
    racy().run("repro k.toml --device host").exits(0).says("checks values, and may pass");
}

#[test]
fn what_the_checker_has_no_time_for_still_meets_both_guards() {
    let home = Home::without_gpus();
    // The first launch outlasts the check. Only a low guard shows the second one's stray `max`.
    home.write(
        "k.hip",
        "#include <time.h>
        __global__ void wait(int* x) { for (time_t start = time(0); time(0) < start + 3;) x[0] = x[1]; }
        __global__ void stray(int* x) { if (x[2] < 0) x[2] = 0; }",
    );
    home.write(
        "k.toml",
        "buffer = [{ name = 'x', type = 'int', init = [0, 0], expect = 0 }]
        step = [{ launch = 'wait', args = ['x'] }, { launch = 'stray', args = ['x'] }]",
    );
    let output = home.run("run k.toml --device host");
    output.exits(1).says("a write out of bounds at x[2]").says("partly checked");
}

#[test]
fn a_deliberate_race_can_be_allowed() {
    let home = racy();
    home.edit("k.toml", "len = 4", "len = 4\nallow = ['race']");
    home.run("check k.toml").exits(1);
    home.write("k.hip", "__global__ void k(int* out) { out[0] = 8; out[threadIdx.x] = 7; out[0] = 7 + threadIdx.x % 3; }");
    home.run("check k.toml").exits(0);
    home.kernel("k", "allow = ['race']", RACY);
    home.run("check k.toml").exits(0);
    home.kernel("k", "allow = ['uninitialized']", RACY);
    home.run("check k.toml").exits(1);
    home.kernel("k", "allow = ['races']", RACY);
    home.run("check k.toml").exits(2).says("k.toml:2:");
}

#[test]
fn an_allowed_finding_hides_no_other() {
    let home = Home::without_gpus();
    let many_races: String =
        (0..300).map(|line| format!("in[out[3] = 0] = t + {line};\n")).collect();
    for (at_top, on_buffer, body, found) in [
        ("", "uninitialized", "volatile int v = in[t]; out[t + 100] = 1;", "out-of-bounds"),
        (
            "allow = ['barrier']",
            "wave",
            "__shared__ int s[4];\nif (t) { __syncthreads(); }\nelse { in[0] = 1; __syncthreads(); }
            s[t] = t;\nout[t] = s[(t + 1) % 4];",
            "race",
        ),
        ("", "race", &format!("{many_races}out[0] = t;"), "race"),
        ("", "race", "in[t % 2] += 1;", "uninitialized"),
        ("", "race", "in[0] = t; assert(t < 3);", "ssertion"),
    ] {
        let source = format!("__global__ void k(int* out, int* in) {{ int t = threadIdx.x;\n{body} }}");
        home.kernel("k", at_top, &source);
        let input = format!("[[arg]]\nname = 'in'\ntype = 'int'\nlen = 4\nallow = ['{on_buffer}']");
        home.edit("k.toml", "expect = 7", &input);
        home.run("check k.toml --device host").exits(1).says(found);
    }
}

#[test]
fn only_check_needs_no_expectation() {
    let home = racy();
    home.edit("k.toml", "expect = 7", "");
    home.run("run k.toml --device host").exits(2).says("`hipscope check` needs none");
    assert_eq!(home.run("check k.toml --json").exits(1).statuses(), ["fail"; 2]);
    home.edit("k.hip", "7;", "7; __syncthreads();");
    assert_eq!(home.run("check k.toml --json").exits(0).statuses(), ["pass"; 2]);
}

#[test]
fn a_result_that_is_right_at_one_wave_size_says_so() {
    let home = Home::without_gpus();
    home.kernel("k", "", "__global__ void k(int* out) { out[threadIdx.x] = 7 * 32 / warpSize; }");
    let output = home
        .run("check k.toml --json")
        .exits(1)
        .says("right with waves of 32, but here they have 64");
    assert_eq!(output.statuses(), ["pass", "fail"]);
}

#[test]
fn a_missing_wait_is_found_at_its_steps() {
    let home = Home::without_gpus();
    home.write("k.hip", "__global__ void k(int* out) { out[threadIdx.x] = 7; }");
    let steps = "[[buffer]]\nname = 'out'\ntype = 'int'\nlen = 4\nmemory = 'managed'\n\
        [[step]]\nlaunch = 'k'\nargs = ['out']\nblock = 4\n\
        [[step]]\ncheck = 'out'\nexpect = 7\n";
    home.write("k.toml", steps);
    home.run("check k.toml").exits(1).says("k.hip:1  write").says("k.toml:1").says("check = 'out'");
    home.edit("k.toml", "check =", "sync = 'device'\n[[step]]\ncheck =");
    home.run("check k.toml").exits(0);
}

#[test]
fn a_failed_assertion_loses_no_finding() {
    let home = racy();
    home.edit("k.hip", "= seven;", "= seven; assert(threadIdx.x < 3);");
    home.run("check k.toml").exits(1).says("race: write and read of seven");
}

#[test]
fn the_catalogue_and_the_tutorial_are_clean() {
    let home = Home::without_gpus();
    home.tutorial();
    for selection in ["", "bandwidth transfer latency launch-cost arithmetic shared-banks", "."] {
        let results = home.run(&format!("check {selection} --json --timeout 10m")).results();
        for result in &results {
            assert!(
                result["findings"].is_null()
                    && ["pass", "skip", "quirk"].contains(&text(&result["status"])),
                "{result}"
            );
        }
        assert!(results.iter().any(|result| result["coverage"]["accesses"].as_u64() > Some(0)));
    }
}

#[test]
fn the_explorer_opens_the_editor_at_both_lines_of_a_race() {
    let home = racy().with("VISUAL", "sh -c 'echo editing $0; read key'");
    let mut terminal = Terminal::open(&home, "open k.toml --device host", 120, 40);
    terminal.sees("Not run").press("a").sees("k.hip:3").sees("k.hip:4");
    for line in ["+3", "+4"] {
        terminal.press("o").sees(&format!("editing {line}")).press("\r").sees("k.hip:4");
    }
}
