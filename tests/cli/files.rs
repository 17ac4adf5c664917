//! Scenario files, as people really write them and get them wrong.

use crate::SEVENS;
use crate::support::{Home, text};

#[test]
fn mistakes_are_shown_at_their_place() {
    let home = Home::without_gpus();
    for (old, new, complaint) in [
        ("block", "blok", "k.toml:4:1: unknown key `blok`; did you mean `block`?"),
        ("\"int\"", "\"flaot\"", "k.toml:7:8: unknown type `flaot`; did you mean `float`?"),
        (
            "len = 4",
            "len = 4\nmemory = 'manged'",
            "k.toml:9:10: unknown memory kind `manged`; did you mean `managed`?",
        ),
        (
            "len = 4",
            "len = '2 * device.warpsize'",
            "k.toml:8:12: unknown variable `device.warpsize`; did you mean `device.warp_size`?",
        ),
        ("\"k\"", "\"kk\"", "k.toml:1:10: unknown kernel `kk`; did you mean `k`?"),
        ("\"k\"", "\"k<{dtype}>\"", "k.toml:1:14: unknown axis `dtype`"),
        ("\"k\"", "\"k); evil(\"", "is not the name of a kernel"),
        ("expect = 7", "expect = 3000000000", "k.toml:9:10: 3000000000 is out of range for int"),
        (
            "expect = 7",
            "expect = 'i / 2.0'",
            "1.5 is not a whole number, so it does not fit int (at i = 3)",
        ),
        ("expect = 7", "expect = [7, 7]", "this gives 2 elements of int, but 4 are needed"),
        ("expect = 7", "expect = '(7'", "k.toml:9:13: expected `)`"),
        ("expect = 7", "", "the scenario checks nothing"),
        ("expect = 7", "init = 'out[i]'\nexpect = 7", "`out` depends on itself"),
        ("len = 4", "len\u{a0}= 4", "U+00A0 here is not an ordinary space"),
        ("[launch]", "summary =\u{a0}'Scale, then add'\n[launch]", "U+00A0 earlier on this line"),
        ("\"int\"", "“int”", "U+201C here is a typographic quote"),
        ("len = 4", "len = '64 KB'", "write KiB"),
        ("len = 4", "init = { file = 'x.npz' }", "holds raw elements, or one array"),
        ("len = 4", "len = '1 - 2'", "k.toml:8:8: a length or a count cannot be -1"),
        ("len = 4", "len = 4\ntolerance = 1e-5", "as in { abs = 1e-5 }"),
        ("[launch]", "defines.OP = 'add'\n[launch]", "quote it again"),
        ("len = 4", "len = '1 << 40'", "buffers may hold at most 8 GiB"),
        ("expect = 7", "expect = 'sum(k, 1 << 40, k)'", "more than the limit"),
        (
            "\"int\"\nlen = 4\nexpect = 7",
            "'float'\nlen = 4\nexpect = { same_as = 'host' }",
            "needs a tolerance",
        ),
        ("[launch]", "axes.out = [1]\n[launch]", "there is already an axis called `out`"),
        ("[launch]", "axes = { a = ['x y'] }\n[launch]", "cannot be part of a case id"),
    ] {
        home.kernel("k", "", SEVENS);
        home.edit("k.toml", old, new);
        home.run("run k.toml --device host").exits(2).says(complaint);
    }
    let axes: String =
        (0..7).map(|axis| format!("axes.a{axis} = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]\n")).collect();
    home.kernel("k", &axes, SEVENS);
    home.run("list k.toml").exits(2).says("at most 1000000 cases");
}

