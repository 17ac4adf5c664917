// Device maths that the C library lacks, bit tricks, and the 16-bit floats.

namespace hipscope {
template <class To, class From> To bits_as(From from) {
  To to;
  __builtin_memcpy((void*)&to, &from, sizeof to);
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
