//! A kernel's source and the user's headers that it includes.
//!
//! Every file is read once and handed to the compiler from memory, so what is hashed is exactly
//! what is compiled, even while the user is saving. hipscope only finds the files: each `#include`
//! is rewritten to name the copy, and conditions, guards and `#pragma once` are left to the compiler.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::directives::{self, Directive, HeaderName};
use crate::text;

const MAX_BYTES: u64 = 16 << 20;

/// Headers whose device-side contents the prelude supplies. Run-time compilers lack or reject them.
const SUPPLIED: &[&str] = &[
    "hip/hip_runtime.h",
    "hip/hip_runtime_api.h",
    "hip/hip_fp16.h",
    "hip/hip_bf16.h",
    "hip/hip_bfloat16.h",
    "hip/hip_vector_types.h",
    "hip/device_functions.h",
    "hip/math_functions.h",
    "hip/hip_common.h",
    "hip/hip_fp8.h",
    "hip/hip_cooperative_groups.h",
    "cuda_fp16.h",
    "cuda_bf16.h",
    "cuda_fp8.h",
    "cooperative_groups.h",
    "cooperative_groups/reduce.h",
    "cooperative_groups/scan.h",
    "cuda/std/limits",
    "cuda/std/type_traits",
    "cuda/std/utility",
    "algorithm",
    "limits",
    "type_traits",
    "utility",
    "cassert",
    "assert.h",
    "cfloat",
    "float.h",
    "climits",
    "limits.h",
    "cmath",
    "math.h",
    "cstddef",
    "stddef.h",
    "cstdint",
    "stdint.h",
    "cstdio",
    "stdio.h",
    "cstdlib",
    "stdlib.h",
    "cstring",
    "string.h",
];

/// Where a scenario's files come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Files {
    Embedded,
    Disk,
}

impl Files {
    pub fn embedded() -> &'static Dir<'static> {
        static KERNELS: Dir = include_dir!("$CARGO_MANIFEST_DIR/kernels");
        &KERNELS
    }

    pub fn read(self, path: &Path) -> io::Result<String> {
        match self {
            Self::Disk => text::read(path, MAX_BYTES),
            Self::Embedded => {
                let text = Self::embedded().get_file(path).and_then(|file| file.contents_utf8());
                text.map(str::to_owned).ok_or_else(|| io::ErrorKind::NotFound.into())
            }
        }
    }

    fn identity(self, path: &Path) -> Option<PathBuf> {
        match self {
            Self::Disk => path.canonicalize().ok().filter(|path| path.is_file()),
            Self::Embedded => Self::embedded().get_file(path).map(|file| file.path().to_owned()),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    /// The main file as written.
    pub main: String,
    /// The main file and then each header, as the compiler gets them. Each begins with a `#line`
    /// that gives diagnostics the user's own name for it.
    pub text: String,
    /// Where in `text` each header starts.
    pub(super) header_starts: Vec<usize>,
    pub prelude: bool,
    /// Every file that was read or looked for, and so could change `text`.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
}

/// One of the user's headers, under the name by which the compiler is asked for it.
#[derive(Debug)]
pub struct Header<'a> {
    pub name: String,
    pub text: &'a str,
}

impl Source {
    pub fn without_prelude(&self) -> Self {
        Self { prelude: false, ..self.clone() }
    }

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
            once_only_main: None,
            headers: IndexMap::new(),
            consulted: IndexSet::from([path.to_owned()]),
        };
        loader.append(path, &main, true)?;
        // The list grows while it is walked.
        let mut header_starts = Vec::new();
        while let Some((_, header)) = loader.headers.get_index(header_starts.len()) {
            header_starts.push(loader.text.len());
            loader.append_header(&header.clone())?;
        }
        let files = loader.consulted.into_iter().collect();
        Ok(Self { main, text: loader.text, header_starts, prelude, files })
    }

    /// The main file as the compiler gets it.
    pub(super) fn main_text(&self) -> &str {
        &self.text[..self.header_starts.first().copied().unwrap_or(self.text.len())]
    }

    pub(super) fn headers(&self) -> Vec<Header<'_>> {
        let bounds = self.header_starts.iter().copied().chain([self.text.len()]).tuple_windows();
        let header = |(index, (start, end)): (usize, (usize, usize))| Header {
            name: header_name(index),
            text: &self.text[start..end],
        };
        bounds.enumerate().map(header).collect()
    }

    /// The names declared `__global__`, and whether each is a template.
    pub fn kernel_names(&self) -> Vec<(&str, bool)> {
        static KERNEL: LazyLock<Regex> = LazyLock::new(|| {
            let attribute = r"(?:__\w+__\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\s*)";
            let pattern = format!(
                r"/\*(?s:.*?)\*/|//.*|(?<template>template\s*<[^;{{]*?)?__global__[^;{{]*?\bvoid\s+{attribute}*(?<name>\w+)\s*\("
            );
            Regex::new(&pattern).expect("the pattern is valid")
        });
        let named = |found: regex::Captures<'_>| {
            Some((found.name("name")?.range(), found.name("template").is_some()))
        };
        KERNEL
            .captures_iter(&self.text)
            .filter_map(named)
            .map(|(name, template)| (&self.text[name], template))
            .unique()
            .collect()
    }
}

