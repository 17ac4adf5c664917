//! The jobs of a usual day.

use std::thread;
use std::time::Duration;

use crate::measure::{PAUSE, busy, median, time};
use crate::support::Home;
use crate::support::terminal::Terminal;
use crate::{Bench, SEVENS, answer};

const FIVE: &str = "unsafe-atomic-add dynamic-shared cluster-launch ldg kernel-attributes";

/// On every GPU, so that looking for both kinds of them is counted.
pub fn runs(bench: &Bench) {
    for (name, selection) in [("five scenarios", FIVE), ("catalogue", "")] {
        let run = format!("run {selection}");
        let name =
            format!("{name} ({} cases)", bench.home.run(&format!("{run} --json")).results().len());
        bench.beside_floor(&format!("{name}, warm"), || time(bench.home.command(&run)));
        bench.beside_floor(&format!("{name}, warm, JSON"), || {
            time(bench.home.command(&format!("{run} --json")))
        });
        let explore = || {
            thread::sleep(PAUSE);
            let mut terminal = Terminal::open(&bench.home, &format!("open {selection}"), 200, 50);
            let took = terminal.sees("Scenarios").press("a").sees("run 1: ").started.elapsed();
            terminal.press("q").ends();
            took
        };
        bench.beside_floor(&format!("{name}, warm, explorer"), explore);
        bench.show(
            &format!("{name}, cache empty"),
            median(3, || time(Home::new().command(&run))),
            "",
        );
    }
}

pub fn commands(bench: &Bench) {
    for command in ["list", "devices", "doctor", "inspect ldg/dtype=int4"] {
        bench.time(command, command);
        bench.time(&format!("{command}, JSON"), &format!("{command} --json"));
    }
    bench.time("repro", "repro ldg/dtype=int4");
}

pub fn explorer(bench: &Bench) {
    let first_frame = || Terminal::open(&bench.home, "", 200, 50).sees("Devices").started.elapsed();
    bench.show("first frame", median(9, first_frame), "");

    let mut terminal = bench.open(FIVE);
    terminal.sees("Scenarios").press("a").sees("run 1: ");
    let mut run = 1;
    for scenario in ["unsafe-atomic-add", "dynamic-shared"] {
        let rerun = || {
            run += 1;
            answer(&mut terminal, Duration::from_millis(10), |it| {
                it.press("r").sees(&format!("run {run}: "))
            })
        };
        bench.show(&format!("r to result, {scenario}"), median(51, rerun), "");
        terminal.press("j");
    }
    for (tab, name) in [("2", "scenarios"), ("1", "devices")] {
        let before = busy(terminal.press(tab).settle(Duration::from_millis(700)).id());
        thread::sleep(Duration::from_secs(3));
        let used = busy(terminal.id()).saturating_sub(before);
        bench.show(&format!("processor time in 3 s idle, {name}"), used, "");
    }
}

pub fn saving(bench: &Bench) {
    bench.home.kernel("k", "", SEVENS);
    let mut terminal = bench.open("k.toml");
    terminal.sees("Not run").press("a").sees("run 1: ");
    let mut run = 1;
    // The GPU's answer is shown as soon as it is there, and the run ends when the host has checked it.
    let mut save = |file: &str, addition: &str, until_checked: bool| {
        run += 1;
        let text = format!("{}\n{addition}{run} = 1;", bench.home.read(file));
        let checked = format!("run {run}: 1 pass");
        let is_shown = |screen: &vt100::Screen| {
            let screen = screen.contents();
            screen.contains(&checked) || !until_checked && screen.contains("the host has not")
        };
        let took = answer(&mut terminal, Duration::from_millis(50), |it| {
            bench.home.write(file, text);
            it.until("the answer", is_shown)
        });
        terminal.sees(&checked);
        took
    };
    let answered = median(21, || save("k.hip", "constexpr int n", false));
    let kernel = median(21, || save("k.hip", "constexpr int n", true));
    let data = median(21, || save("k.toml", "# ", true));
    let bare = bench.one_case.saturating_sub(bench.floor);
    let ratio = format!("{:.2} × (one case − floor)", answered.div_duration_f64(bare));
    bench.show("saving a kernel to the GPU's answer", answered, &ratio);
    bench.show("saving a kernel to the checked result", kernel, "");
    bench.show("saving only data to the checked result", data, "");

    bench.home.write("k.hip", program(5000));
    terminal.sees(&format!("run {}: 1 pass", run + 1));
    let mut run = run + 1;
    let save = || {
        run += 1;
        let text = format!("{}\nconstexpr int n{run} = 1;", program(5000));
        answer(&mut terminal, Duration::from_millis(50), |it| {
            bench.home.write("k.hip", text);
            it.sees(&format!("run {run}: 1 pass"))
        })
    };
    let whole = median(21, save);
    let added = whole.as_secs_f64() - kernel.as_secs_f64();
    bench.show("saving a 5,000-line program", whole, &format!("{:+.0} ms", added * 1e3));
}

/// The same kernel among about `lines` lines of host code.
fn program(lines: usize) -> String {
    let function = |index| {
        format!(
            "// Runs the kernel, and adds up what it wrote.
            template <class T> T step_{index}(std::vector<T>& values, int count) {{
              T* device = nullptr;
              CHECK(hipMalloc(&device, count * sizeof(T)));
              k<<<(count + 255) / 256, 256>>>(device);
              CHECK(hipMemcpy(values.data(), device, count * sizeof(T), hipMemcpyDeviceToHost));
              T sum = {index};
              for (int i = 0; i < count; ++i) sum += values[i];
              return sum;
            }}\n"
        )
    };
    let functions: String = (0..lines / 10).map(function).collect();
    let check = "#define CHECK(call) if ((call) != hipSuccess) std::cerr << #call << std::endl";
    format!("#include <iostream>\n#include <vector>\n{check}\n{SEVENS}\n{functions}int main() {{}}")
}
