//! The command line.

mod args;
mod compare;
mod contents;
mod destinations;
mod devices;
mod doctor;
mod inspect;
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

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use clap::Parser;
use itertools::Itertools;

use self::args::{Cli, Command};
use crate::config::{self, Config};
use crate::device::{DeviceId, DeviceInfo};
use crate::document::FileError;
use crate::engine::{Engine, Settings};
use crate::present::doctor::{diagnosis, why_absent};
use crate::present::styled::{Line, Tone};
use crate::report::{History, Problem};
use crate::scenario::{Catalogue, ExpectedFailures, Selected, Selection};
use crate::vendor::{Backend, Paths};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Success,
    Failed,
    BadInput,
    NothingRan,
    Signalled(i32),
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::Failed => 1,
            Exit::BadInput => 2,
            Exit::NothingRan => 3,
            Exit::Signalled(signal) => 128 + signal as u8,
        })
    }
}

/// There is nothing to run on. The lines say why.
#[derive(Debug, thiserror::Error)]
#[error("{what}")]
struct NoDevice {
    what: String,
    why: Vec<Line>,
    /// A shorter form of `why`, for the report.
    diagnosis: Vec<String>,
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let ended = runtime.context("cannot start").and_then(|runtime| runtime.block_on(dispatch(cli)));
    ended
        .unwrap_or_else(|error| {
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
            {
                return Exit::Signalled(libc::SIGPIPE);
            }
            match error.downcast_ref::<BadFiles>() {
                Some(bad_files) => bad_files.show(),
                None => output::diagnostic("error", &format!("{error:#}")),
            }
            error.downcast_ref::<NoDevice>().map_or(Exit::BadInput, |absent| {
                output::eprint(absent.why.iter().cloned());
                Exit::NothingRan
            })
        })
        .into()
}

async fn dispatch(cli: Cli) -> Result<Exit> {
    let Cli { command, no_cache, config, expected_failures, paths } = cli;
    let config = config.or_else(config::file);
    let expected_failures = expected_failures.or_else(config::expected_failures);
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
    let session = match Session::new(
        config.as_deref(),
        expected_failures.as_deref(),
        paths,
        use_cache,
        run,
    ) {
        Ok(session) => session,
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
        None if io::stdout().is_terminal() => open::open(&session, args::Open::default()).await,
        None => devices::devices(&session, &args::Devices::default()).await,
        Some(Command::Open(args)) => open::open(&session, args).await,
        Some(Command::Devices(args)) => devices::devices(&session, &args).await,
        Some(Command::List(args)) => list::list(args).await,
        Some(Command::Run(args)) => run::run(&session, args).await,
        Some(Command::Check(args)) => run::check(&session, args).await,
        Some(Command::Bench(args)) => run::bench(&session, args).await,
        Some(Command::Inspect(args)) => inspect::inspect(&session, args).await,
        Some(Command::New(args)) => new::new(&args),
        Some(Command::Repro(args)) => repro::repro(&session, args).await,
        Some(Command::Compare(args)) => compare::compare(&args),
        Some(Command::Doctor(args)) => doctor::doctor(&session, &args).await,
        Some(Command::Schema { of }) => output::json(&of.schema()).map(|()| Exit::Success),
        Some(Command::Completions { shell }) => manual::completions(shell),
        Some(Command::Man(args)) => manual::man(&args),
    };
    session.engine.flush().await;
    if let Some(warning) = session.engine.warning() {
        output::diagnostic("warning", warning);
    }
    exit
}

struct Session {
    config: Config,
    engine: Arc<Engine>,
}

impl Session {
    fn new(
        config: Option<&Path>,
        expected_failures: Option<&Path>,
        paths: Paths,
        use_cache: bool,
        run: Option<&args::Run>,
    ) -> Result<Self> {
        let mut config = Config::load(config)?;
        config.paths = paths.or(config.paths);
        let binary = std::env::current_exe().context("cannot find hipscope's own binary")?;
        let mut settings = Settings::new(&config, binary);
        settings.save_buffers = run.and_then(|run| run.save_buffers.clone());
        if !use_cache {
            settings.cache = None;
        }
        if let Some(path) = expected_failures {
            settings.expected = ExpectedFailures::load(path)?;
        }
        Ok(Self { engine: Engine::new(settings), config })
    }

