//! hipscope's speed, as ratios to yardsticks that are timed in the same run.
//!
//! `cargo bench` runs every section but `soak`, and `cargo bench -- explorer` one. It needs a GPU, and
//! `ONE_CASE` naming the yardstick's source. `docs/performance.md` says what each figure means.
#![allow(clippy::unwrap_used)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use hipscope::text::{duration, size};
use support::terminal::Terminal;
use support::{Home, children_of, text};

const FIVE: &str = "unsafe-atomic-add dynamic-shared cluster-launch ldg kernel-attributes";
const SEVENS: &str = "__global__ void k(int* out) { out[threadIdx.x] = 7; }";

struct Bench {
    home: Home,
    device: String,
    floor: Duration,
    one_case: Duration,
}

fn main() {
    let home = Home::new();
    let device = home.run("devices --json").json()["devices"][0].clone();
    assert!(device["backend"] != "host", "the benchmark needs a GPU");
    let source = env::var_os("ONE_CASE").unwrap_or_else(|| "../shared/baseline/one_case.c".into());
    assert!(
        Command::new("cc")
            .arg("-O2")
            .arg(source)
            .arg("-o")
            .arg(home.path("one_case"))
            .arg("-ldl")
            .status()
            .unwrap()
            .success()
    );
    let yardstick =
        |what: &str| {
            median(9, || {
                time(home.program(
                    &home.path("one_case"),
                    &format!("{} {what}", text(&device["backend"])),
                ))
            })
        };
    let (floor, one_case) = (yardstick("floor"), yardstick(text(&device["arch"])));
    println!(
        "{} ({}), runtime {}",
        text(&device["name"]),
        text(&device["arch"]),
        text(&device["runtime"]["version"])
    );
    println!("floor {}, one case {}\n", duration(floor), duration(one_case));

    let bench = Bench { home, device: text(&device["id"]).into(), floor, one_case };
    let wanted: Vec<_> =
        env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    type Section = fn(&Bench);
    let sections: [(_, Section); 8] = [
        ("runs", Bench::runs),
        ("explorer", Bench::explorer),
        ("saving", Bench::saving),
        ("cases", Bench::cases),
        ("buffers", Bench::buffers),
        ("listing", Bench::listing),
        ("reports", Bench::reports),
        ("soak", Bench::soak),
    ];
    sections
        .iter()
        .filter(|(name, _)| {
            (wanted.is_empty() && *name != "soak") || wanted.iter().any(|wanted| wanted == name)
        })
        .for_each(|(_, section)| section(&bench));
}

fn median(samples: usize, mut sample: impl FnMut() -> Duration) -> Duration {
    let mut times: Vec<_> = (0..samples).map(|_| sample()).collect();
    times.sort();
    times[samples / 2]
}

fn time(mut command: Command) -> Duration {
    // The driver may still be tidying up after the last process.
    thread::sleep(Duration::from_millis(250));
    let start = Instant::now();
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    assert!(matches!(status.code(), Some(0 | 1)), "{command:?}: {status}");
    start.elapsed()
}

/// A field of `/proc/PID/status`, in bytes.
fn memory(process: u32, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse::<u64>().ok())
        .unwrap_or(0)
        << 10
}

/// The time, and the peak memory of the largest process.
fn weigh(mut command: Command) -> (Duration, u64) {
    let (start, mut peak) = (Instant::now(), 0);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        peak = children_of(child.id())
            .into_iter()
            .chain([child.id()])
            .map(|process| memory(process, "VmHWM:"))
            .fold(peak, u64::max);
        thread::sleep(Duration::from_millis(5));
    }
    assert!(matches!(child.wait().unwrap().code(), Some(0 | 1)), "{command:?}");
    (start.elapsed(), peak)
}

fn list(count: usize) -> String {
    format!("{:?}", (0..count).collect::<Vec<_>>())
}

impl Bench {
    fn show(&self, what: &str, time: Duration, note: &str) {
        let ratio = |yardstick: Duration| time.as_secs_f64() / yardstick.as_secs_f64();
        println!(
            "{what:<44}{:>10}{:>9.3} × floor{:>9.4} × one case  {note}",
            duration(time),
            ratio(self.floor),
            ratio(self.one_case)
        );
    }

    fn run(&self, home: &Home, selection: &str) -> Command {
        home.command(&format!("run {selection} --device {}", self.device))
    }

    fn open(&self, selection: &str) -> Terminal {
        Terminal::open(&self.home, &format!("open {selection} --device {}", self.device), 200, 50)
    }

