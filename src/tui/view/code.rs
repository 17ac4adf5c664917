//! The Kernel tab's two panes of code: the instructions, and the source that they came from.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{Canvas, Corner, key_hints, spinner};
use crate::compile::BuildError;
use crate::inspect::{Change, Inspection};
use crate::present::styled::{Line, Tone, paragraph};
use crate::present::{highlight, kernel};
use crate::text;
use crate::tui::state::{Inspected, MouseTarget, Pane};

/// One line of code, before it is wrapped.
struct CodeRow {
    number: Line,
    /// Whether it is the source line under the cursor, or one of that line's instructions.
    is_linked: bool,
    text: Line,
}

pub fn draw_instructions(canvas: &mut Canvas<'_, '_>, area: Rect, shown: &Inspected) {
    let inspector = &canvas.app.inspector;
    let busy = if inspector.is_waiting { format!(" {}", spinner()) } else { String::new() };
    let title = Line::of(Tone::Strong, "Instructions")
        .and(Tone::Dim, format!("  {}", shown.request.current.0.label()))
        .and(Tone::Accent, busy);
    let inner =
        draw_frame(canvas, area, Pane::Instructions, title, instructions_note(canvas, shown));
    if shown.source.is_linked() {
        canvas.corner(area, Corner::BottomLeft, Line::of(Tone::Dim, "numbered by source line"));
    }
    match (&shown.pinned, &shown.kernel) {
        (_, Err(error)) | (Some(Err(error)), _) => {
            canvas.text(inner, &failure(error), &inspector.instructions.scroll);
        }
        (_, Ok(kernel)) if kernel.instructions.is_empty() => canvas.empty(
            inner,
            "There are no instructions to show for this. Press t to compile for a GPU, such as gfx90a.",
        ),
        (None, Ok(kernel)) => draw_listing(canvas, inner, shown, kernel),
        (Some(Ok(old)), Ok(new)) => draw_comparison(canvas, inner, shown, old, new),
    }
}

fn instructions_note(canvas: &Canvas<'_, '_>, shown: &Inspected) -> String {
    let lines = text::count(shown.len(Pane::Instructions), "line");
    let cursor = canvas.app.inspector.instructions.cursor;
    let location = shown.source.row_of(cursor).and_then(|row| shown.source.location(row));
    if shown.pair().is_some() {
        let differing = shown.changes.iter().filter(|it| matches!(it, Change::Different(..)));
        format!("{} of {lines} differ", differing.count())
    } else if shown.len(Pane::Instructions) == 0 {
        String::new()
    } else {
        let origin = location.map(|(file, line)| format!("{file}:{line} · "));
        format!("{}{} of {lines}", origin.unwrap_or_default(), cursor + 1)
    }
}

/// Where there is source, the number beside an instruction is that of its source line.
fn draw_listing(canvas: &mut Canvas<'_, '_>, area: Rect, shown: &Inspected, kernel: &Inspection) {
    let source = &shown.source;
    let has_source = !source.rows.is_empty();
    let linked = canvas.app.inspector.linked_row(canvas.app.pane());
    let len = kernel.instructions.len();
    let digits = digits(if has_source { source.rows.len() } else { len });
    draw_rows(canvas, area, Pane::Instructions, len, digits, |index| {
        let row = source.row_of(index);
        let line = row.and_then(|row| source.location(row)).map(|(_, line)| line as usize);
        let number = if has_source { line } else { Some(index + 1) };
        CodeRow {
            number: Line::of(Tone::Dim, number.map(|it| it.to_string()).unwrap_or_default()),
            is_linked: row.is_some() && row == linked,
            text: highlight::instruction(&kernel.instructions[index]),
        }
    });
}

fn draw_comparison(
    canvas: &mut Canvas<'_, '_>,
    area: Rect,
    shown: &Inspected,
    old: &Inspection,
    new: &Inspection,
) {
    let [header, body] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
    let digits = digits(shown.changes.len());
    let room = usize::from(area.width).saturating_sub(digits + 2);
    let width = room.saturating_sub(3) / 2;
    let left = kernel::heading(old, Some(new)).fitted(width).padded(width + 3);
    canvas.line(header, left.join(kernel::heading(new, Some(old))).indented(digits + 2));
    draw_rows(canvas, body, Pane::Instructions, shown.changes.len(), digits, |index| {
        let change =
            kernel::change(shown.changes[index], &old.instructions, &new.instructions, width);
        CodeRow {
            number: Line::of(Tone::Dim, index + 1),
            is_linked: false,
            text: change.clipped(room),
        }
    });
}

fn failure(error: &BuildError) -> Vec<Line> {
    let tone =
        if matches!(error, BuildError::Unsupported { .. }) { Tone::NOTABLE } else { Tone::BAD };
    [Line::of(tone, error), Line::default()]
        .into_iter()
        .chain(paragraph(Tone::Plain, error.log()))
        .collect()
}

