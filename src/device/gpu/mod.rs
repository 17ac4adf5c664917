//! AMD's and NVIDIA's GPUs, through one driver with two tables.
#![allow(unsafe_code)]

#[cfg(test)]
mod abi;
mod api;
mod attribute;
mod memory;
mod module;
mod nvml;
mod runtime;
mod transfer;

use std::cell::RefCell;
use std::ptr;
use std::rc::Rc;

pub use attribute::Attribute;
pub use memory::Allocation;
pub use runtime::Runtime;

use self::api::{Api, Handle};
use self::memory::Spares;
use self::module::{GpuFunction, Module};
use super::{Device, DeviceId, DeviceInfo, Function, Memory, MemoryKind, Result};
use crate::compile::{Kernel, Program};
use crate::vendor::Backend;

/// What every object on one device needs. It lasts as long as the process.
struct Context {
    api: &'static Api,
    info: DeviceInfo,
    /// CUDA's context. HIP has none to speak of.
    handle: Handle,
    /// Recorded before and after each launch.
    events: [Handle; 2],
    spares: Spares,
}

impl Context {
    fn is_amd(&self) -> bool {
        self.info.backend == Backend::Hip
    }

    fn ordinal(&self) -> i32 {
        self.info.id.index.into()
    }
}

/// Makes a device this thread's current one, and returns its context on CUDA.
fn enter(api: &Api, device: DeviceId) -> Result<Handle> {
    let mut context = ptr::null_mut();
    if device.backend == Backend::Hip {
        api.set_device(device.index.into())?;
    } else {
        api.retain_context(&mut context, device.index.into())?;
        // SAFETY: the context was just retained, and is never released.
        unsafe { api.set_context(context) }?;
    }
    Ok(context)
}

/// A GPU that this thread has made current.
pub struct Gpu {
    context: &'static Context,
    /// The cases of one program come together, so keeping the last module saves nearly every load.
    recent: RefCell<Option<Rc<Module>>>,
}

impl Gpu {
    fn open(api: &'static Api, info: DeviceInfo) -> Result<Self> {
        let handle = enter(api, info.id)?;
        let mut events = [ptr::null_mut(); 2];
        events.iter_mut().try_for_each(|event| api.create_event(event, 0))?;
        let context =
            Box::leak(Box::new(Context { api, info, handle, events, spares: Spares::default() }));
        // HIP builds its queue at the first copy. That belongs to starting up, not to a case's time.
        Allocation::new(context, MemoryKind::Device, 8)?.write(0, &[0; 8])?;
        Ok(Self { context, recent: RefCell::default() })
    }

    /// Whether the runtime still works. After a fault, every call fails.
    pub fn is_healthy(&self) -> bool {
        self.context.api.synchronize().is_ok()
    }

    fn module(&self, program: &Program) -> Result<Rc<Module>> {
        let mut recent = self.recent.borrow_mut();
        let reusable = recent.take().filter(|module| module.is_fresh_copy_of(program));
        let module =
            reusable.map_or_else(|| Module::load(self.context, program).map(Rc::new), Ok)?;
        Ok(Rc::clone(recent.insert(module)))
    }
}

impl Device for Gpu {
    fn info(&self) -> &DeviceInfo {
        &self.context.info
    }

    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Box<dyn Memory>> {
        let allocation = Allocation::new(self.context, kind, bytes)?;
        allocation.require_grain()?;
        Ok(Box::new(allocation))
    }

    fn load(&self, program: &Program, kernel: &Kernel) -> Result<Box<dyn Function>> {
        Ok(Box::new(GpuFunction::new(self.module(program)?, &kernel.symbol)?))
    }

    fn gpu(&self) -> Option<&Gpu> {
        Some(self)
    }
}
