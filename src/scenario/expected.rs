//! The failures that the user knows of and accepts.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::expr::{Expr, Scope};
use super::format::At;
use super::{Variant, validate};
use crate::device::DeviceInfo;
use crate::document::{Diagnostic, Document, FileError};

/// How a result's reason words a call that the runtime turned down.
static FAILED_CALL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(hip|cu)[A-Z]\w* returned .+ \(-?\d+\)").expect("the pattern is valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FailureFile {
    #[serde(default)]
    failure: Vec<FailureTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FailureTable {
    case: At<String>,
    when: Option<At<String>>,
    error: Option<At<String>>,
    why: At<String>,
}

#[derive(Clone, Debug)]
struct ExpectedFailure {
    case: glob::Pattern,
    when: Option<Expr>,
    /// Text that the reason of an `error` must contain.
    error: Option<String>,
    why: String,
}

impl ExpectedFailure {
    fn parse(FailureTable { case, when, error, why }: FailureTable) -> Result<Self, Diagnostic> {
        let filled = |text: At<String>, advice| {
            if text.trim().is_empty() {
                return Err(Diagnostic::new(&text.span(), advice));
            }
            Ok(String::clone(&text))
        };
        let when = when.map(|when| Expr::parse(&when, when.span().start + 1)).transpose()?;
        if let Some(when) = &when {
            validate::check_device_condition(when)?;
        }
        Ok(Self {
            case: glob::Pattern::new(&case)
                .map_err(|error| Diagnostic::new(&case.span(), error.msg))?,
            when,
            error: error.map(|text| filled(text, "quote a part of the error")).transpose()?,
            why: filled(why, "say why this is expected to fail")?,
        })
    }

    /// A scenario's name covers all its cases.
    fn names(&self, id: &str) -> bool {
        self.case.matches(id)
            || id.strip_prefix(self.case.as_str()).is_some_and(|rest| rest.starts_with('/'))
    }

    fn applies_on(&self, device: &DeviceInfo) -> bool {
        let holds = |when| Scope::new(&Variant::new(), Some(device)).holds(when) == Ok(true);
        self.when.as_ref().is_none_or(holds)
    }

    /// Whether this entry covers a case with the status `error`. A call that the runtime refused is
    /// covered. Any other error, such as a typo in the kernel, means that the case was never tried,
    /// so it is covered only if the entry quotes it.
    fn excuses_error(&self, reason: &str) -> bool {
        match &self.error {
            Some(text) => reason.contains(text),
            None => FAILED_CALL.is_match(reason),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ExpectedFailures(Vec<ExpectedFailure>);

impl ExpectedFailures {
    pub fn load(path: &Path) -> Result<Self, FileError> {
        let document = Document::read(path)?;
        Self::parse(&document.text).map_err(|diagnostic| document.explain(&diagnostic))
    }

    fn parse(text: &str) -> Result<Self, Diagnostic> {
        let file: FailureFile = toml::from_str(text)?;
        file.failure.into_iter().map(ExpectedFailure::parse).collect::<Result<_, _>>().map(Self)
    }

    /// Why this case is expected to fail on this device, if it is. `error` is the result's reason,
    /// if its status is `error`.
    pub fn reason(&self, id: &str, device: &DeviceInfo, error: Option<&str>) -> Option<&str> {
        let covers = |entry: &&ExpectedFailure| {
            entry.names(id)
                && entry.applies_on(device)
                && error.is_none_or(|reason| entry.excuses_error(reason))
        };
        self.0.iter().find(covers).map(|entry| entry.why.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::host;
    use crate::vendor::CallError;

    #[test]
    fn an_entry_covers_only_its_cases_and_devices() {
        let text = "[[failure]]\ncase = 'ldg/*=int?'\nwhy = 'a'\n[[failure]]\ncase = 'lanes'\nwhy = 'b'\n[[failure]]\ncase = '*'\nwhen = 'device.release == 603'\nwhy = 'c'";
        let expected = ExpectedFailures::parse(text).unwrap();
        let reasons = ["ldg/dtype=int2", "ldg/dtype=int", "lanes/op=any", "lanes2/op=any"]
            .map(|id| expected.reason(id, &host::info(), None));
        assert_eq!(reasons, [Some("a"), None, Some("b"), None]);
    }

    #[test]
    fn an_error_is_excused_only_if_a_call_failed_or_the_entry_quotes_it() {
        let text = "[[failure]]\ncase = 'k'\nwhy = 'a'\n[[failure]]\ncase = 'k'\nerror = 'cannot select'\nwhy = 'b'";
        let expected = ExpectedFailures::parse(text).unwrap();
        let failed = |call| CallError::Failed { call, code: 1, name: "Invalid".into() }.to_string();
        let reasons = [
            &failed("hipMalloc"),
            &failed("cuMemAlloc_v2"),
            "did not compile: cannot select intrinsic",
            "did not compile: expected ';'",
            &failed("hiprtcCreateProgram"),
        ]
        .map(|error| expected.reason("k", &host::info(), Some(error)));
        assert_eq!(reasons, [Some("a"), Some("a"), Some("b"), None, None]);
    }

    #[test]
    fn a_misspelt_condition_is_refused() {
        let diagnostic = ExpectedFailures::parse(
            "[[failure]]\ncase = 'x'\nwhen = 'device.relase == 1'\nwhy = 'y'",
        )
        .unwrap_err();
        assert_eq!(
            diagnostic.message,
            "unknown variable `device.relase`; did you mean `device.release`?"
        );
    }
}
