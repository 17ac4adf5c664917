//! Whether AMD's memory is really fine-grained, which the runtime does not always grant.

use std::ffi::c_int;
use std::ptr;

use super::Gpu;
use super::api::PointerInfo;
use crate::device::command::BufferId;
use crate::device::{DeviceError, Result};

const RANGE_COHERENCY_MODE: c_int = 100; // hipMemRangeAttributeCoherencyMode
const MODE_FINE: c_int = 0; // hipMemRangeCoherencyModeFineGrain
const MODE_COARSE: c_int = 1; // hipMemRangeCoherencyModeCoarseGrain
const POINTER_UNKNOWN: u32 = 0; // HSA_EXT_POINTER_TYPE_UNKNOWN
const POOL_FINE: u32 = 2; // HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED
const POOL_COARSE: u32 = 4; // HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED

impl Gpu {
    /// This asks HSA, the layer below HIP, first. HIP's own query indexes an empty vector for any
    /// memory that HSA knows, which aborts a build with the C++ library's assertions on.
    pub(super) fn is_fine_grained(&self, id: BufferId) -> Result<bool> {
        let untold = || {
            DeviceError::Unsupported("this runtime does not tell the grain of this memory".into())
        };
        if !self.is_amd() {
            return Err(untold());
        }
        let mut info =
            PointerInfo { size: size_of::<PointerInfo>() as u32, ..PointerInfo::default() };
        let none = ptr::null_mut();
        // SAFETY: `info` is as large as it says, and the call documents the rest as optional.
        unsafe {
            self.api.pointer_info(self.buffer(id)?.block.address, &mut info, none, none, none)
        }
        .map_err(|_| untold())?;
        if info.kind == POINTER_UNKNOWN {
            return match self.range_attribute(id, RANGE_COHERENCY_MODE) {
                Ok(MODE_FINE) => Ok(true),
                Ok(MODE_COARSE) => Ok(false),
                _ => Err(untold()),
            };
        }
        match info.flags & (POOL_FINE | POOL_COARSE) {
            POOL_FINE => Ok(true),
            POOL_COARSE => Ok(false),
            _ => Err(untold()),
        }
    }
}
