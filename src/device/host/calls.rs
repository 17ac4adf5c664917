//! Carrying out a call, and telling the checker what it touches and what it waits for.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use super::capture::Capture;
use super::checker::{Checker, Origin, Permission, Queue};
use super::launch;
use super::memory::{self, Memory};
use super::processor::MAX_RESIDENT_THREADS;
use super::status::{self, failure, require};
use super::{Host, grid};
use crate::device::command::{
    Accessor, Call, Command, GraphId, KernelLaunch, Place, Region, Stream, Work,
};
use crate::device::{DeviceError, MemoryKind, Result};
use crate::vendor::Backend;

impl Host {
    /// `graph` is the one that the call was captured in.
    pub(super) fn run(&mut self, call: &Call, graph: Option<GraphId>) -> Result<()> {
        let stream = call.stream.unwrap_or(Stream::Null);
        let queue = graph.map_or(Queue::Stream(stream), |graph| Queue::Graph(graph, stream));
        let origin = Origin { queue, line: call.line };
        let stands_in = self.info.backend != Backend::Host;
        let refuse_gpu = |gpu: Option<u16>| status::refuse_gpu(gpu.filter(|_| !stands_in));
        let case = &mut self.case;
        let checker = self.checker.get_mut();
        match call.command {
            Command::Allocate(id, ref allocation) => {
                refuse_gpu(allocation.gpu)?;
                if allocation.memory.is_amd_only() && !stands_in {
                    return Err(DeviceError::Unsupported(format!(
                        "the host has no {} memory",
                        allocation.memory
                    )));
                }
                case.memory.allocate(id, allocation)?;
                let is_ordered = allocation.memory == MemoryKind::Pool && call.stream.is_some();
                checker.allocate(id, case.memory.buffer(id)?, is_ordered.then_some(origin));
            }
            Command::Free(id) => {
                // Any other free waits for the whole device.
                if case.memory.buffer(id)?.allocation.memory != MemoryKind::Pool
                    || call.stream.is_none()
                {
                    checker.streams().synchronize(None);
                }
                checker.free(id, origin);
                case.memory.free(id)?;
            }
            Command::BindVariable(id, ref name) => {
                let library = Arc::clone(self.library()?);
                self.case.memory.bind_variable(id, library.variable(name)?);
            }
            Command::CreateStream(number, options) => {
                refuse_gpu(options.gpu)?;
                case.priorities.insert(Stream::Created(number), options.priority);
                if options.blocking {
                    case.blocking.insert(Stream::Created(number));
                    checker.streams().make_blocking(Stream::Created(number));
                }
            }
            Command::Launch(ref launch) => self.launch(launch, origin)?,
            Command::Copy { from, to } => {
                let rows: Vec<_> =
                    self.row_addresses(from)?.into_iter().zip(self.row_addresses(to)?).collect();
                let check = |checker: &mut Checker| {
                    rows.iter().all(|&(source, target)| {
                        checker.copy(source, target, from.bytes) == Permission::Allow
                    })
                };
                let is_waited_for = self.is_waited_for(call, &[from, to])?;
                self.step("copy", origin, is_waited_for, check, |memory| memory.copy(from, to))?;
            }
            Command::Fill { region, byte } => {
                let rows = self.row_addresses(region)?;
                let check = |checker: &mut Checker| {
                    rows.iter().all(|&row| {
                        checker.touch(row..row + region.bytes, true) == Permission::Allow
                    })
                };
                let is_waited_for = self.is_waited_for(call, &[region])?;
                self.step("fill", origin, is_waited_for, check, |memory| {
                    memory.fill(region, byte)
                })?;
            }
            Command::Record(event) => {
                case.events.insert(event, Instant::now());
                checker.streams().record(event, queue);
            }
            Command::Wait(event) => checker.streams().wait_for_event(event, queue),
            Command::Synchronize(Work::Event(event)) => {
                checker.streams().wait_for_event(event, Queue::Cpu)
            }
            Command::Synchronize(Work::Stream(stream)) => {
                checker.streams().synchronize(Some(stream))
            }
            // Nothing has run for a while, so there are no results to go on to.
            Command::Synchronize(Work::Device) if checker.is_abandoned() => {
                return Err(out_of_time());
            }
            Command::Synchronize(Work::Device) => checker.streams().synchronize(None),
            Command::BeginCapture => case.capture = Some(Capture::begin(stream)?),
            Command::EndCapture(id) => self.end_capture(id, call.stream)?,
            Command::Replay(id) => self.replay(id, stream)?,
            Command::AdviseReadMostly(region) => {
                let buffer = case.memory.buffer_mut(region.start.buffer)?;
                require(buffer.allocation.memory.is_managed(), "the advice")?;
                buffer.is_read_mostly = true;
            }
            Command::Prefetch { region, .. } => {
                require(
                    case.memory.buffer(region.start.buffer)?.allocation.memory.is_managed(),
                    "the prefetch",
                )?;
            }
            Command::Map(region, backing) => {
                self.remap(region, |memory| memory.map(region, backing))?
            }
            Command::SetAccess(region, access) => {
                self.remap(region, |memory| memory.set_access(region, access))?
            }
            Command::Unmap(region) => self.remap(region, |memory| memory.unmap(region))?,
            Command::EnablePeer(gpu) => refuse_gpu(Some(gpu))?,
        }
        Ok(())
    }

