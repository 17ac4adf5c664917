//! Styled text that knows no terminal. Nothing gets in without being made printable.

use std::fmt::{self, Display};
use std::ops::Range;

use textwrap::WordSeparator;
use textwrap::core::break_words;
use textwrap::wrap_algorithms::wrap_first_fit;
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

    /// The parts one after another, with a dim `separator` between them.
    pub fn separated(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        let join = |line: Self, part| line.and(Tone::Dim, separator).join(part);
        parts.into_iter().reduce(join).unwrap_or_default()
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
            // Some characters are wider together than alone, as a digit is with an emoji selector.
            while self.width() > width.saturating_sub(1) {
                self.0.iter_mut().rev().find_map(|(_, text)| text.pop());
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

    /// Breaks the line at spaces into rows of at most `width` columns. The later rows start under
    /// the first one's text, past any bullet, and then `extra` columns further in.
    pub fn wrapped(self, width: usize, extra: usize) -> Vec<Self> {
        if self.width() <= width {
            return vec![self];
        }
        let text = self.to_string();
        let margin = text.chars().take_while(|c| matches!(c, ' ' | '•' | '│')).count();
        let indent = (margin + extra).min(width / 2);
        let later_width = (width - indent).max(1);
        let words = break_words(WordSeparator::AsciiSpace.find_words(&text), later_width);
        let mut rows = Vec::new();
        let mut start = 0;
        for words in wrap_first_fit(&words, &[width as f64, later_width as f64]) {
            let end = start + words.iter().map(|it| it.len() + it.whitespace.len()).sum::<usize>();
            let row = self.slice(start..start + text[start..end].trim_end().len());
            rows.push(row.indented(if start == 0 { 0 } else { indent }));
            start = end;
        }
        rows
    }

    /// The text in a range of bytes, with its tones.
    fn slice(&self, range: Range<usize>) -> Self {
        let mut offset = 0;
        let cut = |(tone, text): &(Tone, String)| {
            let [start, end] =
                [range.start, range.end].map(|at| at.saturating_sub(offset).min(text.len()));
            offset += text.len();
            (start < end).then(|| (*tone, text[start..end].to_owned()))
        };
        Self(self.0.iter().filter_map(cut).collect())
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

    #[test]
    fn wrapped_rows_keep_their_tones_and_start_under_the_text() {
        let rows = Line::of(Tone::Dim, "• one ").and(Tone::BAD, "two three").wrapped(10, 0);
        assert_eq!(rows.iter().map(Line::to_string).collect::<Vec<_>>(), ["• one two", "  three"]);
        assert!(rows[1].parts().any(|part| part == (Tone::BAD, "three")));
    }

    #[test]
    fn a_cut_counts_an_emoji_selector() {
        assert_eq!(Line::plain("0\u{fe0f}abcd").fitted(4).to_string(), "0\u{fe0f}a…");
    }

    proptest::proptest! {
        #[test]
        fn wrapping_loses_nothing(parts in ["[ a•界é]{0,40}", "[ b│]{0,40}"], width in 4..30_usize) {
            let line = Line::plain(&parts[0]).and(Tone::Dim, &parts[1]);
            let rows = line.clone().wrapped(width, 2);
            let letters = |text: String| text.replace(' ', "");
            assert_eq!(letters(itertools::join(&rows, "")), letters(line.to_string()));
            assert!(rows.iter().all(|row| row.width() <= width));
        }
    }
}
