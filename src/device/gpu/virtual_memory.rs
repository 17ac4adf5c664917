//! Putting physical memory behind reserved addresses.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;

use super::Gpu;
use super::api::{AccessDescription, Address, BackingProperties, Location};
use crate::device::command::{Access, BackingId, Region};
use crate::device::{MemoryKind, Result};

const LOCATION_DEVICE: c_int = 1; // hipMemLocationTypeDevice CU_MEM_LOCATION_TYPE_DEVICE
const ALLOCATION_PINNED: c_int = 1; // hipMemAllocationTypePinned CU_MEM_ALLOCATION_TYPE_PINNED
const GRANULARITY_MINIMUM: c_int = 0; // hipMemAllocationGranularityMinimum CU_MEM_ALLOC_GRANULARITY_MINIMUM
const ACCESS_NONE: c_int = 0; // hipMemAccessFlagsProtNone CU_MEM_ACCESS_FLAGS_PROT_NONE
const ACCESS_READ: c_int = 1; // hipMemAccessFlagsProtRead CU_MEM_ACCESS_FLAGS_PROT_READ
const ACCESS_READ_WRITE: c_int = 3; // hipMemAccessFlagsProtReadWrite CU_MEM_ACCESS_FLAGS_PROT_READWRITE

fn location(gpu: u16) -> Location {
    Location { kind: LOCATION_DEVICE, id: gpu.into() }
}

fn properties(gpu: u16) -> BackingProperties {
    BackingProperties {
        kind: ALLOCATION_PINNED,
        handle_kinds: 0,
        location: location(gpu),
        unused: [0; 2],
    }
}

impl Gpu {
    pub(super) fn map_granularity(&self) -> Result<usize> {
        self.require_kind(MemoryKind::Virtual)?;
        let mut bytes = 0;
        self.api.map_granularity(&mut bytes, &properties(self.ordinal()), GRANULARITY_MINIMUM)?;
        Ok(bytes)
    }

    /// Works around a race in HIP that can crash a new reservation.
    ///
    /// HIP releases finished commands on a background thread, and drops its record of a freed
    /// reservation with the last command that used it (`amd::Memory::~Memory`). If the same
    /// addresses have been reserved again by then, it drops the new record. Host callbacks run on
    /// that thread, so waiting for one makes this rare.
    ///
    /// This protects a case's second run, which must be in the same process as its first. Later
    /// cases are safe because they get a new worker.
    pub(super) fn wait_for_earlier_reservations(&self) -> Result<()> {
        extern "C" fn nothing(_: *mut c_void) {}
        // SAFETY: the null stream always exists, and the function reads no data.
        unsafe { self.api.hip_call_back(ptr::null_mut(), nothing, ptr::null_mut()) }?;
        Ok(self.api.synchronize()?)
    }

    /// The region's addresses. This makes its buffer's GPU the current one.
    fn enter_region(&mut self, region: Region) -> Result<Range<Address>> {
        self.enter(self.buffer(region.start.buffer)?.block.gpu)?;
        let start = self.region_address(region)?;
        Ok(start..start + region.bytes as u64)
    }

    pub(super) fn map(&mut self, region: Region, id: BackingId) -> Result<()> {
        let range = self.enter_region(region)?;
        let mut backing = self.case.backings.get(&id).copied().unwrap_or(0);
        if backing == 0 {
            self.api.create_backing(&mut backing, region.bytes, &properties(self.current), 0)?;
            self.case.backings.insert(id, backing);
        }
        // SAFETY: the range lies in a reservation of this case, and the backing lives until the reset.
        unsafe { self.api.map(range.start, region.bytes, 0, backing, 0) }?;
        self.case
            .buffers
            .entry(region.start.buffer)
            .and_modify(|buffer| buffer.mappings.push(range));
        Ok(())
    }

    pub(super) fn set_access(&mut self, region: Region, access: Access) -> Result<()> {
        let range = self.enter_region(region)?;
        let flags = match access {
            Access::None => ACCESS_NONE,
            Access::Read => ACCESS_READ,
            Access::ReadWrite => ACCESS_READ_WRITE,
        };
        let description = AccessDescription { location: location(self.current), flags };
        // SAFETY: the range lies in a reservation of this case, and there is one description.
        Ok(unsafe { self.api.set_access(range.start, region.bytes, &description, 1) }?)
    }

    pub(super) fn unmap(&mut self, region: Region) -> Result<()> {
        let range = self.enter_region(region)?;
        // SAFETY: the range lies in a reservation of this case.
        unsafe { self.api.unmap(range.start, region.bytes) }?;
        let buffer = self.case.buffers.entry(region.start.buffer);
        buffer
            .and_modify(|buffer| buffer.mappings.retain(|mapping| !range.contains(&mapping.start)));
        Ok(())
    }

    pub(super) fn unmap_all(&self, mappings: &[Range<Address>]) {
        for Range { start, end } in mappings {
            // SAFETY: the range is one whole mapping, and no work is using it.
            let _ = unsafe { self.api.unmap(*start, (end - start) as usize) };
        }
    }

    pub(super) fn release_backings(&mut self) {
        for (_, backing) in self.case.backings.drain() {
            // SAFETY: the handle has left the table, so it is not used again.
            let _ = unsafe { self.api.release_backing(backing) };
        }
    }
}
