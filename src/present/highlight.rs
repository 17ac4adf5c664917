//! Just enough colour for kernels and instructions, in the terminal's own palette.

use std::sync::LazyLock;

use regex::Regex;

use super::styled::{Line, Tone};

const KEYWORDS: &[&str] = &[
    "auto",
    "bool",
    "break",
    "case",
    "char",
    "class",
    "const",
    "constexpr",
    "continue",
    "do",
    "double",
    "else",
    "enum",
    "extern",
    "float",
    "for",
    "if",
    "inline",
    "int",
    "long",
    "namespace",
    "return",
    "short",
    "signed",
    "sizeof",
    "static",
    "struct",
    "switch",
    "template",
    "typedef",
    "typename",
    "unsigned",
    "using",
    "void",
    "volatile",
    "while",
];
const BUILT_INS: &[&str] = &["threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize"];

pub fn source(text: &str) -> Vec<Line> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|#[a-z]+|[0-9][0-9A-Za-z_.]*|[A-Za-z_][0-9A-Za-z_]*|."#).expect("the pattern is valid")
    });
    let (mut lines, mut line) = (Vec::new(), Line::default());
    for token in TOKEN.find_iter(text).map(|token| token.as_str()) {
        let tone = match token.as_bytes() {
            [b'/', b'/' | b'*', ..] => Tone::Dim,
            [b'"' | b'0'..=b'9', ..] => Tone::Literal,
            [b'#', ..] => Tone::Keyword,
            _ if KEYWORDS.contains(&token) => Tone::Keyword,
            _ if token.starts_with("__") || BUILT_INS.contains(&token) => Tone::Accent,
            _ => Tone::Plain,
        };
        for (index, piece) in token.split('\n').enumerate() {
            if index > 0 {
                lines.push(std::mem::take(&mut line));
            }
            line = line.and(tone, piece);
        }
    }
    lines.extend((line.width() > 0).then_some(line));
    lines
}

/// Atomics and memory traffic stand out, and waiting fades.
pub fn instruction(text: &str) -> Line {
    let start = if text.starts_with('@') { text.find(' ').map_or(0, |space| space + 1) } else { 0 };
    let (predicate, rest) = text.split_at(start);
    let (name, operands) = rest.split_at(rest.find(' ').unwrap_or(rest.len()));
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    if starts(&["s_waitcnt", "s_wait_", "s_nop", "s_delay", "s_clause"]) {
        return Line::of(Tone::Dim, text);
    }
    let tone = if name.contains("atomic") || starts(&["atom.", "red."]) {
        Tone::NOTABLE
    } else if starts(&["global_", "flat_", "buffer_", "scratch_", "ds_", "s_load", "ld.", "st."]) {
        Tone::Accent
    } else if name.ends_with(':')
        || starts(&["s_cbranch", "s_branch", "s_barrier", "s_endpgm", "bra", "bar", "ret"])
    {
        Tone::Keyword
    } else {
        Tone::Strong
    };
    let operand = |line: Line, word: &str| {
        line.and(
            if word.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit()) {
                Tone::Literal
            } else {
                Tone::Plain
            },
            word,
        )
    };
    operands.split_inclusive(' ').fold(Line::plain(predicate).and(tone, name), operand)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn highlighting_keeps_the_text() {
        let text = "/* a\nb */ int x = 0x1f; // é\n\"s\"";
        let lines = source(text);
        assert_eq!(itertools::join(&lines, "\n"), text);
        assert!(
            lines[1].parts().any(|part| part == (Tone::Dim, "b */"))
                && lines[1].parts().any(|part| part == (Tone::Keyword, "int"))
        );
        assert_eq!(instruction("@%p1 bra $L1;").to_string(), "@%p1 bra $L1;");
    }
}
