// A little of everything that kernels commonly use. Each assertion must hold on every back end.
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <hip/hip_bfloat16.h>
#include <cassert>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <nested/seven.h>
#include "six.h"

namespace helpers {
template <class T> __device__ __forceinline__ T twice(T x) { return x + x; }
__device__ __noinline__ uint64_t widen(uint8_t x) { return uint64_t(x) << 40; }
struct __align__(8) Pair { int32_t a, b; };
}

extern "C" __global__ void __launch_bounds__(64) k(int* __restrict__ out) {
  static __shared__ helpers::Pair pair;
  __shared__ float least;
  const uint32_t lane = threadIdx.x;
  const float one = six - 5;

  if (lane == 0) pair = {0, INT_MAX}, least = FLT_MAX;
  __syncthreads();
  atomicAdd(&pair.a, lane);
  atomicMin(&pair.b, int(lane) + 5);
  atomicMin(&least, one + lane);
  assert(__syncthreads_count(lane % 2) == 2 && __syncthreads_or(lane == 3) && !__syncthreads_and(lane));
  assert(pair.a == 6 && pair.b == 5 && least == 1);

  assert(__shfl_xor_sync(0xfull, lane, 1) == (lane ^ 1) && __ballot_sync(0xfull, lane & 1) == 0xa);
  assert(__shfl(one * lane, 2) == 2 && __all(lane < 4) && !__any(lane > 3) && __activemask() == 0xf);
  __syncwarp();

  assert(fabsf(expf(one) - 2.7182818f) < 1e-5f && std::sqrt(4.0 * one) == 2 && fabsf(rsqrtf(4 * one) - 0.5f) < 1e-6f);
  assert(fabsf(__expf(one - 1) - 1) < 1e-5f && fmaxf(one, -INFINITY) == 1 && max(six, 2) == 6 && isnan(NAN * one));
  assert(__popc(six) == 2 && __clz(six) == 29 && __ffs(six) == 2 && __brev(six) == 0x60000000u && __float_as_int(one) == 0x3f800000);

  float4 vector = helpers::twice(make_float4(one, 2, 3, 4)) * 0.5f;
  __half2 halves = __hadd2(__floats2half2_rn(one, 2), __float2half2_rn(one));
  assert(vector.w == 4 && __high2float(halves) == 3 && __half2float(__float2half(one) * __float2half(2.5f)) == 2.5f);
  assert(float(hip_bfloat16(one + 0.001f)) == 1 && helpers::widen(six) >> 40 == 6);

#pragma unroll
  for (int step = 0; step < 1; step++) out[lane] = six + 1;
  __threadfence();
  printf("thread %u is done\n", lane);
}
