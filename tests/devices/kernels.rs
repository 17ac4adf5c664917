//! Users' own kernels, right and wrong.

use crate::support::text;
use crate::{On, tests};

tests! {
    Nothing the_tutorial_passes,
    Nothing the_examples_of_steps_pass,
    Nothing slips_in_steps_get_their_hints,
    Nothing the_template_passes,
    Nothing ordinary_hip_compiles_and_runs,
    Nothing a_fault_trap_or_hang_costs_one_case,
    Nothing a_stray_write_names_its_buffer,
    Nothing no_case_sees_what_another_left,
    Nothing only_the_variant_at_fault_fails_to_compile,
    Nothing arguments_are_checked_before_launching,
    Nothing a_launch_can_be_expected_to_be_refused,
    Gpu a_gpu_is_compared_with_the_host,
    Amd a_known_hazard_is_a_failure_with_a_hint,
    Amd an_unchecked_launch_is_not_made,
}

fn the_tutorial_passes(on: &On) {
    on.home.tutorial();
    assert_eq!(on.run(".").exits(0).statuses(), ["pass"; 11]);
    let page = include_str!("../../docs/tutorial.md");
    let lanes = page.split_once("```text\n").unwrap().1.split_once("```").unwrap().0;
    let shown = on.home.run(&format!("run pipeline.toml --verbose --device {}", on.id()));
    lanes.lines().fold(shown, |shown, line| shown.says(line));
}

fn the_examples_of_steps_pass(on: &On) {
    on.home.examples(include_str!("../../docs/steps.md"));
    let results = on.run(".").exits(0).results();
    assert_eq!(results.len(), 10);
    for result in results {
        let may_skip = match text(&result["id"]) {
            "peer" => true,
            "cooperative" | "pool" | "virtual" => !on.is("host"),
            _ => false,
        };
        assert!(result["status"] == "pass" || (may_skip && result["status"] == "skip"), "{result}");
    }
}

fn slips_in_steps_get_their_hints(on: &On) {
    on.home.write("k.hip", "__global__ void k(float* x) { x[threadIdx.x] = 1.0000001f; }");
    let hint_for = |steps: &str| {
        let buffer = "buffer = [{ name = 'x', type = 'float', len = 4, expect = 1 }]";
        let steps = steps.replace("LAUNCH", "launch = 'k', args = ['x']");
        on.home.write("k.toml", format!("{buffer}\nstep = [\n{}]", steps.replace("},", "},\n")));
        text(&on.run("k.toml").exits(1).results()[0]["hint"]).to_owned()
    };
    let unawaited = if on.is("host") { "" } else { "put `sync = \"s\"` before it" };
    for (steps, hint) in [
        ("{ LAUNCH, block = 4 }, { LAUNCH, block = 4 }", "`tolerance = { ulp = 1 }`"),
        ("{ LAUNCH, block = 4096 }, { LAUNCH, block = 4 }", "the block has 4096 threads"),
        ("{ LAUNCH, block = 4096, expect_error = 'any' }, { fill = 'x' }", ""),
        ("{ fill = 'x', stream = 's' }, { check = 'x', expect = 2 }", unawaited),
        ("{ fill = 'x', stream = 's' }, { sync = 's' }, { check = 'x', expect = 2 }", ""),
    ] {
        let given = hint_for(steps);
        assert!(given.contains(hint) && given.is_empty() == hint.is_empty(), "{steps}: {given}");
    }
}

fn the_template_passes(on: &On) {
    on.home.run("new mine").exits(0);
    let results = on.run("mine.toml --repeat 3").exits(0).results();
    assert_eq!(results.len(), 4);
    for result in results {
        let time =
            ["min_ns", "median_ns", "max_ns"].map(|name| result["time"][name].as_u64().unwrap());
        assert!(
            result["status"] == "pass"
                && result["repeats"]["runs"] == 3
                && time.is_sorted()
                && time[2] > 0,
            "{result}"
        );
    }
}

fn ordinary_hip_compiles_and_runs(on: &On) {
    on.home.write(
        "lib/nested/seven.h",
        "#ifndef SEVEN\n#define SEVEN\n#include \"../six.h\"\n#endif\n",
    );
    on.home.write("lib/six.h", "#pragma once\n__constant__ int six = 6;\n");
    on.home.kernel(
        "k",
        "include = ['lib']\ndefines = { N = 1, A = 2 }\noptions = ['-DV=3']",
        include_str!("ordinary.hip"),
    );
    let result = on.run("k.toml").exits(0).results().remove(0);
    assert!(text(&result["output"]).contains("thread 3 is done"), "{result}");
}

fn a_fault_trap_or_hang_costs_one_case(on: &On) {
    let source = "__global__ void k(int* out) {
        if (MODE == 1) *(volatile int*)(size_t)(64 + 4 * threadIdx.x) = 1;
        if (MODE == 3) __builtin_trap();
        if (MODE == 5) assert(threadIdx.x > 9);
        if (MODE == 7) while (*(volatile int*)out != 7) {}
        out[threadIdx.x] = 7;
    }";
    on.home.kernel(
        "k",
        "defines = { MODE = 'mode' }\naxes.mode = [1, 2, 3, 4, 5, 6, 7, 8]",
        source,
    );
    let results = on.run("k.toml --timeout 3s --no-check").exits(1).results();
    let statuses: Vec<_> = results.iter().map(|result| text(&result["status"])).collect();
    assert_eq!(
        statuses,
        ["crash", "pass", "crash", "pass", "crash", "pass", "timeout", "pass"],
        "{results:#?}"
    );
    assert!(text(&results[4]["output"]).contains("threadIdx.x > 9"), "{}", results[4]);
}

