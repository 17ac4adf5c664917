//! The tabs above, and the progress, keys and prompt below.

use ratatui::layout::Rect;
use strum::VariantArray;

use super::canvas::{Canvas, key_hints, spinner, spread};
use crate::execute::Status;
use crate::present::result;
use crate::present::styled::{Line, Tone};
use crate::report::Tally;
use crate::text;
use crate::tui::keys::{self, Command};
use crate::tui::state::{App, Mode, MouseTarget, Pane, Prompt, Scroll, Tab};

pub fn header(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let app = canvas.app;
    let (mut line, mut current) = (Line::of(Tone::Strong, " hipscope "), area);
    for (tab, number) in Tab::VARIANTS.iter().zip(1..) {
        let label = Line::of(
            if *tab == app.tab { Tone::Accent } else { Tone::Dim },
            if area.width >= 70 || *tab == app.tab {
                format!(" {number} {tab} ")
            } else {
                format!(" {number} ")
            },
        );
        let place = Rect { x: area.x + line.width() as u16, width: label.width() as u16, ..area }
            .intersection(area);
        canvas.hit(place, MouseTarget::Tab(*tab));
        current = if *tab == app.tab { place } else { current };
        line = line.join(label);
    }
    let room = usize::from(area.width).saturating_sub(line.width() + 2);
    let devices = in_use(app, room);
    let width = devices.width().min(room);
    canvas.line(area, spread(line, devices.fitted(width).padded(width + 1), area.width));
    canvas.highlight(current, Tone::Accent);
}

fn in_use(app: &App, room: usize) -> Line {
    let device_list = &app.device_list;
    let devices: Vec<_> =
        app.own_devices().into_iter().map(|place| &device_list.members[place].info).collect();
    let warning = if device_list.why_no_gpu().is_empty() {
        Line::default()
    } else {
        Line::of(Tone::NOTABLE, if room >= 30 { "no GPU found  " } else { "no GPU " })
    };
    let room = room.saturating_sub(warning.width());
    warning.join(match devices[..] {
        [] if device_list.is_searching() => {
            Line::of(Tone::Dim, format!("{} finding devices", spinner()))
        }
        [] => Line::of(Tone::NOTABLE, "no device in use"),
        [device] => {
            let headline = Some(device.headline())
                .filter(|headline| format!("{} {headline}", device.id).chars().count() <= room)
                .unwrap_or_else(|| device.arch.clone());
            let id = Line::of(Tone::Accent, device.id);
            Some(id.clone().and(Tone::Plain, format!(" {headline}")))
                .filter(|it| it.width() <= room)
                .unwrap_or(id)
        }
        _ => {
            let count = Line::of(Tone::Accent, text::count(devices.len(), "device"));
            let archs = itertools::join(devices.iter().map(|it| &it.arch), " · ");
            let named = count.clone().and(Tone::Plain, format!(" {archs}"));
            if named.width() <= room { named } else { count }
        }
    })
}

/// A notice is shown whole, since it may be a command to copy by hand.
pub fn footer_height(app: &App, width: u16) -> u16 {
    app.notice.as_ref().map_or(1, |notice| {
        if notice.width() + 2 <= width.into() {
            1
        } else {
            (notice.width() / usize::from(width) + 2).min(4) as u16
        }
    })
}

pub fn footer(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let (app, area) = (canvas.app, area.inner(ratatui::layout::Margin::new(1, 0)));
    match (&app.mode, &app.notice) {
        (Mode::Typing(kind, input), _) => {
            let (label, advice) = prompt(app, *kind);
            let label = Line::of(Tone::Accent, label);
            let scroll =
                input.visual_scroll(usize::from(area.width).saturating_sub(label.width() + 1));
            let caret = label.width() + input.visual_cursor().saturating_sub(scroll);
            let typed: String = input.value().chars().skip(scroll).collect();
            canvas.line(area, label.and(Tone::Plain, typed).and(Tone::Dim, format!("   {advice}")));
            canvas.frame.set_cursor_position((area.x + caret as u16, area.y));
        }
        (_, Some(notice)) => canvas.text(area, std::slice::from_ref(notice), &Scroll::default()),
        (_, None) => {
            let progress = progress(app, area.width);
            let hints = hints(app, usize::from(area.width).saturating_sub(progress.width() + 2));
            canvas.line(area, spread(progress, hints, area.width));
        }
    }
}

