//! A kernel's source with its own headers pasted in.
//!
//! One self-contained text means that what is hashed is exactly what is compiled, even while the
//! user is saving, and that a reproducer needs no other file.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};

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

/// Comments and strings are matched only so that what they contain is passed over.
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?m-u)/\*(?su:.*?)\*/|//(?u:.*)|"(?u:\\.|[^"\\\n])*"|^[ \t]*#[ \t]*(?:include[ \t]*(?<open>["<])(?<name>(?u:[^">\n]+))[">]|(?<once>pragma[ \t]+once)|(?<word>if|endif)|(?<computed>include[ \t]+[A-Za-z_]))|__has_include[ \t]*\([ \t]*(?<asked>["<](?u:[^">\n]+))[">][ \t]*\)"#;
    Regex::new(pattern).expect("the pattern is valid")
});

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

#[derive(Debug, Serialize, Deserialize)]
pub struct Source {
    /// The main file as written.
    pub main: String,
    /// Everything, with `#line` marks that keep diagnostics on the user's own lines.
    pub text: String,
    pub prelude: bool,
    /// Every file that was read or looked for, and so could change `text`.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
}

impl Source {
    pub fn load(files: Files, path: &Path, folders: &[PathBuf], prelude: bool) -> io::Result<Self> {
        let main = files.read(path)?;
        if main.contains('\0') {
            return Err(io::Error::other(
                "this is not source text; compiled code goes in `code_object`",
            ));
        }
        let mut paster = Paster {
            files,
            root: path.parent().unwrap_or(path),
            folders,
            prelude,
            text: String::new(),
            open: files.identity(path).into_iter().collect(),
            settled: HashSet::new(),
            consulted: vec![path.to_owned()],
        };
        paster.paste(path, &main, false)?;
        Ok(Self {
            main,
            text: paster.text,
            prelude,
            files: paster.consulted.into_iter().unique().collect(),
        })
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

struct Paster<'a> {
    files: Files,
    root: &'a Path,
    folders: &'a [PathBuf],
    prelude: bool,
    text: String,
    /// The chain of files being pasted.
    open: Vec<PathBuf>,
    /// Include-once files that were pasted outside any `#if`, so that they need no second copy.
    settled: HashSet<PathBuf>,
    consulted: Vec<PathBuf>,
}

impl Paster<'_> {
    fn paste(&mut self, path: &Path, text: &str, conditional: bool) -> io::Result<()> {
        if self.text.len() + text.len() > MAX_BYTES as usize {
            return Err(io::Error::other(format!(
                "with its headers, larger than the limit of {}",
                text::size(MAX_BYTES)
            )));
        }
        self.mark(path, 1);
        let (mut copied, mut depth, mut pasted) = (0, 0_usize, false);
        for found in DIRECTIVE.captures_iter(text) {
            let whole = found.get_match();
            match found.name("word").map(|word| word.as_str()) {
                Some("if") => depth += 1,
                Some(_) => depth = depth.saturating_sub(1),
                None => {}
            }
            if ["name", "once", "computed", "asked"].iter().any(|part| found.name(part).is_some()) {
                self.copy(path, text, copied..whole.start(), pasted);
                copied = whole.end();
            }
            if found.name("computed").is_some() {
                self.text.push_str("#error an #include must name its file, not a macro // ");
            }
            // The compiler does not see the user's folders, so it could not answer for them.
            if let Some((open, name)) = found.name("asked").map(|asked| asked.as_str().split_at(1))
            {
                let is_there = self.find(path, name, open == "\"").is_some() || self.supplies(name);
                self.text.push_str(if is_there { "1" } else { whole.as_str() });
            }
            if let Some(name) = found.name("name").map(|name| name.as_str()) {
                match self.find(path, name, &found["open"] == "\"") {
                    Some((header, identity)) => {
                        self.include(
                            &header,
                            identity,
                            conditional || depth > usize::from(is_guarded(text)),
                        )?;
                        self.mark(path, text[..copied].matches('\n').count() + 1);
                        pasted = true;
                    }
                    None if self.supplies(name) => self.text.extend(["/* ", name, " */"]),
                    None => self.text.push_str(whole.as_str()),
                }
            }
        }
        self.copy(path, text, copied..text.len(), pasted);
        self.text.push('\n');
        Ok(())
    }

    /// A `#line` inside a branch that is not taken has no effect, so after a header has been
    /// pasted the count is set again wherever a branch ends.
    fn copy(&mut self, path: &Path, text: &str, range: std::ops::Range<usize>, pasted: bool) {
        let first = text[..range.start].matches('\n').count() + 1;
        for (number, line) in (first..).zip(text[range].split_inclusive('\n')) {
            self.text.push_str(line);
            let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
            let ends_branch =
                directive.is_some_and(|word| word.starts_with("endif") || word.starts_with("el"));
            if pasted && ends_branch && line.ends_with('\n') && !line.ends_with("\\\n") {
                self.mark(path, number + 1);
            }
        }
    }

