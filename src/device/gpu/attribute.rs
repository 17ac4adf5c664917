//! The two APIs that query a kernel's attributes. The arguments may be invalid on purpose.

use std::ffi::c_int;
use std::io::Write;
use std::ptr;

use super::Gpu;
use super::api::Handle;
use crate::device::command::{AttributeQuery, QueryApi};
use crate::device::{DeviceError, Result};
use crate::vendor::c_string;

impl Gpu {
    pub(super) fn kernel_attribute(&mut self, query: AttributeQuery) -> Result<c_int> {
        // No attribute is this negative, so a call that writes nothing is noticed.
        let mut value = c_int::MIN;
        let result = if query.null_result { ptr::null_mut() } else { &raw mut value };
        match query.api {
            QueryApi::Function => {
                let function = match query.kernel {
                    Some(kernel) => self.function(kernel, self.ordinal())?.handle,
                    None => ptr::null_mut(),
                };
                // SAFETY: each pointer is valid or null, and both runtimes document that they check for null.
                unsafe { self.api.function_attribute(result, query.attribute.0, function) }?;
            }
            QueryApi::Kernel => self.with_library(|library| {
                let mut kernel = ptr::null_mut();
                if let Some(id) = query.kernel {
                    let symbol = c_string(&self.kernel(id)?.symbol);
                    // SAFETY: the library is loaded and the name NUL-terminated.
                    unsafe { self.api.get_kernel(&mut kernel, library, symbol.as_ptr()) }?;
                }
                // SAFETY: each pointer is valid or null, and both runtimes document that they check for null.
                Ok(unsafe {
                    self.api.kernel_attribute(
                        result,
                        query.attribute.0,
                        kernel,
                        self.library_device(),
                    )
                }?)
            })?,
        }
        Ok(value)
    }

    /// The device argument for `hipKernelGetAttribute`. Early releases of HIP use it as an
    /// unchecked index into a list of just the current device, so it must be 0. Later ones take a
    /// true ordinal, and can be told apart by having `hipKernelSetAttributeForDevice`.
    fn library_device(&self) -> c_int {
        let takes_ordinals =
            !self.is_amd() || self.api.set_kernel_attribute_for_device.get().is_ok();
        if takes_ordinals { self.ordinal().into() } else { 0 }
    }

    /// Loads the program from a file as a library. Unloading it is part of what is tested.
    fn with_library(&self, ask: impl FnOnce(Handle) -> Result<()>) -> Result<()> {
        // An old runtime lacks several of these calls, and the skip should name the one that matters.
        self.api.kernel_attribute.get()?;
        let code = &self.program()?.code;
        let file = tempfile::NamedTempFile::new()
            .and_then(|mut file| file.write_all(code).map(|()| file))
            .map_err(|error| {
                DeviceError::Refused(format!("cannot write the code object to a file: {error}"))
            })?;
        let path = c_string(&file.path().to_string_lossy());
        let none = ptr::null_mut();
        let mut library = ptr::null_mut();
        // SAFETY: the path is NUL-terminated, and both lists of options are empty.
        unsafe {
            self.api.load_library(&mut library, path.as_ptr(), none, none, 0, none, none, 0)
        }?;
        let answer = ask(library);
        // SAFETY: the library is loaded, and no kernel of it is kept.
        unsafe { self.api.unload_library(library) }?;
        answer
    }
}
