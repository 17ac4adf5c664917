//! What `bench` measured, as bars: a ranking for a sweep, and a chart for anything else.

use std::collections::HashMap;
use std::fmt::Display;

use indexmap::IndexMap;
use itertools::Itertools;

use super::finding;
use super::result::verdict;
use super::styled::{Line, Tone, table};
use crate::device::DeviceInfo;
use crate::engine::CaseResult;
use crate::execute::{Metric, MetricUnit, Status};
use crate::report::speed::{CacheLevel, CacheStep, Ranked, cache_steps, rank};
use crate::scenario::Variant;
use crate::{Value, text};

const WIDEST_BAR: usize = 60;
const NARROWEST_BAR: usize = 4;
/// As wide as `~1234 GB/s`, and a gap.
const FIGURE_WIDTH: usize = 12;

/// One scenario's results on one device, in the order of its cases.
pub struct Series<'a> {
    pub label: String,
    pub device: &'a DeviceInfo,
    pub results: Vec<&'a CaseResult>,
    /// Whether it is from another run, and only there to be compared with.
    pub is_overlay: bool,
}

impl Series<'_> {
    pub fn best(&self) -> Option<&Metric> {
        Metric::fastest(self.results.iter().filter_map(|result| result.outcome.headline()))
    }

    fn is_ranked(&self) -> bool {
        self.results.iter().any(|result| result.outcome.work.is_some())
    }
}

/// One scenario on any number of devices. No table gets more than `most_rows`.
pub fn scenario(all: &[Series<'_>], width: usize, most_rows: usize) -> Vec<Line> {
    let mut lines = if all.iter().any(Series::is_ranked) {
        let (overlays, own): (Vec<_>, Vec<_>) = all.iter().partition(|series| series.is_overlay);
        own.iter().flat_map(|series| rankings(series, &overlays, width, most_rows)).collect()
    } else {
        chart(all, width, most_rows)
    };
    lines.extend(caches(all));
    let results = || all.iter().flat_map(|series| &series.results);
    if results().any(|result| result.outcome.metrics.iter().any(|metric| metric.unsteady)) {
        lines.push(Line::of(Tone::Dim, "~ unsteady: another run may differ by more than 2%"));
    }
    let skips = results().map(|it| &it.outcome).filter(|it| it.status == Status::Skip);
    let skips = skips.map(|outcome| format!("{} {}", Status::Skip.symbol(), outcome.reason));
    let notes = results().flat_map(|result| &result.outcome.notes).cloned();
    lines.extend(skips.chain(notes).unique().map(|note| Line::of(Tone::Dim, note)));
    lines
}

/// `65.2 µs`, or `~65.2 µs` if it is unsteady.
pub fn figure(metric: &Metric) -> String {
    format!("{}{metric}", if metric.unsteady { "~" } else { "" })
}

/// An axis's value, with sizes in KiB or MiB.
pub fn axis_value(axis: &str, value: &Value) -> String {
    match value.as_u64() {
        Some(bytes) if axis == "size" || axis == "bytes" => text::exact_size(bytes),
        _ => value.to_string(),
    }
}

/// `fraction` of `width` columns, in halves.
fn bar(fraction: f64, width: usize) -> String {
    let halves = ((fraction.clamp(0.0, 1.0) * (2 * width) as f64).round() as usize).max(1);
    "━".repeat(halves / 2) + &"╸".repeat(halves % 2)
}

fn right_aligned(tone: Tone, text: impl AsRef<str>, width: usize) -> Line {
    Line::of(tone, format!("{:>width$}", text.as_ref()))
}

/// The axes on which these variants do not all agree. For a single variant, all its axes.
fn varying_axes<'a>(variants: impl Iterator<Item = &'a Variant> + Clone) -> Vec<&'a String> {
    let axes = variants.clone().flat_map(Variant::keys).unique();
    let is_alone = variants.clone().nth(1).is_none();
    axes.filter(|axis| is_alone || !variants.clone().map(|it| it.get(*axis)).all_equal()).collect()
}

