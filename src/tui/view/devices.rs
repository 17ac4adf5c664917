//! The devices and their properties.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{Canvas, spinner};
use super::chrome;
use crate::present::device::Row;
use crate::present::health;
use crate::present::styled::{Line, Tone, table};
use crate::text;
use crate::tui::state::{DeviceList, MouseTarget, Pane, Scroll};

const MAX_NAME_WIDTH: usize = 38;
/// From this width on, each property has its explanation beside it.
const ROOMY: u16 = 100;
/// From this width on, the list of devices shows their sensors and links.
const WIDE: u16 = 130;

pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let device_list = &canvas.app.device_list;
    let why = device_list.why_no_gpu();
    let why_height = if why.is_empty() {
        0
    } else {
        (canvas.height_of(&why, area.width - 4) + 2).min(area.height / 2)
    };
    let list_height =
        ((device_list.members.len() + usize::from(device_list.is_searching())) as u16 + 2)
            .min(area.height / 3);
    let [list, reasons, properties] = Layout::vertical([
        Constraint::Length(list_height),
        Constraint::Length(why_height),
        Constraint::Fill(1),
    ])
    .areas(area);
    draw_list(canvas, list, device_list);
    if !why.is_empty() {
        let inner = canvas.pane(
            reasons,
            None,
            Line::of(Tone::NOTABLE, "No GPU was found"),
            Line::of(Tone::Dim, "kernels run on the CPU instead"),
        );
        canvas.text(inner, &why, &Scroll::default());
    }
    draw_properties(canvas, properties, device_list);
}

fn draw_list(canvas: &mut Canvas<'_, '_>, area: Rect, device_list: &DeviceList) {
    let inner = canvas.pane(
        area,
        Some(Pane::Devices),
        Line::of(Tone::Strong, "Devices"),
        Line::of(Tone::Dim, "● in use"),
    );
    let listed = device_list.listed();
    let row = |place: &usize| {
        let (member, info) = (&device_list.members[*place], &device_list.members[*place].info);
        let mark =
            if member.in_use { Line::of(Tone::Accent, "●") } else { Line::of(Tone::Dim, "○") };
        let pin = if device_list.pinned == Some(*place) { " pinned" } else { "" };
        let runtime = info
            .runtime
            .as_ref()
            .map(|runtime| format!("{} {}", info.backend.title(), runtime.version))
            .unwrap_or_default();
        let free = member.health.as_ref().and_then(|health| health.free_memory);
        let memory = memory(free, info.number("total_memory"), inner.width >= ROOMY);
        let cells = [
            mark.and(Tone::Strong, format!(" {}", member.name())).and(Tone::NOTABLE, pin),
            Line::plain(&info.name),
            Line::plain(&info.arch),
        ];
        cells
            .into_iter()
            .chain((inner.width >= ROOMY).then(|| Line::of(Tone::Dim, runtime)))
            .chain([memory])
            .chain(
                member
                    .health
                    .as_deref()
                    .map(health::glance)
                    .filter(|it| it.width() > 0 && inner.width >= WIDE),
            )
            .collect()
    };
    let mut lines = table(listed.iter().map(row).collect());
    lines.extend(
        device_list
            .is_searching()
            .then(|| Line::of(Tone::Dim, format!("{} looking for GPUs", spinner()))),
    );
    let cursor = listed.iter().position(|place| *place == device_list.cursor).unwrap_or(0);
    canvas.list(inner, Pane::Devices, &device_list.list, cursor, lines.len(), |index| {
        lines[index].clone()
    });
}

fn memory(free: Option<u64>, total: Option<u64>, with_bar: bool) -> Line {
    const BAR: u64 = 12;
    let Some((free, total)) = free.zip(total) else {
        return Line::of(Tone::Dim, total.map(text::size).unwrap_or_default());
    };
    let used = (total.saturating_sub(free) * BAR).div_ceil(total.max(1));
    let bar = Line::of(Tone::Accent, "━".repeat(used as usize))
        .and(Tone::Dim, format!("{} ", "─".repeat((BAR - used) as usize)));
    let free = Line::plain(format!("{} free", text::size(free)));
    if with_bar {
        bar.join(free).and(Tone::Dim, format!(" of {}", text::size(total)))
    } else {
        free
    }
}

