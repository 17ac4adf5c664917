// <hip/hip_fp8.h> and <cuda_fp8.h>. The vendors' headers have only the formats of the target's
// hardware, so the others are converted here in software.

#if defined(__HIP_PLATFORM_NVIDIA__)
#include <cuda_fp8.h>
#elif defined(HIPSCOPE_USES_AMD_HEADERS) && __has_include(<amd_hip_fp8.h>)
#include <amd_hip_fp8.h>
#endif

namespace hipscope {
// The FNUZ formats have no infinity and no negative zero, whose bits are their one NaN.
template <int fraction_bits, bool is_fnuz> struct Fp8Format {
  static constexpr int bias = (1 << (6 - fraction_bits)) - 1 + is_fnuz;
  static constexpr bool has_infinity = fraction_bits == 2 && !is_fnuz;
  static constexpr unsigned largest = is_fnuz ? 0x7f : has_infinity ? 0x7b : 0x7e;

  static __device__ unsigned char encode(float number, bool saturates = true) {
    unsigned sign = __float_as_uint(number) >> 31 << 7, size = narrowed<fraction_bits, bias>(number);
    unsigned nan = is_fnuz ? 0x80 : sign | 0x7f;
    if (number != number) return nan;
    if (size > largest) return saturates ? sign | largest : has_infinity ? sign | 0x7c : nan;
    return is_fnuz && size == 0 ? 0 : sign | size;
  }
  static __device__ float decode(unsigned char bits) {
    unsigned size = bits & 0x7f;
    if (is_fnuz ? bits == 0x80 : size > largest + has_infinity) return __uint_as_float(0x7fc00000);
    float number = size > largest ? __uint_as_float(0x7f800000) : widened<fraction_bits, bias>(size);
    return bits & 0x80 ? -number : number;
  }
};

template <class Format> struct Fp8 {
  unsigned char __x;
  Fp8() = default;
  template <class N, class = decltype(float(N()))> __device__ Fp8(N number) : __x(Format::encode(rounded_to_odd(number))) {}
  __device__ operator float() const { return Format::decode(__x); }
};

template <class Format> struct Fp8x2 {
  unsigned short __x;
  Fp8x2() = default;
  template <class V, class = decltype(V().y)> __device__ Fp8x2(V pair) : __x(Fp8<Format>(pair.x).__x | Fp8<Format>(pair.y).__x << 8) {}
  __device__ operator float2() const { return make_float2(Format::decode(__x), Format::decode(__x >> 8)); }
  __device__ operator __half2() const { return __floats2half2_rn(Format::decode(__x), Format::decode(__x >> 8)); }
};

template <class Format> struct Fp8x4 {
  unsigned __x;
  Fp8x4() = default;
  template <class V> __device__ Fp8x4(V low, V high) : __x(Fp8x2<Format>(low).__x | unsigned(Fp8x2<Format>(high).__x) << 16) {}
  __device__ Fp8x4(float4 all) : Fp8x4(make_float2(all.x, all.y), make_float2(all.z, all.w)) {}
  __device__ operator float4() const {
    return make_float4(Format::decode(__x), Format::decode(__x >> 8), Format::decode(__x >> 16), Format::decode(__x >> 24));
  }
};
}

#define HIPSCOPE_FP8_TYPES(format, ...)                                           \
  typedef hipscope::Fp8<hipscope::Fp8Format<__VA_ARGS__>> __hip_fp8_##format;     \
  typedef hipscope::Fp8x2<hipscope::Fp8Format<__VA_ARGS__>> __hip_fp8x2_##format; \
  typedef hipscope::Fp8x4<hipscope::Fp8Format<__VA_ARGS__>> __hip_fp8x4_##format;
#define HIPSCOPE_FP8_ALIASES(from, to, format)       \
  typedef from##_fp8_##format to##_fp8_##format;     \
  typedef from##_fp8x2_##format to##_fp8x2_##format; \
  typedef from##_fp8x4_##format to##_fp8x4_##format;

#if !ENABLE_FNUZ_HIPRTC
HIPSCOPE_FP8_TYPES(e4m3_fnuz, 3, true) HIPSCOPE_FP8_TYPES(e5m2_fnuz, 2, true)
#endif
#ifdef __HIP_PLATFORM_NVIDIA__
HIPSCOPE_FP8_ALIASES(__nv, __hip, e4m3) HIPSCOPE_FP8_ALIASES(__nv, __hip, e5m2)
#elif !ENABLE_OCP_HIPRTC
HIPSCOPE_FP8_TYPES(e4m3, 3, false) HIPSCOPE_FP8_TYPES(e5m2, 2, false)
#endif

