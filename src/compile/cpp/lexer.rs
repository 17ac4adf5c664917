//! Splits C++ into the preprocessor's tokens.

use std::ops::Range;

/// Source text without its line continuations, which C++ removes before it forms tokens.
pub struct Spliced {
    text: String,
    /// For each continuation, its place in `text` and the bytes removed up to its end.
    cuts: Vec<(usize, usize)>,
}

impl Spliced {
    pub fn new(original: &str) -> Self {
        let mut text = String::with_capacity(original.len());
        let mut cuts = Vec::new();
        let mut removed = 0;
        for line in original.split_inclusive('\n') {
            // GCC and Clang allow blanks after the backslash.
            let trimmed = line.strip_suffix('\n').map(|line| line.trim_end_matches([' ', '\t']));
            match trimmed.and_then(|line| line.strip_suffix('\\')) {
                Some(kept) => {
                    text.push_str(kept);
                    removed += line.len() - kept.len();
                    cuts.push((text.len(), removed));
                }
                None => text.push_str(line),
            }
        }
        Self { text, cuts }
    }

    pub fn tokens(&self) -> Tokens<'_> {
        Tokens { text: &self.text, offset: 0 }
    }

    /// Where a range of tokens lies in the original text.
    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        let restore = |offset: usize| {
            let earlier = &self.cuts[..self.cuts.partition_point(|(place, _)| *place <= offset)];
            offset + earlier.last().map_or(0, |(_, removed)| *removed)
        };
        restore(range.start)..restore(range.end - 1) + 1
    }
}

/// A word, a number, a literal, a line break or a punctuation mark.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
}

/// Passes over blanks and comments.
#[derive(Clone)]
pub struct Tokens<'a> {
    text: &'a str,
    offset: usize,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let rest = self.skip_blanks();
        let length = match rest.chars().next()? {
            '"' | '\'' => literal_length(rest),
            '0'..='9' => number_length(rest),
            '.' if rest[1..].starts_with(|next: char| next.is_ascii_digit()) => number_length(rest),
            first if is_in_word(first) => word_length(rest),
            first => operator_length(rest).unwrap_or(first.len_utf8()),
        };
        Some(self.take_bytes(length))
    }
}

impl<'a> Tokens<'a> {
    /// The end of the last token.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Takes the next token only if it is `expected`.
    pub fn accept(&mut self, expected: &str) -> bool {
        let mut ahead = self.clone();
        let is_next = ahead.next().is_some_and(|token| token.text == expected);
        if is_next {
            *self = ahead;
        }
        is_next
    }

    /// Takes `"name"` or `<name>`, in which there are neither escapes nor comments.
    pub fn header_name(&mut self) -> Option<&'a str> {
        let rest = self.skip_blanks();
        let close = match rest.chars().next()? {
            '"' => '"',
            '<' => '>',
            _ => return None,
        };
        let last = 1 + rest[1..].find([close, '<', '\n'])?;
        rest[last..].starts_with(close).then(|| self.take_bytes(last + 1).text)
    }

    fn take_bytes(&mut self, length: usize) -> Token<'a> {
        let start = self.offset;
        self.offset += length;
        Token { text: &self.text[start..self.offset], start }
    }

    fn skip_blanks(&mut self) -> &'a str {
        let mut rest = &self.text[self.offset..];
        loop {
            rest = rest.trim_start_matches([' ', '\t', '\r', '\x0b', '\x0c']);
            if let Some(comment) = rest.strip_prefix("/*") {
                rest = comment.split_once("*/").map_or("", |(_, after)| after);
            } else if rest.starts_with("//") {
                rest = rest.find('\n').map_or("", |end| &rest[end..]);
            } else {
                self.offset = self.text.len() - rest.len();
                return rest;
            }
        }
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

/// Whether a token is an identifier or a keyword.
pub fn is_word(token: &str) -> bool {
    token.starts_with(|first: char| is_in_word(first) && !first.is_ascii_digit())
}

