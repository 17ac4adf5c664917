// <limits>, for the run-time compilers. It is in `std` itself, where a kernel can specialize it.

namespace hipscope {
template <class T> struct IntegerLimits {
  static constexpr bool is_specialized = true, is_integer = true, is_exact = true, is_iec559 = false;
  static constexpr bool is_signed = T(-1) < T(1), has_infinity = false, has_quiet_NaN = false;
  static constexpr int radix = 2, digits = T(2) == T(1) ? 1 : 8 * sizeof(T) - is_signed, digits10 = digits * 643 / 2136;
  static __device__ constexpr T max() { return T(~0ull >> (64 - digits)); }
  static __device__ constexpr T min() { return is_signed ? T(~(~0ull >> (64 - digits))) : T(0); }
  static __device__ constexpr T lowest() { return min(); }
  static __device__ constexpr T epsilon() { return 0; }
  static __device__ constexpr T denorm_min() { return 0; }
  static __device__ constexpr T infinity() { return 0; }
  static __device__ constexpr T quiet_NaN() { return 0; }
};
}

namespace std {
template <class T> struct numeric_limits { static constexpr bool is_specialized = false; };
template <class T> struct numeric_limits<const T> : numeric_limits<T> {};

#define HIPSCOPE_INTEGER_LIMITS(T) template <> struct numeric_limits<T> : hipscope::IntegerLimits<T> {};
#define HIPSCOPE_BOTH_LIMITS(T) HIPSCOPE_INTEGER_LIMITS(signed T) HIPSCOPE_INTEGER_LIMITS(unsigned T)
HIPSCOPE_INTEGER_LIMITS(bool) HIPSCOPE_INTEGER_LIMITS(char) HIPSCOPE_BOTH_LIMITS(char) HIPSCOPE_BOTH_LIMITS(short)
HIPSCOPE_BOTH_LIMITS(int) HIPSCOPE_BOTH_LIMITS(long) HIPSCOPE_BOTH_LIMITS(long long)

#define HIPSCOPE_FLOAT_LIMITS(T, PREFIX, bits, exponent)                                                 \
  template <> struct numeric_limits<T> {                                                                 \
    static constexpr bool is_specialized = true, is_integer = false, is_exact = false, is_iec559 = true; \
    static constexpr bool is_signed = true, has_infinity = true, has_quiet_NaN = true;                   \
    static constexpr int radix = 2, digits = bits, digits10 = (bits - 1) * 643 / 2136;                   \
    static constexpr int max_exponent = exponent, min_exponent = 3 - exponent;                           \
    static __device__ constexpr T max() { return PREFIX##_MAX; }                                         \
    static __device__ constexpr T min() { return PREFIX##_MIN; }                                         \
    static __device__ constexpr T lowest() { return -PREFIX##_MAX; }                                     \
    static __device__ constexpr T epsilon() { return PREFIX##_EPSILON; }                                 \
    static __device__ constexpr T denorm_min() { return PREFIX##_MIN * PREFIX##_EPSILON; }               \
    static __device__ constexpr T infinity() { return __builtin_bit_cast(float, 0x7f800000); }       \
    static __device__ constexpr T quiet_NaN() { return __builtin_bit_cast(float, 0x7fc00000); }          \
  };
HIPSCOPE_FLOAT_LIMITS(float, FLT, 24, 128) HIPSCOPE_FLOAT_LIMITS(double, DBL, 53, 1024)
}
