//! Allocations of each kind.

use std::ffi::{c_int, c_uint};
use std::ops::Range;
use std::ptr;
use std::time::{Duration, Instant};

use memmap2::MmapMut;

use super::api::{Address, Api};
use super::spares::{MemoryBlock, Spare, Spares};
use super::{Gpu, existing};
use crate::compile::Digest;
use crate::device::command::{Allocation, BufferId, Place, Region, Stream, Work};
use crate::device::{DeviceError, ErrorCode, MemoryKind, Result};
use crate::vendor::CallError;

const HOST_MAPPED: c_uint = 2; // hipHostMallocMapped CU_MEMHOSTALLOC_DEVICEMAP
const HOST_COHERENT: c_uint = 0x4000_0000; // hipHostMallocCoherent
const HOST_NONCOHERENT: c_uint = 0x8000_0000; // hipHostMallocNonCoherent
const DEVICE_FINE_GRAINED: c_uint = 1; // hipDeviceMallocFinegrained
const ATTACH_GLOBAL: c_uint = 1; // hipMemAttachGlobal CU_MEM_ATTACH_GLOBAL
const ADVISE_COARSE_GRAIN: c_int = 100; // hipMemAdviseSetCoarseGrain

/// Drivers clear freed memory in the background, which took a sixth of an H100's bandwidth from the
/// kernels that followed. This is a fifth of that card's rate, to allow for slower ones.
const CLEARED_BYTES_PER_SECOND: f64 = 100e9;

pub struct GpuBuffer {
    pub block: MemoryBlock,
    guard_bytes: usize,
    /// A variable's memory belongs to its module.
    is_variable: bool,
    /// For virtual memory, the addresses of each mapping.
    pub mappings: Vec<Range<Address>>,
    /// The fingerprint of what the block held when this case got it. See `Device::label`.
    pub first_label: Option<Digest>,
    /// The fingerprint of what this case leaves in the block.
    pub final_label: Option<Digest>,
}

impl GpuBuffer {
    fn new(block: MemoryBlock, guard_bytes: usize) -> Self {
        Self {
            block,
            guard_bytes,
            is_variable: false,
            mappings: Vec::new(),
            first_label: None,
            final_label: None,
        }
    }

    pub fn content_bytes(&self) -> usize {
        self.block.bytes - 2 * self.guard_bytes
    }
}

impl Api {
    /// The free bytes of the current GPU.
    pub(super) fn free_memory(&self) -> Result<u64> {
        let (mut free, mut total) = (0, 0);
        self.memory_info(&mut free, &mut total)?;
        Ok(free as u64)
    }
}

impl Gpu {
    /// Makes a tiny copy, because HIP creates its queue at the first one. That delay should be part
    /// of opening the device, and not of the first case's time.
    pub(super) fn start_queue(&mut self) -> Result<()> {
        let block = self.new_block(MemoryKind::Device, 8, None)?;
        // SAFETY: the block has room for these bytes.
        unsafe { self.api.copy_to_device(block.address, [0_u8; 8].as_ptr(), 8) }?;
        self.free_block(&block, None)
    }

    pub(super) fn buffer(&self, id: BufferId) -> Result<&GpuBuffer> {
        existing(&self.case.buffers, &id, "buffer")
    }

    /// The address of a place from which `bytes` bytes lie within the buffer or its guards.
    pub(super) fn address(&self, place: Place, bytes: usize) -> Result<Address> {
        let GpuBuffer { block, guard_bytes, .. } = self.buffer(place.buffer)?;
        let offset = guard_bytes
            .checked_add_signed(place.offset)
            .filter(|offset| offset.saturating_add(bytes) <= block.bytes)
            .ok_or_else(|| DeviceError::Refused("this access lies outside its buffer".into()))?;
        Ok(block.address + offset as u64)
    }

    pub(super) fn region_address(&self, region: Region) -> Result<Address> {
        self.address(region.start, region.extent())
    }

