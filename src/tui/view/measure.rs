//! The Measure tab: a list of what can be timed, and the charts of the entry under its cursor.

use itertools::Itertools;
use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{Canvas, spread};
use super::curves::Curves;
use crate::present::result::{hint, verdict};
use crate::present::speed::{self, Series};
use crate::present::styled::{Line, Tone};
use crate::scenario::Catalogue;
use crate::tui::state::{App, MeasureEntry, Pane, Scroll};

/// Below this width, the list is there only while it has the focus.
const ROOMY: u16 = 110;
const LIST_WIDTH: u16 = 30;
/// The least room for one scenario among the others of the device.
const TILE: (u16, u16) = (56, 13);
/// Laying out more rows than anyone scrolls through would slow every frame.
const MOST_ROWS: usize = 500;

pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let app = canvas.app;
    let list_width = match area.width {
        ROOMY.. => LIST_WIDTH,
        _ if app.pane() == Pane::Timed => 18,
        _ => 0,
    };
    let [list, charts] =
        Layout::horizontal([Constraint::Length(list_width), Constraint::Fill(1)]).areas(area);
    if list_width > 0 {
        draw_list(canvas, list);
    }
    match app.measure_entry() {
        Some(MeasureEntry::Scenario(name)) => draw_scenario(canvas, charts, &name),
        _ => draw_device(canvas, charts),
    }
}

fn draw_list(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let app = canvas.app;
    let (entries, measurements) = (app.measure_entries(), &app.measurements);
    let has_figures = area.width == LIST_WIDTH && measurements.has_times();
    let note = Line::of(Tone::Dim, if has_figures { "the best case of each" } else { "" });
    let inner = canvas.pane(area, Some(Pane::Timed), Line::of(Tone::Strong, "Measure"), note);
    let item = |index: usize| match &entries[index] {
        MeasureEntry::Device => Line::of(Tone::Strong, "the device"),
        MeasureEntry::Scenario(name) => {
            let is_part_of_device = Catalogue::measuring().any(|scenario| scenario.name == *name);
            let label = Line::plain(name).indented(usize::from(is_part_of_device));
            let best = app.times_of(name).first().and_then(Series::best).map(speed::figure);
            match best.filter(|_| area.width == LIST_WIDTH) {
                Some(best) => spread(label, Line::of(Tone::Dim, best), inner.width),
                None => label,
            }
        }
    };
    let first_series =
        Catalogue::measuring().map(|it| app.times_of(&it.name)).find(|it| !it.is_empty());
    let names = first_series.iter().flatten().flat_map(|series| {
        [Line::of(Tone::Accent, &series.label), Line::of(Tone::Dim, &series.device.name)]
    });
    let names = names.collect_vec();
    let spare = inner.height.saturating_sub(entries.len() as u16 + 1);
    let height = Constraint::Length(canvas.height_of(&names, inner.width).min(spare));
    let [list, below] = Layout::vertical([Constraint::Fill(1), height]).areas(inner);
    canvas.text(below, &names, &Scroll::default());
    canvas.list(list, Pane::Timed, &measurements.list, measurements.cursor, entries.len(), item);
}

