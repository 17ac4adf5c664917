//! The branches and loops of a function, as far as they decide whether a statement runs.

use std::ops::Range;

use super::brackets::{nesting, outermost, skip};

/// Statements that are nested deeper than this are taken to reach the end of their function.
const MAX_NESTING: usize = 64;

/// A condition, and whether it must hold or fail.
pub type Condition = (Range<usize>, bool);

/// Whether one place in a function has run when a later one is first reached.
pub enum Runs {
    /// Always, if there are no conditions.
    If(Vec<Condition>),
    Never,
    /// Any number of times.
    Unknown,
}

/// `body` is the function's, and `place` comes before `later`.
pub fn runs(tokens: &[&str], body: Range<usize>, place: usize, later: usize) -> Runs {
    let tokens = &tokens[..body.end];
    let mut conditions = Vec::new();
    let mut is_known = true;
    for start in body.start..place {
        match tokens[start..] {
            ["if", "(", ..] | ["if", "constexpr", "(", ..] => {
                let head = head(tokens, start);
                let yes = head.end + 1..end(tokens, head.end + 1, 0);
                let no = yes.end..end(tokens, start, 0);
                if yes.contains(&place) && no.contains(&later) {
                    return Runs::Never;
                }
                for (branch, holds) in [(yes, true), (no, false)] {
                    if branch.contains(&place) && !branch.contains(&later) {
                        conditions.push((head.clone(), holds));
                    }
                }
            }
            ["for" | "while" | "switch", "(", ..] | ["do", ..] | ["[", "&", ..] => {
                let whole = start..end(tokens, start, 0);
                if !whole.contains(&place) {
                    continue;
                }
                let is_other_case = || {
                    tokens[start] == "switch"
                        && tokens[place..later].iter().any(|it| matches!(*it, "case" | "default"))
                };
                if !whole.contains(&later) || is_other_case() {
                    is_known = false;
                } else if tokens[start] == "for" && step(tokens, start).contains(&place) {
                    return Runs::Never;
                }
            }
            _ => {}
        }
    }
    if is_known { Runs::If(conditions) } else { Runs::Unknown }
}

/// Where the name that is declared at `place` can be used.
pub fn scope(tokens: &[&str], body: Range<usize>, place: usize) -> Range<usize> {
    let tokens = &tokens[..body.end];
    match enclosing_bracket(tokens, body.start..place) {
        Some(open) if tokens[open] == "(" => place..end(tokens, open - 1, 0),
        Some(open) => place..skip(tokens, open),
        None => place..body.end,
    }
}

/// The last bracket in `range` that is still open at its end.
pub fn enclosing_bracket(tokens: &[&str], range: Range<usize>) -> Option<usize> {
    let mut depth = 0;
    range.rev().find(|index| {
        depth += nesting(tokens[*index]);
        depth > 0
    })
}

/// What stands in the parentheses after the keyword at `start`.
fn head(tokens: &[&str], start: usize) -> Range<usize> {
    let open = start + if tokens[start + 1] == "(" { 1 } else { 2 };
    open + 1..(skip(tokens, open) - 1).max(open + 1)
}

/// The part of a `for` that runs after each round.
fn step(tokens: &[&str], start: usize) -> Range<usize> {
    let head = head(tokens, start);
    let semicolon = outermost(tokens, head.clone()).filter(|it| tokens[*it] == ";").last();
    semicolon.unwrap_or(head.end)..head.end
}

/// The index after the statement that begins at `start`.
fn end(tokens: &[&str], start: usize, depth: usize) -> usize {
    let inner = |start| end(tokens, start, depth + 1);
    match tokens.get(start..).unwrap_or_default() {
        _ if depth > MAX_NESTING => tokens.len(),
        ["{", ..] => skip(tokens, start),
        ["if", "(", ..] | ["if", "constexpr", "(", ..] => {
            let after = inner(head(tokens, start).end + 1);
            if tokens.get(after) == Some(&"else") { inner(after + 1) } else { after }
        }
        ["for" | "while" | "switch", "(", ..] => inner(head(tokens, start).end + 1),
        ["do", ..] => inner(inner(start + 1)),
        _ => outermost(tokens, start..tokens.len())
            .find(|it| nesting(tokens[*it]) < 0 || tokens[*it] == ";")
            .map_or(tokens.len(), |last| last + 1),
    }
}
