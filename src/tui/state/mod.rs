//! Everything that the explorer knows.

mod board;
mod fleet;
mod grid;
mod inspector;
mod runs;
mod scroll;
mod sheet;

use std::cell::RefCell;

use ratatui::layout::Rect;
use tui_input::Input;

pub use board::{Board, Entry, Filter};
pub use fleet::Fleet;
pub use grid::{Dimension, Grid, Row, Spot};
pub use inspector::{Inspected, Inspector, Wanted};
pub use runs::{Cause, Runs, Scope};
pub use scroll::{Motion, Scroll};
pub use sheet::{Activity, Cell, Sheet};

use crate::compile::Target;
use crate::device::DeviceId;
use crate::document::FileError;
use crate::engine::RunOptions;
use crate::present::Line;
use crate::scenario::Selected;

/// What the command line asked the explorer to show.
pub struct Start {
    pub selected: Vec<Selected>,
    pub problems: Vec<FileError>,
    /// Whether the user named what is selected.
    pub named: bool,
    pub devices: Vec<DeviceId>,
    pub targets: Vec<Target>,
    pub options: RunOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub enum Tab {
    Devices,
    Scenarios,
    Kernel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Devices,
    Properties,
    Scenarios,
    Grid,
    Result,
    Instructions,
    Facts,
    Source,
}

impl Tab {
    pub fn panes(self) -> &'static [Pane] {
        match self {
            Self::Devices => &[Pane::Devices, Pane::Properties],
            Self::Scenarios => &[Pane::Scenarios, Pane::Grid, Pane::Result],
            Self::Kernel => &[Pane::Facts, Pane::Instructions, Pane::Source],
        }
    }
}

/// What takes the keys in place of the tab.
pub enum Mode {
    Browsing,
    Help(Scroll),
    Typing(Question, Input),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    Filter,
    Value,
    Repeats,
    Target,
    CopyName,
}

/// What a click can land on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hit {
    Tab(Tab),
    Pane(Pane),
    /// The item at this index of a pane's list.
    Item(Pane, usize),
    Cell(Spot),
}

pub struct App {
    pub(super) tab: Tab,
    /// For each tab.
    pub(super) focus: [Pane; 3],
    pub(super) mode: Mode,
    /// Shown in the footer until the next key.
    pub(super) notice: Option<Line>,
    pub(super) fleet: Fleet,
    pub(super) board: Board,
    pub(super) runs: Runs,
    pub(super) inspector: Inspector,
    /// Where the last frame put things, with the topmost last.
    pub(super) hits: RefCell<Vec<(Rect, Hit)>>,
}

impl App {
    pub fn new(start: Start) -> Self {
        let tab = match () {
            () if !start.targets.is_empty() => Tab::Kernel,
            () if start.named => Tab::Scenarios,
            () => Tab::Devices,
        };
        let is_single = start.named && start.selected.len() + start.problems.len() == 1;
        Self {
            tab,
            focus: [
                Pane::Devices,
                if is_single { Pane::Grid } else { Pane::Scenarios },
                Pane::Instructions,
            ],
            mode: Mode::Browsing,
            notice: None,
            fleet: Fleet::new(start.devices),
            board: Board::new(start.selected, start.problems),
            runs: Runs::new(start.options),
            inspector: Inspector::new(&start.targets),
            hits: RefCell::default(),
        }
    }

    pub(super) fn pane(&self) -> Pane {
        self.focus[self.tab as usize]
    }

    pub fn is_running(&self) -> bool {
        self.runs.is_active()
    }

    /// Whether a spinner is turning.
    pub fn is_animated(&self) -> bool {
        self.is_running() || self.fleet.is_searching() || self.inspector.is_waiting
    }
}
