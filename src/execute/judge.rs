//! From what was observed to a verdict. Every status that a case gets by running is decided here.

use serde::{Deserialize, Serialize};

use super::{Check, Outcome, Status};
use crate::device::{DeviceError, Finding};
use crate::document::Diagnostic;
use crate::scenario::expr::EvalError;

/// A case with no checks is an error. When the checker alone decides a case, a placeholder check
/// with this name is added, so that the case can pass.
pub const NO_FINDINGS: &str = "the checker's findings";

/// The scenario's quirks and hints whose conditions hold for this case, in the order of the file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    pub quirks: Vec<QuirkRule>,
    pub hints: Vec<Hint>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct QuirkRule {
    pub why: String,
    pub source: Option<String>,
    /// Whether the portable result is a failure.
    pub required: bool,
    pub is_bug: bool,
    pub fixed_in: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Hint {
    pub why: String,
    pub source: Option<String>,
}

/// Everything that a case's run gave and that the verdict depends on.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Observations {
    pub checks: Vec<Observation>,
    /// For each check that cannot be decided here, the reason.
    pub undecided: Vec<String>,
    pub stop: Option<Stop>,
    /// The checker's findings, without those that the scenario allows.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Observation {
    /// The comparison with the portable result, which is the one that every device should give.
    pub check: Check,
    /// For each quirk that expects something else of this check: the quirk's index in [`Rules`],
    /// and whether the observed value is the one that it expects.
    pub under_quirks: Vec<(usize, bool)>,
}

/// Why a case ended before all its checks were made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Stop {
    /// The device lacks something that the case needs.
    #[error("{0}")]
    Unsupported(String),
    /// The runtime refused a step's call. The refusal is also added as the last check, so that a
    /// quirk can explain it.
    #[error("{0}")]
    CallFailed(String),
    /// A kernel was caught breaking a rule.
    #[error("{0}")]
    Violation(String),
    /// The scenario has a mistake.
    #[error(transparent)]
    Invalid(#[from] Diagnostic),
    #[error("{0}")]
    Error(String),
    #[error("{0}")]
    Crash(String),
    #[error("{0}")]
    Timeout(String),
}

impl From<DeviceError> for Stop {
    fn from(error: DeviceError) -> Self {
        match error {
            DeviceError::Violation(what) => Self::Violation(what),
            DeviceError::Fault(_) => Self::Crash(error.to_string()),
            _ if error.is_unsupported() => Self::Unsupported(error.to_string()),
            _ => Self::Error(error.to_string()),
        }
    }
}

impl From<EvalError> for Stop {
    fn from(error: EvalError) -> Self {
        match error {
            EvalError::Invalid(diagnostic) => Self::Invalid(diagnostic),
            EvalError::Absent(why) => Self::Unsupported(why),
            EvalError::Pending => Self::Error(
                "an expression needs a kernel or a launch that this case does not have".into(),
            ),
        }
    }
}

impl From<Check> for Observation {
    fn from(check: Check) -> Self {
        Self { check, under_quirks: Vec::new() }
    }
}

impl From<Stop> for Observations {
    fn from(stop: Stop) -> Self {
        Self { stop: Some(stop), ..Self::default() }
    }
}

impl Observation {
    /// Whether the observed value is what the quirk expects. `None` if the quirk does not name this
    /// check.
    fn under_quirk(&self, quirk: usize) -> Option<bool> {
        self.under_quirks.iter().find(|(index, _)| *index == quirk).map(|(_, matches)| *matches)
    }
}

impl Observations {
    pub fn first_failure(&self) -> Option<&Check> {
        self.checks.iter().map(|observation| &observation.check).find(|check| !check.passed)
    }

    /// Whether the quirk explains the whole result: every check that it names gave what it expects,
    /// and every other check passed.
    fn match_quirk(&self, quirk: usize) -> bool {
        self.checks
            .iter()
            .all(|observation| observation.under_quirk(quirk).unwrap_or(observation.check.passed))
    }
}

