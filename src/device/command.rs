//! What a device can be told to do, as plain data.
//!
//! Commands name buffers, streams, events and graphs by number. The device keeps the runtime's
//! addresses and handles to itself, and forgets them all when it is reset.

use serde::{Deserialize, Serialize};

use super::{Launch, MemoryKind};
use crate::compile::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferId(pub usize);

/// A kernel's place in the loaded program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelId(pub usize);

/// An event exists from the first time that it is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EventId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GraphId(pub usize);

/// Physical memory behind a virtual buffer. It exists from the first time that it is mapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BackingId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stream {
    Null,
    Created(usize),
}

/// A command, and where it comes from.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub command: Command,
    /// With a stream, the asynchronous call is made. Without, it is the blocking call, or the
    /// null stream where there is no such call.
    pub stream: Option<Stream>,
    /// The line of the scenario that asked for it, or 0 for hipscope's own preparations.
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// With a stream, pool memory is allocated in that stream's order.
    Allocate(BufferId, Box<Allocation>),
    Free(BufferId),
    /// Makes a `__device__` or `__constant__` variable usable as a buffer.
    BindVariable(BufferId, String),
    CreateStream(usize, StreamOptions),
    Launch(Box<KernelLaunch>),
    Copy {
        from: Region,
        to: Region,
    },
    Fill {
        region: Region,
        byte: u8,
    },
    Record(EventId),
    /// Makes the stream wait for the event, without stopping the CPU.
    Wait(EventId),
    /// Stops the CPU until the work is done.
    Synchronize(Work),
    BeginCapture,
    EndCapture(GraphId),
    Replay(GraphId),
    /// Advises that managed memory is mostly read.
    AdviseReadMostly(Region),
    Prefetch {
        region: Region,
        to_host: bool,
    },
    /// Puts physical memory behind part of a virtual buffer.
    Map(Region, BackingId),
    SetAccess(Region, Access),
    Unmap(Region),
    /// Lets the case's GPU reach the memory of the GPU with this number.
    EnablePeer(u16),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Allocation {
    pub name: String,
    pub memory: MemoryKind,
    pub bytes: usize,
    pub element_bytes: usize,
    /// The room on each side of the contents, which only [`super::Device::write`] and
    /// [`super::Device::read`] may touch. It is a multiple of 256.
    pub guard_bytes: usize,
    /// Whether the scenario gives initial contents. If not, what hipscope writes there is poison.
    pub has_contents: bool,
    /// A digest of the initial contents, if they are large. Reused memory that holds them already
    /// is preferred.
    pub fingerprint: Option<Digest>,
    /// Another GPU than the case's own.
    pub gpu: Option<u16>,
}

/// A byte of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub buffer: BufferId,
    /// From the start of the contents, so the guard before them is at negative offsets.
    pub offset: isize,
}

/// Some bytes of a buffer: one run of them, or several rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: Place,
    /// The bytes in each row, or in the whole region if it has no rows.
    pub bytes: usize,
    pub rows: Option<Rows>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    pub count: usize,
    /// The bytes from the start of one row to the start of the next.
    pub pitch: usize,
}

impl Region {
    /// The bytes from the first one to just past the last.
    pub fn extent(&self) -> usize {
        match self.rows {
            None => self.bytes,
            Some(Rows { count: 0, .. }) => 0,
            Some(Rows { count, pitch }) => {
                (count - 1).saturating_mul(pitch).saturating_add(self.bytes)
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct KernelLaunch {
    pub kernel: KernelId,
    pub shape: Launch,
    pub arguments: Arguments,
    pub cooperative: bool,
    /// Whether to ask for the dynamic shared memory first, as NVIDIA requires above 48 KiB.
    pub opt_in: bool,
}

/// A kernel's arguments as it reads them, except for the addresses, which only the device knows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arguments {
    pub bytes: Vec<u8>,
    /// Where in `bytes` each parameter starts.
    pub offsets: Vec<usize>,
    /// Where in `bytes` each address goes.
    pub pointers: Vec<(usize, Place)>,
}

impl Arguments {
    /// The bytes with the addresses filled in.
    pub fn resolve<E>(&self, address: impl Fn(Place) -> Result<u64, E>) -> Result<Vec<u8>, E> {
        let mut bytes = self.bytes.clone();
        for &(at, place) in &self.pointers {
            bytes[at..][..size_of::<u64>()].copy_from_slice(&address(place)?.to_le_bytes());
        }
        Ok(bytes)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StreamOptions {
    /// Whether it synchronises implicitly with the null stream.
    pub blocking: bool,
    pub priority: Priority,
    /// Another GPU than the case's own.
    pub gpu: Option<u16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Access {
    None,
    Read,
    ReadWrite,
}

/// Work that the CPU can wait for or ask about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// All that the case has issued, on every GPU that it uses.
    Device,
    Stream(Stream),
    /// What came before the event on its stream.
    Event(EventId),
}

/// What a device can be asked. Each comment gives the type of the answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    /// The number of GPUs that the runtime has.
    Gpus,
    /// The bytes of the device's memory that no process has allocated.
    FreeMemory,
    /// The bytes that virtual memory is mapped in multiples of.
    MapGranularity,
    /// The bytes of a `__device__` or `__constant__` variable.
    VariableSize(String),
    /// How many such blocks the runtime expects one multiprocessor to hold.
    ResidentBlocks { kernel: KernelId, threads: u32, shared: u32 },
    /// A flag: whether the work has finished. This does not wait.
    Done(Work),
    /// The milliseconds from one event to another, as a float.
    Elapsed(EventId, EventId),
    /// A number, which is lower for a more urgent stream.
    Priority(Stream),
    /// A number.
    Address(Place),
    /// A flag: whether the memory stays coherent with the CPU while a kernel runs.
    FineGrained(BufferId),
    /// A flag: whether the runtime has taken [`Command::AdviseReadMostly`].
    ReadMostly(BufferId),
    /// A number.
    KernelAttribute(AttributeQuery),
}

/// A request for one attribute of a kernel, which may be wrong on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttributeQuery {
    pub api: QueryApi,
    /// `None` passes a null kernel.
    pub kernel: Option<KernelId>,
    pub attribute: super::Attribute,
    /// Passes a null pointer for the answer.
    pub null_result: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum QueryApi {
    /// `hipKernelGetAttribute`, on a library that is loaded from a file.
    Kernel,
    /// `hipFuncGetAttribute`, on a module.
    Function,
}

/// Who reads or writes a buffer from the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accessor {
    /// hipscope itself, which prepares a new buffer or looks at one that nothing is using.
    Harness,
    /// A step of the scenario. Memory that the CPU can reach is accessed at once, with no waiting.
    /// Other memory is copied, in the stream's order and then waiting for that stream, or else
    /// with the blocking call.
    Step { stream: Option<Stream>, line: u32 },
}
