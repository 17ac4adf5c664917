//! Works out the numbers that a program gives to a launch, by following its variables back.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexMap;

use super::arithmetic::{self, Integer, Names};
use super::brackets::{closing, split};
use super::declarations::Kind;
use super::frame::{Code, Frame, MAX_DEPTH, arguments};
use super::lexer::is_word;
use super::types::CppType;

/// A constant from this size on is kept as a variable, so that a scenario can have a smaller one.
const LARGE: i64 = 512;

/// Variables that are defined by each other can take exponential time to follow.
const MAX_LOOKUPS: usize = 2000;

/// The values around one launch.
#[derive(Default)]
pub struct Values {
    /// The variables in the results, each with the program's own value if that is plain.
    pub variables: RefCell<IndexMap<String, Option<i64>>>,
    /// Variables that had to be given a value, because a template or a block depends on them.
    fixed: RefCell<HashMap<String, i64>>,
    lookups: Cell<usize>,
}

/// A number that is now certain, and whether that took a guess.
pub struct Fixed {
    pub value: i64,
    pub is_guess: bool,
}

impl Values {
    pub fn integer(&self, code: &Code<'_>) -> Option<Integer> {
        self.integer_at(code, 0)
    }

    fn integer_at(&self, (frame, range): &Code<'_>, depth: usize) -> Option<Integer> {
        self.lookups.set(self.lookups.get() + 1);
        if depth > 2 * MAX_DEPTH || self.lookups.get() > MAX_LOOKUPS {
            return None;
        }
        arithmetic::parse(frame.tokens, range.clone(), &Scope { values: self, frame, depth })
    }

    /// The value of `integer` with the program's own values, and `guess` where it has none.
    pub fn value(&self, integer: &Integer, guess: i64) -> Option<i64> {
        integer.value_with(&|name| Some(self.own(name).unwrap_or(guess)))
    }

    /// The same, and its variables keep those values from now on.
    pub fn fix(&self, integer: &Integer, guess: i64) -> Option<Fixed> {
        let value = self.value(integer, guess)?;
        let names = integer.variables();
        let fixed = names.iter().map(|name| ((*name).to_owned(), self.own(name).unwrap_or(guess)));
        self.fixed.borrow_mut().extend(fixed);
        Some(Fixed { value, is_guess: names.iter().any(|name| self.own(name).is_none()) })
    }

    fn own(&self, name: &str) -> Option<i64> {
        self.variables.borrow().get(name).copied().flatten()
    }

    pub fn type_of(&self, (frame, range): &Code<'_>, name: &str) -> CppType {
        self.type_at(frame, range.clone(), name, 0)
    }

