//! Comparing speeds and health, on reports whose figures the tests choose.

use serde_json::{Value, json};

use crate::support::Home;
use crate::support::terminal::Terminal;

/// A healthy node's report. Its sensors and speeds differ a little from every other node's.
fn node(number: u32) -> Value {
    let mut report: Value = serde_json::from_str(include_str!("../reports/format-1.json")).unwrap();
    report["host"] = format!("node{number}").into();
    report["devices"][0]["health"] = json!({
        "free_memory": number, "clock_mhz": 800 + number, "temperature_celsius": 40 + number,
        "power_watts": 50 + number, "ecc_errors": { "corrected": number, "uncorrected": 0 },
        "link": { "generation": 3 + number % 2, "max_generation": 4, "width": 16, "max_width": 16 },
    });
    set_rate(&mut report, 20.0 + f64::from(number) / 4.0);
    report
}

/// Gives the first case of `hip:0` a rate.
fn set_rate(report: &mut Value, rate: f64) {
    report["results"][0]["metrics"] = json!([{
        "name": "bandwidth", "unit": "GB/s", "median": rate, "low": rate * 0.99, "high": rate * 1.01,
        "samples": 20,
    }]);
}

fn write(home: &Home, name: &str, number: u32, change: impl FnOnce(&mut Value)) {
    let mut report = node(number);
    change(&mut report);
    home.write(name, report.to_string());
}

fn set_link(report: &mut Value, generation: u32, width: u32) {
    let link = &mut report["devices"][0]["health"]["link"];
    link["generation"] = generation.into();
    link["width"] = width.into();
}

fn set_uncorrected(report: &mut Value) {
    report["devices"][0]["health"]["ecc_errors"]["uncorrected"] = 2.into();
}

#[test]
fn a_case_that_has_lost_its_time_is_a_regression() {
    let home = Home::without_gpus();
    write(&home, "a.json", 0, |_| {});
    write(&home, "b.json", 1, |_| {});
    write(&home, "plain.json", 2, |report| report["results"][0]["metrics"] = json!([]));
    write(&home, "lost.json", 2, |report| {
        report["results"][0]["metrics"] = json!([]);
        report["results"][0]["notes"] = json!(["not timed: it passes once"]);
    });
    home.run("compare a.json lost.json").exits(1).says("timed → not timed");
    home.run("compare a.json b.json lost.json").exits(1).says("it passes once");
    home.run("compare a.json plain.json").exits(0).says("only one side timed");
}

#[test]
fn a_slowdown_beyond_the_margin_is_a_regression() {
    let home = Home::without_gpus();
    write(&home, "a.json", 0, |_| {});
    write(&home, "same.json", 5, |_| {});
    write(&home, "slow.json", 0, |report| set_rate(report, 16.0));
    home.run("compare a.json same.json").exits(0).says("Nothing differs").says("margin of 10%");
    let slow = home.run("compare a.json slow.json").exits(1);
    slow.says("1.25 × slower").says("20.0 GB/s → 16.0 GB/s");
    home.run("compare slow.json a.json").exits(0).says("1.25 × faster");
    home.run("compare a.json slow.json --margin 30%").exits(0).says("Nothing differs");
    home.run("compare a.json slow.json --margin 0.3").exits(2).says("such as 10%");
    let found = &home.run("compare a.json slow.json --json").json()["differences"][0];
    assert_eq!([&found["kind"], &found["slowdown"]], [&json!("metric"), &json!(1.25)]);
}

#[test]
fn a_case_that_is_skipped_as_too_slow_counts_only_when_it_is_far_too_slow() {
    let home = Home::without_gpus();
    for (name, status, scale) in [("full", "pass", 64), ("near", "skip", 32), ("far", "skip", 4)] {
        write(&home, &format!("{name}.json"), 0, |report| {
            report["results"][2]["status"] = status.into();
            report["results"][2]["measured"]["scale"] = scale.into();
        });
    }
    home.run("compare full.json near.json").exits(0).says("Nothing differs");
    home.run("compare full.json full.json near.json").exits(0);
    home.run("compare full.json far.json").exits(1).says("pass → skip").says("too slow");
    home.run("compare far.json full.json").exits(0).says("skip → pass");
    home.run("compare full.json full.json far.json").exits(1).says("1 odd device").says("too slow");
}

