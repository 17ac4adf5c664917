//! The few shapes that all views are made of.

use std::ops::Range;
use std::time::SystemTime;

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::widgets::{Block, BorderType};

use crate::present::styled::{Line, Tone};
use crate::tui::state::{App, MouseTarget, Pane, Scroll};
use crate::tui::theme::Theme;

pub struct Canvas<'a, 'frame> {
    pub frame: &'a mut Frame<'frame>,
    pub app: &'a App,
    pub theme: &'a Theme,
}

/// The places on a pane's border that its title and its note leave free.
#[derive(Clone, Copy, PartialEq)]
pub enum Corner {
    TopRight,
    BottomLeft,
}

impl Canvas<'_, '_> {
    pub fn hit(&self, area: Rect, hit: MouseTarget) {
        self.app.hits.borrow_mut().push((area, hit));
    }

    /// Draws a box with a title, and a note at its foot. Returns the room inside.
    pub fn pane(&mut self, area: Rect, pane: Option<Pane>, title: Line, note: Line) -> Rect {
        if let Some(pane) = pane {
            self.hit(area, MouseTarget::Pane(pane));
        }
        let label = |line: Line| {
            let width = line.width().min(usize::from(area.width).saturating_sub(4));
            let line = if width == 0 {
                Line::default()
            } else {
                line.fitted(width).indented(1).padded(width + 2)
            };
            self.theme.line(&line).style(ratatui::style::Style::reset())
        };
        let block = Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(self.theme.border(pane == Some(self.app.pane())));
        self.frame.render_widget(
            block.title(label(title)).title_bottom(label(note).right_aligned()),
            area,
        );
        area.inner(Margin::new(2, 1))
    }

    /// Writes on the border of the pane that was drawn in `area`, if there is room.
    pub fn corner(&mut self, area: Rect, corner: Corner, line: Line) {
        let width = line.width() + 2;
        if line.width() == 0 || width + 3 > area.width.into() || area.height < 2 {
            return;
        }
        let width = width as u16;
        let (x, y) = match corner {
            Corner::TopRight => (area.right() - 1 - width, area.y),
            Corner::BottomLeft => (area.x + 1, area.bottom() - 1),
        };
        let place = Rect { x, y, width, height: 1 };
        let buffer = self.frame.buffer_mut();
        if place.positions().all(|at| buffer.cell(at).is_some_and(|cell| cell.symbol() == "─")) {
            buffer.set_style(place, ratatui::style::Style::reset());
            self.line(place, line.indented(1));
        }
    }

    /// One line at the top of `area`, cut to fit.
    pub fn line(&mut self, area: Rect, line: Line) {
        self.frame.render_widget(
            self.theme.line(&line.fitted(area.width.into())),
            Rect { height: area.height.min(1), ..area },
        );
    }

    /// One line to a row, with nothing wrapped.
    pub fn lines(&mut self, area: Rect, lines: impl IntoIterator<Item = Line>) {
        for (row, line) in area.rows().zip(lines) {
            self.line(row, line);
        }
    }

    /// A bar if the pane has the focus, and otherwise a pointer in the column before `area`.
    pub fn cursor(&mut self, area: Rect, pane: Pane, tone: Tone) {
        if self.app.pane() == pane {
            self.highlight(area, tone);
        } else {
            self.line(
                Rect { x: area.x.saturating_sub(1), width: area.width.min(1), ..area },
                Line::of(Tone::Accent, "▸"),
            );
        }
    }

    pub fn highlight(&mut self, area: Rect, tone: Tone) {
        self.frame.buffer_mut().set_style(area, self.theme.cursor(tone));
    }

    /// A list with a cursor. Only the items in view are made.
    pub fn list(
        &mut self,
        area: Rect,
        pane: Pane,
        scroll: &Scroll,
        cursor: usize,
        len: usize,
        item: impl Fn(usize) -> Line,
    ) {
        let window = scroll.follow(cursor, len, area.height.into());
        self.scrollbar(area, &window, len);
        for (row, index) in area.rows().zip(window) {
            self.line(row, item(index));
            self.hit(row, MouseTarget::Item(pane, index));
            if index == cursor {
                self.cursor(row, pane, Tone::Accent);
            }
        }
    }

    /// Wrapped text, which scrolls if it has to.
    pub fn text(&mut self, area: Rect, lines: &[Line], scroll: &Scroll) {
        let rows: Vec<_> = wrap(lines, area.width).collect();
        let window = scroll.window(rows.len(), area.height.into());
        self.scrollbar(area, &window, rows.len());
        self.lines(area, rows.into_iter().skip(window.start));
    }

    /// The rows that [`Self::text`] would need.
    pub fn height_of(&self, lines: &[Line], width: u16) -> u16 {
        wrap(lines, width).count().try_into().unwrap_or(u16::MAX)
    }

    /// Says why there is nothing to show.
    pub fn empty(&mut self, area: Rect, why: impl std::fmt::Display) {
        self.text(area, &[Line::of(Tone::Dim, why)], &Scroll::default());
    }

    /// A thumb on the border of the pane whose inside is `area`.
    pub fn scrollbar(&mut self, area: Rect, window: &Range<usize>, len: usize) {
        let height = usize::from(area.height);
        if window.len() >= len || height == 0 {
            return;
        }
        let size = (window.len() * height / len).max(1);
        let top = (window.start * (height - size)).div_ceil(len - window.len());
        for row in area.rows().skip(top).take(size) {
            self.frame
                .buffer_mut()
                .cell_mut((row.right() + 1, row.y))
                .map(|cell| cell.set_symbol("┃"));
        }
    }
}

pub fn spinner() -> char {
    const FRAMES: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
    FRAMES[SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_millis() as usize / 100]
}

/// `left` and `right` at the two ends of `width` columns. The left gives way.
pub fn spread(left: Line, right: Line, width: u16) -> Line {
    let room = usize::from(width).saturating_sub(right.width() + 1);
    left.fitted(room).and(Tone::Plain, " ").join(right)
}

fn wrap(lines: &[Line], width: u16) -> impl Iterator<Item = Line> {
    lines.iter().flat_map(move |line| line.clone().wrapped(width.into(), 0))
}

/// `v map  w causes`: keys, each with what it does.
pub fn key_hints<'a>(keys: impl IntoIterator<Item = (&'a str, &'a str)>) -> Line {
    let hint = |(key, action)| Line::of(Tone::Accent, key).and(Tone::Dim, format!(" {action}"));
    Line::separated(keys.into_iter().map(hint), "  ")
}
