//! One case for the checker: the device that the host stands in for, and what it must compile.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use crate::compile::{Digest, Unit, digest_of};
use crate::device::{DeviceInfo, host};
use crate::scenario::{Case, Preparation};
use crate::vendor::Backend;

/// A case to check, and the device that the host is to imitate.
#[derive(Clone)]
pub struct CheckRequest {
    pub case: Case,
    pub device: Arc<DeviceInfo>,
    pub timeout: Duration,
    /// If so, the case is checked briefly at first, and again only if all of it would fit in the
    /// usual time.
    pub is_one_of_many: bool,
}

impl CheckRequest {
    /// A digest of everything that the check's result depends on.
    pub fn cache_key(&self, unit_key: Option<Digest>) -> Digest {
        let Self { case, device, timeout, is_one_of_many } = self;
        let version = env!("CARGO_PKG_VERSION");
        let scenario = case.scenario.digest();
        // A GPU's temperature and power are never the same twice.
        let device = DeviceInfo { health: None, ..DeviceInfo::clone(device) };
        digest_of(&(version, unit_key, scenario, case.variant(), device, timeout, is_one_of_many))
    }

    /// The device's own wave size, and the other one that GPUs have.
    pub fn wave_sizes(&self) -> [u64; 2] {
        let size = self.device.wave_size();
        [size, host::other_wave_size(size)]
    }

    pub fn with_wave_size(&self, size: u64) -> Self {
        Self { device: Arc::new(self.device.with_wave_size(size)), ..self.clone() }
    }

    /// A compiler option can give a kernel waves of 64 on a GPU whose default is 32.
    pub fn with_wave_size_of_kernel(self) -> Self {
        let is_wide = self.device.backend == Backend::Hip
            && self.case.options().any(|option| option == "-mwavefrontsize64");
        if is_wide { self.with_wave_size(64) } else { self }
    }

    /// What the host must compile, unless the case has only steps that need no code.
    pub fn unit(&self) -> Result<Option<Unit>, String> {
        let scenario = &self.case.scenario;
        let mut unit = match self
            .case
            .unit(&self.device, Backend::Host)
            .map_err(|error| scenario.explain(&error))?
        {
            Preparation::Compile(unit) => unit,
            Preparation::Skip(why) => return Err(why),
            Preparation::Nothing => return Ok(None),
        };
        let source = unit.input.source().ok_or("the host cannot run a code object")?;
        // Code that asks which GPU it is compiled for must take that GPU's path.
        let macros =
            self.device_macros().into_iter().filter(|(name, _)| source.text.contains(name));
        unit.options.extend(macros.map(|(name, value)| format!("-D{name}={value}")).collect_vec());
        Ok(Some(unit))
    }

    /// The macros that the device's own compiler would define.
    fn device_macros(&self) -> Vec<(String, u64)> {
        let arch = &self.device.arch;
        match self.device.backend {
            Backend::Hip => {
                let family = arch.get(3..arch.len().saturating_sub(2)).unwrap_or_default();
                let flags = [
                    "HIP_PLATFORM_AMD",
                    "HIP_PLATFORM_HCC",
                    "AMDGCN",
                    arch,
                    &format!("GFX{family}"),
                ];
                let sizes = ["__AMDGCN_WAVEFRONT_SIZE", "__AMDGCN_WAVEFRONT_SIZE__"];
                let sizes = sizes.map(|name| (name.into(), self.device.wave_size()));
                flags.map(|name| (format!("__{name}__"), 1)).into_iter().chain(sizes).collect()
            }
            Backend::Cuda => {
                let number = arch.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0);
                vec![("__HIP_PLATFORM_NVIDIA__".into(), 1), ("__CUDA_ARCH__".into(), 10 * number)]
            }
            Backend::Host => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Catalogue;
    use crate::vendor::health::Health;

    #[test]
    fn a_check_is_remembered_by_the_devices_properties_and_not_by_its_health() {
        let case = Catalogue::built_in().scenarios[0].case(0);
        let key = |device| {
            let (case, device) = (case.clone(), Arc::new(device));
            CheckRequest { case, device, timeout: Duration::ZERO, is_one_of_many: false }
                .cache_key(None)
        };
        let health = Some(Box::new(Health { free_memory: Some(1), ..Health::default() }));
        assert_eq!(key(host::info()), key(DeviceInfo { health, ..host::info() }));
        assert_ne!(key(host::info()), key(host::info().with_wave_size(64)));
    }
}
