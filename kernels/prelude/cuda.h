// HIP's device API on NVRTC, where CUDA spells it otherwise.

#define __HIP_PLATFORM_NVIDIA__ 1
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

#ifdef HIPSCOPE_HALF
#include <cuda_fp16.h>
#endif
#ifdef HIPSCOPE_BFLOAT16
#include <cuda_bf16.h>
typedef __nv_bfloat16 hip_bfloat16;
typedef __nv_bfloat16 __hip_bfloat16;
#endif

// HIP's forms without a mask act on the lanes that are active.
#define __shfl(...) __shfl_sync(__activemask(), __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(__activemask(), __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(__activemask(), __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(__activemask(), __VA_ARGS__)
#define __ballot(vote) ((unsigned long long)__ballot_sync(__activemask(), vote))
#define __any(vote) __any_sync(__activemask(), vote)
#define __all(vote) __all_sync(__activemask(), vote)
#define __builtin_trap __trap

__device__ inline unsigned __lane_id() {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

template <class T, class V> __device__ T unsafeAtomicAdd(T* address, V value) { return atomicAdd(address, T(value)); }
template <class T, class V> __device__ T safeAtomicAdd(T* address, V value) { return atomicAdd(address, T(value)); }
