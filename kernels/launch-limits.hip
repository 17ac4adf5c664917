// The very last thread writes down how many there were.
__device__ void count_threads(unsigned long long* count) {
  bool is_last = threadIdx.x + 1 == blockDim.x && threadIdx.y + 1 == blockDim.y && threadIdx.z + 1 == blockDim.z &&
                 blockIdx.x + 1 == gridDim.x && blockIdx.y + 1 == gridDim.y && blockIdx.z + 1 == gridDim.z;
  if (is_last) *count = 1ull * blockDim.x * blockDim.y * blockDim.z * gridDim.x * gridDim.y * gridDim.z;
}

__global__ void unbounded(unsigned long long* count) { count_threads(count); }

__global__ void __launch_bounds__(256) bounded(unsigned long long* count) { count_threads(count); }
