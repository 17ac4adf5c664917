// Each element is written by one thread and read by another, with a barrier between, so shared
// memory that wraps around or overlaps the static array gives wrong values.
template <int Static> __global__ void reverse_through_shared(const float* in, float* out, int n) {
  extern __shared__ float dynamic[];
  volatile float* fixed = nullptr;
  if constexpr (Static > 0) {
    __shared__ float array[Static];
    fixed = array;
  }

  for (int i = threadIdx.x; i < Static; i += blockDim.x) fixed[i] = 1;
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) dynamic[i] = in[i];
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    float one = 1;
    if constexpr (Static > 0) one = fixed[i % Static];
    out[i] = dynamic[n - 1 - i] + one;
  }
}