/// Users' names will not do: two folders can each have a `common.h`, and `../a.h` leaves its folder.
fn header_name(index: usize) -> String {
    format!("hipscope-header-{index}.h")
}

struct Loader<'a> {
    files: Files,
    main: &'a Path,
    folders: &'a [PathBuf],
    prelude: bool,
    text: String,
    /// The main file's identity, if it has `#pragma once`.
    once_only_main: Option<PathBuf>,
    /// Each header's identity, and the path by which it was first found.
    headers: IndexMap<PathBuf, PathBuf>,
    consulted: IndexSet<PathBuf>,
}

impl Loader<'_> {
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
            Directive::Include(header) => match self.find(from, header) {
                Some((_, identity)) if Some(&identity) == self.once_only_main.as_ref() => {
                    Some(String::new())
                }
                Some((path, identity)) => {
                    let entry = self.headers.entry(identity);
                    let name = header_name(entry.index());
                    entry.or_insert(path);
                    Some(format!("#include \"{name}\""))
                }
                // The name stays, since it decides which parts of the prelude are needed.
                None => self.supplies(header).then(|| format!("/* {} */", header.name)),
            },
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

    #[test]
    fn includes_name_the_copies_and_lines_keep_their_numbers() {
        let main = "#include <cstdint>\n#include \\\n\"a.h\"\n#include <vector>\n";
        let source = load(&[("k.hip", main), ("a.h", "int a;")]);
        assert_eq!(
            source.main_text(),
            "#line 1 \"k.hip\"\n/* cstdint */\n#include \"hipscope-header-0.h\"\\\n\n#include <vector>\n\n"
        );
        let [Header { name, text }] = &source.headers()[..] else { panic!("{source:?}") };
        assert_eq!((name.as_str(), *text), ("hipscope-header-0.h", "#line 1 \"a.h\"\nint a;\n"));
    }

    #[test]
    fn a_header_is_held_once_however_often_it_is_included() {
        let all: String = (0..40).map(|index| format!("#include \"./{index}.h\"\n")).collect();
        let names = (0..40).map(|index| format!("{index}.h")).collect_vec();
        let source = load(&names.iter().map(|name| (name.as_str(), all.as_str())).collect_vec());
        assert_eq!(source.headers().len(), 40);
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

    #[test]
    fn kernels_are_found_past_attributes() {
        let main = "// __global__ void no()\n__global__ void __launch_bounds__(64) a(int*) {}\ntemplate <class T>\n__global__ __launch_bounds__(8) void b(T) {}";
        assert_eq!(load(&[("k.hip", main)]).kernel_names(), [("a", false), ("b", true)]);
    }
}
