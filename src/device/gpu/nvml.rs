//! NVIDIA's management library, which knows a GPU's health without a context on it.

use std::ffi::{c_char, c_int, c_uint};
use std::ptr;

use super::api::Handle;
use crate::vendor::health::{EccErrors, Health, PcieLink};
use crate::vendor::{Backend, CallError, c_string, entry_points, locate};

const SHADER_CLOCK: c_int = 1; // NVML_CLOCK_SM
const MEMORY_CLOCK: c_int = 2; // NVML_CLOCK_MEM
const DIE_SENSOR: c_int = 0; // NVML_TEMPERATURE_GPU
const CORRECTED: c_int = 0; // NVML_MEMORY_ERROR_TYPE_CORRECTED
const UNCORRECTED: c_int = 1; // NVML_MEMORY_ERROR_TYPE_UNCORRECTED
const SINCE_DRIVER_LOAD: c_int = 0; // NVML_VOLATILE_ECC

entry_points! {
    pub struct Nvml {
        safe fn init() = "nvmlInit_v2";
        unsafe fn device(pci: *const c_char, device: &mut Handle) = "nvmlDeviceGetHandleByPciBusId_v2";
        unsafe fn memory(device: Handle, total_free_used: &mut [u64; 3]) = "nvmlDeviceGetMemoryInfo";
        unsafe fn link_generation(device: Handle, generation: &mut c_uint) = "nvmlDeviceGetCurrPcieLinkGeneration";
        unsafe fn max_link_generation(device: Handle, generation: &mut c_uint) = "nvmlDeviceGetMaxPcieLinkGeneration";
        unsafe fn link_width(device: Handle, lanes: &mut c_uint) = "nvmlDeviceGetCurrPcieLinkWidth";
        unsafe fn max_link_width(device: Handle, lanes: &mut c_uint) = "nvmlDeviceGetMaxPcieLinkWidth";
        unsafe fn clock(device: Handle, clock: c_int, megahertz: &mut c_uint) = "nvmlDeviceGetClockInfo";
        unsafe fn temperature(device: Handle, sensor: c_int, celsius: &mut c_uint) = "nvmlDeviceGetTemperature";
        unsafe fn power(device: Handle, milliwatts: &mut c_uint) = "nvmlDeviceGetPowerUsage";
        unsafe fn power_limit(device: Handle, milliwatts: &mut c_uint) = "nvmlDeviceGetEnforcedPowerLimit";
        unsafe fn ecc_errors(device: Handle, kind: c_int, period: c_int, count: &mut u64) = "nvmlDeviceGetTotalEccErrors";
    }
}

/// What a call writes, or `None` if this GPU or this driver does not support it.
fn answer<T: Default>(call: impl FnOnce(&mut T) -> Result<(), CallError>) -> Option<T> {
    let mut value = T::default();
    call(&mut value).ok().map(|()| value)
}

impl Nvml {
    pub fn load() -> Option<Self> {
        let nvml = Self::resolve(&locate::NVML.load(None).ok()?, Backend::Cuda);
        nvml.init().ok().map(|()| nvml)
    }

    fn status_name(&self, _code: i32) -> String {
        "an error".into()
    }

    pub fn health(&self, pci_address: &str) -> Option<Health> {
        let address = c_string(pci_address);
        let mut gpu = ptr::null_mut();
        let watts = |milliwatts: u32| milliwatts.saturating_add(500) / 1000;
        // SAFETY: the address is NUL-terminated, and the handle is used only if NVML gave it.
        unsafe {
            self.device(address.as_ptr(), &mut gpu).ok()?;
            let link = || {
                Some(PcieLink {
                    generation: answer(|out| self.link_generation(gpu, out))?,
                    max_generation: answer(|out| self.max_link_generation(gpu, out))?,
                    width: answer(|out| self.link_width(gpu, out))?,
                    max_width: answer(|out| self.max_link_width(gpu, out))?,
                })
            };
            let errors = |kind| answer(|out| self.ecc_errors(gpu, kind, SINCE_DRIVER_LOAD, out));
            Some(Health {
                free_memory: answer(|out| self.memory(gpu, out)).map(|[_, free, _]| free),
                link: link(),
                clock_mhz: answer(|out| self.clock(gpu, SHADER_CLOCK, out)),
                memory_clock_mhz: answer(|out| self.clock(gpu, MEMORY_CLOCK, out)),
                temperature_celsius: answer(|out| self.temperature(gpu, DIE_SENSOR, out)),
                power_watts: answer(|out| self.power(gpu, out)).map(watts),
                power_limit_watts: answer(|out| self.power_limit(gpu, out)).map(watts),
                ecc_errors: (errors(CORRECTED).zip(errors(UNCORRECTED)))
                    .map(|(corrected, uncorrected)| EccErrors { corrected, uncorrected }),
            })
        }
    }
}
