// What hipcc gives a kernel and some releases of hipRTC do not.

// CUDA's promise that a parameter is not written, which changes no result.
#ifndef __grid_constant__
#define __grid_constant__
#endif

#ifndef __cluster_dims__
#define __cluster_dims__(...) __attribute__((cluster_dims(__VA_ARGS__)))
#endif

// An AMD wave runs in lockstep, so the mask only has to filter the votes.
#if HIP_VERSION_MAJOR < 7
#define __shfl_sync(mask, ...) __shfl(__VA_ARGS__)
#define __shfl_up_sync(mask, ...) __shfl_up(__VA_ARGS__)
#define __shfl_down_sync(mask, ...) __shfl_down(__VA_ARGS__)
#define __shfl_xor_sync(mask, ...) __shfl_xor(__VA_ARGS__)
#define __ballot_sync(mask, vote) (__ballot(vote) & (mask))
#define __any_sync(mask, vote) (__ballot_sync(mask, vote) != 0)
#define __all_sync(mask, vote) (__ballot_sync(mask, !(vote)) == 0)
#define __activemask() __ballot(1)
#define __syncwarp(...)                                    \
  (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront"), \
   __builtin_amdgcn_wave_barrier(), __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront"))
#endif

// Installed headers are of use only to the hipRTC of their own release, and are written for it from 6.4.
#if defined(HIPSCOPE_AMD_HEADERS) && HIPSCOPE_AMD_HEADERS >= 604 && HIPSCOPE_AMD_HEADERS == HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR
#define HIPSCOPE_USES_AMD_HEADERS
#endif

#ifndef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) ((condition) ? (void)0 : __assert_fail(#condition, __FILE__, __LINE__, __func__))
#endif
#endif
