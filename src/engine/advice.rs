//! Hints for the mistakes that are common in a user's own kernel.

use itertools::Itertools;

use crate::device::{DeviceInfo, Launch};
use crate::execute::{Check, Mismatches, Outcome, Status, StepResult, StepStatus};
use crate::scenario::Case;
use crate::scenario::recipe::{Action, Step};
use crate::text;
use crate::vendor::Backend;

fn uses_atomics(case: &Case) -> bool {
    let source = case.scenario.source();
    source.is_some_and(|source| source.text.contains("atomic"))
}

/// The largest error in ulp, if every failed check is of floats that are nearly right.
fn rounding(outcome: &Outcome) -> Option<u64> {
    // A half has so few digits that more than this would be no small error.
    const NEAR: u64 = 8;
    let failed = outcome.checks.iter().filter(|check| !check.passed);
    let off =
        |check: &Check| check.mismatches.as_ref().and_then(|it| it.max_ulp).unwrap_or(u64::MAX);
    failed.map(off).max().filter(|ulp| *ulp <= NEAR)
}

/// Detects a grid that is too small: a buffer with exactly one right element for each thread, and
/// the rest unwritten. Returns that buffer's length.
fn len_beyond_grid(outcome: &Outcome, threads: u64) -> Option<usize> {
    let mut wrong = outcome.checks.iter().filter_map(|check| check.mismatches.as_ref());
    let is_short = |it: &&Mismatches| {
        (it.len - it.count) as u64 == threads && it.first.iter().all(|first| first.unwritten)
    };
    wrong.find(is_short).map(|it| it.len)
}

pub fn on_outcome(case: &Case, device: &DeviceInfo, outcome: &Outcome) -> Option<String> {
    let lacks_atomics = device.backend == Backend::Hip && !device.has("host_native_atomics");
    if outcome.status == Status::Timeout && lacks_atomics && uses_atomics(case) {
        return Some(
            "this GPU's link has no PCIe atomics, so on fine-grained host memory a compare-and-swap loop, \
             such as a float atomic, never ends"
                .into(),
        );
    }
    if !outcome.status.is_failure() {
        return None;
    }
    on_launch(case, outcome).or_else(|| on_values(case, device, outcome))
}

/// The first launch, if it can be blamed for the failure. The outcome records only that launch's sizes.
fn suspect_launch(case: &Case, outcome: &Outcome) -> Option<Launch> {
    let steps = case.scenario.recipe.all_steps();
    let is_meant_to_work =
        |line| steps.iter().all(|it| it.line != line || it.expect_error.is_none());
    let launches = outcome.steps.iter().filter(|step| step.is_launch()).collect_vec();
    let is_suspect = match launches[..] {
        [] => case.scenario.recipe.launch.is_some() && is_meant_to_work(steps.first()?.line),
        [first, ref others @ ..] => {
            is_meant_to_work(first.line)
                && first.count == 1
                && first.subject.split(", grid").next()
                    == case.kernels().first().map(String::as_str)
                && (others.is_empty() || first.status == StepStatus::Failed)
        }
    };
    outcome.launch.filter(|_| is_suspect)
}

fn on_launch(case: &Case, outcome: &Outcome) -> Option<String> {
    let launch = suspect_launch(case, outcome)?;
    let threads = launch.block.volume();
    let most = outcome.kernel.as_ref()?.max_threads;
    let excess = outcome.shared.filter(|shared| shared.fixed + shared.dynamic > shared.limit);
    let all_threads = threads.saturating_mul(launch.grid.volume());
    Some(if threads > most {
        format!("the block has {threads} threads, and this kernel can have {most} here")
    } else if let Some(shared) = excess {
        format!(
            "the launch needs {} bytes of shared memory, and a block can have {} here",
            shared.fixed + shared.dynamic,
            shared.limit
        )
    } else {
        let len =
            len_beyond_grid(outcome, all_threads).filter(|_| case.scenario.origin.is_on_disk())?;
        format!(
            "the launch has {} for {len} elements; a grid of `(n + block.x - 1) / block.x` rounds up",
            text::count(all_threads as usize, "thread")
        )
    })
}

/// The stream that had work just before a `check` step failed, if no `sync` came between them.
fn unawaited_stream<'a>(case: &Case, outcome: &'a Outcome) -> Option<&'a str> {
    let (earlier, rest) = outcome.steps.split_at(outcome.decisive_step()?);
    let is_check_without_stream = |step: &&Step| {
        step.line == rest[0].line
            && step.stream.is_none()
            && matches!(step.action, Action::Check { .. })
    };
    case.scenario
        .recipe
        .all_steps()
        .into_iter()
        .find(is_check_without_stream)
        .filter(|_| rest[0].call == "check")?;
    let is_sync = |step: &StepResult| step.stream.is_none() && !step.waits_for.is_empty();
    let since_sync = earlier.iter().rev().take_while(|step| !is_sync(step));
    since_sync.filter_map(|step| step.stream.as_deref()).find(|stream| *stream != "null")
}

fn on_values(case: &Case, device: &DeviceInfo, outcome: &Outcome) -> Option<String> {
    let is_own = case.scenario.origin.is_on_disk();
    // The host makes each call at once, so nothing is ever still running there.
    let is_on_gpu = device.backend != Backend::Host;
    Some(if let Some(ulp) = rounding(outcome).filter(|_| is_own) {
        let gap = match ulp {
            0 => "only the sign of zero differs".into(),
            _ => format!("no value is more than {ulp} ulp off, as from rounding"),
        };
        format!("{gap}; `tolerance = {{ ulp = {ulp} }}` accepts that")
    } else if let Some(stream) = unawaited_stream(case, outcome).filter(|_| is_own && is_on_gpu) {
        format!(
            "a `check` step does not wait, and `{stream}` may still have been at work; \
             put `sync = \"{stream}\"` before it"
        )
    } else if outcome.status == Status::Fail && case.scenario.recipe.compares_with_host() {
        "the expected values are the host's, which defines no GPU's macros and does not run a \
         wave's lanes in lockstep"
            .into()
    } else {
        return None;
    })
}
