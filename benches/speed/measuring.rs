//! `hipscope bench`: measuring the device, and ranking the variants of a kernel.

use std::time::Duration;

use serde_json::Value;

use crate::measure::{median, time};
use crate::{Bench, answer};

const PRODUCT: &str = "template <int Tile, int Rows> __global__ void k(const float* a, const float* b, float* c, int n) {
  __shared__ float left[Tile][Tile + PAD], right[Tile][Tile + PAD];
  int x = threadIdx.x, column = blockIdx.x * Tile + x, top = blockIdx.y * Tile;
  float sums[Rows] = {};
  for (int first = 0; first < n; first += Tile) {
    for (int y = threadIdx.y; y < Tile; y += blockDim.y) {
      left[y][x] = a[(top + y) * n + first + x];
      right[y][x] = b[(first + y) * n + column];
    }
    __syncthreads();
    for (int k = 0; k < Tile; k++)
      for (int row = 0; row < Rows; row++) sums[row] += left[threadIdx.y * Rows + row][k] * right[k][x];
    __syncthreads();
  }
  for (int row = 0; row < Rows; row++) c[(top + threadIdx.y * Rows + row) * n + column] = sums[row];
}";
const SWEEP: &str = "kernel = 'k<{tile}, {rows}>'
defines = { PAD = 'pad' }
axes = { n = [512], tile = [8, 16, 32], rows = [1, 2, 4, 8], pad = [0, 1] }
launch = { grid = ['n / tile', 'n / tile'], block = ['tile', 'tile / rows'] }
measure = { flops = '2 * n * n * n' }
arg = [
  { name = 'a', type = 'float', len = 'n * n', init = 'random()' },
  { name = 'b', type = 'float', len = 'n * n', init = 'random()' },
  { name = 'c', type = 'float', len = 'n * n', expect = 'sum(k, n, a[i / n * n + k] * b[k * n + i % n])', tolerance = { rel = 1e-4 } },
  { name = 'n', type = 'int', value = 'n' },
]";

pub fn device(bench: &Bench) {
    let measure = bench.on_one("bench");
    let cold = time(bench.home.command(&format!("{measure} --no-cache")));
    bench.show("bench, cache empty", cold, "");

    let mut runs = Vec::new();
    let took = median(5, || {
        let start = std::time::Instant::now();
        runs.push(bench.home.run(&format!("{measure} --json")).exits(0).results());
        start.elapsed()
    });
    let headline = |result: &Value| result["metrics"][0].clone();
    let (mut steady, mut widest) = (0, 0.0_f64);
    for case in 0..runs[0].len() {
        let metrics = runs.iter().map(|results| headline(&results[case]));
        let marked_steady = metrics.filter(|metric| metric["unsteady"].is_null());
        let medians: Vec<_> = marked_steady.filter_map(|it| it["median"].as_f64()).collect();
        let (least, most) =
            medians.iter().fold((f64::MAX, 0.0), |(a, b), it| (it.min(a), it.max(b)));
        steady += usize::from(medians.len() == runs.len());
        widest = widest.max(most / least - 1.0);
    }
    let note = format!(
        "{steady} of {} always steady; steady medians differ by up to {:.1}%",
        runs[0].len(),
        100.0 * widest
    );
    bench.show("bench, JSON, five times", took, &note);

    let mut terminal = bench.open("");
    terminal.sees("warp_size");
    let took = answer(&mut terminal, Duration::from_millis(50), |it| it.press("b").sees("run 1: "));
    bench.show("bench in the explorer", took, "");
    let key = answer(&mut terminal, Duration::from_millis(50), |it| {
        it.press("jj").sees("the runtime copies")
    });
    bench.show("moving to another chart", key, "");
    drop(terminal);
    bench.show("memory-test", time(bench.home.command(&bench.on_one("run memory-test"))), "");
}

pub fn sweep(bench: &Bench) {
    bench.home.write("product.hip", PRODUCT);
    bench.home.write("product.toml", SWEEP);
    for verb in ["bench", "run"] {
        let command = bench.on_one(&format!("{verb} product.toml --no-cache"));
        let took = median(3, || time(bench.home.command(&command)));
        bench.show(&format!("{verb} of 24 matrix products, cache empty"), took, "");
    }
    bench.home.run(&bench.on_one("bench product.toml")).exits(0);
    let mut terminal = bench.open("product.toml");
    terminal.sees("Not run").press("b").sees("run 1: ");
    let again =
        answer(&mut terminal, Duration::from_millis(50), |it| it.press("\r").sees("run 2: "));
    bench.show("timing them again in the explorer", again, "");
}
