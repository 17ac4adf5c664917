//! The failures that the user knows of and accepts.

use std::path::Path;

use serde::Deserialize;

use super::expr::{Expr, Scope};
use super::format::At;
use super::{Variant, validate};
use crate::device::DeviceInfo;
use crate::document::{Document, FileError, Mistake};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    failure: Vec<Written>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    case: At<String>,
    when: Option<At<String>>,
    why: At<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ExpectedFailures(Vec<(glob::Pattern, Option<Expr>, String)>);

impl ExpectedFailures {
    pub fn load(path: &Path) -> Result<Self, FileError> {
        let document = Document::read(path)?;
        Self::parse(&document.text).map_err(|mistake| document.explain(&mistake))
    }

    fn parse(text: &str) -> Result<Self, Mistake> {
        let entry = |Written { case, when, why }| {
            let pattern =
                glob::Pattern::new(&case).map_err(|error| Mistake::new(&case.span(), error.msg))?;
            let when = when.map(|when| Expr::parse(&when, when.span().start + 1)).transpose()?;
            when.iter().try_for_each(validate::check_device_condition)?;
            if why.trim().is_empty() {
                Err(Mistake::new(&why.span(), "say why this is expected to fail"))
            } else {
                Ok((pattern, when, String::clone(&why)))
            }
        };
        toml::from_str::<File>(text)?
            .failure
            .into_iter()
            .map(entry)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// Why this case is expected to fail on this device, if it is. A scenario's name covers all its cases.
    pub fn reason(&self, id: &str, device: &DeviceInfo) -> Option<&str> {
        let names = |pattern: &glob::Pattern| {
            pattern.matches(id)
                || id.strip_prefix(pattern.as_str()).is_some_and(|rest| rest.starts_with('/'))
        };
        let applies =
            |when: &Expr| Scope::new(&Variant::new(), Some(device)).holds(when) == Ok(true);
        self.0
            .iter()
            .find(|(pattern, when, _)| names(pattern) && when.as_ref().is_none_or(applies))
            .map(|(.., why)| why.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::host;

    #[test]
    fn an_entry_covers_only_its_cases_and_devices() {
        let text = "[[failure]]\ncase = 'ldg/*=int?'\nwhy = 'a'\n[[failure]]\ncase = 'lanes'\nwhy = 'b'\n[[failure]]\ncase = '*'\nwhen = 'device.release == 603'\nwhy = 'c'";
        let expected = ExpectedFailures::parse(text).unwrap();
        let reasons = ["ldg/dtype=int2", "ldg/dtype=int", "lanes/op=any", "lanes2/op=any"]
            .map(|id| expected.reason(id, &host::info()));
        assert_eq!(reasons, [Some("a"), None, Some("b"), None]);
    }

    #[test]
    fn a_misspelt_condition_is_refused() {
        let mistake = ExpectedFailures::parse(
            "[[failure]]\ncase = 'x'\nwhen = 'device.relase == 1'\nwhy = 'y'",
        )
        .unwrap_err();
        assert_eq!(
            mistake.message,
            "unknown variable `device.relase`; did you mean `device.release`?"
        );
    }
}