    fn include(&mut self, path: &Path, identity: PathBuf, conditional: bool) -> io::Result<()> {
        if self.open.contains(&identity) || self.settled.contains(&identity) {
            return Ok(());
        }
        let text = self.files.read(path)?;
        let once = DIRECTIVE.captures_iter(&text).any(|found| found.name("once").is_some());
        if !conditional && (once || is_guarded(&text)) {
            self.settled.insert(identity.clone());
        }
        if once {
            let guard = format!("HIPSCOPE_ONCE_{}", &blake3::hash(text.as_bytes()).to_hex()[..16]);
            let _ = writeln!(self.text, "#ifndef {guard}\n#define {guard}");
        }
        self.open.push(identity);
        self.paste(path, &text, conditional)?;
        self.open.pop();
        if once {
            self.text.push_str("#endif\n");
        }
        Ok(())
    }

    fn supplies(&self, header: &str) -> bool {
        self.prelude && SUPPLIED.contains(&header)
    }

    fn find(&mut self, from: &Path, name: &str, quoted: bool) -> Option<(PathBuf, PathBuf)> {
        let beside = from.parent().filter(|_| quoted || Path::new(name).is_absolute());
        beside.into_iter().chain(self.folders.iter().map(PathBuf::as_path)).find_map(|folder| {
            let path = folder.join(name);
            self.consulted.push(path.clone());
            self.files.identity(&path).map(|identity| (path, identity))
        })
    }

    fn mark(&mut self, path: &Path, line: usize) {
        let name = path.strip_prefix(self.root).unwrap_or(path).to_string_lossy();
        let name = name.replace(|c: char| c.is_control() || matches!(c, '"' | '\\'), "_");
        let _ = writeln!(self.text, "#line {line} \"{name}\"");
    }
}

/// Whether the whole text stands inside a classic include guard.
fn is_guarded(text: &str) -> bool {
    let mut directives = text
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix('#'))
        .map(|line| line.split_whitespace().collect_vec());
    let opening = directives.next().zip(directives.next());
    let opens = opening.is_some_and(|(test, define)| matches!((&test[..], &define[..]), (["ifndef", a, ..], ["define", b, ..]) if a == b));
    let mut depth = 1;
    let closes = directives.position(|words| {
        depth += words.first().map_or(0, |word| {
            i32::from(word.starts_with("if")) - i32::from(word.starts_with("endif"))
        });
        depth == 0
    });
    opens && closes.is_some() && directives.next().is_none()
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
    fn headers_are_pasted_with_their_own_line_numbers() {
        let source =
            load(&[("k.hip", "#include <cstdint>\n#include \"a.h\"\nint k;\n"), ("a.h", "int a;")]);
        assert_eq!(
            source.text,
            "#line 1 \"k.hip\"\n/* cstdint */\n#line 1 \"a.h\"\nint a;\n#line 2 \"k.hip\"\n\nint k;\n\n"
        );
    }

    #[test]
    fn commented_cyclic_and_repeated_includes_add_nothing() {
        let main = "/*\n#include \"b.h\"\n*/\n#include \"a.h\"\n#include \"a.h\"\n";
        let source = load(&[
            ("k.hip", main),
            ("a.h", "#pragma once\n#include \"a.h\"\nint a;"),
            ("b.h", "int b;"),
        ]);
        assert_eq!(
            (source.text.matches("int a;").count(), source.text.matches("int b;").count()),
            (1, 0)
        );
    }

    #[test]
    fn a_header_first_seen_in_a_branch_is_pasted_again() {
        let main = "#if 0\n#include \"a.h\"\n#endif\n#include \"a.h\"\n";
        let source = load(&[("k.hip", main), ("a.h", "#ifndef A\n#define A\nint a;\n#endif\n")]);
        assert_eq!(source.text.matches("int a;").count(), 2);
        assert!(source.text.contains("#endif\n#line 4 \"k.hip\"\n"));
    }

    #[test]
    fn has_include_is_answered_and_a_computed_include_refused() {
        let main = "#if __has_include(\"a.h\") && __has_include(<b.h>)\n#include NAME\n#endif";
        let text = load(&[("k.hip", main), ("a.h", "")]).text;
        assert!(
            text.contains("#if 1 && __has_include(<b.h>)\n#error an #include must name its file"),
            "{text}"
        );
    }

    #[test]
    fn kernels_are_found_past_attributes() {
        let main = "// __global__ void no()\n__global__ void __launch_bounds__(64) a(int*) {}\ntemplate <class T>\n__global__ __launch_bounds__(8) void b(T) {}";
        assert_eq!(load(&[("k.hip", main)]).kernel_names(), [("a", false), ("b", true)]);
    }
}