fn a_stray_write_names_its_buffer(on: &On) {
    on.home.kernel(
        "k",
        "defines = { AT = 'at' }\naxes.at = [4, -1]",
        "__global__ void k(int* out) { out[threadIdx.x] = 7; out[AT] = 7; }",
    );
    on.run("k.toml")
        .exits(1)
        .says("write of out[4], but out has 4 elements")
        .says("write of out[-1]");
    on.run("k.toml --no-check")
        .exits(1)
        .says("out of bounds at out[4] (byte offset 16)")
        .says("out of bounds at out[-1]");
}

fn no_case_sees_what_another_left(on: &On) {
    let source = "__device__ int runs[4];\n__global__ void k(int* out) { out[threadIdx.x] = 7 + runs[threadIdx.x]++; }";
    on.home.kernel("k", "axes.again = [1, 2, 3]", source);
    on.home.init_out("k", "again");
    assert_eq!(on.run("k.toml --repeat 2").exits(0).statuses(), ["pass"; 3]);

    // Nor does a case that writes nothing pass on the strength of the memory of one that did.
    on.home.kernel(
        "idle",
        "defines = { WORKS = 'works' }\naxes.works = [1, 0]",
        "__global__ void k(int* out) { if (WORKS) out[threadIdx.x] = 7; }",
    );
    on.run("idle.toml");
    assert_eq!(on.run("idle.toml").says("never written").statuses(), ["pass", "fail"]);
}

fn only_the_variant_at_fault_fails_to_compile(on: &On) {
    on.home.write("check.h", "\ntemplate <int N> __device__ int check() { static_assert(N != 3, \"no threes\"); return 7; }");
    on.home.kernel("k", "axes.n = [1, 2, 3, 4]", "#include \"check.h\"\ntemplate <int N> __global__ void k(int* out) { out[threadIdx.x] = check<N>(); }");
    on.home.edit("k.toml", "\"k\"", "\"k<{n}>\"");
    let output = on.run("k.toml").exits(1).says("no threes");
    assert_eq!(output.statuses(), ["pass", "pass", "error", "pass"]);
    let reason = text(&output.results()[2]["reason"]).to_owned();
    assert!(reason.contains("check.h:2:") || reason.contains("check.h(2)"), "{reason}");
}

fn arguments_are_checked_before_launching(on: &On) {
    for (parameters, complaint) in [
        (
            "float* out",
            "k.toml:6:8: `out` is a pointer to 32-bit integer, but the kernel takes a pointer to 32-bit float",
        ),
        ("long out", "but the kernel takes a 64-bit integer"),
        (
            "int* out, int n",
            "k.toml:1:10: the kernel takes 2 arguments (pointer to 32-bit integer, 32-bit integer), but the scenario gives 1",
        ),
    ] {
        on.home.kernel(
            "k",
            "",
            &format!("extern \"C\" __global__ void k({parameters}) {{ __builtin_trap(); }}"),
        );
        assert_eq!(on.run("k.toml").says(complaint).statuses(), ["error"]);
    }
    on.home.write(
        "k.toml",
        on.home.read("k.toml") + "[[arg]]\nname = 'n'\ntype = 'float'\nvalue = 1\n",
    );
    on.run("k.toml").exits(1).says("`n` is a 32-bit float, but the kernel takes a 32-bit integer");
}

fn a_launch_can_be_expected_to_be_refused(on: &On) {
    on.home.kernel("k", "axes.threads = [2048, 4]", "__global__ void k(int* out) {}");
    on.home.edit("k.toml", "expect = 7", "");
    on.home.edit("k.toml", "block = 4", "block = 'threads'\nexpect_error = 'InvalidValue'");
    assert_eq!(
        on.run("k.toml").says("expected InvalidValue, observed success").statuses(),
        ["pass", "fail"]
    );
}

fn a_gpu_is_compared_with_the_host(on: &On) {
    let source = "__global__ void k(int* out) {
        out[threadIdx.x] = warpSize;
        printf(\"once\\n\");
    #ifdef __HIPSCOPE_HOST__
        out[2] = warpSize + SKEW;
    #endif
    }";
    on.home.kernel("k", "defines = { SKEW = 'skew' }\naxes.skew = [0, 1]", source);
    on.home.edit("k.toml", "expect = 7", "expect = { same_as = 'host' }");
    let output = on.run("k.toml").exits(1).says("out[2]: expected");
    assert_eq!(output.statuses(), ["pass", "fail"]);
    assert_eq!(text(&output.results()[0]["output"]).matches("once").count(), 4);
}

fn a_known_hazard_is_a_failure_with_a_hint(on: &On) {
    on.home.kernel(
        "k",
        "axes.memory = ['host-coherent']",
        "__global__ void k(int* out) { atomicMin(&out[threadIdx.x], 7); }",
    );
    on.home.edit("k.toml", "len = 4", "len = 4\ninit = 9");
    match ["gfx908", "gfx90a", "gfx1100"].contains(&on.arch()) {
        true => assert_eq!(on.run("k.toml").says("PCIe does not carry").statuses(), ["fail"]),
        false => assert_eq!(on.run("k.toml").statuses(), ["pass"]),
    }
}

fn an_unchecked_launch_is_not_made(on: &On) {
    let limit = on.property("max_shared_per_block");
    let output =
        on.run(&format!("dynamic-shared/static_floats=37/limit=default --set shared={limit}"));
    assert_eq!(
        output.says("not launched: 1").says("HIP would dispatch that unchecked").statuses(),
        ["error"]
    );
}
