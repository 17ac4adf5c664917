//! The kernel inspector.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{Canvas, spinner};
use super::kernel_list;
use crate::compile::BuildError;
use crate::inspect::{Change, Inspection};
use crate::present::styled::{Line, Tone, paragraph};
use crate::present::{highlight, kernel};
use crate::text;
use crate::tui::state::{Inspected, Pane, Scroll};

pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let app = canvas.app;
    let area = app.kernel_list().map_or(area, |list| kernel_list::draw(canvas, area, list));
    let shown = app.inspector.shown.as_deref().filter(|_| app.inspected_case().is_some());
    let Some(shown) = shown else {
        let inner = canvas.pane(area, None, Line::of(Tone::Strong, "Kernel"), Line::default());
        return canvas.empty(
            inner,
            if app.is_animated() {
                let work = if app.built_file().is_some() { "reading" } else { "compiling" };
                format!("{} {work}", spinner())
            } else if app.built_file().is_some() {
                "Choose a kernel above.".into()
            } else {
                "Choose a case under 2 Scenarios.".into()
            },
        );
    };
    // Side panes fold away until they have the focus: first the source, then the facts.
    let (focus, is_compared) = (app.pane(), shown.pinned.is_some());
    let facts = match area.width {
        _ if is_compared && area.width < 140 && focus != Pane::Facts => 0,
        _ if is_compared => 60.min(area.width * 3 / 4),
        120.. => 54,
        width => width / 2,
    };
    let has_room = area.width >= 170 && !is_compared;
    let (code, source) = match focus {
        Pane::Source => (0, 1),
        _ if has_room && !shown.source.is_empty() => (1, 1),
        _ => (1, 0),
    };
    let widths = if app.inspector.is_zoomed {
        [Pane::Facts, Pane::Instructions, Pane::Source]
            .map(|pane| Constraint::Fill((pane == focus).into()))
    } else {
        [Constraint::Length(facts), Constraint::Fill(code), Constraint::Fill(source)]
    };
    let [facts, code, source] = Layout::horizontal(widths).areas(area);
    type Draw = fn(&mut Canvas<'_, '_>, Rect, &Inspected);
    let panes: [(Rect, Draw); 3] =
        [(facts, draw_facts), (code, draw_instructions), (source, draw_source)];
    panes
        .into_iter()
        .filter(|(area, _)| area.width > 4)
        .for_each(|(area, draw)| draw(canvas, area, shown));
}

fn draw_facts(canvas: &mut Canvas<'_, '_>, area: Rect, shown: &Inspected) {
    let (inspector, (subject, case)) = (&canvas.app.inspector, &shown.wanted.current);
    let title = Line::of(
        Tone::Strong,
        shown.kernel.as_ref().map_or(&case.scenario.name, |kernel| &kernel.name),
    );
    let others = if shown.kernel_count > 1 {
        format!(
            "{} of {} · o next",
            shown.wanted.kernel % shown.kernel_count + 1,
            shown.kernel_count
        )
    } else {
        String::new()
    };
    let inner = canvas.pane(area, Some(Pane::Facts), title, Line::of(Tone::Dim, others));
    let kernels: Vec<_> = shown.pinned.iter().chain([&shown.kernel]).flatten().collect();
    let Some(last) = kernels.last() else {
        return canvas.empty(inner, format!("{} on {}", case.id(), subject.label()));
    };

    // A library's kernels often differ only at the end of names that are too long for a title.
    let is_cut = case.scenario.bare_binary().is_some() && last.name.len() > inner.width.into();
    let mut lines = Vec::from_iter(is_cut.then(|| Line::of(Tone::Dim, &last.name)));
    lines.extend(kernel::facts(&kernels));
    for kernel in &kernels {
        lines.extend([Line::default(), heading(kernel, shown)]);
        lines.extend(kernel::findings(kernel));
    }
    for kernel in &kernels {
        if let Some(occupancy) = &kernel.occupancy {
            let which = if kernels.len() > 1 { heading(kernel, shown) } else { Line::default() };
            lines.extend([Line::default(), Line::of(Tone::Strong, "Occupancy  ").join(which)]);
            lines.extend(kernel::occupancy(occupancy));
            lines.extend(kernel::chart(
                occupancy,
                inner.width.into(),
                if kernels.len() > 1 || inner.height < 36 { 4 } else { 8 },
            ));
        }
        lines.extend(paragraph(Tone::Dim, &kernel.log));
    }
    lines.extend([Line::default(), kernel::arguments(last)]);
    canvas.text(inner, &lines, &inspector.facts);
}

/// The target, and in a comparison of two cases also what tells them apart.
fn heading(kernel: &Inspection, shown: &Inspected) -> Line {
    let others: Vec<_> = shown
        .pair()
        .into_iter()
        .flat_map(|(a, b)| [a, b])
        .filter(|other| other.case != kernel.case)
        .flat_map(|other| other.case.split('/'))
        .collect();
    let own = kernel
        .case
        .split('/')
        .skip(usize::from(others.is_empty()))
        .filter(|part| !others.contains(part));
    let own = own.filter(|_| shown.pinned.is_none() || !others.is_empty());
    Line::of(Tone::Accent, &kernel.label).and(Tone::Dim, format!("  {}", itertools::join(own, " ")))
}

