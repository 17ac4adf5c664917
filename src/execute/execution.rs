//! What a worker sends back when a case has run.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::judge::{NO_FINDINGS, Observations, Rules, judge};
use super::metric::Metric;
use super::outcome::{Outcome, SharedUse, StepResult, Timing};
use crate::Value;
use crate::device::{Coverage, Device, KernelAttributes, Launch};

/// A worker's reply to a job: what it observed, and the rules to judge that by.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Execution {
    pub rules: Rules,
    pub observations: Observations,
    pub details: Details,
    /// Whether the process may have been damaged, and must not run another case.
    pub tainted: bool,
}

/// The facts about a case that go into its outcome but do not affect the verdict.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Details {
    pub measured: IndexMap<String, Value>,
    pub kernel: Option<KernelAttributes>,
    pub kernels: IndexMap<String, KernelAttributes>,
    pub launch: Option<Launch>,
    pub shared: Option<SharedUse>,
    pub time: Option<Timing>,
    pub metrics: Vec<Metric>,
    pub notes: Vec<String>,
    pub steps: Vec<StepResult>,
    pub second_run: bool,
    pub coverage: Option<Coverage>,
}

impl Execution {
    /// Stops the checker, if it is running, and adds what it found.
    ///
    /// This is called after a plan's first run, because the findings decide whether there is a
    /// second. It is called again when the case ends, for a procedure or a case that stopped early.
    pub(super) fn take_findings(&mut self, device: &mut dyn Device) {
        let Some(checked) = device.finish_checking() else { return };
        let observed = &mut self.observations;
        if checked.findings.iter().any(|finding| finding.kind.stops_thread()) {
            observed.checks.clear();
            self.details.time = None;
        }
        if observed.checks.len() > 1 || !checked.findings.is_empty() {
            observed.checks.retain(|observation| observation.check.name != NO_FINDINGS);
        }
        observed.findings = checked.findings;
        self.details.coverage = Some(checked.coverage);
    }

    /// Judges the observations, and adds the details to the verdict.
    pub fn outcome(self) -> Outcome {
        let verdict = judge(&self.rules, &self.observations);
        let details = self.details;
        Outcome {
            checks: self.observations.checks.into_iter().map(|observed| observed.check).collect(),
            measured: details.measured,
            kernel: details.kernel,
            kernels: details.kernels,
            launch: details.launch,
            shared: details.shared,
            time: details.time,
            metrics: details.metrics,
            notes: details.notes,
            steps: details.steps,
            second_run: details.second_run,
            coverage: details.coverage,
            ..verdict
        }
    }
}
