//! Things that go wrong around a run.

use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Home, binary, children_of, eventually, is_alive, signal, text};
use crate::{HANGS, SEVENS};

fn script(home: &Home, name: &str, body: &str) {
    home.write(name, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(home.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

fn kept_runs(home: &Home) -> Vec<Value> {
    home.files("data/hipscope/runs")
        .iter()
        .filter_map(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok())
        .collect()
}

/// Starts a run whose first case passes and whose second hangs, and waits until it is at the second.
fn stuck_run(home: &Home) -> Child {
    stuck_run_under(home, "env")
}

/// `wrapper` is a program that runs its arguments as a command, in its own process.
fn stuck_run_under(home: &Home, wrapper: &str) -> Child {
    home.kernel("k", "defines = { HANG = 'hang' }\naxes.hang = [0, 1]", HANGS);
    home.run("inspect k.toml --device host").exits(0);
    home.write("m.md", "## hipscope report\n\nAn earlier run");
    let run = home
        .program(wrapper.as_ref(), "")
        .arg(binary())
        .args("run k.toml --device host --timeout 60s --markdown m.md".split(' '))
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the first result", || {
        kept_runs(home).pop().filter(|run| run["results"][0].is_object())
    });
    run
}

#[test]
fn a_signal_leaves_no_process_or_file_and_keeps_the_results() {
    for (ending, code) in [
        (Signal::INT, Some(130)),
        (Signal::TERM, Some(143)),
        (Signal::HUP, Some(129)),
        (Signal::KILL, None),
    ] {
        let scratch = tempfile::tempdir().unwrap();
        let home = Home::without_gpus().with("TMPDIR", scratch.path());
        let mut run = stuck_run(&home);
        let helpers = children_of(run.id());
        // As a scheduler does it: to every process, the helpers first.
        helpers
            .iter()
            .filter(|_| ending == Signal::TERM)
            .for_each(|helper| signal(*helper, ending));
        signal(run.id(), ending);
        assert_eq!(run.wait().unwrap().code(), code);
        eventually("the helpers to end", || {
            (!helpers.is_empty() && !helpers.iter().copied().any(is_alive)).then_some(())
        });
        assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
        assert!(!home.read("m.md").contains("An earlier run"));
        let kept = kept_runs(&home).remove(0);
        assert_eq!(
            (
                &kept["complete"],
                kept["results"].as_array().unwrap().len(),
                text(&kept["results"][0]["status"])
            ),
            (&false.into(), 1, "pass")
        );
    }
}

/// Runs a command to its end, and meanwhile kills up to 20 of its helpers. Returns how many.
fn kill_helpers_of(mut command: Command) -> usize {
    let mut run = command.stdout(Stdio::null()).spawn().unwrap();
    let (mut seed, mut kills, mut seen) = (1_u64, 0, Vec::new());
    while run.try_wait().unwrap().is_none() {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        std::thread::sleep(Duration::from_millis(20 + (seed >> 57)));
        let helpers = children_of(run.id());
        if let Some(victim) =
            helpers.get((seed >> 32) as usize % helpers.len().max(1)).filter(|_| kills < 20)
        {
            signal(*victim, Signal::KILL);
            kills += 1;
        }
        seen.extend(helpers);
    }
    eventually("the helpers to end", || (!seen.iter().copied().any(is_alive)).then_some(()));
    kills
}

#[test]
fn helpers_killed_while_steps_are_timed_and_checked_lose_no_case() {
    const CASES: u64 = 120;
    let home = Home::without_gpus();
    home.examples(include_str!("../../docs/steps.md"));
    home.edit("ordered.toml", "init = \"i\"", "init = \"i + first\"");
    let axis = format!("[axes]\nfirst = {:?}\n[streams]", Vec::from_iter(0..CASES));
    home.edit("ordered.toml", "[streams]", &axis);
    home.run("inspect ordered.toml --device host").exits(0);
    let kills = kill_helpers_of(home.command("bench ordered.toml --device host --quiet"));

    let kept = kept_runs(&home).remove(0);
    let mut numbers = Vec::new();
    for result in kept["results"].as_array().unwrap() {
        numbers.push(result["variant"]["first"].as_u64().unwrap());
        let is_timed = result["metrics"][0].is_object();
        let is_accounted_for = result["coverage"].is_object() || result["not_checked"].is_string();
        if result["status"] == "pass" {
            let says_why = || text(&result["notes"][0]).contains("killed");
            assert!((is_timed || says_why()) && is_accounted_for, "{result}");
        } else {
            assert!(!is_timed && text(&result["reason"]).contains("killed"), "{result}");
        }
    }
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..CASES));
    assert!(kills > 0 && kept["complete"] == true);
}

