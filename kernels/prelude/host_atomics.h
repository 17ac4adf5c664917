// Atomics. Blocks run on several system threads, so these really are contended.

namespace hipscope {
template <class T> struct Same { using Type = T; };

template <class T, class F> T update(T* address, F change) {
  T old, next;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  do next = change(old);
  while (!__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
  return old;
}
}

#define HIPSCOPE_ATOMIC_IN(name, result)                                         \
  template <class T> T name(T* address, typename hipscope::Same<T>::Type value) { \
    return hipscope::update(address, [=]([[maybe_unused]] T old) -> T { return result; }); \
  }
#define HIPSCOPE_ATOMIC(name, result) \
  HIPSCOPE_ATOMIC_IN(name, result) HIPSCOPE_ATOMIC_IN(name##_system, result) HIPSCOPE_ATOMIC_IN(name##_block, result)
HIPSCOPE_ATOMIC(atomicAdd, old + value)
HIPSCOPE_ATOMIC(atomicSub, old - value)
HIPSCOPE_ATOMIC(atomicMin, value < old ? value : old)
HIPSCOPE_ATOMIC(atomicMax, value > old ? value : old)
HIPSCOPE_ATOMIC(atomicAnd, old & value)
HIPSCOPE_ATOMIC(atomicOr, old | value)
HIPSCOPE_ATOMIC(atomicXor, old ^ value)
HIPSCOPE_ATOMIC(atomicExch, value)
HIPSCOPE_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
HIPSCOPE_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
HIPSCOPE_ATOMIC_IN(unsafeAtomicAdd, old + value)
HIPSCOPE_ATOMIC_IN(safeAtomicAdd, old + value)

template <class T> T atomicCAS(T* address, typename hipscope::Same<T>::Type expected, typename hipscope::Same<T>::Type value) {
  __atomic_compare_exchange(address, &expected, &value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  return expected;
}
#define atomicCAS_system atomicCAS
#define atomicCAS_block atomicCAS