#[test]
fn files_saved_in_any_usual_way_give_the_same_result() {
    let home = Home::without_gpus();
    let scenario = "kernel = 'k<{dtype}>'\naxes.dtype = ['f32']\n[launch]\nblock = 4.0\nshared = '1 KiB'\n[[arg]]\nname = 'out'\nlen = '4'\nexpect = 7\n";
    let kernel = "#include \"größe.h\"\ntemplate <class T> __global__ void k(T* out) { \\\n out[threadIdx.x] = SEVEN; }";
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    home.write("größe.h", windows("#define SEVEN \\\n 7\n"));
    home.write("k.hip", windows(kernel));
    home.write(
        "k.toml",
        windows(scenario).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    home.run("run k.toml --device host").exits(0).says("k/dtype=float");
}

#[test]
fn data_comes_from_files_and_only_picks_elements() {
    let home = Home::without_gpus();
    home.kernel("k", "", "__global__ void k(int* out) { out[threadIdx.x] *= 2; }");
    home.write("in.bin", [1_i32, 2, 3, 4].map(i32::to_le_bytes).concat());
    home.edit(
        "k.toml",
        "len = 4\nexpect = 7",
        "init = { file = 'in.bin' }\nexpect = [2, 4, 0, 8]\nonly = 'i != 2'",
    );
    home.run("run k.toml --device host").exits(0);
    home.edit("k.toml", "i != 2", "i != 1");
    home.run("run k.toml --device host")
        .exits(1)
        .says("out[2]: expected 0, observed 6")
        .says("0x00000000  0x00000006");
    home.edit("k.toml", "i != 1", "i > 9");
    home.run("run k.toml --device host").exits(1).says("this selects no element of `out`");
}

#[test]
fn a_quirk_is_an_exact_observation() {
    let home = Home::without_gpus();
    home.kernel(
        "k",
        "defines = { VALUE = 'value' }\naxes.value = [7, 8, 9]",
        "__global__ void k(int* out) { out[threadIdx.x] = VALUE; }",
    );
    home.write(
        "k.toml",
        home.read("k.toml")
            + "[[quirk]]\nwhen = true\nwhy = 'w'\nsource = 's'\nexpect = { out = 8 }\n",
    );
    assert_eq!(home.run("run k.toml --device host --json").statuses(), ["pass", "quirk", "fail"]);
    home.write("k.toml", home.read("k.toml") + "required = true\n");
    assert_eq!(home.run("run k.toml --device host --json").statuses(), ["fail", "quirk", "fail"]);
}

#[test]
fn an_argument_passes_on_the_axis_of_its_name_and_a_short_grid_is_pointed_out() {
    let home = Home::without_gpus();
    let source =
        "__global__ void k(int* out, int n) { if (threadIdx.x < n) out[threadIdx.x] = 7; }";
    home.kernel("k", "axes.n = [3, 6]", source);
    home.edit(
        "k.toml",
        "len = 4\nexpect = 7",
        "len = 'n'\nexpect = 7\n[[arg]]\nname = 'n'\ntype = 'int'\nvalue = 'n'",
    );
    let output =
        home.run("run k.toml --device host --json").says("the launch has 4 threads for 6 elements");
    assert_eq!(output.statuses(), ["pass", "fail"]);
}

#[test]
fn a_macro_can_name_a_type_and_one_option_needs_no_list() {
    let home = Home::without_gpus();
    let source = "__global__ void k(int* out) { out[threadIdx.x] = sizeof(T) + THREE; }";
    home.kernel("k", "defines.T = 'uint'\noptions = '-DTHREE=3'", source);
    home.run("run k.toml --device host").exits(0).says("1 pass");
}

#[test]
fn a_tolerance_is_suggested_only_for_floats_that_are_nearly_right() {
    let home = Home::without_gpus();
    let source = "__global__ void k(float* out) { out[threadIdx.x] = __int_as_float(__float_as_int(7) + threadIdx.x * STEP); }";
    home.kernel("k", "defines.STEP = 'step'\naxes.step = [1, 1000]", source);
    home.edit("k.toml", "\"int\"", "'float'");
    let results = home.run("run k.toml --device host --json").exits(1).results();
    assert!(text(&results[0]["hint"]).contains("{ ulp = 3 }") && results[1]["hint"].is_null());
    home.edit("k.toml", "len = 4", "len = 4\ntolerance = { ulp = 3 }");
    assert_eq!(home.run("run k.toml --device host --json").statuses(), ["pass", "fail"]);
}

#[test]
fn one_bad_file_hides_no_other() {
    let home = Home::without_gpus();
    home.kernel("tests/good", "", SEVENS);
    home.write("tests/bad.toml", "kernel = ");
    home.run("run tests --device host").exits(2).says("bad.toml:1:").says("1 pass");
    home.write("config/hipscope/scenarios/ldg-mine.toml", "kernel = ");
    home.run("list 'ldg*'").exits(2).says("ldg-mine.toml:1:").says("ldg/dtype=int");
}

#[test]
fn what_the_host_cannot_run_is_a_skip_that_says_so() {
    let home = Home::without_gpus();
    for body in [
        "asm volatile(\"s_nop 0\");",
        "out[0] = __builtin_amdgcn_workitem_id_x();",
        "asm(\"mov.u32 %0, %%laneid;\" : \"=r\"(*out));",
    ] {
        home.kernel("k", "", &format!("__global__ void k(int* out) {{ {body} }}"));
        home.run("run k.toml --device host").exits(3).says("inline assembly or vendor builtins");
    }
}

#[test]
fn no_text_reaches_the_terminal_as_an_escape_sequence() {
    let home = Home::without_gpus();
    home.kernel(
        "k",
        "summary = \"\\u001b[2J\"",
        "#warning \x1b[31m\n__global__ void k(int* out) { printf(\"\\033]0;title\\007\"); }",
    );
    home.write("bad\x1b[1m.toml", "\"\\u001b[5m\" = \x1b");
    for command in ["run . --device host", "list .", "inspect k.toml --device host --source"] {
        let output = home.run(command).says("\\u{1b}");
        assert!(!(output.stdout + &output.stderr).contains(['\x1b', '\x07']), "{command}");
    }
}

#[test]
fn a_check_that_cannot_be_made_hides_no_failure() {
    let home = Home::without_gpus();
    let rule = "check = [{ name = 'no spills', that = 'kernel.scratch == 0' }]";
    for (source, code) in [(SEVENS, 3), (crate::EIGHTS, 1)] {
        home.kernel("k", rule, source);
        home.run("run k.toml --device host").exits(code);
    }
}

#[test]
fn the_host_notices_misused_shared_memory() {
    let home = Home::without_gpus();
    for (body, complaint) in [
        (
            "extern __shared__ int s[]; s[t] = 7; __syncthreads(); out[t] = s[3 - t];",
            "raise the launch's `shared`",
        ),
        ("__shared__ int s[4]; atomicAdd(&s[t], 7); out[t] = s[t];", "expected 7"),
        (
            "__shared__ int s[1 << 15]; s[t] = 7; __syncthreads(); out[t] = s[3 - t];",
            "a block can have 65536",
        ),
    ] {
        home.kernel(
            "k",
            "",
            &format!("__global__ void k(int* out) {{ int t = threadIdx.x; {body} }}"),
        );
        home.run("run k.toml --device host").exits(1).says(complaint);
    }
}

#[test]
fn a_mismatch_after_divergence_is_a_failure_on_the_host() {
    let home = Home::without_gpus();
    for (body, code) in [
        ("out[t] = 5 + __popcll(t & 1 ? __ballot(1) : __ballot(t < 4));", 0),
        ("if (t & 1) __any(1); __ballot(1); out[t] = 8;", 1),
        ("out[t] = __popcll(__ballot(1));", 1),
    ] {
        home.kernel(
            "k",
            "",
            &format!("__global__ void k(int* out) {{ int t = hipThreadIdx_x; {body} }}"),
        );
        home.run("run k.toml --device host").exits(code);
    }
}

#[test]
fn buffers_filled_at_random_differ() {
    let home = Home::without_gpus();
    let input = |name| {
        format!("[[arg]]\nname = '{name}'\ntype = 'int'\nlen = 4\ninit = 'int(random() * 1000)'\n")
    };
    home.kernel("k", "", "__global__ void k(int* out, int* a, int* b) { int t = threadIdx.x; out[t] = a[t] == b[t] ? 0 : 7; }");
    home.write("k.toml", home.read("k.toml") + "\n" + &input("a") + &input("b"));
    home.run("run k.toml --device host").exits(0);
}

#[test]
fn random_numbers_differ_between_steps_rounds_and_items_and_a_reproducer_has_them() {
    let home = Home::without_gpus();
    let scenario = "buffer = [
          { name = 'a', type = 'int', memory = 'managed', init = ['int(random() * 1e6)', 'int(random() * 1e6)', 0, 0, 0] },
          { name = 'b', type = 'int', memory = 'managed', len = 1 },
          { name = 'c', type = 'int', memory = 'managed', len = 1 },
        ]
        step = [
          { write = 'c', value = 'int(random() * 1e6)' },
          { copy = 'c', to = 'a + 2', len = 1 },
          { for = { k = 2 }, steps = [{ write = 'b', value = 'int(random() * 1e6)' }, { copy = 'b', to = 'a + 3 + k', len = 1 }] },
        ]
        check = [{ name = 'all differ', that = 'sum(j, 5, sum(k, 5, result.a[j] == result.a[k])) == 5' }]";
    home.write("k.toml", scenario);
    home.run("run k.toml --device host --save-buffers out").exits(0);
    home.run("repro k.toml --device host").exits(2).says("needs a seed");
    home.edit("k.toml", "'b', value = 'int(random()", "'b', value = 'int(random(k)");
    let saved = std::fs::read(home.path("out/k/host/c.npy")).unwrap();
    let written = i32::from_le_bytes(*saved.last_chunk().unwrap());
    home.run("repro k.toml --device host").exits(0).says(&format!("{{{written}}}"));
}

