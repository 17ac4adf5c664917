//! Executables and libraries that have GPU code in them.

use std::process::Command;

use crate::support::terminal::Terminal;
use crate::support::{Home, text};

const CODE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/code");

/// Links `lib.so`, with these files of `tests/code` as its fatbins.
fn link(home: &Home, fatbins: &[&str]) {
    let contents = fatbins.iter().map(|name| format!(".balign 8\n.incbin \"{name}\"\n"));
    home.write("lib.s", format!(".section .nv_fatbin, \"a\"\n{}", contents.collect::<String>()));
    let mut compiler = Command::new("c++");
    compiler.args(["-shared", "-Wl,-z,noexecstack", "-I", CODE, "lib.s", "-o", "lib.so"]);
    assert!(compiler.current_dir(home.path("")).status().unwrap().success());
}

/// A module of PTX with the kernels `add_0`, `mul_0`, `add_1` and so on.
fn many_kernels(home: &Home) {
    let kernel = |name: String| format!(".visible .entry {name}()\n{{\nbra {name}_end;\n}}\n");
    let names = (0..20).flat_map(|index| [format!("add_{index}"), format!("mul_{index}")]);
    let kernels: String = names.map(kernel).collect();
    home.write("many.ptx", format!(".version 8.0\n.target sm_80\n{kernels}"));
}

#[test]
fn a_library_says_which_gpus_it_has_code_for() {
    let home = Home::without_gpus();
    link(&home, &["lz4.fatbin", "zstd.fatbin"]);
    let found = home.run("inspect lib.so --json --arch sm_86,sm_120,sm_75").exits(0).json();
    let file = &found["files"][0];
    let targets = file["targets"].as_array().unwrap().iter().map(|it| text(&it["arch"]));
    assert!(targets.eq(["sm_80", "sm_90", "sm_90a", "compute_80", "compute_90"]));
    let gpus = file["gpus"].as_array().unwrap().iter();
    let gpus = gpus.map(|gpu| format!("{} {}", gpu["uses"], gpu["missing_kernels"]));
    assert!(gpus.eq([r#"["sm_80"] 0"#, r#"["compute_80"] 0"#, "[] 2"]), "{file}");

    home.run("inspect lib.so --arch sm_75")
        .exits(3)
        .says("sm_75 has no code in this file")
        .says("invalid device function")
        .says("-arch=sm_75");
}

#[test]
fn many_kernels_are_listed_and_few_are_shown_in_full() {
    let home = Home::without_gpus();
    many_kernels(&home);
    for (search, listed, in_full) in [
        ("", 40, 0),
        ("--kernel add", 20, 0),
        ("--kernel '_7 mul'", 1, 1),
        ("--kernel add_1", 1, 1),
        ("--kernel mul --kernel add_3", 21, 1),
    ] {
        let found = home.run(&format!("inspect many.ptx --json {search}")).exits(0).json();
        let count = |kernels: &serde_json::Value| kernels.as_array().unwrap().len();
        let counts = (count(&found["files"][0]["kernels"]), count(&found["kernels"]));
        assert_eq!(counts, (listed, in_full), "{search}");
    }
    home.run("inspect many.ptx --kernel mull_7").exits(2).says("did you mean `mul_7`");
}

#[test]
fn a_file_without_usable_code_is_refused() {
    let home = Home::without_gpus();
    link(&home, &[]);
    home.run("inspect lib.so").exits(2).says("no linked HIP or CUDA code");
    home.write("cut.fatbin", &std::fs::read(format!("{CODE}/lz4.fatbin")).unwrap()[..300]);
    home.run("inspect cut.fatbin").exits(2).says("cut.fatbin: the file is damaged");
    home.write("notes.txt", "no code");
    home.run("inspect notes.txt").exits(2).says("not a file that hipcc or nvcc built");
}

#[test]
fn the_explorer_searches_a_files_kernels() {
    let home = Home::without_gpus();
    many_kernels(&home);
    let mut terminal = Terminal::open(&home, "open many.ptx", 120, 36);
    terminal.sees("40 kernels").sees("bra add_0_end");
    terminal.press("/mul 7\r").sees("2 of 40 kernels").sees("bra mul_17_end");
    terminal.press("j").sees("bra mul_7_end");
    terminal.press("pk").sees("bra mul_17_end").sees("bra mul_7_end");
}