/// A row for each variant, and a column of bars for each series.
fn chart(all: &[Series<'_>], width: usize, most_rows: usize) -> Vec<Line> {
    let mut rows = IndexMap::<&str, (&Variant, Vec<Option<&CaseResult>>)>::new();
    for (column, series) in all.iter().enumerate() {
        for result in series.results.iter().take(most_rows) {
            let empty = || (&result.variant, vec![None; all.len()]);
            rows.entry(&result.id).or_insert_with(empty).1[column] = Some(result);
        }
    }
    let axes = rows.values().flat_map(|(variant, _)| variant.keys()).unique().collect_vec();
    let values = |variant: &Variant| {
        let value = |axis: &&String| Some(axis_value(axis, variant.get(*axis)?));
        axes.iter().map(|axis| value(axis).unwrap_or_default()).collect_vec()
    };
    let mut labels = vec![axes.iter().map(|axis| Line::of(Tone::Dim, axis)).collect_vec()];
    let mut above = Vec::new();
    for own in rows.values().map(|(variant, _)| values(variant)) {
        // Values that the row above has too are left out, so that the groups stand out.
        let shared = own.iter().zip(&above).take_while(|(own, above)| own == above).count();
        let shown = own.iter().enumerate().map(|(at, it)| if at < shared { "" } else { it });
        labels.push(shown.map(Line::plain).collect());
        above = own;
    }
    for label in &mut labels {
        label.push(Line::default());
    }
    let labels = table(labels);

    let metrics = || all.iter().flat_map(|it| &it.results).flat_map(|it| it.outcome.headline());
    let label_width = labels.iter().map(Line::width).max().unwrap_or(0);
    let peak_width = if metrics().any(|it| it.peak.is_some()) { 18 } else { 0 };
    let room = width.saturating_sub(label_width) / all.len().max(1);
    let peak_width = if room >= FIGURE_WIDTH + NARROWEST_BAR + peak_width { peak_width } else { 0 };
    let shown_peak = |metric: &Metric| metric.peak.filter(|_| peak_width > 0).unwrap_or(0.0);
    let longest = metrics().map(|it| it.median.max(shown_peak(it))).fold(0.0, f64::max);
    let has_comparison = metrics().nth(1).is_some() || peak_width > 0;
    let bar_width = Some(room.saturating_sub(FIGURE_WIDTH + peak_width + 2).min(WIDEST_BAR));
    let bar_width = bar_width.filter(|width| has_comparison && *width >= NARROWEST_BAR);
    let column_width = FIGURE_WIDTH + bar_width.map_or(0, |width| width + 2) + peak_width;
    let cell = |result: &Option<&CaseResult>| {
        let Some(outcome) = result.map(|it| &it.outcome) else { return Line::default() };
        let Some(metric) = outcome.headline() else { return verdict(outcome) };
        let mut line = right_aligned(Tone::Plain, figure(metric), FIGURE_WIDTH - 1);
        if let Some(width) = bar_width {
            line = line.and(Tone::Accent, format!(" {}", bar(metric.median / longest, width)));
        }
        match metric.peak.filter(|_| peak_width > 0) {
            Some(peak) => {
                let share = 100.0 * metric.median / peak;
                line.and(Tone::Dim, format!(" {share:.0}% of {}", metric.unit.show(peak)))
            }
            None => line,
        }
    };
    let titles = all.iter().map(|series| Line::of(Tone::Dim, &series.label)).collect_vec();
    let cells = rows.values().map(|(_, results)| results.iter().map(cell).collect_vec());
    let row = |(label, mut cells): (Line, Vec<Line>)| {
        let last = cells.pop().unwrap_or_default();
        let cells = cells.into_iter().map(|cell| cell.fitted(column_width));
        cells.fold(label.padded(label_width), Line::join).join(last)
    };
    labels.into_iter().zip([titles].into_iter().chain(cells)).map(row).collect()
}

/// A ranking for each piece of work that the series has variants of.
fn rankings(
    series: &Series<'_>,
    overlays: &[&Series<'_>],
    width: usize,
    most_rows: usize,
) -> Vec<Line> {
    let mut by_work = IndexMap::<_, Vec<&CaseResult>>::new();
    for result in &series.results {
        by_work.entry(result.outcome.work.as_deref()).or_default().push(result);
    }
    let overlays = overlays.iter().map(|overlay| {
        let timed = overlay.results.iter().filter_map(|it| Some((&*it.id, it.outcome.headline()?)));
        Overlay { label: &overlay.label, times: timed.collect() }
    });
    let overlays = overlays.collect_vec();
    let mut lines = Vec::new();
    for (work, rivals) in by_work.into_iter().take(most_rows) {
        let ranked = rank(rivals.iter().copied());
        let work = work.filter(|work| !work.is_empty()).map(|work| format!("{work}  "));
        let count = text::count(rivals.len(), "variant");
        let title = Line::of(Tone::Strong, work.unwrap_or_default());
        lines.push(title.and(Tone::Dim, format!("{count} on {}", series.label)));
        let untimed = rivals.iter().copied().filter(|result| result.outcome.metrics.is_empty());
        let axes = varying_axes(rivals.iter().map(|result| &result.variant));
        let shown = &ranked[..ranked.len().min(most_rows)];
        lines.extend(ranking(
            &axes,
            shown,
            &untimed.take(most_rows).collect_vec(),
            &overlays,
            width,
        ));
        lines.extend(remarks(&ranked));
    }
    lines
}

/// What a reader must know before trusting the first rank.
fn remarks(ranked: &[Ranked<'_>]) -> Vec<Line> {
    let (winners, others) = ranked.split_at(ranked.partition_point(|it| it.rank == 1));
    let mut lines = Vec::new();
    if let [first, .., last] = winners {
        let fault = if last.metric.slowdown(first.metric) < 1.1 { "close" } else { "noisy" };
        let count = winners.len();
        lines
            .push(Line::of(Tone::Dim, format!("The first {count} are too {fault} to tell apart.")));
    }
    let mut outcomes = winners.iter().map(|it| &it.result.outcome);
    let doubted =
        outcomes.find(|it| it.not_checked.is_some() || it.coverage.is_some_and(|it| !it.complete));
    let caveat = doubted.and_then(|outcome| finding::caveats(outcome).into_iter().next());
    lines.extend(caveat.map(|caveat| Line::of(Tone::Dim, "Rank 1 is ").join(caveat)));
    if others.iter().any(|it| it.result.outcome.not_checked.is_some()) {
        lines.push(Line::of(
            Tone::Dim,
            "The slower ones were not checked for races; `hipscope check` does that.",
        ));
    }
    lines
}

/// Another run's times, by case id.
struct Overlay<'a> {
    label: &'a str,
    times: HashMap<&'a str, &'a Metric>,
}

/// How much of a ranking's table is shown.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Full,
    /// Without the rates.
    TimesOnly,
    /// Also with the axes' names cut to this width.
    Narrow(usize),
}

/// As much of the table as fits on one line for each variant, with bars if there is room left.
fn ranking(
    axes: &[&String],
    ranked: &[Ranked<'_>],
    untimed: &[&CaseResult],
    overlays: &[Overlay<'_>],
    width: usize,
) -> Vec<Line> {
    let lay_out = |detail| ranking_table(axes, ranked, untimed, overlays, detail);
    // The heading ends in a gap of two columns, which need not fit.
    let fits = |lines: &Vec<Line>| lines[0].width() <= width + 2;
    let mut lines = [Detail::Full, Detail::TimesOnly, Detail::Narrow(10), Detail::Narrow(7)]
        .into_iter()
        .map(lay_out)
        .find(fits)
        .unwrap_or_else(|| lay_out(Detail::Narrow(4)));
    let room = width.saturating_sub(lines[0].width()).min(WIDEST_BAR);
    if room >= "speed".len() && !ranked.is_empty() {
        let bars = ranked.iter().map(|it| bar(ranked[0].metric.slowdown(it.metric), room));
        let bars = bars.map(|bar| Line::of(Tone::Accent, bar));
        for (line, end) in
            lines.iter_mut().zip([Line::of(Tone::Dim, "speed")].into_iter().chain(bars))
        {
            *line = std::mem::take(line).join(end);
        }
    }
    lines
}

fn ranking_table(
    axes: &[&String],
    ranked: &[Ranked<'_>],
    untimed: &[&CaseResult],
    overlays: &[Overlay<'_>],
    detail: Detail,
) -> Vec<Line> {
    let row = |rank: Line, result: &CaseResult, tone| {
        let value = |axis: &&String| {
            let value = result.variant.get(*axis).map(|value| axis_value(axis, value));
            Line::of(tone, value.unwrap_or_default())
        };
        [rank].into_iter().chain(axes.iter().map(value)).collect_vec()
    };
    let title = |title: &str| Line::of(Tone::Dim, title);
    let longest_name = if let Detail::Narrow(width) = detail { width } else { usize::MAX };
    let most_metrics = if detail == Detail::Full { usize::MAX } else { 1 };
    let mut heading = vec![title("rank")];
    heading.extend(axes.iter().map(|axis| title(axis).clipped(longest_name)));
    let metrics = ranked.first().into_iter().flat_map(|it| it.result.outcome.metrics.iter().rev());
    heading.extend(
        metrics.take(most_metrics).map(|it| right_aligned(Tone::Dim, &it.name, FIGURE_WIDTH - 2)),
    );
    heading.push(title("vs best"));
    heading.extend(overlays.iter().map(|overlay| title(overlay.label)).chain([Line::default()]));
    let mut rows = vec![heading];
    for Ranked { rank, result, metric } in ranked {
        let tone = if *rank == 1 { Tone::GOOD } else { Tone::Plain };
        let mut cells = row(right_aligned(tone, rank.to_string(), 4), result, tone);
        let figures = result.outcome.metrics.iter().rev().take(most_metrics).map(figure);
        cells.extend(figures.map(|it| right_aligned(tone, it, FIGURE_WIDTH - 2)));
        let slowdown = metric.slowdown(ranked[0].metric);
        cells.push(right_aligned(Tone::Dim, format!("{slowdown:.2}×"), 7));
        let other_times = overlays.iter().map(|overlay| overlay.times.get(&*result.id));
        cells.extend(
            other_times.map(|time| Line::plain(time.map(|it| figure(it)).unwrap_or_default())),
        );
        cells.push(Line::default());
        rows.push(cells);
    }
    for result in untimed {
        let mut cells = row(Line::default(), result, Tone::Dim);
        cells.push(verdict(&result.outcome).and(Tone::Dim, ", no time"));
        rows.push(cells);
    }
    table(rows)
}

/// For curves of latency by size, where each cache ends.
pub fn caches(all: &[Series<'_>]) -> Vec<Line> {
    table(all.iter().flat_map(|series| cache_rows(series, all.len() > 1)).collect())
}

fn cache_rows(series: &Series<'_>, names_device: bool) -> Vec<Vec<Line>> {
    let point = |result: &&CaseResult| {
        let time = result
            .outcome
            .headline()
            .filter(|it| it.unit == MetricUnit::Nanoseconds && !it.unsteady);
        Some((result.variant.get("size")?.as_u64()?, time?.median))
    };
    let of_latency = series
        .results
        .iter()
        .filter(|result| result.scenario == "latency" && result.file.is_none());
    let curve = of_latency.filter_map(point).sorted_by_key(|(size, _)| *size).collect_vec();
    let claimed = series.device.number("l2_cache_size").filter(|size| *size > 0);
    let steps = cache_steps(&curve, claimed);
    let row = |level: &dyn Display, nanoseconds, end| {
        let device = if names_device { format!("{}  ", series.label) } else { String::new() };
        let time = right_aligned(Tone::Plain, MetricUnit::Nanoseconds.show(nanoseconds), 7);
        vec![Line::of(Tone::Dim, device).and(Tone::Strong, level), time, end]
    };
    let cache = |CacheStep { level, sizes, nanoseconds }: &CacheStep| {
        let [fast, slow] = sizes.map(text::exact_size);
        let claim = claimed.filter(|_| *level == CacheLevel::L2).map(text::size);
        let claim = claim.map(|size| format!(", claimed {size}")).unwrap_or_default();
        row(
            level,
            nanoseconds[0],
            Line::plain(format!("ends at {fast}–{slow}")).and(Tone::Dim, claim),
        )
    };
    let beyond = steps.last().map(|last| row(&"beyond that", last.nanoseconds[1], Line::default()));
    steps.iter().map(cache).chain(beyond).collect()
}