fn draw_properties(canvas: &mut Canvas<'_, '_>, area: Rect, device_list: &DeviceList) {
    let id =
        device_list.members.get(device_list.cursor).map(|member| member.name()).unwrap_or_default();
    let title = match device_list.baseline() {
        Some(other) => format!("What differs: {id}, then {}", other.name()),
        None => format!("Properties of {id}"),
    };
    // In a small window, these are too far down the list to be seen.
    let member =
        device_list.members.get(device_list.cursor).filter(|_| device_list.baseline().is_none());
    let summary = member.and_then(|member| {
        let (backend, version) =
            (member.info.backend.title(), &member.info.runtime.as_ref()?.version);
        Some(format!(
            "  {backend} {version}, {}",
            text::count(member.quirks().len(), "known quirk")
        ))
    });
    let inner = canvas.pane(
        area,
        Some(Pane::Properties),
        Line::of(Tone::Strong, title).and(Tone::Dim, summary.unwrap_or_default()),
        chrome::filter_note(canvas.app),
    );
    let Some((current, _)) = device_list.rows.get(device_list.row) else {
        return canvas.empty(
            inner,
            if device_list.filter.is_empty() {
                "Nothing to show yet."
            } else {
                "No property matches the filter. Esc clears it."
            },
        );
    };
    let explanation = explanation(current, inner.width);
    let about_height = if inner.height >= 7 {
        canvas.height_of(&explanation, inner.width).clamp(3, inner.height / 2)
    } else {
        0
    };
    let [list, about] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(about_height)]).areas(inner);

    // A heading, which is no item, stands before each group.
    let starts_group = |index: usize| {
        index == 0 || device_list.rows[index - 1].0.group != device_list.rows[index].0.group
    };
    let lines: Vec<_> = (0..device_list.rows.len())
        .flat_map(|index| {
            starts_group(index).then_some((index, true)).into_iter().chain([(index, false)])
        })
        .collect();
    let cursor = lines.iter().position(|line| *line == (device_list.row, false)).unwrap_or(0);
    let window = device_list.table.follow(cursor, lines.len(), list.height.into());
    canvas.scrollbar(list, &window, lines.len());
    for (area, &(index, is_heading)) in list.rows().zip(&lines[window]) {
        let (row, other) = &device_list.rows[index];
        if is_heading {
            canvas.line(area, Line::of(Tone::Accent, row.group));
            continue;
        }
        let group = device_list.rows.iter().map(|(it, _)| it).filter(|it| it.group == row.group);
        canvas.line(area, property_line(row, other.as_deref(), group, area.width));
        canvas.hit(area, MouseTarget::Item(Pane::Properties, index));
        if index == device_list.row {
            canvas.cursor(area, Pane::Properties, Tone::Accent);
        }
    }
    canvas.text(about, &explanation, &Scroll::default());
}

/// `other` is the value of the pinned device, if there is a comparison. The columns are as wide as
/// the row's group needs.
fn property_line<'a>(
    row: &Row,
    other: Option<&str>,
    group: impl Iterator<Item = &'a Row> + Clone,
    width: u16,
) -> Line {
    let name = |width: usize| Line::plain(&row.name).indented(2).fitted(width - 1).padded(width);
    let value = Line::of(if row.is_quirk() { Tone::Plain } else { Tone::Strong }, &row.value);
    if let Some(other) = other {
        let half = (usize::from(width).saturating_sub(MAX_NAME_WIDTH) / 2).min(40);
        let values = value.fitted(half.saturating_sub(1)).and(Tone::NOTABLE, format!(" {other}"));
        return name(MAX_NAME_WIDTH).join(values);
    }
    let longest_name = group.clone().map(|it| it.name.len()).max().unwrap_or(0);
    let name = name((longest_name + 4).min(MAX_NAME_WIDTH));
    if row.note.is_none() && (width < ROOMY || !row.has_room_for_remark()) {
        return name.join(value);
    }
    let values = group.filter(|it| it.has_room_for_remark() && width >= ROOMY);
    let value_width = values.map(|it| it.value.chars().count()).max().unwrap_or(0);
    name.join(value.padded(value_width)).and(Tone::Plain, "  ").join(row.remark())
}

fn explanation(current: &Row, width: u16) -> Vec<Line> {
    let exact = if current.exact == current.value {
        String::new()
    } else {
        format!(" = {}", current.exact)
    };
    let note = current.note.iter().map(|(note, source)| {
        Line::of(Tone::NOTABLE, format!("warning: {note}")).and(Tone::Dim, format!("  {source}"))
    });
    let rule = Line::of(Tone::Dim, "─".repeat(width.into()));
    let explanation = Line::of(Tone::Strong, format!("{}{exact}  ", current.name))
        .and(Tone::Plain, current.about);
    [rule, explanation].into_iter().chain(note).collect()
}
