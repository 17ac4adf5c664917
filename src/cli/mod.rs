//! The command line.

mod args;
mod compare;
mod contents;
mod destinations;
mod devices;
mod doctor;
mod exit;
mod inspect;
mod invocation;
mod list;
mod manual;
mod new;
mod open;
mod output;
mod printer;
mod publish;
mod repro;
mod rerun;
mod run;
mod schedule;
mod select;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::Parser;

use self::args::{Cli, Command};
use self::exit::{Exit, NoDevice};
use self::invocation::Invocation;
use self::select::BadFiles;
use crate::config::{self, Config};
use crate::report::History;

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let ended = runtime.context("cannot start").and_then(|runtime| runtime.block_on(dispatch(cli)));
    ended.unwrap_or_else(|error| report_error(&error)).into()
}

/// Shows the error that ended a command, and returns the exit code for it.
fn report_error(error: &anyhow::Error) -> Exit {
    if error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe) {
        return Exit::Signalled(libc::SIGPIPE);
    }
    match error.downcast_ref::<BadFiles>() {
        Some(bad_files) => bad_files.show(),
        None => output::diagnostic("error", &format!("{error:#}")),
    }
    match error.downcast_ref::<NoDevice>() {
        Some(absent) => {
            output::eprint(absent.why.iter().cloned());
            Exit::NothingRan
        }
        None => Exit::BadInput,
    }
}

async fn dispatch(cli: Cli) -> Result<Exit> {
    let Cli { command, no_cache, config, expected_failures, paths } = cli;
    // These describe hipscope itself, so a mistake in the user's settings must not stop them.
    let needs_settings = !matches!(
        command,
        Some(Command::Schema { .. } | Command::Completions { .. } | Command::Man(_))
    );
    let config = config.or_else(config::file).filter(|_| needs_settings);
    let expected_failures =
        expected_failures.or_else(config::expected_failures).filter(|_| needs_settings);
    let run = command.as_ref().and_then(Command::as_run);
    if let Some(args) = run {
        let settings = config.iter().chain(&expected_failures).map(PathBuf::as_path);
        destinations::check(args)?;
        destinations::check_not_among(
            args,
            settings.chain(args.selection.terms.iter().map(Path::new)),
        )?;
    }
    let use_cache = !no_cache && !matches!(command, Some(Command::Doctor(_)));
    let invocation = match Invocation::new(
        config.as_deref(),
        expected_failures.as_deref(),
        paths,
        use_cache,
        run,
    ) {
        Ok(invocation) => invocation,
        Err(error) => {
            if let Some(args) = run {
                let config = Config::load(config.as_deref()).ok();
                let history = config.as_ref().and_then(History::of);
                publish::publish_failure(args, history.as_ref(), &error).await?;
            }
            return Err(error);
        }
    };
    let exit = match command {
        None if io::stdout().is_terminal() => open::open(&invocation, args::Open::default()).await,
        None => devices::devices(&invocation, &args::Devices::default()).await,
        Some(Command::Open(args)) => open::open(&invocation, args).await,
        Some(Command::Devices(args)) => devices::devices(&invocation, &args).await,
        Some(Command::List(args)) => list::list(args).await,
        Some(Command::Run(args)) => run::run(&invocation, args).await,
        Some(Command::Check(args)) => run::check(&invocation, args).await,
        Some(Command::Bench(args)) => run::bench(&invocation, args).await,
        Some(Command::Inspect(args)) => inspect::inspect(&invocation, args).await,
        Some(Command::New(args)) => new::new(&args),
        Some(Command::Repro(args)) => repro::repro(&invocation, args).await,
        Some(Command::Compare(args)) => compare::compare(&args),
        Some(Command::Doctor(args)) => doctor::doctor(&invocation, &args).await,
        Some(Command::Schema { of }) => output::json(&of.schema()).map(|()| Exit::Success),
        Some(Command::Completions { shell }) => manual::completions(shell),
        Some(Command::Man(args)) => manual::man(&args),
    };
    invocation.engine.flush().await;
    if let Some(warning) = invocation.engine.warning() {
        output::diagnostic("warning", warning);
    }
    exit
}
