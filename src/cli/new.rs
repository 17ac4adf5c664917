//! `hipscope new`.

use std::path::Path;

use anyhow::{Result, bail};

use super::exit::Exit;
use super::{args, output};
use crate::present::styled::{Line, Tone};
use crate::scenario::{BareCode, names_source, scaffold, scaffold_for_source};

pub fn new(args: &args::New) -> Result<Exit> {
    let source = args.from.as_deref().filter(|from| names_source(from));
    let files = match source {
        Some(source) => {
            let code =
                BareCode { kernels: args.kernel.iter().cloned().collect(), ..args.code.clone() };
            vec![scaffold_for_source(&args.name, Path::new(source), &code)?]
        }
        None if args.kernel.is_some() || args.code.is_for_source() => {
            bail!("--kernel, -I and -D need a source, as in --from main.hip")
        }
        None => scaffold(&args.name, args.from.as_deref())?,
    };
    let wrote =
        files.iter().map(|file| Line::of(Tone::GOOD, "wrote ").and(Tone::Plain, file.display()));
    let scenario = files[0].to_string_lossy();
    let scenario = shell_words::quote(&scenario);
    let check = source.map(|_| {
        format!("Its comments mark what was guessed. `hipscope check {scenario}` looks for bugs.")
    });
    let open = format!("`hipscope open {scenario}` runs it each time you save.");
    let advice = check.into_iter().chain([open]).map(|line| Line::of(Tone::Dim, line));
    output::print(wrote.chain(advice))?;
    Ok(Exit::Success)
}
