//! Inputs from the smallest to the largest that anyone is likely to bring.

use std::time::Duration;
use std::{fs, thread};

use hipscope::text::{duration, size};

use crate::measure::{PAUSE, median, time, weigh};
use crate::support::Home;
use crate::support::terminal::Terminal;
use crate::{Bench, SEVENS, answer};

pub fn cases(bench: &Bench) {
    let list = |count: usize| format!("{:?}", (0..count).collect::<Vec<_>>());
    let run = bench.on_one("run many.toml");
    for count in [10, 1000, 100_000] {
        bench.home.kernel(
            "many",
            &format!("axes.a = {}\naxes.b = {}", list(count / 10), list(10)),
            SEVENS,
        );
        bench.home.init_out("many", "a + b");
        time(bench.home.command(&format!("{run} --with a=0")));
        bench.weigh(&format!("{count} cases"), &run);
        bench.weigh(
            &format!("{count} cases, JSON and JUnit"),
            &format!("{run} --json --junit many.xml"),
        );
        thread::sleep(PAUSE);
        let mut terminal = bench.open("many.toml");
        let took = terminal.sees("Not run").press("a").sees("run 1: ").started.elapsed();
        bench.show(&format!("{count} cases, explorer"), took, "");
    }
    bench.weigh("listing them", "list many.toml");
    let report = bench.home.files("data/hipscope/runs").pop().unwrap();
    bench.weigh("comparing two runs of them", &format!("compare '{0}' '{0}'", report.display()));
    let opened = bench.open(&format!("'{}'", report.display())).sees("✓ pass").started.elapsed();
    bench.show("opening a report of them", opened, "");

    let mut terminal = bench.open("many.toml");
    terminal.sees("Not run").press("a").sees("✓ pass");
    for (what, keys, markers) in [
        ("moving", ["G", "g"], ["a=9999 b=0", "a=0 b=0"]),
        ("narrowing to failures", ["f", "f"], ["Nothing listed", "a=0 b=0"]),
        ("the map", ["v", "v"], ["v table", "v map"]),
        ("the causes", ["w", "w"], ["0 causes", "v map"]),
        ("typing /pass, 5 keys", ["/pass", "\x15\r"], ["/pass", "a run all"]),
        ("filtering", ["/7", "\x7f\r"], ["/7", "/100000"]),
    ] {
        let press = |turn: usize| {
            thread::sleep(Duration::from_millis(7));
            answer(&mut terminal, Duration::ZERO, |it| {
                it.press(keys[turn % 2]).sees(markers[turn % 2])
            })
        };
        let mut times: Vec<_> = (0..40).map(press).collect();
        times.sort();
        let slowest = format!("slowest {}", duration(times[39]));
        bench.show(&format!("key in 100,000 streaming: {what}"), times[20], &slowest);
    }
}

/// A loop of launches, in turn with the same loop in C.
pub fn steps(bench: &Bench) {
    const LAUNCHES: u32 = 10_000;
    bench.home.write("loop.hip", "__global__ void add(float* p) { p[1] = atomicAdd(p, 10.0f); }");
    bench.home.write(
        "loop.toml",
        format!(
            "buffer = [{{ name = 'p', type = 'float', init = [5, 0], expect = '5 + 10 * ({LAUNCHES} - i)' }}]
             step = [{{ launch = 'add', args = ['p'], for = {{ round = {LAUNCHES} }} }}]"
        ),
    );
    let in_c = || {
        bench.home.program(
            &bench.home.path("one_case"),
            &format!("{} {} {LAUNCHES}", bench.backend, bench.arch),
        )
    };
    let run = bench.on_one("run loop.toml --timeout 100s");
    let compare = |what: &str, own: &dyn Fn() -> Duration, theirs: &dyn Fn() -> Duration| {
        let mut in_c = Vec::new();
        let took = median(5, || {
            in_c.push(theirs());
            own()
        });
        let ratio = took.div_duration_f64(median(5, || in_c.remove(0)));
        bench.show(
            &format!("{LAUNCHES} launches, {what}"),
            took,
            &format!("{ratio:.2} × the same in C"),
        );
    };
    compare(
        "the loop",
        &|| {
            Duration::from_nanos(
                bench.home.run(&format!("{run} --json")).exits(0).results()[0]["time"]["median_ns"]
                    .as_u64()
                    .unwrap(),
            )
        },
        &|| {
            Duration::from_nanos(
                str::from_utf8(&in_c().output().unwrap().stdout).unwrap().trim().parse().unwrap(),
            )
        },
    );
    compare("the whole process", &|| time(bench.home.command(&run)), &|| time(in_c()));
}

pub fn buffers(bench: &Bench) {
    bench.home.write("big.hip", "__global__ void k(float* data) {}");
    let run = || bench.home.command(&bench.on_one("run big.toml --timeout 100s"));
    for len in [1_u64, 1_600_000, 16_000_000, 160_000_000, 1 << 28] {
        let scenario = format!(
            "kernel = 'k'\n[[arg]]\nname = 'data'\ntype = 'float'\nlen = {len}\ninit = 'i % 1000 * 0.5 + 3'\nexpect = 'min(data[i], (i % 1000 + 6) / 2.0)'"
        );
        bench.home.write("big.toml", scenario);
        (len == 1).then(|| time(run()));
        let (took, peak) = weigh(run());
        bench.show(
            &format!("{len} elements"),
            took,
            &format!("{} for a buffer of {}", size(peak), size(len * 4)),
        );
    }
}

