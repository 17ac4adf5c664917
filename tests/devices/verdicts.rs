//! Kernels whose verdict is easy to get wrong.
//!
//! Tests of the guards pass `--no-check`, or the checker would find each fault in their place.

use crate::support::text;
use crate::{On, tests};

tests! {
    Nothing the_template_fails_with_an_off_by_one,
    Nothing a_stray_update_of_any_ordinary_kind_fails,
    Nothing a_stray_read_fails_and_its_value_is_recognised,
    Gpu guards_work_for_prebuilt_code,
    Nothing a_const_buffer_must_come_back_unchanged,
    Nothing nothing_may_follow_the_kept_elements,
    Nothing vectors_match_in_any_order,
    Nothing an_undecided_check_is_no_pass_and_hides_no_failure,
    Nothing an_early_line_of_a_long_output_is_found_once,
    Nothing a_procedure_has_checks_skips_and_checked_arguments,
    Amd the_host_uses_the_kernels_own_wave_size,
}

/// Writes `k.toml` for one block of 16 threads. `x` holds 16 values, and must end as `expect`.
fn in_place(on: &On, kind: &str, expect: &str, source: &str) {
    on.home.write("k.hip", source);
    on.home.write(
        "k.toml",
        format!("kernel = 'k'\nlaunch.block = 16\n[[arg]]\nname = 'x'\ntype = '{kind}'\nlen = 16\ninit = 'i + 1'\nexpect = '{expect}'"),
    );
}

fn the_template_fails_with_an_off_by_one(on: &On) {
    on.home.run("new mine").exits(0);
    on.home.edit("mine.hip", "i < count", "i <= count");
    assert_eq!(on.run("mine.toml --no-check").statuses(), ["fail"; 4]);
}

/// Each leaves the buffer's own values alone, so only a guard can show that it went too far.
const UPDATES: &str = "template <class T> __global__ void k(T* x) {
    if (threadIdx.x) return;
    volatile T& stray = x[AT];
    T old = stray;
    if (OP == 0) stray = old + T(1);
    if (OP == 1 && old < T(1)) stray = T(1);
    if (OP == 2 && old > T(99)) stray = T(99);
    if (OP == 3) stray = old < T(0) ? T(-old) : old;
}";

fn a_stray_update_of_any_ordinary_kind_fails(on: &On) {
    on.home.write("k.hip", UPDATES.replace("(T* x)", "(T* x, int OP, int AT)"));
    on.home.write(
        "k.toml",
        "kernel = 'k<{dtype}>'\nomit = 'op == 3 && dtype == \"uint\"'
        axes = { dtype = ['float', 'double', 'int', 'uint', 'schar'], op = [0, 1, 2, 3], at = [-1, 16] }
        arg = [
          { name = 'x', len = 16, init = 'i + 1', expect = 'x[i]' },
          { name = 'op', type = 'int', value = 'op' },
          { name = 'at', type = 'int', value = 'at' },
        ]",
    );
    // Each stray write costs a worker, so only the host tries every one.
    let selection = if on.is("host") { "k.toml" } else { "k.toml --with at=16,dtype=float,uint" };
    for result in on.run(&format!("{selection} --no-check")).exits(1).results() {
        assert_eq!(result["status"], "fail", "{result:#}");
    }
}

fn a_stray_read_fails_and_its_value_is_recognised(on: &On) {
    for (kind, comparison, expect) in [
        ("float", "<", "i ? x[i] : 1"),
        ("int", "<", "i ? x[i] : 1"),
        ("int", ">", "i ? x[i] : 16"),
    ] {
        let source = format!(
            "__global__ void k({kind}* x) {{ if (threadIdx.x) return; {kind} best = x[0];
               for (int j = 0; j <= 16; j++) if (x[j] {comparison} best) best = x[j];
               x[0] = best; }}"
        );
        in_place(on, kind, expect, &source);
        on.run("k.toml --no-check").exits(1).says("a guard's value, read from outside a buffer");
        on.home.edit("k.hip", "<= 16", "< 16");
        on.run("k.toml").exits(0);
    }
    in_place(
        on,
        "int",
        "x[i]",
        "__global__ void k(int* x, int* unset) { x[threadIdx.x] = unset[threadIdx.x]; }",
    );
    on.home.write(
        "k.toml",
        on.home.read("k.toml") + "\n[[arg]]\nname = 'unset'\ntype = 'int'\nlen = 16",
    );
    on.run("k.toml --no-check").exits(1).says("poison, read from memory that nothing wrote");
}

fn guards_work_for_prebuilt_code(on: &On) {
    in_place(
        on,
        "float",
        "x[i]",
        "extern \"C\" __global__ void k(float* x) { x[threadIdx.x + 1] = fmaxf(x[threadIdx.x + 1], 0); }",
    );
    on.home.run(&format!("inspect k.toml --device {} --save-code k.bin", on.id())).exits(0);
    on.home.edit("k.toml", "kernel = 'k'", "kernel = 'k'\ncode_object = 'k.bin'");
    on.run("k.toml").exits(1).says("a write out of bounds at x[16]");
}

