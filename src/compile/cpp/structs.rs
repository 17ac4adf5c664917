//! Follows a struct's member back to what it was given.

use super::brackets::{closing, outermost};
use super::declarations::Kind;
use super::frame::{Code, Frame, MAX_DEPTH, arguments};
use super::history::{History, Origin};
use super::lexer::is_word;
use super::types::CppType;

/// The history of the member `name` of `code`, a struct with these `fields`.
pub fn member<'a>(
    code: &Code<'a>,
    fields: &[(String, CppType)],
    name: &str,
) -> Option<History<'a>> {
    let mut history = History { origin: Origin::Whole(code.clone()), changes: Vec::new() };
    for _ in 0..MAX_DEPTH {
        let Origin::Whole(code @ (frame, range)) = &history.origin else { return Some(history) };
        let mut earlier = match frame.tokens[range.clone()] {
            [variable] if is_word(variable) => History::of(frame, range.start, Some(name))?,
            _ => History {
                origin: Origin::Value(initialiser(code, fields, name)?),
                changes: Vec::new(),
            },
        };
        earlier.changes.append(&mut history.changes);
        history = earlier;
    }
    None
}

/// The member's part of `Type{1, 2}` or `{.name = 1}`.
fn initialiser<'a>(
    (frame, range): &Code<'a>,
    fields: &[(String, CppType)],
    name: &str,
) -> Option<Code<'a>> {
    let tokens = frame.tokens;
    let open = outermost(tokens, range.clone()).last().filter(|it| tokens[*it] == "{")?;
    let is_choice = tokens[range.start..open].contains(&"?");
    if is_choice || closing(tokens, open)? + 1 != range.end || has_constructor(frame, fields) {
        return None;
    }
    let parts = arguments(tokens, open);
    if parts.iter().any(|part| tokens[part.start] == ".") {
        let part = parts.iter().find(|it| tokens[it.start..].starts_with(&[".", name, "="]))?;
        return Some((frame.clone(), (part.start + 3).min(part.end)..part.end));
    }
    for ((field, kind), part) in fields.iter().zip(parts) {
        if field == name {
            return Some((frame.clone(), part));
        }
        // Without braces of its own, an inner struct or array takes several of the values.
        let is_nested = matches!(kind, CppType::Struct(_) | CppType::Array(..));
        if is_nested && tokens[part.end - 1] != "}" {
            break;
        }
    }
    None
}

/// A constructor's arguments need not be the members' values.
fn has_constructor(frame: &Frame<'_>, fields: &[(String, CppType)]) -> bool {
    frame.globals.iter().any(|class| {
        let declares = |name: &str| class.members.iter().any(|it| it.names.contains(&name));
        let mut functions = class.members.iter().filter(|it| it.kind != Kind::Variable);
        functions.any(|it| it.names.first() == class.names.first())
            && fields.iter().all(|(name, _)| declares(name))
    })
}