fn draw_instructions(canvas: &mut Canvas<'_, '_>, area: Rect, shown: &Inspected) {
    let inspector = &canvas.app.inspector;
    let busy = if inspector.is_waiting { format!(" {}", spinner()) } else { String::new() };
    let title = Line::of(Tone::Strong, "Instructions")
        .and(Tone::Dim, format!("  {}", shown.wanted.current.0.label()))
        .and(Tone::Accent, busy);
    let count = match (shown.pair(), &shown.kernel) {
        (Some(_), _) => format!(
            "{} of {} differ",
            shown.changes.iter().filter(|it| matches!(it, Change::Different(..))).count(),
            text::count(shown.changes.len(), "line")
        ),
        (None, Ok(kernel)) => text::count(kernel.instructions.len(), "line"),
        (None, Err(_)) => String::new(),
    };
    let inner =
        canvas.pane(area, Some(Pane::Instructions), title, note(canvas, Pane::Instructions, count));
    let scroll = &inspector.instructions;
    match (&shown.pinned, &shown.kernel) {
        (_, Err(error)) | (Some(Err(error)), _) => canvas.text(inner, &failure(error), scroll),
        (_, Ok(kernel)) if kernel.instructions.is_empty() => canvas.empty(inner, "There are no instructions to show for this. Press t to compile for a GPU, such as gfx90a."),
        (None, Ok(kernel)) => numbered(canvas, inner, Pane::Instructions, scroll, kernel.instructions.len(), |row| highlight::instruction(&kernel.instructions[row])),
        (Some(Ok(old)), Ok(new)) => {
            let [header, body] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(inner);
            let gutter = gutter(shown.changes.len());
            let width = usize::from(inner.width).saturating_sub(gutter + 3) / 2;
            canvas.line(header, heading(old, shown).fitted(width).indented(gutter).and(Tone::Plain, "   ").join(heading(new, shown)));
            numbered(canvas, body, Pane::Instructions, scroll, shown.changes.len(), |row| kernel::change(shown.changes[row], &old.instructions, &new.instructions, width));
        }
    }
}

fn failure(error: &BuildError) -> Vec<Line> {
    let tone =
        if matches!(error, BuildError::Unsupported { .. }) { Tone::NOTABLE } else { Tone::BAD };
    [Line::of(tone, error), Line::default()]
        .into_iter()
        .chain(paragraph(Tone::Plain, error.log()))
        .collect()
}

fn draw_source(canvas: &mut Canvas<'_, '_>, area: Rect, shown: &Inspected) {
    let file = shown
        .wanted
        .current
        .1
        .scenario
        .code_path
        .as_deref()
        .and_then(|path| path.file_name())
        .unwrap_or_default();
    let title = Line::of(Tone::Strong, "Source").and(Tone::Dim, format!("  {}", file.display()));
    let inner =
        canvas.pane(area, Some(Pane::Source), title, note(canvas, Pane::Source, String::new()));
    if shown.source.is_empty() {
        return canvas.empty(inner, "There is no source.");
    }
    numbered(
        canvas,
        inner,
        Pane::Source,
        &canvas.app.inspector.source,
        shown.source.len(),
        |row| shown.source[row].clone(),
    );
}

fn note(canvas: &Canvas<'_, '_>, pane: Pane, otherwise: String) -> Line {
    let inspector = &canvas.app.inspector;
    if inspector.found.as_ref().is_some_and(|(searched, _)| *searched == pane) {
        Line::of(Tone::Accent, format!("/{}", inspector.search.text()))
            .and(Tone::Dim, format!(" {}", inspector.matches()))
    } else {
        Line::of(Tone::Dim, otherwise)
    }
}

fn gutter(len: usize) -> usize {
    len.max(1).ilog10() as usize + 3
}

/// Numbered lines, with the matches of a search marked. Only those in view are made.
fn numbered(
    canvas: &mut Canvas<'_, '_>,
    area: Rect,
    pane: Pane,
    scroll: &Scroll,
    len: usize,
    line: impl Fn(usize) -> Line,
) {
    let inspector = &canvas.app.inspector;
    let matches = inspector
        .found
        .as_ref()
        .filter(|(searched, _)| *searched == pane)
        .map_or(&[][..], |(_, rows)| rows);
    let window = scroll.window(len, area.height.into());
    canvas.scrollbar(area, &window, len);
    for (area, row) in area.rows().zip(window) {
        let found = matches.binary_search(&row).ok();
        let number = Line::of(Tone::Dim, format!("{:>1$}", row + 1, gutter(len) - 2))
            .and(Tone::Accent, if found.is_some() { "▌ " } else { "  " });
        canvas.line(area, number.join(line(row)));
        if found == Some(inspector.found_index) {
            canvas.cursor(area, canvas.app.pane(), Tone::NOTABLE);
        }
    }
}
