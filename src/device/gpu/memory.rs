//! Allocations of each kind.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::{c_int, c_uint};
use std::ptr;

use super::api::Address;
use super::{Context, Gpu};
use crate::device::{DeviceError, Memory, MemoryKind, Result};

const HOST_MAPPED: c_uint = 2; // hipHostMallocMapped CU_MEMHOSTALLOC_DEVICEMAP
const HOST_COHERENT: c_uint = 0x4000_0000; // hipHostMallocCoherent
const HOST_NONCOHERENT: c_uint = 0x8000_0000; // hipHostMallocNonCoherent
const DEVICE_FINE_GRAINED: c_uint = 1; // hipDeviceMallocFinegrained
const ATTACH_GLOBAL: c_uint = 1; // hipMemAttachGlobal CU_MEM_ATTACH_GLOBAL
const ADVISE_COARSE_GRAIN: c_int = 100; // hipMemAdviseSetCoarseGrain
const RANGE_COHERENCY_MODE: c_int = 100; // hipMemRangeAttributeCoherencyMode
const FINE_GRAINED: c_int = 0; // hipMemRangeCoherencyModeFineGrain
const COARSE_GRAINED: c_int = 1; // hipMemRangeCoherencyModeCoarseGrain

#[derive(Clone, Copy)]
struct Block {
    kind: MemoryKind,
    bytes: usize,
    address: Address,
    /// Null unless the host reads and writes the block directly.
    host: *mut u8,
}

/// Small blocks that earlier cases have finished with. Allocating costs more than a small case,
/// and a case overwrites all of its memory before it starts.
#[derive(Default)]
pub struct Spares(RefCell<VecDeque<Block>>);

impl Spares {
    const MAX_COUNT: usize = 32;
    const MAX_BYTES: usize = 256 << 10;

    fn take(&self, kind: MemoryKind, bytes: usize) -> Option<Block> {
        let mut blocks = self.0.borrow_mut();
        let index = blocks.iter().position(|block| block.kind == kind && block.bytes == bytes)?;
        blocks.remove(index)
    }

    /// Returns the block, if any, that must be freed instead.
    fn offer(&self, block: Block) -> Option<Block> {
        // Managed pages remember where they were last used.
        if block.bytes > Self::MAX_BYTES
            || matches!(block.kind, MemoryKind::Managed | MemoryKind::ManagedCoarse)
        {
            return Some(block);
        }
        let mut blocks = self.0.borrow_mut();
        blocks.push_back(block);
        if blocks.len() > Self::MAX_COUNT { blocks.pop_front() } else { None }
    }
}

/// What becomes of a block when it is no longer wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Disposal {
    Spare,
    Free,
    FreeInOrder,
}

pub struct Allocation {
    pub(super) context: &'static Context,
    block: Block,
    disposal: Disposal,
}

impl Gpu {
    /// Memory straight from the runtime, of whatever grain it gives, for scenarios about allocating.
    pub fn allocate_afresh(&self, kind: MemoryKind, bytes: usize) -> Result<Allocation> {
        Allocation::of(self.context, Block::allocate(self.context, kind, bytes)?, Disposal::Free)
    }

    /// Device memory from the default pool, in the order of the default stream.
    pub fn allocate_in_order(&self, bytes: usize) -> Result<Allocation> {
        let mut address = 0;
        // SAFETY: the null stream is always valid.
        unsafe { self.context.api.allocate_pooled(&mut address, bytes, ptr::null_mut()) }?;
        Allocation::of(
            self.context,
            Block { kind: MemoryKind::Device, bytes, address, host: ptr::null_mut() },
            Disposal::FreeInOrder,
        )
    }
}

impl Allocation {
    pub(super) fn new(context: &'static Context, kind: MemoryKind, bytes: usize) -> Result<Self> {
        let block = context
            .spares
            .take(kind, bytes)
            .map_or_else(|| Block::allocate(context, kind, bytes), Ok)?;
        Self::of(context, block, Disposal::Spare)
    }

    fn of(context: &'static Context, block: Block, disposal: Disposal) -> Result<Self> {
        let allocation = Self { context, block, disposal };
        if block.kind == MemoryKind::ManagedCoarse {
            allocation.advise(ADVISE_COARSE_GRAIN).map_err(|error| refused(block.kind, &error))?;
        }
        Ok(allocation)
    }

    pub fn size(&self) -> usize {
        self.block.bytes
    }

    /// Results on memory of another grain would say nothing of the kind that was asked for.
    pub fn require_grain(&self) -> Result<()> {
        let kind = self.block.kind;
        match (kind != MemoryKind::Device).then(|| self.is_fine_grained()).flatten() {
            Some(fine) if fine != kind.is_fine_grained() => {
                let grain = if fine { "fine" } else { "coarse" };
                Err(DeviceError::Unsupported(format!(
                    "asked for {kind} memory, the runtime silently gave {grain}-grained memory"
                )))
            }
            _ => Ok(()),
        }
    }

