//! `hipscope run --failed`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use itertools::Itertools;

use super::exit::{Exit, NoDevice};
use super::invocation::Invocation;
use super::schedule::{CasesByDevice, Schedule, on_each};
use super::select::{BadFiles, catalogue};
use super::{args, output};
use crate::device::DeviceInfo;
use crate::document::FileError;
use crate::engine::CaseResult;
use crate::execute::{Outcome, Status};
use crate::present::doctor::{diagnosis, why_absent};
use crate::present::styled::{Line, Tone};
use crate::report::{History, Report};
use crate::scenario::{Axis, Case, Catalogue, Origin, Scenario, Selected, Selection};

/// Schedules the last run's failures. Each goes to the physical device that it failed on, even if
/// that has another number now, unless the command line names devices. A selection narrows them.
pub async fn schedule(
    invocation: &Invocation,
    args: &args::Run,
    history: Option<&History>,
) -> Result<Schedule> {
    let last_run = LastRun::read(history)?;
    let scenarios = last_run.scenarios();
    let (selected, mut bad_files) = narrow(&args.selection, &scenarios)?;

    let mut latest = LatestResults::default();
    for (device, cases) in last_run.never_ran(invocation, args, &selected).await? {
        let device = Arc::new(device);
        for case in cases {
            latest.of(&device).insert(case.id(), Some(Failure { case, found_within: None }));
        }
    }
    let ids: HashSet<_> = selected.iter().flat_map(Selected::cases).map(|case| case.id()).collect();
    let policy = args.policy();
    for (device, result) in last_run.results() {
        let Some(it) = selected.iter().find(|it| it.scenario.name == result.scenario) else {
            continue;
        };
        match case_of(result, &it.scenario) {
            Ok(case) => {
                let cases = along_new_axes(case, result).filter(|case| ids.contains(&case.id()));
                for case in cases {
                    latest.note(&device, case, &result.outcome, policy.fails(result));
                }
            }
            Err(why) if policy.fails(result) => {
                let why = format!("{} cannot be run again: {why}", result.id);
                bad_files.0.push(FileError::new(&it.scenario.document.path, why));
            }
            _ => {}
        }
    }
    bad_files.0.dedup();
    bad_files.show();

    let is_unknown = latest.0.is_empty() && bad_files.0.is_empty();
    let doubt = last_run
        .doubt()
        .or_else(|| is_unknown.then(|| "nothing that is selected was in the last run".into()));
    let failures = latest.failures();
    if let Some(doubt) = &doubt {
        output::diagnostic("warning", doubt);
    } else if failures.is_empty() && bad_files.0.is_empty() {
        output::eprint([Line::of(Tone::GOOD, "Nothing that is selected failed last time.")]);
    }
    let work = if args.on.devices.is_empty() || failures.is_empty() {
        on_the_same_devices(invocation, failures).await?
    } else {
        let cases = failures.into_iter().flat_map(|(_, cases)| cases);
        let cases = cases.unique_by(Case::id).collect_vec();
        let devices = invocation.devices(&args.on.devices).await?;
        devices.into_iter().map(|device| (device, cases.clone())).collect()
    };
    Ok(Schedule { work, bad_files, if_idle: doubt.map_or(Exit::Success, |_| Exit::NothingRan) })
}

/// This host's last full run and the runs since, oldest first. Those later runs either used
/// `--failed`, and so update some of its results, or could not start at all.
struct LastRun(Vec<Report>);

impl LastRun {
    fn read(history: Option<&History>) -> Result<Self> {
        let read = |path: PathBuf| {
            Report::read(&path)
                .inspect_err(|problem| output::diagnostic("warning", &problem.summary))
                .ok()
        };
        let newest_first = history.into_iter().flat_map(History::own_files).filter_map(read);
        let mut reports =
            newest_first.take_while_inclusive(|report| !stands_alone(report)).collect_vec();
        ensure!(!reports.is_empty(), "there is no earlier run on this host to take failures from");
        reports.reverse();
        Ok(Self(reports))
    }

