// The pair type and the functions that `half` and `bfloat16` both have, for where no vendor's header
// gives them. Arithmetic goes through float, which has the spare bits for each result to be rounded
// as if once.

// A template costs nothing until it is called, and gives way to a vendor's or a kernel's own function.
#define HIPSCOPE_FUNCTION template <class = void> __device__ inline

namespace hipscope {
// A float from which rounding to a shorter type gives what rounding `number` itself would.
HIPSCOPE_FUNCTION float rounded_to_odd(double number) {
  float nearest = number;
  if (nearest == number || number != number) return nearest;
  return __uint_as_float((__float_as_uint(nearest) - (fabs(double(nearest)) > fabs(number))) | 1);
}
HIPSCOPE_FUNCTION float rounded_to_odd(float number) { return number; }
template <class Integer> __device__ float rounded_to_odd(Integer number) { return rounded_to_odd(double(number)); }

// The exponent and fraction of a float's size in a format with fewer bits of both. Ties go to even.
template <int fraction_bits, int bias> __device__ unsigned narrowed(float number) {
  unsigned bits = __float_as_uint(number), fraction = (bits & 0x7fffff) | 0x800000;
  int exponent = int(bits >> 23 & 0xff) - 127 + bias;
  int dropped = 23 - fraction_bits + (exponent > 0 ? 0 : 1 - exponent);
  if (dropped > 24) return 0;
  fraction += (1u << (dropped - 1)) - 1 + (fraction >> dropped & 1);
  return (exponent > 0 ? (exponent - 1) << fraction_bits : 0) + (fraction >> dropped);
}

// The finite number that `narrowed` gives these bits for.
template <int fraction_bits, int bias> __device__ float widened(unsigned bits) {
  if (bits >> fraction_bits) return __uint_as_float((bits << (23 - fraction_bits)) + ((127 - bias) << 23));
  return bits * __uint_as_float((128 - bias - fraction_bits) << 23);
}
}

#define HIPSCOPE_SHORT_OPERATOR(T, op, result)                 \
  friend __device__ T operator op(T a, T b) { return result; } \
  __device__ T& operator op##=(T other) { return *this = *this op other; }
#define HIPSCOPE_SCALAR_OPERATOR(T, op) HIPSCOPE_SHORT_OPERATOR(T, op, T(float(a) op float(b)))
#define HIPSCOPE_PAIR_OPERATOR(T2, op) HIPSCOPE_SHORT_OPERATOR(T2, op, T2(a.x op b.x, a.y op b.y))

