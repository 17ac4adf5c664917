//! Axes: the values that they take, and how users spell them.

use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use strum::VariantNames;

use super::expr::{Constant, Expr, Scope};
use super::{MAX_CASES, Scenario, Type, Variant};
use crate::device::{Dim, MemoryKind};
use crate::document::Span;
use crate::{Value, text};

/// The axes that appear when a user tries another launch value.
pub(super) const LAUNCH_AXES: [&str; 3] = ["launch.grid", "launch.block", "launch.shared"];
/// The value of such an axis that leaves the launch as the scenario has it.
const AS_DECLARED: &str = "declared";

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub name: String,
    pub values: IndexSet<Value>,
    /// The place of its name in the file.
    pub(super) span: Span,
    /// How many of the values the file lists. The user typed in the rest.
    pub(super) declared: usize,
    /// For an axis of compiler options, those that each value stands for. Otherwise it is empty.
    pub(super) options: Vec<Vec<String>>,
}

impl Axis {
    /// Brings a value to its one spelling, so that `f32` and `float` name the same case.
    pub fn normalise(name: &str, value: &Value) -> Result<Value, String> {
        let word = value.to_string();
        if holds_types(name) {
            return Ok(Value::Text(word.parse::<Type>()?.to_string()));
        }
        if name == "memory" {
            return Ok(Value::Text(parse_memory(&word)?.to_string()));
        }
        let Value::Text(_) = value else { return Ok(value.clone()) };
        let percentage = word.strip_suffix('%').filter(|it| it.parse::<f64>().is_ok());
        if percentage.is_some_and(|it| it.chars().all(|c| c.is_ascii_digit() || c == '.')) {
            return Ok(Value::Text(word));
        }
        let is_word = !word.is_empty()
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "_.+-".contains(c));
        let numeric = word.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
        let number = numeric.then(|| {
            Expr::parse(&word, 0)
                .map_err(Into::into)
                .and_then(|expr| Scope::default().evaluate(&expr))
        });
        match number {
            Some(Ok(Constant::Int(number))) if !is_word || !word[1..].contains(['-', '+']) => {
                i64::try_from(number)
                    .map(Value::Int)
                    .map_err(|_| format!("{number} is too large for an axis"))
            }
            Some(Ok(Constant::Float(number))) => Ok(Value::Float(number)),
            _ if is_word => Ok(word.parse().map_or(Value::Text(word), Value::Bool)),
            Some(Err(error)) => Err(error.to_string()),
            _ => Err(format!(
                "`{word}` cannot be part of a case id; use letters, digits and _ . + -"
            )),
        }
    }

    /// The index of a value that the user typed, in any of its spellings.
    pub fn position(&self, typed: &str) -> Option<usize> {
        let value = Self::normalise(&self.name, &typed.into()).ok();
        let same = |listed: &Value| match (listed, &value) {
            (Value::Int(int), Some(Value::Float(float)))
            | (Value::Float(float), Some(Value::Int(int))) => *int as f64 == *float,
            _ => Some(listed) == value.as_ref(),
        };
        self.values.iter().position(|listed| same(listed) || listed.to_string() == typed)
    }

    /// The index of this axis's value in a variant.
    pub(super) fn position_of(&self, variant: &Variant) -> Option<usize> {
        match variant.get(&self.name) {
            Some(value) => self.values.get_index_of(value),
            None => (!self.shows(&self.values[0])).then_some(0),
        }
    }

    /// The value's part of a case id, such as `/dtype=int2`. It is empty if ids leave the value
    /// out.
    pub fn id_part(&self, value: &Value) -> String {
        if self.shows(value) { format!("/{}={value}", self.name) } else { String::new() }
    }

    /// Whether this value belongs in a case's id.
    pub(super) fn shows(&self, value: &Value) -> bool {
        !(LAUNCH_AXES.contains(&self.name.as_str()) && *value == AS_DECLARED.into())
    }
}

