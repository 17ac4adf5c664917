//! Loaded code, and launching it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;

use itertools::Itertools;

use super::Gpu;
use super::api::{Address, Api, Handle};
use crate::compile::{Kernel, Program};
use crate::device::command::{KernelId, KernelLaunch, Stream};
use crate::device::{Attribute, DeviceError, KernelAttributes, Result};
use crate::vendor::c_string;

const EXTRA_BUFFER: usize = 1; // HIP_LAUNCH_PARAM_BUFFER_POINTER CU_LAUNCH_PARAM_BUFFER_POINTER
const EXTRA_SIZE: usize = 2; // HIP_LAUNCH_PARAM_BUFFER_SIZE CU_LAUNCH_PARAM_BUFFER_SIZE
const EXTRA_END_HIP: usize = 3; // HIP_LAUNCH_PARAM_END
const EXTRA_END_CUDA: usize = 0; // CU_LAUNCH_PARAM_END

pub struct Module {
    api: &'static Api,
    handle: Handle,
    functions: HashMap<KernelId, Function>,
    /// HIP may read the image long after the call that loads it.
    program: Arc<Program>,
}

pub struct Function {
    pub handle: Handle,
    pub attributes: KernelAttributes,
    /// The dynamic shared memory that the running case has opted in to.
    allowed_shared: u32,
}

impl Module {
    fn load(api: &'static Api, program: Arc<Program>) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the image is a whole code object, and lives as long as the module.
        unsafe { api.load_module(&mut handle, program.code.as_ptr()) }?;
        Ok(Self { api, handle, functions: HashMap::new(), program })
    }

    fn function(&mut self, kernel: KernelId) -> Result<&mut Function> {
        let vacant = match self.functions.entry(kernel) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        let symbol = c_string(&self.program.kernels[kernel.0].symbol);
        let mut handle = ptr::null_mut();
        // SAFETY: the module is loaded and the name NUL-terminated.
        unsafe { self.api.get_function(&mut handle, self.handle, symbol.as_ptr()) }?;
        let ask = |attribute: Attribute| {
            let mut value = 0;
            // SAFETY: the function's module is loaded.
            unsafe { self.api.function_attribute(&mut value, attribute.0, handle) }
                .map(|()| value.max(0) as u64)
        };
        let attributes = KernelAttributes {
            registers: Some(ask(Attribute::REGISTERS)?),
            scratch: Some(ask(Attribute::SCRATCH)?),
            static_shared: ask(Attribute::STATIC_SHARED)?,
            max_dynamic_shared: ask(Attribute::MAX_DYNAMIC_SHARED)?,
            max_threads: ask(Attribute::MAX_THREADS)?,
        };
        Ok(vacant.insert(Function { handle, attributes, allowed_shared: 0 }))
    }

    /// Undoes the last case's opt-ins, which is far cheaper than loading the module again.
    /// Returns whether the module is now as it was loaded.
    fn restore(&mut self) -> bool {
        let mut changed =
            self.functions.values_mut().filter(|function| function.allowed_shared > 0);
        !self.program.stateful
            && changed.all(|function| {
                function.allowed_shared = 0;
                function.set_shared_limit(self.api, function.attributes.max_dynamic_shared)
            })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: modules are dropped only between cases, when no kernel of theirs is running.
        let _ = unsafe { self.api.unload_module(self.handle) };
    }
}

impl Function {
    /// The limit only ever rises within a case, since a captured launch may still need it.
    /// A refusal is left for the launch to report.
    fn opt_in(&mut self, api: &Api, bytes: u32) {
        if bytes > self.allowed_shared && self.set_shared_limit(api, bytes.into()) {
            self.allowed_shared = bytes;
        }
    }

    fn set_shared_limit(&self, api: &Api, bytes: u64) -> bool {
        let bytes = c_int::try_from(bytes).unwrap_or(c_int::MAX);
        // SAFETY: the function's module is loaded.
        unsafe { api.set_function_attribute(self.handle, Attribute::MAX_DYNAMIC_SHARED.0, bytes) }
            .is_ok()
    }
}

impl Gpu {
    pub(super) fn load_program(&mut self, program: &Arc<Program>) -> Result<()> {
        self.modules.retain(|_, module| module.program.id == program.id);
        self.program = Some(Arc::clone(program));
        self.module(self.ordinal()).map(drop)
    }

    pub(super) fn restore_modules(&mut self) {
        self.modules.retain(|_, module| module.restore());
    }

    pub(super) fn program(&self) -> Result<&Arc<Program>> {
        self.program.as_ref().ok_or_else(|| DeviceError::Refused("no program is loaded".into()))
    }

    pub(super) fn kernel(&self, kernel: KernelId) -> Result<&Kernel> {
        Ok(&self.program()?.kernels[kernel.0])
    }

