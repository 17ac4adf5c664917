//! `hipscope bench`. No test here depends on how long anything takes.

use serde_json::Value;

use crate::support::terminal::Terminal;
use crate::support::text;
use crate::{On, tests};

tests! {
    Nothing only_right_variants_are_timed_and_ranked,
    Nothing the_readmes_example_is_ranked,
    Nothing a_racy_variant_cannot_win,
    Nothing changed_inputs_are_restored_between_repetitions,
    Nothing streams_graphs_and_chosen_steps_are_timed,
    Nothing what_cannot_be_repeated_says_so,
    Nothing a_check_step_notices_repetitions_that_do_nothing,
    Nothing the_measuring_scenarios_give_metrics,
    Nothing the_measuring_scenarios_fail_with_a_wrong_kernel,
    Nothing the_explorer_ranks_a_sweep_beside_a_pinned_one,
}

impl On {
    fn bench(&self, selection: &str) -> crate::Output {
        self.home.run(&format!("bench {selection} --device {} --timeout 5m --json", self.id()))
    }
}

fn metric_names(result: &Value) -> Vec<&str> {
    result["metrics"].as_array().into_iter().flatten().map(|it| text(&it["name"])).collect()
}

fn write_sweep(on: &On) {
    on.home.examples(include_str!("../../docs/measuring.md"));
    on.home.edit("twice.toml", "16777216", "4096, 8192");
    on.home.edit("twice.toml", "64, 256, 1024", "64");
}

fn only_right_variants_are_timed_and_ranked(on: &On) {
    write_sweep(on);
    on.home.edit("twice.hip", "k < PerThread", "k < PerThread && k < 3");
    let results = on.bench("twice.toml").exits(1).results();
    for (result, n) in results.iter().zip([4096, 4096, 8192, 8192]) {
        assert_eq!(result["work"], format!("n={n}"));
        if result["variant"]["per_thread"] == 4 {
            assert!(result["status"] == "fail" && result["time"].is_null(), "{result}");
            assert_eq!(metric_names(result), [""; 0]);
            assert!(text(&result["rerun"]).starts_with("hipscope bench"));
            continue;
        }
        assert_eq!(metric_names(result), ["bandwidth", "time"], "{result}");
        let number = |metric: usize, key: &str| result["metrics"][metric][key].as_f64().unwrap();
        assert!(
            number(1, "low") <= number(1, "median") && number(1, "median") <= number(1, "high")
        );
        assert!((number(0, "median") * number(1, "median") / f64::from(8 * n) - 1.0).abs() < 1e-9);
        assert!(number(1, "samples") >= 3.0 && result["coverage"]["accesses"].as_u64() > Some(0));
    }
    let text = on.home.run(&format!("bench twice.toml --with n=4096 --device {}", on.id()));
    text.exits(1).says("n=4096  2 variants").says("1.00×").says("fail, no time");
}

fn the_readmes_example_is_ranked(on: &On) {
    write_sweep(on);
    on.home.examples(include_str!("../../README.md"));
    let results = on.bench("twice.toml --set n=4096").exits(0).results();
    assert!(results.len() == 6 && results.iter().all(|result| result["work"] == "n=4096"));
}

/// Every lane of the first wave is right with or without the barrier, but only by luck.
fn a_racy_variant_cannot_win(on: &On) {
    let source = "__global__ void k(int* out) {
        __shared__ int seven;
        if (threadIdx.x == 0) seven = 7;
        if (WAY == 0) __syncthreads();
        out[threadIdx.x] = seven;
        if (WAY == 0) for (volatile int delay = 0; delay < 20000; delay = delay + 1) {}
    }";
    on.home.kernel("k", "defines = { WAY = 'way' }\n[axes]\nway = [0, 1, 2]", source);
    let results = on.bench("k.toml").results();
    let time = |result: &&Value| result["time"]["median_ns"].as_u64();
    let winner = results.iter().filter(|result| time(result).is_some()).min_by_key(time).unwrap();
    assert_eq!(winner["variant"]["way"], 0);
    for racy in results[1..].iter().filter(|result| result["status"] != "pass") {
        assert!(racy["status"] == "fail" && racy["metrics"].is_null(), "{racy}");
    }

    // With the racy variants the slow ones, what an earlier run found in them still counts.
    on.home.edit("k.hip", "if (WAY == 0) for", "if (WAY != 0) for");
    if !on.is("host") {
        on.home.run(&format!("run k.toml --device {} --timeout 5m", on.id())).exits(1);
        assert_eq!(on.bench("k.toml").exits(1).statuses(), ["pass", "fail", "fail"]);
    }
}

fn changed_inputs_are_restored_between_repetitions(on: &On) {
    on.home.write(
        "k.hip",
        "__global__ void k(int* count, int* out) { out[atomicAdd(count, 1)] = 7; }",
    );
    let scenario = "kernel = 'k'
        launch = { block = 4 }
        arg = [
          { name = 'count', type = 'int', init = [0], expect = 4 },
          { name = 'out', type = 'int', len = 4, expect = 7 },
        ]";
    on.home.write("k.toml", scenario);
    assert_eq!(metric_names(&on.bench("k.toml").exits(0).results()[0]), ["time"]);
}

fn streams_graphs_and_chosen_steps_are_timed(on: &On) {
    on.home.examples(include_str!("../../docs/steps.md"));
    // The step before the chosen one clears the buffer, which must be cleared for each repetition.
    let chosen = on.home.read("first.toml") + "name = 'adding'\n[measure]\nstep = 'adding'";
    on.home.write("chosen.toml", chosen);
    let mut files =
        "first.toml chosen.toml ordered.toml checked.toml span.toml graph.toml".to_owned();
    if on.property("memory_pools") == true {
        files += " pool.toml";
    }
    for result in on.bench(&files).exits(0).results() {
        assert_eq!(metric_names(&result), ["time"], "{result}");
    }
}