fn prompt(app: &App, kind: Prompt) -> (&'static str, String) {
    match kind {
        Prompt::Filter if app.tab == Tab::Scenarios && app.filter_text().is_empty() => {
            ("/", format!("{}; type a part of an id, or a status such as quirk", found(app)))
        }
        Prompt::ReportName => ("save the report as ", "end it in .md for Markdown".into()),
        Prompt::ReproducerName => ("save the reproducer as ", "a plain HIP program".into()),
        Prompt::Filter => ("/", found(app)),
        Prompt::Value => {
            let names =
                app.scenarios.sheet().map(|sheet| sheet.scenario.settable()).unwrap_or_default();
            let advice = match names[..] {
                [] => "this scenario has no axis to set; E edits it".into(),
                _ => format!("NAME=VALUE for {}", names.join(", ")),
            };
            ("try ", advice)
        }
        Prompt::Repeats => ("runs: ", "how many times to run it".into()),
        Prompt::Target => ("target: ", "such as gfx90a, gfx1100 or sm_90".into()),
        Prompt::ScenarioName => ("scenario's name: ", "Enter writes NAME.toml and runs it".into()),
        Prompt::CopyName => ("built in; edit a copy named ", "Enter copies, Esc does not".into()),
    }
}

/// How much the filter lets through.
pub fn found(app: &App) -> String {
    match app.tab {
        Tab::Devices => format!("{} found", app.device_list.rows.len()),
        Tab::Scenarios => text::count(app.scenarios.listed_count(), "case"),
        Tab::History | Tab::Measure => String::new(),
        Tab::Kernel if app.pane() == Pane::Kernels => {
            text::count(app.kernel_list().map_or(0, |list| list.rows.len()), "kernel")
        }
        Tab::Kernel => app.inspector.matches(),
    }
}

fn progress(app: &App, width: u16) -> Line {
    const BAR: usize = 16;
    let runs = &app.runs;
    let done = runs.tally.total().min(runs.total);
    match runs.took {
        _ if !runs.waiting.is_empty() => {
            Line::of(Tone::Accent, format!("{} waiting for devices", spinner()))
        }
        _ if runs.is_active() => {
            let filled = done * BAR / runs.total.max(1);
            let tone = if runs.tally.failures() > 0 { Tone::BAD } else { Tone::Accent };
            Line::of(tone, "█".repeat(filled))
                .and(Tone::Dim, "░".repeat(BAR - filled))
                .and(Tone::Plain, format!(" {done}/{}", runs.total))
        }
        Some(took) if done > 0 => Line::of(Tone::Dim, format!("run {}:", runs.count))
            .join(tally(&runs.tally, width))
            .and(Tone::Dim, format!(" in {}", text::duration(took))),
        _ => Line::default(),
    }
}

/// In words if they leave room for the keys.
fn tally(tally: &Tally, width: u16) -> Line {
    Some(result::tally(tally).indented(1))
        .filter(|words| words.width() + 65 <= width.into())
        .unwrap_or_else(|| result::counts(tally, usize::MAX))
}

/// As many of the keys that apply now as fit. `?` is always among them.
fn hints(app: &App, width: usize) -> Line {
    let applies = |command| match command {
        Command::Cancel => app.is_running(),
        Command::NextProblem => {
            app.scenarios.tally().counts().any(|(it, _)| it == Status::Quirk || it.is_failure())
        }
        Command::Rerun => app.tab == Tab::Scenarios,
        _ => true,
    };
    let bindings = keys::bindings(app.tab)
        .filter(|binding| !binding.short.is_empty() && applies(binding.command));
    let mut hints: Vec<_> =
        bindings.map(|it| (it.command, key_hints([(it.keys[0], it.short)]).indented(2))).collect();
    while hints.iter().map(|(_, hint)| hint.width()).sum::<usize>() > width {
        let Some(last) = hints.iter().rposition(|(command, _)| *command != Command::Help) else {
            break;
        };
        hints.remove(last);
    }
    hints.into_iter().fold(Line::default(), |line, (_, hint)| line.join(hint))
}

/// The filter and how much it lets through, for a pane's foot.
pub fn filter_note(app: &App) -> Line {
    match app.filter_text() {
        "" => Line::default(),
        text => {
            Line::of(Tone::Accent, format!("/{text}")).and(Tone::Dim, format!(" {}", found(app)))
        }
    }
}

/// All that narrows the listed cases or changes what runs, for the foot of the pane that has them.
pub fn narrowing_note(app: &App) -> Line {
    let scenarios = &app.scenarios;
    let marks: usize = scenarios.sheets.iter().map(|sheet| sheet.marks).sum();
    let is_on_disk = scenarios.sheet().is_some_and(|sheet| sheet.scenario.origin.is_on_disk());
    let notes = [
        (app.runs.is_paused && is_on_disk)
            .then(|| Line::of(Tone::NOTABLE, "rerun on save is paused")),
        (marks > 0).then(|| Line::of(Tone::Accent, format!("{marks} marked"))),
        scenarios.failures_only.then(|| Line::of(Tone::BAD, "failures only")),
        Some(filter_note(app)).filter(|note| note.width() > 0),
    ];
    Line::separated(notes.into_iter().flatten(), " · ")
}
