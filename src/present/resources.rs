//! What a case's kernels use: registers, scratch memory and shared memory.

use super::styled::{Line, Tone, table};
use crate::device::KernelAttributes;
use crate::execute::{Outcome, SharedUse};
use crate::text;

/// The kernels' attributes and the launch, in a pane that is `width` wide.
pub fn of_case(outcome: &Outcome, width: usize) -> Vec<Line> {
    if outcome.kernels.len() > 1 {
        return outcome.kernels.iter().flat_map(|(name, it)| one_of_several(name, it)).collect();
    }
    let mut rows = Vec::new();
    if let Some(kernel) = &outcome.kernel {
        rows.extend(kernel.registers.map(|count| ("registers", count.to_string())));
        rows.extend(kernel.scratch.map(|bytes| ("scratch", text::exact_size(bytes))));
        rows.push(("max threads", kernel.max_threads.to_string()));
        rows.push(("static shared", text::exact_size(kernel.static_shared)));
        rows.push(("max dynamic shared", text::exact_size(kernel.max_dynamic_shared)));
    }
    let launches = outcome.steps.iter().filter(|step| step.is_launch());
    let count: u64 = launches.map(|step| u64::from(step.count)).sum();
    let label = if count > 1 { "first launch" } else { "launch" };
    rows.extend(outcome.launch.map(|it| (label, format!("grid {}, block {}", it.grid, it.block))));
    let row = |(name, value)| vec![Line::of(Tone::Dim, name), Line::plain(value)];
    let mut lines = table(rows.into_iter().map(row).collect());
    if let Some(shared) = outcome.shared.filter(|it| it.fixed > 0 || it.dynamic > 0) {
        lines.extend(shared_memory(shared, width));
    }
    lines
}

/// A kernel's name and its attributes. Its launches are among the case's steps.
fn one_of_several(name: &str, kernel: &KernelAttributes) -> [Line; 2] {
    let size =
        |bytes: u64, of: &str| (bytes > 0).then(|| format!("{} {of}", text::exact_size(bytes)));
    let parts = [
        kernel.registers.map(|count| text::count(count as usize, "register")),
        size(kernel.scratch.unwrap_or(0), "scratch"),
        size(kernel.static_shared, "shared"),
        Some(format!("up to {} threads", kernel.max_threads)),
    ];
    let parts = Line::separated(parts.into_iter().flatten().map(Line::plain), ", ");
    [Line::of(Tone::Accent, name), parts.indented(2)]
}

pub fn shared_memory(shared: SharedUse, width: usize) -> Vec<Line> {
    let title = Line::of(Tone::Strong, "Shared memory")
        .and(Tone::Dim, format!("  limit {}", text::exact_size(shared.limit)));
    [Line::default(), title].into_iter().chain(shared_gauge(shared, width)).collect()
}

/// A bar of static, dynamic and free shared memory, and its key.
fn shared_gauge(shared: SharedUse, width: usize) -> [Line; 2] {
    let SharedUse { fixed, dynamic, limit } = shared;
    let used = fixed.saturating_add(dynamic);
    let cells =
        |bytes: u64| (bytes.min(limit) as f64 * width as f64 / limit.max(1) as f64).ceil() as usize;
    let tone = if used > limit { Tone::BAD } else { Tone::Accent };
    let bar = Line::of(Tone::Keyword, "▓".repeat(cells(fixed)))
        .and(tone, "█".repeat(cells(used) - cells(fixed)))
        .and(Tone::Dim, "░".repeat(width.saturating_sub(cells(used))));
    let rest = if used > limit {
        format!("{} over", text::exact_size(used - limit))
    } else {
        format!("{} free", text::exact_size(limit - used))
    };
    let part = |tone, symbol, bytes: u64, kind| {
        let size = format!(" {} {kind}", text::exact_size(bytes));
        (bytes > 0).then(|| Line::of(tone, symbol).and(Tone::Plain, size))
    };
    let key = [
        part(Tone::Keyword, "▓", fixed, "static"),
        part(tone, "█", dynamic, "dynamic"),
        Some(Line::of(Tone::Dim, format!("░ {rest}"))),
    ];
    [bar, Line::separated(key.into_iter().flatten(), "  ")]
}
