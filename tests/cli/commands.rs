//! Commands, options and exit codes.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Home, text};
use crate::{EIGHTS, SEVENS};

#[test]
fn a_run_never_falls_back_to_the_host() {
    let home = Home::without_gpus();
    home.run("run ldg").exits(3).says("libamdhip64").says("--device host");
    home.run("run ldg --device hip:0").exits(3).says("there is no device hip:0");
    home.run("doctor").exits(1).says("No kernel ran on a GPU");
}

#[test]
fn exit_codes_tell_outcomes_apart() {
    let home = Home::without_gpus();
    home.kernel("right", "", SEVENS);
    home.kernel("wrong", "", EIGHTS);
    home.run("run right.toml --device host").exits(0).says("1 pass");
    home.run("run wrong.toml --device host")
        .exits(1)
        .says("rerun: hipscope run wrong.toml --device host");
    home.run("run lgd --device host").exits(2).says("did you mean `ldg`?");
    home.run("run ldg --device host --timeout 0").exits(2);
    home.run("run cluster-launch --device host").exits(3);
    home.run("run right.toml cluster-launch --device host --fail-on skip").exits(1);
    home.run("run right.toml --device host --expect-devices 2")
        .exits(1)
        .says("expected 2 devices, but there are 1");
}

#[test]
fn without_a_terminal_the_devices_are_listed() {
    let home = Home::without_gpus();
    home.run("").exits(0).says("max_shared_per_block").says("64 KiB").says("no GPU was found");
    let report = home.run("devices --json").exits(0).json();
    assert_eq!(
        (&report["format"], text(&report["devices"][0]["id"]), report.get("results")),
        (&1.into(), "host", None)
    );
}

#[test]
fn every_listed_id_selects_its_case_alone() {
    let home = Home::without_gpus();
    let listed = home.run("list --json").exits(0).json()["cases"].as_array().unwrap().clone();
    assert!(listed.len() > 500, "only {} cases are listed", listed.len());
    for case in listed.iter().step_by(97) {
        assert_eq!(shell_words::split(text(&case["id"])).unwrap(), [text(&case["id"])]);
        assert_eq!(
            home.run(&format!("list {} --json", text(&case["id"]))).json()["cases"],
            serde_json::json!([case])
        );
    }
}

#[test]
fn the_command_for_a_failure_reruns_it() {
    let home = Home::without_gpus();
    home.kernel("my folder/größe", "axes.n = [1, 2]", EIGHTS);
    home.init_out("my folder/größe", "n");
    let failed = home
        .run("run 'my folder' --set n=9 --set block=2x2 --device host --json")
        .exits(1)
        .results()
        .remove(0);
    let again = home
        .run(&format!("{} --json", text(&failed["rerun"]).strip_prefix("hipscope").unwrap()))
        .results();
    assert_eq!(
        again.iter().map(|result| text(&result["id"])).collect::<Vec<_>>(),
        ["größe/n=9/launch.block=2x2"]
    );
}

#[test]
fn nothing_in_the_current_folder_is_run_unless_named() {
    let home = Home::without_gpus();
    home.kernel("mine", "", SEVENS);
    home.kernel("ldg/impostor", "", SEVENS);
    assert!(!home.run("list").exits(0).stdout.contains("mine"));
    home.run("run mine --device host").exits(2).says("to run the file, name it: mine.toml");
    assert!(!home.run("list ldg").exits(0).stdout.contains("impostor"));

    home.kernel("config/hipscope/scenarios/installed", "", SEVENS);
    home.run("run installed --device host").exits(0);
}

#[test]
fn new_overwrites_nothing() {
    let home = Home::without_gpus();
    home.write("mine.hip", "precious");
    home.run("new mine").exits(2).says("mine.hip: already exists");
    assert_eq!(
        (home.read("mine.hip").as_str(), home.path("mine.toml").exists()),
        ("precious", false)
    );
}

#[test]
fn a_missing_compiler_says_what_to_install() {
    Home::without_gpus()
        .with("PATH", "/nowhere")
        .run("run ldg/dtype=int --device host")
        .exits(1)
        .says("apt install g++");
}

#[test]
fn only_what_can_change_the_code_recompiles() {
    let home = Home::without_gpus();
    home.write(
        "counting",
        "#!/bin/sh\n[ \"$1\" = -c ] && echo >> \"$HOME/compiles\"\nexec c++ \"$@\"\n",
    );
    std::fs::set_permissions(home.path("counting"), PermissionsExt::from_mode(0o755)).unwrap();
    home.write("value.h", "#define VALUE 7");
    home.kernel("k", "axes.n = [1, 2, 3]", "#include \"value.h\"\ntemplate <int> __global__ void k(int* out) { out[threadIdx.x] = VALUE; }");
    home.edit("k.toml", "\"k\"", "\"k<{n}>\"");
    let compiles = |options: &str, code| {
        home.write("compiles", "");
        home.run(&format!("run k.toml --device host --cxx ./counting {options}")).exits(code);
        home.read("compiles").len()
    };
    assert_eq!((compiles("--no-cache", 0), home.files("cache/hipscope").len()), (1, 0));
    assert_eq!([compiles("", 0), compiles("--with n=2", 0), compiles("--no-cache", 0)], [1, 0, 1]);
    home.edit("k.toml", "expect = 7", "expect = 8");
    assert_eq!(compiles("", 1), 0);
    home.edit("value.h", "7", "8");
    assert_eq!(compiles("", 0), 1);

    home.files("cache/hipscope/kernels")
        .iter()
        .for_each(|file| std::fs::write(file, &std::fs::read(file).unwrap()[..20]).unwrap());
    assert_eq!([compiles("", 0), compiles("", 0)], [1, 0]);
}

