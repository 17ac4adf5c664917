//! Where the statements and loops of C++ text are. This is far short of parsing it: the text has
//! compiled, so brackets and a few keywords are enough.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Comments, literals and directives are matched only so that what they contain is passed over.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?m-u)/\*(?su:.*?)\*/|//(?u:.*)|"(?u:\\.|[^"\\\n])*"|'(?u:\\.|[^'\\\n])'|^[ \t]*#(?su:\\.|[^\\\n])*|\w+|[(){};]"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Places are byte offsets into the text.
#[derive(Default)]
pub struct Outline {
    statement_starts: Vec<usize>,
    loops: Vec<Range<usize>>,
}

struct Tokens<'a> {
    words: Vec<&'a str>,
    /// For an opening bracket, the index of the one that closes it.
    partners: Vec<usize>,
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let is_code = |token: &regex::Match<'_>| {
            !token.as_str().starts_with(['/', '"', '\'', '#', ' ', '\t'])
        };
        let (ends, words): (Vec<_>, Vec<_>) = TOKEN
            .find_iter(text)
            .filter(is_code)
            .map(|token| (token.end(), token.as_str()))
            .unzip();
        let tokens = Tokens::new(words);
        let end_of = |index: usize| ends.get(index).copied().unwrap_or(text.len());
        let mut outline = Self::default();
        for (index, &word) in tokens.words.iter().enumerate() {
            let header_end = tokens.header_end(index);
            match word {
                ";" | "{" | "}" | "else" | "do" => outline.statement_starts.push(ends[index]),
                "if" | "constexpr" | "for" | "while" => {
                    outline.statement_starts.extend(header_end.map(end_of))
                }
                _ => {}
            }
            // A macro that heads a block is taken to stand for the head of a loop.
            let heads_a_block = header_end.is_some_and(|end| tokens.word(end + 1) == "{");
            let is_macro = heads_a_block
                && word.contains(char::is_uppercase)
                && !word.contains(char::is_lowercase);
            if is_macro || matches!(word, "for" | "while" | "do") {
                outline.loops.push(ends[index] - word.len()..end_of(tokens.statement_end(index)));
            }
        }
        outline.statement_starts.sort_unstable();
        outline
    }

    /// The start of the statement that has this place.
    pub fn statement(&self, at: usize) -> usize {
        let count = self.statement_starts.partition_point(|&start| start <= at);
        self.statement_starts[..count].last().copied().unwrap_or(0)
    }

    /// The last byte of the innermost loop around both places.
    pub fn loop_end(&self, first: usize, second: usize) -> Option<usize> {
        let around =
            self.loops.iter().rfind(|span| span.contains(&first) && span.contains(&second));
        around.map(|span| span.end - 1)
    }
}

impl<'a> Tokens<'a> {
    fn new(words: Vec<&'a str>) -> Self {
        let mut partners = vec![words.len(); words.len()];
        let mut open = Vec::new();
        for (index, &word) in words.iter().enumerate() {
            if matches!(word, "(" | "{") {
                open.push(index);
            } else if matches!(word, ")" | "}")
                && let Some(opening) = open.pop()
            {
                partners[opening] = index;
            }
        }
        Self { words, partners }
    }

    fn word(&self, index: usize) -> &str {
        self.words.get(index).copied().unwrap_or_default()
    }

    /// The end of the parentheses that follow the token, if some do.
    fn header_end(&self, index: usize) -> Option<usize> {
        (self.word(index + 1) == "(").then(|| self.partners[index + 1])
    }

    /// The last token of the statement that starts at `index`.
    fn statement_end(&self, mut index: usize) -> usize {
        loop {
            let header_end = self.header_end(index);
            index = match (self.word(index), header_end) {
                ("" | ";" | "}", _) => return index,
                ("{", _) => return self.partners[index],
                ("(", _) => self.partners[index] + 1,
                ("do", _) => self.statement_end(index + 1) + 1,
                ("if", Some(header_end)) => {
                    let end = self.statement_end(header_end + 1);
                    if self.word(end + 1) != "else" {
                        return end;
                    }
                    end + 2
                }
                _ => index + 1,
            };
        }
    }
}

/// The array that `line` subscripts at `column`, and whether only an element's address is taken.
/// Clang gives the column of the array's name, and GCC that of a closing bracket.
pub fn subscript(line: &str, column: usize) -> Option<(&str, bool)> {
    let before = line.get(..column)?;
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let (start, name) = if line[column..].starts_with(']') {
        let mut depth = 1;
        let name_end = before.rfind(|c| {
            depth += i32::from(c == ']') - i32::from(c == '[');
            depth == 0 && is_name(c)
        })?;
        let start = before[..name_end].trim_end_matches(is_name).len();
        (start, line.get(start..=name_end)?)
    } else {
        let (name, rest) = line[column..].split_at(line[column..].find(|c| !is_name(c))?);
        (column, Some(name).filter(|name| !name.is_empty() && rest.starts_with('['))?)
    };
    let lead = line[..start].trim_end().strip_suffix('&').map(str::trim_end);
    let is_unary =
        |lead: &str| lead.ends_with("*)") || !lead.ends_with(|c| is_name(c) || "&])".contains(c));
    Some((name, lead.is_some_and(is_unary)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_ends_where_its_statement_does() {
        for text in [
            "for (;;) { if (A) { f(); } B; $ C;",
            "while (A) if (x) f(\"}\"); else /* ; */ B$ C;",
            "do { A; } while (B)$ C;",
            "EACH(i) { for (;;) A; B; $ C;",
        ] {
            let end = text.find('$');
            let text = text.replace("; $", "; }").replace('$', ";");
            let [a, b, c] =
                ["A)", "B", "C;"].map(|word| text.find(word).or(text.find("A;")).unwrap());
            let outline = Outline::of(&text);
            assert_eq!((outline.loop_end(a, b), outline.loop_end(a, c)), (end, None), "{text}");
        }
    }

    #[test]
    fn a_subscript_is_found_by_either_compilers_column() {
        let line = "f(&tile[y][at[0]], x & kept[i]);";
        for (column, found) in
            [(3, ("tile", true)), (16, ("tile", true)), (15, ("at", false)), (29, ("kept", false))]
        {
            assert_eq!(subscript(line, column), Some(found));
        }
        assert_eq!(subscript(line, 0), None);
    }
}
