//! `hipscope completions` and `hipscope man`, both made from the command line's definition.

use std::fs;
use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::args::{Cli, Man};
use super::exit::Exit;
use crate::text;

pub fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    // The script goes through a buffer, because the generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hipscope", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Exit::Success)
}

pub fn man(args: &Man) -> Result<Exit> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    if let Some(folder) = &args.output {
        fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(root, folder))
            .with_context(|| folder.display().to_string())?;
        return Ok(Exit::Success);
    }
    let find = |name: &String| {
        let known = root.get_subcommands().map(clap::Command::get_name);
        root.find_subcommand(name).with_context(|| text::unknown("command", name, known))
    };
    clap_mangen::Man::new(args.command.as_ref().map_or(Ok(&root), find)?.clone())
        .render(&mut io::stdout())?;
    Ok(Exit::Success)
}