#[test]
fn junit_and_markdown_have_the_metrics() {
    let home = Home::without_gpus();
    home.kernel("k", "", crate::SEVENS);
    let run = home.run("bench k.toml --device host --json --junit j.xml --markdown m.md").exits(0);
    let median = run.results()[0]["metrics"][0]["median"].as_f64().unwrap();
    let (xml, page) = (home.read("j.xml"), home.read("m.md"));
    assert!(xml.contains(&format!(r#"<property name="k time (ns)" value="{median}"/>"#)), "{xml}");
    assert!(page.contains("### Measurements") && page.contains("\nhost  k  "), "{page}");
}

#[test]
fn a_narrower_link_or_a_memory_error_is_a_regression_and_an_idle_link_is_none() {
    let home = Home::without_gpus();
    write(&home, "a.json", 0, |_| {});
    write(&home, "idle.json", 1, |report| set_link(report, 1, 1));
    write(&home, "narrow.json", 1, |report| set_link(report, 4, 8));
    write(&home, "errors.json", 1, set_uncorrected);
    home.run("compare a.json idle.json").exits(0).says("Nothing differs");
    home.run("compare a.json narrow.json").exits(1).says("x16 → x8");
    home.run("compare narrow.json a.json").exits(0).says("x8 → x16");
    home.run("compare a.json errors.json").exits(1).says("uncorrected memory errors");
}

#[test]
fn in_a_fleet_only_devices_that_are_worse_than_most_are_odd() {
    let home = Home::without_gpus();
    for number in 0..7 {
        write(&home, &format!("out/{number}.json"), number, |_| {});
    }
    write(&home, "out/0.json", 0, |report| set_rate(report, 40.0));
    write(&home, "out/1.json", 1, |report| set_link(report, 1, 1));
    home.run("compare out").exits(0).says("all behave alike");

    write(&home, "out/2.json", 2, |report| set_rate(report, 6.0));
    write(&home, "out/3.json", 3, |report| set_rate(report, 5.0));
    write(&home, "out/4.json", 4, |report| set_link(report, 4, 4));
    write(&home, "out/5.json", 5, set_uncorrected);
    home.run("run ldg --report-dir out").exits(3);
    home.run("compare out").exits(1).says("4 odd devices and 1 odd report").says("× slower");
    let found = home.run("compare out --json").json();
    let odd = found["groups"].as_array().unwrap().iter().filter(|group| group["odd"] == true);
    let describe = |group: &Value| {
        let nodes: Vec<_> =
            group["members"].as_array().unwrap().iter().map(|it| &it["node"]).collect();
        json!([nodes, group["differences"][0]["after"]])
    };
    assert_eq!(
        Value::from_iter(odd.map(describe)),
        json!([[["node3", "node2"], "5.00 GB/s"], [["node4"], "x4"], [["node5"], "2"]])
    );
    assert!(found["odd_reports"][0]["diagnosis"][0].is_string(), "{found}");
}

#[test]
fn a_small_window_shows_each_change_and_opens_the_odd_report() {
    let home = Home::without_gpus();
    for number in 0..3 {
        write(&home, &format!("out/{number}.json"), number, |_| {});
    }
    write(&home, "out/1.json", 1, |report| {
        report["results"][0]["status"] = "fail".into();
        report["results"][0]["reason"] = "a wrong sum".into();
    });
    let mut terminal = Terminal::open(&home, "open out/1.json out/0.json", 80, 24);
    terminal.sees("fail → quirk");
    let mut terminal = Terminal::open(&home, "open out", 80, 24);
    terminal.sees("1 odd device").sees("quirk → fail").sees("a wrong sum");
    terminal.press("\r").loses("1 odd device").sees("a wrong sum").press("1").sees("hip:0@node1");
}
