//! Checks, skips, hints and quirks: the parts of a scenario that depend on a condition.

use serde::{Deserialize, Serialize};

use super::values::Expected;
use crate::scenario::expr::{EvalError, Expr, Scope};

/// Something to say when a condition holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rule {
    pub when: Expr,
    pub says: String,
    pub source: Option<String>,
    /// Of the condition in the scenario's file, or 0 if it is not from there.
    pub line: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Quirk {
    pub rule: Rule,
    /// By the name of a buffer or of a step.
    pub expect: Vec<(String, Expected)>,
    pub required: bool,
    pub is_bug: bool,
    pub fixed_in: Option<String>,
}

impl Quirk {
    /// A rule about a property that this device does not have is not about this device.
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
