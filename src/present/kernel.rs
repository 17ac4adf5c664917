//! Inspected kernels, alone or side by side.

use itertools::Itertools;

use super::highlight;
use super::styled::{Line, Tone, table};
use crate::compile::Metadata;
use crate::device::KernelAttributes;
use crate::inspect::{Change, Inspection, Occupancy};
use crate::text;

/// One figure, as the code object gives it and as the runtime does.
struct Fact {
    name: &'static str,
    compiled: fn(&Metadata) -> Option<u64>,
    reported: fn(&KernelAttributes) -> Option<u64>,
    is_size: bool,
}

const FACTS: &[Fact] = &[
    Fact {
        name: "vector registers",
        compiled: |it| it.registers,
        reported: |it| it.registers,
        is_size: false,
    },
    Fact {
        name: "scalar registers",
        compiled: |it| it.scalar_registers,
        reported: |_| None,
        is_size: false,
    },
    Fact {
        name: "accumulators",
        compiled: |it| it.accumulator_registers,
        reported: |_| None,
        is_size: false,
    },
    Fact {
        name: "vector spills",
        compiled: |it| it.register_spills,
        reported: |_| None,
        is_size: false,
    },
    Fact {
        name: "scalar spills",
        compiled: |it| it.scalar_spills,
        reported: |_| None,
        is_size: false,
    },
    Fact { name: "scratch", compiled: |it| it.scratch, reported: |it| it.scratch, is_size: true },
    Fact {
        name: "static shared",
        compiled: |it| it.static_shared,
        reported: |it| Some(it.static_shared),
        is_size: true,
    },
    Fact {
        name: "max dynamic shared",
        compiled: |_| None,
        reported: |it| Some(it.max_dynamic_shared),
        is_size: true,
    },
    Fact {
        name: "max threads",
        compiled: |it| it.max_threads,
        reported: |it| Some(it.max_threads),
        is_size: false,
    },
    Fact { name: "wave size", compiled: |it| it.wave_size, reported: |_| None, is_size: false },
];

/// A column for each kernel's code object, and another for what the runtime reports, if there is one.
pub fn facts(kernels: &[&Inspection]) -> Vec<Line> {
    let heading = |kernel: &&Inspection| {
        let own = match kernels {
            [_] => "compiled",
            [a, b] if a.arch == b.arch && a.label != b.label => &kernel.label,
            _ => &kernel.arch,
        };
        [Some(own), kernel.runtime.as_ref().map(|_| "runtime")]
            .into_iter()
            .flatten()
            .map(|title| Line::of(Tone::Strong, title))
            .collect_vec()
    };
    let row = |fact: &Fact| {
        let differs = !kernels.iter().map(|kernel| (fact.compiled)(&kernel.metadata)).all_equal();
        let values = kernels
            .iter()
            .flat_map(|kernel| {
                [
                    Some((fact.compiled)(&kernel.metadata)),
                    kernel.runtime.as_ref().map(fact.reported),
                ]
            })
            .flatten()
            .collect_vec();
        let cell = |value: &Option<u64>| match value {
            Some(value) => Line::of(
                if differs { Tone::NOTABLE } else { Tone::Plain },
                if fact.is_size { text::exact_size(*value) } else { value.to_string() },
            ),
            None => Line::of(Tone::Dim, "·"),
        };
        values.iter().any(Option::is_some).then(|| {
            [Line::of(Tone::Dim, fact.name)].into_iter().chain(values.iter().map(cell)).collect()
        })
    };
    let header = [Line::default()].into_iter().chain(kernels.iter().flat_map(heading)).collect();
    table([header].into_iter().chain(FACTS.iter().filter_map(row)).collect())
}

pub fn findings(kernel: &Inspection) -> impl Iterator<Item = Line> {
    let tone =
        |finding: &str| if finding.starts_with("Global") { Tone::Plain } else { Tone::NOTABLE };
    kernel.findings.iter().map(move |finding| Line::of(Tone::Dim, "• ").and(tone(finding), finding))
}

pub fn arguments(kernel: &Inspection) -> Line {
    Line::of(Tone::Dim, "arguments: ").and(
        Tone::Plain,
        if kernel.arguments.is_empty() { "none".into() } else { kernel.arguments.join(", ") },
    )
}

pub fn occupancy(occupancy: &Occupancy) -> Vec<Line> {
    let Occupancy { unit, max_waves, fit, difference, .. } = occupancy;
    let blocks = format!(
        "{} of {} on a {unit}",
        text::count(fit.blocks as usize, "block"),
        text::count(fit.threads as usize, "thread")
    );
    let mut lines = vec![
        Line::of(Tone::Accent, format!("{} of {max_waves} waves", fit.waves))
            .and(Tone::Plain, format!(", limited by {}", fit.limited_by)),
        Line::of(Tone::Dim, blocks),
    ];
    lines.extend(fit.runtime_blocks.map(|blocks| {
        Line::of(Tone::Dim, format!("the runtime says {}", text::count(blocks as usize, "block")))
    }));
    lines.extend(difference.iter().map(|why| Line::of(Tone::NOTABLE, format!("note: {why}"))));
    lines
}

