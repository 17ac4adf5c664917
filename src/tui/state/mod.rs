//! Everything that the explorer knows.

mod cause;
mod cause_list;
mod device_list;
mod filter;
mod grid;
mod history_tab;
mod inspector;
mod kernel_list;
mod measure_tab;
mod measurements;
pub mod panels;
mod picker;
mod runs;
mod scenario_list;
mod scroll;
mod sheet;
mod source_view;
mod tab;

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;

use ratatui::layout::Rect;
use tui_input::Input;

pub use crate::search::Filter;
pub use cause::describe as describe_cause;
pub use cause_list::{CauseGroup, CauseList, SheetCell};
pub use device_list::{DeviceList, ListedDevice};
pub use filter::StatusFilter;
pub use grid::{CellId, Dimension, Grid, GridRow, GridStyle};
pub use history_tab::{Captions, HistoryTab, ReportChoice};
pub use inspector::{InspectRequest, Inspected, Inspector};
pub use kernel_list::KernelList;
pub use measurements::{MeasureEntry, Measurements};
pub use picker::Picker;
pub use runs::{RunId, RunScope, Runs, Trigger};
pub use scenario_list::{ListEntry, ScenarioList};
pub use scroll::{Motion, Scroll};
pub use sheet::{Activity, Cell, Sheet};
pub use source_view::SourceView;
pub use tab::{Pane, Tab};

use crate::compile::Target;
use crate::device::DeviceId;
use crate::document::FileError;
use crate::engine::RunOptions;
use crate::present::styled::Line;
use crate::report::LastStatus;
use crate::scenario::{Case, Scenario, Selected};

/// What the command line asked the explorer to show.
pub struct Start {
    pub selected: Vec<Selected>,
    pub problems: Vec<FileError>,
    /// Whether the user named what is selected.
    pub named: bool,
    pub devices: Vec<DeviceId>,
    pub targets: Vec<Target>,
    /// What to search a built file's kernels for.
    pub kernel_search: String,
    /// Reports to list in place of the history.
    pub reports: Vec<PathBuf>,
    pub options: RunOptions,
}

/// Where keys go: to the tab, to the help, or to a prompt.
pub enum Mode {
    Browsing,
    Help(Scroll),
    Typing(Prompt, Input),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prompt {
    Filter,
    Value,
    Repeats,
    Target,
    CopyName,
    ScenarioName,
    ReportName,
    ReproducerName,
}

/// What a click can land on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MouseTarget {
    Tab(Tab),
    Pane(Pane),
    /// The item at this index of a pane's list.
    Item(Pane, usize),
    Cell(CellId),
}

pub struct App {
    pub(super) tab: Tab,
    /// The pane that has the focus in each tab.
    pub(super) focus: [Pane; 5],
    pub(super) mode: Mode,
    /// Shown in the footer until the next key.
    pub(super) notice: Option<Line>,
    /// The line of a finding that the editor was last opened at.
    pub(super) last_site: Option<(std::path::PathBuf, u32)>,
    pub(super) device_list: DeviceList,
    pub(super) scenarios: ScenarioList,
    /// Present while the scenario under the cursor stands for a source alone.
    pub(super) picker: Option<Picker>,
    pub(super) runs: Runs,
    pub(super) inspector: Inspector,
    pub(super) history: HistoryTab,
    pub(super) measurements: Measurements,
    /// Where the last frame put things, with the topmost last.
    pub(super) hits: RefCell<Vec<(Rect, MouseTarget)>>,
}

