//! What is known of a device without running anything on it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Value;
use crate::compile::Target;
use crate::vendor::health::Health;
use crate::vendor::{Backend, LoadError};

/// `hip:0`, `cuda:1`, `host` or `host64`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(into = "String", try_from = "String")]
#[schemars(with = "String")]
pub struct DeviceId {
    pub backend: Backend,
    pub index: u16,
}

impl DeviceId {
    pub const HOST: Self = Self { backend: Backend::Host, index: 0 };
    /// The host with waves of 64.
    pub const HOST64: Self = Self { backend: Backend::Host, index: 1 };
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.backend {
            Backend::Host => f.pad(if *self == Self::HOST64 { "host64" } else { "host" }),
            backend => f.pad(&format!("{backend}:{}", self.index)),
        }
    }
}

impl FromStr for DeviceId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let gpu = || {
            let (backend, index) = text.split_once(':')?;
            Some(Self {
                backend: backend.parse().ok().filter(|backend| *backend != Backend::Host)?,
                index: index.parse().ok()?,
            })
        };
        let host = [Self::HOST, Self::HOST64].into_iter().find(|id| id.to_string() == text);
        host.or_else(gpu).ok_or_else(|| "expected hip:N, cuda:N, host or host64".into())
    }
}

impl From<DeviceId> for String {
    fn from(id: DeviceId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for DeviceId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeviceInfo {
    pub id: DeviceId,
    pub backend: Backend,
    pub name: String,
    pub arch: String,
    /// The architecture with its features, as the compiler is given it.
    pub target: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pci: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uuid: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<RuntimeInfo>,
    /// As it was when the device was found, before any case ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<Box<Health>>,
    pub properties: IndexMap<String, Value>,
}

impl DeviceInfo {
    /// A device of which only the target is known.
    pub fn new(id: DeviceId, name: String, target: &Target) -> Self {
        Self {
            id,
            backend: id.backend,
            name,
            arch: target.arch().to_owned(),
            target: target.name.clone(),
            pci: None,
            uuid: None,
            runtime: None,
            health: None,
            properties: IndexMap::new(),
        }
    }

    pub fn target(&self) -> Target {
        Target { backend: self.backend, name: self.target.clone() }
    }

    /// Tells this device from the others of its machine, however they are numbered.
    pub fn identity(&self) -> String {
        if self.id == DeviceId::HOST64 {
            return self.id.to_string();
        }
        // Some cards have no serial number, and partitions of one card share an address.
        format!(
            "{} {} {}",
            self.backend,
            self.pci.as_deref().unwrap_or_default(),
            self.uuid.as_deref().unwrap_or_default()
        )
    }

    pub fn number(&self, property: &str) -> Option<u64> {
        self.properties.get(property)?.as_u64()
    }

    pub fn wave_size(&self) -> u64 {
        self.number("warp_size").unwrap_or(32)
    }

    pub fn with_wave_size(&self, size: u64) -> Self {
        let mut changed = self.clone();
        changed.properties.insert("warp_size".into(), size.into());
        changed
    }

    pub fn has(&self, property: &str) -> bool {
        self.properties.get(property) == Some(&Value::Bool(true))
    }

    /// The runtime's release as major × 100 + minor, or 0 on the host.
    pub fn release(&self) -> u32 {
        self.runtime.as_ref().map_or(0, RuntimeInfo::release)
    }

    /// The most shared memory that one block can have, opting in if that gives more.
    pub fn shared_limit(&self) -> Option<u64> {
        self.number("max_shared_per_block").max(self.number("max_shared_per_block_optin"))
    }

    /// `AMD Instinct MI210 · gfx90a · HIP 6.3.42134`.
    pub fn headline(&self) -> String {
        let runtime = self
            .runtime
            .iter()
            .map(|runtime| format!(" · {} {}", self.backend.title(), runtime.version));
        format!("{} · {}{}", self.name, self.arch, runtime.collect::<String>())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RuntimeInfo {
    /// HIP's version, which from ROCm 7.11 is not ROCm's, or the CUDA version that the driver offers.
    pub version: String,
    /// The kernel driver's version, where the system shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
    pub library: PathBuf,
}

impl RuntimeInfo {
    fn release(&self) -> u32 {
        self.version
            .split('.')
            .take(2)
            .fold(0, |release, part| release * 100 + part.parse().unwrap_or(0))
    }
}

/// The devices that one backend found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Discovery {
    pub backend: Backend,
    /// `None` for the host, and if the runtime crashed or hung before it answered.
    pub runtime: Option<Result<RuntimeInfo, LoadError>>,
    pub devices: Vec<DeviceInfo>,
    /// Why the runtime could not list its devices.
    pub failure: Option<String>,
}

impl Discovery {
    pub fn library(&self) -> Option<&Path> {
        Some(&self.runtime.as_ref()?.as_ref().ok()?.library)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_read_back_as_written() {
        for text in ["hip:0", "cuda:12", "host", "host64"] {
            assert_eq!(text.parse::<DeviceId>().unwrap().to_string(), text);
        }
        for text in ["hip", "hip:-1", "host:0", "gpu:0"] {
            assert!(text.parse::<DeviceId>().is_err(), "{text}");
        }
    }
}
