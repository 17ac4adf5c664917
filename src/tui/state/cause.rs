//! Why a case did not pass, in a form that is the same for all cases with that cause.

use std::hash::{Hash, Hasher};

use crate::engine::CaseResult;
use crate::execute::{Outcome, Status};
use crate::text;

/// Small enough to keep for every cell, so that filtering and grouping never read a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cause {
    pub status: Status,
    pub is_bug: bool,
    digest: u64,
}

impl Cause {
    /// Numbers count only in a finding, where they are lines of source.
    pub fn of(result: &CaseResult) -> Self {
        let mut hasher = std::hash::DefaultHasher::new();
        let outcome = &result.outcome;
        let description = describe(outcome);
        if outcome.findings.is_empty() {
            text::without_numbers(&description).hash(&mut hasher);
        } else {
            description.hash(&mut hasher);
        }
        // Two scenarios can each have a check called `out`.
        if outcome.status == Status::Fail && outcome.hint.is_none() {
            result.scenario.hash(&mut hasher);
        }
        Self { status: outcome.status, is_bug: outcome.bug, digest: hasher.finish() }
    }
}

/// The most telling thing that is known: a finding, a likely cause, the failed check, or the reason.
pub fn describe(outcome: &Outcome) -> String {
    if let Some(finding) = outcome.findings.first() {
        let summary = finding.summary();
        return summary.strip_suffix(&format!(": {}", finding.message)).unwrap_or(&summary).into();
    }
    if let Some(hint) = &outcome.hint {
        return hint.clone();
    }
    match outcome.checks.iter().find(|check| !check.passed) {
        Some(check) if outcome.status == Status::Fail && outcome.reason == check.complaint() => {
            format!("the check of `{}` fails", check.name)
        }
        _ => outcome.reason.clone(),
    }
}