fn what_cannot_be_repeated_says_so(on: &On) {
    // When repeated, the first of these does nothing at all, and the second runs off its buffer.
    for (name, body) in [
        ("idle", "int i = atomicAdd(&next, 1); if (i < 4) out[i] = 7;"),
        ("stray", "out[atomicAdd(&next, 1) % 64] = 7;"),
    ] {
        on.home.kernel(
            name,
            "",
            &format!("__device__ int next; __global__ void k(int* out) {{ {body} }}"),
        );
    }
    let buffer = "buffer = [{ name = 'a', type = 'int', len = 4 }]\n";
    let freeing = "step = [{ fill = 'a' }, { check = 'a', expect = 0 }, { free = 'a' }]";
    on.home.write("freeing.toml", [buffer, freeing].concat());
    let mixed = "measure.step = 'one'
        step = [{ for = { k = 2 }, steps = [{ fill = 'a', name = 'one' }, { fill = 'a' }] }, { check = 'a', expect = 0 }]";
    on.home.write("mixed.toml", [buffer, mixed].concat());
    let results = on.bench("idle.toml stray.toml freeing.toml mixed.toml").exits(0).results();
    let causes =
        ["never written", "out of bounds", "line 2 cannot be repeated", "between the rounds"];
    for (result, cause) in results.iter().zip(causes) {
        assert!(text(&result["notes"][0]).contains(cause), "{result}");
        assert!(result["status"] == "pass" && result["time"].is_null());
    }
}

fn a_check_step_notices_repetitions_that_do_nothing(on: &On) {
    let source = "__device__ int next;
        __global__ void k(int* out) { int i = atomicAdd(&next, 1); if (i < 4) out[i] = 7; }";
    on.home.write("k.hip", source);
    let scenario = "buffer = [{ name = 'out', type = 'int', len = 4 }]
        step = [{ launch = 'k', block = 4, args = ['out'] }, { sync = 'device' }, { check = 'out', expect = 7 }]";
    on.home.write("k.toml", scenario);
    let result = on.bench("k.toml").exits(0).results().remove(0);
    assert!(result["time"].is_null() && text(&result["notes"][0]).contains("repeated"), "{result}");
}

const ONE_OF_EACH: [(&str, &str); 6] = [
    ("bandwidth", "memory=device/op=triad"),
    ("transfer", "copy=to-pinned/size=4096"),
    ("latency", "size=4096"),
    ("launch-cost", "launch=in-graph"),
    ("arithmetic", "dtype=float"),
    ("shared-banks", "stride=2"),
];

fn the_measuring_scenarios_give_metrics(on: &On) {
    let cases = ONE_OF_EACH.map(|(scenario, case)| format!("{scenario}/{case}")).join(" ");
    let results = on.bench(&cases).exits(0).results();
    let headlines: Vec<_> = results.iter().map(|result| metric_names(result)[0]).collect();
    assert_eq!(headlines, ["bandwidth", "bandwidth", "time", "time", "throughput", "bandwidth"]);
    // Each card's data sheet, in GB/s.
    let peak = results[0]["metrics"][0]["peak"].as_f64();
    for (arch, claimed) in [("gfx90a", 1638.0), ("gfx942", 5325.0), ("gfx1100", 960.0)] {
        assert!(on.arch() != arch || (peak.unwrap() / claimed - 1.0).abs() < 0.01, "{peak:?}");
    }
    let names = ONE_OF_EACH.map(|(scenario, _)| scenario).join(" ");
    let every_case = on.run(&format!("{names} --timeout 5m")).exits(0);
    assert!(every_case.statuses().iter().filter(|status| *status == "pass").count() >= 30);
}

fn the_measuring_scenarios_fail_with_a_wrong_kernel(on: &On) {
    let slips = [
        ("x.w + factor * y.w", "x.w"),
        ("data[i] = pattern", "if (i != 9) data[i] = pattern"),
        ("hop < hops", "hop < hops - 1"),
        ("marks[number] =", "if (number != 9) marks[number] ="),
        ("round < rounds", "round < rounds - 1"),
        ("load < LOADS_PER_ROUND", "load < LOADS_PER_ROUND / 2"),
    ];
    for ((scenario, case), (old, new)) in ONE_OF_EACH.into_iter().zip(slips) {
        on.home.run(&format!("new my-{scenario} --from {scenario}")).exits(0);
        on.home.edit(&format!("my-{scenario}.hip"), old, new);
        let selection = format!("my-{scenario}.toml --no-check --with {}", case.replace('/', ","));
        let result = on.bench(&selection).exits(1).results().remove(0);
        assert!(result["status"] == "fail" && result["metrics"].is_null(), "{result}");
    }
}

fn the_explorer_ranks_a_sweep_beside_a_pinned_one(on: &On) {
    write_sweep(on);
    let arguments = format!("open twice.toml --with n=4096 --device {} --timeout 5m", on.id());
    let mut terminal = Terminal::open(&on.home, &arguments, 140, 30);
    terminal.sees("Not run").press("b").sees("n=4096  2 variants").sees("run 1:").sees("1.00×");
    terminal.press("p\r").sees(&format!("pinned {}", on.id())).sees("run 2:");
    on.home.edit("twice.hip", "2 * in", "3 * in");
    terminal.sees("saved since");
}
