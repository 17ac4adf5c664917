//! The entry points of HIP and of the CUDA driver. HIP's module API was modelled on CUDA's, so one
//! signature serves both.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr;

use crate::vendor::{entry_points, text_of};

pub type Handle = *mut c_void;
/// An address on a device.
pub type Address = u64;

/// Room for `hipDeviceProp_t` of either layout.
#[repr(C, align(8))]
pub struct PropertyBytes(pub [u8; 1472]);

entry_points! {
    pub struct Api {
        safe fn init(flags: c_uint) = "hipInit" | "cuInit";
        safe fn version(version: &mut c_int) = "hipRuntimeGetVersion" | "cuDriverGetVersion";
        safe fn error_name(code: c_int, name: &mut *const c_char) = "hipDrvGetErrorName" | "cuGetErrorName";

        safe fn device_count(count: &mut c_int) = "hipGetDeviceCount" | "cuDeviceGetCount";
        unsafe fn device_name(name: *mut u8, length: c_int, device: c_int) = "hipDeviceGetName" | "cuDeviceGetName";
        unsafe fn pci_address(text: *mut u8, length: c_int, device: c_int) = "hipDeviceGetPCIBusId" | "cuDeviceGetPCIBusId";
        safe fn uuid(uuid: &mut [u8; 16], device: c_int) = "hipDeviceGetUuid" | "cuDeviceGetUuid_v2";
        safe fn total_memory(bytes: &mut usize, device: c_int) = "hipDeviceTotalMem" | "cuDeviceTotalMem_v2";
        safe fn device_attribute(value: &mut [c_int; 2], attribute: c_int, device: c_int) = "hipDeviceGetAttribute" | "cuDeviceGetAttribute";
        safe fn properties_r0600(properties: &mut PropertyBytes, device: c_int) = "hipGetDevicePropertiesR0600";
        safe fn properties_r0000(properties: &mut PropertyBytes, device: c_int) = "hipGetDeviceProperties";

        safe fn set_device(device: c_int) = "hipSetDevice";
        safe fn retain_context(context: &mut Handle, device: c_int) = "cuDevicePrimaryCtxRetain";
        unsafe fn set_context(context: Handle) = "cuCtxSetCurrent";
        safe fn synchronize() = "hipDeviceSynchronize" | "cuCtxSynchronize";
        safe fn memory_info(free: &mut usize, total: &mut usize) = "hipMemGetInfo" | "cuMemGetInfo_v2";

        safe fn allocate(address: &mut Address, bytes: usize) = "hipMalloc" | "cuMemAlloc_v2";
        safe fn allocate_with_flags(address: &mut Address, bytes: usize, flags: c_uint) = "hipExtMallocWithFlags";
        safe fn allocate_managed(address: &mut Address, bytes: usize, flags: c_uint) = "hipMallocManaged" | "cuMemAllocManaged";
        safe fn allocate_host(pointer: &mut *mut u8, bytes: usize, flags: c_uint) = "hipHostMalloc" | "cuMemHostAlloc";
        unsafe fn map_host(address: &mut Address, pointer: *mut u8, flags: c_uint) = "hipHostGetDevicePointer" | "cuMemHostGetDevicePointer_v2";
        unsafe fn advise(address: Address, bytes: usize, advice: c_int, device: c_int) = "hipMemAdvise" | "cuMemAdvise";
        unsafe fn range_attribute(value: &mut c_int, size: usize, attribute: c_int, address: Address, bytes: usize) = "hipMemRangeGetAttribute" | "cuMemRangeGetAttribute";
        unsafe fn free(address: Address) = "hipFree" | "cuMemFree_v2";
        unsafe fn free_host(pointer: *mut u8) = "hipHostFree" | "cuMemFreeHost";
        unsafe fn copy_to_device(to: Address, from: *const u8, bytes: usize) = "hipMemcpyHtoD" | "cuMemcpyHtoD_v2";
        unsafe fn copy_to_host(to: *mut u8, from: Address, bytes: usize) = "hipMemcpyDtoH" | "cuMemcpyDtoH_v2";
        unsafe fn copy_on_device(to: Address, from: Address, bytes: usize) = "hipMemcpyDtoD" | "cuMemcpyDtoD_v2";
        unsafe fn fill(to: Address, value: u8, bytes: usize) = "hipMemsetD8" | "cuMemsetD8_v2";
        unsafe fn prefetch(address: Address, bytes: usize, device: c_int, stream: Handle) = "hipMemPrefetchAsync" | "cuMemPrefetchAsync";
        unsafe fn allocate_pooled(address: &mut Address, bytes: usize, stream: Handle) = "hipMallocAsync" | "cuMemAllocAsync";
        unsafe fn free_pooled(address: Address, stream: Handle) = "hipFreeAsync" | "cuMemFreeAsync";

        safe fn can_access_peer(can: &mut c_int, device: c_int, peer: c_int) = "hipDeviceCanAccessPeer" | "cuDeviceCanAccessPeer";
        safe fn enable_peer(peer: c_int, flags: c_uint) = "hipDeviceEnablePeerAccess";
        unsafe fn enable_peer_context(peer: Handle, flags: c_uint) = "cuCtxEnablePeerAccess";
        unsafe fn copy_to_peer(to: Address, to_device: c_int, from: Address, from_device: c_int, bytes: usize) = "hipMemcpyPeer";
        unsafe fn copy_to_peer_context(to: Address, to_context: Handle, from: Address, from_context: Handle, bytes: usize) = "cuMemcpyPeer";

        unsafe fn load_module(module: &mut Handle, image: *const u8) = "hipModuleLoadData" | "cuModuleLoadData";
        unsafe fn unload_module(module: Handle) = "hipModuleUnload" | "cuModuleUnload";
        unsafe fn get_function(function: &mut Handle, module: Handle, name: *const c_char) = "hipModuleGetFunction" | "cuModuleGetFunction";
        unsafe fn function_attribute(value: *mut c_int, attribute: c_int, function: Handle) = "hipFuncGetAttribute" | "cuFuncGetAttribute";
        unsafe fn set_function_attribute(function: Handle, attribute: c_int, value: c_int) = "hipFuncSetAttribute" | "cuFuncSetAttribute";
        unsafe fn resident_blocks(blocks: &mut c_int, function: Handle, threads: c_int, shared: usize) = "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor" | "cuOccupancyMaxActiveBlocksPerMultiprocessor";
        unsafe fn launch(function: Handle, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint, shared: c_uint, stream: Handle, parameters: *mut Handle, extra: *mut Handle) = "hipModuleLaunchKernel" | "cuLaunchKernel";

        unsafe fn load_library(library: &mut Handle, path: *const c_char, jit: Handle, jit_values: Handle, jit_count: c_uint, options: Handle, values: Handle, count: c_uint) = "hipLibraryLoadFromFile" | "cuLibraryLoadFromFile";
        unsafe fn unload_library(library: Handle) = "hipLibraryUnload" | "cuLibraryUnload";
        unsafe fn get_kernel(kernel: &mut Handle, library: Handle, name: *const c_char) = "hipLibraryGetKernel" | "cuLibraryGetKernel";
        unsafe fn kernel_attribute(value: *mut c_int, attribute: c_int, kernel: Handle, device: c_int) = "hipKernelGetAttribute" | "cuKernelGetAttribute";

        safe fn create_event(event: &mut Handle, flags: c_uint) = "hipEventCreateWithFlags" | "cuEventCreate";
        unsafe fn record_event(event: Handle, stream: Handle) = "hipEventRecord" | "cuEventRecord";
        unsafe fn elapsed(milliseconds: &mut f32, start: Handle, end: Handle) = "hipEventElapsedTime" | "cuEventElapsedTime";
    }
}

impl Api {
    fn status_name(&self, code: c_int) -> String {
        let mut name = ptr::null();
        // Not through the checked method, which would come back here for an unknown code.
        // SAFETY: the call writes a pointer to a static string, or leaves it null.
        let name = unsafe {
            self.error_name
                .get()
                .ok()
                .and_then(|lookup| (lookup(code, &mut name) == 0).then(|| text_of(name))?)
        };
        name.unwrap_or_else(|| "an unknown error".into())
    }
}
