//! A kernel and its launch, as a source's text shows them.

use indexmap::IndexMap;

use super::arithmetic::Integer;
use super::types::CppType;
use crate::compile::kernel_name;

/// A kernel as the source's text shows it, without compiling it. A template gives one for each
/// list of arguments that it is launched with.
#[derive(Clone, Debug)]
pub struct SourceKernel {
    /// As C++ names it: `image::blur<float, 16>`. An overload also has its parameters.
    pub name: String,
    /// Whether no launch gives all of its template arguments.
    pub is_name_guessed: bool,
    /// The file and the line that define it.
    pub place: String,
    pub parameters: Vec<SourceParameter>,
    /// How many of x, y and z it uses.
    pub dimensions: usize,
    pub has_dynamic_shared: bool,
    pub is_cooperative: bool,
    /// The file and the line that the rest is from.
    pub launch_place: Option<String>,
    pub block: Vec<i64>,
    pub is_block_guessed: bool,
    pub grid: Option<Vec<Integer>>,
    pub shared: Option<Integer>,
    /// The variables of its integers, each with the program's own value if that is plain.
    pub variables: IndexMap<String, Option<i64>>,
}

#[derive(Clone, Debug)]
pub struct SourceParameter {
    /// Empty if it has none.
    pub name: String,
    pub kind: CppType,
    /// What the launch gives an integer. For a pointer, the bytes that were allocated.
    pub integer: Option<Integer>,
    pub float: Option<f64>,
    /// Whether the kernel passes it to an atomic function.
    pub is_accumulator: bool,
    /// The same for the pointers of a launch that are known to be into one allocation.
    pub identity: Option<String>,
    /// How many elements a pointer is past the start of that. `None` if that is unknown.
    pub offset: Option<Integer>,
    /// A struct's members.
    pub fields: Vec<Self>,
}

impl SourceParameter {
    /// Whether both point into one allocation, with one type and at known places.
    pub fn shares_allocation_with(&self, other: &Self) -> bool {
        self.identity.is_some()
            && self.identity == other.identity
            && self.kind == other.kind
            && self.offset.is_some()
            && other.offset.is_some()
    }
}

impl SourceKernel {
    /// The name without its template arguments or parameters.
    pub fn plain_name(&self) -> &str {
        kernel_name::plain(&self.name)
    }

    /// Whether a user who writes `name` can mean this kernel.
    pub fn answers_to(&self, name: &str) -> bool {
        let squeezed = |name: &str| format!("::{}", name.replace(' ', ""));
        let (function, _) = kernel_name::split_parameters(&self.name);
        [&self.name, function, self.plain_name()]
            .iter()
            .any(|own| squeezed(own).ends_with(&squeezed(name)))
    }
}