    /// The reason, if there is one, why finding no failures would not mean that all is well.
    fn doubt(&self) -> Option<String> {
        let problems =
            self.0.iter().filter(|report| !report.only_failed).flat_map(|it| &it.problems);
        let first = &self.0[0];
        if let Some(problem) = problems.rev().find(|problem| problem.file.is_none()) {
            Some(format!("the last run had a problem: {}", problem.summary()))
        } else if first.only_failed {
            Some("the history no longer has the run that the last one repeated".into())
        } else if !first.complete {
            Some("the last run did not finish, so some of its cases never ran".into())
        } else {
            None
        }
    }

    fn results(&self) -> impl Iterator<Item = (Arc<DeviceInfo>, &CaseResult)> {
        self.0.iter().flat_map(|report| {
            let devices = report.devices.iter().cloned().map(Arc::new).collect_vec();
            report.results().iter().filter_map(move |result| {
                let device = devices.iter().find(|device| device.id == result.device)?;
                Some((Arc::clone(device), result.as_ref()))
            })
        })
    }

    /// The run's scenarios as their files now stand, with the values that `--set` gave them.
    fn scenarios(&self) -> Catalogue {
        let built_in = Catalogue::built_in();
        let mut loaded = IndexMap::new();
        for (_, result) in self.results() {
            let load = || match &result.file {
                Some(file) => Scenario::load(Path::new(file), Origin::Path),
                None => built_in.get(&result.scenario).cloned().ok_or_else(|| {
                    FileError::new(
                        Path::new(&result.scenario),
                        "there is no longer such a scenario",
                    )
                }),
            };
            let entry = loaded.entry((&result.scenario, result.file.as_ref())).or_insert_with(load);
            if let Ok(scenario) = entry
                && let Ok(case) = case_of(result, scenario)
            {
                *scenario = case.scenario;
            }
        }
        let has_results: HashSet<_> = loaded.keys().filter_map(|(_, file)| *file).collect();
        let bad_files = self.0[0].problems.iter().filter_map(|problem| problem.file.as_ref());
        let reloaded = bad_files
            .filter(|file| !has_results.contains(file))
            .unique()
            .map(|file| Scenario::load(Path::new(file), Origin::Path));

        let mut catalogue = Catalogue::default();
        for scenario in loaded.into_values().chain(reloaded) {
            catalogue.add(scenario);
        }
        // A scenario that runs only when named was named in the last run, so it need not be again.
        for scenario in catalogue.scenarios.iter_mut().filter(|scenario| scenario.only_when_named) {
            Arc::make_mut(scenario).only_when_named = false;
        }
        catalogue
    }

    /// The selected cases of the files that were broken in the last run and have since been fixed,
    /// on the devices that the run was meant for.
    async fn never_ran(
        &self,
        invocation: &Invocation,
        args: &args::Run,
        selected: &[Selected],
    ) -> Result<CasesByDevice> {
        let mut work = Vec::new();
        for problem in &self.0[0].problems {
            let file = problem.file.as_deref().map(Path::new);
            let is_of_file = |it: &&Selected| Some(it.scenario.document.path.as_path()) == file;
            let Some(mended) = selected.iter().find(is_of_file) else { continue };
            let wanted =
                if args.on.devices.is_empty() { &problem.devices } else { &args.on.devices };
            let devices = invocation.devices(wanted).await?;
            work.extend(on_each(invocation, devices, vec![mended.clone()]).await);
        }
        Ok(work)
    }
}

/// Whether this is a full run, which makes all earlier runs irrelevant.
fn stands_alone(report: &Report) -> bool {
    let has_bad_file = report.problems.iter().any(|problem| problem.file.is_some());
    !report.only_failed && (!report.devices.is_empty() || has_bad_file)
}

/// Applies a selection to the last run's scenarios. A term may name another known scenario, which
/// is no error but selects nothing.
fn narrow(selection: &Selection, last: &Catalogue) -> Result<(Vec<Selected>, BadFiles)> {
    let mut known =
        Catalogue { scenarios: last.scenarios.clone(), problems: last.problems.clone() };
    if !selection.terms.is_empty() {
        let others = catalogue().scenarios.into_iter();
        known.scenarios.extend(others.filter(|other| last.get(&other.name).is_none()));
    } else if last.scenarios.is_empty() {
        return Ok((Vec::new(), BadFiles(known.problems)));
    }
    let (mut selected, problems) = selection.resolve(&known)?;
    selected
        .retain(|it| last.get(&it.scenario.name).is_some_and(|own| own.is_same_file(&it.scenario)));
    Ok((selected, BadFiles(problems)))
}

