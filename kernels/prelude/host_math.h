// Device maths that the C library lacks, bit tricks, and the 16-bit floats.

namespace hipscope {
template <class To, class From> To bits_as(From from) {
  To to;
  memcpy((void*)&to, &from, sizeof to);
  return to;
}
}

template <class A, class B> constexpr auto min(A a, B b) -> decltype(a + b) { return b < a || a != a ? b : a; }
template <class A, class B> constexpr auto max(A a, B b) -> decltype(a + b) { return b > a || a != a ? b : a; }

inline float rsqrtf(float x) { return 1 / sqrt(double(x)); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __fdividef(float a, float b) { return a / b; }
inline float fdividef(float a, float b) { return a / b; }
#define sinpi(x) sin(M_PI * (x))
#define cospi(x) cos(M_PI * (x))
#define sinpif(x) float(sinpi(x))
#define cospif(x) float(cospi(x))
#define rcbrt(x) (1 / cbrt(x))
#define rcbrtf(x) (1 / cbrtf(x))
#define rhypot(x, y) (1 / hypot(x, y))
#define rhypotf(x, y) (1 / hypotf(x, y))
#define norm3df(x, y, z) hypotf(hypotf(x, y), z)
#define norm4df(x, y, z, w) hypotf(hypotf(x, y), hypotf(z, w))
#define rnorm3df(x, y, z) (1 / norm3df(x, y, z))
#define normcdf(x) (erfc(-M_SQRT1_2 * (x)) / 2)
#define normcdff(x) float(normcdf(x))
#define umin min<unsigned, unsigned>
#define umax max<unsigned, unsigned>
#define llmin min<long long, long long>
#define llmax max<long long, long long>
#define ullmin min<unsigned long long, unsigned long long>
#define ullmax max<unsigned long long, unsigned long long>
// Macros, because glibc declares these names for itself.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __sincosf sincosf

#define HIPSCOPE_ROUNDED(prefix, T)                                \
  inline T prefix##add_rn(T a, T b) { return a + b; }              \
  inline T prefix##sub_rn(T a, T b) { return a - b; }              \
  inline T prefix##mul_rn(T a, T b) { return a * b; }              \
  inline T prefix##div_rn(T a, T b) { return a / b; }              \
  inline T prefix##rcp_rn(T a) { return 1 / a; }                   \
  inline T prefix##sqrt_rn(T a) { return sqrt(a); }
HIPSCOPE_ROUNDED(__f, float) HIPSCOPE_ROUNDED(__d, double)
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }

// A GPU saturates where C++ leaves the result undefined, and turns NaN into zero.
#define HIPSCOPE_TO_INTEGER_BY(name, T, least, most, rounding)                                  \
  inline T name(double x) {                                                                     \
    return x != x ? 0 : x <= double(least) ? least : x >= double(most) ? most : (T)rounding(x); \
  }
