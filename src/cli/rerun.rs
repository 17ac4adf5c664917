//! `hipscope run --failed`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;

use super::run::{Plan, Work};
use super::{BadFiles, Context, Exit, NoDevice, args, output, select};
use crate::device::DeviceId;
use crate::engine::CaseResult;
use crate::present::doctor::why_absent;
use crate::present::styled::{Line, Tone};
use crate::report::{History, Policy, Report};
use crate::scenario::{Case, Catalogue, Origin, Scenario, Selected};

/// This host's last run.
pub struct LastFailures(Report);

impl LastFailures {
    pub fn read(history: Option<&History>) -> Result<Self> {
        let read = |path: PathBuf| {
            Report::read(&path)
                .inspect_err(|problem| output::complain("warning", &problem.summary))
                .ok()
        };
        let last = history.into_iter().flat_map(History::own_files).find_map(read);
        last.map(Self)
            .ok_or_else(|| anyhow!("there is no earlier run on this host to take failures from"))
    }

    /// Each failure goes to the device that it happened on, wherever that is numbered now, unless
    /// the command line names devices. A selection narrows the failures.
    pub async fn plan(&self, context: &Context, args: &args::Run) -> Result<Plan> {
        let mut results = self.0.results().iter().map(Arc::as_ref).collect_vec();
        if !args.selection.terms.is_empty() || !args.selection.with.is_empty() {
            let (selected, _) = select(args.selection.clone()).await?;
            let wanted: HashSet<_> =
                selected.iter().flat_map(Selected::cases).map(|case| case.id()).collect();
            results.retain(|result| wanted.contains(&result.id));
        }
        let failures = results.iter().copied().filter(|result| Policy::default().fails(result));
        let (cases, bad_files) = cases_of(failures);

        let doubt = match () {
            () if !self.0.complete => {
                Some("the last run did not finish, so some of its cases never ran")
            }
            () if results.is_empty() => Some("nothing that is selected was in the last run"),
            () => None,
        };
        match doubt {
            Some(doubt) => output::complain("warning", doubt),
            None if cases.is_empty() && bad_files.0.is_empty() => {
                output::remark([Line::of(
                    Tone::GOOD,
                    "Nothing that is selected failed last time.",
                )]);
            }
            None => {}
        }
        let work = if args.on.devices.is_empty() || cases.is_empty() {
            self.on_the_same_devices(context, &cases).await?
        } else {
            let cases = cases.into_iter().map(|(_, case)| case).unique_by(Case::id).collect_vec();
            let devices = context.devices(&args.on.devices).await?;
            devices.into_iter().map(|device| (device, cases.clone())).collect()
        };
        Ok(Plan { work, bad_files, if_idle: doubt.map_or(Exit::Fine, |_| Exit::NothingRan) })
    }

    async fn on_the_same_devices(
        &self,
        context: &Context,
        cases: &[(DeviceId, Case)],
    ) -> Result<Work> {
        let (mut cases, mut work) = (cases.iter().cloned().into_group_map(), Vec::new());
        for old in &self.0.devices {
            let Some(cases) = cases.remove(&old.id) else { continue };
            let found = context.engine.discover(old.backend).await;
            let Some(device) =
                found.devices.iter().find(|device| device.identity() == old.identity())
            else {
                let what = format!("the {} that was {} last time is not here", old.name, old.id);
                bail!(NoDevice { what, why: why_absent(&[found]) });
            };
            work.push((device.clone(), cases));
        }
        Ok(work)
    }
}

/// The cases that these are results of, as their files now stand, each with the device it ran on.
fn cases_of<'a>(
    results: impl Iterator<Item = &'a CaseResult>,
) -> (Vec<(DeviceId, Case)>, BadFiles) {
    let (catalogue, mut scenarios) = (Catalogue::built_in(), HashMap::new());
    let (mut cases, mut bad_files) = (Vec::new(), BadFiles::default());
    for result in results {
        let read = || scenario_of(result, &catalogue).map_err(|why| bad_files.add(why)).ok();
        let Some(scenario) = scenarios.entry(&result.scenario).or_insert_with(read) else {
            continue;
        };
        match case_of(result, scenario) {
            Ok(case) => cases.push((result.device, case)),
            Err(why) => bad_files.add(format!("{}: {why}", result.id)),
        }
    }
    (cases, bad_files)
}

fn scenario_of(result: &CaseResult, catalogue: &Catalogue) -> Result<Arc<Scenario>, String> {
    match &result.file {
        Some(file) => {
            Scenario::load(Path::new(file), Origin::Path).map_err(|problem| problem.to_string())
        }
        None => catalogue
            .get(&result.scenario)
            .cloned()
            .ok_or_else(|| format!("there is no longer a scenario `{}`", result.scenario)),
    }
}

fn case_of(result: &CaseResult, scenario: &Arc<Scenario>) -> Result<Case, String> {
    let typed = || {
        result.variant.iter().try_fold(scenario.case(0), |case, (axis, value)| {
            case.with_value(axis, &value.to_string())
        })
    };
    scenario.find(&result.variant).map_or_else(typed, Ok)
}
