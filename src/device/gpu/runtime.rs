//! Loading a runtime and asking what devices it has.

use std::ffi::{CStr, c_int};
use std::sync::LazyLock;
use std::{fs, thread};

use itertools::Itertools;

use super::Gpu;
use super::api::{Api, PropertyBytes};
use super::nvml::Nvml;
use crate::Value;
use crate::compile::Target;
use crate::device::properties::{PROPERTIES, Property};
use crate::device::{DeviceId, DeviceInfo, Result, RuntimeInfo};
use crate::vendor::health::Health;
use crate::vendor::topology::GpuNode;
use crate::vendor::{Backend, CallError, LoadError, Paths, locate};

/// Where `gcnArchName` lies in the two layouts of `hipDeviceProp_t`.
pub(super) const ARCH_R0600: usize = 1160;
pub(super) const ARCH_R0000: usize = 396;

static NVML: LazyLock<Option<Nvml>> = LazyLock::new(Nvml::load);

pub struct Runtime {
    api: &'static Api,
    backend: Backend,
    pub info: RuntimeInfo,
}

impl Runtime {
    pub fn load(backend: Backend, paths: &Paths) -> std::result::Result<Self, LoadError> {
        let (library, module) = match backend {
            Backend::Cuda => (locate::CUDA.load(paths.cuda.as_deref())?, "nvidia"),
            _ => (locate::HIP.load(paths.hip.as_deref())?, "amdgpu"),
        };
        let api = Box::leak(Box::new(Api::resolve(&library, backend)));
        let mut code = 0;
        api.version(&mut code)
            .map_err(|error| LoadError::Broken(format!("{}: {error}", library.path().display())))?;
        let version = match backend {
            Backend::Cuda => format!("{}.{}", code / 1000, code % 1000 / 10),
            _ => format!("{}.{}.{}", code / 10_000_000, code / 100_000 % 100, code % 100_000),
        };
        let driver = fs::read_to_string(format!("/sys/module/{module}/version"))
            .ok()
            .map(|text| text.trim().to_owned());
        let info = RuntimeInfo { version, driver, library: library.path().to_owned() };
        Ok(Self { api, backend, info })
    }

    /// Lists the devices without starting a context on any.
    pub fn devices(&self) -> Result<Vec<DeviceInfo>> {
        if self.backend == Backend::Cuda {
            // Both libraries are slow to start, so they start side by side.
            let _ = thread::Builder::new().spawn(|| LazyLock::force(&NVML));
        }
        let mut count = 0;
        self.api.init(0)?;
        self.api.device_count(&mut count)?;
        let with_health = |device| DeviceInfo { health: self.health(&device), ..device };
        (0..count).map(|ordinal| self.describe(ordinal).map(with_health)).collect()
    }

    /// `targets` are those of all this runtime's GPUs.
    pub fn open(&self, device: DeviceInfo, targets: Vec<String>) -> Result<Gpu> {
        self.api.init(0)?;
        Gpu::open(self.api, device, targets)
    }

    /// Reads the device's sensors and free memory now, without starting a context on it.
    pub fn health(&self, device: &DeviceInfo) -> Option<Box<Health>> {
        let address = device.pci.as_deref();
        if self.backend == Backend::Cuda {
            return NVML.as_ref()?.health(address?).map(Box::new);
        }
        let sensors = address.map(|address| Health::of_amdgpu("/".as_ref(), address));
        let free_memory = self.free_memory(device);
        Some(Box::new(Health { free_memory, ..sensors.unwrap_or_default() }))
    }

    /// Only HIP answers this without a context.
    fn free_memory(&self, device: &DeviceInfo) -> Option<u64> {
        self.api.set_device(device.id.index.into()).ok()?;
        self.api.free_memory().ok()
    }

