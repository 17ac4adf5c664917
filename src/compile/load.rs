//! Reading a source and the headers that it includes.
//!
//! Every file is read once and handed to the compiler from memory, so what is hashed is exactly
//! what is compiled, even while the user is saving. hipscope only finds the files: each `#include`
//! is rewritten to name the copy, and conditions, guards and `#pragma once` are left to the compiler.

use std::io;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::cpp::directives::{self, Directive, HeaderName};
use super::cpp::undefined_functions;
use super::source::{Files, MAX_BYTES, SUPPLIED, Source, header_name};
use crate::text;

impl Source {
    pub fn load(files: Files, path: &Path, folders: &[PathBuf], prelude: bool) -> io::Result<Self> {
        let main = files.read(path)?;
        if main.contains('\0') {
            return Err(io::Error::other(
                "this is not source text; compiled code goes in `code_object`",
            ));
        }
        let mut loader = Loader {
            files,
            main: path,
            folders,
            prelude,
            text: String::new(),
            header_starts: Vec::new(),
            once_only_main: None,
            headers: IndexMap::new(),
            consulted: IndexSet::from([path.to_owned()]),
        };
        loader.append(path, &main, true)?;
        let source = loader.finish(main.clone())?;
        let definitions = loader.definitions(&source);
        if definitions.is_empty() {
            return Ok(source);
        }
        loader.text.truncate(loader.header_starts.drain(..).next().unwrap_or(loader.text.len()));
        for (path, identity) in definitions {
            let directive = loader.include(path, identity);
            loader.text += &format!("{directive}\n");
        }
        loader.finish(main)
    }
}

struct Loader<'a> {
    files: Files,
    main: &'a Path,
    folders: &'a [PathBuf],
    prelude: bool,
    text: String,
    header_starts: Vec<usize>,
    /// The main file's identity, if it has `#pragma once`.
    once_only_main: Option<PathBuf>,
    /// Each header's identity, and the path by which it was first found.
    headers: IndexMap<PathBuf, PathBuf>,
    /// Every path that was tried. A file that appears at one of them changes the source.
    consulted: IndexSet<PathBuf>,
}

