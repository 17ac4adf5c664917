// Records a kernel's parameters in a constant, so that arguments can be checked before a launch.
// `signature.rs` reads it back from the code object.

namespace hipscope {
enum : unsigned { OTHER, INTEGER, FLOAT, SIGNED, UNSIGNED };
template <class T> struct Arithmetic { static constexpr unsigned kind = OTHER, width = 0; };
template <class T> struct Arithmetic<const T> : Arithmetic<T> {};
template <class T> struct Arithmetic<volatile T> : Arithmetic<T> {};
template <class T> struct Arithmetic<const volatile T> : Arithmetic<T> {};
#define HIPSCOPE_ARITHMETIC(T, KIND) \
  template <> struct Arithmetic<T> { static constexpr unsigned kind = KIND, width = sizeof(T); };
#define HIPSCOPE_INTEGER(T) HIPSCOPE_ARITHMETIC(signed T, SIGNED) HIPSCOPE_ARITHMETIC(unsigned T, UNSIGNED)
HIPSCOPE_INTEGER(char) HIPSCOPE_INTEGER(short) HIPSCOPE_INTEGER(int) HIPSCOPE_INTEGER(long) HIPSCOPE_INTEGER(long long)
HIPSCOPE_ARITHMETIC(char, INTEGER) HIPSCOPE_ARITHMETIC(bool, UNSIGNED)
HIPSCOPE_ARITHMETIC(float, FLOAT) HIPSCOPE_ARITHMETIC(double, FLOAT)

enum : unsigned { BY_VALUE, POINTER, POINTER_TO_CONST };
template <class T> struct Parameter {
  static constexpr unsigned passing = BY_VALUE;
  static constexpr unsigned kind = __is_enum(T) ? unsigned(INTEGER) : Arithmetic<T>::kind, width = sizeof(T);
};
template <class T> struct Parameter<T*> : Arithmetic<T> { static constexpr unsigned passing = POINTER; };
template <class T> struct Parameter<const T*> : Arithmetic<T> { static constexpr unsigned passing = POINTER_TO_CONST; };

struct Description { unsigned size, align, passing, kind, width; };
template <unsigned N> struct Signature { unsigned count; Description parameters[N + 1]; };

template <class... A> __host__ __device__ constexpr Signature<sizeof...(A)> describe(void (*)(A...)) {
  return {sizeof...(A), {{sizeof(A), alignof(A), Parameter<A>::passing, Parameter<A>::kind, Parameter<A>::width}...}};
}
}

#define HIPSCOPE_DESCRIBE(symbol, ...) \
  extern "C" { extern __device__ const auto symbol = hipscope::describe(decltype(&__VA_ARGS__){}); }

// Instantiates a kernel and reveals its symbol, which HIP 5's name expressions fail to do when a
// template's argument is an alias such as int2. The host has a definition of its own.
#ifndef HIPSCOPE_ENTRY
#define HIPSCOPE_ENTRY(symbol, ...) \
  extern "C" { extern __device__ const void* const symbol = reinterpret_cast<const void*>(&__VA_ARGS__); }
#endif
