//! The check on the host that goes with every run on a GPU.

use crate::support::text;
use crate::{On, tests};

tests! {
    Nothing an_undecided_check_hides_no_race,
    Gpu a_finding_fails_a_case_that_the_gpu_got_right,
    Gpu what_the_host_cannot_run_says_not_checked,
    Gpu steps_without_a_kernel_are_checked_and_need_no_compiler,
    Gpu a_case_with_a_finding_does_not_say_that_it_has_none,
    Gpu an_unchanged_rerun_does_not_check_again,
    Gpu a_porters_mistake_is_named,
    Gpu a_reference_that_depends_on_the_wave_size_is_not_trusted_in_silence,
}

const HARMLESS_OVERRUN: &str =
    "__global__ void k(int* out) { out[threadIdx.x] = 7 + (((volatile int*)out)[4] == 12345); }";

fn a_finding_fails_a_case_that_the_gpu_got_right(on: &On) {
    on.home.kernel("k", "", HARMLESS_OVERRUN);
    let result = on.run("k.toml").exits(1).results().remove(0);
    assert_eq!(
        (text(&result["status"]), text(&result["findings"][0]["kind"])),
        ("fail", "out-of-bounds")
    );
    assert_eq!(result["checks"][0]["passed"], true);
    on.run("k.toml --no-check").exits(0);
}

fn what_the_host_cannot_run_says_not_checked(on: &On) {
    on.home.kernel("k", "", HARMLESS_OVERRUN);
    let result = on.run("k.toml --cxx no-such-compiler").exits(0).results().remove(0);
    assert!(text(&result["not_checked"]).contains("no-such-compiler was not found"), "{result}");

    // The hipRTC of ROCm 5 has no assembler.
    if on.is("hip") && text(&on.device["runtime"]["version"]).starts_with("5.") {
        return;
    }
    let source = "__global__ void k(int* out) {
    #ifdef __HIP_PLATFORM_AMD__
        asm volatile(\"s_nop 0\");
    #else
        asm volatile(\"membar.gl;\");
    #endif
        out[threadIdx.x] = 7;
    }";
    on.home.write("k.hip", source);
    on.home
        .run(&format!("run k.toml --device {}", on.id()))
        .exits(0)
        .says("not checked: the host cannot run a GPU's inline assembly");
}

fn steps_without_a_kernel_are_checked_and_need_no_compiler(on: &On) {
    on.home.write(
        "k.toml",
        "buffer = [
          { name = 'from', type = 'int', init = [3, 3] },
          { name = 'via', type = 'int', init = [3, 3] },
          { name = 'to', type = 'int', init = [0, 0], expect = 3 },
        ]
        step = [
          { copy = 'from', to = 'via', stream = 'one' },
          { copy = 'via', to = 'to', stream = 'two' },
        ]",
    );
    let run = || on.run("k.toml --cxx no-such-compiler");
    assert_eq!(run().exits(1).results()[0]["findings"][0]["kind"], "race");
    on.home.edit("k.toml", "'two'", "'one'");
    assert_eq!(run().exits(0).results()[0]["coverage"]["complete"], true);
}

fn a_case_with_a_finding_does_not_say_that_it_has_none(on: &On) {
    on.home.kernel("k", "", "__global__ void k(int* out) { out[0] = threadIdx.x; }");
    on.home.edit("k.toml", "expect = 7", "");
    let command = format!("check k.toml --json --device {}", on.id());
    let result = on.home.run(&command).exits(1).results().remove(0);
    assert_eq!(result["findings"][0]["kind"], "race");
    assert!(result["checks"][0].is_null(), "{result}");
}

fn an_unchanged_rerun_does_not_check_again(on: &On) {
    // Each run on the host leaves a mark.
    let source = "__global__ void k(int* out) {
    #ifdef __HIPSCOPE_HOST__
        if (threadIdx.x == 0) system(\"echo >> \\\"$HOME/marks\\\"\");
    #endif
        out[threadIdx.x] = 7;
    }";
    on.home.kernel("k", "", source);
    for _ in 0..2 {
        assert_eq!(on.run("k.toml").exits(0).results()[0]["coverage"]["complete"], true);
    }
    assert_eq!(on.home.read("marks"), "\n");
    on.home.edit("k.toml", "len = 4", "len = 4\ninit = 1");
    on.run("k.toml").exits(0);
    assert_eq!(on.home.read("marks"), "\n\n");
}

fn a_porters_mistake_is_named(on: &On) {
    let other = 96 - on.property("warp_size").as_u64().unwrap();
    on.home.kernel(
        "k",
        "",
        &format!("__global__ void k(int* out) {{ out[threadIdx.x] = 7 * {other} / warpSize; }}"),
    );
    on.run("k.toml").exits(1).says(&format!("right with waves of {other}"));
}

fn a_reference_that_depends_on_the_wave_size_is_not_trusted_in_silence(on: &On) {
    let source = "__global__ void k(int* out) {
        int sum = 1;
        for (int step = FIXED ? 16 : warpSize / 2; step; step /= 2) sum += __shfl_down(sum, step);
        if (threadIdx.x % warpSize == 0) atomicAdd(out, sum);
    }";
    on.home.kernel("k", "defines = { FIXED = 'fixed' }\naxes.fixed = [1, 0]", source);
    on.home.edit("k.toml", "block = 4", "block = 128");
    on.home.edit("k.toml", "expect = 7", "init = 0\nexpect = { same_as = 'host' }");
    let results = on.run("k.toml").exits(0).results();
    assert!(text(&results[0]["notes"][0]).contains("depends on the wave size"), "{}", results[0]);
    assert!(results[1]["notes"].is_null(), "{}", results[1]);
}

fn an_undecided_check_hides_no_race(on: &On) {
    let undecided = "check = [{ name = 'far', that = 'runtime.peer >= 0' }]";
    let source = "__global__ void k(int* out) {
        __shared__ int seven;
        if (threadIdx.x == 0) seven = 7;
        out[threadIdx.x] = 7 + (seven == 1234);
    }";
    on.home.kernel("k", undecided, source);
    on.run("k.toml").exits(1).says("race");
}
