//! History, reports and comparisons.

use crate::support::{Home, text};
use crate::{EIGHTS, SEVENS};

const FORMAT_1: &str = include_str!("../reports/format-1.json");

#[test]
fn the_history_is_bounded_and_spares_what_it_cannot_read() {
    let home = Home::without_gpus();
    home.write("config/hipscope/config.toml", "history.max_size = '5 KiB'");
    let spared = [
        ("2001-baseline.json", FORMAT_1.to_owned()),
        ("20010101T000000.000000Z_damaged.json", "{".repeat(9000)),
        ("20020101T000000.000000Z_newer.json", FORMAT_1.replacen(": 1,", ": 99,", 1)),
    ];
    for (name, text) in &spared {
        home.write(&format!("data/hipscope/runs/{name}"), text);
    }
    home.kernel("k", "", SEVENS);
    for _ in 0..8 {
        home.run("run k.toml --device host").exits(0);
    }
    let files = home.files("data/hipscope/runs");
    assert!(spared.iter().zip(&files).all(|((name, _), file)| file.ends_with(name)), "{files:?}");
    // The history is trimmed as a run starts, so it may hold one run more than fits.
    let kept = &files[spared.len()..];
    let fitting = (5 << 10) / kept[0].metadata().unwrap().len() as usize;
    assert!(fitting < 7 && (fitting..=fitting + 1).contains(&kept.len()), "{fitting}: {kept:?}");
    home.run("compare data/hipscope/runs")
        .exits(2)
        .says("_damaged.json: damaged")
        .says("has format 99");
}

#[test]
fn every_float_on_an_axis_is_read_back_as_it_was() {
    let home = Home::without_gpus();
    home.kernel(
        "k",
        "axes.x = [inf, -inf, nan, -0.0, 3.4028234663852886e38, 5.960464477539063e-8]",
        EIGHTS,
    );
    home.init_out("k", "x > 1 ? 1 : 0");
    let ids = |arguments| {
        let results = home.run(arguments).exits(1).results();
        assert!(results.iter().all(|result| result["status"] == "fail"), "{results:?}");
        results.iter().map(|result| result["id"].clone()).collect::<Vec<_>>()
    };
    let first = ids("run k.toml --device host --json");
    assert_eq!(first.len(), 6);
    assert_eq!(first, ids("run --failed --json"));
}

#[test]
fn the_kept_report_is_the_printed_one() {
    let home = Home::without_gpus();
    home.kernel("k", "", EIGHTS);
    let printed = home.run("run k.toml --device host --json --report-dir out").exits(1).json();
    for file in [&home.files("out")[0], &home.files("data/hipscope/runs")[0]] {
        assert_eq!(
            serde_json::from_slice::<serde_json::Value>(&std::fs::read(file).unwrap()).unwrap(),
            printed
        );
    }
}

