//! Steps and streams as they are written. The doc comments here are what editors show from the schema.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{At, Data, OneOrMany};
use crate::Value;
use crate::document::Span;
use crate::scenario::recipe::Tolerance;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stream {
    /// Whether it takes turns with the null stream. By default, it does not.
    pub blocking: Option<At<Value>>,
    /// "low", "normal" or "high". {axis} is filled in.
    pub priority: Option<At<String>>,
    /// The number of the GPU that it runs on, such as "runtime.peer". By default, the case's own.
    pub gpu: Option<At<Value>>,
}

/// Declares the struct, and a method that lists the keys which a step has.
macro_rules! step {
    ($($(#[$attribute:meta])* $key:ident: $type:ty,)*) => {
        /// One call, or a group of steps. It has exactly one key that says what it does.
        #[derive(Debug, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct Step {
            $($(#[$attribute])* pub $key: Option<At<$type>>,)*
        }

        impl Step {
            /// Each key that is present, with the place of its value.
            pub fn keys(&self) -> Vec<(&'static str, Span)> {
                let keys = [$((stringify!($key), self.$key.as_ref().map(At::span))),*];
                keys.into_iter().filter_map(|(key, span)| span.map(|span| (key.strip_prefix("r#").unwrap_or(key), span))).collect()
            }
        }
    };
}

step! {
    /// Launches this kernel. {axis} is filled in.
    launch: String,
    /// The kernel's arguments: buffers such as "keys + 4", names from [[arg]], and expressions.
    args: Vec<At<Value>>,
    /// Blocks: a number, an expression, or a list of up to three. By default, 1.
    grid: OneOrMany<Value>,
    /// Threads in each block, written like the grid. By default, 1.
    block: OneOrMany<Value>,
    /// Bytes of dynamic shared memory.
    shared: Value,
    /// Makes it a cooperative launch, whose whole grid can synchronise.
    cooperative: Value,

    /// Copies from this buffer or device variable.
    copy: String,
    /// Where a copy goes. For a prefetch, "device" or "host".
    to: String,
    /// Sets the bytes of this buffer or device variable.
    fill: String,
    /// What a fill sets each byte to. By default, 0.
    byte: Value,
    /// The number of elements, in each row if there are rows. By default, the rest of the buffer.
    len: Value,
    /// Makes a copy or a fill two-dimensional, with this many rows.
    rows: Value,
    /// The elements from the start of one row to the start of the next.
    pitch: Value,
    /// The pitch of a copy's source, if it differs.
    from_pitch: Value,
    /// The pitch of a copy's destination, if it differs.
    to_pitch: Value,
    /// Writes to this buffer from the CPU, which must be able to reach it.
    write: String,
    /// What is written: a number, an expression for each element i, a list or a file.
    value: Data,

    /// Records this event on the stream.
    record: String,
    /// Makes the stream wait for this event.
    wait: String,
    /// Makes the CPU wait for a stream, an event or "device".
    sync: String,

    /// Checks this buffer now, with no waiting of its own.
    check: String,
    /// Asks the runtime: "done", "elapsed", "priority", "address", "grain" or "read-mostly".
    query: String,
    /// What a query is about: a stream, an event, two events or a buffer.
    of: OneOrMany<String>,
    /// What the buffer must hold, or what the answer must be.
    expect: Data,
    /// A condition on each result.NAME[i] of a check, or on a query's `answer`.
    holds: Value,
    tolerance: Tolerance,
    /// Which elements to check, as a condition on i.
    only: Value,
    /// Compares the elements in any order.
    unordered: bool,

    /// Allocates this buffer now, rather than before the first step.
    allocate: String,
    /// Frees this buffer.
    free: String,
    /// Advises that this managed buffer is mostly read.
    advise: String,
    /// Moves this managed buffer to the device or the host.
    prefetch: String,
    /// Puts physical memory behind part of this virtual buffer.
    map: String,
    /// Names the physical memory, so that it can be mapped again. By default, it is new.
    backing: String,
    /// Sets how the GPU may use part of this virtual buffer.
    access: String,
    /// "read-write", which is the default, "read" or "none".
    mode: String,
    /// Takes the physical memory away from part of this virtual buffer.
    unmap: String,
    /// Lets the case's GPU reach the memory of the GPU with this number.
    enable_peer: Value,

    /// A group, to repeat with `for` or to capture with `graph`.
    steps: Vec<At<Step>>,
    /// Captures the group as a graph with this name, instead of running it.
    graph: String,
    /// Launches this graph.
    replay: String,

    /// What results and quirks call this step.
    name: String,
    /// Makes the asynchronous call on this stream. "null" is the null stream. {axis} is filled in.
    stream: String,
    /// Repeats the step. Each counter goes from 0 to below its value, and the last changes fastest.
    r#for: IndexMap<At<String>, At<Value>>,
    /// Leaves the step out unless this holds.
    when: Value,
    /// The call must be refused with this error, such as "InvalidValue".
    expect_error: String,
}
