//! The inspector, with a device and for targets that are not here.

use serde_json::Value;

use crate::support::terminal::Terminal;
use crate::support::text;
use crate::{On, tests};

tests! {
    Gpu the_code_object_agrees_with_the_runtime,
    Gpu occupancy_agrees_with_the_runtime_or_says_why_not,
    Gpu a_prebuilt_code_object_runs_and_is_inspected,
    Gpu fatbins_and_ptx_run_where_they_have_code,
    Gpu an_unknown_target_lists_the_known_ones,
    Gpu each_kernel_of_steps_is_shown_with_its_own_launch,
    Gpu the_explorer_links_instructions_to_a_source_and_its_header,
    Amd the_explorer_saves_the_reproducer_that_the_command_prints,
    Amd the_explorer_says_when_last_time_was_another_release,
    Amd other_targets_are_compile_only,
    Amd a_kernel_that_prints_needs_host_calls,
    Amd compute_unit_mode_is_read_from_the_code,
    Amd generic_code_runs_on_its_family,
    Amd the_atomics_property_matches_the_link,
    Amd spills_are_pointed_out,
}

const SEVENS: &str = "__global__ void k(int* out) { out[threadIdx.x] = 7; }";

fn inspect(on: &On, arguments: &str) -> Vec<Value> {
    on.home.run(&format!("inspect {arguments} --json")).exits(0).json()["kernels"]
        .as_array()
        .unwrap()
        .clone()
}

fn each_kernel_of_steps_is_shown_with_its_own_launch(on: &On) {
    on.home.write("k.hip", format!("{SEVENS}\n{}", SEVENS.replace(" k(", " other(")));
    on.home.write(
        "k.toml",
        "buffer = [{ name = 'out', type = 'int', len = 4, expect = 7 }]\nstep = [\n\
         { launch = 'k', args = ['out'], block = 4, shared = 128 },\n\
         { launch = 'other', args = ['out'], block = 4, shared = 512 },\n]",
    );
    let kernels = inspect(on, &format!("k.toml --device {}", on.id()));
    let shared = kernels.iter().map(|kernel| &kernel["occupancy"]["dynamic_shared"]);
    assert_eq!(shared.collect::<Vec<_>>(), [128, 512]);
}

fn explore(on: &On) -> Terminal {
    let mut terminal =
        Terminal::open(&on.home, &format!("open k.toml --device {}", on.id()), 140, 40);
    terminal.sees("Not run yet");
    terminal
}

fn the_explorer_links_instructions_to_a_source_and_its_header(on: &On) {
    on.home.write("count.h", "\n__device__ inline void count(int* out) { atomicXor(out, 7); }");
    let source =
        "#include \"count.h\"\n__global__ void k(int* out) {\nout[9] = 1234567;\ncount(out);\n}";
    on.home.kernel("k", "", source);
    let store = if on.is("hip") { "/global_store\r" } else { "/st.global\r" };
    let mut terminal = explore(on);
    terminal.press("3").sees("── count.h ──").press(store).sees("line 3 has");
    terminal.press("g/\x15xor\r").sees("Source  count.h").sees("line 2 has");
}

fn the_explorer_saves_the_reproducer_that_the_command_prints(on: &On) {
    on.home.kernel("k", "", SEVENS);
    let mut terminal = explore(on);
    terminal
        .press("r")
        .sees("run 1: 1 pass")
        .press("S")
        .sees("repro.cpp")
        .press("\r")
        .sees("saved repro.cpp");
    let printed = on.home.run(&format!("repro k.toml --device {}", on.id())).exits(0).stdout;
    assert_eq!(on.home.read("repro.cpp"), printed);
}

fn the_explorer_says_when_last_time_was_another_release(on: &On) {
    on.home.kernel("k", "", SEVENS);
    on.run("k.toml").exits(0);
    let kept = on.home.files("data/hipscope/runs").pop().unwrap();
    let mut report: Value = serde_json::from_slice(&std::fs::read(&kept).unwrap()).unwrap();
    report["devices"][0]["runtime"]["version"] = "1.2.3".into();
    std::fs::write(kept, report.to_string()).unwrap();
    on.home.write("k.hip", SEVENS.replace('7', "8"));
    let mut terminal = explore(on);
    terminal.press("r").sees("run 1: ").sees("✓ pass, on another release of the runtime (1.2.3)");
    on.home.write("k.hip", SEVENS);
    terminal.sees("last time: ✗ fail").loses("another release");
}

