//! The entry points of HIP and of the CUDA driver. HIP's module API was modelled on CUDA's, so one
//! signature serves both.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr;

use crate::vendor::{entry_points, text_of};

pub type Handle = *mut c_void;
/// An address on a device.
pub type Address = u64;
/// `hipHostFn_t`
pub type HostFunction = extern "C" fn(*mut c_void);

/// Room for `hipDeviceProp_t` of either layout.
#[repr(C, align(8))]
pub struct PropertyBytes(pub [u8; 1472]);

/// `hipMemLocation`, which CUDA lays out alike.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Location {
    pub kind: c_int,
    pub id: c_int,
}

/// `hipMemAllocationProp`, which CUDA lays out alike.
#[repr(C)]
pub struct BackingProperties {
    pub kind: c_int,
    pub handle_kinds: c_int,
    pub location: Location,
    /// Options for Windows, compression and RDMA, which stay zero.
    pub unused: [u64; 2],
}

/// `hipMemAccessDesc`, which CUDA lays out alike.
#[repr(C)]
pub struct AccessDescription {
    pub location: Location,
    pub flags: c_int,
}

/// One end of a `CUDA_MEMCPY2D`.
#[derive(Default)]
#[repr(C)]
pub struct CopyEnd {
    pub corner: [usize; 2],
    pub memory_type: c_int,
    pub host: usize,
    pub address: Address,
    pub array: usize,
    pub pitch: usize,
}

/// `CUDA_MEMCPY2D`.
#[repr(C)]
pub struct RowCopy {
    pub from: CopyEnd,
    pub to: CopyEnd,
    pub width: usize,
    pub height: usize,
}