    /// The devices that were asked for, or else every GPU. Never the host unasked: a job whose GPU
    /// has vanished must not turn green.
    async fn devices(&self, wanted: &[DeviceId]) -> Result<Vec<DeviceInfo>> {
        let backends = if wanted.is_empty() {
            Backend::GPUS.into()
        } else {
            wanted.iter().map(|id| id.backend).unique().collect_vec()
        };
        let found = self.engine.discover_all(&backends).await;
        let devices = found.iter().flat_map(|found| &found.devices);
        let absent = |what: String, advice: &str| {
            let why = why_absent(&found).into_iter().chain([Line::of(Tone::Dim, advice)]).collect();
            NoDevice { what, why, diagnosis: diagnosis(&found) }
        };
        if let Some(missing) =
            wanted.iter().find(|id| !devices.clone().any(|device| device.id == **id))
        {
            bail!(absent(
                format!("there is no device {missing}"),
                "`hipscope devices` lists those that there are."
            ));
        }
        let chosen = devices
            .filter(|device| wanted.is_empty() || wanted.contains(&device.id))
            .cloned()
            .collect_vec();
        if chosen.is_empty() {
            bail!(absent(
                "no GPU was found".into(),
                "To run on the CPU instead, add --device host."
            ));
        }
        for silent in
            found.iter().filter(|found| found.runtime.is_none() && found.backend != Backend::Host)
        {
            output::diagnostic(
                "warning",
                &format!(
                    "{} was left out: {}",
                    silent.backend.title(),
                    silent.failure.as_deref().unwrap_or_default()
                ),
            );
        }
        Ok(chosen)
    }
}

/// Runs both at once. A mistake in the first is reported at once, and ahead of any in the second.
async fn join_unless_bad<A, B>(
    first: impl Future<Output = Result<A>>,
    second: impl Future<Output = Result<B>>,
) -> Result<(A, Result<B>)> {
    futures::future::try_join(first, async { Ok(second.await) }).await
}

/// The scenarios that can be named without a path.
fn catalogue() -> Catalogue {
    Catalogue::load(config::scenario_folder().as_deref())
}

/// Reads scenario files on another thread, so that a runtime can start meanwhile.
async fn resolve(selection: Selection) -> Result<(Vec<Selected>, Vec<FileError>)> {
    Ok(tokio::task::spawn_blocking(move || selection.resolve(&catalogue())).await??)
}

/// The selected files that cannot be used. It is an error only if there is no other.
#[derive(Debug, thiserror::Error)]
#[error("no selected file can be used")]
struct BadFiles(Vec<FileError>);

impl BadFiles {
    fn show(&self) {
        for error in &self.0 {
            output::diagnostic("error", &error.to_string());
        }
    }

    fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|error| error.path.as_path())
    }

    /// For the report of a run that was asked to use `devices`.
    fn problems(&self, devices: &[DeviceId]) -> Vec<Problem> {
        self.0.iter().map(|error| Problem::bad_file(error, devices)).collect()
    }

    /// The exit code of a command that otherwise came to `verdict`.
    fn or(&self, verdict: Exit) -> Exit {
        if self.0.is_empty() { verdict } else { Exit::BadInput }
    }
}

/// Like [`resolve`], but shows the bad files, and fails if there is no other.
async fn select(selection: Selection) -> Result<(Vec<Selected>, BadFiles)> {
    let (selected, errors) = resolve(selection).await?;
    let bad_files = BadFiles(errors);
    ensure!(!selected.is_empty(), bad_files);
    bad_files.show();
    Ok((selected, bad_files))
}
