// HIP's device language for the CPU. `src/device/host` is the other half: it runs a block's threads
// as coroutines on one system thread, which makes `thread_local` memory a block's shared memory.
// Every compile parses all of this, so it must stay small.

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
// GCC reports no access that is the argument or the result of a call, so none is left to be a call.
#define __global__ __attribute__((flatten))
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

// Clang checks no alignment in a trivial copy, so an empty member makes a vector's copy a call.
#ifdef __clang__
namespace hipscope {
struct Copied {
  Copied() = default;
  constexpr Copied(const Copied&) {}
  constexpr Copied& operator=(const Copied&) { return *this; }
};
}
#define HIPSCOPE_COPIED [[no_unique_address]] hipscope::Copied copied;
#pragma clang diagnostic ignored "-Wmissing-field-initializers"
#else
#define HIPSCOPE_COPIED
#endif

#define HIPSCOPE_DECLARE_VECTORS(name, T)                                   \
  struct name##1 { T x; };                                                  \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; HIPSCOPE_COPIED };        \
  struct name##3 { T x, y, z; };                                            \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; HIPSCOPE_COPIED }; \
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

// A thread's place never changes, and the compiler does not report reads of constants.
extern "C" {
extern const __thread uint3 threadIdx, blockIdx, blockDim, gridDim;
extern const __thread int warpSize;
extern const __thread unsigned hipscope_lane;
}

// Such a function's own accesses are not reported. HIPSCOPE_CALLER tells where it was called.
#define HIPSCOPE_UNWATCHED __attribute__((noinline, no_sanitize("thread", "undefined")))
#define HIPSCOPE_CALLER __builtin_return_address(0)
// Such a function jumps to the call that it ends with, which saves a frame.
#ifdef __clang__
#define HIPSCOPE_FORWARDS
#else
#define HIPSCOPE_FORWARDS __attribute__((optimize("optimize-sibling-calls")))
#endif
#define HIPSCOPE_EXPORT __attribute__((visibility("default")))

namespace hipscope {
// These mirror the types of the same names in `hooks.rs`, `wave.rs` and `checker/stamps.rs`.
enum AccessKind : uint8_t { READ, WRITE, BULK_READ, VOLATILE_READ, VOLATILE_WRITE, ATOMIC_READ, ATOMIC_WRITE, ATOMIC_UPDATE, ATOMIC_COMPARE };
enum Operation : uint8_t { BARRIER, GRID_BARRIER, SYNC_WAVE, SHUFFLE, VOTE, MATCH, WIDE_TILE };
struct Hooks {
  void (*plain_access[3])(const void* address, size_t bytes, const void* caller);
  void (*strong_access)(const volatile void* address, size_t bytes, AccessKind, const void* caller, uint64_t operand);
  bool (*replace)(const volatile void* address, size_t bytes, uint64_t expected, uint64_t next);
  void (*fence)(bool is_device_wide);
  uint64_t (*wait)(Operation, uint64_t value, uint64_t mask, unsigned site, unsigned source, const void* caller);
  void (*bad_index)(const void* description, long index, const void* caller);
  void (*bad_pointer)(const void* description, const void* pointer, const void* caller);
  void* (*allocate)(size_t bytes);
  void (*release)(void* address, const void* caller);
  bool (*may_print)();
  void (*assertion_failed)();
};
extern "C" { HIPSCOPE_EXPORT Hooks hipscope_hooks; }

// Clang must neither merge two calls of this nor move one into or out of a branch.
HIPSCOPE_UNWATCHED HIPSCOPE_FORWARDS __attribute__((nomerge, convergent))
inline uint64_t wait(Operation operation, uint64_t value, uint64_t mask = 0, unsigned site = 0, unsigned source = 0) {
  asm volatile("" ::: "memory");
  return hipscope_hooks.wait(operation, value, mask, site, source, HIPSCOPE_CALLER);
}

HIPSCOPE_UNWATCHED inline void fence(bool is_device_wide) {
  asm volatile("" ::: "memory");
  hipscope_hooks.fence(is_device_wide);
}

template <class T> __attribute__((always_inline, no_sanitize("thread", "undefined")))
inline T take(const char* arguments, size_t& offset) {
  offset = (offset + alignof(T) - 1) / alignof(T) * alignof(T) + sizeof(T);
  return *(const T*)(arguments + offset - sizeof(T));
}

template <auto kernel, class... A> __attribute__((always_inline, no_sanitize("thread", "undefined")))
inline void call(void (*)(A...), [[maybe_unused]] const char* arguments) {
  struct Call { __attribute__((always_inline, no_sanitize("thread", "undefined"))) Call(A... values) { kernel(values...); } };
  [[maybe_unused]] size_t offset = 0;
  Call{take<A>(arguments, offset)...};  // Braces fix the order of evaluation.
}
}

#define HIPSCOPE_ENTRY(symbol, ...) \
  extern "C" HIPSCOPE_EXPORT HIPSCOPE_UNWATCHED HIPSCOPE_FORWARDS void symbol(const char* arguments) { hipscope::call<&__VA_ARGS__>(&__VA_ARGS__, arguments); }

inline int __syncthreads_count(int vote) { return hipscope::wait(hipscope::BARRIER, vote != 0); }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }
inline void __syncthreads() { __syncthreads_count(0); }
inline void __threadfence() { hipscope::fence(true); }
inline void __threadfence_block() { hipscope::fence(false); }
inline void __threadfence_system() { __threadfence(); }
template <class T> T __ldg(const T* address) { return *address; }
template <class T> T __ldcv(const T* address) { return *(const volatile T*)address; }
#define __ldcg __ldg
#define __ldca __ldg
#define __ldcs __ldg
#define __ldlu __ldg

// The clocks count nanoseconds.
HIPSCOPE_UNWATCHED inline long long clock64() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ll + now.tv_nsec;
}
#define wall_clock64 clock64
#define __clock64 clock64
inline void __nanosleep(unsigned) {}
