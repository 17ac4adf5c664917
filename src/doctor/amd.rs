//! The links between an AMD GPU and HIP's list of devices.

use std::io::ErrorKind;

use itertools::Itertools;

use super::{Link, LinkState, System, devices_link, runtime_link};
use crate::Value;
use crate::device::Discovery;
use crate::vendor::topology::GpuNode;

const KFD: &str = "dev/kfd";
const FILTERS: [&str; 3] = ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];

pub fn links(discovery: &Discovery, system: &System) -> Vec<Link> {
    let nodes = system.amd_nodes();
    let wanted = system.has(KFD) || system.has_card("0x1002");
    let mut links = vec![runtime_link(discovery, wanted, "Install ROCm's HIP runtime")];
    if system.has("dev/dxg") && !system.has(KFD) {
        links.push(wsl(discovery, system));
    } else if discovery.devices.is_empty() {
        links.extend([driver(system), access(system, &nodes)]);
    } else {
        links.extend([
            Link::new("driver", LinkState::Ok, "amdgpu answers"),
            Link::new("access", LinkState::Ok, "the device nodes open"),
        ]);
    }
    let too_new = "This release may not know the GPU: install a newer ROCm. AMD_LOG_LEVEL=1 shows the runtime's reason";
    links.push(devices_link(discovery, system, nodes.len(), &FILTERS, too_new));
    links.extend(stale_override(discovery, system, &nodes));
    links.extend(integrated_first(discovery));
    links.extend(missing_atomics(discovery));
    links
}

fn wsl(discovery: &Discovery, system: &System) -> Link {
    let fix = match system.variable("HSA_ENABLE_DXG_DETECTION") {
        _ if !discovery.devices.is_empty() => {
            return Link::new("driver", LinkState::Ok, "WSL's /dev/dxg");
        }
        Some("1") => {
            "Install librocdxg and AMD's Windows driver for WSL. A Python wheel's own libhsa-runtime64 cannot see /dev/dxg"
        }
        _ => "Install librocdxg, and before ROCm 7.13 set HSA_ENABLE_DXG_DETECTION=1",
    };
    Link::broken("driver", "this is WSL, and the runtime finds no GPU behind /dev/dxg", fix)
}

fn driver(system: &System) -> Link {
    const NAME: &str = "driver";
    if system.has(KFD) || system.open(KFD).map_err(|error| error.kind()) != Err(ErrorKind::NotFound)
    {
        Link::new(NAME, LinkState::Ok, "amdgpu provides /dev/kfd")
    } else if system.is_container() && (system.has_card("0x1002") || !system.has_card("0x10de")) {
        Link::broken(
            NAME,
            "this is a container, and it has no /dev/kfd",
            "Start it with --device /dev/kfd --device /dev/dri",
        )
    } else if system.has("sys/module/amdgpu") {
        Link::broken(
            NAME,
            "amdgpu is loaded, but made no /dev/kfd",
            "Look in `dmesg` for why it did not take the GPU",
        )
    } else if system.has_card("0x1002") {
        Link::broken(
            NAME,
            "the amdgpu module is not loaded",
            "Run `sudo modprobe amdgpu`; check /etc/modprobe.d for a blacklist, and `dkms status`",
        )
    } else {
        Link::new(NAME, LinkState::Absent, "there is no /dev/kfd, and no AMD GPU on the PCI bus")
    }
}

fn access(system: &System, nodes: &[GpuNode]) -> Link {
    const NAME: &str = "access";
    // A scheduler may grant only some of the GPUs, so one render node that opens is enough.
    let mut render = nodes
        .iter()
        .map(|node| {
            system.open(&node.render_node).map_err(|error| (node.render_node.as_str(), error))
        })
        .collect_vec();
    let render =
        if render.iter().any(Result::is_ok) { Ok(()) } else { render.pop().unwrap_or(Ok(())) };
    let Err((path, error)) = system.open(KFD).map_err(|error| (KFD, error)).and(render) else {
        return Link::new(NAME, LinkState::Ok, "the device nodes open");
    };
    let fix = match error.kind() {
        ErrorKind::PermissionDenied if system.is_container() => {
            "Join the host's render group: start the container with --group-add and that group's number, or with Podman --group-add keep-groups"
        }
        ErrorKind::PermissionDenied => {
            "Join the render and video groups with `sudo usermod -aG render,video $USER`, then log in again"
        }
        ErrorKind::NotFound => "Start the container with --device /dev/dri as well",
        _ => "Look in `dmesg` for why the driver refuses",
    };
    Link::broken(NAME, format!("/{path} does not open: {error}"), fix)
}

fn stale_override(discovery: &Discovery, system: &System, nodes: &[GpuNode]) -> Option<Link> {
    let value = system.variable("HSA_OVERRIDE_GFX_VERSION")?;
    let posing = discovery
        .devices
        .iter()
        .find(|device| !nodes.is_empty() && nodes.iter().all(|node| node.arch != device.arch))?;
    let real = nodes.iter().map(|node| &node.arch).unique().join(" or ");
    let detail = format!("HSA_OVERRIDE_GFX_VERSION={value} makes {real} pose as {}", posing.arch);
    Some(
        Link::broken(
            "override",
            detail,
            "Unset it, unless this ROCm lacks your GPU and the two are of one family",
        )
        .warning(),
    )
}