    fn type_at<'a>(
        &self,
        frame: &Frame<'a>,
        range: Range<usize>,
        name: &str,
        depth: usize,
    ) -> CppType {
        let length = |frame: &Frame<'a>, range| {
            self.integer_at(&(frame.clone(), range), depth + 1)?.value()?.try_into().ok()
        };
        frame.type_of(range, name, &length)
    }

    /// A grid or a block: one to three sizes.
    pub fn dimensions(&self, code: &Code<'_>) -> Option<Vec<Integer>> {
        self.dimensions_at(code, 0)
    }

    fn dimensions_at(&self, code: &Code<'_>, depth: usize) -> Option<Vec<Integer>> {
        let (frame, range) = code;
        let each = |parts: Vec<Range<usize>>| -> Option<Vec<_>> {
            parts.into_iter().map(|it| self.integer_at(&(frame.clone(), it), depth + 1)).collect()
        };
        let is_whole = |open| closing(frame.tokens, open) == Some(range.end - 1);
        let sizes = match frame.tokens[range.clone()] {
            _ if depth > MAX_DEPTH => None,
            ["dim3" | "make_uint3", "(" | "{", ..] if is_whole(range.start + 1) => {
                each(arguments(frame.tokens, range.start + 1))
            }
            ["{", ..] if is_whole(range.start) => each(arguments(frame.tokens, range.start)),
            [name] if is_word(name) => self.dim3_variable(frame, range.start, depth),
            _ => None,
        };
        sizes.or_else(|| each(vec![range.clone()])).filter(|sizes| (1..=3).contains(&sizes.len()))
    }

    /// `None` unless the variable at `index` is a `dim3`.
    fn dim3_variable(&self, frame: &Frame<'_>, index: usize, depth: usize) -> Option<Vec<Integer>> {
        let tokens = frame.tokens;
        let integer = |range| self.integer_at(&(frame.clone(), range), depth + 1);
        let mut assigned = [None, None, None];
        let mut sizes = None;
        for at in frame.earlier_uses(tokens[index], index) {
            let is_declared = is_word(tokens[at - 1]) || tokens[at - 1] == ",";
            sizes = match tokens[at + 1..] {
                [".", axis @ ("x" | "y" | "z"), "=", ..] => {
                    let slot = &mut assigned["xyz".find(axis)?];
                    *slot = slot.take().or_else(|| Some(frame.expression_at(at + 4)));
                    continue;
                }
                ["=", "dim3" | "{", ..] => {
                    self.dimensions_at(&(frame.clone(), frame.expression_at(at + 2)), depth + 1)
                }
                ["(" | "{", ..] if is_declared => {
                    arguments(tokens, at + 1).into_iter().map(integer).collect()
                }
                _ => continue,
            };
            break;
        }
        let from_caller = || {
            let (caller, range) = frame.argument(tokens[index])?;
            let is_name = range.len() == 1;
            let code = (caller, range);
            let is_dim3 = tokens[code.1.start] == "dim3";
            if is_name {
                self.dim3_variable(&code.0, code.1.start, depth + 1)
            } else {
                is_dim3.then(|| self.dimensions_at(&code, depth + 1))?
            }
        };
        let mut sizes = sizes.or_else(from_caller).unwrap_or_default();
        for (axis, range) in assigned.into_iter().enumerate() {
            if let Some(range) = range {
                sizes.resize(sizes.len().max(axis + 1), Integer::Literal(1));
                sizes[axis] = integer(range)?;
            }
        }
        let is_dim3 = |at: usize| tokens[at - 1] == "dim3";
        if sizes.is_empty() && frame.earlier_uses(tokens[index], index).any(is_dim3) {
            // The sizes are unknown, and the variable must not be taken for one number.
            return Some(Vec::new());
        }
        Some(sizes).filter(|sizes| !sizes.is_empty())
    }

    /// The value of a float that is written out, or that a variable holds.
    pub fn float(&self, code: &Code<'_>) -> Option<f64> {
        let mut code = code.clone();
        for _ in 0..MAX_DEPTH {
            let (frame, range) = &code;
            code = match frame.tokens[range.clone()] {
                [name] if is_word(name) => definitions(frame, range.start).into_iter().next()?,
                ref number => {
                    let parsed = number.concat().trim_end_matches(['f', 'F']).parse().ok();
                    return parsed.filter(|value: &f64| value.is_finite());
                }
            };
        }
        None
    }

    /// The bytes that the program allocates for the pointer that `code` names.
    pub fn allocated(&self, code: &Code<'_>) -> Option<Integer> {
        let mut code = code.clone();
        for _ in 0..MAX_DEPTH {
            let (frame, mut range) = code;
            let tokens = frame.tokens;
            if tokens.get(range.start) == Some(&"(") {
                range.start = closing(tokens, range.start)? + 1;
            }
            let [name, ref rest @ ..] = *tokens.get(range.clone())? else { return None };
            if !matches!(rest, [] | ["[", _, "]"]) {
                return None;
            }
            if let Some(size) =
                frame.earlier_uses(name, range.start).find_map(|at| size_at(tokens, at))
            {
                return self.integer(&(frame, size));
            }
            code = definitions(&frame, range.start).into_iter().next()?;
        }
        None
    }

    fn variable(&self, name: &str, own: Option<i64>) -> Integer {
        let mut variables = self.variables.borrow_mut();
        match (*variables.entry(name.to_owned()).or_insert(own), own) {
            (first, Some(own)) if first != Some(own) => Integer::Literal(own),
            _ => match self.fixed.borrow().get(name) {
                Some(value) => Integer::Literal(*value),
                None => Integer::Variable(name.to_owned()),
            },
        }
    }
}

/// The size in `hipMalloc(&pointer, size)`, if the name at `index` is that pointer.
fn size_at(tokens: &[&str], index: usize) -> Option<Range<usize>> {
    const ENDINGS: [&str; 4] = ["Malloc", "MallocManaged", "MallocAsync", "MallocHost"];
    let nearby = index.saturating_sub(14)..index;
    let call = nearby.rev().find(|it| ENDINGS.iter().any(|end| tokens[*it].ends_with(end)))?;
    let [pointer, size, ..] = &arguments(tokens, call + 1)[..] else { return None };
    pointer.contains(&index).then(|| size.clone())
}

