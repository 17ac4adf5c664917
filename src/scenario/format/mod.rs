//! A scenario file as it is written. The doc comments here are what editors show from the schema.

mod step;

use std::borrow::Cow;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

pub use step::{Step, Stream};

use super::recipe::{Procedure, Tolerance};
use crate::Value;
use crate::device::FindingKind;
use crate::document::Span;

/// The JSON Schema of scenario files.
pub fn schema() -> Schema {
    schemars::schema_for!(File)
}

/// A value, and where in the file it stands.
#[derive(Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(transparent)]
pub struct At<T>(toml::Spanned<T>);

impl<T> At<T> {
    pub fn span(&self) -> Span {
        self.0.span()
    }
}

impl<T> std::ops::Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.get_ref()
    }
}

impl<T: JsonSchema> JsonSchema for At<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// A hipscope scenario: some HIP calls, the variants to make them in, and what they must produce.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "hipscope scenario")]
pub struct File {
    /// One line on what the scenario shows.
    #[serde(default)]
    pub summary: String,
    /// A plain, extern "C" or template kernel. {axis} is filled in. Steps name their own kernels.
    pub kernel: Option<At<OneOrMany<String>>>,
    /// The kernel's source. By default, this file's name with .hip.
    pub source: Option<At<PathBuf>>,
    /// What hipcc or nvcc built, instead of a source.
    pub code_object: Option<At<PathBuf>>,
    /// Macros, from expressions over the axes and the device.
    #[serde(default)]
    pub defines: IndexMap<At<String>, At<Value>>,
    /// Compiler options for every case, as for HIP.
    pub options: Option<At<OneOrMany<String>>>,
    /// Folders to find headers in, relative to this file.
    #[serde(default)]
    pub include: Vec<At<PathBuf>>,
    /// Set to false to compile with nothing but what the vendor's compiler has.
    pub prelude: Option<bool>,
    /// Leaves the scenario out of a run unless it is named.
    #[serde(default)]
    pub only_when_named: bool,
    /// The combinations that are no case at all, as a condition on the axes and `gpus`.
    pub omit: Option<At<Value>>,
    /// Makes a kernel that does not compile a skip, for finding out what a compiler has.
    #[serde(default)]
    pub skip_if_uncompilable: bool,
    /// The kinds of the checker's findings that are deliberate anywhere in this scenario.
    #[serde(default)]
    pub allow: Vec<FindingKind>,
    /// One of hipscope's own searches or queries, instead of a launch or steps.
    pub procedure: Option<At<Procedure>>,
    /// The cases are the product of the axes. Each is a variable in expressions.
    #[serde(default)]
    pub axes: IndexMap<At<String>, At<AxisValues>>,
    pub launch: Option<At<Launch>>,
    /// In the order of the kernel's parameters. Steps pass them by name instead.
    #[serde(default)]
    pub arg: Vec<At<Arg>>,
    /// Buffers for steps to use, or for a struct to point to.
    #[serde(default)]
    pub buffer: Vec<At<Arg>>,
    /// Settings for the streams that need any. Other streams exist by being named.
    #[serde(default)]
    pub streams: IndexMap<At<String>, Stream>,
    /// The calls to make, in order, instead of one launch.
    #[serde(default)]
    pub step: Vec<At<Step>>,
    /// Lines that the steps' kernels must print, in any order.
    pub expect_output: Option<OneOrMany<String>>,
    /// Conditions that must hold, or the case fails.
    #[serde(default)]
    pub check: Vec<Check>,
    /// When a case cannot run.
    #[serde(default)]
    pub skip: Vec<Skip>,
    /// Results that are not the portable one, but are documented.
    #[serde(default)]
    pub quirk: Vec<Quirk>,
    /// Likely causes, shown with a case that fails.
    #[serde(default)]
    pub hint: Vec<Hint>,
    /// How `hipscope bench` times the cases and shows their speed.
    #[serde(default)]
    pub measure: Measure,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Measure {
    /// The bytes that a case moves, which turn its time into a bandwidth.
    pub bytes: Option<At<Value>>,
    /// The operations that a case makes, which turn its time into a throughput.
    pub flops: Option<At<Value>>,
    /// Gives the time of one out of this many operations.
    pub count: Option<At<Value>>,
    /// The most bytes or operations a second that the device should reach, or 0 if that is unknown.
    pub peak: Option<At<Value>>,
    /// The name of the step or the group to time. By default, all steps are timed.
    pub step: Option<At<String>>,
    /// The axes whose values are ranked. By default, those that the inputs and results do not use.
    pub rank: Option<At<Vec<String>>>,
    /// Defines the variable `scale`, which `bench` raises from 1 to this unless the device is too slow.
    pub scale: Option<At<Value>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a value or a list of values")]
pub enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> OneOrMany<T> {
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::One(item) => std::slice::from_ref(item),
            Self::Many(items) => items,
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of values, or a table of lists of compiler options")]
pub enum AxisValues {
    Values(OneOrMany<Value>),
    /// Each name stands for some compiler options.
    Options(IndexMap<String, OneOrMany<String>>),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    /// Blocks: a number, an expression, or a list of up to three. By default, 1.
    pub grid: Option<At<OneOrMany<Value>>>,
    /// Threads in each block, written like the grid. By default, 1.
    pub block: Option<At<OneOrMany<Value>>>,
    /// Bytes of dynamic shared memory.
    pub shared: Option<At<Value>>,
    /// The launch must be refused with this error, such as "InvalidValue".
    pub expect_error: Option<At<String>>,
    /// Lines that the kernel must print, in any order.
    pub expect_output: Option<OneOrMany<String>>,
}

/// A buffer has `len`, a scalar has `value`, and a struct has `fields`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arg {
    pub name: At<String>,
    /// As in HIP: int, float4, half. By default, the dtype axis.
    #[serde(rename = "type")]
    pub kind: Option<At<String>>,
    /// A scalar's value.
    pub value: Option<At<Data>>,
    /// A struct's members, in order.
    pub fields: Option<Vec<Field>>,
    /// A buffer's elements. A list or a file in `init` implies it.
    pub len: Option<At<Value>>,
    /// The kind of memory. By default, the memory axis, or else "device".
    pub memory: Option<At<String>>,
    /// The number of the GPU that holds the buffer, such as "runtime.peer". By default, the case's own.
    pub gpu: Option<At<Value>>,
    /// The initial contents. Without them, the buffer holds poison.
    pub init: Option<At<Data>>,
    /// The final contents. Without them, only the guards around the buffer are checked.
    pub expect: Option<At<Data>>,
    /// A condition on each element i, which reads the final contents as result.NAME[i].
    pub holds: Option<At<Value>>,
    pub tolerance: Option<At<Tolerance>>,
    /// Which elements to check, as a condition on i.
    pub only: Option<At<Value>>,
    /// Compares the elements in any order.
    pub unordered: Option<At<bool>>,
    /// The kinds of the checker's findings that are deliberate in this buffer.
    pub allow: Option<At<Vec<FindingKind>>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub name: At<String>,
    #[serde(rename = "type")]
    pub kind: Option<At<String>>,
    /// A number, or a pointer into a buffer such as "keys + 4". A pointer needs no type.
    pub value: At<Data>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(
    expecting = r#"expected a number, an expression, a list, { file = "…" }, { same_as = "host" } or { keep = "…", where = "…" }"#
)]
pub enum Data {
    /// A number, or an expression for each element.
    Each(Value),
    /// The elements, or their components.
    List(Vec<OneOrMany<Value>>),
    /// A NumPy array, or raw little-endian elements. `{axis}` in the name is filled in.
    File { file: PathBuf },
    /// What the same kernel leaves there on the CPU.
    SameAs { same_as: String },
    /// The values of `keep` for each i that meets `where`, packed at the buffer's start.
    Kept {
        keep: Value,
        #[serde(rename = "where")]
        condition: Value,
    },
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// The condition. It reads what a buffer holds at the end as result.NAME[i].
    pub that: At<Value>,
    /// What it means, in words.
    pub name: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Skip {
    pub when: At<Value>,
    pub why: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quirk {
    pub when: At<Value>,
    /// What happens, and the way around it.
    pub why: String,
    /// Where the vendor documents it.
    pub source: String,
    /// What these buffers hold instead, or what the steps with these names give instead.
    pub expect: IndexMap<At<String>, At<Data>>,
    /// Makes the portable result a failure where the rule applies.
    #[serde(default)]
    pub required: bool,
    /// Marks it as a bug in the runtime, which is shown as a known bug.
    #[serde(default)]
    pub bug: bool,
    /// The release that fixes the bug, such as "ROCm 6.4".
    pub fixed_in: Option<At<String>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hint {
    pub when: At<Value>,
    pub why: String,
    pub source: Option<String>,
}