/// `None` for an operator of one character.
fn operator_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'<', b'<', b'<' | b'=', ..] | [b'>', b'>', b'>' | b'=', ..] | [b'.', b'.', b'.', ..] => {
            Some(3)
        }
        [b'-', b'>', ..] | [b'%', b':', ..] => Some(2),
        [first, b'=', ..] if b"+-*/%&|^<>=!".contains(first) => Some(2),
        [first, second, ..] if first == second && b"+-&|<>:#".contains(first) => Some(2),
        _ => None,
    }
}

/// An identifier, or a raw string, which begins like one.
fn word_length(text: &str) -> usize {
    let length = text.find(|character| !is_in_word(character)).unwrap_or(text.len());
    let (word, rest) = text.split_at(length);
    let is_raw_prefix = matches!(word, "R" | "LR" | "uR" | "UR" | "u8R");
    length + is_raw_prefix.then(|| raw_string_length(rest)).flatten().unwrap_or(0)
}

/// `"delimiter(…)delimiter"`.
fn raw_string_length(text: &str) -> Option<usize> {
    const MAX_DELIMITER: usize = 16;
    let inside = text.strip_prefix('"')?;
    let open = inside.bytes().take(MAX_DELIMITER + 1).position(|byte| byte == b'(')?;
    let close = format!("){}\"", &inside[..open]);
    Some(text.len() - inside[open..].split_once(&close).map_or(0, |(_, after)| after.len()))
}

/// The apostrophe in `1'000` opens no literal, and the sign in `1e-3` is no operator.
fn number_length(text: &str) -> usize {
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|character| is_in_word(character) || character == '.');
        let length = text.len() - rest.len();
        let is_exponent = text[..length].ends_with(['e', 'E', 'p', 'P']);
        let joins = |next| next == '\'' || is_exponent && matches!(next, '+' | '-');
        match rest.strip_prefix(joins).filter(|digits| digits.starts_with(is_in_word)) {
            Some(digits) => rest = digits,
            None => return length,
        }
    }
}

/// A string or a character. One that is not closed, as in `#error don't`, ends with its line.
fn literal_length(text: &str) -> usize {
    let quote = text.as_bytes()[0];
    let mut is_escaped = false;
    for (index, byte) in text.bytes().enumerate().skip(1) {
        if byte == b'\n' {
            return index;
        }
        if byte == quote && !is_escaped {
            return index + 1;
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn comments_and_literals_end_where_a_compiler_ends_them() {
        for (text, expected) in [
            ("a /* b\nc */ d // e\nf", "a|d|\n|f"),
            ("a // b \\\n c\nd", "a|\n|d"),
            ("in\\ \nt x", "int|x"),
            (r#""a\"/*" '"' "\\" b"#, r#""a\"/*"|'"'|"\\"|b"#),
            ("R\"x(\n)\" /* )x\" a", "R\"x(\n)\" /* )x\"|a"),
            ("FOOR\"(\" a", "FOOR|\"(\"|a"),
            ("1'000 /* ' */ a", "1'000|a"),
            ("a::b<<<1e-3,.5>>>(c->d>=-1)", "a|::|b|<<<|1e-3|,|.5|>>>|(|c|->|d|>=|-|1|)"),
            ("don't /*\na", "don|'t /*|\n|a"),
        ] {
            assert_eq!(Spliced::new(text).tokens().map(|token| token.text).join("|"), expected);
        }
    }

    proptest::proptest! {
        #[test]
        fn each_token_maps_back_to_its_own_text(text in r#"[aRé1 '"()/*#\n\\]{0,40}"#) {
            let spliced = Spliced::new(&text);
            for Token { text: token, start } in spliced.tokens() {
                let original = &text[spliced.original(start..start + token.len())];
                proptest::prop_assert_eq!(Spliced::new(original).text, token);
            }
        }
    }
}
