//! Text into which a case's values are filled.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::axis::holds_types;
use super::expr::{Expr, Scope};
use super::{Type, Variant};
use crate::Value;
use crate::document::{Diagnostic, Span};

/// Text with `{axis}` in it. Any expression over the axes may stand between the braces.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Template {
    pub text: String,
    pub span: Span,
}

impl Template {
    pub fn new(text: &str, span: &Span) -> Self {
        Self { text: text.to_owned(), span: span.clone() }
    }

    /// The text with each axis's value as a case's id spells it.
    pub fn fill_plain(&self, variant: &Variant) -> Cow<'_, str> {
        if !self.text.contains('{') {
            return Cow::Borrowed(&self.text);
        }
        Cow::Owned(self.fill(variant, |_, value, _| value))
    }

    /// The expressions between braces.
    pub(super) fn holes(&self) -> impl Iterator<Item = Result<Expr, Diagnostic>> {
        let starts = self.text.match_indices('{').map(|(at, _)| at + 1);
        // The offset in the file is one more, for the opening quote.
        starts.map(|start| {
            Expr::parse(
                self.text[start..].split('}').next().unwrap_or_default(),
                self.span.start + 1 + start,
            )
        })
    }

    pub fn parse<T>(
        &self,
        variant: &Variant,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T, Diagnostic> {
        parse(&self.fill_plain(variant)).map_err(|message| Diagnostic::new(&self.span, message))
    }

    /// Types get their C++ spelling, except inside a longer name such as `add_{dtype}`.
    pub fn fill_cpp(&self, variant: &Variant) -> String {
        self.fill(
            variant,
            |axis, value, joined| if joined { value } else { cpp_spelling(axis, &value) },
        )
    }

    fn fill(&self, variant: &Variant, spell: impl Fn(&str, String, bool) -> String) -> String {
        let in_name = |c: char| c.is_alphanumeric() || c == '_';
        let mut parts = self.text.split('{');
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for (axis, rest) in parts.map(|part| part.split_once('}').unwrap_or((part, ""))) {
            let evaluate = || {
                Some(
                    Scope::new(variant, None)
                        .evaluate(&Expr::parse(axis, 0).ok()?)
                        .ok()?
                        .to_string(),
                )
            };
            // A name with no value keeps its braces, so that the error which follows shows it as
            // written.
            let value = variant
                .get(axis)
                .map(Value::to_string)
                .or_else(evaluate)
                .unwrap_or_else(|| format!("{{{axis}}}"));
            filled += &spell(axis, value, filled.ends_with(in_name) || rest.starts_with(in_name));
            filled += rest;
        }
        filled
    }
}

/// An axis's value as C++ must be given it.
pub(super) fn cpp_spelling(axis: &str, value: &str) -> String {
    value
        .parse::<Type>()
        .ok()
        .filter(|_| holds_types(axis))
        .map_or_else(|| value.to_owned(), Type::cpp)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_are_spelled_for_cpp_unless_part_of_a_name() {
        let template = Template { text: "add_{dtype}<{dtype}, {n}>".into(), span: 0..0 };
        let variant = Variant::from([("dtype".into(), "uint".into()), ("n".into(), Value::Int(4))]);
        assert_eq!(template.fill_cpp(&variant), "add_uint<unsigned int, 4>");
    }
}
