//! Loaded code, and launching it.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr;
use std::rc::Rc;
use std::time::Duration;

use super::api::Handle;
use super::{Attribute, Context};
use crate::compile::{Digest, Program};
use crate::device::{DeviceError, Function, KernelAttributes, Launch, Result};
use crate::vendor::c_string;

const EXTRA_BUFFER: usize = 1; // HIP_LAUNCH_PARAM_BUFFER_POINTER CU_LAUNCH_PARAM_BUFFER_POINTER
const EXTRA_SIZE: usize = 2; // HIP_LAUNCH_PARAM_BUFFER_SIZE CU_LAUNCH_PARAM_BUFFER_SIZE
const EXTRA_END_HIP: usize = 3; // HIP_LAUNCH_PARAM_END
const EXTRA_END_CUDA: usize = 0; // CU_LAUNCH_PARAM_END

pub struct Module {
    context: &'static Context,
    handle: Handle,
    program: Digest,
    /// Whether a case may have changed a variable or an attribute.
    spent: Cell<bool>,
    /// HIP may read the image long after the call that loads it.
    _image: Vec<u8>,
}

impl Module {
    pub(super) fn load(context: &'static Context, program: &Program) -> Result<Self> {
        let (image, mut handle) = (program.code.clone(), ptr::null_mut());
        // SAFETY: the image is a whole code object, and lives as long as the module.
        unsafe { context.api.load_module(&mut handle, image.as_ptr()) }?;
        Ok(Self {
            context,
            handle,
            program: program.id,
            spent: Cell::new(program.stateful),
            _image: image,
        })
    }

    pub fn is_fresh_copy_of(&self, program: &Program) -> bool {
        self.program == program.id && !self.spent.get()
    }

    /// The handle is valid for as long as the module.
    pub fn function(&self, symbol: &str) -> Result<Handle> {
        let (symbol, mut function) = (c_string(symbol), ptr::null_mut());
        // SAFETY: the module is loaded and the name NUL-terminated.
        unsafe { self.context.api.get_function(&mut function, self.handle, symbol.as_ptr()) }?;
        Ok(function)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: every function holds the module, so none is left to use it.
        let _ = unsafe { self.context.api.unload_module(self.handle) };
    }
}

pub struct GpuFunction {
    module: Rc<Module>,
    handle: Handle,
    /// The limit on dynamic shared memory before it was changed, if it was.
    usual_shared: Cell<Option<u64>>,
}

impl GpuFunction {
    pub fn new(module: Rc<Module>, symbol: &str) -> Result<Self> {
        Ok(Self { handle: module.function(symbol)?, module, usual_shared: Cell::new(None) })
    }

    fn attribute(&self, attribute: Attribute) -> Result<u64> {
        let mut value = 0;
        // SAFETY: the function's module is loaded.
        unsafe {
            self.module.context.api.function_attribute(&mut value, attribute.0, self.handle)
        }?;
        Ok(value.max(0) as u64)
    }

    /// From 6.3 HIP checks only the dynamic part against the limit, and hands the GPU a launch that
    /// it cannot run if the static part tips the balance.
    fn check_shared(&self, dynamic: u64) -> Result<()> {
        let context = self.module.context;
        let Some(limit) =
            context.info.number("max_shared_per_block").filter(|_| context.is_amd() && dynamic > 0)
        else {
            return Ok(());
        };
        let fixed = self.attribute(Attribute::STATIC_SHARED)?;
        if dynamic <= limit && fixed + dynamic > limit {
            return Err(DeviceError::Refused(format!(
                "not launched: {fixed} static and {dynamic} dynamic bytes of shared memory exceed the limit of {limit}, \
                 and HIP would dispatch that unchecked"
            )));
        }
        Ok(())
    }
}

impl Drop for GpuFunction {
    fn drop(&mut self) {
        // Putting the attribute back is far cheaper than loading the module again for the next case.
        if self
            .usual_shared
            .get()
            .is_some_and(|bytes| self.allow_dynamic_shared(bytes as u32).is_err())
        {
            self.module.spent.set(true);
        }
    }
}

impl Function for GpuFunction {
    fn attributes(&self) -> Result<KernelAttributes> {
        Ok(KernelAttributes {
            registers: Some(self.attribute(Attribute::REGISTERS)?),
            scratch: Some(self.attribute(Attribute::SCRATCH)?),
            static_shared: self.attribute(Attribute::STATIC_SHARED)?,
            max_dynamic_shared: self.attribute(Attribute::MAX_DYNAMIC_SHARED)?,
            max_threads: self.attribute(Attribute::MAX_THREADS)?,
        })
    }

    fn allow_dynamic_shared(&self, bytes: u32) -> Result<()> {
        if self.usual_shared.get().is_none() {
            self.usual_shared.set(Some(self.attribute(Attribute::MAX_DYNAMIC_SHARED)?));
        }
        let bytes = c_int::try_from(bytes).unwrap_or(c_int::MAX);
        // SAFETY: the function's module is loaded.
        Ok(unsafe {
            self.module.context.api.set_function_attribute(
                self.handle,
                Attribute::MAX_DYNAMIC_SHARED.0,
                bytes,
            )
        }?)
    }

    fn launch(&self, launch: &Launch, arguments: &[u8]) -> Result<Duration> {
        self.check_shared(launch.shared.into())?;
        let Context { api, events: [start, end], .. } = *self.module.context;
        let ([gx, gy, gz], [bx, by, bz]) = (launch.grid.0, launch.block.0);
        let (size, stream) = (arguments.len(), ptr::null_mut());
        let last = if self.module.context.is_amd() { EXTRA_END_HIP } else { EXTRA_END_CUDA };
        let marker = ptr::without_provenance_mut;
        let mut extra: [Handle; 5] = [
            marker(EXTRA_BUFFER),
            arguments.as_ptr().cast_mut().cast(),
            marker(EXTRA_SIZE),
            (&raw const size).cast_mut().cast(),
            marker(last),
        ];
        let extra = if size == 0 { ptr::null_mut() } else { extra.as_mut_ptr() };
        let mut milliseconds = 0.0;
        // SAFETY: the handles are alive, and the runtime only reads `extra`, before it returns.
        unsafe {
            api.record_event(start, stream)?;
            api.launch(
                self.handle,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                launch.shared,
                stream,
                ptr::null_mut(),
                extra,
            )?;
            api.record_event(end, stream)
                .and_then(|()| api.synchronize())
                .map_err(DeviceError::Fault)?;
            api.elapsed(&mut milliseconds, start, end)?;
        }
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }

    fn resident_blocks(&self, threads: u32, dynamic_shared: u32) -> Result<u32> {
        let mut blocks = 0;
        // SAFETY: the function's module is loaded.
        unsafe {
            self.module.context.api.resident_blocks(
                &mut blocks,
                self.handle,
                threads.cast_signed(),
                dynamic_shared as usize,
            )
        }?;
        Ok(blocks.cast_unsigned())
    }
}
