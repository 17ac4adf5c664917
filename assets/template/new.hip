#include <hip/hip_runtime.h>

template <class T> __global__ void scale_and_add(int count, T a, const T* x, T* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = a * x[i] + y[i];
}