    /// The grain that the runtime really gave, where it tells.
    pub fn is_fine_grained(&self) -> Option<bool> {
        self.context.is_amd().then_some(())?;
        self.attribute(RANGE_COHERENCY_MODE)
            .ok()
            .filter(|mode| [FINE_GRAINED, COARSE_GRAINED].contains(mode))
            .map(|mode| mode == FINE_GRAINED)
    }

    pub(super) fn advise(&self, advice: c_int) -> Result<()> {
        // SAFETY: the range is this allocation.
        Ok(unsafe {
            self.context.api.advise(
                self.block.address,
                self.block.bytes,
                advice,
                self.context.ordinal(),
            )
        }?)
    }

    pub(super) fn attribute(&self, attribute: c_int) -> Result<c_int> {
        let (Block { address, bytes, .. }, mut value) = (self.block, 0);
        // SAFETY: the range is this allocation, and the size is that of `value`.
        unsafe {
            self.context.api.range_attribute(
                &mut value,
                size_of::<c_int>(),
                attribute,
                address,
                bytes,
            )
        }?;
        Ok(value)
    }

    fn assert_holds(&self, offset: usize, bytes: usize) {
        assert!(
            offset.checked_add(bytes).is_some_and(|end| end <= self.block.bytes),
            "access past an allocation"
        );
    }
}

impl Block {
    fn allocate(context: &Context, kind: MemoryKind, bytes: usize) -> Result<Self> {
        if kind.is_amd_only() && !context.is_amd() {
            return Err(DeviceError::Unsupported(format!("NVIDIA has no {kind} memory")));
        }
        let (api, mut address, mut host) = (context.api, 0, ptr::null_mut());
        let allocated = match kind {
            MemoryKind::Device => {
                return Ok(api.allocate(&mut address, bytes).map(|()| Self {
                    kind,
                    bytes,
                    address,
                    host,
                })?);
            }
            MemoryKind::DeviceFine => {
                api.allocate_with_flags(&mut address, bytes, DEVICE_FINE_GRAINED)
            }
            MemoryKind::Managed | MemoryKind::ManagedCoarse => api
                .allocate_managed(&mut address, bytes, ATTACH_GLOBAL)
                .map(|()| host = address as *mut u8),
            MemoryKind::HostCoherent | MemoryKind::HostNoncoherent => {
                let grain = if kind.is_fine_grained() { HOST_COHERENT } else { HOST_NONCOHERENT };
                // On NVIDIA, HIP defines both of those flags as 0.
                let flags = if context.is_amd() { HOST_MAPPED | grain } else { HOST_MAPPED };
                // SAFETY: the pointer is mapped only after it has been allocated.
                api.allocate_host(&mut host, bytes, flags)
                    .and_then(|()| unsafe { api.map_host(&mut address, host, 0) })
            }
        };
        allocated.map_err(|error| refused(kind, &error))?;
        Ok(Self { kind, bytes, address, host })
    }
}

fn refused(kind: MemoryKind, error: &impl std::fmt::Display) -> DeviceError {
    DeviceError::Unsupported(format!("the runtime refused {kind} memory: {error}"))
}

impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.block.address
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.assert_holds(offset, bytes.len());
        let Block { address, host, .. } = self.block;
        // SAFETY: the range lies within the block, and no kernel is running.
        unsafe {
            if host.is_null() {
                self.context.api.copy_to_device(
                    address + offset as u64,
                    bytes.as_ptr(),
                    bytes.len(),
                )?;
            } else {
                ptr::copy_nonoverlapping(bytes.as_ptr(), host.add(offset), bytes.len());
            }
        }
        Ok(())
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.assert_holds(offset, bytes.len());
        let Block { address, host, .. } = self.block;
        // SAFETY: the range lies within the block, and no kernel is running.
        unsafe {
            if host.is_null() {
                self.context.api.copy_to_host(
                    bytes.as_mut_ptr(),
                    address + offset as u64,
                    bytes.len(),
                )?;
            } else {
                ptr::copy_nonoverlapping(host.add(offset), bytes.as_mut_ptr(), bytes.len());
            }
        }
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let unwanted = if self.disposal == Disposal::Spare {
            self.context.spares.offer(self.block)
        } else {
            Some(self.block)
        };
        let Some(block) = unwanted else { return };
        // A free fails only after a fault, and then the whole process is about to go.
        // SAFETY: the block is freed once, by the counterpart of the call that allocated it.
        let _ = unsafe {
            match block.kind {
                _ if self.disposal == Disposal::FreeInOrder => {
                    self.context.api.free_pooled(block.address, ptr::null_mut())
                }
                MemoryKind::HostCoherent | MemoryKind::HostNoncoherent => {
                    self.context.api.free_host(block.host)
                }
                _ => self.context.api.free(block.address),
            }
        };
    }
}
