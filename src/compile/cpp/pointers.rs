//! Follows a pointer back to its allocation.

use std::ops::Range;

use super::brackets::closing;
use super::frame::{Code, MAX_DEPTH, arguments};
use super::history::{History, is_assigned};
use super::lexer::is_word;

#[derive(Default)]
pub struct Target<'a> {
    /// The same for two pointers that are known to be into one allocation.
    pub identity: Option<String>,
    /// The numbers of elements that were added to the start of that.
    pub offsets: Vec<Code<'a>>,
    /// The bytes that the program allocates.
    pub size: Option<Code<'a>>,
}

pub fn target<'a>(code: &Code<'a>) -> Target<'a> {
    let mut found = Target::default();
    let mut is_element = false;
    let mut next = Some(code.clone());
    for _ in 0..MAX_DEPTH {
        let Some((frame, range)) = next.take() else { break };
        let tokens = frame.tokens;
        let (range, offset) = split_offset(tokens, without_cast(tokens, range));
        found.offsets.extend(offset.filter(|_| !is_element).map(|it| (frame.clone(), it)));
        let Some(&[name, ref rest @ ..]) = tokens.get(range.clone()) else { break };
        let is_plain = matches!(rest, [] | ["[", _, "]"]);
        let is_member = matches!(rest, ["." | "->", _] | ["." | "->", "get" | "data", "(", ")"]);
        if !is_word(name) || matches!(name, "nullptr" | "NULL") || !(is_plain || is_member) {
            break;
        }
        let mut uses = frame.earlier_uses(name, range.start);
        let set_at = uses.find(|at| size_at(tokens, *at).is_some() || is_assigned(&frame, *at));
        if !is_element {
            let place = set_at.unwrap_or(frame.function.tokens.start);
            found.identity = Some(format!("{place} {}", tokens[range.clone()].concat()));
        }
        is_element |= !rest.is_empty();
        match set_at.and_then(|at| size_at(tokens, at)) {
            _ if is_member => {}
            Some(size) => found.size = Some((frame, size)),
            None => next = History::of(&frame, range.start, None).and_then(History::unchanged),
        }
    }
    found
}

/// The pointer and the offset of `data + n` or `&data[n]`.
fn split_offset(tokens: &[&str], range: Range<usize>) -> (Range<usize>, Option<Range<usize>>) {
    let Range { start, end } = range;
    match tokens[range.clone()] {
        [_, "+", _, ..] => (start..start + 1, Some(start + 2..end)),
        ["&", _, "[", _, ..] if closing(tokens, start + 2) == Some(end - 1) => {
            (start + 1..start + 2, Some(start + 3..end - 1))
        }
        _ => (range, None),
    }
}

fn without_cast(tokens: &[&str], range: Range<usize>) -> Range<usize> {
    match tokens[range.clone()] {
        ["(", ..] => closing(tokens, range.start).map_or(range.end, |it| it + 1)..range.end,
        [cast, "<", .., "(", _, ")"] if cast.ends_with("_cast") => range.end - 2..range.end - 1,
        _ => range,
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
