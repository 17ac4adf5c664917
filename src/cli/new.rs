//! `hipscope new`.

use anyhow::Result;

use super::{Exit, args, output};
use crate::present::styled::{Line, Tone};
use crate::scenario::scaffold;

pub fn new(args: &args::New) -> Result<Exit> {
    let files = scaffold(&args.name, args.from.as_deref())?;
    let wrote =
        files.iter().map(|file| Line::of(Tone::GOOD, "wrote ").and(Tone::Plain, file.display()));
    let next = format!(
        "`hipscope open {}` runs it each time you save.",
        shell_words::quote(&files[0].to_string_lossy())
    );
    output::print(wrote.chain([Line::of(Tone::Dim, next)]))?;
    Ok(Exit::Fine)
}
