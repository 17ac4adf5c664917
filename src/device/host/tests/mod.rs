//! Tests that drive the host with calls, as the interpreter does.
#![allow(clippy::unwrap_used)]

mod calls;
mod generated;
mod kernels;
mod steps;

use std::sync::Arc;
use std::time::Duration;

use super::Host;
use crate::compile::{Code, Files, Input, Program, Source, Toolchain, Unit};
use crate::device::command::*;
use crate::device::{
    CheckerOptions, Device, Dim, Finding, FindingKind, Launch, MemoryKind, POISON, Result,
};
use crate::vendor::{Backend, Paths};

const THOROUGH: CheckerOptions = CheckerOptions { budget: Duration::MAX, must_finish: true };
const ONE: Option<Stream> = Some(Stream::Created(1));
const TWO: Option<Stream> = Some(Stream::Created(2));

/// A host with a loaded program. Buffers hold ints, and kernels take only buffers.
struct Rig {
    host: Host,
    /// The size of each buffer.
    bytes: Vec<usize>,
    /// Each call is given the next line.
    line: u32,
}

impl Rig {
    fn new(source: &str, kernels: &[&str]) -> Self {
        Self::with(&compile("c++", source, kernels), 32, THOROUGH)
    }

    fn with(program: &Arc<Program>, wave_size: u64, checking: CheckerOptions) -> Self {
        let mut host = Host::new(super::info().with_wave_size(wave_size));
        host.start_checking(checking, Box::new(|_, _| false));
        host.load(program).unwrap();
        let mut rig = Self { host, bytes: Vec::new(), line: 0 };
        for number in [1, 2] {
            rig.must(Command::CreateStream(number, StreamOptions::default()), None);
        }
        rig
    }

    fn issue(&mut self, command: Command, stream: Option<Stream>) -> Result<()> {
        self.line += 1;
        self.host.issue(&Call { command, stream, line: self.line })
    }

    #[track_caller]
    fn must(&mut self, command: Command, stream: Option<Stream>) {
        self.issue(command, stream).unwrap();
    }

    /// The number of the error that the call gives.
    #[track_caller]
    fn refusal(&mut self, command: Command, stream: Option<Stream>) -> i32 {
        self.issue(command, stream).unwrap_err().code().unwrap().0
    }

    fn allocate(
        &mut self,
        name: &str,
        memory: MemoryKind,
        len: usize,
        contents: Option<&[i32]>,
    ) -> BufferId {
        let id = BufferId(self.bytes.len());
        let allocation = Allocation {
            name: name.into(),
            memory,
            bytes: 4 * len,
            element_bytes: 4,
            guard_bytes: 256,
            has_contents: contents.is_some(),
            fingerprint: None,
            gpu: None,
        };
        self.bytes.push(allocation.bytes);
        self.must(Command::Allocate(id, allocation.into()), None);
        if memory != MemoryKind::Virtual {
            let bytes = contents.map_or_else(
                || vec![POISON; 4 * len],
                |ints| ints.iter().flat_map(|int| int.to_le_bytes()).collect(),
            );
            self.host.write(start(id), &bytes, Accessor::Harness).unwrap();
        }
        id
    }

    fn buffer(&mut self, name: &str, contents: &[i32]) -> BufferId {
        self.allocate(name, MemoryKind::Device, contents.len(), Some(contents))
    }

    fn findings(&mut self) -> Vec<Finding> {
        self.host.finish_checking().unwrap().findings
    }

    fn whole(&self, buffer: BufferId) -> Region {
        part(buffer, 0, self.bytes[buffer.0])
    }

    fn contents(&mut self, buffer: BufferId) -> Vec<i32> {
        let mut bytes = vec![0; self.bytes[buffer.0]];
        self.host.read(start(buffer), &mut bytes, Accessor::Harness).unwrap();
        bytes.as_chunks().0.iter().map(|int| i32::from_le_bytes(*int)).collect()
    }
}

fn start(buffer: BufferId) -> Place {
    Place { buffer, offset: 0 }
}

fn part(buffer: BufferId, offset: usize, bytes: usize) -> Region {
    Region { start: Place { buffer, offset: offset.cast_signed() }, bytes, rows: None }
}

fn kernel_launch(kernel: usize, blocks: u32, threads: u32, buffers: &[BufferId]) -> KernelLaunch {
    let offsets: Vec<_> = (0..buffers.len()).map(|index| 8 * index).collect();
    let pointers = offsets.iter().zip(buffers).map(|(at, buffer)| (*at, start(*buffer))).collect();
    KernelLaunch {
        kernel: KernelId(kernel),
        shape: Launch { grid: Dim::linear(blocks), block: Dim::linear(threads), shared: 0 },
        arguments: Arguments { bytes: vec![0; 8 * buffers.len()], offsets, pointers },
        cooperative: false,
        opt_in: false,
    }
}

fn launch(kernel: usize, blocks: u32, threads: u32, buffers: &[BufferId]) -> Command {
    Command::Launch(kernel_launch(kernel, blocks, threads, buffers).into())
}

fn compile(compiler: &str, source: &str, kernels: &[&str]) -> Arc<Program> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("k.hip");
    std::fs::write(&path, source).unwrap();
    let input = Input::new(Code::Source(Source::load(Files::Disk, &path, &[], true).unwrap()));
    let kernels = kernels.iter().map(ToString::to_string).collect();
    let unit = Unit { input, options: Vec::new(), kernels, is_probe: false };
    let paths = Paths { cxx: Some(compiler.into()), ..Paths::default() };
    let program =
        Toolchain::load(Backend::Host, &paths, None).build(&super::info().target(), &unit);
    program.unwrap_or_else(|error| panic!("{error}\n{}", error.log())).into()
}
