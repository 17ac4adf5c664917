//! Keeps scenario files of earlier releases working.

use std::path::Path;

use toml::{Table, Value};

use crate::compile::Files;
use crate::document::Document;

/// The procedures that have become steps. Copies made with `new --from` still name them.
const FORMER_PROCEDURES: [&str; 3] = ["memory-kinds", "memory-pool", "peer-copy"];

/// Gives a file that names a former procedure the steps of the built-in scenario of that name.
/// They go after the user's own lines, which keep their numbers. The file on disk is not touched.
pub fn to_current_format(document: Document) -> Document {
    match with_steps(&document.text) {
        Some(text) => Document { text, ..document },
        None => document,
    }
}

fn with_steps(text: &str) -> Option<String> {
    if !text.contains("procedure") {
        return None;
    }
    let own = toml::de::DeTable::parse(text).ok()?.into_inner();
    let (key, value) = own.get_key_value("procedure")?;
    let name = value.get_ref().as_str().filter(|name| FORMER_PROCEDURES.contains(name))?;
    let kernel = own.get("kernel")?.get_ref();
    let kernel = kernel
        .as_array()
        .and_then(|all| all.first())
        .map_or(kernel, |first| first.get_ref())
        .as_str()?;

    let built_in = Files::Embedded.read(&Path::new(name).with_extension("toml")).ok()?;
    let built_in =
        built_in.replace(r#"launch = "increment""#, &format!("launch = {}", Value::from(kernel)));
    let mut tables: Table = built_in.parse().ok()?;
    tables.retain(|key, _| ["buffer", "streams", "step", "quirk"].contains(&key));

    let (before, after) = (&text[..key.span().start], &text[value.span().end..]);
    Some(format!("{before}{after}\n{tables}"))
}
