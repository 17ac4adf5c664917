//! What the operating system shows of GPUs, whatever the runtimes say.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::vendor::topology::GpuNode;

pub struct System {
    root: PathBuf,
    pub(super) variables: HashMap<String, String>,
}

impl System {
    /// `root` stands for `/`.
    pub fn read(root: &Path) -> Self {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self { root: root.to_owned(), variables: variables.collect() }
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    /// Opens a device node as a runtime would, and closes it again.
    pub(super) fn open(&self, path: &str) -> io::Result<()> {
        File::options().read(true).write(true).open(self.root.join(path)).map(drop)
    }

    pub(super) fn is_container(&self) -> bool {
        [".dockerenv", "run/.containerenv", ".singularity.d"].iter().any(|marker| self.has(marker))
            || self.variable("KUBERNETES_SERVICE_HOST").is_some()
    }

    pub(super) fn entries(&self, folder: &str) -> Vec<PathBuf> {
        fs::read_dir(self.root.join(folder))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect()
    }

    /// Whether a display controller or an accelerator of this vendor is on the PCI bus.
    pub(super) fn has_card(&self, vendor: &str) -> bool {
        let reads = |device: &Path, file: &str, start: &str| {
            fs::read_to_string(device.join(file)).is_ok_and(|text| text.starts_with(start))
        };
        self.entries("sys/bus/pci/devices").iter().any(|device| {
            reads(device, "vendor", vendor)
                && ["0x03", "0x12"].iter().any(|class| reads(device, "class", class))
        })
    }

    pub(super) fn amd_nodes(&self) -> Vec<GpuNode> {
        GpuNode::all(&self.root)
    }
}
