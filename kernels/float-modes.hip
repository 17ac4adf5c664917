#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>

enum class Effect { denormal, contraction, reassociation, nan_test, half_rounding, bfloat16_rounding };

// Through memory, so that the compiler cannot cancel the two conversions.
template <class Short> __device__ float rounded(float value, float* place) {
  *reinterpret_cast<Short*>(place) = Short(value);
  __syncthreads();
  return float(*reinterpret_cast<Short*>(place));
}

template <Effect effect> __global__ void compute(const float* as, const float* bs, float* out) {
  float a = as[threadIdx.x], b = bs[threadIdx.x], *result = &out[threadIdx.x];
  if constexpr (effect == Effect::denormal) *result = a * b;
  if constexpr (effect == Effect::contraction) *result = a * a + b;
  if constexpr (effect == Effect::reassociation) *result = (a + b) - a;
  if constexpr (effect == Effect::nan_test) *result = a != a;
  if constexpr (effect == Effect::half_rounding) *result = rounded<__half>(a, result);
  if constexpr (effect == Effect::bfloat16_rounding) *result = rounded<hip_bfloat16>(a, result);
}
