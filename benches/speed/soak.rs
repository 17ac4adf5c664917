//! One explorer under a long day's use.

use std::fs;

use hipscope::text::size;

use crate::Bench;
use crate::measure::memory;
use crate::support::children_of;

/// Every case must get one result, and nothing may grow.
pub fn soak(bench: &Bench) {
    let usage = |process: u32| {
        let one = |process: u32| {
            format!(
                "{} in {} files",
                size(memory(process, "VmRSS:")),
                fs::read_dir(format!("/proc/{process}/fd")).map_or(0, Iterator::count)
            )
        };
        [process].into_iter().chain(children_of(process)).map(one).collect::<Vec<_>>().join("; ")
    };
    let kernel =
        "__global__ void k(int* out) { if (TRAP) __builtin_trap(); out[threadIdx.x] = 7; }";
    bench.home.kernel("soak", "defines = { TRAP = 'trap' }\naxes.trap = [1, 0]", kernel);
    let mut terminal = bench.open("soak.toml");
    terminal.sees("Not run");
    let mut run = 0;
    for (keys, result, rounds) in [("gr", "1 crash", 1000), ("Gr", "1 pass", 100_000)] {
        for round in 1..=rounds {
            run += 1;
            terminal.press(keys).sees(&format!("run {run}: {result}")).raw.clear();
            if round % (rounds / 5) == 0 {
                println!("after {round} × {result}: {}", usage(terminal.id()));
            }
        }
    }
}