#[test]
fn helpers_killed_at_random_moments_lose_no_case() {
    let home = Home::without_gpus();
    let values = |count| format!("{:?}", (0..count).collect::<Vec<_>>());
    // Each case prints a number of its own, which shows if it gets another's result.
    home.kernel(
        "k",
        &format!("defines = {{ A = 'a' }}\naxes.a = {}\naxes.b = {}", values(4), values(100)),
        r#"__global__ void k(int* out) { if (!threadIdx.x) printf("%d", A * 100 + *out); out[threadIdx.x] = 7; }"#,
    );
    home.init_out("k", "b");
    let kills = kill_helpers_of(home.command("run k.toml --device host --quiet"));
    let kept = kept_runs(&home).remove(0);
    let mut numbers = Vec::new();
    let mut casualties = 0;
    for result in kept["results"].as_array().unwrap() {
        let [a, b] = ["a", "b"].map(|axis| result["variant"][axis].as_u64().unwrap());
        numbers.push(a * 100 + b);
        if result["status"] == "pass" {
            assert_eq!(text(&result["output"]).trim(), (a * 100 + b).to_string());
        } else {
            assert!(text(&result["reason"]).contains("killed"), "{result}");
            casualties += usize::from(result["status"] != "error");
        }
    }
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..400));
    assert_eq!(kept["complete"], true);
    assert!(kills > 0 && casualties <= kills, "{kills} kills cost {casualties} cases");
    home.run("run k.toml --device host --quiet").exits(0);
}

#[test]
fn a_flood_of_output_is_cut_short() {
    let home = Home::without_gpus();
    home.kernel(
        "k",
        "",
        "__global__ void k(int* out) { for (;;) printf(\"flood flood flood\\n\"); }",
    );
    let result =
        home.run("run k.toml --device host --timeout 500ms --json").exits(1).results().remove(0);
    assert!(
        result["status"] == "timeout"
            && text(&result["output"]).len() < 70_000
            && text(&result["output"]).contains("left out")
    );
}

#[test]
fn a_compiler_that_hangs_or_dies_is_an_error() {
    let home = Home::without_gpus();
    home.kernel("k", "", SEVENS);
    home.write("config/hipscope/config.toml", "run.compile_timeout = '1s'");
    script(
        &home,
        "hangs",
        "[ \"$1\" = -c ] && { echo $$ > \"$HOME/pid\"; exec sleep 100; }\nexec c++ \"$@\"",
    );
    home.run("run k.toml --device host --cxx ./hangs")
        .exits(1)
        .says("the compiler did not finish within 1s");
    eventually("the compiler to end", || {
        (!is_alive(home.read("pid").trim().parse().unwrap())).then_some(())
    });
    script(&home, "dies", "[ \"$1\" = -c ] && kill -KILL $PPID\nexec c++ \"$@\"");
    home.run("run k.toml --device host --cxx ./dies").exits(1).says("the compiler was killed");
}

#[test]
fn a_compiler_that_floods_its_output_is_cut_short() {
    let home = Home::without_gpus();
    home.kernel("k", "", SEVENS);
    script(&home, "floods", "[ \"$1\" = -c ] && yes flood | head -c 200000000\nexec c++ \"$@\"");
    let result =
        home.run("run k.toml --device host --cxx ./floods --json").exits(0).results().remove(0);
    assert!(text(&result["log"]).len() < 70_000 && text(&result["log"]).ends_with("left out]"));
}

/// Builds a shared library that is no runtime, to stand where one is looked for.
fn library(home: &Home, source: &str) -> &'static str {
    home.write("library.c", source);
    assert!(
        Command::new("cc")
            .args(["-shared", "-fPIC", "library.c", "-o", "libamdhip64.so"])
            .current_dir(home.path(""))
            .status()
            .unwrap()
            .success()
    );
    "doctor --hip libamdhip64.so"
}

