// <hip/hip_bf16.h> and <cuda_bf16.h>.

#ifdef __HIP_PLATFORM_NVIDIA__
#include <cuda_bf16.h>
typedef __nv_bfloat16 __hip_bfloat16;
typedef __nv_bfloat16_raw __hip_bfloat16_raw;
typedef __nv_bfloat162 __hip_bfloat162;
typedef __nv_bfloat162_raw __hip_bfloat162_raw;

#else
#if defined(HIPSCOPE_USES_AMD_HEADERS) && __has_include(<amd_hip_bf16.h>)
#include <amd_hip_bf16.h>
#endif
#ifndef _HIP_INCLUDE_HIP_AMD_DETAIL_HIP_BF16_H_
namespace hipscope {
HIPSCOPE_FUNCTION unsigned short bfloat16_bits(float number) {
  unsigned bits = __float_as_uint(number);
  return number != number ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
HIPSCOPE_FUNCTION float bfloat16_value(unsigned bits) { return __uint_as_float(bits << 16); }
}
HIPSCOPE_SHORT_TYPES(__hip_bfloat16, __hip_bfloat162, hipscope::bfloat16_bits, hipscope::bfloat16_value)
HIPSCOPE_SHORT_FUNCTIONS(__hip_bfloat16, __hip_bfloat162, bfloat16)
#endif
HIPSCOPE_SHORT_CONVERSIONS(__hip_bfloat16, __hip_bfloat162, bfloat16)
HIPSCOPE_SHORT_EXTRAS(__hip_bfloat16, __hip_bfloat162)
#ifdef __HIPCC_RTC__
HIPSCOPE_SHORT_ATOMIC(__hip_bfloat16) HIPSCOPE_SHORT_ATOMIC(__hip_bfloat162)
HIPSCOPE_SHORT_SHUFFLES(__hip_bfloat16) HIPSCOPE_SHORT_SHUFFLES(__hip_bfloat162)
#endif
typedef __hip_bfloat16 __nv_bfloat16, nv_bfloat16;
typedef __hip_bfloat16_raw __nv_bfloat16_raw;
typedef __hip_bfloat162 __nv_bfloat162, nv_bfloat162;
typedef __hip_bfloat162_raw __nv_bfloat162_raw;
#endif

// HIP's older type, which is how a scenario's `bfloat16` is spelled. hipRTC has one of its own,
// which is kept for a kernel that names it.
#if !defined(__HIPCC_RTC__) || !defined(HIPSCOPE_OLD_BFLOAT16)
#define hip_bfloat16 __hip_bfloat16
#endif
