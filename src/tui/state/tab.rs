//! The tabs, and the panes that each one has.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub enum Tab {
    Devices,
    Scenarios,
    Kernel,
    History,
    Measure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Devices,
    Properties,
    Scenarios,
    Grid,
    Causes,
    Result,
    Kernels,
    Targets,
    Instructions,
    Facts,
    Source,
    Runs,
    Report,
    /// The list of what the Measure tab can time.
    Timed,
    Chart,
}

impl Tab {
    pub fn panes(self) -> &'static [Pane] {
        match self {
            Self::Devices => &[Pane::Devices, Pane::Properties],
            Self::Scenarios => &[Pane::Scenarios, Pane::Grid, Pane::Result],
            Self::Kernel => &[Pane::Facts, Pane::Instructions, Pane::Source],
            Self::History => &[Pane::Runs, Pane::Report],
            Self::Measure => &[Pane::Timed, Pane::Chart],
        }
    }
}
