//! The one table of keys, from which dispatch, the footer and the help are all made.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::state::{Motion, Tab};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Quit,
    Suspend,
    Help,
    Show(Tab),
    NextPane,
    PreviousPane,
    Back,
    Move(Motion),
    Left,
    Right,
    Filter,
    RunAll,
    Measure,
    Cancel,
    Enter,
    Rerun,
    RerunFresh,
    Repeat,
    RepeatUntilFailure,
    Failures,
    NextProblem,
    PreviousProblem,
    Map,
    Causes,
    Mark,
    MarkRow,
    MarkColumn,
    NextColumnAxis,
    NextRowAxis,
    SetValue,
    Next,
    Previous,
    NextDevice,
    AddTarget,
    NextKernel,
    Zoom,
    Pin,
    NextMatch,
    PreviousMatch,
    EditKernel,
    EditScenario,
    EditFinding,
    CopyRerun,
    CopyReport,
    SaveReport,
    SaveReproducer,
    NextOfSourceLine,
}

pub struct Binding {
    /// As [`name`] spells them.
    pub keys: &'static [&'static str],
    pub command: Command,
    /// Empty for every tab.
    pub tabs: &'static [Tab],
    pub help: &'static str,
    /// A word for the footer, if the key belongs there.
    pub short: &'static str,
}

const ANY: &[Tab] = &[];
const DEVICES: &[Tab] = &[Tab::Devices];
const SCENARIOS: &[Tab] = &[Tab::Scenarios];
const KERNEL: &[Tab] = &[Tab::Kernel];
const HISTORY: &[Tab] = &[Tab::History];
const MEASURE: &[Tab] = &[Tab::Measure];
const CASE: &[Tab] = &[Tab::Scenarios, Tab::Kernel];