/// By id, each case that has failed and not passed since. `None` for any other case that ran.
type FailedCases = IndexMap<String, Option<Failure>>;

struct Failure {
    case: Case,
    /// If the checker found it, how many blocks the checker had seen.
    found_within: Option<u64>,
}

/// The latest result of each case on each device, by the device's identity.
#[derive(Default)]
struct LatestResults(IndexMap<String, (Arc<DeviceInfo>, FailedCases)>);

impl LatestResults {
    fn of(&mut self, device: &Arc<DeviceInfo>) -> &mut FailedCases {
        let new = || (Arc::clone(device), IndexMap::new());
        &mut self.0.entry(device.identity()).or_insert_with(new).1
    }

    /// A skip does not clear a failure, nor does a pass that was checked less far than the finding.
    fn note(&mut self, device: &Arc<DeviceInfo>, case: Case, outcome: &Outcome, failed: bool) {
        let failure = self.of(device).entry(case.id()).or_default();
        let unchecked = failure.as_ref().and_then(|it| it.found_within).filter(|blocks| {
            !outcome.coverage.is_some_and(|it| it.complete || it.blocks >= *blocks)
        });
        if failed {
            let found = outcome.coverage.filter(|_| !outcome.findings.is_empty());
            *failure =
                Some(Failure { case, found_within: unchecked.or(found.map(|it| it.blocks)) });
        } else if outcome.status != Status::Skip && unchecked.is_none() {
            *failure = None;
        }
    }

    /// The failed cases, with each device as it was described then. They are sorted, because the
    /// history has results in the order in which they arrived.
    fn failures(self) -> CasesByDevice {
        let order =
            |a: &Case, b: &Case| (&a.scenario.name, a.index).cmp(&(&b.scenario.name, b.index));
        let devices = self.0.into_values().map(|(device, cases)| {
            (
                Arc::unwrap_or_clone(device),
                cases.into_values().flatten().map(|it| it.case).sorted_by(order).collect_vec(),
            )
        });
        devices.filter(|(_, cases)| !cases.is_empty()).sorted_by_key(|(it, _)| it.id).collect()
    }
}

async fn on_the_same_devices(
    invocation: &Invocation,
    failures: CasesByDevice,
) -> Result<CasesByDevice> {
    let mut work = Vec::new();
    for (old, cases) in failures {
        let found = invocation.engine.discover(old.backend).await;
        let Some(device) = found.devices.iter().find(|device| device.identity() == old.identity())
        else {
            let what = format!("the {} that was {} last time is not here", old.name, old.id);
            let found = [found];
            bail!(NoDevice { what, why: why_absent(&found), diagnosis: diagnosis(&found) });
        };
        work.push((device.clone(), cases));
    }
    Ok(work)
}

/// The case that this is a result of. If the scenario does not list its values, they are added.
fn case_of(result: &CaseResult, scenario: &Arc<Scenario>) -> Result<Case, String> {
    let with_added_values = || {
        result.variant.iter().try_fold(scenario.case(0), |case, (axis, value)| {
            case.with_value(axis, &value.to_string())
        })
    };
    scenario.find(&result.variant).map_or_else(with_added_values, Ok)
}

/// One case for each value of the axes that the scenario has gained since the result.
fn along_new_axes(first: Case, result: &CaseResult) -> impl Iterator<Item = Case> {
    let (scenario, variant) = (Arc::clone(&first.scenario), first.variant());
    let is_new =
        |axis: &Axis| variant.contains_key(&axis.name) && !result.variant.contains_key(&axis.name);
    let mut indices = vec![first.index];
    for (number, axis) in scenario.axes.iter().enumerate().filter(|(_, axis)| is_new(axis)) {
        let offsets = (0..axis.values.len()).map(|position| position * scenario.stride(number));
        indices = indices.into_iter().cartesian_product(offsets).map(|(a, b)| a + b).collect();
    }
    indices.into_iter().map(move |index| scenario.case(index))
}