#[test]
fn isolation_gives_each_case_a_process() {
    let home = Home::without_gpus();
    home.kernel("k", "axes.n = [1, 2, 3]", "extern \"C\" int getpid();\n__global__ void k(int* out) { printf(\"%d \", getpid()); out[threadIdx.x] = 7; }");
    home.init_out("k", "n");
    let processes = |option| {
        let results =
            home.run(&format!("run k.toml --device host --json {option}")).exits(0).results();
        results
            .iter()
            .map(|result| text(&result["output"]).to_owned())
            .collect::<std::collections::HashSet<_>>()
            .len()
    };
    assert_eq!([processes(""), processes("--isolate")], [1, 3]);
}

#[test]
fn expected_failures_do_not_fail_the_run_and_a_mended_one_is_reported() {
    let home = Home::without_gpus();
    home.kernel("k", "", EIGHTS);
    home.write(
        "config/hipscope/expected-failures.toml",
        "[[failure]]\ncase = 'k'\nwhy = 'off by one'",
    );
    home.run("run k.toml --device host --markdown m.md")
        .exits(0)
        .says("expected to fail: off by one");
    assert!(home.read("m.md").contains("expected to fail: off by one"));
    home.write("k.hip", SEVENS);
    home.run("run k.toml --device host --quiet").exits(0).says("no longer fails");
}

#[test]
fn an_expected_failure_excuses_no_mistake_that_it_does_not_quote() {
    let home = Home::without_gpus();
    let list = "config/hipscope/expected-failures.toml";
    home.write(list, "[[failure]]\ncase = 'k'\nwhy = 'off by one'");
    let run = || home.run("run k.toml --device host --json");

    home.kernel("k", "", "__global__ void k(int* out, int extra) {}");
    assert_ne!(run().code, 0, "an argument is missing");
    home.kernel("k", "", EIGHTS);
    home.edit("k.toml", "expect = 7", "expect = '7 / (device.warp_size - 32)'");
    assert_ne!(run().code, 0, "the expectation divides by zero");
    home.kernel("k", "", &EIGHTS.replace("8", "undeclared"));
    assert_eq!(run().exits(1).statuses(), ["error"]);

    home.edit(list, "why", "error = 'undeclared'\nwhy");
    assert_eq!(run().exits(0).results()[0]["expected_failure"], "off by one");
}

#[test]
fn the_configuration_is_read_and_its_mistakes_are_placed() {
    let home = Home::without_gpus();
    home.kernel("k", "defines = { HANG = 1 }", crate::HANGS);
    home.write("config/hipscope/config.toml", "\u{feff}[run]\r\ntimeout = '200ms'\r\n");
    home.run("run k.toml --device host").exits(1).says("did not finish within 200ms");
    home.write("config/hipscope/config.toml", "[cache]\nmax_size = 'lots'");
    home.run("list").exits(2).says("config.toml:2:12: expected a size");
}

#[test]
fn every_command_has_a_manual_page_and_completions() {
    let home = Home::without_gpus();
    home.run("man").exits(0).says(".TH hipscope");
    let page = home.run("man run").exits(0).says("junit").stdout;
    home.run("man --output pages").exits(0);
    assert_eq!(home.read("pages/hipscope-run.1"), page);
    home.run("man rn").exits(2).says("did you mean `run`?");
    home.run("completions bash").exits(0).says("--junit").says("--report-dir");
}

#[test]
fn the_published_schemas_are_current() {
    let home = Home::without_gpus();
    assert_eq!(
        home.run("schema scenario").stdout,
        include_str!("../../assets/schemas/scenario.json")
    );
    assert_eq!(home.run("schema report").stdout, include_str!("../../assets/schemas/report.json"));
}

#[test]
fn the_manual_covers_every_scenario_and_option() {
    let home = Home::without_gpus();
    let scenarios = home.run("list '*' peer-copy memory-test --json").json()["scenarios"]
        .as_array()
        .unwrap()
        .clone();
    for name in scenarios.iter().map(|scenario| text(&scenario["name"])) {
        assert!(
            include_str!("../../docs/catalogue.md").contains(&format!("| `{name}` |")),
            "{name}"
        );
    }
    for command in
        ["open", "devices", "list", "run", "inspect", "new", "repro", "compare", "doctor"]
    {
        let help = home.run(&format!("{command} --help")).exits(0).stdout;
        for option in help
            .split_whitespace()
            .filter(|word| word.starts_with("--"))
            .map(|word| word.trim_end_matches([',', '.']))
        {
            assert!(include_str!("../../docs/commands.md").contains(option), "{command} {option}");
        }
    }
}