    fn runs(&self) {
        for (name, selection, samples) in [("five scenarios", FIVE, 7), ("catalogue", "", 3)] {
            let cases = format!(
                "{} cases",
                self.home
                    .run(&format!("run {selection} --device {} --json", self.device))
                    .results()
                    .len()
            );
            // With no --device, so that looking for both kinds of GPU is counted.
            self.show(
                &format!("{name}, warm"),
                median(samples, || time(self.home.command(&format!("run {selection}")))),
                &cases,
            );
            self.show(
                &format!("{name}, warm, JSON"),
                median(samples, || time(self.home.command(&format!("run {selection} --json")))),
                "",
            );
            self.show(
                &format!("{name}, cache empty"),
                median(3, || time(Home::new().command(&format!("run {selection}")))),
                "",
            );
        }
    }

    fn explorer(&self) {
        let first_frame =
            || Terminal::open(&self.home, "", 200, 50).sees("Devices").started.elapsed();
        self.show("first frame", median(9, first_frame), "");

        let mut terminal = self.open(FIVE);
        terminal.sees("Scenarios").press("a").sees("run 1: ");
        let mut run = 1;
        for scenario in ["unsafe-atomic-add", "dynamic-shared"] {
            let rerun = || {
                run += 1;
                let start = terminal.settle(Duration::from_millis(10)).started.elapsed();
                terminal.press("r").sees(&format!("run {run}: ")).started.elapsed() - start
            };
            self.show(&format!("r to result, {scenario}"), median(51, rerun), "");
            terminal.press("j");
        }
        for (tab, name) in [("2", "scenarios"), ("1", "devices")] {
            let busy = |process: u32| {
                let threads = fs::read_dir(format!("/proc/{process}/task")).unwrap();
                let own = |thread: fs::DirEntry| {
                    fs::read_to_string(thread.path().join("schedstat"))
                        .ok()?
                        .split(' ')
                        .next()?
                        .parse::<u64>()
                        .ok()
                };
                threads.flatten().filter_map(own).sum::<u64>()
            };
            let before = busy(terminal.press(tab).settle(Duration::from_millis(700)).id());
            thread::sleep(Duration::from_secs(3));
            self.show(
                &format!("processor time in 3 s idle, {name}"),
                Duration::from_nanos(busy(terminal.id()).saturating_sub(before)),
                "",
            );
        }
    }

    fn saving(&self) {
        self.home.kernel("k", "", SEVENS);
        let mut terminal = self.open("k.toml");
        terminal.sees("Not run").press("a").sees("run 1: ");
        let mut run = 1;
        let mut save = |file: &str, addition: &str| {
            run += 1;
            let text = format!("{}\n{addition}{run} = 1;", self.home.read(file));
            let start = terminal.settle(Duration::from_millis(50)).started.elapsed();
            self.home.write(file, text);
            terminal.sees(&format!("run {run}: 1 pass")).started.elapsed() - start
        };
        let (kernel, data) =
            (median(9, || save("k.hip", "constexpr int n")), median(9, || save("k.toml", "# ")));
        let bare = self.one_case.saturating_sub(self.floor);
        self.show(
            "saving a kernel to result",
            kernel,
            &format!("{:.2} × (one case − floor)", kernel.as_secs_f64() / bare.as_secs_f64()),
        );
        self.show("saving only data to result", data, "");
    }

    fn cases(&self) {
        for count in [10, 1000, 100_000] {
            self.home.kernel(
                "many",
                &format!("axes.a = {}\naxes.b = {}", list(count / 10), list(10)),
                SEVENS,
            );
            time(self.run(&self.home, "many.toml --with a=0"));
            let (took, peak) = weigh(self.run(&self.home, "many.toml"));
            self.show(&format!("{count} cases"), took, &size(peak));
        }
        let mut terminal = self.open("many.toml");
        terminal.sees("Not run").press("a").sees("✓ pass");
        for (what, keys, markers) in [
            ("moving", ["G", "g"], ["a=9999 b=0", "a=0 b=0"]),
            ("narrowing to failures", ["f", "f"], ["Nothing listed", "a=0 b=0"]),
            ("filtering", ["/7", "\x7f\r"], ["/7", "/100000"]),
        ] {
            let mut answer = |turn: usize| {
                thread::sleep(Duration::from_millis(7));
                let start = terminal.settle(Duration::ZERO).started.elapsed();
                terminal.press(keys[turn % 2]).sees(markers[turn % 2]).started.elapsed() - start
            };
            let mut times: Vec<_> = (0..40).map(&mut answer).collect();
            times.sort();
            self.show(
                &format!("key in 100,000 streaming: {what}"),
                times[20],
                &format!("slowest {}", duration(times[39])),
            );
        }
    }

