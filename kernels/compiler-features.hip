// Compiled once for each feature, with nothing from hipscope's prelude. Each gives 42.
#define feature_uint8_t 1
#define feature_int32_t 2
#define feature_uint64_t 3
#define feature_int128 4
#define feature_half 5
#define feature_hip_bfloat16 6
#define feature___hip_bfloat16 7
#define feature_vector_arithmetic 8
#define feature_shfl 9
#define feature_shfl_sync 10
#define feature_syncwarp 11
#define feature_unsafeAtomicAdd 12
#define feature_cooperative_groups 13
#define feature_assert 14
#define feature_hip_runtime_h 15
#define feature_hip_fp16_h 16
#define feature_cstdint 17
#define feature_type_traits 18
#define NUMBER_OF(name) feature_##name
#define EXPANDED(name) NUMBER_OF(name)
#define WANTED EXPANDED(FEATURE)

#if WANTED == feature_hip_runtime_h
#include <hip/hip_runtime.h>
#elif WANTED == feature_hip_fp16_h
#include <hip/hip_fp16.h>
#elif WANTED == feature_cstdint
#include <cstdint>
#elif WANTED == feature_type_traits
#include <type_traits>
#endif

__global__ void use_feature(int* out, float* cell, int six) {
#if WANTED == feature_uint8_t
  *out = uint8_t(256 + 7 * six);
#elif WANTED == feature_int32_t
  *out = int32_t(-7) * -six;
#elif WANTED == feature_uint64_t
  *out = uint64_t(7 * six) << 40 >> 40;
#elif WANTED == feature_int128
  *out = __int128(7 * six) << 100 >> 100;
#elif WANTED == feature_half || WANTED == feature_hip_fp16_h
  *out = __half2float(__hmul(__float2half(7), __float2half(six)));
#elif WANTED == feature_hip_bfloat16
  *out = float(hip_bfloat16(7.0f * six));
#elif WANTED == feature___hip_bfloat16
  *out = __bfloat162float(__hip_bfloat16(__float2bfloat16(7.0f * six)));
#elif WANTED == feature_vector_arithmetic
  *out = (make_int2(1, 7) * make_int2(2, six)).y;
#elif WANTED == feature_shfl
  *out = __shfl(7 * six, 0);
#elif WANTED == feature_shfl_sync
  *out = __shfl_sync(1ull, 7 * six, 0);
#elif WANTED == feature_syncwarp
  __syncwarp();
  *out = 7 * six;
#elif WANTED == feature_unsafeAtomicAdd
  *out = unsafeAtomicAdd(cell, 1.0f) * six;
#elif WANTED == feature_cooperative_groups
  *out = cooperative_groups::this_thread_block().size() * 7 * six;
#elif WANTED == feature_assert
  assert(sizeof(int) == 4);
  *out = 7 * six;
#elif WANTED == feature_cstdint
  *out = std::uint64_t(7) * six;
#elif WANTED == feature_type_traits
  *out = std::is_floating_point<float>::value * 7 * six;
#elif WANTED == feature_hip_runtime_h
  *out = 7 * six;
#endif
}