fn integrated_first(discovery: &Discovery) -> Option<Link> {
    let first = discovery.devices.first().filter(|device| device.has("integrated"))?;
    let discrete = discovery.devices.iter().find(|device| !device.has("integrated"))?;
    let detail =
        format!("programs use device 0 by default, and that is the integrated {}", first.arch);
    Some(
        Link::broken("order", detail, format!("export HIP_VISIBLE_DEVICES={}", discrete.id.index))
            .warning(),
    )
}

fn missing_atomics(discovery: &Discovery) -> Option<Link> {
    let lacking = discovery
        .devices
        .iter()
        .filter(|device| device.properties.get("host_native_atomics") == Some(&Value::Bool(false)))
        .map(|device| device.id)
        .join(", ");
    let detail = format!(
        "no PCIe atomics between the host and {lacking}. Kernels that use printf or assert, or are \
         built with -O0, cannot launch, and atomics on fine-grained host memory can be lost"
    );
    let fix = "Use a slot that is wired to the CPU, not the chipset. In a virtual machine, use QEMU 8.1 \
               or later and pass the GPU through as a single function, without its audio device";
    (!lacking.is_empty()).then(|| Link::broken("atomics", detail, fix).warning())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::compile::Target;
    use crate::device::{DeviceId, DeviceInfo, RuntimeInfo};
    use crate::doctor::Chain;
    use crate::vendor::Backend;

    const NODE: (&str, &str) = (
        "sys/devices/virtual/kfd/kfd/topology/nodes/1/properties",
        "simd_count 8\ngfx_target_version 90010\ndrm_render_minor 128\n",
    );
    const WORKING: [(&str, &str); 3] = [(KFD, ""), ("dev/dri/renderD128", ""), NODE];

    /// The last link, on a machine with these files and variables whose runtime lists these devices.
    fn last_link(
        files: &[(&str, &str)],
        variables: &[(&str, &str)],
        devices: &[(&str, bool)],
    ) -> String {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        }
        let mut system = System::read(root.path());
        system.variables =
            variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let device = |(index, (arch, integrated)): (u16, &(&str, bool))| {
            let mut info = DeviceInfo::new(
                DeviceId { backend: Backend::Hip, index },
                "GPU".into(),
                &Target::named(arch),
            );
            info.properties.insert("integrated".into(), Value::Bool(*integrated));
            info
        };
        let runtime = Some(Ok(RuntimeInfo {
            version: "6.3".into(),
            driver: None,
            library: "libamdhip64.so".into(),
        }));
        let discovery = Discovery {
            backend: Backend::Hip,
            runtime,
            devices: (0..).zip(devices).map(device).collect(),
            failure: None,
        };
        let link = Chain::to_devices(&discovery, &system).links.pop().unwrap();
        format!("{:?} {}: {}", link.state, link.name, link.fix.unwrap_or_default())
    }

    #[test]
    fn each_cause_gets_its_own_fix() {
        let card = [
            ("sys/bus/pci/devices/0/vendor", "0x1002"),
            ("sys/bus/pci/devices/0/class", "0x030000"),
        ];
        for (found, expected) in [
            (last_link(&[], &[], &[]), "Absent driver: "),
            (last_link(&card, &[], &[]), "Broken driver: Run `sudo modprobe amdgpu`"),
            (
                last_link(&[(".dockerenv", "")], &[], &[]),
                "Broken driver: Start it with --device /dev/kfd",
            ),
            (
                last_link(&[(KFD, ""), NODE], &[], &[]),
                "Broken access: Start the container with --device /dev/dri",
            ),
            (
                last_link(&[("dev/dxg", "")], &[], &[]),
                "Broken driver: Install librocdxg, and before ROCm 7.13",
            ),
            (
                last_link(&WORKING, &[("HIP_VISIBLE_DEVICES", "-1")], &[]),
                "Broken devices: unset HIP_VISIBLE_DEVICES",
            ),
            (last_link(&WORKING, &[], &[]), "Broken devices: This release may not know the GPU"),
            (
                last_link(
                    &WORKING,
                    &[("HSA_OVERRIDE_GFX_VERSION", "10.3.0")],
                    &[("gfx1030", false)],
                ),
                "Warning override: Unset it",
            ),
            (
                last_link(&WORKING, &[], &[("gfx1036", true), ("gfx90a", false)]),
                "Warning order: export HIP_VISIBLE_DEVICES=1",
            ),
            (
                last_link(
                    &WORKING,
                    &[("HSA_OVERRIDE_GFX_VERSION", "9.0.10")],
                    &[("gfx90a", false)],
                ),
                "Ok devices: ",
            ),
        ] {
            assert!(found.starts_with(expected), "{found}");
        }
    }
}
