//! How a variable, or one of its members, came by the value that it has at some place.

use std::ops::Range;

use itertools::Itertools;

use super::brackets::skip;
use super::control::{Condition, Runs, enclosing_bracket, runs, scope};
use super::declarations::Kind;
use super::frame::{Code, Frame, MAX_DEPTH, arguments};
use super::lexer::is_word;

const OPERATORS: [&str; 10] = ["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^"];

pub struct History<'a> {
    pub origin: Origin<'a>,
    /// What happened since, the earliest first.
    pub changes: Vec<Change<'a>>,
}

pub enum Origin<'a> {
    Value(Code<'a>),
    /// What the variable was given, of which a member is wanted.
    Whole(Code<'a>),
    Unset,
}

pub struct Change<'a> {
    pub frame: Frame<'a>,
    /// The `+` of `+=` and `++`. `None` for a plain assignment.
    pub operator: Option<&'static str>,
    /// `None` for the 1 of `++` and `--`.
    pub operand: Option<Range<usize>>,
    pub conditions: Vec<Condition>,
}

enum Write {
    Assign(Range<usize>),
    /// The brackets of `dim3 grid(4, 4)`, with what is in them.
    Construct(Range<usize>),
    Update(&'static str, Option<Range<usize>>),
    /// Other code can change it, through its address or a reference.
    Escape,
}

impl<'a> History<'a> {
    /// Of the name at `index`. `None` if something changed it that cannot be followed.
    pub fn of(frame: &Frame<'a>, index: usize, member: Option<&str>) -> Option<Self> {
        let body = frame.function.body().unwrap_or_default();
        let mut changes: Vec<Change<'a>> = Vec::new();
        for at in visible_uses(frame, index) {
            let is_whole = member.is_some() && frame.tokens[at + 1] != ".";
            let Some(write) = write_at(frame, at, member.filter(|_| !is_whole)) else { continue };
            let (operator, operand) = match &write {
                Write::Assign(range) | Write::Construct(range) => (None, Some(range.clone())),
                Write::Update(operator, operand) => (Some(*operator), operand.clone()),
                Write::Escape => return None,
            };
            // In `n = n + 1`, the second `n` is not defined by the first.
            if operand.as_ref().is_some_and(|range| range.end > index) {
                continue;
            }
            let mut conditions = match runs(frame.tokens, body.clone(), at, index) {
                Runs::Never => continue,
                Runs::If(conditions) if conditions.is_empty() => conditions,
                // The program is taken to run without options.
                _ if write.reads_command_line(frame.tokens) => continue,
                Runs::If(conditions) => conditions,
                Runs::Unknown => return None,
            };
            if matches!(frame.tokens[at - 1], "&&" | "||" | "?") || changes.len() > MAX_DEPTH {
                return None;
            }
            if operator.is_none() && changes.last().is_some_and(|it| it.is_else_of(&conditions)) {
                conditions.pop();
            }
            if operator.is_none() && conditions.is_empty() {
                changes.reverse();
                return Some(Self { origin: write.origin(frame, is_whole), changes });
            }
            if is_whole {
                return None;
            }
            changes.push(Change { frame: frame.clone(), operator, operand, conditions });
        }
        changes.reverse();
        Some(Self { origin: outside(frame, frame.tokens[index], member)?, changes })
    }

    /// The expression that gave the value, if nothing changed it since.
    pub fn unchanged(self) -> Option<Code<'a>> {
        match self.origin {
            Origin::Value(code) if self.changes.is_empty() => Some(code),
            _ => None,
        }
    }
}

impl Change<'_> {
    /// Whether it assigns just where the last of these conditions fails.
    fn is_else_of(&self, conditions: &[Condition]) -> bool {
        let Some(((last, true), outer)) = conditions.split_last() else { return false };
        self.operator.is_none() && self.conditions == [outer, &[(last.clone(), false)]].concat()
    }
}

impl Write {
    fn origin<'a>(self, frame: &Frame<'a>, is_whole: bool) -> Origin<'a> {
        let value = |range| Origin::Value((frame.clone(), range));
        match self {
            Self::Assign(range) | Self::Construct(range) if is_whole => {
                Origin::Whole((frame.clone(), range))
            }
            Self::Assign(range) => value(range),
            Self::Construct(range) => {
                arguments(frame.tokens, range.start).into_iter().next().map_or(Origin::Unset, value)
            }
            Self::Update(..) | Self::Escape => Origin::Unset,
        }
    }

    fn reads_command_line(&self, tokens: &[&str]) -> bool {
        let is_option = |token: &&str| matches!(*token, "argv" | "optarg");
        matches!(self, Self::Assign(range) if tokens[range.clone()].iter().any(is_option))
    }
}

/// Whether the name at `at` is given another value there.
pub fn is_assigned(frame: &Frame<'_>, at: usize) -> bool {
    write_at(frame, at, None).is_some_and(|write| !matches!(write, Write::Escape))
}

