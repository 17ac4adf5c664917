//! NVIDIA's management library, which knows a GPU's free memory without a context on it.

use std::ffi::c_char;
use std::ptr;

use super::api::Handle;
use crate::vendor::{Backend, c_string, entry_points, locate};

entry_points! {
    pub struct Nvml {
        safe fn init() = "nvmlInit_v2";
        unsafe fn device(pci: *const c_char, device: &mut Handle) = "nvmlDeviceGetHandleByPciBusId_v2";
        unsafe fn memory(device: Handle, total_free_used: &mut [u64; 3]) = "nvmlDeviceGetMemoryInfo";
    }
}

impl Nvml {
    pub fn load() -> Option<Self> {
        let nvml = Self::resolve(&locate::NVML.load(None).ok()?, Backend::Cuda);
        nvml.init().ok().map(|()| nvml)
    }

    fn status_name(&self, _code: i32) -> String {
        "an error".into()
    }

    pub fn free_memory(&self, pci: &str) -> Option<u64> {
        let (pci, mut device, mut memory) = (c_string(pci), ptr::null_mut(), [0; 3]);
        // SAFETY: the address is NUL-terminated, and the handle is used only if NVML gave it.
        unsafe {
            self.device(pci.as_ptr(), &mut device).and_then(|()| self.memory(device, &mut memory))
        }
        .ok()?;
        Some(memory[1])
    }
}