/// The status, with its reason, its source and a hint. The rest of the outcome is left empty.
pub fn judge(rules: &Rules, observed: &Observations) -> Outcome {
    let verdict = add_findings(decide(rules, observed), observed.findings.clone());
    match rules.hints.first().filter(|_| verdict.status.is_failure() && verdict.source.is_none()) {
        Some(hint) => {
            Outcome { hint: Some(hint.why.clone()), source: hint.source.clone(), ..verdict }
        }
        None => verdict,
    }
}

/// A finding fails a case, whatever its values were. A failure that the case has anyway keeps its reason.
pub fn add_findings(mut outcome: Outcome, findings: Vec<Finding>) -> Outcome {
    if !findings.is_empty() {
        outcome.checks.retain(|check| check.name != NO_FINDINGS);
    }
    match findings.first().filter(|_| !outcome.status.is_failure()).map(Finding::summary) {
        Some(reason) => {
            Outcome { status: Status::Fail, reason, bug: false, source: None, findings, ..outcome }
        }
        None => Outcome { findings, ..outcome },
    }
}

fn decide(rules: &Rules, observed: &Observations) -> Outcome {
    match &observed.stop {
        Some(Stop::Timeout(why)) => return Outcome::new(Status::Timeout, why),
        Some(Stop::Crash(why)) => return Outcome::new(Status::Crash, why),
        Some(stop @ (Stop::Error(_) | Stop::Invalid(_))) => {
            return Outcome::new(Status::Error, stop.to_string());
        }
        Some(Stop::Violation(what)) => return Outcome::new(Status::Fail, what),
        Some(Stop::Unsupported(_) | Stop::CallFailed(_)) | None => {}
    }
    let mut quirks = rules.quirks.iter().enumerate();
    if let Some(failed) = observed.first_failure() {
        let failures =
            observed.checks.iter().filter(|observation| !observation.check.passed).count();
        return match (quirks.find(|(index, _)| observed.match_quirk(*index)), &observed.stop) {
            (Some((_, quirk)), _) => quirk_verdict(quirk),
            (None, Some(Stop::CallFailed(why))) if failures == 1 => {
                Outcome::new(Status::Error, why)
            }
            (None, _) => Outcome::new(Status::Fail, failed.complaint()),
        };
    }
    let was_checked =
        |quirk| observed.checks.iter().any(|observation| observation.under_quirk(quirk).is_some());
    if let Some((_, quirk)) = quirks.find(|(index, quirk)| quirk.required && was_checked(*index)) {
        let reason = format!(
            "the result is the portable one, but this device is documented to differ: {}",
            quirk.why
        );
        return Outcome { source: quirk.source.clone(), ..Outcome::new(Status::Fail, reason) };
    }
    match observed.stop.iter().map(Stop::to_string).chain(observed.undecided.iter().cloned()).next()
    {
        Some(why) => Outcome::new(Status::Skip, why),
        None if observed.checks.is_empty() && observed.findings.is_empty() => {
            Outcome::new(Status::Error, "the case checks nothing")
        }
        None => Outcome::new(Status::Pass, ""),
    }
}

fn quirk_verdict(quirk: &QuirkRule) -> Outcome {
    let reason = match (quirk.is_bug, &quirk.fixed_in) {
        (false, _) => quirk.why.clone(),
        (true, None) => format!("known bug: {}", quirk.why),
        (true, Some(release)) => format!("known bug, fixed in {release}: {}", quirk.why),
    };
    Outcome {
        source: quirk.source.clone(),
        bug: quirk.is_bug,
        ..Outcome::new(Status::Quirk, reason)
    }
}

#[cfg(test)]
mod tests {
    use Status::{Crash, Error, Fail, Pass, Quirk, Skip, Timeout};

    use super::*;