#[test]
fn a_library_that_is_no_runtime_is_named() {
    let home = Home::without_gpus();
    home.write("config/hipscope/config.toml", "run.start_timeout = '1s'");
    home.write("text.so", "not a library");
    home.run("doctor --hip text.so").exits(1).says("will not load").says("text.so");
    home.run(library(&home, "int other;")).exits(1).says("does not export hipInit");
    home.run(library(&home, "int hipInit() { return 0; }"))
        .exits(1)
        .says("has no hipRuntimeGetVersion");
    home.run(library(
        &home,
        "int pause(); __attribute__((constructor)) void stuck() { for (;;) pause(); }",
    ))
    .exits(1)
    .says("did not finish within 1s");
    home.run(library(
        &home,
        "__attribute__((constructor)) void crash() { *(volatile int*)0 = 0; }",
    ))
    .exits(1)
    .says("bad memory access");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let home = Home::without_gpus();
    for command in ["list", "list --json", "devices", "run ldg --device host --junit j.xml"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = home.command(command).stdout(writer).output().unwrap();
        assert_eq!(
            (output.status.code(), String::from_utf8_lossy(&output.stderr).contains("error")),
            (Some(141), false),
            "{command}"
        );
    }
    assert!(home.read("j.xml").contains("the run was interrupted"));
}

#[test]
fn a_home_that_cannot_be_written_gives_one_warning() {
    let home = Home::without_gpus()
        .with("XDG_CACHE_HOME", "/dev/null/cache")
        .with("XDG_DATA_HOME", "/dev/null/data");
    let output = home.run("run ldg --device host --quiet").exits(0).says("27 pass");
    assert_eq!(output.stderr.matches("warning:").count(), 1, "{}", output.stderr);
}

#[test]
fn a_run_needs_no_home() {
    let home = Home::without_gpus().with("HOME", "/dev/null/nobody");
    let mut run = home.command("run ldg/dtype=int --device host");
    for folder in ["XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"] {
        run.env_remove(folder);
    }
    let output = run.output().unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 pass"));
}

#[test]
fn runs_at_once_share_a_bounded_cache_and_history() {
    let home = Home::without_gpus();
    home.kernel("k", "defines = { A = 'a' }\naxes.a = [0]", SEVENS);
    let cache_size = || -> u64 {
        let files = home.files("cache/hipscope/kernels");
        files.iter().map(|file| file.metadata().unwrap().len()).sum()
    };
    home.run("run k.toml --device host").exits(0);
    // Room for two programs and the blocks that they take, where the runs will have made five.
    let limit = 2 * cache_size() + (16 << 10);
    assert!(limit < 5 * cache_size());
    home.write("config/hipscope/config.toml", format!("cache.max_size = {limit}"));

    let start = |a| {
        let mut run = home.command(&format!("run k.toml --device host --set a={a}"));
        run.stdout(Stdio::null()).spawn().unwrap()
    };
    let runs: Vec<_> = (1..=4).map(start).collect();
    assert!(runs.into_iter().all(|mut run| run.wait().unwrap().success()));
    assert_eq!(kept_runs(&home).iter().filter(|run| run["complete"] == true).count(), 5);
    assert!((1..=limit).contains(&cache_size()), "{} of {limit}", cache_size());
}

#[test]
fn a_run_that_is_stuck_on_its_report_can_be_interrupted() {
    let home = Home::without_gpus();
    home.kernel("k", "", SEVENS);
    assert!(Command::new("mkfifo").arg(home.path("pipe")).status().unwrap().success());
    let mut command = home.command("run k.toml --device host --junit pipe");
    let mut run = command.stdout(Stdio::null()).spawn().unwrap();
    eventually("the results", || kept_runs(&home).pop().filter(|run| run["complete"] == true));
    let status = eventually("the end", || {
        signal(run.id(), Signal::INT);
        run.try_wait().unwrap()
    });
    assert!(!status.success());
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let home = Home::without_gpus();
    let mut run = stuck_run_under(&home, "nohup");
    signal(run.id(), Signal::HUP);
    // Time for the first signal to do harm.
    std::thread::sleep(Duration::from_millis(200));
    signal(run.id(), Signal::TERM);
    assert_eq!(run.wait().unwrap().code(), Some(143));
}

#[test]
fn bad_settings_do_not_stop_the_shells_completions() {
    let home = Home::without_gpus();
    home.write("config/hipscope/config.toml", "not toml");
    home.run("list").exits(2);
    home.run("completions bash").exits(0).says("hipscope");
}