/// Resident waves against block size, with the launch's own size picked out.
pub fn chart(occupancy: &Occupancy, width: usize, height: u64) -> Vec<Line> {
    const GUTTER: usize = 4;
    const LABEL: &str = "this case";
    const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
    let fits = &occupancy.by_block_size;
    let Some((first, last)) = fits.first().zip(fits.last()) else { return Vec::new() };
    let bar = (width.saturating_sub(GUTTER) / fits.len()).clamp(1, 3);
    let own = fits.iter().position(|fit| fit.threads >= occupancy.fit.threads);
    let row = |row: u64| {
        let label = if row + 1 == height {
            occupancy.max_waves.to_string()
        } else if row == 0 {
            "0".into()
        } else {
            String::new()
        };
        fits.iter().enumerate().fold(
            Line::of(Tone::Dim, format!("{label:>2} ┤")),
            |line, (index, fit)| {
                let level =
                    (fit.waves * height * 8 / occupancy.max_waves).saturating_sub(row * 8).min(8);
                let cell = EIGHTHS[level as usize].repeat((bar - 1).max(1));
                line.and(
                    if own == Some(index) { Tone::Accent } else { Tone::Dim },
                    format!("{cell:bar$}"),
                )
            },
        )
    };
    let marker = match own.map(|own| GUTTER + own * bar) {
        Some(x) if x > LABEL.len() => {
            Line::of(Tone::Accent, format!("{LABEL} ↑")).indented(x - LABEL.len() - 1)
        }
        Some(x) => Line::of(Tone::Accent, format!("↑ {LABEL}")).indented(x),
        None => Line::default(),
    };
    let room = (fits.len() * bar).saturating_sub(8);
    let scale = Line::of(
        Tone::Dim,
        format!("{:<4}{:^room$}{:>4}", first.threads, "block size", last.threads),
    )
    .indented(GUTTER);
    (0..height).rev().map(row).chain([marker, scale]).collect()
}

/// One row of two listings, each in a column `width` wide.
pub fn change(change: Change, old: &[String], new: &[String], width: usize) -> Line {
    let (left, sign, right) = match change {
        Change::Same(a, b) => (
            highlight::instruction(&old[a]),
            Line::of(Tone::Dim, " │ "),
            highlight::instruction(&new[b]),
        ),
        Change::Operands(a, b) => (
            highlight::instruction(&old[a]),
            Line::of(Tone::Dim, " ~ "),
            highlight::instruction(&new[b]),
        ),
        Change::Different(a, b) => {
            let side = |tone, lines: &[String], index: Option<usize>| {
                index.map(|index| Line::of(tone, &lines[index])).unwrap_or_default()
            };
            let sign = match (a, b) {
                (Some(_), Some(_)) => " ≠ ",
                (Some(_), None) => " < ",
                (None, _) => " > ",
            };
            (side(Tone::BAD, old, a), Line::of(Tone::NOTABLE, sign), side(Tone::GOOD, new, b))
        }
    };
    left.fitted(width).join(sign).join(right)
}

/// The target, and the parts of the case's id that tell it from the `other` in a comparison.
pub fn heading(kernel: &Inspection, other: Option<&Inspection>) -> Line {
    let parts = match other {
        Some(other) => kernel.distinct_parts(other).join(" "),
        None => kernel.case.split('/').skip(1).join(" "),
    };
    Line::of(Tone::Accent, &kernel.label).and(Tone::Dim, format!("  {parts}"))
}

/// Two lines: the main figures and the findings of one kernel, or the main figures of each of two.
pub fn in_brief(kernels: &[&Inspection]) -> Vec<Line> {
    let figures = |kernel: &Inspection| {
        let Metadata { registers, static_shared, .. } = kernel.metadata;
        let parts = [
            registers.map(|count| text::count(count as usize, "register")),
            static_shared.map(|bytes| format!("{} shared", text::exact_size(bytes))),
            (kernel.occupancy.as_ref())
                .map(|it| format!("{} of {} waves", it.fit.waves, it.max_waves)),
        ];
        Line::separated(parts.into_iter().flatten().map(Line::plain), " · ")
    };
    match kernels {
        [old, new] => table(vec![
            vec![heading(old, Some(new)), figures(old)],
            vec![heading(new, Some(old)), figures(new)],
        ]),
        _ => kernels
            .iter()
            .flat_map(|it| [figures(it), Line::separated(findings(it), "  ")])
            .collect(),
    }
}