    pub(super) fn allocate(
        &mut self,
        id: BufferId,
        allocation: &Allocation,
        stream: Option<Stream>,
        is_set_up: bool,
    ) -> Result<()> {
        let &Allocation { memory, guard_bytes, .. } = allocation;
        let gpu = allocation.gpu.unwrap_or(self.ordinal());
        let bytes = allocation.bytes + 2 * guard_bytes;
        self.enter(gpu)?;
        if is_set_up && memory == MemoryKind::Virtual && self.is_amd() {
            self.wait_for_earlier_reservations()?;
        }
        let wanted = allocation.fingerprint;
        let spare = is_set_up.then(|| self.spares.take(memory, gpu, bytes, wanted)).flatten();
        if is_set_up && bytes > Spares::MAX_BYTES {
            // A case this large may need all the memory that there is.
            for unwanted in self.spares.take_all() {
                self.free_block(&unwanted, None)?;
            }
            self.enter(gpu)?;
        }
        let Spare { block, label } = match spare {
            Some(spare) => spare,
            None => Spare { block: self.new_block(memory, bytes, stream)?, label: None },
        };
        let address = block.address;
        let buffer = GpuBuffer { first_label: label, ..GpuBuffer::new(block, guard_bytes) };
        self.case.buffers.insert(id, buffer);
        if memory == MemoryKind::ManagedCoarse {
            // SAFETY: the range is the new block.
            unsafe { self.api.advise(address, bytes, ADVISE_COARSE_GRAIN, gpu.into()) }
                .map_err(|error| explain_refusal(memory, error))?;
        }
        Ok(())
    }

    pub(super) fn bind_variable(&mut self, id: BufferId, name: &str) -> Result<()> {
        let (address, bytes) = self.variable(name)?;
        let block = MemoryBlock {
            kind: MemoryKind::Device,
            gpu: self.ordinal(),
            bytes,
            address,
            host: ptr::null_mut(),
            _pages: None,
        };
        self.case.buffers.insert(id, GpuBuffer { is_variable: true, ..GpuBuffer::new(block, 0) });
        Ok(())
    }

    /// Allocates on the current GPU, or from the pool of the stream's.
    fn new_block(
        &mut self,
        kind: MemoryKind,
        bytes: usize,
        stream: Option<Stream>,
    ) -> Result<MemoryBlock> {
        self.require_kind(kind)?;
        let api = self.api;
        let mut block = MemoryBlock {
            kind,
            gpu: self.current,
            bytes,
            address: 0,
            host: ptr::null_mut(),
            _pages: None,
        };
        let MemoryBlock { address, host, .. } = &mut block;
        let allocated = match kind {
            MemoryKind::Device => api.allocate(address, bytes),
            MemoryKind::DeviceFine => api.allocate_with_flags(address, bytes, DEVICE_FINE_GRAINED),
            MemoryKind::Managed | MemoryKind::ManagedCoarse => api
                .allocate_managed(address, bytes, ATTACH_GLOBAL)
                .map(|()| *host = *address as *mut u8),
            MemoryKind::HostCoherent | MemoryKind::HostNoncoherent => {
                let grain = if kind.is_fine_grained() { HOST_COHERENT } else { HOST_NONCOHERENT };
                // On NVIDIA, HIP defines both of those flags as 0.
                let flags = if self.is_amd() { HOST_MAPPED | grain } else { HOST_MAPPED };
                // SAFETY: the pointer is mapped only after it has been allocated.
                api.allocate_host(host, bytes, flags)
                    .and_then(|()| unsafe { api.map_host(address, *host, 0) })
            }
            MemoryKind::Pageable => {
                let mut pages = MmapMut::map_anon(bytes).map_err(|error| {
                    DeviceError::Refused(format!("cannot allocate {bytes} bytes: {error}"))
                })?;
                let host = pages.as_mut_ptr();
                return Ok(MemoryBlock {
                    address: host as Address,
                    host,
                    _pages: Some(pages),
                    ..block
                });
            }
            MemoryKind::Pool => {
                let stream =
                    if stream.is_some() { self.enter_stream(stream)? } else { ptr::null_mut() };
                // SAFETY: the stream lives until the reset.
                unsafe { api.allocate_pooled(address, bytes, stream) }
            }
            MemoryKind::Virtual => api.reserve(address, bytes, 0, 0, 0),
        };
        // HIP 5 says that it is out of memory when the GPU has no such memory at all.
        if allocated.is_err()
            && kind == MemoryKind::DeviceFine
            && !self.info.has("fine_grain_support")
        {
            return Err(DeviceError::Unsupported(format!(
                "this device does not offer {kind} memory"
            )));
        }
        allocated.map_err(|error| explain_refusal(kind, error))?;
        Ok(block)
    }