impl App {
    pub fn new(start: Start) -> Self {
        let tab = if !start.reports.is_empty() {
            Tab::History
        } else if !start.targets.is_empty() {
            Tab::Kernel
        } else if start.named {
            Tab::Scenarios
        } else {
            Tab::Devices
        };
        Self {
            tab,
            focus: [Pane::Devices, Pane::Scenarios, Pane::Kernels, Pane::Runs, Pane::Timed],
            mode: Mode::Browsing,
            notice: None,
            last_site: None,
            device_list: DeviceList::new(start.devices),
            scenarios: ScenarioList::new(start.selected, start.problems),
            picker: None,
            runs: Runs::new(start.options),
            inspector: Inspector::new(&start.targets, &start.kernel_search),
            history: HistoryTab::new(start.reports),
            measurements: Measurements::default(),
            hits: RefCell::default(),
        }
    }

    /// The pane that has the focus. If that one has gone, the tab's main pane has it.
    pub(super) fn pane(&self) -> Pane {
        let focus = self.focus[self.tab as usize];
        match self.tab {
            _ if self.panes().contains(&focus) => focus,
            Tab::Kernel => Pane::Instructions,
            _ => self.panes()[0],
        }
    }

    /// The panes that the current tab has now, in the order that `Tab` visits them.
    pub(super) fn panes(&self) -> &'static [Pane] {
        match self.tab {
            Tab::Kernel if self.built_file().is_some() => {
                &[Pane::Kernels, Pane::Targets, Pane::Facts, Pane::Instructions]
            }
            Tab::Scenarios if self.scenarios.causes.is_some() => &[Pane::Causes, Pane::Result],
            Tab::Scenarios if self.scenarios.is_single() => &[Pane::Grid, Pane::Result],
            tab => tab.panes(),
        }
    }

    /// Whether a source's kernels are shown in place of the grid.
    pub(super) fn is_picker_shown(&self) -> bool {
        self.picker.is_some()
            && self.scenarios.problem().is_none()
            && self.scenarios.causes.is_none()
    }

    /// The scenario under the cursor, if it stands for a built file.
    pub(super) fn built_file(&self) -> Option<&Arc<Scenario>> {
        let scenario = &self.scenarios.sheet()?.scenario;
        scenario.bare_binary().map(|_| scenario)
    }

    /// That file's kernels, once they have been read.
    pub(super) fn kernel_list(&self) -> Option<&KernelList> {
        let scenario = self.built_file()?;
        self.inspector.list.as_deref().filter(|list| Arc::ptr_eq(&list.scenario, scenario))
    }

    /// The case whose kernel the kernel tab shows.
    pub(super) fn inspected_case(&self) -> Option<Case> {
        match (self.built_file(), &self.picker) {
            (Some(_), _) => self.kernel_list()?.case.clone(),
            (None, Some(picker)) => Some(picker.case.clone()),
            (None, None) => self.scenarios.case(),
        }
    }

    /// The devices in use that are on this machine. Those of an opened report cannot run anything.
    pub(super) fn own_devices(&self) -> Vec<usize> {
        self.device_list
            .in_use()
            .into_iter()
            .filter(|place| self.device_list.members[*place].is_here())
            .collect()
    }

    /// What a cell's run before this one gave, if that was another status.
    /// The runtime is named only if it differs from the present one.
    pub(super) fn changed_from(&self, sheet: &Sheet, cell_id: CellId) -> Option<LastStatus> {
        let cell = sheet.cell(cell_id);
        let device = &self.device_list.members.get(cell_id.device).filter(|it| it.is_here())?.info;
        let result = cell.result.as_ref()?;
        let mut last = match cell.earlier {
            Some(status) => LastStatus { status, runtime: None },
            None => self.history.last_statuses.get(device, &result.id)?.clone(),
        };
        last.runtime
            .take_if(|then| device.runtime.as_ref().is_some_and(|now| now.version == **then));
        (last.status != result.outcome.status).then_some(last)
    }

    pub fn is_running(&self) -> bool {
        self.runs.is_active()
    }

    /// Whether a spinner is turning.
    pub fn is_animated(&self) -> bool {
        self.is_running()
            || self.device_list.is_searching()
            || self.inspector.is_waiting
            || self.inspector.is_linking
            || self.history.is_waiting
    }
}