#[test]
fn compiled_code_is_not_taken_for_source() {
    let home = Home::without_gpus();
    home.kernel("k", "", "\x7fELF\0 k");
    home.run("run k.toml --device host").exits(2).says("goes in `code_object`");
}

#[test]
fn a_report_replaces_only_a_report() {
    let home = Home::without_gpus();
    home.kernel("k", "", SEVENS);
    home.run("run k.toml --device host --junit k.hip").exits(2).says("k.hip holds something other");
    assert_eq!(home.read("k.hip"), SEVENS);
    home.write("pom.xml", "<?xml version=\"1.0\"?>\n<project/>");
    home.run("run k.toml --device host --junit pom.xml").exits(2).says("holds something other");
    for _ in 0..2 {
        home.run("run k.toml --device host --junit k.xml --markdown k.md").exits(0);
    }
}

#[test]
fn evaluating_an_expectation_does_not_count_towards_the_timeout() {
    let home = Home::without_gpus();
    home.kernel("k", "", "__global__ void k(int* out) { out[threadIdx.x] = 7; }");
    // In a debug build this takes several times the limit, and the kernel a tiny part of it.
    home.edit("k.toml", "expect = 7", "expect = '7 + 0 * sum(k, 4000000, k % 3)'");
    home.run("run k.toml --device host --timeout 500ms").exits(0);
}

