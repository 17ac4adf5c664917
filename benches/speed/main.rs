//! hipscope's speed, as ratios to yardsticks that are timed in the same run.
//!
//! `cargo bench` runs every section but `soak`, and `cargo bench -- explorer` one. It needs a GPU,
//! real or simulated. `docs/performance.md` says what each figure means.
#![allow(clippy::unwrap_used)]

mod checker;
mod everyday;
mod large;
mod measure;
mod measuring;
mod soak;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::env;
use std::path::Path;
use std::time::{Duration, Instant};

use hipscope::text::{duration, size};
use measure::{median, time, weigh};
use support::terminal::Terminal;
use support::{Home, text};

const SEVENS: &str = "__global__ void k(int* out) { out[threadIdx.x] = 7; }";

type Section = (&'static str, fn(&Bench));

const SECTIONS: &[Section] = &[
    ("runs", everyday::runs),
    ("commands", everyday::commands),
    ("explorer", everyday::explorer),
    ("saving", everyday::saving),
    ("cases", large::cases),
    ("steps", large::steps),
    ("buffers", large::buffers),
    ("arrays", large::arrays),
    ("listing", large::listing),
    ("reports", large::reports),
    ("history", large::history),
    ("checker", checker::checker),
    ("accesses", checker::accesses),
    ("device", measuring::device),
    ("sweep", measuring::sweep),
    ("soak", soak::soak),
];

struct Bench {
    home: Home,
    /// The first GPU.
    device: String,
    backend: String,
    arch: String,
    floor: Duration,
    one_case: Duration,
}

fn main() {
    let bench = Bench::new();
    let wanted: Vec<_> =
        env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names = SECTIONS.iter().map(|(name, _)| name.to_string());
    let wanted =
        if wanted.is_empty() { names.filter(|name| name != "soak").collect() } else { wanted };
    for name in wanted {
        let section = SECTIONS.iter().find(|(known, _)| *known == name);
        section.unwrap_or_else(|| panic!("there is no section `{name}`")).1(&bench);
    }
}

impl Bench {
    fn new() -> Self {
        let home = Home::new();
        let device = home.run("devices --json").json()["devices"][0].clone();
        let [backend, name, arch] = ["backend", "name", "arch"].map(|key| text(&device[key]));
        assert!(backend != "host", "the benchmark needs a GPU");

        home.write("one_case.c", include_str!("one_case.c"));
        let program = home.path("one_case");
        let built = home.program(Path::new("cc"), "-O2 one_case.c -o one_case -ldl").status();
        assert!(built.unwrap().success(), "the yardstick did not compile");
        let yardstick =
            |what| median(9, || time(home.program(&program, &format!("{backend} {what}"))));
        let (floor, one_case) = (yardstick("floor"), yardstick(arch));

        println!("{name} ({arch}), runtime {}", text(&device["runtime"]["version"]));
        println!("floor {}, one case {}\n", duration(floor), duration(one_case));
        Self {
            device: text(&device["id"]).into(),
            backend: backend.into(),
            arch: arch.into(),
            home,
            floor,
            one_case,
        }
    }

    fn show(&self, what: &str, time: Duration, note: &str) {
        let ratio = |yardstick: Duration| time.as_secs_f64() / yardstick.as_secs_f64();
        println!(
            "{what:<48}{:>10}{:>9.3} × floor{:>9.4} × one case  {note}",
            duration(time),
            ratio(self.floor),
            ratio(self.one_case)
        );
    }

    /// Shows a median time. A machine's speed drifts, so the note has its ratio to floors that
    /// were timed in turn with it.
    fn beside_floor(&self, what: &str, mut sample: impl FnMut() -> Duration) {
        let mut floors = Vec::new();
        let took = median(9, || {
            floors.push(time(
                self.home.program(&self.home.path("one_case"), &format!("{} floor", self.backend)),
            ));
            sample()
        });
        let ratio = took.div_duration_f64(median(9, || floors.remove(0)));
        self.show(what, took, &format!("{ratio:.2} × floor in turn"));
    }

    /// Shows a command's median time.
    fn time(&self, what: &str, arguments: &str) {
        self.show(what, median(5, || time(self.home.command(arguments))), "");
    }

    /// Shows the time and the memory of one run of a command.
    fn weigh(&self, what: &str, arguments: &str) {
        let (took, peak) = weigh(self.home.command(arguments));
        self.show(what, took, &size(peak));
    }

    /// `arguments`, kept to the first GPU.
    fn on_one(&self, arguments: &str) -> String {
        format!("{arguments} --device {}", self.device)
    }

    fn open(&self, selection: &str) -> Terminal {
        Terminal::open(&self.home, &self.on_one(&format!("open {selection}")), 200, 50)
    }
}

/// The time from a screen that is `still` until it is sent what `act` waits for.
fn answer(
    terminal: &mut Terminal,
    still: Duration,
    act: impl FnOnce(&mut Terminal) -> &mut Terminal,
) -> Duration {
    terminal.settle(still);
    let start = Instant::now();
    let written = act(terminal).written;
    written.checked_duration_since(start).expect("the answer showed before it was asked for")
}