fn a_const_buffer_must_come_back_unchanged(on: &On) {
    on.home.kernel("k", "", "__global__ void k(int* out, const int* in) { out[threadIdx.x] = 7; if (threadIdx.x == 2) const_cast<int*>(in)[2] = 0; }");
    on.home.write(
        "k.toml",
        on.home.read("k.toml") + "[[arg]]\nname = 'in'\ntype = 'int'\ninit = [1, 2, 3]",
    );
    on.run("k.toml").exits(1).says("in[2]: expected 3, observed 0").says("takes it as `const`");
    on.home.edit("k.hip", "const int* in", "int* in");
    on.run("k.toml").exits(0);
}

fn nothing_may_follow_the_kept_elements(on: &On) {
    on.home.kernel(
        "k",
        "",
        "__global__ void k(int* out) { if (threadIdx.x < 3) out[threadIdx.x] = threadIdx.x; }",
    );
    on.home.edit("k.toml", "expect = 7", "expect = { keep = 'i', where = 'i < 2' }");
    on.run("k.toml").exits(1).says("out[2]: expected no write, observed 2");
    on.home.edit("k.toml", "i < 2", "i < 3");
    on.run("k.toml").exits(0);
}

fn vectors_match_in_any_order(on: &On) {
    on.home.write(
        "k.hip",
        "__global__ void k(float2* v) { v[0] = make_float2(2.5f, 10); v[1] = make_float2(2, 20); }",
    );
    for (expectation, code) in [
        ("expect = [[2, 10], [2.5, 20]]\ntolerance = { abs = 0.5 }", 0),
        ("expect = [[2, 10], [2.5, 20]]\ntolerance = { abs = 0.4 }", 1),
        ("expect = [[2, 0], [2.5, 0]]\nonly = 'c == 0'", 0),
        ("expect = [[0, 20], [0, 11]]\nonly = 'c == 1'", 1),
    ] {
        on.home.write("k.toml", format!("kernel = 'k'\n[[arg]]\nname = 'v'\ntype = 'float2'\nunordered = true\n{expectation}"));
        on.run("k.toml").exits(code);
    }
}

fn an_undecided_check_is_no_pass_and_hides_no_failure(on: &On) {
    let source = "__global__ void k(int* out) { out[threadIdx.x] = 7; }";
    let absent =
        if on.is("cuda") { "device.asic_revision >= 0" } else { "device.memory_sync_domains > 0" };
    let undecided = if on.is("host") { "!kernel.emits(\"store\")" } else { absent };
    for (other, status) in [("result.out[0] == 7", "skip"), ("result.out[0] == 8", "fail")] {
        on.home.kernel("k", &format!("check = [{{ name = 'a', that = '{undecided}' }}, {{ name = 'b', that = '{other}' }}]"), source);
        assert_eq!(on.run("k.toml").statuses(), [status]);
    }
}

fn an_early_line_of_a_long_output_is_found_once(on: &On) {
    let source = "__global__ void k(int* out) { out[threadIdx.x] = 7; if (threadIdx.x) return;
        printf(\"first\\n\"); for (int j = 0; j < 80; j++) printf(\"%900d\\n\", j); }";
    on.home.kernel("k", "", source);
    on.home.edit("k.toml", "[launch]", "[launch]\nexpect_output = ['first']");
    on.run("k.toml").exits(0).says("of earlier output left out");
    // The second run, with other guards, prints nothing that counts.
    on.home.edit("k.toml", "['first']", "['first', 'first']");
    on.run("k.toml").exits(1);
}

fn a_procedure_has_checks_skips_and_checked_arguments(on: &On) {
    on.home.run("new mine --from shared-limit").exits(0);
    let original = on.home.read("mine.toml");
    for (more, status) in [
        ("[[check]]\nname = 'never'\nthat = 'kernel.static_shared > 0'", "fail"),
        ("[[skip]]\nwhy = 'no'\nwhen = 'kernel.static_shared == 0'", "skip"),
    ] {
        on.home.write("mine.toml", format!("{original}{more}"));
        assert_eq!(on.run("mine.toml").statuses(), [status]);
    }
    on.home.write("mine.toml", original);
    on.home.edit("mine.hip", "unsigned bytes)", "unsigned bytes, int extra)");
    assert_eq!(on.run("mine.toml").says("the kernel takes 3 arguments").statuses(), ["error"]);
}

fn the_host_uses_the_kernels_own_wave_size(on: &On) {
    on.home.kernel("k", "options = ['-mwavefrontsize64']", "__global__ void k(int* out) { int lanes = __popcll(__ballot(1)); if (threadIdx.x < 4) out[threadIdx.x] = lanes; }");
    on.home.edit("k.toml", "block = 4", "block = 64");
    on.home.edit("k.toml", "expect = 7", "expect = { same_as = 'host' }");
    let result = on.run("k.toml").exits(0).results().remove(0);
    assert!(text(&result["checks"][0]["expected"]).starts_with("64, 64"), "{result:#}");
}