    fn buffers(&self) {
        self.home.write("big.hip", "__global__ void k(float* data) {}");
        for len in [1_u64, 1_600_000, 16_000_000, 160_000_000, 1 << 28] {
            let scenario = format!(
                "kernel = 'k'\n[[arg]]\nname = 'data'\ntype = 'float'\nlen = {len}\ninit = 'i % 1000 * 0.5 + 3'\nexpect = 'min(data[i], (i % 1000 + 6) / 2.0)'"
            );
            self.home.write("big.toml", scenario);
            (len == 1).then(|| time(self.run(&self.home, "big.toml")));
            let (took, peak) = weigh(self.run(&self.home, "big.toml --timeout 100s"));
            self.show(
                &format!("{len} elements"),
                took,
                &format!("{} for a buffer of {}", size(peak), size(len * 4)),
            );
        }
    }

    fn listing(&self) {
        // Written out, because compilers differ in how far they will unroll a loop.
        let step = |i| format!("cells[{i}] = (cells[{i} * N] ^ {i}) * ({i} + N);\n");
        let steps: String = (0..5200).map(step).collect();
        let kernel = format!(
            "template <int N> __global__ void k(int* out) {{ volatile int* cells = out;\n{steps}}}"
        );
        self.home.kernel("long", "axes.n = [1, 3]", &kernel);
        self.home.edit("long.toml", "\"k\"", "\"k<{n}>\"");
        let inspect =
            |options: &str| format!("inspect long.toml --device {} {options}", self.device);
        let lines = self.home.run(&inspect("--json")).json()["kernels"][0]["instructions"]
            .as_array()
            .unwrap()
            .len();
        for (what, options) in
            [("as text", "--with n=1"), ("as JSON", "--with n=1 --json"), ("two compared", "")]
        {
            self.show(
                &format!("{lines} instructions, {what}"),
                median(3, || time(self.home.command(&inspect(options)))),
                "",
            );
        }
        let mut terminal = self.open("long.toml");
        terminal.sees("Not run").press("3").sees(" lines");
        for (what, keys, marker) in [
            ("to the end", "G", &*format!("{lines}  ")),
            ("a search", "/load", " of "),
            ("a comparison", "\x15\rp]", "differ"),
        ] {
            let start = terminal.settle(Duration::from_millis(50)).started.elapsed();
            let took = terminal
                .press(keys)
                .until(marker, |screen| {
                    screen.contents().contains(marker)
                        && (keys != "/load" || screen.contents().contains('▌'))
                })
                .started
                .elapsed()
                - start;
            self.show(&format!("{lines} instructions, {what}"), took, "in the explorer");
        }
    }

    /// Every case must get one result, and nothing may grow.
    fn soak(&self) {
        let usage = |process: u32| {
            let one = |process: u32| {
                format!(
                    "{} in {} files",
                    size(memory(process, "VmRSS:")),
                    fs::read_dir(format!("/proc/{process}/fd")).map_or(0, Iterator::count)
                )
            };
            [process]
                .into_iter()
                .chain(children_of(process))
                .map(one)
                .collect::<Vec<_>>()
                .join("; ")
        };
        let kernel =
            "__global__ void k(int* out) { if (TRAP) __builtin_trap(); out[threadIdx.x] = 7; }";
        self.home.kernel("soak", "defines = { TRAP = 'trap' }\naxes.trap = [1, 0]", kernel);
        let mut terminal = self.open("soak.toml");
        terminal.sees("Not run");
        let mut run = 0;
        for (keys, result, rounds) in [("gr", "1 crash", 1000), ("Gr", "1 pass", 100_000)] {
            for round in 1..=rounds {
                run += 1;
                terminal.press(keys).sees(&format!("run {run}: {result}")).raw.clear();
                if round == rounds / 10 || round == rounds {
                    println!("after {round} × {result}: {}", usage(terminal.id()));
                }
            }
        }
    }

    fn reports(&self) {
        let report = self.home.run(&format!("run --device {} --json", self.device)).stdout;
        for node in 0..1000 {
            self.home.write(
                &format!("reports/{node}.json"),
                if node == 500 {
                    report.replacen("\"pass\"", "\"fail\"", 1)
                } else {
                    report.clone()
                },
            );
        }
        let (took, peak) = weigh(self.home.command("compare reports"));
        self.show(
            "comparing 1,000 reports of the catalogue",
            took,
            &format!("{}, reading {}", size(peak), size(report.len() as u64 * 1000)),
        );

        let (history, kept) = (
            self.home.path("data/hipscope/runs"),
            self.home.files("data/hipscope/runs").pop().unwrap(),
        );
        (0..1000).for_each(|run| {
            fs::hard_link(
                &kept,
                history.join(format!("2000{run}{}", kept.file_name().unwrap().display())),
            )
            .unwrap()
        });
        let mut terminal = self.open("ldg");
        let start = terminal.sees("Not run").started.elapsed();
        self.show(
            "listing 1,000 runs of history",
            terminal.press("4").sees("Summary").started.elapsed() - start,
            "",
        );
    }
}
