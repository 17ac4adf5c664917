//! The two ways of asking for a kernel's attributes, wrong questions included.

use std::ffi::c_int;
use std::io::Write;
use std::ptr;
use std::rc::Rc;

use super::api::Handle;
use super::module::Module;
use super::{Context, Gpu};
use crate::compile::Program;
use crate::device::{DeviceError, Result};
use crate::vendor::c_string;

/// A `hipFunction_attribute`, which CUDA numbers alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attribute(pub c_int);

impl Attribute {
    pub const MAX_THREADS: Self = Self(0); // HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
    pub const STATIC_SHARED: Self = Self(1); // HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
    pub const SCRATCH: Self = Self(3); // HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES
    pub const REGISTERS: Self = Self(4); // HIP_FUNC_ATTRIBUTE_NUM_REGS
    pub const PTX_VERSION: Self = Self(5); // HIP_FUNC_ATTRIBUTE_PTX_VERSION
    pub const BINARY_VERSION: Self = Self(6); // HIP_FUNC_ATTRIBUTE_BINARY_VERSION
    pub const CACHE_MODE: Self = Self(7); // HIP_FUNC_ATTRIBUTE_CACHE_MODE_CA
    pub const MAX_DYNAMIC_SHARED: Self = Self(8); // HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum QueryApi {
    /// `hipKernelGetAttribute`, on a library that is loaded from a file.
    Kernel,
    /// `hipFuncGetAttribute`, on a module.
    Function,
}

/// A program, loaded to be asked about.
pub struct Query {
    context: &'static Context,
    loaded: Loaded,
}

enum Loaded {
    Module(Rc<Module>),
    Library { handle: Handle, _file: tempfile::NamedTempFile },
}

impl Gpu {
    /// Fails, naming the symbol, if this runtime is too old for `api`.
    pub fn query(&self, api: QueryApi, program: &Program) -> Result<Query> {
        let context = self.context;
        if api == QueryApi::Function {
            return Ok(Query { context, loaded: Loaded::Module(self.module(program)?) });
        }
        context.api.kernel_attribute.get()?;
        let file = tempfile::NamedTempFile::new()
            .and_then(|mut file| file.write_all(&program.code).map(|()| file));
        let file = file.map_err(|error| {
            DeviceError::Refused(format!("cannot write the code object to a file: {error}"))
        })?;
        let (path, none, mut handle) =
            (c_string(&file.path().to_string_lossy()), ptr::null_mut(), ptr::null_mut());
        // SAFETY: the path is NUL-terminated, and both lists of options are empty.
        unsafe {
            context.api.load_library(&mut handle, path.as_ptr(), none, none, 0, none, none, 0)
        }?;
        Ok(Query { context, loaded: Loaded::Library { handle, _file: file } })
    }
}

impl Query {
    /// Passes a null pointer for whichever of `value` and `symbol` is `None`.
    pub fn ask(
        &self,
        value: Option<&mut c_int>,
        attribute: Attribute,
        symbol: Option<&str>,
    ) -> Result<()> {
        let api = self.context.api;
        let value = value.map_or(ptr::null_mut(), ptr::from_mut);
        let kernel = symbol.map_or(Ok(ptr::null_mut()), |symbol| self.kernel(symbol))?;
        // HIP looks the ordinal up in a list that holds only the current device.
        let device = if self.context.is_amd() { 0 } else { self.context.ordinal() };
        // SAFETY: each pointer is valid or null, and both runtimes document that they check for null.
        Ok(unsafe {
            match self.loaded {
                Loaded::Module(_) => api.function_attribute(value, attribute.0, kernel),
                Loaded::Library { .. } => api.kernel_attribute(value, attribute.0, kernel, device),
            }
        }?)
    }

    /// Unloading is part of what is tested, so unlike a drop this reports a failure.
    pub fn unload(mut self) -> Result<()> {
        self.release()
    }

    fn kernel(&self, symbol: &str) -> Result<Handle> {
        match &self.loaded {
            Loaded::Module(module) => module.function(symbol),
            Loaded::Library { handle, .. } => {
                let (symbol, mut kernel) = (c_string(symbol), ptr::null_mut());
                // SAFETY: the library is loaded and the name NUL-terminated.
                unsafe { self.context.api.get_kernel(&mut kernel, *handle, symbol.as_ptr()) }?;
                Ok(kernel)
            }
        }
    }

    fn release(&mut self) -> Result<()> {
        if let Loaded::Library { handle, .. } = &mut self.loaded
            && !handle.is_null()
        {
            // SAFETY: the handle is cleared, so it is unloaded once, and no kernel of it is kept.
            unsafe { self.context.api.unload_library(std::mem::take(handle)) }?;
        }
        Ok(())
    }
}

impl Drop for Query {
    fn drop(&mut self) {
        let _ = self.release();
    }
}
