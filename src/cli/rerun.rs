//! `hipscope run --failed`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;

use super::{Context, Exit, NoDevice, args, output, select};
use crate::device::DeviceInfo;
use crate::engine::CaseResult;
use crate::present::doctor::why_absent;
use crate::report::{History, Report};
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
    pub async fn plan(
        &self,
        context: &Context,
        args: &args::Run,
    ) -> Result<(Vec<(DeviceInfo, Vec<Case>)>, Option<Exit>)> {
        let mut failures = self
            .0
            .results()
            .iter()
            .filter(|result| {
                result.outcome.status.is_failure() && result.expected_failure.is_none()
            })
            .collect_vec();
        if !args.selection.terms.is_empty() || !args.selection.with.is_empty() {
            let wanted: HashSet<_> = select(args.selection.clone())
                .await?
                .0
                .iter()
                .flat_map(Selected::cases)
                .map(|case| case.id())
                .collect();
            failures.retain(|result| wanted.contains(&result.id));
        }
        let (catalogue, mut scenarios, mut bad_files) =
            (Catalogue::built_in(), HashMap::new(), None);
        let mut cases = Vec::new();
        for result in failures {
            let scenario = scenarios.entry(&result.scenario).or_insert_with(|| {
                scenario_of(result, &catalogue)
                    .inspect_err(|why| output::complain("error", why))
                    .ok()
            });
            let case = scenario.as_ref().map(|scenario| {
                case_of(result, scenario)
                    .inspect_err(|why| output::complain("error", &format!("{}: {why}", result.id)))
            });
            match case {
                Some(Ok(case)) => cases.push((result.device, case)),
                _ => bad_files = Some(Exit::BadInput),
            }
        }
        if !self.0.complete {
            output::complain(
                "warning",
                "the last run did not finish, so some of its cases never ran",
            );
            bad_files = bad_files.or(cases.is_empty().then_some(Exit::NothingRan));
        }
        if !args.on.devices.is_empty() && !cases.is_empty() {
            let cases = cases.into_iter().map(|(_, case)| case).unique_by(Case::id).collect_vec();
            return Ok((
                context
                    .devices(&args.on.devices)
                    .await?
                    .into_iter()
                    .map(|device| (device, cases.clone()))
                    .collect(),
                bad_files,
            ));
        }
        let mut work = Vec::new();
        for old in
            self.0.devices.iter().filter(|old| cases.iter().any(|(device, _)| *device == old.id))
        {
            let found = context.engine.discover(old.backend).await;
            let Some(device) =
                found.devices.iter().find(|device| device.identity() == old.identity())
            else {
                bail!(NoDevice {
                    what: format!("the {} that was {} last time is not here", old.name, old.id),
                    why: why_absent(&[found])
                });
            };
            work.push((
                device.clone(),
                cases
                    .iter()
                    .filter(|(device, _)| *device == old.id)
                    .map(|(_, case)| case.clone())
                    .collect(),
            ));
        }
        Ok((work, bad_files))
    }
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