    /// Even a blocking copy or fill may return before it is done, if it keeps to device memory.
    fn is_waited_for(&self, call: &Call, regions: &[Region]) -> Result<bool> {
        let mut cpu_can_reach = false;
        for region in regions {
            let buffer = self.case.memory.buffer(region.start.buffer)?;
            cpu_can_reach |= buffer.allocation.memory.cpu_can_reach();
        }
        Ok(call.stream.is_none() && cpu_can_reach)
    }

    fn row_addresses(&self, region: Region) -> Result<Vec<usize>> {
        memory::rows(region)?.map(|row| Ok(self.case.memory.address(row)? as usize)).collect()
    }

    /// Does a step's `work`, unless its `check` forbids that.
    fn step(
        &mut self,
        name: &'static str,
        origin: Origin,
        is_waited_for: bool,
        check: impl FnOnce(&mut Checker) -> bool,
        work: impl FnOnce(&mut Memory) -> Result<()>,
    ) -> Result<()> {
        let checker = self.checker.get_mut();
        checker.begin_step(name, origin);
        let result = if check(checker) && !checker.is_abandoned() {
            work(&mut self.case.memory)
        } else {
            Ok(())
        };
        checker.end_step();
        if let Queue::Stream(stream) = origin.queue
            && is_waited_for
        {
            checker.streams().synchronize(Some(stream));
        }
        result
    }

    /// A read or a write by the CPU. Where it cannot reach the memory, that is a copy which it waits for.
    pub(super) fn access(
        &mut self,
        place: Place,
        bytes: usize,
        writes: bool,
        by: Accessor,
        work: impl FnOnce(&mut Memory) -> Result<()>,
    ) -> Result<()> {
        let Accessor::Step { stream, line } = by else { return work(&mut self.case.memory) };
        if self.checker.get_mut().is_abandoned() {
            return Err(out_of_time());
        }
        let stream = stream.unwrap_or(Stream::Null);
        let buffer = self.case.memory.buffer(place.buffer)?;
        // A step may read the guards along with the contents.
        let within = |offset: isize| {
            buffer.start + offset.clamp(0, buffer.allocation.bytes.cast_signed()) as usize
        };
        let addresses = within(place.offset)..within(place.offset.saturating_add_unsigned(bytes));
        let mut queue = Queue::Cpu;
        if !buffer.allocation.memory.cpu_can_reach() {
            self.allow_waiting(Work::Stream(stream))?;
            queue = Queue::Stream(stream);
        }
        let name = if writes { "CPU's write" } else { "CPU's read" };
        self.step(
            name,
            Origin { queue, line },
            true,
            |checker| checker.touch(addresses, writes) == Permission::Allow,
            work,
        )
    }

    fn remap(
        &mut self,
        region: Region,
        change: impl FnOnce(&mut Memory) -> Result<()>,
    ) -> Result<()> {
        change(&mut self.case.memory)?;
        self.checker
            .get_mut()
            .remap(region.start.buffer, self.case.memory.buffer(region.start.buffer)?);
        Ok(())
    }

    fn end_capture(&mut self, id: GraphId, stream: Option<Stream>) -> Result<()> {
        let capture = self.case.capture.take();
        let capture =
            capture.ok_or_else(|| failure("ending the capture", status::ILLEGAL_STATE))?;
        if stream.is_some_and(|stream| stream != capture.origin()) {
            return Err(failure("ending the capture", status::CAPTURE_UNMATCHED));
        }
        self.case.graphs.insert(id, Rc::new(capture.end()?));
        Ok(())
    }

    fn replay(&mut self, id: GraphId, stream: Stream) -> Result<()> {
        let graph = Rc::clone(self.case.graphs.get(&id).ok_or_else(|| status::missing("graph"))?);
        self.checker.get_mut().streams().begin_replay(id, graph.origin, stream);
        for call in &graph.calls {
            self.run(call, Some(id))?;
        }
        self.checker.get_mut().streams().end_replay(id, stream);
        Ok(())
    }

    fn launch(&self, launch: &KernelLaunch, origin: Origin) -> Result<()> {
        let KernelLaunch { kernel, shape, cooperative, .. } = *launch;
        let (blocks, threads) = (shape.grid.volume(), shape.block.volume());
        let resident = self.resident_blocks(kernel, threads, shape.shared)?;
        require(resident > 0 && threads > 0 && blocks > 0, "the launch")?;
        if cooperative && blocks > resident * self.info.number("multiprocessor_count").unwrap_or(1)
        {
            return Err(failure("the launch", status::COOPERATIVE_TOO_LARGE));
        }
        if cooperative && blocks * threads > MAX_RESIDENT_THREADS {
            let most = MAX_RESIDENT_THREADS;
            return Err(DeviceError::Unsupported(format!(
                "the host holds no cooperative grid of more than {most} threads"
            )));
        }
        let library = self.library()?;
        let launch = launch::HostLaunch {
            library,
            entry: library.entry(kernel)?,
            shape,
            wave_size: self.info.wave_size() as usize,
            arguments: &launch.arguments.resolve(|place| self.case.memory.address(place))?,
            is_cooperative: cooperative,
        };
        self.checker.borrow_mut().begin_launch(&launch, origin);
        let result = grid::run(&launch, &self.checker);
        self.checker.borrow_mut().end_step();
        result
    }
}

fn out_of_time() -> DeviceError {
    DeviceError::Unsupported("the time for checking ran out".into())
}
