// HIP's device API on NVRTC, where CUDA spells it otherwise.

#define __HIP_PLATFORM_NVIDIA__ 1
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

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

// CUDA has no float minimum or maximum, so as in HIP's own header for NVIDIA these are loops.
#define HIPSCOPE_FLOAT_ATOMIC(name, scope, better, T, Bits)                                        \
  __device__ inline T name##scope(T* address, T value) {                                           \
    union { T number; Bits bits; } seen{*(volatile T*)address}, wanted{value}, before;             \
    do {                                                                                           \
      before = seen;                                                                               \
      if (value better seen.number) seen.bits = atomicCAS##scope((Bits*)address, before.bits, wanted.bits); \
    } while (seen.bits != before.bits);                                                            \
    return seen.number;                                                                            \
  }
#define HIPSCOPE_FLOAT_ATOMICS(name, scope, better) \
  HIPSCOPE_FLOAT_ATOMIC(name, scope, better, float, unsigned) HIPSCOPE_FLOAT_ATOMIC(name, scope, better, double, unsigned long long)
HIPSCOPE_FLOAT_ATOMICS(atomicMin, , <) HIPSCOPE_FLOAT_ATOMICS(atomicMin, _system, <)
HIPSCOPE_FLOAT_ATOMICS(atomicMax, , >) HIPSCOPE_FLOAT_ATOMICS(atomicMax, _system, >)

template <class T, class V> __device__ T unsafeAtomicAdd(T* address, V value) { return atomicAdd(address, T(value)); }
template <class T, class V> __device__ T safeAtomicAdd(T* address, V value) { return atomicAdd(address, T(value)); }
