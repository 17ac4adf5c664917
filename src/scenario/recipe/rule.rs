//! Checks, skips, hints and quirks: the parts of a scenario that depend on a condition.

use serde::{Deserialize, Serialize};

use super::values::Expected;
use crate::scenario::expr::{EvalError, Expr, Scope};

/// A condition with a message: a check, a skip, a hint, or when a quirk applies.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rule {
    pub when: Expr,
    pub says: String,
    pub source: Option<String>,
    /// The line of the condition in the scenario's file, or 0 if it is not from there.
    pub line: u32,
}

/// A result that is not the portable one, but that the vendor documents.
#[derive(Debug, Serialize, Deserialize)]
pub struct Quirk {
    pub rule: Rule,
    /// What is expected in place of the portable result, by the name of a buffer or a step.
    pub expect: Vec<(String, Expected)>,
    pub required: bool,
    pub is_bug: bool,
    pub fixed_in: Option<String>,
}

impl Quirk {
    /// Whether the quirk applies. It does not if its condition names a property that the device
    /// lacks.
    pub fn applies(&self, scope: &Scope<'_>) -> Result<bool, EvalError> {
        match scope.holds(&self.rule.when) {
            Err(EvalError::Absent(_)) => Ok(false),
            decided => decided,
        }
    }

    /// What it expects of a buffer or a step, if it names that one.
    pub fn expects(&self, name: &str) -> Option<&Expected> {
        self.expect.iter().find(|(named, _)| named == name).map(|(_, expected)| expected)
    }
}
