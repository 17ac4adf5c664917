//! The built-in scenarios. Expected results are those of the vendors' documentation.

use std::{env, fs};

use serde_json::Value;

use crate::support::terminal::Terminal;
use crate::support::text;
use crate::{On, statuses, tests};

tests! {
    Nothing upstream_atomics,
    Nothing ldg_passes_for_every_type,
    Nothing shared_memory_reaches_its_limit,
    Nothing clusters_run_or_say_why_not,
    Gpu kernel_attributes,
    Gpu integer_minimum_over_pcie,
    Nothing every_result_is_explained_and_as_recorded,
    Nothing each_scenario_fails_with_a_wrong_kernel,
    Nothing each_scenario_of_steps_fails_with_a_wrong_step,
    Gpu a_wait_reaches_another_gpu,
    Gpu peers_are_copied_to_only_when_named,
    Nothing the_memory_test_names_a_wrong_bit,
    Gpu a_gpu_reports_its_health,
    Gpu the_doctor_runs_a_kernel,
    Nothing the_explorer_runs_the_upstream_scenarios,
}

fn upstream_atomics(on: &On) {
    let results =
        on.run("unsafe-atomic-add --with memory=host-coherent,host-noncoherent").exits(0).results();
    assert_eq!(results.len(), 12);
    for result in results {
        let (variant, status) = (&result["variant"], text(&result["status"]));
        let observed = [0, 1].map(|check| text(&result["checks"][check]["observed"]));
        match variant["memory"] == "host-coherent" {
            _ if !on.is("hip") && variant["flags"] != "default" => {
                assert!(status == "skip" && text(&result["reason"]).contains("fp-atomics"))
            }
            true if on.arch() == "gfx90a" => assert_eq!((status, observed), ("quirk", ["5", "0"])),
            // Here it depends on the instruction that the release's compiler picks.
            true if status == "quirk"
                && (on.arch().starts_with("gfx11") || on.arch() == "gfx908") =>
            {
                assert_eq!(observed, ["5", "0"])
            }
            _ => assert_eq!((status, observed), ("pass", ["15", "5"]), "{result}"),
        }
    }
}

fn ldg_passes_for_every_type(on: &On) {
    assert_eq!(on.run("ldg").exits(0).statuses(), ["pass"; 27]);
}

fn shared_memory_reaches_its_limit(on: &On) {
    let usual = on.property("max_shared_per_block").as_u64().unwrap();
    let most = on.property("max_shared_per_block_optin").as_u64().unwrap_or(0).max(usual);
    for result in on.run("dynamic-shared").exits(0).results() {
        let limit = if result["variant"]["limit"] == "default" { usual } else { most };
        if result["variant"]["limit"] == "opt-in" && most == usual {
            assert_eq!(result["status"], "skip");
            continue;
        }
        assert_eq!(result["status"], "pass");
        assert_eq!(
            result["shared"]["static"].as_u64().unwrap()
                + result["shared"]["dynamic"].as_u64().unwrap(),
            limit
        );
    }
    let results = on.run("shared-limit --set static_bytes=0,1024").exits(0).results();
    for (result, fixed) in results.iter().zip([0, 1024]) {
        assert_eq!(
            [&result["measured"]["without_opt_in"], &result["measured"]["max_dynamic_shared"]],
            [usual - fixed, most - fixed]
        );
    }
    assert_eq!(results[0]["measured"]["one_more_with_opt_in"], "InvalidValue");
}

fn clusters_run_or_say_why_not(on: &On) {
    match on.property("cluster_launch") == true {
        true => assert_eq!(on.run("cluster-launch").exits(0).statuses(), ["pass"; 2]),
        false => drop(on.run("cluster-launch").exits(3).says("does not report cluster launch")),
    }
}

fn kernel_attributes(on: &On) {
    let is_old = on.is("hip") && text(&on.device["runtime"]["version"]) < "6.4";
    let results = on.run("kernel-attributes").exits(0).results();
    assert_eq!(results.len(), 20);
    for result in results {
        match text(&result["status"]) {
            "skip" if on.is("hip") && result["variant"]["api"] == "kernel" => {
                assert!(text(&result["reason"]).contains("hipKernelGetAttribute"))
            }
            status => assert_eq!(
                status,
                if is_old && result["variant"]["check"] == "binary-version" {
                    "quirk"
                } else {
                    "pass"
                },
                "{result}"
            ),
        }
    }
}

fn integer_minimum_over_pcie(on: &On) {
    let is_lost = ["gfx908", "gfx90a", "gfx1100"].contains(&on.arch());
    let statuses = on
        .run("atomics --with op=min,dtype=int,scope=device,memory=device,host-coherent")
        .exits(0)
        .statuses();
    assert_eq!(statuses, ["pass", if is_lost { "quirk" } else { "pass" }]);
}

