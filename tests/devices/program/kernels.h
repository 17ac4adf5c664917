#ifndef KERNELS_H
#define KERNELS_H
#include <cuda_runtime.h>
#include <string>

#if defined(__CUDACC__) || defined(__HIPCC__) || defined(__HIPCC_RTC__)
#define BOTH __host__ __device__
#else
#define BOTH
#endif

namespace maths {
struct Step {
  int size;
  std::string describe() const { return std::to_string(size); }
  BOTH int apply(int value) const;
};

BOTH inline int Step::apply(int value) const { return value + size; }

template <class T, int Size> __global__ void advance(T* out) {
  out[threadIdx.x] = Step{Size}.apply(SCALE * 2);
}
}
#endif
