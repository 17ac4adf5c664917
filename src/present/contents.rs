//! A built file's targets and kernels.

use super::styled::{Line, Tone, table};
use crate::compile::{BuiltKernel, Target, TargetShare};
use crate::inspect::TargetCoverage;
use crate::text;
use crate::vendor::Backend;

pub fn targets(targets: &[TargetShare]) -> Vec<Line> {
    let row = |share: &TargetShare| {
        vec![
            Line::of(Tone::Accent, &share.arch),
            Line::plain(text::count(share.code_objects, "code object")),
            Line::of(Tone::Dim, text::size(share.bytes)),
        ]
    };
    table(targets.iter().map(row).collect())
}

/// Whether the GPU called `label` can run the file, and if not, what its user sees and can do.
pub fn coverage(label: &str, gpu: &Target, coverage: &TargetCoverage) -> Vec<Line> {
    let TargetCoverage { uses, missing_kernels, advice } = coverage;
    let verdict = if uses.is_empty() {
        Line::of(Tone::BAD, format!("✗ {label}")).and(Tone::Plain, " has no code in this file")
    } else if *missing_kernels > 0 {
        let missing = text::count(*missing_kernels, "kernel");
        Line::of(Tone::NOTABLE, format!("◐ {label}"))
            .and(Tone::Plain, format!(" has no code for {missing}"))
    } else {
        Line::of(Tone::GOOD, format!("✓ {label}"))
            .and(Tone::Plain, format!(" runs the code for {}", uses.join(", ")))
    };
    let mut notes = Vec::new();
    if uses.iter().map(|name| Target::named(name)).any(|it| it.is_ptx() || it.is_spirv()) {
        notes.push("Its runtime compiles that first, if it is as new as the compiler was.");
    }
    if !advice.is_empty() && !uses.is_empty() {
        notes.push("That matters only if the program launches one of those on this GPU.");
    }
    if !advice.is_empty() {
        notes.push(match gpu.backend {
            Backend::Cuda => {
                "A launch gives \"no kernel image is available\" or \"invalid device function\"."
            }
            _ => "A launch gives \"invalid device function\" or hipErrorNoBinaryForGpu.",
        });
    }
    let notes = notes.into_iter().chain(advice.iter().map(String::as_str));
    [verdict].into_iter().chain(notes.map(|note| Line::plain(note).indented(2))).collect()
}

/// One row for each kernel. The name comes last, as it can be very long.
pub fn kernels(kernels: &[BuiltKernel]) -> Vec<Line> {
    let heading = ["target", "registers", "scratch", "shared", "kernel"];
    let figure = |value: Option<String>| value.map_or(Line::of(Tone::Dim, "·"), Line::plain);
    let row = |kernel: &BuiltKernel| {
        vec![
            Line::of(Tone::Dim, &kernel.arch),
            figure(kernel.metadata.registers.map(|count| count.to_string())),
            figure(kernel.metadata.scratch.map(text::exact_size)),
            figure(kernel.metadata.static_shared.map(text::exact_size)),
            Line::plain(&kernel.name),
        ]
    };
    let heading = heading.map(|title| Line::of(Tone::Strong, title)).into();
    table([heading].into_iter().chain(kernels.iter().map(row)).collect())
}
