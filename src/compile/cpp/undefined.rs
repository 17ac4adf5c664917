//! The device functions that a source leaves for another file to define.

use itertools::Itertools;

use super::declarations::{Kind, Outline};
use super::preprocessor::{Branches, Files, preprocess};
use crate::compile::Source;

/// The names of those that it declares and uses, but does not define.
pub fn undefined_functions(source: &Source) -> Vec<String> {
    let files = Files::new(source, &[]);
    let program = preprocess(&files, Branches::All);
    let tokens = program.tokens.iter().map(AsRef::as_ref).collect_vec();
    let outline = Outline::new(&tokens);
    let functions = outline.declarations.iter().filter(|declaration| {
        matches!(declaration.kind, Kind::Function { .. }) && declaration.has(&tokens, "__device__")
    });
    let by_name = functions.filter_map(|it| Some((*it.names.first()?, it))).into_group_map();
    let undefined = by_name.into_iter().filter(|(name, declarations)| {
        declarations.iter().all(|it| it.body().is_none())
            && tokens.iter().filter(|token| *token == name).count() > declarations.len()
    });
    undefined.map(|(name, _)| name.to_owned()).collect()
}
