// What hipcc gives a kernel and some releases of hipRTC do not.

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

#if defined(HIPSCOPE_BFLOAT16) && !defined(_HIP_INCLUDE_HIP_AMD_DETAIL_HIP_BF16_H_)
#define __hip_bfloat16 hip_bfloat16
#define __float2bfloat16(x) hip_bfloat16(float(x))
#define __bfloat162float(x) float(x)
#endif

#ifndef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) ((condition) ? (void)0 : __assert_fail(#condition, __FILE__, __LINE__, __func__))
#endif
#endif
