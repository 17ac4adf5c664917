//! The layout of the Kernel tab, and its pane of facts.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{Canvas, Corner, key_hints, spinner};
use super::{code, kernel_list};
use crate::inspect::Inspection;
use crate::present::kernel;
use crate::present::styled::{Line, Tone, paragraph};
use crate::tui::state::{App, Inspected, Pane};

/// From this width on, the facts stand beside the code. Below it, they fold into a strip above.
const WIDE: u16 = 110;
/// The same for a comparison, whose instructions are twice as wide.
const WIDE_FOR_COMPARISON: u16 = 140;
/// From this width on, the source stands beside the instructions instead of below them.
const VERY_WIDE: u16 = 170;
/// The height of the folded facts.
const STRIP_HEIGHT: u16 = 4;

pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let app = canvas.app;
    let area = app.kernel_list().map_or(area, |list| kernel_list::draw(canvas, area, list));
    let shown = app.inspector.shown.as_deref().filter(|_| app.inspected_case().is_some());
    let Some(shown) = shown else {
        let inner = canvas.pane(area, None, Line::of(Tone::Strong, "Kernel"), Line::default());
        return canvas.empty(inner, why_empty(app));
    };
    let [facts, instructions, source] = layout(app, shown, area);
    if !facts.is_empty() {
        draw_facts(canvas, facts, shown);
    }
    if !instructions.is_empty() {
        code::draw_instructions(canvas, instructions, shown);
    }
    if !source.is_empty() {
        code::draw_source(canvas, source, shown);
    }
}

fn why_empty(app: &App) -> String {
    match (app.is_animated(), app.built_file().is_some()) {
        (true, true) => format!("{} reading", spinner()),
        (true, false) => format!("{} compiling", spinner()),
        (false, true) => "Choose a kernel above.".into(),
        (false, false) => "Choose a case in the Scenarios tab: press 2.".into(),
    }
}

/// The areas of the facts, the instructions and the source. A pane that is not shown gets none.
fn layout(app: &App, shown: &Inspected, area: Rect) -> [Rect; 3] {
    let focus = app.pane();
    let is_compared = shown.pinned.is_some();
    let is_wide = area.width >= if is_compared { WIDE_FOR_COMPARISON } else { WIDE };
    if app.inspector.is_zoomed || (focus == Pane::Facts && !is_wide) {
        let panes = [Pane::Facts, Pane::Instructions, Pane::Source];
        return panes.map(|pane| if pane == focus { area } else { Rect::ZERO });
    }
    let first_of = |length| [Constraint::Length(length), Constraint::Fill(1)];
    let [facts, code] = match (is_wide, is_compared) {
        (true, true) => Layout::horizontal(first_of(60)),
        (true, false) => Layout::horizontal(first_of(if area.width >= 130 { 54 } else { 44 })),
        (false, _) => Layout::vertical(first_of(STRIP_HEIGHT)),
    }
    .areas(area);

    let has_source = focus == Pane::Source || (!is_compared && !shown.source.rows.is_empty());
    let [instructions, source] = if !has_source {
        [code, Rect::ZERO]
    } else if area.width >= VERY_WIDE && !is_compared {
        Layout::horizontal([Constraint::Fill(1); 2]).areas(code)
    } else {
        // The pane with the focus gets more, but a short source takes no more than it needs.
        let share = code.height * if focus == Pane::Source { 3 } else { 2 } / 5;
        let needed = shown.source.rows.len().min(1000) as u16 + 4;
        Layout::vertical([Constraint::Fill(1), Constraint::Length(share.min(needed))]).areas(code)
    };
    [facts, instructions, source]
}

fn draw_facts(canvas: &mut Canvas<'_, '_>, area: Rect, shown: &Inspected) {
    let (subject, case) = &shown.request.current;
    let name = shown.kernel.as_ref().map_or(&case.scenario.name, |kernel| &kernel.name);
    let others = (shown.kernel_count > 1).then(|| {
        let number = shown.request.kernel % shown.kernel_count + 1;
        key_hints([("o", &*format!("next kernel ({number} of {})", shown.kernel_count))])
    });
    let title = Line::of(Tone::Strong, name);
    let inner = canvas.pane(area, Some(Pane::Facts), title, others.unwrap_or_default());
    if area.width == canvas.frame.area().width && !canvas.app.inspector.is_zoomed {
        let is_folded = canvas.app.pane() != Pane::Facts;
        let key = if is_folded { ("←", "all the facts") } else { ("→", "the instructions") };
        canvas.corner(area, Corner::TopRight, key_hints([key]));
    } else {
        code::zoom_hint(canvas, area, Pane::Facts);
    }

    let kernels: Vec<_> = shown.pinned.iter().chain([&shown.kernel]).flatten().collect();
    if kernels.is_empty() {
        canvas.empty(inner, format!("{} on {}", case.id(), subject.label()));
    } else if area.height <= STRIP_HEIGHT && canvas.app.pane() != Pane::Facts {
        canvas.lines(inner, kernel::in_brief(&kernels));
    } else {
        // A library's kernels often differ only at the end of names that are too long for a title.
        let is_cut = name.len() > inner.width.into();
        let mut lines = Vec::from_iter(is_cut.then(|| Line::of(Tone::Dim, name)));
        lines.extend(facts(&kernels, inner));
        canvas.text(inner, &lines, &canvas.app.inspector.facts);
    }
}

/// All that is known of one kernel, or of two that are compared.
fn facts(kernels: &[&Inspection], area: Rect) -> Vec<Line> {
    let is_pair = kernels.len() > 1;
    let heading =
        |index: usize| kernel::heading(kernels[index], is_pair.then(|| kernels[1 - index]));
    let mut lines = kernel::facts(kernels);
    for (index, kernel) in kernels.iter().enumerate() {
        lines.extend([Line::default(), heading(index)]);
        lines.extend(kernel::findings(kernel));
    }
    for (index, kernel) in kernels.iter().enumerate() {
        if let Some(occupancy) = &kernel.occupancy {
            let which = if is_pair { heading(index) } else { Line::default() };
            let chart_height = if is_pair || area.height < 36 { 4 } else { 8 };
            lines.extend([Line::default(), Line::of(Tone::Strong, "Occupancy  ").join(which)]);
            lines.extend(kernel::occupancy(occupancy));
            lines.extend(kernel::chart(occupancy, area.width.into(), chart_height));
        }
        lines.extend(paragraph(Tone::Dim, &kernel.log));
    }
    lines
        .extend(kernels.last().into_iter().flat_map(|it| [Line::default(), kernel::arguments(it)]));
    lines
}