/// The expressions that may have given the name at `index` its value, the likeliest first.
fn definitions<'a>(frame: &Frame<'a>, index: usize) -> Vec<Code<'a>> {
    let tokens = frame.tokens;
    let name = tokens[index];
    let initialiser = |at: usize| match tokens[at + 1..] {
        ["=", ..] => Some(frame.expression_at(at + 2)),
        ["(" | "{", ..] if is_word(tokens[at - 1]) => arguments(tokens, at + 1).into_iter().next(),
        _ => None,
    };
    let body = frame.function.body().unwrap_or_default();
    let mut found = Vec::new();
    for at in frame.earlier_uses(name, index).filter(|at| body.contains(at)) {
        let is_read_into = matches!(tokens[at - 2..at], ["(" | "," | ")", "&"] | ["cin", ">>"]);
        if is_read_into {
            return found;
        }
        // In `n = n + 1`, the second `n` is not defined by the first.
        let earlier = initialiser(at).filter(|range| range.end <= index);
        found.extend(earlier.map(|range| (frame.clone(), range)));
    }
    found.extend(frame.argument(name).or_else(|| frame.template_argument(name)));
    let is_parameter = frame.parameters().iter().any(|parameter| parameter.name == name);
    if found.is_empty() && !is_parameter {
        for global in frame.globals.iter().filter(|it| it.names.contains(&name)) {
            let at = global.tokens.clone().find(|at| *at > 0 && tokens[*at] == name);
            let range = at.filter(|_| global.body().is_none()).and_then(initialiser);
            found.extend(range.map(|range| (frame.entering(global, None), range)));
        }
    }
    found
}

struct Scope<'v, 'a> {
    values: &'v Values,
    frame: &'v Frame<'a>,
    depth: usize,
}

impl Scope<'_, '_> {
    fn variable(&self, index: usize) -> Integer {
        let name = self.frame.tokens[index];
        let mut definitions = definitions(self.frame, index).into_iter();
        let found = definitions.find_map(|code| {
            let value = self.values.integer_at(&code, self.depth + 1)?;
            let (frame, range) = code;
            // A global may be one that the kernel reads too.
            let is_written_out = !frame.tokens[range].iter().any(|token| is_word(token));
            Some(match value {
                Integer::Literal(own @ LARGE..)
                    if is_written_out && frame.function.body().is_some() =>
                {
                    self.values.variable(name, Some(own))
                }
                value => value,
            })
        });
        let found = found.or_else(|| self.enumerator(name));
        found.unwrap_or_else(|| self.values.variable(name, None))
    }

    /// The value of one that is not given any, if none before it is either.
    fn enumerator(&self, name: &str) -> Option<Integer> {
        let tokens = self.frame.tokens;
        let definition = self.frame.global_type(name)?;
        let open = definition.tokens.clone().find(|index| tokens[*index] == "{")?;
        let list = split(tokens, open + 1..closing(tokens, open)?);
        let mut plain = list.iter().take_while(|part| part.len() == 1);
        Some(Integer::Literal(plain.position(|part| tokens[part.start] == name)? as i64))
    }

    fn type_of(&self, range: Range<usize>) -> CppType {
        self.values.type_at(self.frame, range, "", self.depth + 1)
    }
}

impl Names for Scope<'_, '_> {
    fn value(&self, range: Range<usize>) -> Option<Integer> {
        let tokens = self.frame.tokens;
        match *tokens.get(range.clone())? {
            [_] | [_, "::", _] => Some(self.variable(range.end - 1)),
            ["sizeof", "(", .., ")"] => {
                let size = self.type_of(range.start + 2..range.end - 1).size()?;
                Some(Integer::Literal(size.try_into().ok()?))
            }
            [_, ".", "size", "(", ")"] => {
                let mut uses = self.frame.earlier_uses(tokens[range.start], range.start);
                let declared = uses.find(|at| tokens[at - 1] == ">" && tokens[at + 1] == "(")?;
                let length = arguments(tokens, declared + 1).into_iter().next()?;
                self.values.integer_at(&(self.frame.clone(), length), self.depth + 1)
            }
            [name, ".", axis @ ("x" | "y" | "z")] => {
                let sizes = self.values.dim3_variable(self.frame, range.start, self.depth + 1);
                Some(match sizes.filter(|sizes| !sizes.is_empty()) {
                    Some(sizes) => {
                        sizes.get("xyz".find(axis)?).cloned().unwrap_or(Integer::Literal(1))
                    }
                    None => self.values.variable(&format!("{name}_{axis}"), None),
                })
            }
            [.., "." | "->", "warpSize"] => Some(Integer::Literal(32)),
            [.., "." | "->", member] => Some(self.values.variable(member, None)),
            _ => None,
        }
    }

    fn is_type(&self, range: Range<usize>) -> bool {
        let tokens = &self.frame.tokens[range.clone()];
        let is_spelled_like_one = tokens.iter().all(|token| is_word(token) || *token == "::");
        let is_type_parameter = |name| {
            let mut parameters = self.frame.template_parameters().into_iter();
            let parameter = parameters.find(|parameter| parameter.name == name);
            parameter.map(|it| matches!(self.frame.tokens[it.tokens.start], "class" | "typename"))
        };
        let is_enumerator = |name: &str| {
            let definition = self.frame.global_type(name);
            definition.is_some_and(|it| it.kind == Kind::Type && it.has(self.frame.tokens, "enum"))
        };
        match tokens {
            [.., last] if is_spelled_like_one && !is_enumerator(last) => {
                is_type_parameter(*last).unwrap_or_else(|| self.type_of(range).size().is_some())
            }
            _ => false,
        }
    }
}
