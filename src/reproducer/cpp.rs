//! Writing C++: lines, names, numbers and text.

use std::fmt;

use itertools::Itertools;

use crate::scenario::{Scalar, Type};
use crate::text;

/// A piece of C++ that may or may not call the runtime.
pub enum Snippet {
    /// A call, whose status must be checked.
    Call(String),
    Plain(String),
}

/// Statements, indented by the blocks around them.
#[derive(Default)]
pub struct Lines {
    lines: Vec<String>,
    depth: usize,
}

impl Lines {
    pub fn push(&mut self, statement: impl AsRef<str>) {
        let indent = "  ".repeat(self.depth);
        self.lines.extend(statement.as_ref().lines().map(|line| format!("{indent}{line}")));
    }

    /// Separates two paragraphs.
    pub fn blank(&mut self) {
        if self.lines.last().is_some_and(|last| !last.is_empty() && !last.ends_with('{')) {
            self.lines.push(String::new());
        }
    }

    pub fn open(&mut self, header: &str) {
        self.push(format!("{header} {{").trim_start());
        self.depth += 1;
    }

    pub fn close(&mut self) {
        self.depth -= 1;
        self.push("}");
    }

    /// Makes another GPU than the case's own the current one for some statements.
    pub fn on_gpu(&mut self, gpu: Option<u16>, write: impl FnOnce(&mut Self)) {
        let Some(gpu) = gpu else { return write(self) };
        self.push(format!("CHECK(hipSetDevice({gpu}));"));
        write(self);
        self.push("CHECK(hipSetDevice(DEVICE));");
    }

    pub fn append(&mut self, other: &Self) {
        for line in &other.lines {
            if line.is_empty() { self.blank() } else { self.push(line) }
        }
    }
}

impl fmt::Display for Lines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

/// Makes an identifier from any text. If characters had to be replaced, `number` keeps it unique.
pub fn identifier(text: &str, number: usize, suffix: &str) -> String {
    let words =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).join("_");
    if words == text && words.starts_with(char::is_alphabetic) {
        format!("{words}_{suffix}")
    } else {
        format!("{suffix}_{number}_{words}").trim_end_matches('_').to_owned()
    }
}

/// A loop's counter keeps its name, unless that could mean something else in the program.
pub fn counter_name(name: &str) -> String {
    const TAKEN: &str = "and answer asm auto bool break case catch char class code compile compl const continue default \
        delete do documented double download elements else enum errno everywhere explicit export extern false float for \
        friend goto holds if inline int launch linux long masked module mutable namespace new not operator or output paired \
        pattern peek poison portable private protected public register require return returns same short signed sizeof \
        sorted static status std store struct sum switch template this throw true try typedef typeid typename union unix \
        unsigned upload using vectors verdict virtual void volatile while within xor";
    let is_plain =
        name.chars().all(|c| c.is_ascii_lowercase()) && !TAKEN.split_whitespace().contains(&name);
    if is_plain { name.to_owned() } else { format!("{name}_counter") }
}

/// The type that holds one value on the CPU.
pub fn scalar_type(scalar: Scalar) -> String {
    if let Some(format) = scalar.fp8() {
        return format!("Fp8<{}, {}>", format.fraction_bits, format.is_fnuz);
    }
    match scalar {
        Scalar::Half => "Half".into(),
        Scalar::Bfloat16 => "Bfloat16".into(),
        scalar => Type { scalar, components: 1 }.cpp(),
    }
}

pub fn number(scalar: Scalar, bits: u64) -> String {
    let value = scalar.float_of(bits);
    match scalar {
        _ if !scalar.is_native() => format!("{bits:#x}"),
        _ if value.is_nan() => "__builtin_nanf(\"\")".into(),
        _ if value.is_infinite() => {
            format!("{}__builtin_inff()", if value < 0.0 { "-" } else { "" })
        }
        Scalar::Float => format!("{:?}f", value as f32),
        Scalar::Double => format!("{value:?}"),
        _ => match scalar.int_of(bits) {
            value if value > i64::MAX.into() => format!("{value}u"),
            value if value == i64::MIN.into() => format!("{} - 1", value + 1),
            value => value.to_string(),
        },
    }
}

/// The values between braces.
pub fn list(scalar: Scalar, bytes: &[u8]) -> String {
    let row = |row: &[u8]| {
        row.chunks(scalar.size()).map(|value| number(scalar, scalar.load(value))).join(", ")
    };
    format!("{{{}}}", bytes.chunks(scalar.size() * 8).map(row).format(",\n    "))
}

/// A C++ string that holds a source file. Where that is safe to show, it is a raw string that starts
/// on a new line.
pub fn source_literal(text: &str) -> String {
    const END: &str = ")kernel\"";
    let is_tame = |line: &str| text::printable(line) == line;
    if !text.contains(END) && text.split('\t').all(is_tame) {
        format!("R\"kernel(\n{text}{END}")
    } else {
        literal(text)
    }
}

/// A C++ string with exactly this text.
pub fn literal(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'\n' => "\\n\"\n    \"".into(),
        b'?' if text.contains("??") => "\\?".into(),
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// A `//` comment with this text. A backslash at the end, or the trigraph for one, is defused,
/// because it would turn the next line into comment too.
pub fn comment(text: &str) -> String {
    format!("// {}", text::one_line(text).replace("??/", "?? /"))
        .trim_end_matches(['\\', ' '])
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_break_out_of_a_literal_or_a_comment() {
        assert_eq!(
            source_literal("a\n)kernel\"; evil();\x1b"),
            "\"a\\n\"\n    \")kernel\\\"; evil();\\033\""
        );
        assert_eq!(comment("a\nevil(); \\ "), "// a evil();");
    }
}
