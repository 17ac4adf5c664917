//! The user's macros, and their expansion.

use std::borrow::Cow;
use std::cell::Cell;

use foldhash::HashMap;

use super::brackets::closing;
use super::lexer::is_word;

/// A token's text, which is the source's own unless a macro has made it.
pub type Text<'a> = Cow<'a, str>;

/// Macros can grow exponentially. After this many tokens, the rest stay as they are.
const MAX_EXPANDED: usize = 2_000_000;
const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug)]
pub struct Macro<'a> {
    /// `None` if the macro takes no parentheses.
    parameters: Option<Vec<&'a str>>,
    is_variadic: bool,
    pub body: Vec<&'a str>,
}

impl<'a> Macro<'a> {
    /// `tokens` are those after the macro's name.
    pub fn new(tokens: &[&'a str], has_parameters: bool) -> Self {
        let Some(close) = has_parameters.then(|| closing(tokens, 0)).flatten() else {
            return Self { parameters: None, is_variadic: false, body: tokens.to_vec() };
        };
        let name = |parameter: &[&'a str]| match *parameter.first()? {
            "..." => Some("__VA_ARGS__"),
            name => Some(name),
        };
        let parameters = tokens[1..close].split(|token| *token == ",").filter_map(name).collect();
        Self {
            parameters: Some(parameters),
            is_variadic: tokens[close - 1] == "...",
            body: tokens[close + 1..].to_vec(),
        }
    }

    /// The names in the body that stand for something outside the macro.
    pub fn free_names(&self) -> impl Iterator<Item = &'a str> {
        self.body.iter().copied().filter(|token| is_word(token) && self.position(token).is_none())
    }

    fn position(&self, token: &str) -> Option<usize> {
        self.parameters.as_ref()?.iter().position(|name| *name == token)
    }

    /// Splits what stands between a call's parentheses. Only parentheses protect a comma.
    fn arguments<'t>(&self, tokens: &'t [Text<'a>]) -> Vec<&'t [Text<'a>]> {
        let count = self.parameters.as_ref().map_or(0, Vec::len);
        let mut depth = 0;
        let is_separator = |token: &Text<'_>| {
            depth += i32::from(token == "(") - i32::from(token == ")");
            token == "," && depth == 0
        };
        tokens.splitn(if self.is_variadic { count } else { usize::MAX }, is_separator).collect()
    }
}

#[derive(Default)]
pub struct Macros<'a> {
    pub defined: HashMap<&'a str, Macro<'a>>,
    expanded: Cell<usize>,
}

impl<'a> Macros<'a> {
    /// Appends the first token of `input` to `output`, or else the expansion of the macro call that
    /// starts there. Returns the number of tokens that it has read.
    pub fn expand_first(&self, input: &[Text<'a>], output: &mut Vec<Text<'a>>) -> usize {
        self.step(input, output, &mut Vec::new())
    }

    pub fn expand(&self, input: &[Text<'a>]) -> Vec<Text<'a>> {
        self.expand_within(input, &mut Vec::new())
    }

    /// `active` has the macros that are being expanded, which stay as they are inside themselves.
    fn expand_within(&self, mut input: &[Text<'a>], active: &mut Vec<&'a str>) -> Vec<Text<'a>> {
        let mut output = Vec::new();
        while !input.is_empty() {
            input = &input[self.step(input, &mut output, active)..];
        }
        output
    }

    fn step(
        &self,
        input: &[Text<'a>],
        output: &mut Vec<Text<'a>>,
        active: &mut Vec<&'a str>,
    ) -> usize {
        let start = output.len();
        output.push(input[0].clone());
        let mut read = 1;
        // An expansion can end in the name of a macro whose arguments come next.
        while let Some((name, called)) = output[start..].last().and_then(|last| self.find(last)) {
            let length = match &called.parameters {
                _ if active.len() >= MAX_DEPTH || active.contains(&name) => break,
                None if output.len() == start + 1 && output[start] == input[0] => 0,
                Some(_) if input.get(read).is_some_and(|next| next == "(") => {
                    let Some(close) = closing(input, read) else { break };
                    close + 1 - read
                }
                _ => break,
            };
            let inside = input.get(read + 1..(read + length).saturating_sub(1)).unwrap_or_default();
            let replaced = self.substitute(called, &called.arguments(inside), active);
            self.expanded.set(self.expanded.get() + replaced.len() + 1);
            output.pop();
            active.push(name);
            output.extend(self.expand_within(&replaced, active));
            active.pop();
            read += length;
            if input.get(read).is_none_or(|next| next != "(") || output.last() == Some(&input[0]) {
                break;
            }
        }
        read
    }

    fn find(&self, token: &str) -> Option<(&'a str, &Macro<'a>)> {
        if !is_word(token) || self.expanded.get() > MAX_EXPANDED {
            return None;
        }
        self.defined.get_key_value(token).map(|(name, found)| (*name, found))
    }

    fn substitute(
        &self,
        called: &Macro<'a>,
        arguments: &[&[Text<'a>]],
        active: &mut Vec<&'a str>,
    ) -> Vec<Text<'a>> {
        let mut output: Vec<Text<'a>> = Vec::new();
        for (index, &token) in called.body.iter().enumerate() {
            if matches!(token, "#" | "##") {
                continue;
            }
            let before = index.checked_sub(1).map(|before| called.body[before]);
            let is_pasted = before == Some("##") || called.body.get(index + 1) == Some(&"##");
            let argument = |position| arguments.get(position).copied().unwrap_or_default();
            let mut tokens = match called.position(token).map(argument) {
                None => vec![token.into()],
                Some(argument) if before == Some("#") => {
                    vec![format!("{:?}", argument.join(" ")).into()]
                }
                Some(argument) if is_pasted => argument.to_vec(),
                Some(argument) => {
                    // The empty name counts towards the depth.
                    active.push("");
                    let expanded = self.expand_within(argument, active);
                    active.pop();
                    expanded
                }
            };
            if tokens.is_empty() && is_pasted {
                tokens.push("".into());
            }
            let left = output.last_mut().filter(|left| before == Some("##") && *left != ",");
            if let Some(left) = left {
                left.to_mut().push_str(&tokens.remove(0));
            }
            self.expanded.set(self.expanded.get() + tokens.len());
            output.extend(tokens);
        }
        output.retain(|token| !token.is_empty());
        output
    }
}