/// The earlier uses in the body of the variable at `index`, the nearest first, without those of a
/// namesake whose block has ended.
fn visible_uses(frame: &Frame<'_>, index: usize) -> Vec<usize> {
    let tokens = frame.tokens;
    let body = frame.function.body().unwrap_or_default();
    let uses = frame.earlier_uses(tokens[index], index).filter(|at| body.contains(at));
    let mut uses = uses.collect_vec();
    let declarations = uses.iter().filter(|at| follows_type(tokens, **at));
    let scopes = declarations.map(|at| scope(tokens, body.clone(), *at));
    let ended = scopes.filter(|scope| !scope.contains(&index)).collect_vec();
    uses.retain(|at| !ended.iter().any(|scope| scope.contains(at)));
    uses
}

fn follows_type(tokens: &[&str], at: usize) -> bool {
    at > 0 && is_word(tokens[at - 1]) && !matches!(tokens[at - 1], "else" | "do" | "return")
}

/// What is done to the name at `at`, or to its `member`.
fn write_at(frame: &Frame<'_>, at: usize, member: Option<&str>) -> Option<Write> {
    let tokens = frame.tokens;
    let after = match member {
        Some(member) => tokens[at + 1..].starts_with(&[".", member]).then_some(at + 3)?,
        None => at + 1,
    };
    let next = *tokens.get(after)?;
    let operator = |text: &str| OPERATORS.into_iter().find(|it| *it == text);
    let is_read_from_input = || {
        let mut statement = tokens[..at].iter().rev().take_while(|it| **it != ";");
        statement.any(|it| *it == "cin")
    };
    match (&tokens[..at], next) {
        ([.., "(" | "," | ")", "&"], _) => Some(Write::Escape),
        ([.., ">>"], _) if is_read_from_input() => Some(Write::Escape),
        ([.., ";" | "{" | "}" | ")", "*"], _) | (_, "[" | "." | "->") => None,
        (_, "=") => Some(Write::Assign(frame.expression_at(after + 1))),
        ([.., before], "(" | "{") if is_word(before) || *before == "," || *before == ">" => {
            Some(Write::Construct(after..skip(tokens, after)))
        }
        (_, step @ ("++" | "--")) | (&[.., step @ ("++" | "--")], _) => {
            Some(Write::Update(operator(&step[..1])?, None))
        }
        ([.., "(" | ","], "," | ")") => is_passed_by_reference(frame, at).then_some(Write::Escape),
        _ => {
            let operator = operator(next.strip_suffix('=')?)?;
            Some(Write::Update(operator, Some(frame.expression_at(after + 1))))
        }
    }
}

fn is_passed_by_reference(frame: &Frame<'_>, at: usize) -> bool {
    let tokens = frame.tokens;
    let open = enclosing_bracket(tokens, frame.function.tokens.start + 1..at);
    let Some(open) = open else { return false };
    let position = arguments(tokens, open).iter().position(|it| it.contains(&at));
    let mut callees = frame.globals.iter().filter(|it| it.names.first() == Some(&tokens[open - 1]));
    tokens[open - 1] == "swap"
        || callees.any(|callee| {
            let parameters = frame.entering(callee, None).parameters();
            position.and_then(|position| parameters.get(position)).is_some_and(|parameter| {
                let words = &tokens[parameter.tokens.clone()];
                words.contains(&"&") && !words.contains(&"const")
            })
        })
}

/// The value that a parameter or a global has on entry. `None` if another function changes it.
fn outside<'a>(frame: &Frame<'a>, name: &'a str, member: Option<&str>) -> Option<Origin<'a>> {
    let tokens = frame.tokens;
    if let Some(code) = frame.argument(name).or_else(|| frame.template_argument(name)) {
        return Some(if member.is_some() { Origin::Whole(code) } else { Origin::Value(code) });
    }
    if frame.parameters().iter().any(|parameter| parameter.name == name) {
        return None;
    }
    for global in frame.globals.iter().filter(|it| it.names.contains(&name) && it.body().is_none())
    {
        let own = frame.entering(global, None);
        let at = global.tokens.clone().find(|at| *at > 0 && tokens[*at] == name);
        let Some(write) = at.and_then(|at| write_at(&own, at, None)) else { continue };
        let is_constant = global.kind == Kind::Type
            || global.has(tokens, "const")
            || global.has(tokens, "constexpr");
        let is_kept = is_constant || !is_changed_elsewhere(frame, name, member);
        return is_kept.then(|| write.origin(&own, member.is_some()));
    }
    Some(Origin::Unset)
}

fn is_changed_elsewhere<'a>(frame: &Frame<'a>, global: &'a str, member: Option<&str>) -> bool {
    let tokens = frame.tokens;
    let mut others = frame.globals.iter().filter(|it| it.tokens != frame.function.tokens);
    others.any(|function| {
        let Some(body) = function.body() else { return false };
        let frame = frame.entering(function, None);
        let uses = frame.earlier_uses(global, body.end).collect_vec();
        let is_change = |at: &usize| {
            let write = write_at(&frame, *at, member).or_else(|| write_at(&frame, *at, None));
            write.is_some_and(|write| !write.reads_command_line(tokens))
        };
        !uses.iter().any(|at| follows_type(tokens, *at)) && uses.iter().any(is_change)
    })
}