#define HIPSCOPE_TO_INTEGER(name, ...)                                                                          \
  HIPSCOPE_TO_INTEGER_BY(name##_rn, __VA_ARGS__, nearbyint) HIPSCOPE_TO_INTEGER_BY(name##_rz, __VA_ARGS__, trunc) \
  HIPSCOPE_TO_INTEGER_BY(name##_rd, __VA_ARGS__, floor) HIPSCOPE_TO_INTEGER_BY(name##_ru, __VA_ARGS__, ceil)
HIPSCOPE_TO_INTEGER(__float2int, int, INT_MIN, INT_MAX) HIPSCOPE_TO_INTEGER(__double2int, int, INT_MIN, INT_MAX)
HIPSCOPE_TO_INTEGER(__float2uint, unsigned, 0, UINT_MAX) HIPSCOPE_TO_INTEGER(__double2uint, unsigned, 0, UINT_MAX)
HIPSCOPE_TO_INTEGER(__float2ll, long long, LLONG_MIN, LLONG_MAX) HIPSCOPE_TO_INTEGER(__double2ll, long long, LLONG_MIN, LLONG_MAX)
inline float __double2float_rn(double x) { return x; }
inline double __int2double_rn(int x) { return x; }
inline double __uint2double_rn(unsigned x) { return x; }
inline float __ll2float_rn(long long x) { return x; }
inline double __ll2double_rn(long long x) { return x; }
inline float __int2float_rn(int x) { return x; }
inline float __uint2float_rn(unsigned x) { return x; }

inline int __float_as_int(float x) { return hipscope::bits_as<int>(x); }
inline unsigned __float_as_uint(float x) { return hipscope::bits_as<unsigned>(x); }
inline float __int_as_float(int x) { return hipscope::bits_as<float>(x); }
inline float __uint_as_float(unsigned x) { return hipscope::bits_as<float>(x); }
inline long long __double_as_longlong(double x) { return hipscope::bits_as<long long>(x); }
inline double __longlong_as_double(long long x) { return hipscope::bits_as<double>(x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(unsigned high, unsigned low) { return __longlong_as_double(uint64_t(high) << 32 | low); }

inline unsigned __popc(unsigned x) { return __builtin_popcount(x); }
inline unsigned __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(unsigned long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __ffs(unsigned x) { return __builtin_ffs(x); }
inline unsigned __ffsll(unsigned long long x) { return __builtin_ffsll(x); }
inline unsigned long long __brevll(unsigned long long x) {
  unsigned long long reversed = 0;
  for (int bit = 0; bit < 64; bit++) reversed |= (x >> bit & 1) << (63 - bit);
  return reversed;
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }
inline int __mulhi(int a, int b) { return int64_t(a) * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mul24(unsigned a, unsigned b) { return int64_t(int(a << 8) >> 8) * (int(b << 8) >> 8); }
inline int __hadd(int a, int b) { return (int64_t(a) + b) >> 1; }
inline unsigned __sad(int a, int b, unsigned sum) { return sum + llabs(int64_t(a) - b); }
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + llabs(int64_t(a) - b); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) { return (uint64_t(high) << 32 | low) << (by & 31) >> 32; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) { return (uint64_t(high) << 32 | low) >> (by & 31); }
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned picks) {
  unsigned picked = 0;
  for (int byte = 0; byte < 4; byte++) picked |= ((uint64_t(high) << 32 | low) >> 8 * (picks >> 4 * byte & 7) & 0xff) << 8 * byte;
  return picked;
}
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (unsigned __int128)a * b >> 64; }

// Arithmetic goes through float, which has the spare bits for each result to be rounded as if once.
#define HIPSCOPE_SHORT_FLOAT_OPERATOR(T, op)                           \
  friend T operator op(T a, T b) { return T(float(a) op float(b)); }   \
  T& operator op##=(T other) { return *this = *this op other; }
#define HIPSCOPE_SHORT_FLOAT(T)                                                   \
  T() = default;                                                                  \
  friend T operator-(T a) { return T(-float(a)); }                                \
  HIPSCOPE_SHORT_FLOAT_OPERATOR(T, +) HIPSCOPE_SHORT_FLOAT_OPERATOR(T, -)         \
  HIPSCOPE_SHORT_FLOAT_OPERATOR(T, *) HIPSCOPE_SHORT_FLOAT_OPERATOR(T, /)

#ifdef HIPSCOPE_HALF
namespace hipscope {
// By hand, because x86 compilers before GCC 12 and Clang 15 have no `_Float16`. Ties go to even.
inline uint16_t half_bits(double number) {
  uint64_t bits = bits_as<uint64_t>(number), sign = bits >> 48 & 0x8000, fraction = bits << 12 >> 12;
  int exponent = int(bits >> 52 & 0x7ff) - 1008;
  if (exponent >= 31) return sign | 0x7c00 | (exponent == 1039 && fraction ? 0x200 : 0);
  if (exponent < -10) return sign;
  int dropped = exponent > 0 ? 42 : 43 - exponent;
  fraction |= 1ull << 52;
  fraction += (1ull << (dropped - 1)) - 1 + (fraction >> dropped & 1);
  return sign | ((exponent > 0 ? (exponent - 1) << 10 : 0) + (fraction >> dropped));
}

inline float half_value(unsigned bits) {
  unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
  unsigned size = exponent ? (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13 : __float_as_uint(fraction * 0x1p-24f);
  return __uint_as_float(bits >> 15 << 31 | size);
}
}

struct __half {
  uint16_t data;
  template <class N, class = decltype(double(N()))> __half(N number) : data(hipscope::half_bits(double(number))) {}
  operator float() const { return hipscope::half_value(data); }
  HIPSCOPE_SHORT_FLOAT(__half)
};
struct alignas(4) __half2 { __half x, y; };
typedef __half half;
typedef __half2 half2;

inline __half __float2half(float x) { return x; }
inline __half __float2half_rn(float x) { return x; }
inline __half __int2half_rn(int x) { return x; }
inline float __half2float(__half x) { return x; }
inline unsigned short __half_as_ushort(__half x) { return hipscope::bits_as<unsigned short>(x); }
inline __half __ushort_as_half(unsigned short x) { return hipscope::bits_as<__half>(x); }
inline __half __hfma(__half a, __half b, __half c) { return fma(double(a), double(b), double(c)); }
inline __half __hneg(__half x) { return -x; }
inline __half __habs(__half x) { return fabsf(x); }
inline __half __hmin(__half a, __half b) { return fminf(a, b); }
inline __half __hmax(__half a, __half b) { return fmaxf(a, b); }
inline __half hsqrt(__half x) { return sqrtf(x); }
inline __half hexp(__half x) { return expf(x); }
inline __half hlog(__half x) { return logf(x); }
inline bool __hisnan(__half x) { return isnan(float(x)); }
#define HIPSCOPE_HALF_TEST(name, op) inline bool name(__half a, __half b) { return float(a) op float(b); }
HIPSCOPE_HALF_TEST(__heq, ==) HIPSCOPE_HALF_TEST(__hlt, <) HIPSCOPE_HALF_TEST(__hle, <=)
HIPSCOPE_HALF_TEST(__hgt, >) HIPSCOPE_HALF_TEST(__hge, >=)
#define HIPSCOPE_HALF_ARITHMETIC(name, op)                                         \
  inline __half name(__half a, __half b) { return a op b; }                        \
  inline __half2 name##2(__half2 a, __half2 b) { return {a.x op b.x, a.y op b.y}; } \
  inline __half2 operator op(__half2 a, __half2 b) { return name##2(a, b); }
HIPSCOPE_HALF_ARITHMETIC(__hadd, +) HIPSCOPE_HALF_ARITHMETIC(__hsub, -)
HIPSCOPE_HALF_ARITHMETIC(__hmul, *) HIPSCOPE_HALF_ARITHMETIC(__hdiv, /)
inline __half2 __hfma2(__half2 a, __half2 b, __half2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }
inline __half2 __halves2half2(__half low, __half high) { return {low, high}; }
inline __half2 __floats2half2_rn(float low, float high) { return {low, high}; }
inline __half2 __float2half2_rn(float x) { return {x, x}; }
inline __half2 __float22half2_rn(float2 v) { return {v.x, v.y}; }
inline float2 __half22float2(__half2 v) { return {v.x, v.y}; }
inline __half __low2half(__half2 v) { return v.x; }
inline __half __high2half(__half2 v) { return v.y; }
inline float __low2float(__half2 v) { return v.x; }
inline float __high2float(__half2 v) { return v.y; }
#endif

#ifdef HIPSCOPE_BFLOAT16
struct hip_bfloat16 {
  uint16_t data;
  hip_bfloat16(float number) {
    unsigned bits = __float_as_uint(number);
    data = number != number ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  operator float() const { return __uint_as_float(unsigned(data) << 16); }
  HIPSCOPE_SHORT_FLOAT(hip_bfloat16)
};
typedef hip_bfloat16 __hip_bfloat16;
inline hip_bfloat16 __float2bfloat16(float x) { return x; }
inline float __bfloat162float(hip_bfloat16 x) { return x; }
#endif
