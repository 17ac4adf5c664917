//! What reaches the explorer, and what it asks to have done.

use std::path::PathBuf;
use std::sync::Arc;

use super::history::OpenedReport;
use super::save::{ReportSource, Reproducible};
use super::state::{
    Captions, InspectRequest, Inspected, KernelList, ReportChoice, RunId, SourceView,
};
use crate::compile::Target;
use crate::device::{DeviceInfo, Discovery};
use crate::document::FileError;
use crate::engine::{Event, RunOptions};
use crate::inspect::Inspection;
use crate::present::styled::Line;
use crate::report::{LastStatuses, Report};
use crate::scenario::{BareCode, Case, Origin, Scenario};
use crate::vendor::Backend;
use crate::vendor::health::Health;

#[derive(Debug)]
pub enum Message {
    Input(crossterm::event::Event),
    /// With why there are no devices, if there are none.
    Found(Arc<Discovery>, Vec<Line>),
    Health(Backend, Vec<Option<Health>>),
    Engine(Event),
    /// An event of a run that times its cases.
    Measured(Event),
    RunEnded(RunId),
    /// The history has one more run.
    RunSaved,
    Inspected(Box<Inspected>),
    /// The source of the requested kernel, now linked to its instructions.
    SourceLinked(Box<InspectRequest>, SourceView),
    KernelsListed(Box<KernelList>),
    /// Watched files were saved.
    FilesChanged(Vec<PathBuf>),
    /// A scenario has been read, again or for the first time.
    Loaded(Result<Arc<Scenario>, FileError>),
    /// A built-in scenario has been copied for editing.
    Copied(Arc<Scenario>),
    /// A scenario has been written for a source's kernel.
    Drafted(Arc<Scenario>),
    LastStatuses(LastStatuses),
    RunsListed(Vec<ReportChoice>),
    Captioned(Captions),
    Read(ReportChoice, Vec<Line>),
    ReportOpened(Box<OpenedReport>),
    PinnedRunRead(PathBuf, Box<Report>),
    /// A report, ready to be copied.
    Markdown(String),
    /// Something worked, and this tells the user so.
    Done(String),
    Failed(String),
}

#[derive(Debug)]
pub enum Effect {
    Quit,
    Suspend,
    Copy(String),
    /// A file, and the line to start at.
    Edit(PathBuf, Option<u32>),
    Background(Task),
}

#[derive(Debug)]
pub enum Task {
    Discover(Backend),
    RecallStatuses,
    /// These reports, or with none, the history.
    ListRuns(Vec<PathBuf>),
    Caption(Vec<PathBuf>),
    Read(ReportChoice),
    OpenReport(ReportChoice),
    ReadPinnedRun(PathBuf),
    CopyReport(ReportSource),
    SaveReport(ReportSource, PathBuf),
    SaveReproducer(Box<Reproducible>, PathBuf),
    /// Polls these backends from now on, and no others.
    WatchHealth(Vec<Backend>),
    Run(RunId, Vec<(Arc<DeviceInfo>, Vec<Case>)>, RunOptions),
    Cancel(RunId),
    Inspect(Box<InspectRequest>),
    LinkSource(Box<InspectRequest>, Box<Inspection>),
    ListKernels(Arc<Scenario>, Target),
    /// Watches these files from now on, and no others.
    WatchFiles(Vec<PathBuf>),
    Reload(Arc<Scenario>),
    Load(PathBuf, Origin),
    /// Writes a scenario for a source's kernel.
    Draft {
        name: PathBuf,
        source: PathBuf,
        code: BareCode,
    },
    CopyScenario {
        from: String,
        name: String,
    },
}

impl From<Task> for Effect {
    fn from(task: Task) -> Self {
        Self::Background(task)
    }
}
