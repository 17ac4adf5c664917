//! What the runtime can do to memory without a kernel of ours. Each call returns when it is done.

use std::ffi::c_int;
use std::ptr;

use super::{Allocation, Gpu, enter};
use crate::device::{DeviceId, DeviceInfo, Memory, MemoryKind, Result};

const ADVISE_READ_MOSTLY: c_int = 1; // hipMemAdviseSetReadMostly CU_MEM_ADVISE_SET_READ_MOSTLY
const RANGE_READ_MOSTLY: c_int = 1; // hipMemRangeAttributeReadMostly CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY
const PROCESSOR: c_int = -1; // hipCpuDeviceId CU_DEVICE_CPU

impl Allocation {
    pub fn fill(&mut self, value: u8) -> Result<()> {
        // SAFETY: the range is this allocation.
        unsafe { self.context.api.fill(self.address(), value, self.size()) }?;
        Ok(self.context.api.synchronize()?)
    }

    /// Copies all of `source`, which may be on another device.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        assert_eq!(self.size(), source.size(), "a copy between allocations of different sizes");
        let (to, from, api, bytes) = (self.context, source.context, self.context.api, self.size());
        // SAFETY: both ranges are whole allocations, and each context is alive for good.
        unsafe {
            match () {
                () if ptr::eq(to, from) => {
                    api.copy_on_device(self.address(), source.address(), bytes)
                }
                () if to.is_amd() => api.copy_to_peer(
                    self.address(),
                    to.ordinal(),
                    source.address(),
                    from.ordinal(),
                    bytes,
                ),
                () => api.copy_to_peer_context(
                    self.address(),
                    to.handle,
                    source.address(),
                    from.handle,
                    bytes,
                ),
            }
        }?;
        Ok(api.synchronize()?)
    }

    /// Advises that managed memory is mostly read, and returns whether the runtime now says so.
    pub fn advise_read_mostly(&self) -> Result<bool> {
        self.advise(ADVISE_READ_MOSTLY)?;
        Ok(self.attribute(RANGE_READ_MOSTLY)? == 1)
    }

    /// Moves managed memory to the device, or else to the host.
    pub fn prefetch(&self, to_device: bool) -> Result<()> {
        let destination = if to_device { self.context.ordinal() } else { PROCESSOR };
        // SAFETY: the range is this allocation, and the null stream is always valid.
        unsafe {
            self.context.api.prefetch(self.address(), self.size(), destination, ptr::null_mut())
        }?;
        Ok(self.context.api.synchronize()?)
    }
}

impl Gpu {
    pub fn can_access(&self, peer: u16) -> Result<bool> {
        let mut can = 0;
        self.context.api.can_access_peer(&mut can, self.context.ordinal(), peer.into())?;
        Ok(can != 0)
    }

    pub fn count(&self) -> Result<u16> {
        let mut count = 0;
        self.context.api.device_count(&mut count)?;
        Ok(count as u16)
    }

    /// Copies `source` to another GPU, over a direct link if asked to, and returns what arrived there.
    /// This leaves a context on the peer and access to it enabled.
    pub fn send_to(
        &self,
        peer: u16,
        source: &Allocation,
        directly: bool,
        poison: u8,
    ) -> Result<Vec<u8>> {
        let (api, own) = (self.context.api, self.context.info.id);
        let id = DeviceId { index: peer, ..own };
        let other = Self::open(api, DeviceInfo { id, ..self.context.info.clone() })?;
        let mut target = other.allocate_afresh(MemoryKind::Device, source.size())?;
        target.fill(poison)?;

        enter(api, own)?;
        if directly && self.context.is_amd() {
            api.enable_peer(peer.into(), 0)?;
        } else if directly {
            // SAFETY: the peer's context is alive for good.
            unsafe { api.enable_peer_context(other.context.handle, 0) }?;
        }
        target.copy_from(source)?;

        enter(api, id)?;
        let mut arrived = vec![0; source.size()];
        target.read(0, &mut arrived)?;
        drop(target);
        enter(api, own).map(|_| arrived)
    }
}
