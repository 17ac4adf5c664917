// HIP's device language for the CPU. `src/device/host` is the other half: it runs a block's threads
// as coroutines on one system thread, which makes `thread_local` memory a block's shared memory.

// Device code has no Bessel functions, and parsing them would double the time of a compile.
#define _GLIBCXX_BITS_SPECFUN_H

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define __HIPSCOPE_HOST__ 1
#define __HIPCC__ 1
#define __HIP__ 1
#define __HIP_DEVICE_COMPILE__ 1
#define __global__
#define __device__
#define __host__
#define __constant__ __attribute__((used))  // Steps can change it, so it is never folded.
#define __managed__
#define __shared__ thread_local
#define __grid_constant__
// These change no result, and GCC refuses `inline` twice or a recursion that it must inline.
#define __forceinline__
#define __noinline__
#define __maxnreg__(...)
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __trap __builtin_trap
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

// GCC would ignore the attribute, and take such a vector for one number.
#ifndef __clang__
#pragma GCC poison ext_vector_type
#define __builtin_assume(condition) ((void)0)
#endif

namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
using ::intptr_t, ::uintptr_t, ::printf;
}

#define HIPSCOPE_DECLARE_VECTORS(name, T)                                   \
  struct name##1 { T x; };                                                  \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                        \
  struct name##3 { T x, y, z; };                                            \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##1 make_##name##1(T x) { return {x}; }                        \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }        \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define HIPSCOPE_DECLARE_INTEGERS(name, T) \
  HIPSCOPE_DECLARE_VECTORS(name, signed T) HIPSCOPE_DECLARE_VECTORS(u##name, unsigned T)
HIPSCOPE_DECLARE_INTEGERS(char, char) HIPSCOPE_DECLARE_INTEGERS(short, short) HIPSCOPE_DECLARE_INTEGERS(int, int)
HIPSCOPE_DECLARE_INTEGERS(long, long) HIPSCOPE_DECLARE_INTEGERS(longlong, long long)
HIPSCOPE_DECLARE_VECTORS(float, float) HIPSCOPE_DECLARE_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
};

namespace hipscope {
// These mirror the types of the same names in `block.rs`.
struct Wait { uint64_t value, mask; unsigned site; bool barrier; };
struct Meeting { uint64_t lanes, values[64]; unsigned votes; };
struct Position {
  uint3 thread, block, block_size, grid_size;
  int wave_size;
  unsigned lane;
  const Meeting* (*wait)(const void* coroutine, const Wait*);
  const void* coroutine;
};

// The section's name keeps these out of the count of shared memory.
#define HIPSCOPE_STATE static __thread __attribute__((section(".tbss.hipscope")))
HIPSCOPE_STATE const Position* position;

inline const Meeting& wait(Wait request) {
  asm volatile("" ::: "memory");
  const Meeting* meeting = position->wait(position->coroutine, &request);
  asm volatile("" ::: "memory");
  return *meeting;
}

template <class T> T take(const char* arguments, size_t& offset) {
  alignas(T) char value[sizeof(T)];
  offset = (offset + alignof(T) - 1) / alignof(T) * alignof(T);
  memcpy(value, arguments + offset, sizeof(T));
  offset += sizeof(T);
  return *reinterpret_cast<T*>(value);
}

template <auto kernel, class... A> void call(void (*)(A...), [[maybe_unused]] const char* arguments) {
  struct Call { Call(A... values) { kernel(values...); } };
  [[maybe_unused]] size_t offset = 0;
  Call{take<A>(arguments, offset)...};  // braces fix the order of evaluation
}
}

HIPSCOPE_STATE uint3 threadIdx, blockIdx, blockDim, gridDim;
HIPSCOPE_STATE int warpSize;

#define HIPSCOPE_EXPORT extern "C" __attribute__((visibility("default")))
#define HIPSCOPE_ENTRY(symbol, ...) \
  HIPSCOPE_EXPORT void symbol(const char* arguments) { hipscope::call<&__VA_ARGS__>(&__VA_ARGS__, arguments); }

HIPSCOPE_EXPORT void hipscope_switch(const hipscope::Position* to) {
  hipscope::position = to;
  threadIdx = to->thread, blockIdx = to->block, blockDim = to->block_size, gridDim = to->grid_size;
  warpSize = to->wave_size;
}

// The link puts the first before all static shared memory, and the second after it.
extern "C" __thread char hipscope_static_shared[], hipscope_dynamic_shared[];
HIPSCOPE_EXPORT void hipscope_shared(char** starts) {
  starts[0] = hipscope_static_shared, starts[1] = hipscope_dynamic_shared;
}

inline int __syncthreads_count(int vote) { return hipscope::wait({vote != 0, 0, 0, true}).votes; }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }
inline void __syncthreads() { __syncthreads_count(0); }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_block() { __threadfence(); }
inline void __threadfence_system() { __threadfence(); }
template <class T> T __ldg(const T* address) { return *address; }
#define __ldca __ldg
#define __ldcs __ldg
#define __ldlu __ldg

// The clocks count nanoseconds.
inline long long clock64() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ll + now.tv_nsec;
}
#define wall_clock64 clock64
#define __clock64 clock64
inline void __nanosleep(unsigned) {}
