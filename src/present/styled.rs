//! Styled text that knows no terminal. Nothing gets in without being made printable.

use std::fmt::{self, Display};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::execute::Status;
use crate::text;

/// What a piece of text is, which each front end turns into a style of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Dim,
    Strong,
    Accent,
    Keyword,
    Literal,
    Status(Status),
}

impl Tone {
    pub const GOOD: Self = Self::Status(Status::Pass);
    pub const NOTABLE: Self = Self::Status(Status::Quirk);
    pub const BAD: Self = Self::Status(Status::Fail);
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line(Vec<(Tone, String)>);

impl Line {
    pub fn of(tone: Tone, text: impl Display) -> Self {
        Self::default().and(tone, text)
    }

    pub fn plain(text: impl Display) -> Self {
        Self::of(Tone::Plain, text)
    }

    #[must_use]
    pub fn and(mut self, tone: Tone, text: impl Display) -> Self {
        self.0.push((tone, text::one_line(&text.to_string())));
        self
    }

    #[must_use]
    pub fn join(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn parts(&self) -> impl Iterator<Item = (Tone, &str)> {
        self.0.iter().map(|(tone, text)| (*tone, text.as_str()))
    }

    pub fn width(&self) -> usize {
        self.parts().map(|(_, text)| text.width()).sum()
    }

    #[must_use]
    pub fn padded(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self.and(Tone::Plain, " ".repeat(missing))
    }

    /// Exactly `width` columns, with an ellipsis if it had to be cut.
    #[must_use]
    pub fn fitted(mut self, width: usize) -> Self {
        if self.width() > width {
            let mut room = width.cast_signed() - 1;
            for (_, text) in &mut self.0 {
                text.retain(|c| {
                    room -= c.width().unwrap_or(0).cast_signed();
                    room >= 0
                });
            }
            self = self.and(Tone::Dim, if width > 0 { "…" } else { "" });
        }
        self.padded(width)
    }

    /// At most `width` columns, with an ellipsis if it had to be cut.
    #[must_use]
    pub fn clipped(self, width: usize) -> Self {
        if self.width() > width { self.fitted(width) } else { self }
    }

    /// The same text, all in one tone.
    #[must_use]
    pub fn toned(self, tone: Tone) -> Self {
        Self(self.0.into_iter().map(|(_, text)| (tone, text)).collect())
    }

    #[must_use]
    pub fn indented(self, by: usize) -> Self {
        Self::default().padded(by).join(self)
    }
}

impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parts().try_for_each(|(_, text)| f.write_str(text))
    }
}

pub fn paragraph(tone: Tone, text: &str) -> impl Iterator<Item = Line> {
    text.lines().map(move |line| Line::of(tone, line))
}

/// Lines up cells in columns. A row's last cell may run on without widening its column.
pub fn table(rows: Vec<Vec<Line>>) -> Vec<Line> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column: usize| {
        rows.iter()
            .filter(|row| column + 1 < row.len())
            .map(|row| row[column].width() + 2)
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<_> = (0..columns).map(width).collect();
    let line = |mut row: Vec<Line>| {
        let last = row.pop().unwrap_or_default();
        row.into_iter()
            .zip(&widths)
            .fold(Line::default(), |line, (cell, width)| line.join(cell.padded(*width)))
            .join(last)
    };
    rows.into_iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_cut_by_columns_not_by_bytes() {
        assert_eq!(Line::plain("ab").and(Tone::Dim, "界界").fitted(4).to_string(), "ab… ");
    }
}
