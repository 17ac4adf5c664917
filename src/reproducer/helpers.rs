//! The helpers in `assets/reproducer.cpp`, of which a program gets only those that it uses.

use std::collections::HashSet;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::request::Request;
use crate::device::POISON;
use crate::execute::GUARD_BYTES;

const HELPERS: &str = include_str!("../../assets/reproducer.cpp");

/// The identifiers of some C++, without those in comments and strings.
fn identifiers(code: &str) -> impl Iterator<Item = &str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|//.*|([A-Za-z0-9_]+)"#)
            .expect("it is valid")
    });
    TOKEN.captures_iter(code).filter_map(|token| Some(token.get(1)?.as_str()))
}

/// The includes, constants and helpers that `body` needs.
pub fn used_by(body: &str, request: &Request) -> String {
    let mut used: HashSet<&str> = identifiers(body).collect();
    let mut chosen = Vec::new();
    let helpers =
        HELPERS.split("\n//: ").skip(1).filter_map(|helper| helper.split_once('\n')).collect_vec();
    for (name, code) in helpers.into_iter().rev() {
        if used.contains(name) {
            used.extend(identifiers(code));
            chosen.push(code);
        }
    }
    let is_include = |line: &&str| line.starts_with("#include");
    let includes =
        chosen.iter().flat_map(|code| code.lines()).filter(is_include).sorted().dedup().join("\n");
    let code = chosen
        .iter()
        .rev()
        .map(|code| code.lines().filter(|line| !is_include(line)).join("\n"))
        .join("\n\n");

    // A refused call is what a procedure looks for, and so is a failed check rather than an error.
    let on_error = if request.job.recipe.procedure.is_some() { "fail" } else { "error" };
    let constants = [
        ("DEVICE", format!("int DEVICE = {}", request.device)),
        ("POISON", format!("int POISON = {POISON:#x}")),
        ("GUARD_BYTES", format!("size_t GUARD_BYTES = {GUARD_BYTES}")),
    ];
    let constants = constants
        .iter()
        .filter(|(name, _)| used.contains(name))
        .map(|(_, it)| format!("const {it};\n"))
        .join("");
    format!("{includes}\n\n{constants}\n{}\n", code.replace("ON_ERROR", &format!("\"{on_error}\"")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_in_a_name_hides_no_helper() {
        let code = "holds(\"a 5\\\" // block\", attribute_of('\"', k)); // unused";
        assert_eq!(identifiers(code).collect_vec(), ["holds", "attribute_of", "k"]);
    }
}