fn the_code_object_agrees_with_the_runtime(on: &On) {
    let kernels = inspect(on, &format!("kernel-attributes ldg/dtype=float4 --device {}", on.id()));
    assert_eq!(
        kernels.iter().map(|kernel| &kernel["static_shared"]).collect::<Vec<_>>(),
        [0, 256, 0]
    );
    for kernel in &kernels {
        assert_eq!(
            [&kernel["registers"], &kernel["static_shared"]],
            [&kernel["runtime"]["registers"], &kernel["runtime"]["static_shared"]]
        );
        assert_eq!(&kernel["wave_size"], on.property("warp_size"));
    }
    assert!(
        kernels[2]["findings"].to_string().contains("Global loads: 1 × 128-bit"),
        "{}",
        kernels[2]
    );
}

/// Keeps `N` values alive at once, which takes about as many registers.
const HUNGRY: &str = "template <int N> __global__ void k(int* out) {
    volatile int* in = out;
    int values[N];
    _Pragma(\"unroll\") for (int i = 0; i < N; i++) values[i] = in[i + threadIdx.x];
    _Pragma(\"unroll\") for (int i = 0; i < N; i++) in[i + threadIdx.x] = values[N - 1 - i];
}";

fn occupancy_agrees_with_the_runtime_or_says_why_not(on: &On) {
    on.home.kernel("k", "axes.n = [2, 50, 70, 100]", HUNGRY);
    on.home.edit("k.toml", "\"k\"", "\"k<{n}>\"");
    for shared in [0, 1100, 21_800, 40_000] {
        for kernel in
            inspect(on, &format!("k.toml --set shared={shared},block=128 --device {}", on.id()))
        {
            let (fits, difference) = (
                kernel["occupancy"]["by_block_size"].as_array().unwrap(),
                text(&kernel["occupancy"]["difference"]),
            );
            let answered: Vec<_> =
                fits.iter().filter(|fit| !fit["runtime_blocks"].is_null()).collect();
            assert!(answered.len() >= 4, "{}", kernel["occupancy"]);
            assert_eq!(
                answered.iter().all(|fit| fit["blocks"] == fit["runtime_blocks"]),
                difference.is_empty()
            );
            assert!(
                !difference.contains("no known reason"),
                "{} registers: {}",
                kernel["registers"],
                kernel["occupancy"]
            );
        }
    }
}

fn a_prebuilt_code_object_runs_and_is_inspected(on: &On) {
    on.home.kernel("k", "", SEVENS);
    on.home.run(&format!("inspect k.toml --device {} --save-code built.bin", on.id())).exits(0);
    std::fs::remove_file(on.home.path("k.hip")).unwrap();
    on.home.edit("k.toml", "[launch]", "code_object = 'built.bin'\n[launch]");
    assert_eq!(on.run("k.toml").exits(0).statuses(), ["pass"]);

    let kernels = inspect(on, "built.bin");
    assert_eq!(
        [&kernels[0]["name"], &kernels[0]["arch"], &kernels[0]["compile_only"]],
        [&Value::from("k"), &on.device["arch"], &Value::from(true)]
    );

    on.home
        .write("k.toml", on.home.read("k.toml") + "[[arg]]\nname = 'n'\ntype = 'int'\nvalue = 1\n");
    on.run("k.toml").exits(1).says("the kernel takes 1 argument");
    on.home.edit("k.toml", "[[arg]]\nname = 'n'\ntype = 'int'\nvalue = 1\n", "");
    on.home.edit("k.toml", "\"int\"", "\"float\"");
    on.run("k.toml").exits(1).says("pointer to 32-bit integer");
}

fn fatbins_and_ptx_run_where_they_have_code(on: &On) {
    for (name, oldest) in [("sevens.ptx", 80), ("lz4.fatbin", 80), ("zstd.fatbin", 90)] {
        let path = format!("{}/tests/code/{name}", env!("CARGO_MANIFEST_DIR"));
        on.home.write("built", std::fs::read(path).unwrap());
        on.home.kernel("k", "code_object = 'built'", "");
        let number = on.arch().strip_prefix("sm_").map(|number| number.parse::<u32>().unwrap());
        let has_code = number >= Some(oldest);
        assert_eq!(on.run("k.toml").statuses(), [if has_code { "pass" } else { "skip" }], "{name}");

        let found = on.home.run(&format!("inspect built --device {} --json", on.id())).json();
        assert_eq!(found["files"][0]["gpus"][0]["missing_kernels"], if has_code { 0 } else { 2 });
        if has_code {
            on.home.edit("k.toml", "\"int\"", "\"float\"");
            on.run("k.toml").exits(1).says("pointer to 32-bit integer");
        }
    }
}

fn an_unknown_target_lists_the_known_ones(on: &On) {
    let (unknown, known) = if on.is("hip") { ("gfx9999", "gfx90a") } else { ("sm_1", "sm_90") };
    on.home
        .run(&format!("inspect ldg --arch {unknown}"))
        .exits(2)
        .says("does not know the target")
        .says(known);
}

fn other_targets_are_compile_only(on: &On) {
    let kernels =
        inspect(on, "unsafe-atomic-add/dtype=double/flags=default --arch gfx90a --arch gfx1100");
    assert!(
        kernels.iter().all(|kernel| kernel["compile_only"] == true && kernel["runtime"].is_null())
    );
    assert!(
        text(&kernels[0]["findings"][0]).starts_with("Hardware float atomic")
            && text(&kernels[1]["findings"][0]).starts_with("Compare-and-swap loop")
    );

    let clusters = on.home.run("inspect cluster-launch --arch gfx1250");
    if text(&on.device["runtime"]["version"]) >= "7.2" {
        clusters.exits(0).says("clusters of 2×1×1")
    } else {
        clusters.exits(2).says("does not know")
    };
}

fn a_kernel_that_prints_needs_host_calls(on: &On) {
    for (body, host_calls) in [("*out = 1", false), ("printf(\"%d\", *out)", true)] {
        on.home.write("k.hip", format!("__global__ void k(int* out) {{ {body}; }}"));
        assert_eq!(inspect(on, "k.hip --arch gfx90a")[0]["host_calls"], host_calls, "{body}");
    }
}

fn compute_unit_mode_is_read_from_the_code(on: &On) {
    for (flags, unit) in [("-mno-cumode", "work-group processor"), ("-mcumode", "compute unit")] {
        on.home.kernel("k", &format!("options = ['{flags}']"), SEVENS);
        assert_eq!(inspect(on, "k.toml --arch gfx1100")[0]["occupancy"]["unit"], unit);
        if on.arch() == "gfx1100" {
            let kernels = inspect(on, &format!("k.toml --set shared=1100 --device {}", on.id()));
            let difference = text(&kernels[0]["occupancy"]["difference"]);
            assert!(!difference.contains("no known reason"), "{}", kernels[0]["occupancy"]);
        }
    }
}

fn generic_code_runs_on_its_family(on: &On) {
    // hipRTC does not find its device library for a generic target, and `threadIdx` needs that.
    let source = SEVENS.replace("threadIdx.x", "__builtin_amdgcn_workitem_id_x()");
    on.home.kernel("k", "options = ['-nogpulib']", &source);
    let built = on.home.run("inspect k.toml --arch gfx11-generic --save-code built.bin");
    if text(&on.device["runtime"]["version"]) < "6.4" {
        // These releases make code objects of version 5, and generic targets need version 6.
        assert_ne!(built.code, 0);
        return;
    }
    built.exits(0).says("work-group processor");
    on.home.edit("k.toml", "options = ['-nogpulib']", "code_object = 'built.bin'");
    let is_covered = ["gfx110", "gfx115"].iter().any(|family| on.arch().starts_with(family));
    assert_eq!(on.run("k.toml").statuses(), [if is_covered { "pass" } else { "skip" }]);
}

/// HIP launches a kernel that prints only if the link has atomics.
fn the_atomics_property_matches_the_link(on: &On) {
    let has_atomics = on.property("host_native_atomics").as_bool().unwrap();
    on.home.kernel("k", "", &SEVENS.replace('{', "{ printf(\"%d\", (int)threadIdx.x);"));
    assert_eq!(on.run("k.toml").statuses() == ["pass"], has_atomics);

    let doctor = on.home.run("doctor").exits(0).stdout;
    let warning = doctor.lines().find(|line| line.contains("no PCIe atomics"));
    assert_eq!(warning.is_some_and(|line| line.contains(on.id())), !has_atomics, "{doctor}");
}

fn spills_are_pointed_out(on: &On) {
    on.home.write("k.hip", HUNGRY);
    let kernel = inspect(on, "k.hip --kernel 'k<200>' --arch gfx90a").remove(0);
    assert!(
        kernel["register_spills"].as_u64() > Some(0)
            && kernel["findings"].to_string().contains("Spills"),
        "{}",
        kernel["findings"]
    );
}
