//! Writing a new scenario for the user to change.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{Catalogue, Scenario};
use crate::document::FileError;
use crate::text;

const SCENARIO: &str = include_str!("../../assets/template/new.toml");
const KERNEL: &str = include_str!("../../assets/template/new.hip");

/// Writes `NAME.toml` and its kernel, from a built-in scenario or else the template, and returns
/// their paths. It writes both or neither, and never over a file.
pub fn scaffold(name: &Path, from: Option<&str>) -> Result<Vec<PathBuf>, FileError> {
    let stem = name.to_string_lossy();
    let stem = stem.strip_suffix(".toml").or_else(|| stem.strip_suffix(".hip")).unwrap_or(&stem);
    if stem.rsplit('/').next().is_none_or(|file| file.is_empty() || file.starts_with(['.', '-'])) {
        return Err(FileError::new(name, "expected a name such as `my-kernel`"));
    }
    let catalogue = Catalogue::built_in();
    let texts = match from.map(|from| catalogue.get(from).ok_or(from)) {
        None => vec![SCENARIO.to_owned(), KERNEL.to_owned()],
        Some(Ok(scenario)) => files_of(scenario),
        Some(Err(from)) => {
            return Err(FileError::new(
                name,
                text::unknown(
                    "built-in scenario",
                    from,
                    catalogue.scenarios.iter().map(|it| &it.name),
                ),
            ));
        }
    };
    let mut written = Vec::new();
    for (extension, text) in ["toml", "hip"].into_iter().zip(texts) {
        let path = PathBuf::from(format!("{stem}.{extension}"));
        let created =
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create_new(&path));
        if let Err(error) = created
            .inspect(|_| written.push(path.clone()))
            .and_then(|mut file| file.write_all(text.as_bytes()))
        {
            written.iter().for_each(|ours| drop(fs::remove_file(ours)));
            let exists = error.kind() == io::ErrorKind::AlreadyExists;
            return Err(FileError::new(
                &path,
                if exists {
                    "already exists, so nothing was written".into()
                } else {
                    error.to_string()
                },
            ));
        }
    }
    Ok(written)
}

/// The copy of a kernel takes the scenario's name, even where the original is shared under another.
fn files_of(scenario: &Scenario) -> Vec<String> {
    let naming = scenario.code_path.iter().map(|path| format!("source = \"{}\"\n", path.display()));
    let text =
        naming.fold(scenario.document.text.clone(), |text, line| text.replacen(&line, "", 1));
    [text]
        .into_iter()
        .chain(scenario.input.iter().filter_map(|input| Some(input.source()?.main.clone())))
        .collect()
}