#ifndef _HIP_INCLUDE_HIP_AMD_DETAIL_HIP_FP8_H_
typedef unsigned char __hip_fp8_storage_t;
typedef unsigned short __hip_fp8x2_storage_t;
typedef unsigned __hip_fp8x4_storage_t;
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };
enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };

#define HIPSCOPE_IN_FORMAT(call)                                     \
  (format == __HIP_E4M3        ? hipscope::Fp8Format<3, false>::call \
   : format == __HIP_E5M2      ? hipscope::Fp8Format<2, false>::call \
   : format == __HIP_E4M3_FNUZ ? hipscope::Fp8Format<3, true>::call  \
                               : hipscope::Fp8Format<2, true>::call)
// From `One`, which is first taken as a `Number`, and from `Two` of them.
#define HIPSCOPE_TO_FP8(one, two, One, Two, Number, Pair)                                                                           \
  HIPSCOPE_FUNCTION unsigned char __hip_cvt_##one##_to_fp8(One a, __hip_saturation_t limit, __hip_fp8_interpretation_t format) {    \
    return HIPSCOPE_IN_FORMAT(encode(hipscope::rounded_to_odd(Number(a)), limit));                                                  \
  }                                                                                                                                 \
  HIPSCOPE_FUNCTION unsigned short __hip_cvt_##two##_to_fp8x2(Two a, __hip_saturation_t limit, __hip_fp8_interpretation_t format) { \
    Pair pair(a);                                                                                                                   \
    return __hip_cvt_##one##_to_fp8(Number(pair.x), limit, format) | __hip_cvt_##one##_to_fp8(Number(pair.y), limit, format) << 8;  \
  }
HIPSCOPE_TO_FP8(float, float2, float, float2, float, float2)
HIPSCOPE_TO_FP8(double, double2, double, double2, double, double2)
HIPSCOPE_TO_FP8(halfraw, halfraw2, __half_raw, __half2_raw, __half, __half2)
HIPSCOPE_TO_FP8(bfloat16raw, bfloat16raw2, __hip_bfloat16_raw, __hip_bfloat162_raw, __hip_bfloat16, __hip_bfloat162)

HIPSCOPE_FUNCTION __half_raw __hip_cvt_fp8_to_halfraw(unsigned char bits, __hip_fp8_interpretation_t format) {
  return __float2half(HIPSCOPE_IN_FORMAT(decode(bits)));
}
HIPSCOPE_FUNCTION __half2_raw __hip_cvt_fp8x2_to_halfraw2(unsigned short bits, __hip_fp8_interpretation_t format) {
  return __floats2half2_rn(HIPSCOPE_IN_FORMAT(decode(bits)), HIPSCOPE_IN_FORMAT(decode(bits >> 8)));
}
#endif

#ifndef __HIP_PLATFORM_NVIDIA__
HIPSCOPE_FP8_ALIASES(__hip, __nv, e4m3) HIPSCOPE_FP8_ALIASES(__hip, __nv, e5m2) HIPSCOPE_FP8_ALIASES(__hip, __nv, storage_t)
typedef __hip_saturation_t __nv_saturation_t;
typedef __hip_fp8_interpretation_t __nv_fp8_interpretation_t;
#define __NV_NOSAT __HIP_NOSAT
#define __NV_SATFINITE __HIP_SATFINITE
#define __NV_E4M3 __HIP_E4M3
#define __NV_E5M2 __HIP_E5M2
#define __nv_cvt_float_to_fp8 __hip_cvt_float_to_fp8
#define __nv_cvt_float2_to_fp8x2 __hip_cvt_float2_to_fp8x2
#define __nv_cvt_double_to_fp8 __hip_cvt_double_to_fp8
#define __nv_cvt_double2_to_fp8x2 __hip_cvt_double2_to_fp8x2
#define __nv_cvt_halfraw_to_fp8 __hip_cvt_halfraw_to_fp8
#define __nv_cvt_halfraw2_to_fp8x2 __hip_cvt_halfraw2_to_fp8x2
#define __nv_cvt_bfloat16raw_to_fp8 __hip_cvt_bfloat16raw_to_fp8
#define __nv_cvt_bfloat16raw2_to_fp8x2 __hip_cvt_bfloat16raw2_to_fp8x2
#define __nv_cvt_fp8_to_halfraw __hip_cvt_fp8_to_halfraw
#define __nv_cvt_fp8x2_to_halfraw2 __hip_cvt_fp8x2_to_halfraw2
#endif