/// All the measuring scenarios: side by side where they fit, and otherwise one below the other.
fn draw_device(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let app = canvas.app;
    let all = Catalogue::measuring().map(|scenario| (scenario, app.times_of(&scenario.name)));
    let all = all.collect_vec();
    let has_times = all.iter().any(|(_, series)| !series.is_empty());
    if has_times && area.width >= 2 * TILE.0 && area.height >= 3 * TILE.1 {
        let [curves, bars] = Layout::horizontal([Constraint::Fill(1); 2]).areas(area);
        let (tall, short): (Vec<_>, Vec<_>) =
            all.iter().partition(|(scenario, _)| scenario.axes.iter().any(|it| it.name == "size"));
        for (column, members) in [(curves, tall), (bars, short)] {
            // A row for each case, the heading, a note and the border.
            let heights =
                members.iter().map(|(it, _)| Constraint::Fill(it.case_count() as u16 + 4));
            for (tile, (scenario, series)) in
                Layout::vertical(heights).split(column).iter().zip(members)
            {
                let title = Line::of(Tone::Strong, &scenario.name);
                let inner = canvas.pane(*tile, None, title, Line::default());
                draw_tile(canvas, inner, series, column == curves);
            }
        }
        return;
    }
    let title = Line::of(Tone::Strong, "The device");
    let inner = canvas.pane(area, Some(Pane::Chart), title, Line::default());
    let mut lines = Vec::new();
    if !has_times {
        lines.extend([
            Line::plain("Enter measures all of this, in a few seconds."),
            Line::default(),
        ]);
    }
    for (scenario, series) in &all {
        lines.push(
            Line::of(Tone::Strong, &scenario.name)
                .and(Tone::Dim, format!("  {}", scenario.summary)),
        );
        lines.extend(details(series, inner.width));
        lines.push(Line::default());
    }
    canvas.text(inner, &lines, &app.measurements.chart);
}

fn draw_tile(canvas: &mut Canvas<'_, '_>, area: Rect, series: &[Series<'_>], as_curves: bool) {
    let Some(curves) = Curves::of(series).filter(|_| as_curves) else {
        return canvas.lines(area, details(series, area.width));
    };
    let caches = speed::caches(series);
    let [plot, below] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(caches.len() as u16)])
            .areas(area);
    curves.draw(canvas, plot);
    canvas.lines(below, caches);
}

fn draw_scenario(canvas: &mut Canvas<'_, '_>, area: Rect, name: &str) {
    let app = canvas.app;
    let scenario = app.measured_scenario(name);
    let summary = scenario.map_or("", |scenario| &scenario.summary);
    let title = Line::of(Tone::Strong, name).and(Tone::Dim, format!("  {summary}"));
    let inner = canvas.pane(area, Some(Pane::Chart), title, outdated_note(app, name));
    let series = app.times_of(name);
    if series.is_empty() {
        let advice = if app.is_running() {
            ""
        } else {
            "Enter checks each case, and times those that are right."
        };
        return canvas.text(inner, &[Line::plain(advice)], &Scroll::default());
    }
    let lines = details(&series, inner.width);
    let spare = inner.height.saturating_sub(lines.len() as u16).max(inner.height / 2);
    let curves = Curves::of(&series).filter(|_| spare >= 12);
    let plot_height = if curves.is_some() { spare } else { 0 };
    let [plot, below] =
        Layout::vertical([Constraint::Length(plot_height), Constraint::Fill(1)]).areas(inner);
    if let Some(curves) = curves {
        curves.draw(canvas, Rect { height: plot.height - 1, ..plot });
    }
    canvas.text(below, &lines, &app.measurements.chart);
}

fn outdated_note(app: &App, name: &str) -> Line {
    let is_outdated =
        app.measured_scenario(name).is_some_and(|it| app.measurements.is_outdated(it));
    Line::of(Tone::NOTABLE, if is_outdated { "saved since; Enter times it again" } else { "" })
}

/// The bars, after the reason for each of the first failures.
fn details(all: &[Series<'_>], width: u16) -> Vec<Line> {
    if all.is_empty() {
        return Vec::new();
    }
    let results = all.iter().filter(|series| !series.is_overlay).flat_map(|series| &series.results);
    let failures = results.filter(|result| result.outcome.status.is_failure());
    let reasons = failures.unique_by(|result| &result.outcome.reason).take(3).flat_map(|result| {
        let reason = verdict(&result.outcome)
            .and(Tone::Plain, format!(" {}  ", result.id))
            .and(Tone::Dim, &result.outcome.reason);
        [reason].into_iter().chain(hint(&result.outcome))
    });
    reasons.chain(speed::scenario(all, width.into(), MOST_ROWS)).collect()
}
