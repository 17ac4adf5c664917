//! A user's TOML file, and mistakes shown at their place in it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

use crate::files;
use crate::text;

/// A range of bytes in a [`Document`].
pub type Span = Range<usize>;

/// Something wrong at one place in a document.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Diagnostic {
    pub span: Span,
    pub message: String,
}

impl Diagnostic {
    pub fn new(span: &Span, message: impl Into<String>) -> Self {
        Self { span: span.clone(), message: message.into() }
    }
}

impl From<toml::de::Error> for Diagnostic {
    fn from(error: toml::de::Error) -> Self {
        // serde lists every key that it knows; the nearest one helps more.
        let message = match error.message().strip_prefix("unknown field ") {
            Some(rest) => {
                let mut quoted = rest.split('`').skip(1).step_by(2);
                text::unknown("key", quoted.next().unwrap_or_default(), quoted)
            }
            None => error.message().replace("missing field", "missing key"),
        };
        Self { span: error.span().unwrap_or_default(), message }
    }
}

/// A file that cannot be used, ready to show.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{summary}{}{excerpt}", if excerpt.is_empty() { "" } else { "\n" })]
pub struct FileError {
    pub path: PathBuf,
    /// `file:line:column: message`.
    pub summary: String,
    /// The line at fault, underlined.
    pub excerpt: String,
}

impl FileError {
    pub fn new(path: &Path, message: impl std::fmt::Display) -> Self {
        let summary = format!("{}: {message}", path.display());
        Self { path: path.to_owned(), summary, excerpt: String::new() }
    }
}

#[derive(Clone, Debug)]
pub struct Document {
    pub path: PathBuf,
    pub text: String,
}

impl Document {
    const MAX_BYTES: u64 = 1 << 20;

    pub fn read(path: &Path) -> Result<Self, FileError> {
        let text =
            files::read_text(path, Self::MAX_BYTES).map_err(|error| FileError::new(path, error))?;
        Ok(Self { path: path.to_owned(), text })
    }

    pub fn explain(&self, diagnostic: &Diagnostic) -> FileError {
        let start = self.text.floor_char_boundary(diagnostic.span.start);
        let end = self.text.floor_char_boundary(diagnostic.span.end).max(start);
        let before = &self.text[..start];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        let snippet =
            Snippet::source(&self.text).annotation(AnnotationKind::Primary.span(start..end));
        FileError {
            path: self.path.clone(),
            summary: format!(
                "{}:{line}:{column}: {diagnostic}{}",
                self.path.display(),
                lookalike_note(&self.text, start..end)
            ),
            excerpt: Renderer::plain()
                .render(&[annotate_snippets::Group::with_level(Level::ERROR).element(snippet)]),
        }
    }
}

/// Names a character at the mistake that looks like plain punctuation or a space, but is neither.
/// Text that is pasted from a web page or a word processor has these.
fn lookalike_note(text: &str, span: Span) -> String {
    let name = |c: char| match c {
        '\r' => Some("a carriage return with no line feed"),
        '‘' | '’' | '“' | '”' => Some("a typographic quote"),
        '–' | '—' | '−' => Some("a typographic dash"),
        '！'..='～' => Some("a full-width character"),
        _ => (!c.is_ascii() && (c.is_whitespace() || c == '\u{200b}'))
            .then_some("not an ordinary space"),
    };
    let near = &text[text.floor_char_boundary(span.start.saturating_sub(1))
        ..text.ceil_char_boundary(span.end + 1)];
    let describe =
        |c: char, place| Some(format!(" (U+{:04X} {place} is {})", u32::from(c), name(c)?));
    // An odd space in a key may cause an error only further along the line, so the key is searched
    // too.
    let line = &text[text[..span.start].rfind('\n').map_or(0, |end| end + 1)..span.start];
    let key = line.split(['"', '\'', '#']).next().unwrap_or_default();
    near.chars()
        .find_map(|c| describe(c, "here"))
        .or_else(|| key.chars().find_map(|c| describe(c, "earlier on this line")))
        .unwrap_or_default()
}

/// Writes a file that does not exist yet. If that fails part of the way, it is removed, because
/// half a file could be taken for a whole one.
pub fn create_new(path: &Path, contents: &[u8]) -> Result<(), FileError> {
    let mut file = File::create_new(path).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            FileError::new(path, "already exists, so nothing was written")
        }
        _ => FileError::new(path, error),
    })?;
    file.write_all(contents).map_err(|error| {
        let _ = fs::remove_file(path);
        FileError::new(path, error)
    })
}
