//! Reproducers, built against AMD's headers and run.

use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;
use serde_json::Value;

use crate::support::text;
use crate::{On, steps, supplied, tests};

tests! {
    AmdAndHeaders a_users_reproducer_reaches_the_same_verdict,
    AmdAndHeaders with_short_floats_and_arrays_a_reproducer_reaches_the_same_verdict,
    AmdAndHeaders a_built_in_reproducer_reaches_the_same_verdict,
    Nothing a_reproducer_has_loops_and_only_the_helpers_that_it_uses,
    Nothing a_reproducer_carries_text_only_as_text,
}

struct Builder<'a> {
    on: &'a On,
    /// HIP's runtime and its compiler.
    libraries: [PathBuf; 2],
}

impl<'a> Builder<'a> {
    fn new(on: &'a On) -> Self {
        let report = on.home.run(&format!("devices --device {} --json", on.id())).json();
        let libraries = [&on.device["runtime"]["library"], &report["compilers"]["hip"]["path"]];
        Self { on, libraries: libraries.map(|path| text(path).into()) }
    }

    /// The last line that the case's reproducer prints.
    fn verdict(&self, case: &str) -> String {
        let home = &self.on.home;
        home.write(
            "repro.cpp",
            home.run(&format!("repro {case} --timeout 2m --device {}", self.on.id()))
                .exits(0)
                .stdout,
        );
        let built = Command::new("c++")
            .args([
                "-std=c++17",
                "-D__HIP_PLATFORM_AMD__",
                "repro.cpp",
                "-o",
                "repro",
                "-Wl,--allow-shlib-undefined",
                "-I",
            ])
            .arg(std::env::var_os("HIPSCOPE_HIP_HEADERS").unwrap())
            .args(&self.libraries)
            .arg(format!(
                "-Wl,-rpath,{}",
                self.libraries[0].parent().unwrap_or(Path::new("")).display()
            ))
            .current_dir(home.path(""))
            .output()
            .unwrap();
        assert!(built.status.success(), "{case}: {}", String::from_utf8_lossy(&built.stderr));

        let ran = Command::new(home.path("repro")).output().unwrap();
        let verdict =
            String::from_utf8_lossy(&ran.stdout).lines().last().unwrap_or_default().to_owned();
        assert_eq!(
            ran.status.success(),
            verdict == "pass" || verdict == "quirk",
            "{case}: {verdict}"
        );
        verdict
    }
}

fn a_users_reproducer_reaches_the_same_verdict(on: &On) {
    let home = &on.home;
    home.tutorial();
    steps::write_samples(on);
    let sevens = "__global__ void k(int* out) { out[threadIdx.x] = 7; }";
    let eights = sevens.replace('7', "8");
    let quirk = |value, more| {
        format!(
            "{{ when = true, why = 'w{value}', source = 's', expect = {{ out = {value} }}{more} }}"
        )
    };
    home.kernel("wrong", "", &sevens.replace("7", "7 + (threadIdx.x == 2)"));
    home.kernel(
        "stray",
        "",
        &sevens.replace("7;", "7; if (!threadIdx.x) out[4] = max(out[4], 0);"),
    );
    home.kernel("second-quirk", &format!("quirk = [{}, {}]", quirk(9, ""), quirk(8, "")), &eights);
    home.kernel("required", &format!("quirk = [{}]", quirk(8, ", required = true")), sevens);
    home.kernel(
        "rule",
        "check = [{ name = 'n', that = 'result.out[1] == 8 || kernel.max_threads < 0' }]",
        sevens,
    );
    home.kernel("silent", "", sevens);
    home.edit("silent.toml", "[launch]", "[launch]\nexpect_output = ['hello']");
    let builder = Builder::new(on);
    let own = [
        ("wrong", "fail"),
        ("stray", "fail"),
        ("second-quirk", "quirk"),
        ("required", "fail"),
        ("rule", "fail"),
        ("silent", "fail"),
    ];
    for (name, status) in own {
        assert_eq!(on.run(&format!("{name}.toml")).statuses(), [status], "{name}");
        assert_eq!(builder.verdict(&format!("{name}.toml")), status, "{name}");
    }
    for case in [
        "matmul.toml --with tile=16",
        "compact.toml",
        "stencil.toml",
        "scan.toml --with dtype=double",
        "arguments.toml",
        "ordering.toml --with priority=high",
        "memory.toml",
        "peer.toml",
    ] {
        let statuses = on.run(case).statuses();
        assert!(
            statuses == ["skip"] || statuses == [builder.verdict(case)],
            "{case}: {statuses:?}"
        );
    }
}

