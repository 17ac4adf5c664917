//! The built-in scenarios. Expected results are those of the vendors' documentation.

use serde_json::Value;

use crate::support::terminal::Terminal;
use crate::support::text;
use crate::{On, tests};

tests! {
    Nothing upstream_atomics,
    Nothing ldg_passes_for_every_type,
    Nothing shared_memory_reaches_its_limit,
    Nothing clusters_run_or_say_why_not,
    Gpu kernel_attributes,
    Gpu integer_minimum_over_pcie,
    Nothing every_result_is_explained,
    Nothing each_scenario_fails_with_a_wrong_kernel,
    Gpu peers_are_copied_to_only_when_named,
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

fn every_result_is_explained(on: &On) {
    let results = on.run("").results();
    assert!(
        results.len() >= 600
            && results.iter().filter(|result| result["status"] == "pass").count() >= 400
    );
    let has = |result: &Value, field| !text(&result[field]).is_empty();
    for result in results {
        let is_explained = match text(&result["status"]) {
            "pass" => result["checks"].as_array().is_some_and(|checks| {
                !checks.is_empty() && checks.iter().all(|check| check["passed"] == true)
            }),
            "skip" => has(&result, "reason"),
            "quirk" => has(&result, "reason") && has(&result, "source"),
            _ => false,
        };
        assert!(is_explained, "{result:#}");
    }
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
                on.run(&format!("my-{scenario}.toml --with {with}")).exits(1).statuses(),
                ["fail"],
                "{scenario}"
            );
        }
    }
}

fn peers_are_copied_to_only_when_named(on: &On) {
    assert!(
        !on.home.run("list").exits(0).stdout.contains("peer-copy")
            && !on.home.run("list '*'").exits(0).stdout.contains("peer-copy")
    );
    let own = on.id().rsplit(':').next().unwrap();
    assert_eq!(on.run(&format!("peer-copy --with to={own}")).exits(0).statuses(), ["pass", "skip"]);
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
        .sees("Shared memory");
    assert!(!terminal.screen().contains('✗'), "{}", terminal.screen());
    terminal.press("r").sees("run 2: 1 pass").press("1").sees("warp_size");
    if !on.is("host") {
        terminal.sees(" free of ").press("3").sees("the runtime says").sees("Global loads");
    }
    assert_eq!(terminal.press("q").ends(), 0);
}
