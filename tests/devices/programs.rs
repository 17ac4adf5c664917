//! Whole programs, on each compiler.

use crate::support::terminal::Terminal;
use crate::support::{Home, text};
use crate::{On, tests};

tests! {
    Nothing each_kernel_of_a_program_runs,
    Nothing the_explorer_judges_a_new_scenario_by_the_checker,
    Nothing an_error_has_its_line_and_names_the_missing_header,
}

/// Writes the program, and `NAME.toml`, in which `kernel` must write four sevens.
pub fn scenario(home: &Home, name: &str, kernel: &str) {
    home.write("main.cpp", include_str!("program/main.cpp"));
    home.write("kernels.h", include_str!("program/kernels.h"));
    home.run(&format!("new {name} --from main.cpp --kernel {kernel}")).exits(0);
    let file = format!("{name}.toml");
    home.write(&file, home.read(&file) + "expect = 7\n");
}

fn each_kernel_of_a_program_runs(on: &On) {
    for kernel in ["advance", "fill_table", "plain"] {
        scenario(&on.home, kernel, kernel);
    }
    let output = on.run("advance.toml fill_table.toml plain.toml").exits(0);
    assert_eq!(output.statuses(), ["pass"; 3]);
}

fn the_explorer_judges_a_new_scenario_by_the_checker(on: &On) {
    let program = "__global__ void k(int* out) { out[threadIdx.x] = threadIdx.x; }
        int main() { int* p; hipMalloc(&p, 16); k<<<1, 4>>>(p); }";
    on.home.write("k.hip", program);
    let mut terminal =
        Terminal::open(&on.home, &format!("open k.hip --device {}", on.id()), 120, 40);
    terminal
        .sees("Its scenario")
        .press("\r\r")
        .sees("wrote k.toml")
        .press("l")
        .sees("run 1: 1 pass");
    on.home.edit("k.hip", "out[threadIdx.x] =", "out[0] =");
    terminal.sees("race");
}

fn an_error_has_its_line_and_names_the_missing_header(on: &On) {
    scenario(&on.home, "timer", "needs_the_timer");
    let result = on.run("timer.toml").results().remove(0);
    let reason = text(&result["reason"]);
    assert!(
        reason.contains(if on.is("cuda") { "main.cpp(36)" } else { "main.cpp:36:" }),
        "{reason}"
    );
    assert!(reason.contains("not_installed/timer.h"), "{reason}");
}
