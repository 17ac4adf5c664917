//! The checker: a first answer, its rate of accesses, its memory, and what it adds to a run.

use std::time::Duration;

use hipscope::text::size;

use crate::Bench;
use crate::measure::{median, time, weigh};

const REVERSE: &str = "__global__ void k(const float* in, float* out) {
  __shared__ float tile[256];
  int i = blockIdx.x * 256 + threadIdx.x;
  tile[threadIdx.x] = in[i];
  __syncthreads();
  out[i] = tile[255 - threadIdx.x];
}";
const ADD: &str = "__global__ void k(const float* in, float* out) {
  int i = blockIdx.x * 256 + threadIdx.x;
  out[i] += 2 * in[i];
}";
const PRODUCT: &str = "__global__ void k(const float* in, float* out) {
  __shared__ float a[16][16], b[16][16];
  int x = threadIdx.x % 16, y = threadIdx.x / 16;
  int row = blockIdx.x / 32 * 16 + y, column = blockIdx.x % 32 * 16 + x;
  float sum = 0;
  for (int tile = 0; tile < 512; tile += 16) {
    a[y][x] = in[row * 512 + tile + x];
    b[y][x] = in[(tile + y) * 512 + column];
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += a[y][k] * b[k][x];
    __syncthreads();
  }
  out[row * 512 + column] = sum;
}";

fn write(bench: &Bench, source: &str, len: u64) {
    let buffer =
        |name| format!("[[arg]]\nname = '{name}'\ntype = 'float'\nlen = {len}\ninit = 0\n");
    let launch = format!("kernel = 'k'\n[launch]\ngrid = {}\nblock = 256\n", len / 256);
    bench.home.write("checked.toml", launch + &buffer("in") + &buffer("out") + "expect = 0\n");
    bench.home.write("checked.hip", source);
}

pub fn checker(bench: &Bench) {
    write(bench, REVERSE, 1024);
    bench.time("check of a small kernel, cold", "check checked.toml --no-cache");
    bench.time("the same, warm", "check checked.toml");
    for (what, options) in [("a GPU run, cold", "--no-cache"), ("the same, warm", "")] {
        let run = |more| bench.on_one(&format!("run checked.toml {options} {more}"));
        let unchecked = median(5, || time(bench.home.command(&run("--no-check"))));
        let checked = median(5, || time(bench.home.command(&run(""))));
        bench.show(
            what,
            checked,
            &format!("{:.2} × with --no-check", checked.div_duration_f64(unchecked)),
        );
    }
}

pub fn accesses(bench: &Bench) {
    let check = "check checked.toml --device host --timeout 10m";
    for (what, source, len) in [
        ("a sum", ADD, 1 << 24),
        ("a reversal", REVERSE, 1 << 24),
        ("a matrix product", PRODUCT, 1 << 18),
    ] {
        write(bench, source, len);
        let result = bench.home.run(&format!("{check} --json")).exits(0).results().remove(0);
        let took = Duration::from_nanos(result["time"]["median_ns"].as_u64().unwrap());
        let rate = result["coverage"]["accesses"].as_f64().unwrap() / took.as_secs_f64() / 1e6;
        bench.show(
            &format!("checking {what}"),
            took,
            &format!("{rate:.0} million accesses a second"),
        );
        let unchecked = time(bench.home.command("run checked.toml --device host --no-check"));
        bench.show(&format!("{what} on the host, unchecked"), unchecked, "");
    }

    for len in [1 << 22, 10 << 22] {
        write(bench, ADD, len);
        let (took, peak) = weigh(bench.home.command(check));
        let note = format!("{}, {:.1} × the buffers", size(peak), peak as f64 / (8 * len) as f64);
        bench.show(&format!("checking buffers of {}", size(8 * len)), took, &note);
    }
}
