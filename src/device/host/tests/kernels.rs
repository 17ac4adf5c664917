//! Whole kernels, each of which says in its text what the checker must find in it.
//!
//! `KERNEL(name, blocks, threads, dynamic shared bytes)` starts one. A line that ends in `// race`, or
//! in another kind, is a site of the kernel's one finding. `EXPECT` tests a value.

use itertools::Itertools;
use regex::Regex;

use super::*;

const MACROS: &str = "
#define KERNEL(name, ...) __global__ void name(const int* __restrict__ in, int* out, int* unset, int* wrong)
#define EXPECT(condition) if (!(condition)) atomicMax(wrong, __LINE__)
#define T int(threadIdx.x)
#define LANE (T % warpSize)
#define GLOBAL int(blockIdx.x * blockDim.x + threadIdx.x)
#define ALL (~0ull)
#line 1
";
/// The length of `in`, which holds 0, 1, 2 and so on, of `out`, which holds zeros, and of `unset`.
const LEN: usize = 4096;

fn check(compiler: &str, source: &str) {
    let header = Regex::new(r"(?m)^KERNEL\((\w+), (\d+), (\d+)(?:, (\d+))?\)").unwrap();
    let mark =
        Regex::new(r"// (race|out-of-bounds|uninitialized|misaligned|barrier|wave)( with GCC)?$")
            .unwrap();
    let headers: Vec<_> = header.captures_iter(source).collect();
    let names: Vec<_> = headers.iter().map(|header| &header[1]).collect();
    let program = compile(compiler, &format!("{}\n{source}", MACROS.trim()), &names);
    let mut complaints = Vec::new();
    for (kernel, header) in headers.iter().enumerate() {
        let first_line = source[..header.get_match().start()].lines().count() as u32 + 1;
        let body = source[header.get_match().start()..].split("\n\n").next().unwrap();
        let marks: Vec<_> = body
            .lines()
            .zip(first_line..)
            .filter_map(|(text, line)| Some((mark.captures(text)?, line)))
            .collect();
        if compiler == "clang++" && marks.iter().any(|(mark, _)| mark.get(2).is_some()) {
            continue;
        }
        let lines: Vec<_> = marks.iter().map(|(_, line)| *line).collect();
        let expected: Vec<_> =
            marks.first().map(|(mark, _)| (mark[1].to_owned(), lines)).into_iter().collect();
        let number = |group| header.get(group).map_or(0, |digits| digits.as_str().parse().unwrap());
        // Right kernels must also be right when they run unwatched, on all processors.
        let unwatched = expected
            .is_empty()
            .then_some((32, CheckerOptions { budget: Duration::ZERO, ..THOROUGH }));
        for (wave_size, checking) in [(32, THOROUGH), (64, THOROUGH)].into_iter().chain(unwatched) {
            let mut rig = Rig::with(&program, wave_size, checking);
            let input = rig.buffer("in", &(0..LEN as i32).collect::<Vec<_>>());
            let out = rig.buffer("out", &[0; LEN]);
            let unset = rig.allocate("unset", MemoryKind::Device, LEN, None);
            let wrong = rig.buffer("wrong", &[0]);
            let mut launch =
                kernel_launch(kernel, number(2), number(3), &[input, out, unset, wrong]);
            launch.shape.shared = number(4);
            launch.cooperative = body.contains("this_grid");
            rig.must(Command::Launch(launch.into()), None);
            let wrong_line = rig.contents(wrong)[0];
            let findings = rig.findings();
            let summary = |finding: &Finding| {
                let lines = finding.sites.iter().map(|site| site.line).sorted().dedup();
                (finding.kind.to_string(), lines.collect::<Vec<_>>())
            };
            if findings.iter().map(summary).ne(expected.iter().cloned()) || wrong_line != 0 {
                let name = &header[1];
                let found = findings
                    .iter()
                    .map(|finding| (summary(finding), &finding.message))
                    .collect_vec();
                complaints.push(format!("{name}, waves of {wave_size}: wrong at line {wrong_line}, expected {expected:?}, found {found:?}"));
            }
        }
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

macro_rules! kernels {
    ($($file:ident),*) => {$(
        mod $file {
            const SOURCE: &str = include_str!(concat!("kernels/", stringify!($file), ".hip"));

            #[test]
            fn with_gcc() {
                super::check("g++", SOURCE);
            }

            #[test]
            #[ignore = "needs Clang"]
            fn with_clang() {
                super::check("clang++", SOURCE);
            }
        }
    )*};
}

kernels!(handover, idioms, memory, races, waves);