    fn module(&mut self, gpu: u16) -> Result<&mut Module> {
        self.enter(gpu)?;
        let program = Arc::clone(self.program()?);
        let vacant = match self.modules.entry(gpu) {
            Entry::Occupied(loaded) => return Ok(loaded.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        if let Some(target) =
            self.targets.get(usize::from(gpu)).filter(|it| **it != self.info.target)
        {
            let own = &self.info.target;
            return Err(DeviceError::Unsupported(format!(
                "the kernels are built for {own}, and GPU {gpu} is a {target}"
            )));
        }
        Ok(vacant.insert(Module::load(self.api, program)?))
    }

    pub(super) fn function(&mut self, kernel: KernelId, gpu: u16) -> Result<&mut Function> {
        self.module(gpu)?.function(kernel)
    }

    /// The address and the size of a `__device__` or `__constant__` variable.
    pub(super) fn variable(&mut self, name: &str) -> Result<(Address, usize)> {
        let module = self.module(self.ordinal())?.handle;
        let symbol = c_string(&variable_symbol(name));
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the module is loaded and the name NUL-terminated.
        unsafe { self.api.get_variable(&mut address, &mut bytes, module, symbol.as_ptr()) }?;
        Ok((address, bytes))
    }

    pub(super) fn resident_blocks(
        &mut self,
        kernel: KernelId,
        threads: u32,
        shared: u32,
    ) -> Result<c_int> {
        let api = self.api;
        let function = self.function(kernel, self.ordinal())?;
        function.opt_in(api, shared);
        let mut blocks = 0;
        // SAFETY: the function's module is loaded.
        unsafe {
            api.resident_blocks(
                &mut blocks,
                function.handle,
                threads.cast_signed(),
                shared as usize,
            )
        }?;
        Ok(blocks)
    }

    pub(super) fn launch(&mut self, launch: &KernelLaunch, stream: Option<Stream>) -> Result<()> {
        let stream = self.enter_stream(stream)?;
        let mut arguments = launch.arguments.resolve(|place| self.address(place, 0))?;
        let api = self.api;
        let shared = launch.shape.shared;
        self.check_launch(launch)?;
        let function = self.function(launch.kernel, self.current)?;
        if launch.opt_in {
            function.opt_in(api, shared);
        }
        let function = function.handle;
        let [gx, gy, gz] = launch.shape.grid.0;
        let [bx, by, bz] = launch.shape.block.0;

        if launch.cooperative {
            let start = arguments.as_mut_ptr();
            let offsets = launch.arguments.offsets.iter();
            let mut parameters =
                offsets.map(|offset| start.wrapping_add(*offset).cast()).collect_vec();
            // SAFETY: the handles are alive, and there is a pointer to each of the kernel's parameters.
            unsafe {
                api.launch_cooperatively(
                    function,
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    shared,
                    stream,
                    parameters.as_mut_ptr(),
                )
            }?;
            return Ok(());
        }
        let size = arguments.len();
        let marker = ptr::without_provenance_mut;
        let mut extra: [Handle; 5] = [
            marker(EXTRA_BUFFER),
            arguments.as_mut_ptr().cast(),
            marker(EXTRA_SIZE),
            (&raw const size).cast_mut().cast(),
            marker(if self.is_amd() { EXTRA_END_HIP } else { EXTRA_END_CUDA }),
        ];
        let extra = if size == 0 { ptr::null_mut() } else { extra.as_mut_ptr() };
        // SAFETY: the handles are alive, and the runtime only reads `extra`, before it returns.
        Ok(unsafe {
            api.launch(function, gx, gy, gz, bx, by, bz, shared, stream, ptr::null_mut(), extra)
        }?)
    }

    /// Refuses the launches that HIP would accept and then get wrong.
    fn check_launch(&mut self, launch: &KernelLaunch) -> Result<()> {
        if launch.cooperative && !self.info.has("cooperative_launch") {
            return Err(DeviceError::Unsupported("this device has no cooperative launches".into()));
        }
        if self.kernel(launch.kernel)?.metadata.host_calls && !self.info.has("host_native_atomics")
        {
            return Err(DeviceError::Unsupported(
                "the kernel calls the host, as printf, assert and all -O0 code do, and that needs \
                 PCIe atomics, which this GPU's link lacks"
                    .into(),
            ));
        }
        // From 6.3, HIP checks only the dynamic shared memory against the limit. If the static part
        // takes the total over it, HIP hands the GPU a launch that cannot run.
        let dynamic = u64::from(launch.shape.shared);
        if dynamic == 0 || !self.is_amd() {
            return Ok(());
        }
        let fixed = self.function(launch.kernel, self.current)?.attributes.static_shared;
        match self.info.number("max_shared_per_block") {
            Some(limit) if dynamic <= limit && fixed + dynamic > limit => {
                Err(DeviceError::Refused(format!(
                    "not launched: {fixed} static and {dynamic} dynamic bytes of shared memory exceed the limit of {limit}, \
                 and HIP would dispatch that unchecked"
                )))
            }
            _ => Ok(()),
        }
    }
}

/// C++ mangles a variable's name only if it stands in a namespace.
pub fn variable_symbol(name: &str) -> String {
    if !name.contains("::") {
        return name.to_owned();
    }
    format!("_ZN{}E", name.split("::").map(|part| format!("{}{part}", part.len())).join(""))
}
