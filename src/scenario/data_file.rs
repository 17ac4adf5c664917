//! A file that gives a buffer's elements: raw, or in NumPy's format.

use std::path::{Path, PathBuf};
use std::{fs, io};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::npy::{Array, Shape};
use super::stamp::FileStamp;
use super::template::Template;
use super::{Axis, Elements, Type, Variant};
use crate::document::{Diagnostic, Span};

#[derive(Debug, Serialize, Deserialize)]
pub struct DataFile {
    /// The file, or the folder that `name` is relative to.
    base: PathBuf,
    /// Present if it differs between cases, as `x_{dtype}.npy` does.
    pub name: Option<Template>,
    pub span: Span,
    /// Values that are only compared with may have a wider type than their buffer.
    pub is_expected: bool,
}

/// One case's file, of the right type.
pub enum OpenFile {
    Raw(PathBuf, usize),
    Npy(PathBuf, Array),
}

impl DataFile {
    pub fn new(folder: &Path, name: Template, span: Span) -> Self {
        let path = folder.join(&name.text);
        // A file whose own name has braces stays usable.
        let is_fixed = !name.text.contains('{') || path.exists();
        let (base, name) = if is_fixed { (path, None) } else { (folder.to_owned(), Some(name)) };
        Self { base, name, span, is_expected: false }
    }

    /// The files that any case reads, so that they can be watched and are not written over.
    pub fn paths(&self, axes: &[Axis]) -> Vec<PathBuf> {
        let holes = self.name.iter().flat_map(Template::holes).flatten().collect_vec();
        let used = axes.iter().filter(|axis| holes.iter().any(|hole| hole.mentions(&axis.name)));
        let choices = used.map(|axis| axis.values.iter().map(|it| (axis.name.clone(), it.clone())));
        choices.multi_cartesian_product().map(|it| self.path(&Variant::from_iter(it))).collect()
    }

    fn path(&self, variant: &Variant) -> PathBuf {
        match &self.name {
            Some(name) => self.base.join(&*name.fill_plain(variant)),
            None => self.base.clone(),
        }
    }

    /// Identifies the file that this variant reads, and changes whenever that file is written.
    pub(super) fn version(&self, variant: &Variant) -> Option<impl Serialize + use<>> {
        let path = self.path(variant);
        Some((FileStamp::of(&path)?, path.into_os_string(), self.is_expected))
    }

    pub fn open(&self, variant: &Variant, kind: Type) -> Result<OpenFile, Diagnostic> {
        let path = self.path(variant);
        let is = |extension| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension));
        if kind.size() > 1 && (is("npz") || is("csv")) {
            let message = "a data file holds raw elements, or one array that `numpy.save` wrote";
            return Err(Diagnostic::new(&self.span, message));
        }
        let open = || {
            let metadata = fs::metadata(&path)?;
            if !metadata.is_file() {
                Err(io::Error::other("not a regular file"))
            } else if is("npy") {
                Ok(OpenFile::Npy(path.clone(), Array::open(&path, kind, self.is_expected)?))
            } else {
                Ok(OpenFile::Raw(path.clone(), metadata.len() as usize))
            }
        };
        open().map_err(|error| self.unreadable(&path, &error))
    }

    /// Exactly `len` elements.
    pub fn read(&self, variant: &Variant, kind: Type, len: usize) -> Result<Elements, Diagnostic> {
        let (read, path) = match self.open(variant, kind)? {
            OpenFile::Raw(path, _) => (fs::read(&path), path),
            OpenFile::Npy(path, array) => (array.read(), path),
        };
        let elements = read.map_err(|error| self.unreadable(&path, &error))?;
        if elements.len() != len * kind.size() {
            return Err(self.unreadable(&path, &io::Error::other("it changed while it was read")));
        }
        Ok(elements)
    }

    fn unreadable(&self, path: &Path, error: &io::Error) -> Diagnostic {
        Diagnostic::new(&self.span, format!("cannot read {}: {error}", path.display()))
    }
}

impl OpenFile {
    /// How many bytes of a buffer it fills.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Raw(_, bytes) => *bytes,
            Self::Npy(_, array) => array.bytes(),
        }
    }

    /// The shape of an array that has more than one dimension.
    pub fn into_shape(self) -> Option<Shape> {
        match self {
            Self::Raw(..) => None,
            Self::Npy(_, array) => Some(array.shape).filter(Shape::has_rows),
        }
    }
}