impl Scenario {
    /// A copy of this scenario with one more value on an axis, as `--set` asks for. `grid`, `block`
    /// and `shared` get a new axis if they have none. Also returns the indices of the axis and the
    /// value.
    pub fn with_value(
        self: &Arc<Self>,
        name: &str,
        typed: &str,
    ) -> Result<(Arc<Self>, usize, usize), String> {
        let mut scenario = Self::clone(self);
        let launch = LAUNCH_AXES.into_iter().find(|axis| {
            self.recipe.launch.is_some()
                && (*axis == name || axis.strip_prefix("launch.") == Some(name))
        });
        let find = |name: &str| self.axes.iter().position(|axis| axis.name == name);
        let index = match (find(name).or_else(|| find(launch?)), launch) {
            (Some(index), _) => index,
            (None, Some(name)) => {
                scenario.axes.push(Axis {
                    name: name.into(),
                    values: [AS_DECLARED.into()].into(),
                    span: 0..0,
                    declared: 1,
                    options: Vec::new(),
                });
                self.axes.len()
            }
            (None, None) => return Err(text::unknown("axis", name, self.settable())),
        };
        let axis = &mut scenario.axes[index];
        if let Some(position) = axis.position(typed) {
            return Ok((Arc::new(scenario), index, position));
        }
        if !axis.options.is_empty() {
            return Err(text::unknown(name, typed, axis.values.iter().map(Value::to_string)));
        }
        let value = Axis::normalise(&axis.name, &typed.into())?;
        if LAUNCH_AXES.contains(&axis.name.as_str()) {
            parse_dim(&value)?;
        } else if matches!(value, Value::Text(_))
            && !axis.values.iter().any(|listed| matches!(listed, Value::Text(_)))
        {
            return Err(format!("`{name}` takes a number"));
        }
        let (position, _) = axis.values.insert_full(value);
        if scenario.case_count() > MAX_CASES {
            return Err(format!("that would be more than the limit of {MAX_CASES} cases"));
        }
        scenario.add_data_paths();
        Ok((Arc::new(scenario), index, position))
    }

    /// This scenario with the values that the user typed into an earlier version of it.
    pub fn with_values_of(self: Arc<Self>, earlier: &Self) -> Arc<Self> {
        let typed = earlier.axes.iter().flat_map(|axis| {
            axis.values[axis.declared..].iter().map(|value| (&axis.name, value.to_string()))
        });
        typed.fold(self, |scenario, (name, value)| {
            scenario.with_value(name, &value).map_or(scenario, |(extended, ..)| extended)
        })
    }

    /// The names that [`Self::with_value`] takes.
    pub fn settable(&self) -> Vec<&str> {
        let axes =
            self.axes.iter().filter(|axis| axis.options.is_empty()).map(|axis| axis.name.as_str());
        let launch = LAUNCH_AXES.into_iter().filter(|_| self.recipe.launch.is_some());
        axes.chain(launch).map(|name| name.trim_start_matches("launch.")).unique().collect()
    }
}

pub(super) fn holds_types(axis: &str) -> bool {
    axis == "dtype" || axis.ends_with("_type")
}

pub(super) fn parse_memory(word: &str) -> Result<MemoryKind, String> {
    word.to_lowercase()
        .replace('_', "-")
        .parse()
        .map_err(|_| text::unknown("memory kind", word, MemoryKind::VARIANTS))
}

/// Reads `256` or `16x16`.
pub(super) fn parse_dim(value: &Value) -> Result<Dim, String> {
    let sizes = value
        .to_string()
        .split('x')
        .map(str::parse)
        .collect::<Result<Vec<u32>, _>>()
        .ok()
        .filter(|sizes| sizes.len() <= 3);
    let sizes = sizes
        .ok_or_else(|| format!("`{value}` is no launch size; expected one such as 256 or 16x16"))?;
    Ok(Dim([0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_have_one_spelling() {
        let normalise = |axis, value: &str| Axis::normalise(axis, &value.into());
        assert_eq!(normalise("dtype", "f32"), Ok("float".into()));
        assert_eq!(normalise("bytes", "64 KiB"), Ok(Value::Int(65536)));
        assert_eq!(normalise("size", "12.5%"), Ok("12.5%".into()));
        assert_eq!(normalise("shape", "16x16"), Ok("16x16".into()));
        assert!(normalise("mode", "a b; rm").unwrap_err().contains("cannot be part of a case id"));
    }
}