/// Each takes a second or two. So unless `HIPSCOPE_EVERY_CASE` is set, one case stands for all those of its
/// scenario that have the same status, reason and calls.
fn with_short_floats_and_arrays_a_reproducer_reaches_the_same_verdict(on: &On) {
    let builder = Builder::new(on);
    supplied::write_narrowing(on);
    assert_eq!(builder.verdict("narrow.toml --with dtype=fp8_e5m2"), "pass");

    on.home.write("in.npy", include_bytes!("../arrays/big_endian_fortran.npy"));
    on.home.write("out.npy", include_bytes!("../arrays/double.npy"));
    let scenario = "kernel = 'narrow<__hip_fp8_e4m3_fnuz>'\nsource = 'narrow.hip'\nlaunch.block = 24
        arg = [{ name = 'in', type = 'float', init = { file = 'in.npy' } },
          { name = 'one', type = 'fp8_e4m3_fnuz', value = 1.125 },
          { name = 'out', type = 'fp8_e4m3_fnuz', expect = { file = 'out.npy' }, tolerance.rel = REL }]";
    for (rel, status) in [("0.3", "pass"), ("0.1", "fail")] {
        on.home.write("k.toml", scenario.replace("REL", rel));
        assert_eq!([on.run("k.toml").statuses().remove(0), builder.verdict("k.toml")], [status; 2]);
    }
}

fn a_built_in_reproducer_reaches_the_same_verdict(on: &On) {
    let every_case = std::env::var_os("HIPSCOPE_EVERY_CASE").is_some();
    let kind = |result: &Value| {
        let calls = result["steps"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|step| text(&step["call"]))
            .unique()
            .join(" ");
        let id = if every_case { text(&result["id"]) } else { text(&result["scenario"]) };
        format!("{id} {} {} {calls}", result["status"], result["reason"])
    };
    let results = on.run("'*' peer-copy --timeout 2m").exits(0).results();
    let builder = Builder::new(on);
    for result in results.into_iter().filter(|result| result["status"] != "skip").unique_by(kind) {
        let case = text(&result["id"]);
        assert_eq!(builder.verdict(case), text(&result["status"]), "{case}");
    }
}

fn a_reproducer_has_loops_and_only_the_helpers_that_it_uses(on: &On) {
    steps::write_samples(on);
    let program = on
        .home
        .run(&format!("repro scan.toml --with dtype=int --device {}", on.id()))
        .exits(0)
        .stdout;
    assert!(program.contains("for (Int round = 0; round < 8; round++) {"), "{program}");
    assert_eq!(program.matches("CHECK(launch(").count(), 1);
    for unused in ["within(", "guard_of", "ShortFloat", "Output", "documented"] {
        assert!(!program.contains(unused), "{unused}");
    }
}

fn a_reproducer_carries_text_only_as_text(on: &On) {
    let source =
        "// )kernel\"; evil();\n// \x1b[2J\n__global__ void k(int* out) { out[threadIdx.x] = 8; }";
    on.home.kernel("k", "options = ['-D_NOTE=\"); evil(); //\"']", source);
    let program = on
        .home
        .run(&format!("repro k.toml --device {}", on.id()))
        .exits(0)
        .says("out: expected 7, observed 8")
        .stdout;
    assert!(
        !program.contains('\x1b')
            && program.contains(r#")kernel\"; evil();"#)
            && program.contains(r#""-D_NOTE=\"); evil(); //\"""#)
    );
}
