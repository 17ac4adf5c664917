// Expected values follow from the formats: bfloat16 has 8 significant bits, and half has 11.
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include "check.h"

template <class T, class T2> __device__ int arithmetic(T2 a, T2 b, T2* shared) {
  CHECK(sizeof(T2) == 4 && alignof(T2) == 4);
  CHECK(__low2float(a) == 1 && __high2float(a) == 2);
  CHECK(__high2float(__hadd2(a, b)) == 6 && __low2float(__hsub2(a, b)) == -2);
  CHECK(__high2float(__hmul2(a, b)) == 8 && __high2float(__h2div(a, b)) == 0.5f);
  CHECK(__high2float(__hfma2(a, b, a)) == 10 && __low2float(__hneg2(a)) == -1);
  CHECK(__low2float(__hmax2(a, b)) == 3 && __high2float(__hmin2(a, b)) == 2);
  CHECK(__low2float(__hfma2_relu(__hneg2(a), b, a)) == 0 && __high2float(h2sqrt(b)) == 2);
  CHECK(__hblt2(a, b) && !__hbeq2(a, b) && __low2float(__lowhigh2highlow(a)) == 2);
  T2 sum = a * b + a;
  sum += b;
  CHECK(__low2float(sum) == 7 && __high2float(sum) == 14);

  T one = __low2float(a), two = __high2float(a);
  CHECK(one < two && __hlt(one, two) && float(-two / one) == -2 && float(__hmax(one, two)) == 2);
  CHECK(float(__hfma(two, two, one)) == 5 && float(hexp2(two)) == 4 && !__hisnan(two));

  T own = T(float(threadIdx.x));
  CHECK(float(__shfl_xor(own, 1)) == (threadIdx.x ^ 1));
  CHECK(__high2float(__shfl_xor(T2(one, own), 2)) == (threadIdx.x ^ 2));

  if (threadIdx.x == 0) shared[0] = shared[1] = a;
  __syncthreads();
  atomicAdd(&shared[0], b);
  atomicAdd((T*)&shared[1] + 1, one);
  __syncthreads();
  CHECK(__high2float(shared[0]) == 18 && __low2float(shared[1]) == 1 && __high2float(shared[1]) == 6);
  return PASSED;
}

__device__ int run(float one) {
  __shared__ __half2 halves[2];
  __shared__ __hip_bfloat162 bfloats[2];
  TRY(arithmetic<__half>(__floats2half2_rn(one, 2), __floats2half2_rn(3, 4), halves));
  TRY(arithmetic<__hip_bfloat16>(__floats2bfloat162_rn(one, 2), __float22bfloat162_rn(make_float2(3, 4)), bfloats));

  CHECK(__bfloat162float(__float2bfloat16(257 * one)) == 256 && __bfloat162float(__float2bfloat16(259 * one)) == 260);
  CHECK(__bfloat16_as_ushort(__float2bfloat16(one)) == 0x3f80 && __bfloat162float(__ushort_as_bfloat16(0xc000)) == -2);
  CHECK(__bfloat1622float2(__bfloat162bfloat162(__nv_bfloat16(one))).y == 1);
  CHECK(__half2float(__float2half(2049 * one)) == 2048 && __half2float(__float2half(2051 * one)) == 2052);
  CHECK(__half_as_ushort(__float2half(0x1p-24f * one)) == 1 && __half_as_ushort(__float2half(65520 * one)) == 0x7c00);
  return PASSED;
}
