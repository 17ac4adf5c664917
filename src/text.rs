//! Wording that every front end shares.

use std::borrow::Cow;
use std::time::Duration;

use itertools::Itertools;

/// Escapes every character that a terminal would act on instead of showing, or that XML forbids.
/// Newlines are kept.
pub fn printable(text: &str) -> Cow<'_, str> {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_no_character = |c| matches!(c, '\u{fffe}' | '\u{ffff}');
    let obeyed = |c: char| (c.is_control() && c != '\n') || reorders(c) || is_no_character(c);
    if !text.contains(obeyed) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => shown.push_str("    "),
            c if obeyed(c) => shown.extend(c.escape_default()),
            c => shown.push(c),
        }
    }
    Cow::Owned(shown)
}

/// Like [`printable`], for text that must stay on one line.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', " ")
}

pub fn size(bytes: u64) -> String {
    humansize::format_size(bytes, humansize::BINARY)
}

/// A size that is never rounded, for limits where one byte matters.
pub fn exact_size(bytes: u64) -> String {
    if bytes.is_multiple_of(1024) { size(bytes) } else { format!("{bytes} B") }
}

pub fn duration(time: Duration) -> String {
    let decimals = if time < Duration::from_secs(1) { 1 } else { 2 };
    let shown = format!("{time:.decimals$?}");
    let (number, unit) = shown.split_at(shown.find(char::is_alphabetic).unwrap_or(0));
    format!("{number} {unit}")
}

pub fn first_sentence(text: &str) -> &str {
    text.split_inclusive(". ").next().unwrap_or(text).trim_end()
}

/// The text without its numbers. Failures with one cause still differ in their indices and values.
pub fn without_numbers(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit() || "-.".contains(c), "")
}

/// `1 case`, `2 cases`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The message for an unknown `word`, such as a key or an axis. It suggests the nearest known one,
/// or else lists them all.
pub fn unknown<S: AsRef<str>>(
    kind: &str,
    word: &str,
    known: impl IntoIterator<Item = S>,
) -> String {
    const LISTED: usize = 32;
    let known = known.into_iter().collect_vec();
    let known = known.iter().map(AsRef::as_ref).collect_vec();
    let likeness = |name: &str| {
        strsim::normalized_damerau_levenshtein(&word.to_lowercase(), &name.to_lowercase())
    };
    let nearest = known
        .iter()
        .map(|name| (likeness(name) + if name.starts_with(word) { 0.3 } else { 0.0 }, name))
        .filter(|(likeness, _)| *likeness >= 0.5)
        .min_by(|a, b| b.0.total_cmp(&a.0));
    let advice = match nearest {
        Some((_, name)) => format!("; did you mean `{name}`?"),
        None if known.is_empty() || known.len() > LISTED => String::new(),
        None => format!("; expected one of: {}", known.join(", ")),
    };
    format!("unknown {kind} `{word}`{advice}")
}

/// The identifiers and numbers in some code.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\u{9b}\r\nb"), "a\\u{1b}[2J\\u{9b}\\r\nb");
    }

    #[test]
    fn a_near_miss_gets_a_suggestion_and_a_far_one_the_list() {
        assert_eq!(
            unknown("type", "flaot", ["int", "float"]),
            "unknown type `flaot`; did you mean `float`?"
        );
        assert_eq!(
            unknown("type", "zzz", ["int", "float"]),
            "unknown type `zzz`; expected one of: int, float"
        );
    }

    #[test]
    fn limits_are_not_rounded() {
        assert_eq!(exact_size(65536), "64 KiB");
        assert_eq!(exact_size(65537), "65537 B");
    }
}
