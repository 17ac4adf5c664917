// Expected values are from the tables of the OCP 8-bit floating point specification, and for FNUZ
// from HIP's guide to low-precision types.
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_fp8.h>
#include "check.h"

template <class T, class T2, class T4> __device__ int format(float one, unsigned bits_of_one, float largest, float least) {
  CHECK(sizeof(T) == 1 && sizeof(T2) == 2 && sizeof(T4) == 4);
  CHECK(T(one).__x == bits_of_one && T(-one).__x == (bits_of_one | 0x80));
  CHECK(float(T(1e6f * one)) == largest && float(T(-1e6f * one)) == -largest);
  CHECK(T(least * one).__x == 1 && T(least / 2 * one).__x == 0 && T(least * 1.5f * one).__x == 2);
  for (unsigned bits = 1; bits < 0x7c; bits++) {
    T number;
    number.__x = bits;
    CHECK(T(float(number) * one).__x == bits);
  }
  float2 two = float2(T2(make_float2(one, -3)));
  float4 four = float4(T4(make_float4(one, 2, 3, 0.5f)));
  CHECK(two.x == 1 && two.y == -3 && four.x == 1 && four.y == 2 && four.z == 3 && four.w == 0.5f);
  return PASSED;
}

__device__ int run(float one) {
  TRY(format<__hip_fp8_e4m3, __hip_fp8x2_e4m3, __hip_fp8x4_e4m3>(one, 0x38, 448, 0x1p-9f));
  TRY(format<__nv_fp8_e5m2, __nv_fp8x2_e5m2, __nv_fp8x4_e5m2>(one, 0x3c, 57344, 0x1p-16f));
  TRY(format<__hip_fp8_e4m3_fnuz, __hip_fp8x2_e4m3_fnuz, __hip_fp8x4_e4m3_fnuz>(one, 0x40, 240, 0x1p-10f));
  TRY(format<__hip_fp8_e5m2_fnuz, __hip_fp8x2_e5m2_fnuz, __hip_fp8x4_e5m2_fnuz>(one, 0x40, 57344, 0x1p-17f));
  // For -0, AMD's own header shifts by more than 64 bits, which C++ leaves undefined.
#ifndef _HIP_INCLUDE_HIP_AMD_DETAIL_HIP_FP8_H_
  CHECK(__hip_fp8_e4m3_fnuz(-0.0f * one).__x == 0);
  CHECK(__hip_fp8_e4m3(-0.0f * one).__x == 0x80);
#endif
  CHECK(float(__hip_fp8_e4m3(17 * one)) == 16 && float(__hip_fp8_e4m3(19 * one)) == 20);

  // AMD's own functions take only the formats of the hardware.
#ifdef __gfx942__
  CHECK(__hip_cvt_float_to_fp8(1e6f * one, __HIP_SATFINITE, __HIP_E4M3_FNUZ) == 0x7f);
#else
  CHECK(__hip_cvt_float_to_fp8(1e6f * one, __HIP_NOSAT, __HIP_E5M2) == 0x7c);
  CHECK(__nv_cvt_float2_to_fp8x2(make_float2(one, 1e6f), __NV_SATFINITE, __NV_E4M3) == 0x7e38);
  CHECK(__half2float(__half(__hip_cvt_fp8_to_halfraw(0x38 * one, __HIP_E4M3))) == 1);
#endif
  return PASSED;
}