pub fn arrays(bench: &Bench) {
    bench.home.write("big.hip", "__global__ void k(float* data) {}");
    let run = |data: &str, options: &str| {
        let scenario = format!("kernel = 'k'\n[[arg]]\nname = 'data'\ntype = 'float'\n{data}");
        bench.home.write("big.toml", scenario);
        weigh(bench.home.command(&bench.on_one(&format!("run big.toml --timeout 100s {options}"))))
    };
    let (took, peak) =
        run("len = '1 << 28'\ninit = 'i % 1000'\nexpect = 'data[i]'", "--save-buffers .");
    bench.show("saving 1 GiB as .npy", took, &size(peak));

    let saved = format!("big/{}/data.npy", bench.device.replace(':', "-"));
    let array = fs::read(bench.home.path(&saved)).unwrap();
    bench.home.write("data.bin", &array[array.len() - (1 << 30)..]);
    drop(array);
    for (what, name) in [("a raw file", "data.bin"), ("a .npy file", &saved)] {
        let data = format!("init = {{ file = '{name}' }}\nexpect = {{ file = '{name}' }}");
        let (took, peak) = (0..3).map(|_| run(&data, "")).min().unwrap();
        bench.show(&format!("1 GiB from and against {what}"), took, &size(peak));
    }
}

pub fn listing(bench: &Bench) {
    // Written out, because compilers differ in how far they will unroll a loop.
    let step = |i| format!("cells[{i}] = (cells[{i} * N] ^ {i}) * ({i} + N);\n");
    let steps: String = (0..5200).map(step).collect();
    let kernel = format!(
        "template <int N> __global__ void k(int* out) {{ volatile int* cells = out;\n{steps}}}"
    );
    bench.home.kernel("long", "axes.n = [1, 3]", &kernel);
    bench.home.edit("long.toml", "\"k\"", "\"k<{n}>\"");
    let inspect = |options: &str| bench.on_one(&format!("inspect long.toml {options}"));
    let lines = bench.home.run(&inspect("--json")).json()["kernels"][0]["instructions"]
        .as_array()
        .unwrap()
        .len();
    for (what, options) in
        [("as text", "--with n=1"), ("as JSON", "--with n=1 --json"), ("two compared", "")]
    {
        bench.show(
            &format!("{lines} instructions, {what}"),
            median(3, || time(bench.home.command(&inspect(options)))),
            "",
        );
    }
    let mut terminal = bench.open("long.toml");
    terminal.sees("Not run").press("3").sees("numbered by source line");
    for (what, keys, marker) in [
        ("to the end", "G", &*format!("{lines} of {lines} lines")),
        ("a search", "g/xor", "/xor   1 of "),
        ("a comparison", "\x15\rp]", "differ"),
    ] {
        let took =
            answer(&mut terminal, Duration::from_millis(50), |it| it.press(keys).sees(marker));
        bench.show(&format!("{lines} instructions, {what}"), took, "in the explorer");
    }
}

pub fn reports(bench: &Bench) {
    let report = bench.home.run(&bench.on_one("run --json")).stdout;
    let odd = report.replacen("\"pass\"", "\"fail\"", 1);
    for node in 0..1000 {
        bench.home.write(&format!("reports/{node}.json"), if node == 500 { &odd } else { &report });
    }
    let what = format!("comparing 1,000 reports, {}", size(report.len() as u64 * 1000));
    bench.weigh(&what, "compare reports");
    bench.weigh(&format!("{what}, JSON"), "compare reports --json");
    let opened = bench.open("reports").sees("1 odd").started.elapsed();
    bench.show(&format!("{what}, explorer"), opened, "");
}

/// A history of large runs, and one that is full of the smallest.
pub fn history(bench: &Bench) {
    for (count, what, selection) in
        [(1000, "the catalogue", ""), (40_000, "one case", "ldg/dtype=int")]
    {
        let home = Home::new();
        home.write("config/hipscope/config.toml", "history.max_size = '1 GiB'");
        home.run(&bench.on_one(&format!("run {selection}")));
        let kept = home.files("data/hipscope/runs").remove(0);
        let (_, name) = kept.to_str().unwrap().split_once("Z_").unwrap();
        (1..count).for_each(|run| {
            fs::hard_link(&kept, kept.with_file_name(format!("20000101T000000.{run:06}Z_{name}")))
                .unwrap()
        });

        let what = format!("{count} runs of {what} kept");
        let mut terminal = Terminal::open(&home, &bench.on_one("open ldg"), 200, 50);
        terminal.sees("Not run").sees(&bench.device);
        let listed = answer(&mut terminal, Duration::from_millis(500), |it| {
            it.press("4").sees("Summary").sees("✓")
        });
        bench.show(&format!("{what}: listing them"), listed, "");
        let run = median(5, || time(home.command(&bench.on_one("run ldg/dtype=int"))));
        bench.show(&format!("{what}: another"), run, "");
    }
}
