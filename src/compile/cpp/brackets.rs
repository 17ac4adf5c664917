//! Matching brackets in a list of tokens, and the lists between them.

use std::ops::Range;

use super::lexer::is_word;

/// 1 for an opening bracket, -1 for a closing one, and 0 for any other token.
pub fn nesting(token: &str) -> isize {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// The index of the bracket that closes the one at `open`.
pub fn closing(tokens: &[impl AsRef<str>], open: usize) -> Option<usize> {
    let mut depth = 0;
    (open..tokens.len()).find(|&index| {
        depth += nesting(tokens[index].as_ref());
        depth <= 0
    })
}

/// The index of the token that closes the `<` at `open`, unless that is a comparison. The token may
/// be a `>>` that closes an inner list too.
pub fn closing_angle(tokens: &[&str], open: usize) -> Option<usize> {
    const MAX_TOKENS: usize = 512;
    let mut depth = 1_usize;
    let mut index = open + 1;
    while index < open + MAX_TOKENS {
        match *tokens.get(index)? {
            "<" if is_word(tokens[index - 1]) => depth += 1,
            close @ (">" | ">>" | ">>>") => depth = depth.saturating_sub(close.len()),
            "(" | "[" | "{" => index = closing(tokens, index)?,
            ")" | "]" | "}" | ";" => return None,
            _ => {}
        }
        if depth == 0 {
            return Some(index);
        }
        index += 1;
    }
    None
}

/// The index after the token at `index`, or after the group that it opens.
pub fn skip(tokens: &[&str], index: usize) -> usize {
    let last = match tokens[index] {
        "(" | "[" | "{" => closing(tokens, index).unwrap_or(tokens.len() - 1),
        "<" if index > 0 && is_word(tokens[index - 1]) => {
            closing_angle(tokens, index).unwrap_or(index)
        }
        _ => index,
    };
    last + 1
}

/// The indices in `range` that are inside no brackets. An opening bracket is outside its own group.
pub fn outermost<'a>(tokens: &'a [&str], range: Range<usize>) -> impl Iterator<Item = usize> + 'a {
    let within = move |index: usize| (index < range.end).then_some(index);
    std::iter::successors(within(range.start), move |&index| within(skip(tokens, index)))
}

/// The parts of `range` between its outermost commas.
pub fn split(tokens: &[&str], range: Range<usize>) -> Vec<Range<usize>> {
    let commas = outermost(tokens, range.clone()).filter(|&index| tokens[index] == ",");
    let mut start = range.start;
    let part = |end: usize| std::mem::replace(&mut start, end + 1)..end;
    commas.chain([range.end]).map(part).filter(|part| !part.is_empty()).collect()
}
