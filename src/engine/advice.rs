//! Hints for the common slips in a kernel of one's own.

use crate::compile::BuildError;
use crate::device::DeviceInfo;
use crate::execute::{Check, Mismatches, Outcome, Status};
use crate::scenario::Case;
use crate::text;
use crate::vendor::Backend;

fn mentions(case: &Case, signs: &[&str]) -> bool {
    let source = case.scenario.input.as_ref().and_then(|input| input.source());
    source.is_some_and(|source| signs.iter().any(|sign| source.text.contains(sign)))
}

pub fn on_build(case: &Case, error: &BuildError) -> Option<String> {
    let host_code = ["int main(", "hipLaunchKernelGGL", "<<<", "<iostream>", "<algorithm>"];
    (matches!(error, BuildError::Rejected { .. }) && mentions(case, &host_code)).then(|| {
        "kernels are compiled as device code alone, without the C++ library; \
         move `main`, launches and their includes to another file"
            .into()
    })
}

/// How far off the worst value is, if all that failed is floats that are nearly right.
fn rounding(outcome: &Outcome) -> Option<u64> {
    // A half has so few digits that more than this would be no small error.
    const NEAR: u64 = 8;
    let failed = outcome.checks.iter().filter(|check| !check.passed);
    let off =
        |check: &Check| check.mismatches.as_ref().and_then(|it| it.max_ulp).unwrap_or(u64::MAX);
    failed.map(off).max().filter(|ulp| *ulp <= NEAR)
}

/// The length of a buffer that has one right element for each thread, and the rest unwritten.
fn unreached(outcome: &Outcome, threads: u64) -> Option<usize> {
    let mut wrong = outcome.checks.iter().filter_map(|check| check.mismatches.as_ref());
    let is_short = |it: &&Mismatches| {
        (it.len - it.count) as u64 == threads && it.first.iter().all(|first| first.unwritten)
    };
    wrong.find(is_short).map(|it| it.len)
}

pub fn on_outcome(case: &Case, device: &DeviceInfo, outcome: &Outcome) -> Option<String> {
    let lacks_atomics = device.backend == Backend::Hip && !device.has("host_native_atomics");
    if outcome.status == Status::Timeout && lacks_atomics && mentions(case, &["atomic"]) {
        return Some(
            "this GPU's link has no PCIe atomics, so on fine-grained host memory a compare-and-swap loop, \
             such as a float atomic, never ends"
                .into(),
        );
    }
    let recipe = &case.scenario.recipe;
    let is_plain =
        recipe.launch.is_some() && recipe.steps.iter().all(|step| step.expect_error.is_none());
    let launch = outcome.launch.filter(|_| is_plain && outcome.status.is_failure())?;
    let (threads, most) = (launch.block.volume(), outcome.kernel.as_ref()?.max_threads);
    let excess = outcome.shared.filter(|shared| shared.fixed + shared.dynamic > shared.limit);
    let (is_own, all_threads) =
        (case.scenario.origin.is_on_disk(), threads.saturating_mul(launch.grid.volume()));
    Some(if threads > most {
        format!("the block has {threads} threads, and this kernel can have {most} here")
    } else if let Some(shared) = excess {
        format!(
            "the launch needs {} bytes of shared memory, and a block can have {} here",
            shared.fixed + shared.dynamic,
            shared.limit
        )
    } else if launch.shared == 0 && mentions(case, &["extern __shared__", "HIP_DYNAMIC_SHARED"]) {
        "the source declares dynamic shared memory, but `shared` in [launch] is 0".into()
    } else if let Some(ulp) = rounding(outcome).filter(|_| is_own) {
        let gap = match ulp {
            0 => "only the sign of zero differs".into(),
            _ => format!("no value is more than {ulp} ulp off, as from rounding"),
        };
        format!("{gap}; `tolerance = {{ ulp = {ulp} }}` accepts that")
    } else if let Some(len) = unreached(outcome, all_threads).filter(|_| is_own) {
        format!(
            "the launch has {} for {len} elements; a grid of `(n + block.x - 1) / block.x` rounds up",
            text::count(all_threads as usize, "thread")
        )
    } else if outcome.status == Status::Fail && recipe.compares_with_host() {
        "the expected values are the host's, which defines no GPU's macros and does not run a \
         wave's lanes in lockstep"
            .into()
    } else {
        return None;
    })
}