    /// Each word is one observation. `ok` and `bad` are checks, and a suffix such as `+0` or `-1`
    /// says that the quirk with that number names the check and does or does not match.
    fn observe(words: &str) -> Observations {
        let mut observed = Observations::default();
        for word in words.split_whitespace() {
            let (kind, quirks) = word.split_at(word.find(['+', '-']).unwrap_or(word.len()));
            let under_quirks = quirks
                .as_bytes()
                .chunks(2)
                .map(|it| (usize::from(it[1] - b'0'), it[0] == b'+'))
                .collect();
            let why = kind.to_owned();
            if ["ok", "bad", "refused"].contains(&kind) {
                observed.checks.push(Observation {
                    check: Check::new(kind, kind == "ok", 1, 2),
                    under_quirks,
                });
            }
            match kind {
                "ok" | "bad" => {}
                "found" => observed.findings.push(Finding {
                    kind: crate::device::FindingKind::Race,
                    message: why,
                    count: 1,
                    buffer: None,
                    fix: String::new(),
                    sites: Vec::new(),
                }),
                "undecided" => observed.undecided.push(why),
                "refused" => observed.stop = Some(Stop::CallFailed(why)),
                "unsupported" => observed.stop = Some(Stop::Unsupported(why)),
                "violation" => observed.stop = Some(Stop::Violation(why)),
                "error" => observed.stop = Some(Stop::Error(why)),
                "crash" => observed.stop = Some(Stop::Crash(why)),
                "timeout" => observed.stop = Some(Stop::Timeout(why)),
                other => panic!("{other}"),
            }
        }
        observed
    }

    fn rules() -> Rules {
        let quirk = |why: &str| QuirkRule {
            why: why.into(),
            source: Some("manual".into()),
            ..QuirkRule::default()
        };
        let quirks = vec![
            quirk("first"),
            quirk("second"),
            QuirkRule { required: true, ..quirk("demanded") },
            QuirkRule { is_bug: true, fixed_in: Some("9.9".into()), ..quirk("oops") },
        ];
        Rules { quirks, hints: vec![Hint { why: "hint".into(), source: None }] }
    }

    #[test]
    fn each_set_of_observations_has_its_verdict() {
        const BAD: &str = "bad: expected 1, observed 2";
        const FOUND: &str = "race at : found";
        for (words, status, reason) in [
            ("ok ok", Pass, ""),
            ("", Error, "the case checks nothing"),
            ("ok bad", Fail, BAD),
            // What cannot be decided is never a pass, and never hides a failure.
            ("ok undecided", Skip, "undecided"),
            ("ok unsupported", Skip, "unsupported"),
            ("undecided bad", Fail, BAD),
            ("bad unsupported", Fail, BAD),
            // A quirk must account for every failure, and all that it names must be as it says.
            ("ok bad+0", Quirk, "first"),
            ("bad-0+1", Quirk, "second"),
            ("bad-0", Fail, BAD),
            ("bad+0 bad", Fail, BAD),
            ("bad+0 bad+1", Fail, BAD),
            ("bad+0 ok-0", Fail, BAD),
            ("ok-0", Pass, ""),
            ("bad+3", Quirk, "known bug, fixed in 9.9: oops"),
            ("bad+2", Quirk, "demanded"),
            (
                "ok-2",
                Fail,
                "the result is the portable one, but this device is documented to differ: demanded",
            ),
            (
                "ok-2 undecided",
                Fail,
                "the result is the portable one, but this device is documented to differ: demanded",
            ),
            // A refused call is an error, unless a quirk describes it or a check failed before it.
            ("ok refused", Error, "refused"),
            ("ok refused+0", Quirk, "first"),
            ("refused-0", Error, "refused"),
            ("bad refused+0", Fail, BAD),
            // Nothing excuses these.
            ("ok found", Fail, FOUND),
            ("found", Fail, FOUND),
            ("bad+0 found", Fail, FOUND),
            ("unsupported found", Fail, FOUND),
            ("bad found", Fail, BAD),
            ("bad+0 violation", Fail, "violation"),
            ("bad+0 error", Error, "error"),
            ("bad+0 crash", Crash, "crash"),
            ("ok timeout", Timeout, "timeout"),
        ] {
            let verdict = judge(&rules(), &observe(words));
            assert_eq!((verdict.status, verdict.reason.as_str()), (status, reason), "{words}");
            assert_eq!(verdict.bug, words == "bad+3", "{words}");
        }
    }

    #[test]
    fn only_an_unexplained_failure_gets_the_hint() {
        let hint = |words| judge(&rules(), &observe(words)).hint;
        assert_eq!([hint("bad"), hint("refused")], [Some("hint".into()), Some("hint".into())]);
        assert_eq!(
            [hint("ok"), hint("undecided"), hint("bad+0"), hint("ok-2")],
            [const { None }; 4]
        );
    }
}
