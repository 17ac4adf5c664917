//! Scenarios: their files, their cases, and the plan of what a case does.
//!
//! A scenario has *axes*, such as `dtype = ["int", "float"]`. One value of each axis is a
//! *variant*, and the scenario with one variant is a [`Case`].
//!
//! A file passes through these modules in turn. `format` has its TOML as written. `load` turns that
//! into a [`Scenario`], whose [`recipe`] still holds expressions, and `validate` looks for mistakes
//! in it. [`plan`] then evaluates the recipe for one case on one device.

mod axis;
mod bare;
mod case;
mod catalogue;
mod checking;
mod data_file;
mod element_cache;
mod element_source;
mod elements;
mod expected;
pub mod expr;
mod format;
mod fp8;
mod load;
pub mod npy;
pub mod plan;
mod ranking;
pub mod recipe;
mod scaffold;
mod selection;
mod stamp;
mod template;
mod types;
mod validate;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use self::expr::Expr;
use self::recipe::{Recipe, Template};
use self::stamp::FileStamp;
use crate::Value;
use crate::compile::{Binary, Files, Input, Source, Target};
use crate::document::Document;

pub use axis::Axis;
pub use bare::BareCode;
pub use case::{Case, Preparation};
pub use catalogue::Catalogue;
pub use element_cache::ElementCache;
pub use element_source::ElementSource;
pub use elements::{ElementGenerator, load_at};
pub use expected::ExpectedFailures;
pub use format::schema;
pub use recipe::SCALE;
pub use scaffold::{names_source, scaffold, scaffold_for_source};
pub use selection::{Assignment, Selected, Selection};
pub(crate) use types::specialised;
pub use types::{Elements, Scalar, Type};

/// The most cases that one scenario may have.
pub const MAX_CASES: usize = 1_000_000;

/// One value of each axis.
pub type Variant = IndexMap<String, Value>;

/// How a scenario came to be known, which decides how a command line names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    BuiltIn,
    /// From the user's configuration folder.
    Installed,
    /// Named by its path.
    Path,
    /// Known only from its results in a report.
    Recorded,
}

impl Origin {
    pub fn is_on_disk(self) -> bool {
        matches!(self, Self::Installed | Self::Path)
    }

    fn files(self) -> Files {
        if self.is_on_disk() { Files::Disk } else { Files::Embedded }
    }
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    pub summary: String,
    pub origin: Origin,
    pub document: Arc<Document>,
    /// Left out of a run unless it is named.
    pub only_when_named: bool,
    pub axes: Vec<Axis>,
    /// Absent if the scenario needs no kernel.
    pub input: Option<Arc<Input>>,
    /// The source or code object that `input` came from.
    pub code_path: Option<PathBuf>,
    pub recipe: Arc<Recipe>,
    /// Present if this stands for code that has no scenario file.
    pub bare: Option<Arc<bare::Bare>>,
    /// The names in the `kernel` key. Steps can name more.
    kernels: Vec<Template>,
    options: Vec<String>,
    defines: Vec<(String, Expr)>,
    omit: Option<Expr>,
    skip_if_uncompilable: bool,
    /// The data files of all cases.
    data_paths: Vec<PathBuf>,
    /// The state of each of [`Self::files`] when the scenario was read. Empty for a built-in one.
    stamps: Vec<Option<FileStamp>>,
}

impl Scenario {
    pub fn case_count(&self) -> usize {
        self.axes.iter().map(|axis| axis.values.len()).product()
    }

    /// Case number `index`. The last axis varies fastest.
    pub fn case(self: &Arc<Self>, index: usize) -> Case {
        Case { scenario: Arc::clone(self), index }
    }

    /// The case with exactly these values, if the scenario lists them.
    pub fn find(self: &Arc<Self>, variant: &Variant) -> Option<Case> {
        let place =
            |(index, axis): (usize, &Axis)| Some(axis.position_of(variant)? * self.stride(index));
        let index = self.axes.iter().enumerate().map(place).sum::<Option<usize>>()?;
        let is_axis = |name: &String| self.axes.iter().any(|axis| axis.name == *name);
        variant.keys().all(is_axis).then(|| self.case(index))
    }

    pub fn cases(self: &Arc<Self>) -> impl Iterator<Item = Case> {
        (0..self.case_count()).map(|index| self.case(index))
    }

    /// How far apart two cases are that differ by one step along `axis`.
    pub fn stride(&self, axis: usize) -> usize {
        self.axes[axis + 1..].iter().map(|axis| axis.values.len()).product()
    }

    /// Whether two scenarios of one name were read from one file, or are both built in.
    pub fn is_same_file(&self, other: &Self) -> bool {
        let file = |scenario: &Self| {
            (scenario.origin != Origin::BuiltIn).then(|| scenario.document.path.canonicalize().ok())
        };
        file(self) == file(other)
    }

    /// The kernels' source, unless the scenario has none or uses a code object.
    pub fn source(&self) -> Option<&Source> {
        self.input.as_ref()?.source()
    }

    /// The targets that a prebuilt code object holds code for.
    pub fn built_for(&self) -> Vec<Target> {
        self.input.iter().filter_map(|input| input.binary()).flat_map(Binary::targets).collect()
    }

    /// Every file whose contents can change this scenario.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let sources = self.source().into_iter().flat_map(|source| &source.files);
        [&self.document.path]
            .into_iter()
            .chain(&self.code_path)
            .chain(sources)
            .chain(&self.data_paths)
            .map(PathBuf::as_path)
    }
}
