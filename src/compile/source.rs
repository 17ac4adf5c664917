//! A kernel's source and the user's headers that it includes.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::files;

pub(super) const MAX_BYTES: u64 = 16 << 20;

/// Headers whose device-side contents the prelude supplies. Run-time compilers lack or reject them.
pub(super) const SUPPLIED: &[&str] = &[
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
    "cuda.h",
    "cuda_runtime.h",
    "cuda_runtime_api.h",
    "device_functions.h",
    "device_launch_parameters.h",
    "vector_functions.h",
    "vector_types.h",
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
            Self::Disk => files::read_text(path, MAX_BYTES),
            Self::Embedded => {
                let text = Self::embedded().get_file(path).and_then(|file| file.contents_utf8());
                text.map(str::to_owned).ok_or_else(|| io::ErrorKind::NotFound.into())
            }
        }
    }

    pub(super) fn identity(self, path: &Path) -> Option<PathBuf> {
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
#[derive(Clone, Debug)]
pub struct Header {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn without_prelude(&self) -> Self {
        Self { prelude: false, ..self.clone() }
    }

    /// Where in `text` the main file lies, and then each header.
    pub(super) fn places(&self) -> impl Iterator<Item = Range<usize>> {
        let bounds = [0].into_iter().chain(self.header_starts.iter().copied());
        bounds.chain([self.text.len()]).tuple_windows().map(|(start, end)| start..end)
    }

    /// The name and the text of the main file, and then of each header.
    pub fn named_texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.places().map(|place| {
            let is_main = place.start == 0;
            let (directive, text) = self.text[place].split_once('\n').unwrap_or_default();
            let name = directive.split('"').nth(1).unwrap_or_default();
            (name, if is_main { self.main.as_str() } else { text })
        })
    }

    /// The file and the line, as the user knows them, of a place in `text`.
    pub(super) fn line_at(&self, offset: usize) -> (&str, usize) {
        let start = self.places().map(|file| file.start).take_while(|it| *it < offset).last();
        let before = &self.text[start.unwrap_or(0)..offset];
        (before.split('"').nth(1).unwrap_or_default(), before.matches('\n').count())
    }
}

/// Users' names will not do: two folders can each have a `common.h`, and `../a.h` leaves its folder.
pub(super) fn header_name(index: usize) -> String {
    format!("hipscope-header-{index}.h")
}

pub(super) fn header_index(name: &str) -> Option<usize> {
    name.strip_prefix("hipscope-header-")?.strip_suffix(".h")?.parse().ok()
}
