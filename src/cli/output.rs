//! Writing to the standard streams, in colour where they are a terminal.

use std::fmt::Write as _;
use std::io::{self, BufWriter, Write};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use serde::Serialize;

use crate::execute::Status;
use crate::present::styled::{Line, Tone, paragraph};

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Dim | Tone::Status(Status::Skip) => Style::new().dimmed(),
        Tone::Strong => Style::new().bold(),
        Tone::Accent => AnsiColor::Cyan.on_default(),
        Tone::Keyword => AnsiColor::Magenta.on_default(),
        Tone::Literal => AnsiColor::Blue.on_default(),
        Tone::Status(Status::Pass) => AnsiColor::Green.on_default(),
        Tone::Status(Status::Quirk) => AnsiColor::Yellow.on_default(),
        Tone::Status(_) => AnsiColor::Red.on_default(),
    }
}

/// Builds the whole text, with styles only if the stream shows them, so that it goes out in one
/// write.
fn render(lines: impl IntoIterator<Item = Line>, choice: anstream::ColorChoice) -> String {
    let mut text = String::new();
    for line in lines {
        for (tone, part) in line.parts() {
            let style =
                if choice == anstream::ColorChoice::Never { Style::new() } else { style(tone) };
            let _ = write!(text, "{style}{part}{style:#}");
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}

pub fn print(lines: impl IntoIterator<Item = Line>) -> Result<()> {
    let mut stream = io::stdout();
    Ok(stream.write_all(render(lines, anstream::AutoStream::choice(&stream)).as_bytes())?)
}

/// Prints to standard error. A failure to write there is ignored.
pub fn eprint(lines: impl IntoIterator<Item = Line>) {
    let mut stream = io::stderr();
    let _ = stream.write_all(render(lines, anstream::AutoStream::choice(&stream)).as_bytes());
}

/// Prints `level: message` to standard error, where `level` is a word such as `error` or `warning`.
pub fn diagnostic(level: &str, message: &str) {
    let mut lines = paragraph(Tone::Plain, message);
    let first =
        Line::of(if level == "error" { Tone::BAD } else { Tone::NOTABLE }, format!("{level}: "))
            .join(lines.next().unwrap_or_default());
    eprint([first].into_iter().chain(lines));
}

pub fn json(value: &impl Serialize) -> Result<()> {
    let mut stream = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    serde_json::to_writer_pretty(&mut stream, value).map_err(io::Error::from)?;
    writeln!(stream)?;
    Ok(stream.flush()?)
}
