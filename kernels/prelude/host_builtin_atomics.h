// The compiler's own atomics, and HIP's forms of them with a scope. Few kernels use them.

#define __HIP_MEMORY_SCOPE_SINGLETHREAD 1
#define __HIP_MEMORY_SCOPE_WAVEFRONT 2
#define __HIP_MEMORY_SCOPE_WORKGROUP 3
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __HIP_MEMORY_SCOPE_SYSTEM 5

namespace hipscope {
inline void release(int order, int scope = __HIP_MEMORY_SCOPE_SYSTEM) {
  if (order >= __ATOMIC_RELEASE) fence(scope >= __HIP_MEMORY_SCOPE_AGENT);
}

template <class T> HIPSCOPE_UNWATCHED T load(const volatile T* address) {
  hipscope_hooks.strong_access(address, sizeof(T), ATOMIC_READ, HIPSCOPE_CALLER, 0);
  return *address;
}

template <class T> bool compare_exchange(T* address, T* expected, typename Same<T>::Type value) {
  T wanted = *expected;
  *expected = atomicCAS(address, wanted, value);
  return *expected == wanted;
}

#define HIPSCOPE_BUILTIN_UPDATE(bits, name, kind, result)                                                \
  HIPSCOPE_HOOK(uint##bits##_t, tsan_atomic##bits##_##name, void* address, uint##bits##_t value, int order) { \
    using T = uint##bits##_t;                                                                            \
    release(order);                                                                                      \
    HIPSCOPE_UPDATE(kind, result)                                                                        \
  }
#define HIPSCOPE_BUILTIN_ATOMICS(bits)                                                                   \
  HIPSCOPE_HOOK(uint##bits##_t, tsan_atomic##bits##_load, volatile uint##bits##_t* address, int) {       \
    hipscope_hooks.strong_access(address, bits / 8, ATOMIC_READ, HIPSCOPE_CALLER, 0);                    \
    return *address;                                                                                     \
  }                                                                                                      \
  HIPSCOPE_BUILTIN_UPDATE(bits, exchange, ATOMIC_WRITE, value)                                           \
  HIPSCOPE_BUILTIN_UPDATE(bits, fetch_add, ATOMIC_UPDATE, old + value)                                   \
  HIPSCOPE_BUILTIN_UPDATE(bits, fetch_sub, ATOMIC_UPDATE, old - value)                                   \
  HIPSCOPE_BUILTIN_UPDATE(bits, fetch_and, ATOMIC_UPDATE, old & value)                                   \
  HIPSCOPE_BUILTIN_UPDATE(bits, fetch_or, ATOMIC_UPDATE, old | value)                                    \
  HIPSCOPE_BUILTIN_UPDATE(bits, fetch_xor, ATOMIC_UPDATE, old ^ value)                                   \
  HIPSCOPE_HOOK(uint##bits##_t, tsan_atomic##bits##_compare_exchange_val, void* address,                 \
                uint##bits##_t expected, uint##bits##_t value, int order, int) {                         \
    using T = uint##bits##_t;                                                                            \
    release(order);                                                                                      \
    HIPSCOPE_UPDATE(ATOMIC_COMPARE, old == expected ? value : old)                                       \
  }                                                                                                      \
  HIPSCOPE_HOOK(bool, tsan_atomic##bits##_compare_exchange_strong, void* address,                        \
                uint##bits##_t* expected, uint##bits##_t value, int order, int) {                        \
    release(order);                                                                                      \
    hipscope_hooks.strong_access(address, bits / 8, ATOMIC_COMPARE, HIPSCOPE_CALLER, value);             \
    for (uint##bits##_t wanted = *expected; (*expected = *(volatile uint##bits##_t*)address) == wanted;) \
      if (hipscope_hooks.replace(address, bits / 8, wanted, value)) return true;                         \
    return false;                                                                                        \
  }
HIPSCOPE_BUILTIN_ATOMICS(8) HIPSCOPE_BUILTIN_ATOMICS(16) HIPSCOPE_BUILTIN_ATOMICS(32) HIPSCOPE_BUILTIN_ATOMICS(64)
HIPSCOPE_HOOK(void, tsan_atomic_thread_fence, int order) { release(order); }
HIPSCOPE_HOOK(void, tsan_atomic_signal_fence, int) {}
}

#define HIPSCOPE_SCOPED(function, address, value, order, scope) (hipscope::release(order, scope), function(address, value))
#define __hip_atomic_load(address, order, scope) hipscope::load(address)
#define __hip_atomic_store(...) ((void)__hip_atomic_exchange(__VA_ARGS__))
#define __hip_atomic_exchange(...) HIPSCOPE_SCOPED(atomicExch, __VA_ARGS__)
#define __hip_atomic_fetch_add(...) HIPSCOPE_SCOPED(atomicAdd, __VA_ARGS__)
#define __hip_atomic_fetch_sub(...) HIPSCOPE_SCOPED(atomicSub, __VA_ARGS__)
#define __hip_atomic_fetch_and(...) HIPSCOPE_SCOPED(atomicAnd, __VA_ARGS__)
#define __hip_atomic_fetch_or(...) HIPSCOPE_SCOPED(atomicOr, __VA_ARGS__)
#define __hip_atomic_fetch_xor(...) HIPSCOPE_SCOPED(atomicXor, __VA_ARGS__)
#define __hip_atomic_fetch_min(...) HIPSCOPE_SCOPED(atomicMin, __VA_ARGS__)
#define __hip_atomic_fetch_max(...) HIPSCOPE_SCOPED(atomicMax, __VA_ARGS__)
#define __hip_atomic_compare_exchange_strong(address, expected, value, order, on_failure, scope) \
  (hipscope::release(order, scope), hipscope::compare_exchange(address, expected, value))
#define __hip_atomic_compare_exchange_weak __hip_atomic_compare_exchange_strong
