//! Diagnoses why a GPU cannot be used.
//!
//! Running a kernel needs a chain of things: the runtime, the driver, access to it, a device, a
//! compiler and a launch. Each is a [`Link`], and the diagnosis ends at the first that is broken.

mod amd;
mod nvidia;
mod system;

use std::sync::{Arc, Mutex};

use serde::Serialize;

pub use system::System;

use crate::device::{DeviceInfo, Discovery};
use crate::engine::{Engine, Event, RunOptions};
use crate::execute::Status;
use crate::scenario::Catalogue;
use crate::text;
use crate::vendor::{Backend, LoadError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LinkState {
    Ok,
    /// Works, but may not be what the user wants.
    Warning,
    Broken,
    /// This machine shows no sign of needing it.
    Absent,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Link {
    pub name: &'static str,
    pub state: LinkState,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Link {
    fn new(name: &'static str, state: LinkState, detail: impl Into<String>) -> Self {
        Self { name, state, detail: detail.into(), fix: None }
    }

    fn broken(name: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..Self::new(name, LinkState::Broken, detail) }
    }

    fn warning(self) -> Self {
        Self { state: LinkState::Warning, ..self }
    }
}

/// One backend's links, as far as they could be followed.
#[derive(Clone, Debug, Serialize)]
pub struct Chain {
    pub backend: Backend,
    pub links: Vec<Link>,
}

impl Chain {
    /// The links up to the list of devices, which need nothing to be compiled or run.
    pub fn to_devices(discovery: &Discovery, system: &System) -> Self {
        let links = if discovery.backend == Backend::Hip {
            amd::links(discovery, system)
        } else {
            nvidia::links(discovery, system)
        };
        let end = links
            .iter()
            .position(|link| matches!(link.state, LinkState::Broken | LinkState::Absent))
            .map_or(links.len(), |last| last + 1);
        Self { backend: discovery.backend, links: links[..end].to_vec() }
    }

    /// The whole chain, with a real compile and a launch on each GPU.
    pub async fn walk(engine: &Engine, backend: Backend, options: RunOptions) -> Self {
        let discovery = engine.discover(backend).await;
        let mut chain = Self::to_devices(&discovery, &System::read("/".as_ref()));
        if discovery.devices.is_empty() {
            return chain;
        }
        match engine.toolchain(backend).await {
            Ok(compiler) => {
                let mut detail = format!("{} at {}", compiler.version, compiler.path.display());
                detail.extend(compiler.comgr.map(|comgr| format!(", with {}", comgr.display())));
                chain.links.push(Link::new("compiler", LinkState::Ok, detail));
            }
            Err(why) => {
                let (detail, fix) =
                    why.split_once(". ").unwrap_or((&why, "Reinstall the run-time compiler"));
                chain.links.push(Link::broken("compiler", detail, fix));
                return chain;
            }
        }
        let launches = discovery.devices.iter().map(|device| launch(engine, device, options));
        chain.links.extend(futures::future::join_all(launches).await);
        chain
    }

    pub fn has_run_a_kernel(&self) -> bool {
        self.links.iter().any(|link| link.name == LAUNCH && link.state == LinkState::Ok)
    }
}

/// Why these backends have no devices.
pub fn explain(discoveries: &[Arc<Discovery>]) -> Vec<Chain> {
    let system = System::read("/".as_ref());
    let lacking = discoveries
        .iter()
        .filter(|found| found.backend != Backend::Host && found.devices.is_empty());
    lacking.map(|found| Chain::to_devices(found, &system)).collect()
}

const LAUNCH: &str = "launch";

async fn launch(engine: &Engine, device: &DeviceInfo, options: RunOptions) -> Link {
    let cases =
        Catalogue::built_in().get("ldg").map(|scenario| scenario.case(0)).into_iter().collect();
    let link = Mutex::new(Link::new(LAUNCH, LinkState::Broken, "nothing ran"));
    let note = |event| {
        let (Event::Finished(_, result), Ok(mut link)) = (event, link.lock()) else { return };
        let outcome = &result.outcome;
        let id = device.id;
        let overridden = std::env::var_os("HSA_OVERRIDE_GFX_VERSION").is_some()
            && device.backend == Backend::Hip;
        let detail = format!("{id}: {}", outcome.reason);
        *link = match outcome.status {
            Status::Pass => {
                Link::new(LAUNCH, LinkState::Ok, format!("{id} compiled and ran a kernel"))
            }
            _ if overridden => Link::broken(
                LAUNCH,
                detail,
                "Unset HSA_OVERRIDE_GFX_VERSION: code for one architecture is being run on another",
            ),
            _ if outcome.kernel.is_none() && outcome.status == Status::Error => Link::broken(
                "compile",
                detail,
                format!(
                    "Install a release that supports {}, with runtime and compiler from the same one",
                    device.arch
                ),
            ),
            _ => Link::broken(
                LAUNCH,
                detail,
                "Look in `dmesg` for the driver's side of it, and check that driver and runtime are of matching releases",
            ),
        };
    };
    engine.run(device, cases, options, &note).await;
    link.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// The link for the runtime's library. `wanted` says whether there is hardware that needs it.
fn runtime_link(discovery: &Discovery, wanted: bool, install: &str) -> Link {
    const NAME: &str = "runtime";
    let option = format!("--{}", discovery.backend);
    match &discovery.runtime {
        Some(Ok(runtime)) => Link::new(
            NAME,
            LinkState::Ok,
            format!(
                "{} {} at {}",
                discovery.backend.title(),
                runtime.version,
                runtime.library.display()
            ),
        ),
        Some(Err(error @ LoadError::NotFound(what))) if wanted || what.contains(" in ") => {
            Link::broken(
                NAME,
                error.to_string(),
                format!("{install}, or give its path with {option}"),
            )
        }
        Some(Err(error @ LoadError::NotFound(_))) => Link::new(
            NAME,
            LinkState::Absent,
            format!("{error}, and this machine shows no GPU that needs it"),
        ),
        Some(Err(error)) => Link::broken(
            NAME,
            format!("the library will not load: {error}"),
            format!("Install what it names and run `ldconfig`, or choose another with {option}"),
        ),
        None => {
            let detail = format!(
                "the runtime gave no answer: {}",
                discovery.failure.as_deref().unwrap_or_default()
            );
            Link::broken(
                NAME,
                detail,
                "Look in `dmesg` for a stuck GPU, which needs a reset or a reboot; if it is only slow, raise run.start_timeout",
            )
        }
    }
}

/// The link for the list of devices. `present` is the number that the driver has, `filters` are the
/// variables that can hide some, and `otherwise` is the advice if none of those is set.
fn devices_link(
    discovery: &Discovery,
    system: &System,
    present: usize,
    filters: &[&str],
    otherwise: &str,
) -> Link {
    const NAME: &str = "devices";
    let listed = discovery.devices.len();
    let set =
        filters.iter().filter_map(|name| Some((*name, system.variable(name)?))).collect::<Vec<_>>();
    let names = itertools::join(
        discovery
            .devices
            .iter()
            .map(|device| format!("{} {} ({})", device.id, device.name, device.arch)),
        ", ",
    );
    let said = discovery.failure.as_deref().unwrap_or("it lists none");
    let problem = match &set[..] {
        _ if listed > 0 && listed >= present => return Link::new(NAME, LinkState::Ok, names),
        [] if listed == 0 => Link::broken(
            NAME,
            format!("the driver has {}, but {said}", text::count(present, "GPU")),
            otherwise,
        ),
        [] => Link::broken(NAME, format!("only {listed} of {present} GPUs: {names}"), otherwise),
        set => {
            let settings =
                itertools::join(set.iter().map(|(name, value)| format!("{name}={value}")), " and ");
            let fix = format!("unset {}", itertools::join(set.iter().map(|(name, _)| name), " "));
            Link::broken(
                NAME,
                format!("{listed} of {} visible under {settings}", text::count(present, "GPU")),
                fix,
            )
        }
    };
    if listed > 0 { problem.warning() } else { problem }
}