    fn describe(&self, ordinal: c_int) -> Result<DeviceInfo> {
        let mut fields = PropertyBytes([0; _]);
        let has_fields =
            self.backend == Backend::Hip && self.api.properties_r0600(&mut fields, ordinal).is_ok();
        let read = |property: &Property| {
            let attribute = if self.backend == Backend::Hip { property.hip } else { property.cuda };
            let field = || {
                Some(i32::from_ne_bytes(
                    *fields.0.get(property.field.filter(|_| has_fields)?..)?.first_chunk()?,
                ))
            };
            Some(
                property.unit.value(
                    attribute
                        .and_then(|attribute| self.attribute(attribute, ordinal))
                        .or_else(field)?,
                ),
            )
        };
        let mut total = 0;
        self.api.total_memory(&mut total, ordinal)?;
        let pci = self.text(Api::pci_address, ordinal).ok().map(|address| address.to_lowercase());
        let has_images = read(&PROPERTIES["image_support"]) != Some(Value::Bool(false));
        let is_image_limit =
            |name: &str| name.starts_with("max_texture_") || name.starts_with("max_surface_");
        let value = |name: &str, property| match name {
            // HIP leaves some of these unset where there are no textures, so they differ in each run.
            _ if !has_images && is_image_limit(name) => read(property).map(|_| Value::from(0_u64)),
            "total_memory" => Some(Value::from(total as u64)),
            "host_native_atomics" if self.backend == Backend::Hip => {
                read(property).or_else(|| host_atomics_in_topology(pci.as_ref()?))
            }
            _ => read(property),
        };
        let properties: indexmap::IndexMap<_, _> = PROPERTIES
            .iter()
            .filter_map(|(name, property)| Some((name.clone(), value(name, property)?)))
            .collect();

        let target = match self.backend {
            Backend::Cuda => format!(
                "sm_{}",
                ["compute_major", "compute_minor"]
                    .iter()
                    .filter_map(|name| properties.get(*name))
                    .join("")
            ),
            _ if has_fields => until_nul(&fields.0[ARCH_R0600..]),
            _ => self
                .api
                .properties_r0000(&mut fields, ordinal)
                .map(|()| until_nul(&fields.0[ARCH_R0000..]))?,
        };
        let id = DeviceId { backend: self.backend, index: ordinal as u16 };
        let name = self.text(Api::device_name, ordinal)?;
        Ok(DeviceInfo {
            pci,
            uuid: self.uuid(ordinal),
            runtime: Some(self.info.clone()),
            properties,
            ..DeviceInfo::new(id, name, &Target { backend: self.backend, name: target })
        })
    }

    fn attribute(&self, attribute: c_int, ordinal: c_int) -> Option<i32> {
        // Twice the room that an int needs, since some attributes write a pointer.
        let mut value = [0; 2];
        self.api.device_attribute(&mut value, attribute, ordinal).ok().map(|()| value[0])
    }

    fn text(
        &self,
        query: unsafe fn(&Api, *mut u8, c_int, c_int) -> std::result::Result<(), CallError>,
        ordinal: c_int,
    ) -> Result<String> {
        let mut text = [0; 256];
        // SAFETY: the buffer is as long as the call is told.
        unsafe { query(self.api, text.as_mut_ptr(), text.len() as c_int, ordinal) }?;
        Ok(until_nul(&text))
    }

    /// In the form that `*_VISIBLE_DEVICES` accepts.
    fn uuid(&self, ordinal: c_int) -> Option<String> {
        let mut bytes = [0; 16];
        self.api.uuid(&mut bytes, ordinal).ok()?;
        let hex = |range: std::ops::Range<usize>| {
            bytes[range].iter().map(|byte| format!("{byte:02x}")).join("")
        };
        let text = match self.backend {
            Backend::Cuda => [0..4, 4..6, 6..8, 8..10, 10..16].map(hex).join("-"),
            // AMD's sixteen bytes are already hexadecimal digits.
            _ => until_nul(&[&bytes[..], &[0]].concat()),
        };
        (!text.is_empty()).then(|| format!("GPU-{text}"))
    }
}

/// HIP 5 has no attribute for this, though it reads the same files and acts on them.
fn host_atomics_in_topology(pci_address: &str) -> Option<Value> {
    let node = GpuNode::all("/".as_ref()).into_iter().find(|node| node.is_at(pci_address))?;
    Some(Value::Bool(node.has_host_atomics))
}

fn until_nul(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}