// `encode` takes a float to its bits, and `decode` takes them back.
#define HIPSCOPE_SHORT_TYPES(T, T2, encode, decode)                                           \
  struct T##_raw { unsigned short x; };                                                       \
  struct alignas(4) T2##_raw { unsigned short x, y; };                                        \
  struct T {                                                                                  \
    unsigned short data;                                                                      \
    T() = default;                                                                            \
    __device__ constexpr T(T##_raw raw) : data(raw.x) {}                                      \
    template <class N, class = decltype(double(N()))>                                         \
    __device__ T(N number) : data(encode(hipscope::rounded_to_odd(number))) {}                \
    __device__ operator float() const { return decode(data); }                                \
    __device__ operator T##_raw() const { return {data}; }                                    \
    friend __device__ T operator-(T a) { return T##_raw{(unsigned short)(a.data ^ 0x8000)}; } \
    HIPSCOPE_SCALAR_OPERATOR(T, +) HIPSCOPE_SCALAR_OPERATOR(T, -)                             \
    HIPSCOPE_SCALAR_OPERATOR(T, *) HIPSCOPE_SCALAR_OPERATOR(T, /)                             \
  };                                                                                          \
  struct alignas(4) T2 {                                                                      \
    T x, y;                                                                                   \
    T2() = default;                                                                           \
    __device__ constexpr T2(T x, T y) : x(x), y(y) {}                                         \
    __device__ constexpr T2(T2##_raw raw) : x(T##_raw{raw.x}), y(T##_raw{raw.y}) {}           \
    __device__ operator T2##_raw() const { return {x.data, y.data}; }                         \
    friend __device__ T2 operator-(T2 a) { return {-a.x, -a.y}; }                             \
    friend __device__ bool operator==(T2 a, T2 b) { return a.x == b.x && a.y == b.y; }        \
    friend __device__ bool operator!=(T2 a, T2 b) { return a.x != b.x && a.y != b.y; }        \
    HIPSCOPE_PAIR_OPERATOR(T2, +) HIPSCOPE_PAIR_OPERATOR(T2, -)                               \
    HIPSCOPE_PAIR_OPERATOR(T2, *) HIPSCOPE_PAIR_OPERATOR(T2, /)                               \
  };

// HIP 5 gives a pair's `x` and `y` as bits, so its numbers are taken through these.
#define HIPSCOPE_LOW(T, pair) T(__low2float(pair))
#define HIPSCOPE_HIGH(T, pair) T(__high2float(pair))

// Each of these defines a function on numbers, by an expression in floats, and one on pairs.
#define HIPSCOPE_UNARY(T, T2, name, name2, result)                         \
  HIPSCOPE_FUNCTION T name(T first) { float a = first; return T(result); } \
  HIPSCOPE_FUNCTION T2 name2(T2 a) { return T2(name(HIPSCOPE_LOW(T, a)), name(HIPSCOPE_HIGH(T, a))); }
#define HIPSCOPE_BINARY(T, T2, name, name2, result)                                                          \
  HIPSCOPE_FUNCTION T name(T first, T second) { float a = first, b = second; return T(result); }             \
  HIPSCOPE_FUNCTION T2 name2(T2 a, T2 b) {                                                                   \
    return T2(name(HIPSCOPE_LOW(T, a), HIPSCOPE_LOW(T, b)), name(HIPSCOPE_HIGH(T, a), HIPSCOPE_HIGH(T, b))); \
  }
#define HIPSCOPE_TERNARY(T, T2, name, name2, result)                                                                 \
  HIPSCOPE_FUNCTION T name(T first, T second, T third) { float a = first, b = second, c = third; return T(result); } \
  HIPSCOPE_FUNCTION T2 name2(T2 a, T2 b, T2 c) {                                                                     \
    return T2(name(HIPSCOPE_LOW(T, a), HIPSCOPE_LOW(T, b), HIPSCOPE_LOW(T, c)),                                      \
              name(HIPSCOPE_HIGH(T, a), HIPSCOPE_HIGH(T, b), HIPSCOPE_HIGH(T, c)));                                  \
  }
#define HIPSCOPE_MATH(T, T2, name, result) HIPSCOPE_UNARY(T, T2, h##name, h2##name, result)
#define HIPSCOPE_ARITHMETIC_FORMS(T, T2, name, op)                \
  HIPSCOPE_BINARY(T, T2, __h##name, __h##name##2, a op b)         \
  HIPSCOPE_BINARY(T, T2, __h##name##_rn, __h##name##2_rn, a op b) \
  HIPSCOPE_BINARY(T, T2, __h##name##_sat, __h##name##2_sat, fminf(fmaxf(a op b, 0), 1))
#define HIPSCOPE_TEST(T, T2, name, result)                                                                             \
  HIPSCOPE_FUNCTION bool __h##name(T first, T second) { float a = first, b = second; return result; }                  \
  HIPSCOPE_FUNCTION T2 __h##name##2(T2 a, T2 b) { return T2(float(__h##name(a.x, b.x)), float(__h##name(a.y, b.y))); } \
  HIPSCOPE_FUNCTION bool __hb##name##2(T2 a, T2 b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }

// What CUDA has and HIP's own headers lack, in some releases or in all.
#define HIPSCOPE_SHORT_EXTRAS(T, T2)                                                                  \
  HIPSCOPE_BINARY(T, T2, __hmin, __hmin2, fminf(a, b))                                                \
  HIPSCOPE_BINARY(T, T2, __hmax, __hmax2, fmaxf(a, b))                                                \
  HIPSCOPE_TERNARY(T, T2, __hfma_relu, __hfma2_relu, fmax(fma(double(a), double(b), double(c)), 0.0)) \
  HIPSCOPE_MATH(T, T2, tanh, tanhf(a))

// `name` is how conversions spell the type.
#define HIPSCOPE_SHORT_FUNCTIONS(T, T2, name)                                                                     \
  HIPSCOPE_FUNCTION float __low2float(T2 a) { return a.x; }                                                       \
  HIPSCOPE_FUNCTION float __high2float(T2 a) { return a.y; }                                                      \
  HIPSCOPE_ARITHMETIC_FORMS(T, T2, add, +) HIPSCOPE_ARITHMETIC_FORMS(T, T2, sub, -)                               \
  HIPSCOPE_ARITHMETIC_FORMS(T, T2, mul, *) HIPSCOPE_BINARY(T, T2, __hdiv, __h2div, a / b)                         \
  HIPSCOPE_TERNARY(T, T2, __hfma, __hfma2, fma(double(a), double(b), double(c)))                                  \
  HIPSCOPE_TERNARY(T, T2, __hfma_sat, __hfma2_sat, fmin(fmax(fma(double(a), double(b), double(c)), 0.0), 1.0))    \
  HIPSCOPE_UNARY(T, T2, __hneg, __hneg2, -a) HIPSCOPE_UNARY(T, T2, __habs, __habs2, fabsf(a))                     \
  HIPSCOPE_MATH(T, T2, sqrt, sqrtf(a)) HIPSCOPE_MATH(T, T2, rsqrt, 1 / sqrtf(a)) HIPSCOPE_MATH(T, T2, rcp, 1 / a) \
  HIPSCOPE_MATH(T, T2, exp, expf(a)) HIPSCOPE_MATH(T, T2, exp2, exp2f(a)) HIPSCOPE_MATH(T, T2, exp10, exp10f(a))  \
  HIPSCOPE_MATH(T, T2, log, logf(a)) HIPSCOPE_MATH(T, T2, log2, log2f(a)) HIPSCOPE_MATH(T, T2, log10, log10f(a))  \
  HIPSCOPE_MATH(T, T2, sin, sinf(a)) HIPSCOPE_MATH(T, T2, cos, cosf(a))                                           \
  HIPSCOPE_MATH(T, T2, floor, floorf(a)) HIPSCOPE_MATH(T, T2, ceil, ceilf(a))                                     \
  HIPSCOPE_MATH(T, T2, trunc, truncf(a)) HIPSCOPE_MATH(T, T2, rint, rintf(a))                                     \
  HIPSCOPE_TEST(T, T2, eq, a == b) HIPSCOPE_TEST(T, T2, ne, a < b || a > b)                                       \
  HIPSCOPE_TEST(T, T2, lt, a < b) HIPSCOPE_TEST(T, T2, le, a <= b)                                                \
  HIPSCOPE_TEST(T, T2, gt, a > b) HIPSCOPE_TEST(T, T2, ge, a >= b)                                                \
  HIPSCOPE_FUNCTION bool __hisnan(T a) { return isnan(float(a)); }                                                \
  HIPSCOPE_FUNCTION int __hisinf(T a) { return isinf(float(a)) ? (float(a) < 0 ? -1 : 1) : 0; }                   \
  HIPSCOPE_FUNCTION T __float2##name(float a) { return a; }                                                       \
  HIPSCOPE_FUNCTION T __double2##name(double a) { return a; }                                                     \
  HIPSCOPE_FUNCTION float __##name##2float(T a) { return a; }                                                     \
  HIPSCOPE_FUNCTION unsigned short __##name##_as_ushort(T a) { return a.data; }                                   \
  HIPSCOPE_FUNCTION short __##name##_as_short(T a) { return a.data; }                                             \
  HIPSCOPE_FUNCTION T __ushort_as_##name(unsigned short bits) { return T##_raw{bits}; }                           \
  HIPSCOPE_FUNCTION T __short_as_##name(short bits) { return T##_raw{(unsigned short)bits}; }                     \
  HIPSCOPE_FUNCTION T2 __halves2##name##2(T low, T high) { return {low, high}; }                                  \
  HIPSCOPE_FUNCTION T2 __##name##2##name##2(T a) { return {a, a}; }                                               \
  HIPSCOPE_FUNCTION T2 __float22##name##2_rn(float2 a) { return {a.x, a.y}; }                                     \
  HIPSCOPE_FUNCTION float2 __##name##22float2(T2 a) { return make_float2(a.x, a.y); }                             \
  HIPSCOPE_FUNCTION T __low2##name(T2 a) { return a.x; }                                                          \
  HIPSCOPE_FUNCTION T __high2##name(T2 a) { return a.y; }                                                         \
  HIPSCOPE_FUNCTION T2 __low2##name##2(T2 a) { return {a.x, a.x}; }                                               \
  HIPSCOPE_FUNCTION T2 __high2##name##2(T2 a) { return {a.y, a.y}; }                                              \
  HIPSCOPE_FUNCTION T2 __lows2##name##2(T2 a, T2 b) { return {a.x, b.x}; }                                        \
  HIPSCOPE_FUNCTION T2 __highs2##name##2(T2 a, T2 b) { return {a.y, b.y}; }                                       \
  HIPSCOPE_FUNCTION T2 __lowhigh2highlow(T2 a) { return {a.y, a.x}; }

// The conversions that HIP has for `half` only.
#define HIPSCOPE_SHORT_CONVERSIONS(T, T2, name)                                 \
  HIPSCOPE_FUNCTION T __float2##name##_rn(float a) { return T(a); }             \
  HIPSCOPE_FUNCTION T __int2##name##_rn(int a) { return T(double(a)); }         \
  HIPSCOPE_FUNCTION T __uint2##name##_rn(unsigned a) { return T(double(a)); }   \
  HIPSCOPE_FUNCTION int __##name##2int_rn(T a) { return rintf(float(a)); }      \
  HIPSCOPE_FUNCTION int __##name##2int_rz(T a) { return float(a); }             \
  HIPSCOPE_FUNCTION T2 make_##name##2(T low, T high) { return T2(low, high); }  \
  HIPSCOPE_FUNCTION T2 __float2##name##2_rn(float a) { return T2(T(a), T(a)); } \
  HIPSCOPE_FUNCTION T2 __floats2##name##2_rn(float low, float high) { return T2(T(low), T(high)); }

// The host's atomics and shuffles take any type already, and so do CUDA's for these.
#ifdef __HIPCC_RTC__
namespace hipscope {
// Swaps the 32-bit word that has `*address` in it, until no other thread has come between.
template <class T> __device__ T add_by_swapping(T* address, T value) {
  unsigned *word = (unsigned*)((size_t)address & ~size_t(3)), offset = (size_t)address & 3;
  for (unsigned seen = *(volatile unsigned*)word;;) {
    T old;
    __builtin_memcpy((void*)&old, (char*)&seen + offset, sizeof(T));
    T sum = old + value;
    unsigned before = seen, wanted = seen;
    __builtin_memcpy((char*)&wanted + offset, (void*)&sum, sizeof(T));
    if ((seen = atomicCAS(word, before, wanted)) == before) return old;
  }
}
}
#define HIPSCOPE_SHORT_ATOMIC(T) \
  HIPSCOPE_FUNCTION T atomicAdd(T* address, T value) { return hipscope::add_by_swapping(address, value); }
#define HIPSCOPE_SHORT_SHUFFLE(T, name, Lane)                          \
  HIPSCOPE_FUNCTION T name(T value, Lane lane, int width = warpSize) { \
    int bits = 0;                                                      \
    __builtin_memcpy(&bits, (void*)&value, sizeof(T));                 \
    bits = name(bits, lane, width);                                    \
    __builtin_memcpy((void*)&value, &bits, sizeof(T));                 \
    return value;                                                      \
  }
#define HIPSCOPE_SHORT_SHUFFLES(T)                                                      \
  HIPSCOPE_SHORT_SHUFFLE(T, __shfl, int) HIPSCOPE_SHORT_SHUFFLE(T, __shfl_up, unsigned) \
  HIPSCOPE_SHORT_SHUFFLE(T, __shfl_xor, int) HIPSCOPE_SHORT_SHUFFLE(T, __shfl_down, unsigned)
#endif
