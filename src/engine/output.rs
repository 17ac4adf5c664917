//! Keeps the end of what a helper prints, and looks for a scenario's expected lines in all of it.

use std::collections::VecDeque;

use crate::execute::Check;
use crate::text;

/// The most output that is kept. It is the end that is kept, because that explains a crash.
const KEPT_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct OutputCapture {
    tail: VecDeque<u8>,
    dropped: usize,
    expected: usize,
    /// The expected lines that have not been seen yet.
    missing: Vec<String>,
    /// The current, unfinished line. It is gathered only while an expected line is missing.
    line: Vec<u8>,
}

pub struct Printed {
    pub text: String,
    /// `None` if no line was expected.
    pub check: Option<Check>,
}

impl OutputCapture {
    /// Lines are matched as they arrive, since most of a long output is not kept.
    pub fn look_for(&mut self, lines: &[String]) {
        self.expected = lines.len();
        self.missing = lines.iter().map(|line| line.trim_end().to_owned()).collect();
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.tail.extend(bytes);
        let excess = self.tail.len().saturating_sub(KEPT_BYTES);
        self.tail.drain(..excess);
        self.dropped += excess;

        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if !self.missing.is_empty() && self.line.len() <= KEPT_BYTES {
                self.line.extend(piece);
            }
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        if let Some(found) =
            self.missing.iter().position(|line| line.as_bytes() == self.line.trim_ascii_end())
        {
            self.missing.remove(found);
        }
        self.line.clear();
    }

    pub fn finish(mut self) -> Printed {
        if !self.line.is_empty() {
            self.end_line();
        }
        let lines = text::count(self.expected, "line");
        let check = match self.missing.first() {
            Some(missing) => {
                Check::new("output", false, format!("the line `{missing}`"), "no such line")
            }
            None => Check::equal("output", &lines, &lines),
        };
        let tail = String::from_utf8_lossy(self.tail.make_contiguous());
        let text = match self.dropped {
            0 => tail.into_owned(),
            dropped => {
                format!("[{} of earlier output left out]\n{tail}", text::size(dropped as u64))
            }
        };
        Printed { text, check: (self.expected > 0).then_some(check) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(expected: &[&str], pieces: &[&str]) -> bool {
        let mut capture = OutputCapture::default();
        capture.look_for(&expected.iter().map(ToString::to_string).collect::<Vec<_>>());
        for piece in pieces {
            capture.push(piece.as_bytes());
        }
        capture.finish().check.unwrap().passed
    }

    #[test]
    fn a_line_is_found_however_it_arrives_and_whatever_follows_it() {
        assert!(finds(
            &["first", "last"],
            &["fir", "st \n", &"flood\n".repeat(KEPT_BYTES), "last"]
        ));
        assert!(!finds(&["first"], &["not first\n"]));
        assert!(!finds(&["twice", "twice"], &["twice\n"]));
    }
}
