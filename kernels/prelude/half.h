// <hip/hip_fp16.h> and <cuda_fp16.h>. hipRTC has HIP's built in.

#if defined(__HIP_PLATFORM_NVIDIA__)
#include <cuda_fp16.h>

#elif defined(__HIPSCOPE_HOST__)
namespace hipscope {
// By hand, because x86 compilers before GCC 12 and Clang 15 have no `_Float16`.
inline unsigned short half_bits(float number) {
  unsigned sign = __float_as_uint(number) >> 16 & 0x8000, size = narrowed<10, 15>(number);
  return sign | (number != number ? 0x7e00 : size < 0x7c00 ? size : 0x7c00);
}
inline float half_value(unsigned bits) {
  unsigned size = bits & 0x7fff;
  size = size < 0x7c00 ? __float_as_uint(widened<10, 15>(size)) : 0x7f800000 | size << 13;
  return __uint_as_float(bits >> 15 << 31 | size);
}
}
HIPSCOPE_SHORT_TYPES(__half, __half2, hipscope::half_bits, hipscope::half_value)
HIPSCOPE_SHORT_FUNCTIONS(__half, __half2, half)
HIPSCOPE_SHORT_CONVERSIONS(__half, __half2, half)
HIPSCOPE_SHORT_EXTRAS(__half, __half2)
typedef __half half;
typedef __half2 half2;

#else
HIPSCOPE_SHORT_EXTRAS(__half, __half2)
HIPSCOPE_SHORT_ATOMIC(__half) HIPSCOPE_SHORT_ATOMIC(__half2)
#endif
