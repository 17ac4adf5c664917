//! Works out the numbers that a program gives to a launch, by following its variables back.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexMap;

use super::arithmetic::{self, Integer, Names};
use super::brackets::{closing, split};
use super::declarations::Kind;
use super::frame::{Code, Frame, MAX_DEPTH, arguments};
use super::history::{Change, History, Origin};
use super::lexer::is_word;
use super::structs;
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
        frame.type_of(range.clone(), name, &|frame, range| self.length(frame, range, 0))
    }

    fn length(&self, frame: &Frame<'_>, range: Range<usize>, depth: usize) -> Option<usize> {
        self.integer_at(&(frame.clone(), range), depth + 1)?.value()?.try_into().ok()
    }

    /// The value at the end of the history of the variable or member `name`.
    pub fn outcome(&self, name: &str, history: &History<'_>, depth: usize) -> Option<Integer> {
        let Origin::Value(code @ (frame, range)) = &history.origin else { return None };
        // A global may be one that the kernel reads too.
        let is_written_out = !frame.tokens[range.clone()].iter().any(|token| is_word(token));
        let first = match self.integer_at(code, depth + 1)? {
            Integer::Literal(own @ LARGE..)
                if is_written_out && frame.function.body().is_some() =>
            {
                self.variable(name, Some(own))
            }
            value => value,
        };
        self.changed(first, &history.changes, depth)
    }

    fn changed(&self, first: Integer, changes: &[Change<'_>], depth: usize) -> Option<Integer> {
        changes.iter().try_fold(first, |before, change| {
            let integer = |range: &Range<usize>| {
                self.integer_at(&(change.frame.clone(), range.clone()), depth + 1)
            };
            let mut operand = change.operand.as_ref().map_or(Some(Integer::Literal(1)), integer)?;
            for (condition, holds) in change.conditions.iter().rev() {
                let condition = integer(condition)?;
                // A condition on something else that is unknown would only add a meaningless axis.
                let related = [before.variables(), operand.variables()].concat();
                let is_plain = |name: &&str| self.own(name).is_some() || related.contains(name);
                condition.variables().iter().all(is_plain).then_some(())?;
                let idle = match change.operator {
                    None => before.clone(),
                    Some("%" | "&") => return None,
                    Some("*" | "/") => Integer::Literal(1),
                    Some(_) => Integer::Literal(0),
                };
                operand = if *holds {
                    condition.choose(operand, idle)
                } else {
                    condition.choose(idle, operand)
                };
            }
            Some(match change.operator {
                Some(operator) => Integer::binary(operator, before, operand),
                None => operand,
            })
        })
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
        if depth > MAX_DEPTH {
            return None;
        }
        let tokens = frame.tokens;
        let integer = |range| self.integer_at(&(frame.clone(), range), depth + 1);
        let mut sizes = None;
        for at in frame.earlier_uses(tokens[index], index) {
            let is_declared = is_word(tokens[at - 1]) || tokens[at - 1] == ",";
            sizes = match tokens[at + 1..] {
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
        let sizes = sizes.or_else(from_caller).unwrap_or_default();
        let is_dim3 = !sizes.is_empty()
            || frame.earlier_uses(tokens[index], index).any(|at| {
                tokens[at - 1] == "dim3" || matches!(tokens[at + 1..], [".", "x" | "y" | "z", ..])
            });
        if !is_dim3 {
            return None;
        }
        let size = |(axis, name): (usize, &str)| {
            let history = History::of(frame, index, Some(name))?;
            let first = match &history.origin {
                Origin::Value(code) => self.integer_at(code, depth + 1)?,
                Origin::Whole(_) if sizes.is_empty() => return None,
                _ => sizes.get(axis).cloned().unwrap_or(Integer::Literal(1)),
            };
            self.changed(first, &history.changes, depth)
        };
        let all: Option<Vec<_>> = ["x", "y", "z"].into_iter().enumerate().map(size).collect();
        // No sizes mean that they are unknown, and the variable must not be taken for one number.
        let mut all = all.unwrap_or_default();
        while all.len() > sizes.len() && all.last() == Some(&Integer::Literal(1)) {
            all.pop();
        }
        Some(all)
    }

    /// The value of a float that is written out, or that a variable holds.
    pub fn float(&self, code: &Code<'_>) -> Option<f64> {
        let mut code = code.clone();
        for _ in 0..MAX_DEPTH {
            let (frame, range) = &code;
            code = match frame.tokens[range.clone()] {
                [name] if is_word(name) => History::of(frame, range.start, None)?.unchanged()?,
                ref number => {
                    let parsed = number.concat().trim_end_matches(['f', 'F']).parse().ok();
                    return parsed.filter(|value: &f64| value.is_finite());
                }
            };
        }
        None
    }

    fn variable(&self, name: &str, own: Option<i64>) -> Integer {
        let first = *self.variables.borrow_mut().entry(name.to_owned()).or_insert(own);
        match (first, own) {
            (first, Some(own)) if first != Some(own) => Integer::Literal(own),
            // The name has another value elsewhere, which this one must not be mistaken for.
            (Some(_), None) => self.variable(&format!("{name}_"), None),
            _ => match self.fixed.borrow().get(name) {
                Some(value) => Integer::Literal(*value),
                None => Integer::Variable(name.to_owned()),
            },
        }
    }
}

struct Scope<'v, 'a> {
    values: &'v Values,
    frame: &'v Frame<'a>,
    depth: usize,
}

impl Scope<'_, '_> {
    fn variable(&self, index: usize) -> Integer {
        let name = self.frame.tokens[index];
        let history = History::of(self.frame, index, None);
        let found = history.and_then(|it| self.values.outcome(name, &it, self.depth));
        let found = found.or_else(|| self.enumerator(name));
        found.unwrap_or_else(|| self.values.variable(name, None))
    }

    /// An enumerator's index, if neither it nor an earlier one has an explicit value.
    fn enumerator(&self, name: &str) -> Option<Integer> {
        let tokens = self.frame.tokens;
        let definition = self.frame.global_type(name)?;
        let open = definition.tokens.clone().find(|index| tokens[*index] == "{")?;
        let list = split(tokens, open + 1..closing(tokens, open)?);
        let mut plain = list.iter().take_while(|part| part.len() == 1);
        Some(Integer::Literal(plain.position(|part| tokens[part.start] == name)? as i64))
    }

    fn type_of(&self, range: Range<usize>) -> CppType {
        self.frame
            .type_of(range, "", &|frame, range| self.values.length(frame, range, self.depth + 1))
    }

    fn type_of_variable(&self, range: Range<usize>) -> Option<CppType> {
        self.frame.type_of_variable(range, &|frame, range| {
            self.values.length(frame, range, self.depth + 1)
        })
    }

    /// `range` is a type or a variable.
    fn size_of(&self, range: Range<usize>) -> Option<Integer> {
        let may_be_type = self.frame.tokens[range.start] != "*";
        let of_type = may_be_type.then(|| self.type_of(range.clone()).size()).flatten();
        let size = of_type.or_else(|| self.type_of_variable(range)?.size())?;
        Some(Integer::Literal(size.try_into().ok()?))
    }

    /// A member of the struct variable at `index`.
    fn member(&self, index: usize, name: &str) -> Option<Integer> {
        let CppType::Struct(fields) = self.type_of_variable(index..index + 1)? else { return None };
        let history = structs::member(&(self.frame.clone(), index..index + 1), &fields, name)?;
        self.values.outcome(name, &history, self.depth)
    }
}

impl Names for Scope<'_, '_> {
    fn value(&self, range: Range<usize>) -> Option<Integer> {
        let tokens = self.frame.tokens;
        match *tokens.get(range.clone())? {
            ["sizeof", "(", .., ")"] => self.size_of(range.start + 2..range.end - 1),
            ["sizeof", _, ..] => self.size_of(range.start + 1..range.end),
            [_] | [_, "::", _] => Some(self.variable(range.end - 1)),
            [_, ".", name] if let Some(value) = self.member(range.start, name) => Some(value),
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