#[test]
fn an_installed_scenario_takes_the_place_of_a_built_in_one_of_its_name() {
    let home = Home::without_gpus();
    home.kernel("config/hipscope/scenarios/launch-cost", "", SEVENS);
    let own = home.run("run launch-cost --device host --json").exits(0).results();
    assert!(own.len() == 1 && own[0]["file"].is_string());
    home.run("list").exits(0);
    let measured = home.run("bench --with launch=queued --device host --json").exits(0).results();
    assert!(measured.len() == 1 && measured[0]["file"].is_null());

    home.write("config/hipscope/scenarios/launch-cost.toml", "kernel = ");
    home.run("run launch-cost --device host").exits(2).says("launch-cost.toml");
}

#[test]
fn a_macro_that_cannot_reach_the_code_is_refused() {
    let home = Home::without_gpus();
    for (name, source, complaint) in [
        ("TILE", "#define TILE 4", Some("inside `#ifndef TILE`")),
        ("TILE", "#undef TILE\n # define TILE 4", Some("inside `#ifndef TILE`")),
        ("TILE", "#ifndef TILE\n#define TILE 4\n#endif", None),
        ("TILE", "#if !defined(TILE)\n#define TILE 4\n#endif", None),
        ("TILE", "/*\n#define TILE 4 */ // FILE", None),
        ("tile", "int a[TILE];", Some("did you mean `TILE`?")),
        ("UNROL", "int a[UNROLL];", Some("did you mean `UNROLL`?")),
        ("TILE_M", "#define SIZE(x) TILE_##x", None),
    ] {
        home.kernel(
            "k",
            &format!("defines.{name} = 'n'\naxes.n = [1, 2]"),
            &format!("{source}\n{SEVENS}"),
        );
        let listed = home.run("list k.toml");
        match complaint {
            Some(complaint) => listed.exits(2).says(complaint),
            None => listed.exits(0),
        };
    }
}

#[test]
fn a_macro_may_be_the_word_after_its_option() {
    let home = Home::without_gpus();
    home.kernel("k", "options = ['-D', 'N=7']", &SEVENS.replace('7', "N"));
    home.run("check k.toml").exits(0);
}