fn every_result_is_explained_and_as_recorded(on: &On) {
    // The gate has a run of all its GPUs at once already, and a second would take minutes.
    let report: Value = match env::var_os("HIPSCOPE_CATALOGUE_REPORT") {
        Some(path) => serde_json::from_slice(&fs::read(path).unwrap()).unwrap(),
        None => on.run("--timeout 2m").json(),
    };
    let mut results = report["results"].as_array().unwrap().clone();
    results.retain(|result| result["device"] == on.id());
    assert!(results.iter().any(|result| result["status"] == "pass"), "{}", report["problems"]);
    let has = |result: &Value, field| !text(&result[field]).is_empty();
    for result in &results {
        let is_explained = match text(&result["status"]) {
            "pass" => result["checks"].as_array().is_some_and(|checks| {
                !checks.is_empty() && checks.iter().all(|check| check["passed"] == true)
            }),
            "skip" => has(result, "reason"),
            "quirk" => has(result, "reason") && has(result, "source"),
            _ => false,
        };
        assert!(is_explained, "{result:#}");
    }
    statuses::compare_with_record(on, &results);
}

fn each_scenario_fails_with_a_wrong_kernel(on: &On) {
    let gpu_only = !on.is("host");
    for (scenario, with, old, new, applies) in [
        ("unsafe-atomic-add", "dtype=float,flags=default,memory=device", "T(10)", "T(9)", true),
        (
            "dynamic-shared",
            "static_floats=0,limit=default",
            "dynamic[i] = in[i]",
            "dynamic[i % 4096] = in[i]",
            true,
        ),
        (
            "cluster-launch",
            "n=64",
            "= rank_in_cluster()",
            "= 0",
            on.property("cluster_launch") == true,
        ),
        ("ldg", "dtype=uchar4", "(&in[y * 16 + x])", "(&in[x * 16 + y])", true),
        (
            "kernel-attributes",
            "check=static-shared,api=function",
            "held[64]",
            "held[128]",
            gpu_only,
        ),
        ("shared-limit", "static_bytes=0", "words[i] = (i", "words[i % 4096] = (i", true),
        (
            "atomics",
            "op=add,dtype=int,memory=device,scope=device",
            "= before",
            "= before + 3",
            true,
        ),
        ("lanes", "op=shfl_up,width=0", "__shfl_up(thread, 3", "__shfl_down(thread, 3", true),
        ("launch-limits", "limit=launch-bounds", "bounds__(256)", "bounds__(512)", gpu_only),
        (
            "memory-kinds",
            "check=visibility,memory=host-coherent",
            "words[i]++",
            "words[i] += i != 9",
            gpu_only,
        ),
        ("memory-pool", "bytes=4096,allocator=plain", "words[i]++", "words[i] = 0", gpu_only),
        (
            "virtual-memory",
            "check=grow",
            "first + threadIdx.x",
            "first",
            on.property("virtual_memory_management") == true,
        ),
        (
            "visibility",
            "reader=other-block,fence=device,memory=device",
            "!= threads - 1",
            "!= threads",
            true,
        ),
        ("streams", "check=mixed,kind=non-blocking", "* 10 + digit", "+ digit", true),
        ("events", "check=copy-to-kernel", "* 10 + digit", "+ digit", true),
        ("graphs", "check=fork-join", "* 10 + digit", "+ digit", true),
        (
            "cooperative",
            "check=largest-grid,threads=256",
            "count, gridDim.x,",
            "count, 1,",
            on.property("cooperative_launch") == true,
        ),
        ("device-print", "threads=1", "-42", "-41", true),
        (
            "float-modes",
            "effect=denormal,flags=default,level=O3",
            "*result = a * b;",
            "*result = 0;",
            true,
        ),
        ("compiler-features", "feature=int128", "<< 100 >> 100", "<< 100 >> 101", gpu_only),
        ("peer-copy", "route=default,to=0", "words[i]++", "words[i] += i != 9", gpu_only),
    ] {
        if applies {
            on.home.run(&format!("new my-{scenario} --from {scenario}")).exits(0);
            on.home.edit(&format!("my-{scenario}.hip"), old, new);
            assert_eq!(
                on.run(&format!("my-{scenario}.toml --with {with} --timeout 2m"))
                    .exits(1)
                    .statuses(),
                ["fail"],
                "{scenario}"
            );
        }
    }
}

