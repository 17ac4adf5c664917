//! The links between an NVIDIA GPU and the CUDA driver's list of devices.

use super::{Link, LinkState, System, devices_link, runtime_link};
use crate::device::Discovery;

const CONTROL: &str = "dev/nvidiactl";

pub fn links(discovery: &Discovery, system: &System) -> Vec<Link> {
    let wanted = system.has(CONTROL) || system.has_card("0x10de");
    let present = system.entries("proc/driver/nvidia/gpus").len();
    let mismatch = "Run `nvidia-smi`; after a driver upgrade, the library and the loaded module differ until a reboot";
    vec![
        runtime_link(discovery, wanted, "Install NVIDIA's driver"),
        driver(discovery, system),
        devices_link(discovery, system, present, &["CUDA_VISIBLE_DEVICES"], mismatch),
    ]
}

fn driver(discovery: &Discovery, system: &System) -> Link {
    const NAME: &str = "driver";
    if !discovery.devices.is_empty() || system.has("dev/dxg") {
        return Link::new(NAME, LinkState::Ok, "the driver answers");
    }
    match system.open(CONTROL) {
        Ok(()) => Link::new(NAME, LinkState::Ok, "/dev/nvidiactl opens"),
        Err(error) if system.has(CONTROL) => Link::broken(
            NAME,
            format!("/dev/nvidiactl does not open: {error}"),
            "Join the group that owns it, then log in again",
        ),
        Err(_) if system.is_container() => Link::broken(
            NAME,
            "this is a container, and it has no /dev/nvidiactl",
            "Start it with --gpus all",
        ),
        Err(_) if system.has_card("0x10de") => Link::broken(
            NAME,
            "the nvidia module is not loaded",
            "Run `sudo modprobe nvidia`, and check `dkms status`",
        ),
        Err(_) => Link::new(
            NAME,
            LinkState::Absent,
            "there is no /dev/nvidiactl, and no NVIDIA GPU on the PCI bus",
        ),
    }
}