const fn bind(
    keys: &'static [&'static str],
    command: Command,
    tabs: &'static [Tab],
    short: &'static str,
    help: &'static str,
) -> Binding {
    Binding { keys, command, tabs, help, short }
}

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = &[
    bind(&["a"], Command::RunAll, &[Tab::Devices, Tab::Scenarios], "run all", "run all that is listed"),
    bind(&["r"], Command::Rerun, ANY, "rerun", "rerun the case under the cursor"),
    bind(&["c"], Command::Cancel, ANY, "cancel", "cancel the run"),
    bind(&["p"], Command::NextProblem, SCENARIOS, "problem", "go to the next failure, or else quirk"),
    bind(&["P"], Command::PreviousProblem, SCENARIOS, "", "go to the previous one"),
    bind(&["Enter"], Command::Enter, SCENARIOS, "run", "run what is marked, or else under the cursor"),
    bind(&["R"], Command::RerunFresh, SCENARIOS, "", "rerun in a fresh worker"),
    bind(&["n"], Command::Repeat, SCENARIOS, "", "rerun some number of times"),
    bind(&["u"], Command::RepeatUntilFailure, SCENARIOS, "", "rerun until it fails"),
    bind(&["f"], Command::Failures, SCENARIOS, "failures", "list only failures"),
    bind(&["/"], Command::Filter, DEVICES, "filter", "filter as you type"),
    bind(&["/"], Command::Filter, SCENARIOS, "filter", "filter by id or by status: /int, /quirk"),
    bind(&["v"], Command::Map, SCENARIOS, "", "switch between the table and the dense map"),
    bind(&["w"], Command::Causes, SCENARIOS, "", "why: group what did not pass by its cause"),
    bind(&["s"], Command::SaveReport, SCENARIOS, "save", "save the listed results as a report"),
    bind(&["S"], Command::SaveReproducer, CASE, "", "save the case as a plain HIP program"),
    bind(&["Space"], Command::Mark, SCENARIOS, "", "mark the cell, the scenario or the cause"),
    bind(&["m"], Command::MarkRow, SCENARIOS, "", "mark the row"),
    bind(&["M"], Command::MarkColumn, SCENARIOS, "", "mark the column"),
    bind(&["x"], Command::NextColumnAxis, SCENARIOS, "axes", "put another axis across"),
    bind(&["X"], Command::NextRowAxis, SCENARIOS, "", "put another axis down"),
    bind(&["]"], Command::Next, SCENARIOS, "", "next scenario"),
    bind(&["["], Command::Previous, SCENARIOS, "", "previous scenario"),
    bind(&["d"], Command::NextDevice, SCENARIOS, "", "use each device in turn, then every GPU"),
    bind(&["Space"], Command::Mark, DEVICES, "use", "use this device, or stop using it"),
    bind(&["Enter"], Command::Enter, DEVICES, "scenarios", "use only this device; on a known quirk, run its scenario"),
    bind(&["p"], Command::Pin, DEVICES, "compare", "pin this device, to see only how others differ"),
    bind(&["]"], Command::Next, KERNEL, "next case", "next case"),
    bind(&["["], Command::Previous, KERNEL, "", "previous case"),
    bind(&["z"], Command::Zoom, KERNEL, "zoom", "show only this pane, or all of them again"),
    bind(&["p"], Command::Pin, KERNEL, "compare", "pin this kernel, to compare another case or target"),
    bind(&["d"], Command::NextDevice, KERNEL, "device", "next device or target"),
    bind(&["t"], Command::AddTarget, KERNEL, "target", "compile for another target"),
    bind(&["o"], Command::NextKernel, KERNEL, "", "the case's other kernels"),
    bind(&["Enter"], Command::NextOfSourceLine, KERNEL, "", "next instruction from the same source line"),
    bind(&["/"], Command::Filter, KERNEL, "search", "search the source or the instructions"),
    bind(&["n"], Command::NextMatch, KERNEL, "", "next match"),
    bind(&["N"], Command::PreviousMatch, KERNEL, "", "previous match"),
    bind(&["="], Command::SetValue, CASE, "", "try a value: an axis, grid, block or shared"),
    bind(&["e"], Command::EditKernel, CASE, "edit", "edit the kernel; saving reruns it"),
    bind(&["E"], Command::EditScenario, CASE, "", "edit the scenario"),
    bind(&["o"], Command::EditFinding, SCENARIOS, "", "edit at a finding's line; again for the next"),
    bind(&["y"], Command::CopyRerun, CASE, "copy", "copy the command that reruns the case"),
    bind(&["Enter"], Command::Enter, HISTORY, "open", "show this run in the grid, beside this machine's results"),
    bind(&["p"], Command::Pin, HISTORY, "compare", "pin this run, to see what others changed"),
    bind(&["Y"], Command::CopyReport, SCENARIOS, "", "copy the listed results as Markdown"),
    bind(&["s"], Command::SaveReport, HISTORY, "save", "save this run as a report"),
    bind(&["Y"], Command::CopyReport, HISTORY, "markdown", "copy this run as Markdown"),
    bind(&["b"], Command::Measure, SCENARIOS, "bench", "time this scenario's listed cases, and rank them"),
    bind(&["b"], Command::Measure, DEVICES, "bench", "measure the devices in use"),
    bind(&["Enter"], Command::Enter, MEASURE, "measure", "measure what is under the cursor"),
    bind(&["a"], Command::Measure, MEASURE, "", "measure the devices in use"),
    bind(&["p"], Command::Pin, MEASURE, "pin", "keep these times beside the next ones"),
    bind(&["s"], Command::SaveReport, MEASURE, "save", "save these times as a report"),
    bind(&["d"], Command::NextDevice, MEASURE, "device", "use each device in turn, then every GPU"),
    bind(&["Down", "j"], Command::Move(Motion::Down), ANY, "", "down"),
    bind(&["Up", "k"], Command::Move(Motion::Up), ANY, "", "up"),
    bind(&["Left", "h"], Command::Left, ANY, "", "left"),
    bind(&["Right", "l"], Command::Right, ANY, "", "right"),
    bind(&["PageDown"], Command::Move(Motion::PageDown), ANY, "", "a page down"),
    bind(&["PageUp"], Command::Move(Motion::PageUp), ANY, "", "a page up"),
    bind(&["Home", "g"], Command::Move(Motion::Top), ANY, "", "to the top"),
    bind(&["End", "G"], Command::Move(Motion::Bottom), ANY, "", "to the bottom"),
    bind(&["Tab"], Command::NextPane, ANY, "", "next pane"),
    bind(&["Shift-Tab"], Command::PreviousPane, ANY, "", "previous pane"),
    bind(&["1"], Command::Show(Tab::Devices), ANY, "", "devices"),
    bind(&["2"], Command::Show(Tab::Scenarios), ANY, "", "scenarios"),
    bind(&["3"], Command::Show(Tab::Kernel), ANY, "", "the kernel of the case under the cursor"),
    bind(&["4"], Command::Show(Tab::History), ANY, "", "history"),
    bind(&["5"], Command::Show(Tab::Measure), ANY, "", "speed: charts and rankings"),
    bind(&["Esc"], Command::Back, ANY, "", "clear the filter, marks or pin, or step back"),
    bind(&["Ctrl-z"], Command::Suspend, ANY, "", "suspend"),
    bind(&["?"], Command::Help, ANY, "keys", "these keys"),
    bind(&["q", "Ctrl-c"], Command::Quit, ANY, "quit", "quit"),
];

pub fn bindings(tab: Tab) -> impl Iterator<Item = &'static Binding> {
    BINDINGS.iter().filter(move |binding| binding.tabs.is_empty() || binding.tabs.contains(&tab))
}

pub fn command(key: KeyEvent, tab: Tab) -> Option<Command> {
    let name = name(key);
    bindings(tab)
        .find(|binding| binding.keys.contains(&name.as_str()))
        .map(|binding| binding.command)
}

fn name(key: KeyEvent) -> String {
    let base = match key.code {
        KeyCode::Char(' ') => "Space".into(),
        KeyCode::Char(letter) => letter.into(),
        KeyCode::BackTab => "Shift-Tab".into(),
        other => format!("{other:?}"),
    };
    let held = [(KeyModifiers::CONTROL, "Ctrl-"), (KeyModifiers::ALT, "Alt-")]
        .into_iter()
        .filter(|(modifier, _)| key.modifiers.contains(*modifier));
    held.map(|(_, prefix)| prefix).chain([base.as_str()]).collect()
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use strum::VariantArray;

    use super::*;

    #[test]
    fn no_key_does_two_things() {
        for tab in Tab::VARIANTS {
            assert_eq!(
                bindings(*tab).flat_map(|binding| binding.keys).duplicates().next(),
                None,
                "{tab:?}"
            );
        }
    }

    #[test]
    fn the_manual_lists_every_key() {
        let manual = include_str!("../../docs/explorer.md");
        for binding in BINDINGS.iter().filter(|binding| {
            !matches!(binding.command, Command::Move(_) | Command::Left | Command::Right)
        }) {
            assert!(manual.contains(&format!("`{}`", binding.keys[0])), "{}", binding.keys[0]);
        }
    }
}