fn each_scenario_of_steps_fails_with_a_wrong_step(on: &On) {
    let gpu_only = !on.is("host");
    for (index, (scenario, with, old, new, applies)) in [
        (
            "copies",
            "shape=linear,from=pageable,to=device",
            "(2 << 2 * k) - 1",
            "(2 << 2 * k) - 2",
            true,
        ),
        ("copies", "shape=rows,from=fill,to=device", "rows = 8, pitch", "rows = 7, pitch", true),
        ("graphs", "check=launches", "round = 2", "round = 1", true),
        ("graphs", "check=unjoined", r#"{ wait = "fork" }, { fill"#, "{ fill", true),
        // The CPU never opens the gate, so these also show that a kernel's wait ends by itself.
        ("events", "check=query", r#""gate", value = 1"#, r#""gate", value = 0"#, gpu_only),
        (
            "streams",
            "check=beside-null,kind=non-blocking",
            r#"{ sync = "{kind}" }"#,
            r#"{ sync = "null" }"#,
            gpu_only,
        ),
        (
            "visibility",
            "reader=cpu-meanwhile,memory=host-coherent",
            "value = 1,",
            "value = 0,",
            gpu_only,
        ),
        (
            "virtual-memory",
            "check=remap",
            r#""range + unit", len = "unit", backing = "first""#,
            r#""range + unit", len = "unit""#,
            on.property("virtual_memory_management") == true,
        ),
        (
            "memory-pool",
            "bytes=4096,allocator=pool-freed-in-use",
            r#"{ copy = "earlier", to = "kept" },"#,
            "",
            on.property("memory_pools") == true,
        ),
    ]
    .into_iter()
    .enumerate()
    {
        if applies {
            on.home.run(&format!("new copy-{index} --from {scenario}")).exits(0);
            on.home.edit(&format!("copy-{index}.toml"), old, new);
            let run = on.run(&format!("copy-{index}.toml --with {with}")).exits(1);
            assert_eq!(run.statuses(), ["fail"], "{scenario} {with}");
        }
    }
}

fn a_wait_reaches_another_gpu(on: &On) {
    let report = on.home.run("devices --json").json();
    let devices = report["devices"].as_array().unwrap().iter();
    let gpus = devices.filter(|device| device["backend"] == on.device["backend"]).count();
    let statuses = on.run("events --with check=other-gpu").statuses();
    assert_eq!(statuses, [if gpus > 1 { "pass" } else { "skip" }]);
}

fn peers_are_copied_to_only_when_named(on: &On) {
    assert!(
        !on.home.run("list").exits(0).stdout.contains("peer-copy")
            && !on.home.run("list '*'").exits(0).stdout.contains("peer-copy")
    );
    let own = on.id().rsplit(':').next().unwrap();
    assert_eq!(on.run(&format!("peer-copy --with to={own}")).exits(0).statuses(), ["pass", "skip"]);
}

fn the_memory_test_names_a_wrong_bit(on: &On) {
    assert!(!on.home.run("list '*'").exits(0).stdout.contains("memory-test"));
    let results = on.run("memory-test --set size=100000 --set rounds=2").exits(0).results();
    assert_eq!(results[0]["status"], "pass");
    assert_eq!(results[0]["measured"]["tested_bytes"], 100_000);
    on.run("memory-test --set size=1000000GiB").exits(1).says("may be taken");
    if on.is("host") {
        on.run("memory-test").exits(3).says("--set size=32MiB");
    }

    on.home.run("new mine --from memory-test").exits(0);
    let wrong_bit = "{ pairs[i] = pair_at(pairs + i, pattern, round, flip); \
                     if (i == 6000) pairs[i].second ^= Word(1) << 41; }";
    on.home.edit("mine.hip", "pairs[i] = pair_at(pairs + i, pattern, round, flip);", wrong_bit);
    let results = on.run("mine.toml --set size=100000").exits(1).results();
    let found = &results[0]["checks"][0]["mismatches"];
    assert!(text(&found["first"][0]["place"]).ends_with("8 bit 41"), "{found}");
    assert_eq!([&found["count"], &found["map"][30]], [10, 10]);
}

fn a_gpu_reports_its_health(on: &On) {
    let health = &on.device["health"];
    let free = health["free_memory"].as_u64().unwrap();
    assert!(free > 0 && free <= on.property("total_memory").as_u64().unwrap(), "{health}");
    let shown = on.home.run(&format!("devices --device {}", on.id())).exits(0).stdout;
    assert_eq!(shown.contains(" °C"), health["temperature_celsius"].is_u64(), "{shown}");
    assert_eq!(shown.contains("    link "), health["link"].is_object(), "{shown}");
}

fn the_doctor_runs_a_kernel(on: &On) {
    on.home.run("doctor").exits(0).says(&format!("{} compiled and ran a kernel", on.id()));
    let hidden = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"]
        .iter()
        .fold(crate::support::Home::new(), |home, name| home.with(name, "-1"));
    hidden.run("doctor").exits(1).says("CUDA_VISIBLE_DEVICES=-1");
    hidden.run("run ldg").exits(3).says("--device host");
}

fn the_explorer_runs_the_upstream_scenarios(on: &On) {
    let five = "ldg unsafe-atomic-add dynamic-shared cluster-launch kernel-attributes";
    let passes = on.run(five).exits(0).statuses().iter().filter(|status| *status == "pass").count();
    let mut terminal =
        Terminal::open(&on.home, &format!("open {five} --device {}", on.id()), 160, 40);
    terminal
        .sees("Scenarios")
        .press("a")
        .sees(&format!("run 1: {passes} pass"))
        .sees("static shared");
    assert!(!terminal.screen().contains('✗'), "{}", terminal.screen());
    terminal.press("r").sees("run 2: 1 pass").press("1").sees("warp_size");
    if !on.is("host") {
        terminal.sees(" free of ").press("3").sees("the runtime says").sees("Global loads");
    }
    assert_eq!(terminal.press("q").ends(), 0);
}