#[test]
fn junit_and_markdown_keep_text_as_text_and_the_user_out() {
    let home = Home::without_gpus().with("USER", "quentin").with("HIP_PATH", "/opt/quentin/rocm");
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let source = r#"__global__ void k(int* out) { printf("<b>&]]>\033 ``` on HOST\n"); }"#;
    home.kernel("k", "", &source.replace("HOST", &host));
    let file = home.path("k.toml");
    home.run(&format!(
        "run '{}' cluster-launch --device host --junit out/j.xml --markdown m.md",
        file.display()
    ))
    .exits(1);

    let (xml, markdown) = (home.read("out/j.xml"), home.read("m.md"));
    assert!(
        xml.contains(r#"tests="3" failures="1" errors="0" skipped="2""#)
            && xml.contains("&lt;b&gt;&amp;]]&gt;\\u{1b}"),
        "{xml}"
    );
    assert!(
        markdown.contains("````text") && markdown.contains("hipscope run '~/k.toml' --device host"),
        "{markdown}"
    );
    assert!(markdown.contains("/opt/<user>/rocm") && markdown.contains("on <host>"), "{markdown}");
    assert!(
        !markdown.contains("quentin")
            && !markdown.contains("hipscope test")
            && !markdown.split(|c: char| !c.is_alphanumeric()).any(|word| word == host)
    );
}

#[test]
fn a_job_without_a_gpu_still_leaves_its_reports() {
    let home = Home::without_gpus();
    home.run("run ldg --junit j.xml --report-dir out").exits(3);
    assert!(home.read("j.xml").contains("<failure type=\"run\" message=\"no GPU was found\""));
    home.write("out/other.json", FORMAT_1);
    home.run("compare out").exits(1).says("1 odd report").says("has no device");
}

#[test]
fn a_run_with_bad_input_leaves_no_green_record() {
    let home = Home::without_gpus();
    home.kernel("k", "", SEVENS);
    home.kernel("bad", "", SEVENS);
    home.edit("bad.toml", "block", "blok");
    home.write("list.toml", "[[failur]]");
    let run = |input| {
        home.run(&format!("run {input} --device host --json --junit j.xml --markdown m.md"))
    };
    for (input, problem) in [
        ("bad.toml", "bad.toml:4:1: unknown key `blok`"),
        ("k.toml bad.toml", "bad.toml:4:1: unknown key `blok`"),
        ("k.toml gone.toml", "gone.toml: no such file"),
        ("k.toml --expected-failures list.toml", "list.toml:1:3: unknown key `failur`"),
    ] {
        home.write("good.json", run("k.toml").exits(0).stdout);
        let bad = run(input).exits(2);
        assert!(text(&bad.json()["problems"][0]["message"]).starts_with(problem), "{input}");
        assert!(home.read("j.xml").contains(&format!("<failure type=\"run\" message=\"{problem}")));
        let page = home.read("m.md");
        assert!(page.contains("**The run had 1 problem.**") && page.contains(problem), "{page}");

        home.write("bad.json", bad.stdout);
        home.run("compare good.json bad.json").exits(1).says(problem);
        home.run("compare bad.json bad.json").exits(1).says(problem);
        home.run("compare good.json good.json bad.json").exits(1).says(problem);
        assert_ne!(home.run("run --failed").says(problem).code, 0, "{input}");
    }
}

#[test]
fn two_spellings_of_one_file_are_refused_before_anything_runs() {
    let home = Home::without_gpus();
    home.write("folder/empty", "");
    std::fs::hard_link(home.path("folder/empty"), home.path("hard")).unwrap();
    std::os::unix::fs::symlink("x", home.path("dangling")).unwrap();
    std::os::unix::fs::symlink("folder", home.path("alias")).unwrap();
    for options in [
        "--junit x --markdown ./x",
        "--junit x --markdown new/../x",
        "--junit x --markdown dangling",
        "--junit folder/x --markdown alias/x",
        "--junit folder/empty --markdown hard",
        "--junit x --report-dir x/",
    ] {
        home.run(&format!("run ldg --device host {options}")).exits(2).says("name the same file");
    }
    let stdout = std::fs::File::create(home.path("hard")).unwrap();
    let mut redirected = home.command("run ldg --device host --json --markdown hard");
    assert_eq!(redirected.stdout(stdout).output().unwrap().status.code(), Some(2));
    assert!(!home.path("x").exists() && !home.path("data").exists());
}

#[test]
fn a_report_is_never_written_over_an_input() {
    let home = Home::without_gpus();
    home.kernel("k", "", &format!("#include \"empty.h\"\n{SEVENS}"));
    let inputs = ["empty.h", "config/hipscope/config.toml", "list.toml", "more/empty.toml"];
    for input in inputs {
        home.write(input, "");
    }
    for input in inputs {
        let run = format!("run k.toml more --expected-failures list.toml --markdown ./{input}");
        home.run(&format!("{run} --device host")).exits(2).says("is an input of this run");
        assert_eq!(home.read(input), "");
    }
    home.run("run ldg --device host --junit new/../k.hip").exits(2).says("holds something other");
}

#[test]
fn a_regression_comes_first_and_fails_the_comparison() {
    let home = Home::without_gpus();
    for (name, source) in [("before", SEVENS), ("after", EIGHTS)] {
        home.kernel("k", "", source);
        home.write(&format!("{name}.json"), home.run("run k.toml --device host --json").stdout);
    }
    home.run("compare before.json before.json").exits(0).says("Nothing differs");
    home.run("compare before.json after.json").exits(1).says("Regressions").says("pass → fail");
    home.run("compare after.json before.json").exits(0).says("fail → pass");
    home.run("compare before.json k.toml").exits(2).says("not a hipscope report");
}

#[test]
fn the_odd_node_stands_out() {
    let home = Home::without_gpus();
    let report = |node: usize| {
        let mut report: serde_json::Value = serde_json::from_str(FORMAT_1).unwrap();
        report["host"] = format!("node{node}").into();
        report["devices"][0]["uuid"] = format!("GPU-{node}").into();
        report["devices"][0]["properties"]["pci_bus"] = node.into();
        report["results"].as_array_mut().unwrap().rotate_left(node % 2);
        report
    };
    for node in 0..5 {
        home.write(&format!("out/{node}.json"), report(node).to_string());
    }
    home.run("compare out").exits(0).says("all behave alike");

    let mut odd = report(3);
    odd["devices"][0]["properties"]["multiprocessor_count"] = 100.into();
    home.write("out/3.json", odd.to_string());
    let groups = home.run("compare out --json").exits(1).json()["groups"].clone();
    assert_eq!(
        [&groups[0]["members"][0]["node"], &groups[0]["differences"][0]["what"]],
        ["node3", "multiprocessor_count"]
    );
    assert_eq!([&groups[0]["odd"], &groups[1]["odd"]], [true, false]);
}
