//! Reproducers, built against AMD's headers and run.

use std::path::Path;
use std::process::Command;

use crate::support::text;
use crate::{On, tests};

tests! {
    AmdAndHeaders a_reproducer_reaches_the_same_verdict,
    Nothing a_reproducer_carries_text_only_as_text,
}

/// The last line that the reproducer prints.
fn verdict(on: &On, case: &str) -> String {
    on.home.write(
        "repro.cpp",
        on.home.run(&format!("repro {case} --device {}", on.id())).exits(0).stdout,
    );
    let runtime = Path::new(text(&on.device["runtime"]["library"]));
    let compiler = on.home.run(&format!("devices --device {} --json", on.id())).json()["compilers"]
        ["hip"]["path"]
        .clone();
    let mut build = Command::new("c++");
    build.args([
        "-std=c++17",
        "-D__HIP_PLATFORM_AMD__",
        "repro.cpp",
        "-o",
        "repro",
        "-Wl,--allow-shlib-undefined",
        "-I",
    ]);
    build.arg(std::env::var_os("HIPSCOPE_HIP_HEADERS").unwrap()).arg(runtime).arg(text(&compiler));
    let built = build
        .arg(format!("-Wl,-rpath,{}", runtime.parent().unwrap().display()))
        .current_dir(on.home.path(""))
        .output()
        .unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));

    let ran = Command::new(on.home.path("repro")).output().unwrap();
    let verdict =
        String::from_utf8_lossy(&ran.stdout).lines().last().unwrap_or_default().to_owned();
    assert_eq!(ran.status.success(), verdict == "pass" || verdict == "quirk", "{verdict}");
    verdict
}

fn a_reproducer_reaches_the_same_verdict(on: &On) {
    on.home.tutorial();
    on.home.kernel(
        "wrong",
        "",
        "__global__ void k(int* out) { out[threadIdx.x] = 7 + (threadIdx.x == 2); }",
    );
    on.home.kernel("stray", "", "__global__ void k(int* out) { out[threadIdx.x] = out[4] = 7; }");
    on.home.write("seven.h", "#define SEVEN 7");
    let sevens = "#include \"seven.h\"\n__global__ void k(int* out) { out[threadIdx.x] = SEVEN; }";
    on.home.kernel("silent", "", sevens);
    on.home.edit("silent.toml", "[launch]", "[launch]\nexpect_output = ['hello']");
    for case in [
        "unsafe-atomic-add/dtype=float/flags=unsafe/memory=host-coherent",
        "atomics/op=min/dtype=float/memory=managed-coarse/scope=system",
        "dynamic-shared/static_floats=37/limit=default",
        "ldg/dtype=char4",
        "matmul.toml --with tile=16",
        "compact.toml",
        "stencil.toml",
        "wrong.toml",
        "stray.toml",
        "device-print/threads=256",
        "silent.toml",
    ] {
        assert_eq!(on.run(case).statuses(), [verdict(on, case)], "{case}");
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
