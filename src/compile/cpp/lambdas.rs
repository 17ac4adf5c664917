//! Lambdas that the host passes to a kernel. One that captures nothing becomes a struct of its
//! variable's name, which a template's argument can then name.

use std::ops::Range;

use super::brackets::{outermost, skip};
use super::lexer::is_word;
use crate::compile::Source;

/// Both ranges are of tokens.
pub struct Lambda<'a> {
    name: &'a str,
    /// With their brackets.
    parameters: Range<usize>,
    /// The body, and any result type before it.
    rest: Range<usize>,
}

impl<'a> Lambda<'a> {
    /// The lambda that the variable at `index` is initialised with.
    pub fn at(tokens: &[&'a str], index: usize) -> Option<Self> {
        let [name, "=", "[", "]", ..] = tokens[index..] else { return None };
        let open = (index + 4..tokens.len()).find(|it| !is_word(tokens[*it]))?;
        let parameters = open..skip(tokens, open);
        let mut after = outermost(tokens, parameters.end..tokens.len());
        let body = after.find(|it| matches!(tokens[*it], "{" | ";"))?;
        let rest = parameters.end..skip(tokens, body);
        (tokens[open] == "(" && tokens[body] == "{").then_some(Self { name, parameters, rest })
    }

    /// The first of this name.
    pub fn named(tokens: &[&'a str], name: &str) -> Option<Self> {
        (0..tokens.len())
            .filter(|index| tokens[*index] == name)
            .find_map(|index| Self::at(tokens, index))
    }

    pub fn tokens(&self) -> Range<usize> {
        self.parameters.start..self.rest.end
    }

    /// The struct's definition, on the lambda's own lines. `origins` has each token's place in the source.
    pub fn as_struct(&self, source: &Source, origins: &[Range<usize>]) -> String {
        let [start, middle, end] = [self.parameters.start, self.rest.start, self.rest.end]
            .map(|token| origins[token - 1].end);
        let text = |range: Range<usize>| source.text.get(range).unwrap_or_default();
        let (file, line) = source.line_at(start);
        format!(
            "\n#line {line} \"{file}\"\nstruct {} {{ __device__ auto operator(){} const{} }};\n",
            self.name,
            text(start..middle),
            text(middle..end)
        )
    }
}