    pub(super) fn require_kind(&self, kind: MemoryKind) -> Result<()> {
        if kind.is_amd_only() && !self.is_amd() {
            return Err(DeviceError::Unsupported(format!("NVIDIA has no {kind} memory")));
        }
        let ability = match kind {
            MemoryKind::HostCoherent | MemoryKind::HostNoncoherent => "can_map_host_memory",
            MemoryKind::Managed | MemoryKind::ManagedCoarse => "managed_memory",
            MemoryKind::Pool => "memory_pools",
            MemoryKind::Virtual => "virtual_memory_management",
            MemoryKind::Device | MemoryKind::DeviceFine | MemoryKind::Pageable => return Ok(()),
        };
        if !self.info.has(ability) {
            return Err(DeviceError::Unsupported(format!(
                "this device does not offer {kind} memory"
            )));
        }
        Ok(())
    }

    pub(super) fn free(&mut self, id: BufferId, stream: Option<Stream>) -> Result<()> {
        self.buffer(id)?;
        let Some(buffer) = self.case.buffers.remove(&id) else { return Ok(()) };
        if buffer.block.kind == MemoryKind::Pageable {
            // The runtime waits for the device before it frees its own kinds, but knows nothing of this one.
            self.synchronize(Work::Device)?;
        }
        let freed = self.free_block(&buffer.block, stream);
        // HIP destroys its record of a reservation even when it fails to free it.
        let is_gone = freed.is_ok() || (buffer.block.kind == MemoryKind::Virtual && self.is_amd());
        if !is_gone {
            self.case.buffers.insert(id, buffer);
        }
        freed
    }

    fn free_block(&mut self, block: &MemoryBlock, stream: Option<Stream>) -> Result<()> {
        self.enter(block.gpu)?;
        let stream = if stream.is_some() { self.enter_stream(stream)? } else { ptr::null_mut() };
        if matches!(block.kind, MemoryKind::Device | MemoryKind::DeviceFine) {
            let clearing = Duration::from_secs_f64(block.bytes as f64 / CLEARED_BYTES_PER_SECOND);
            self.cleared_by = self.cleared_by.max(Instant::now()) + clearing;
        }
        // SAFETY: each is the counterpart of the call that allocated the block, which its owner then forgets.
        unsafe {
            match block.kind {
                MemoryKind::HostCoherent | MemoryKind::HostNoncoherent => {
                    self.api.free_host(block.host)
                }
                MemoryKind::Pageable => Ok(()),
                MemoryKind::Pool => self.api.free_pooled(block.address, stream),
                MemoryKind::Virtual => self.api.free_reservation(block.address, block.bytes),
                _ => self.api.free(block.address),
            }
        }?;
        Ok(())
    }

    pub(super) fn release_memory(&mut self) {
        for buffer in
            std::mem::take(&mut self.case.buffers).into_values().filter(|it| !it.is_variable)
        {
            self.unmap_all(&buffer.mappings);
            for unwanted in
                self.spares.offer(Spare { block: buffer.block, label: buffer.final_label })
            {
                let _ = self.free_block(&unwanted, None);
            }
        }
        self.release_backings();
    }
}

/// Only "not supported" makes a case a skip. Running out of memory, say, stays an error.
fn explain_refusal(kind: MemoryKind, error: CallError) -> DeviceError {
    let error = DeviceError::from(error);
    if error.code() == Some(ErrorCode::NOT_SUPPORTED) {
        DeviceError::Unsupported(format!("the runtime does not support {kind} memory: {error}"))
    } else {
        error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_not_supported_is_a_reason_to_skip() {
        let refuse = |code| {
            explain_refusal(
                MemoryKind::Managed,
                CallError::Failed { call: "f", code, name: String::new() },
            )
        };
        assert!(matches!(refuse(801), DeviceError::Unsupported(_)));
        assert_eq!(refuse(2).code(), Some(ErrorCode(2)));
    }
}