/// The start of `hsa_amd_pointer_info_t`. The runtime fills in as much as `size` says.
#[derive(Default)]
#[repr(C)]
pub struct PointerInfo {
    pub size: u32,
    pub kind: u32,
    pub unused: [u64; 5],
    pub flags: u32,
}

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
        unsafe fn pointer_info(address: Address, info: &mut PointerInfo, allocator: Handle, agent_count: Handle, agents: Handle) = "hsa_amd_pointer_info";
        unsafe fn free(address: Address) = "hipFree" | "cuMemFree_v2";
        unsafe fn free_host(pointer: *mut u8) = "hipHostFree" | "cuMemFreeHost";
        unsafe fn prefetch(address: Address, bytes: usize, device: c_int, stream: Handle) = "hipMemPrefetchAsync" | "cuMemPrefetchAsync";
        unsafe fn allocate_pooled(address: &mut Address, bytes: usize, stream: Handle) = "hipMallocAsync" | "cuMemAllocAsync";
        unsafe fn free_pooled(address: Address, stream: Handle) = "hipFreeAsync" | "cuMemFreeAsync";

        safe fn map_granularity(bytes: &mut usize, properties: &BackingProperties, option: c_int) = "hipMemGetAllocationGranularity" | "cuMemGetAllocationGranularity";
        safe fn reserve(address: &mut Address, bytes: usize, alignment: usize, wanted: Address, flags: u64) = "hipMemAddressReserve" | "cuMemAddressReserve";
        unsafe fn free_reservation(address: Address, bytes: usize) = "hipMemAddressFree" | "cuMemAddressFree";
        safe fn create_backing(backing: &mut Address, bytes: usize, properties: &BackingProperties, flags: u64) = "hipMemCreate" | "cuMemCreate";
        unsafe fn release_backing(backing: Address) = "hipMemRelease" | "cuMemRelease";
        unsafe fn map(address: Address, bytes: usize, offset: usize, backing: Address, flags: u64) = "hipMemMap" | "cuMemMap";
        unsafe fn unmap(address: Address, bytes: usize) = "hipMemUnmap" | "cuMemUnmap";
        unsafe fn set_access(address: Address, bytes: usize, access: &AccessDescription, count: usize) = "hipMemSetAccess" | "cuMemSetAccess";

        unsafe fn copy_to_device(to: Address, from: *const u8, bytes: usize) = "hipMemcpyHtoD" | "cuMemcpyHtoD_v2";
        unsafe fn copy_to_host(to: *mut u8, from: Address, bytes: usize) = "hipMemcpyDtoH" | "cuMemcpyDtoH_v2";
        unsafe fn copy_to_device_async(to: Address, from: *const u8, bytes: usize, stream: Handle) = "hipMemcpyHtoDAsync" | "cuMemcpyHtoDAsync_v2";
        unsafe fn copy_to_host_async(to: *mut u8, from: Address, bytes: usize, stream: Handle) = "hipMemcpyDtoHAsync" | "cuMemcpyDtoHAsync_v2";

        unsafe fn hip_copy(to: Address, from: Address, bytes: usize, kind: c_int) = "hipMemcpy";
        unsafe fn hip_copy_async(to: Address, from: Address, bytes: usize, kind: c_int, stream: Handle) = "hipMemcpyAsync";
        unsafe fn hip_copy_rows(to: Address, to_pitch: usize, from: Address, from_pitch: usize, width: usize, height: usize, kind: c_int) = "hipMemcpy2D";
        unsafe fn hip_copy_rows_async(to: Address, to_pitch: usize, from: Address, from_pitch: usize, width: usize, height: usize, kind: c_int, stream: Handle) = "hipMemcpy2DAsync";
        unsafe fn hip_copy_to_peer(to: Address, to_device: c_int, from: Address, from_device: c_int, bytes: usize) = "hipMemcpyPeer";
        unsafe fn hip_copy_to_peer_async(to: Address, to_device: c_int, from: Address, from_device: c_int, bytes: usize, stream: Handle) = "hipMemcpyPeerAsync";
        unsafe fn hip_fill(to: Address, value: c_int, bytes: usize) = "hipMemset";
        unsafe fn hip_fill_async(to: Address, value: c_int, bytes: usize, stream: Handle) = "hipMemsetAsync";
        unsafe fn hip_fill_rows(to: Address, pitch: usize, value: c_int, width: usize, height: usize) = "hipMemset2D";
        unsafe fn hip_fill_rows_async(to: Address, pitch: usize, value: c_int, width: usize, height: usize, stream: Handle) = "hipMemset2DAsync";

        unsafe fn cuda_copy(to: Address, from: Address, bytes: usize) = "cuMemcpy";
        unsafe fn cuda_copy_async(to: Address, from: Address, bytes: usize, stream: Handle) = "cuMemcpyAsync";
        unsafe fn cuda_copy_rows(copy: &RowCopy) = "cuMemcpy2DUnaligned_v2";
        unsafe fn cuda_copy_rows_async(copy: &RowCopy, stream: Handle) = "cuMemcpy2DAsync_v2";
        unsafe fn cuda_fill(to: Address, value: u8, bytes: usize) = "cuMemsetD8_v2";
        unsafe fn cuda_fill_async(to: Address, value: u8, bytes: usize, stream: Handle) = "cuMemsetD8Async";
        unsafe fn cuda_fill_rows(to: Address, pitch: usize, value: u8, width: usize, height: usize) = "cuMemsetD2D8_v2";
        unsafe fn cuda_fill_rows_async(to: Address, pitch: usize, value: u8, width: usize, height: usize, stream: Handle) = "cuMemsetD2D8Async";

        safe fn can_access_peer(can: &mut c_int, device: c_int, peer: c_int) = "hipDeviceCanAccessPeer" | "cuDeviceCanAccessPeer";
        safe fn hip_enable_peer(peer: c_int, flags: c_uint) = "hipDeviceEnablePeerAccess";
        safe fn hip_disable_peer(peer: c_int) = "hipDeviceDisablePeerAccess";
        unsafe fn cuda_enable_peer(peer: Handle, flags: c_uint) = "cuCtxEnablePeerAccess";
        unsafe fn cuda_disable_peer(peer: Handle) = "cuCtxDisablePeerAccess";

        unsafe fn load_module(module: &mut Handle, image: *const u8) = "hipModuleLoadData" | "cuModuleLoadData";
        unsafe fn unload_module(module: Handle) = "hipModuleUnload" | "cuModuleUnload";
        unsafe fn get_function(function: &mut Handle, module: Handle, name: *const c_char) = "hipModuleGetFunction" | "cuModuleGetFunction";
        unsafe fn get_variable(address: &mut Address, bytes: &mut usize, module: Handle, name: *const c_char) = "hipModuleGetGlobal" | "cuModuleGetGlobal_v2";
        unsafe fn function_attribute(value: *mut c_int, attribute: c_int, function: Handle) = "hipFuncGetAttribute" | "cuFuncGetAttribute";
        unsafe fn set_function_attribute(function: Handle, attribute: c_int, value: c_int) = "hipFuncSetAttribute" | "cuFuncSetAttribute";
        unsafe fn resident_blocks(blocks: &mut c_int, function: Handle, threads: c_int, shared: usize) = "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor" | "cuOccupancyMaxActiveBlocksPerMultiprocessor";
        unsafe fn launch(function: Handle, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint, shared: c_uint, stream: Handle, parameters: *mut Handle, extra: *mut Handle) = "hipModuleLaunchKernel" | "cuLaunchKernel";
        unsafe fn launch_cooperatively(function: Handle, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint, shared: c_uint, stream: Handle, parameters: *mut Handle) = "hipModuleLaunchCooperativeKernel" | "cuLaunchCooperativeKernel";

        unsafe fn load_library(library: &mut Handle, path: *const c_char, jit: Handle, jit_values: Handle, jit_count: c_uint, options: Handle, values: Handle, count: c_uint) = "hipLibraryLoadFromFile" | "cuLibraryLoadFromFile";
        unsafe fn unload_library(library: Handle) = "hipLibraryUnload" | "cuLibraryUnload";
        unsafe fn get_kernel(kernel: &mut Handle, library: Handle, name: *const c_char) = "hipLibraryGetKernel" | "cuLibraryGetKernel";
        unsafe fn kernel_attribute(value: *mut c_int, attribute: c_int, kernel: Handle, device: c_int) = "hipKernelGetAttribute" | "cuKernelGetAttribute";
        unsafe fn set_kernel_attribute_for_device(kernel: Handle, attribute: c_int, value: c_int, device: c_int) = "hipKernelSetAttributeForDevice";

        safe fn priority_range(least: &mut c_int, greatest: &mut c_int) = "hipDeviceGetStreamPriorityRange" | "cuCtxGetStreamPriorityRange";
        safe fn create_stream(stream: &mut Handle, flags: c_uint, priority: c_int) = "hipStreamCreateWithPriority" | "cuStreamCreateWithPriority";
        unsafe fn destroy_stream(stream: Handle) = "hipStreamDestroy" | "cuStreamDestroy_v2";
        unsafe fn stream_priority(stream: Handle, priority: &mut c_int) = "hipStreamGetPriority" | "cuStreamGetPriority";
        unsafe fn hip_call_back(stream: Handle, function: HostFunction, data: *mut c_void) = "hipLaunchHostFunc";
        unsafe fn synchronize_stream(stream: Handle) = "hipStreamSynchronize" | "cuStreamSynchronize";
        unsafe fn query_stream(stream: Handle) = "hipStreamQuery" | "cuStreamQuery";
        unsafe fn wait_for_event(stream: Handle, event: Handle, flags: c_uint) = "hipStreamWaitEvent" | "cuStreamWaitEvent";

        safe fn create_event(event: &mut Handle, flags: c_uint) = "hipEventCreateWithFlags" | "cuEventCreate";
        unsafe fn destroy_event(event: Handle) = "hipEventDestroy" | "cuEventDestroy_v2";
        unsafe fn record_event(event: Handle, stream: Handle) = "hipEventRecord" | "cuEventRecord";
        unsafe fn synchronize_event(event: Handle) = "hipEventSynchronize" | "cuEventSynchronize";
        unsafe fn query_event(event: Handle) = "hipEventQuery" | "cuEventQuery";
        unsafe fn elapsed(milliseconds: &mut f32, start: Handle, end: Handle) = "hipEventElapsedTime" | "cuEventElapsedTime";

        unsafe fn begin_capture(stream: Handle, mode: c_int) = "hipStreamBeginCapture" | "cuStreamBeginCapture_v2";
        unsafe fn end_capture(stream: Handle, graph: &mut Handle) = "hipStreamEndCapture" | "cuStreamEndCapture";
        unsafe fn instantiate_graph(executable: &mut Handle, graph: Handle, flags: u64) = "hipGraphInstantiateWithFlags" | "cuGraphInstantiateWithFlags";
        unsafe fn launch_graph(executable: Handle, stream: Handle) = "hipGraphLaunch" | "cuGraphLaunch";
        unsafe fn destroy_executable_graph(executable: Handle) = "hipGraphExecDestroy" | "cuGraphExecDestroy";
        unsafe fn destroy_graph(graph: Handle) = "hipGraphDestroy" | "cuGraphDestroy";
    }
}

impl Api {
    fn status_name(&self, code: c_int) -> String {
        let mut name = ptr::null();
        // This calls the raw function, because the checked wrapper would call this one again on
        // failure.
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