impl Loader<'_> {
    /// Adds every header to the main file's text.
    fn finish(&mut self, main: String) -> io::Result<Source> {
        // The list grows while it is walked.
        while let Some((_, header)) = self.headers.get_index(self.header_starts.len()) {
            self.header_starts.push(self.text.len());
            self.append_header(&header.clone())?;
        }
        Ok(Source {
            main,
            text: self.text.clone(),
            header_starts: self.header_starts.clone(),
            prelude: self.prelude,
            files: self.consulted.iter().cloned().collect(),
        })
    }

    /// The path and identity of each source, such as `util.cu` beside `util.h`, that names a device
    /// function which `source` lacks.
    fn definitions(&self, source: &Source) -> Vec<(PathBuf, PathBuf)> {
        let main = self.files.identity(self.main);
        let beside = self.headers.values().cartesian_product(["hip", "cu"]);
        let beside = beside.map(|(header, extension)| header.with_extension(extension));
        let mut found = beside
            .filter_map(|path| self.files.identity(&path).map(|identity| (path, identity)))
            .filter(|(_, file)| Some(file) != main.as_ref() && !self.headers.contains_key(file))
            .collect_vec();
        if !found.is_empty() {
            let lacking = undefined_functions(source);
            let defines_one = |text: String| lacking.iter().any(|name| text.contains(name));
            found.retain(|(path, _)| self.files.read(path).is_ok_and(defines_one));
        }
        found
    }

    /// The directive that includes the copy of a file.
    fn include(&mut self, path: PathBuf, identity: PathBuf) -> String {
        self.consulted.insert(path.clone());
        let entry = self.headers.entry(identity);
        let name = header_name(entry.index());
        entry.or_insert(path);
        format!("#include \"{name}\"")
    }

    fn append_header(&mut self, path: &Path) -> io::Result<()> {
        let failure = |why: String| io::Error::other(format!("{}: {why}", path.display()));
        let text = self.files.read(path).map_err(|error| failure(error.to_string()))?;
        if text.contains('\0') {
            return Err(failure("this is not source text".into()));
        }
        self.append(path, &text, false)
    }

    /// Adds one file to `self.text`, with its directives rewritten and its lines where they were.
    fn append(&mut self, path: &Path, text: &str, is_main: bool) -> io::Result<()> {
        if self.text.len() + text.len() > MAX_BYTES as usize {
            let limit = text::size(MAX_BYTES);
            return Err(io::Error::other(format!(
                "with its headers, larger than the limit of {limit}"
            )));
        }
        self.text += &format!("#line 1 \"{}\"\n", self.display_name(path));
        let mut copied = 0;
        for (place, directive) in directives::find(text) {
            let Some(replacement) = self.rewrite(path, &directive, is_main) else { continue };
            self.text += &text[copied..place.start];
            self.text += &replacement;
            copied = place.end;
            self.text += &"\\\n".repeat(text[place].matches('\n').count());
        }
        self.text += &text[copied..];
        self.text.push('\n');
        Ok(())
    }

    /// What the compiler gets in place of a directive, unless it stays as it is.
    fn rewrite(&mut self, from: &Path, directive: &Directive, is_main: bool) -> Option<String> {
        match directive {
            Directive::Include(header) => {
                match self.find(from, header).or_else(|| self.guess(header)) {
                    Some((_, identity)) if Some(&identity) == self.once_only_main.as_ref() => {
                        Some(String::new())
                    }
                    Some((path, identity)) => Some(self.include(path, identity)),
                    // The name stays, since it decides which parts of the prelude are needed.
                    None => self.supplies(header).then(|| format!("/* {} */", header.name)),
                }
            }
            Directive::ComputedInclude => {
                Some("#error an #include must name its file, and not a macro:".into())
            }
            // The compiler does not see the user's folders, so it could not answer for them.
            Directive::HasInclude(header) => {
                (self.find(from, header).is_some() || self.supplies(header)).then(|| " 1 ".into())
            }
            // The compiler would not know the main file again under a header's name.
            Directive::PragmaOnce if is_main => {
                self.once_only_main = self.files.identity(from);
                Some(String::new())
            }
            Directive::PragmaOnce => None,
        }
    }

    fn supplies(&self, header: &HeaderName) -> bool {
        self.prelude && SUPPLIED.contains(&header.name.as_str())
    }

    /// The header's path and identity.
    fn find(&mut self, from: &Path, header: &HeaderName) -> Option<(PathBuf, PathBuf)> {
        let name = Path::new(&header.name);
        let beside = from.parent().filter(|_| header.is_quoted || name.is_absolute());
        beside.into_iter().chain(self.folders.iter().map(PathBuf::as_path)).find_map(|folder| {
            let path = folder.join(name);
            self.consulted.insert(path.clone());
            self.files.identity(&path).map(|identity| (path, identity))
        })
    }

    /// Looks where a program's build would most likely have said to: `include/util.h` or `util/util.h`.
    fn guess(&mut self, header: &HeaderName) -> Option<(PathBuf, PathBuf)> {
        let name = Path::new(&header.name);
        let folder = self.main.parent().filter(|_| header.is_quoted && !self.supplies(header))?;
        ["include".as_ref(), name.file_stem()?].into_iter().find_map(|inner| {
            let path = folder.join(inner).join(name);
            self.consulted.insert(path.clone());
            self.files.identity(&path).map(|identity| (path, identity))
        })
    }

    /// The path from the main file's folder, made fit for a string literal.
    fn display_name(&self, path: &Path) -> String {
        let folder = self.main.parent().unwrap_or(self.main);
        let name = path.strip_prefix(folder).unwrap_or(path).to_string_lossy();
        name.replace(|c: char| c.is_control() || matches!(c, '"' | '\\'), "_")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(files: &[(&str, &str)]) -> Source {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        Source::load(Files::Disk, &folder.path().join(files[0].0), &[], true).unwrap()
    }

    fn files(source: &Source) -> Vec<&str> {
        source.places().map(|place| &source.text[place]).collect()
    }

    #[test]
    fn includes_name_the_copies_and_lines_keep_their_numbers() {
        let main = "#include <cstdint>\n#include \\\n\"a.h\"\n#include <vector>\n";
        let source = load(&[("k.hip", main), ("a.h", "int a;")]);
        assert_eq!(
            files(&source)[0],
            "#line 1 \"k.hip\"\n/* cstdint */\n#include \"hipscope-header-0.h\"\\\n\n#include <vector>\n\n"
        );
        assert_eq!(files(&source)[1..], ["#line 1 \"a.h\"\nint a;\n"]);
    }

    #[test]
    fn a_header_is_held_once_however_often_it_is_included() {
        let all: String = (0..40).map(|index| format!("#include \"./{index}.h\"\n")).collect();
        let names = (0..40).map(|index| format!("{index}.h")).collect_vec();
        let source = load(&names.iter().map(|name| (name.as_str(), all.as_str())).collect_vec());
        assert_eq!(files(&source).len(), 1 + 40);
    }

    #[test]
    fn the_places_where_a_missing_header_could_appear_are_among_the_files() {
        let source = load(&[("k.hip", "#include \"util.h\"")]);
        assert!(source.files.iter().any(|file| file.ends_with("include/util.h")));
    }

    #[test]
    fn has_include_is_answered_and_a_computed_include_refused() {
        let main = "#if __has_include(\"a.h\") && __has_include(<b.h>)\n#include NAME\n#endif";
        let text = load(&[("k.hip", main), ("a.h", "")]).text;
        assert!(
            text.contains("#if  1  && __has_include(<b.h>)\n#error an #include must name its file"),
            "{text}"
        );
    }
}
