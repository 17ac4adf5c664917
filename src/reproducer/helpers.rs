//! The helpers in `assets/reproducer.cpp`, of which a program gets only those that it uses.

use std::collections::HashSet;

use itertools::Itertools;

use super::request::Request;
use crate::device::POISON;
use crate::execute::GUARD_BYTES;

const HELPERS: &str = include_str!("../../assets/reproducer.cpp");

/// The identifiers of some C++, without those in comments and strings.
fn identifiers(code: &str) -> impl Iterator<Item = &str> {
    let outside_strings = code.lines().flat_map(|line| line.split('"').step_by(2));
    let outside_comments = outside_strings.filter_map(|piece| piece.split("//").next());
    outside_comments.flat_map(|piece| piece.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'))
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