pub fn draw_source(canvas: &mut Canvas<'_, '_>, area: Rect, shown: &Inspected) {
    let app = canvas.app;
    let source = &shown.source;
    let cursor = app.inspector.source.cursor;
    let file = source.location(cursor).map(|(file, _)| format!("  {file}")).unwrap_or_default();
    let title = Line::of(Tone::Strong, "Source").and(Tone::Dim, file);
    let note = match source.rows.get(cursor).and_then(|row| Some((row.line?.line, row))) {
        _ if app.inspector.is_linking => format!("{} finding each instruction's line", spinner()),
        Some((line, row)) if source.is_linked() => {
            format!("line {line} has {}", text::count(row.instructions.len(), "instruction"))
        }
        _ => String::new(),
    };
    let inner = draw_frame(canvas, area, Pane::Source, title, note);
    if source.is_linked() {
        canvas.corner(area, Corner::BottomLeft, key_hints([("Enter", "its next instruction")]));
    }
    if source.rows.is_empty() {
        return canvas.empty(inner, "There is no source.");
    }
    let linked = app.inspector.linked_row(app.pane());
    draw_rows(canvas, inner, Pane::Source, source.rows.len(), digits(source.rows.len()), |index| {
        let row = &source.rows[index];
        let tone = if row.instructions.is_empty() { Tone::Dim } else { Tone::Strong };
        CodeRow {
            number: Line::of(tone, row.line.map(|it| it.line.to_string()).unwrap_or_default()),
            is_linked: Some(index) == linked && !row.instructions.is_empty(),
            text: row.text.clone(),
        }
    });
}

/// A pane whose foot has the search, if it is the pane that was searched, or else `note`.
fn draw_frame(
    canvas: &mut Canvas<'_, '_>,
    area: Rect,
    pane: Pane,
    title: Line,
    note: String,
) -> Rect {
    let inspector = &canvas.app.inspector;
    let note = if inspector.found.as_ref().is_some_and(|(searched, _)| *searched == pane) {
        Line::of(Tone::Accent, format!("/{}", inspector.search.text()))
            .and(Tone::Dim, format!(" {}", inspector.matches()))
    } else {
        Line::of(Tone::Dim, note)
    };
    let inner = canvas.pane(area, Some(pane), title, note);
    zoom_hint(canvas, area, pane);
    inner
}

/// Offers `z` on the pane that has the focus.
pub fn zoom_hint(canvas: &mut Canvas<'_, '_>, area: Rect, pane: Pane) {
    if canvas.app.pane() == pane {
        let action = if canvas.app.inspector.is_zoomed { "show all panes" } else { "zoom" };
        canvas.corner(area, Corner::TopRight, key_hints([("z", action)]));
    }
}

fn digits(number: usize) -> usize {
    number.max(1).ilog10() as usize + 1
}

/// Numbered rows with a cursor, wrapped so that nothing is cut. Only those in view are made.
fn draw_rows(
    canvas: &mut Canvas<'_, '_>,
    area: Rect,
    pane: Pane,
    len: usize,
    digits: usize,
    row: impl Fn(usize) -> CodeRow,
) {
    let inspector = &canvas.app.inspector;
    let state = if pane == Pane::Source { &inspector.source } else { &inspector.instructions };
    let found = inspector.found.as_ref().filter(|(searched, _)| *searched == pane);
    let matches = found.map_or(&[][..], |(_, rows)| rows);
    let height = usize::from(area.height);
    let room = usize::from(area.width).saturating_sub(digits + 2);
    let wrap = |text: Line| text.clipped(room * height).wrapped(room, 2);

    // Wrapped rows above the cursor can push it out of view, so the view may have to start later.
    let cursor = state.cursor.min(len - 1);
    let start = state.scroll.follow(cursor, len, height).start;
    let mut used = 0;
    let fits = |index: &usize| {
        used += wrap(row(*index).text).len();
        used <= height
    };
    let earliest = (start..=cursor).rev().take_while(fits).last().unwrap_or(cursor);
    let start = state.scroll.keep_within(earliest..=cursor);

    let mut areas = area.rows().peekable();
    let mut end = start;
    while end < len && areas.peek().is_some() {
        let CodeRow { number, is_linked, text } = row(end);
        let padding = digits.saturating_sub(number.width());
        let mut number =
            if is_linked { number.toned(Tone::Accent) } else { number }.indented(padding);
        let mark = match (is_linked, matches.binary_search(&end).is_ok()) {
            (_, true) => Line::of(Tone::NOTABLE, "* "),
            (true, false) => Line::of(Tone::Accent, "▌ "),
            (false, false) => Line::plain("  "),
        };
        for (index, (part, area)) in wrap(text).into_iter().zip(&mut areas).enumerate() {
            canvas.line(
                area,
                std::mem::take(&mut number).padded(digits).join(mark.clone()).join(part),
            );
            canvas.hit(area, MouseTarget::Item(pane, end));
            if end == cursor && (index == 0 || canvas.app.pane() == pane) {
                canvas.cursor(area, pane, Tone::Accent);
            }
        }
        end += 1;
    }
    canvas.scrollbar(area, &(start..end), len);
}
