// Atomics. Blocks run on several system threads, so these really are contended.

namespace hipscope {
template <class T> struct Same { using Type = T; };

template <size_t bytes> struct Word;
template <> struct Word<1> : Same<uint8_t> {};
template <> struct Word<2> : Same<uint16_t> {};
template <> struct Word<4> : Same<uint32_t> {};
template <> struct Word<8> : Same<uint64_t> {};
}

// The body of an unwatched function that stores `result`, which may use `old` and `value`, and gives `old`.
#define HIPSCOPE_UPDATE(kind, result)                                                          \
  using Bits = typename hipscope::Word<sizeof(T)>::Type;                                       \
  hipscope::hipscope_hooks.strong_access(address, sizeof(T), hipscope::kind, HIPSCOPE_CALLER, *(Bits*)&value); \
  for (;;) {                                                                                   \
    Bits seen = *(volatile Bits*)address;                                                      \
    T old = *(T*)&seen, next = result;                                                         \
    if (hipscope::hipscope_hooks.replace(address, sizeof(T), seen, *(Bits*)&next)) return old; \
  }
#define HIPSCOPE_ATOMIC_AS(kind, name, result)                                                 \
  template <class T> HIPSCOPE_UNWATCHED T name(volatile T* address, typename hipscope::Same<T>::Type value) { \
    HIPSCOPE_UPDATE(kind, result)                                                              \
  }
#define HIPSCOPE_ATOMIC_IN(name, result) HIPSCOPE_ATOMIC_AS(ATOMIC_UPDATE, name, result)
#define HIPSCOPE_ATOMIC(name, result) \
  HIPSCOPE_ATOMIC_IN(name, result) HIPSCOPE_ATOMIC_IN(name##_system, result) HIPSCOPE_ATOMIC_IN(name##_block, result)
HIPSCOPE_ATOMIC(atomicAdd, old + value)
HIPSCOPE_ATOMIC(atomicSub, old - value)
HIPSCOPE_ATOMIC(atomicAnd, old & value)
HIPSCOPE_ATOMIC(atomicOr, old | value)
HIPSCOPE_ATOMIC(atomicXor, old ^ value)
HIPSCOPE_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
HIPSCOPE_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
HIPSCOPE_ATOMIC_IN(unsafeAtomicAdd, old + value)
HIPSCOPE_ATOMIC_IN(safeAtomicAdd, old + value)

HIPSCOPE_ATOMIC_AS(ATOMIC_COMPARE, atomicMin, value < old ? value : old)
HIPSCOPE_ATOMIC_AS(ATOMIC_COMPARE, atomicMax, value > old ? value : old)
#define atomicMin_system atomicMin
#define atomicMin_block atomicMin
#define atomicMax_system atomicMax
#define atomicMax_block atomicMax

// What this gives is often unused, so it may be the first write to its address.
HIPSCOPE_ATOMIC_AS(ATOMIC_WRITE, atomicExch, value)
#define atomicExch_system atomicExch
#define atomicExch_block atomicExch

template <class T> HIPSCOPE_UNWATCHED
T atomicCAS(volatile T* address, typename hipscope::Same<T>::Type expected, typename hipscope::Same<T>::Type value) {
  HIPSCOPE_UPDATE(ATOMIC_COMPARE, seen == *(Bits*)&expected ? value : old)
}
#define atomicCAS_system atomicCAS
#define atomicCAS_block atomicCAS
