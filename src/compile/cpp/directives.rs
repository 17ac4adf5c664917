//! Finds the places where C++ source refers to other files.

use std::ops::Range;

use super::lexer::{Spliced, Tokens};

#[derive(Debug, PartialEq)]
pub enum Directive {
    Include(HeaderName),
    /// An `#include` whose file a macro names.
    ComputedInclude,
    /// The operator `__has_include(…)`.
    HasInclude(HeaderName),
    PragmaOnce,
}

#[derive(Debug, PartialEq)]
pub struct HeaderName {
    pub name: String,
    /// `"name"` rather than `<name>`.
    pub is_quoted: bool,
}

/// Each directive and its place, in order. Conditions are not evaluated, so this includes those in
/// branches that the compiler will not take.
pub fn find(text: &str) -> Vec<(Range<usize>, Directive)> {
    let spliced = Spliced::new(text);
    let mut tokens = spliced.tokens();
    let mut found = Vec::new();
    let mut starts_line = true;
    while let Some(token) = tokens.next() {
        let directive = match token.text {
            "#" | "%:" if starts_line => after_hash(&mut tokens),
            "__has_include" => after_has_include(&mut tokens),
            _ => None,
        };
        if let Some(directive) = directive {
            found.push((spliced.original(token.start..tokens.offset()), directive));
        }
        starts_line = token.text == "\n";
    }
    found
}

fn after_hash(tokens: &mut Tokens<'_>) -> Option<Directive> {
    if !tokens.accept("include") {
        return (tokens.accept("pragma") && tokens.accept("once")).then_some(Directive::PragmaOnce);
    }
    let next = tokens.clone().next()?;
    if next.text.starts_with(|first: char| first.is_alphabetic() || first == '_') {
        Some(Directive::ComputedInclude)
    } else {
        header_name(tokens).map(Directive::Include)
    }
}

fn after_has_include(tokens: &mut Tokens<'_>) -> Option<Directive> {
    let header = tokens.accept("(").then(|| header_name(tokens))??;
    tokens.accept(")").then_some(Directive::HasInclude(header))
}

fn header_name(tokens: &mut Tokens<'_>) -> Option<HeaderName> {
    let text = tokens.header_name()?;
    Some(HeaderName { name: text[1..text.len() - 1].to_owned(), is_quoted: text.starts_with('"') })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_include_is_found_however_it_is_spelled() {
        for (before, directive, after) in [
            ("/* why */ ", "#include \"a.h\"", ""),
            ("/* why\n */", "#include\"a.h\"", " /* more\n */"),
            ("", "# /* a\n */ include /* b */ \"a.h\"", " // c"),
            ("\\\n", "#inc\\\nlude \\\n\"a\\\n.h\"", "\\\n"),
            ("char c = '\"'; /* \" */ int n = 1'0;\n", "%:include \"a.h\"", ""),
            ("auto s = R\"(\n/*)\";\n#\n", "#include \"a.h\"", "\n/* */"),
        ] {
            let place = before.len()..before.len() + directive.len();
            let header = HeaderName { name: "a.h".into(), is_quoted: true };
            assert_eq!(
                find(&[before, directive, after].concat()),
                [(place, Directive::Include(header))],
                "{directive}"
            );
        }
    }

    #[test]
    fn what_only_looks_like_an_include_is_passed_over() {
        for text in [
            "/*\n#include \"a.h\"\n*/",
            "// \\\n#include \"a.h\"",
            "auto s = R\"(\n#include \"a.h\"\n)\";",
            "#define A \\\n#include \"a.h\"",
            "int a; /*\n*/ #include \"a.h\"",
            "#include_next <a.h>",
            "#ifdef __has_include",
        ] {
            assert_eq!(find(text), [], "{text}");
        }
    }
}
