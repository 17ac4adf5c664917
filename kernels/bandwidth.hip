// Writes and verifies a pattern on the GPU, where that takes a fraction of the time that the CPU would need.

constexpr unsigned READS_PER_THREAD = 4;

// Every word differs from its neighbours. Patterns add up: those of 1 and 2 give that of 3.
__device__ inline uint4 pattern(unsigned i, unsigned factor) {
  return make_uint4(4 * i * factor, (4 * i + 1) * factor, (4 * i + 2) * factor, (4 * i + 3) * factor);
}

__global__ void write_pattern(uint4* data, unsigned factor) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] = pattern(i, factor);
}

// Counts the threads that read something else. Each block also signs `seen` with a word that it read,
// so that a launch which did nothing cannot pass.
__global__ void read_pattern(const uint4* __restrict__ data, unsigned factor, unsigned* seen, unsigned* wrong) {
  unsigned first = blockIdx.x * blockDim.x * READS_PER_THREAD + threadIdx.x, difference = 0;
  uint4 read[READS_PER_THREAD];
#pragma unroll
  for (unsigned k = 0; k < READS_PER_THREAD; ++k) read[k] = data[first + k * blockDim.x];
#pragma unroll
  for (unsigned k = 0; k < READS_PER_THREAD; ++k) {
    uint4 got = read[k], wanted = pattern(first + k * blockDim.x, factor);
    difference |= (got.x ^ wanted.x) | (got.y ^ wanted.y) | (got.z ^ wanted.z) | (got.w ^ wanted.w);
  }
  if (difference != 0) atomicAdd(wrong, 1u);
  if (threadIdx.x == 0) seen[blockIdx.x] = read[0].y;
}

__global__ void triad(uint4* __restrict__ a, const uint4* __restrict__ b, const uint4* __restrict__ c, unsigned factor) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  uint4 x = b[i], y = c[i];
  a[i] = make_uint4(x.x + factor * y.x, x.y + factor * y.y, x.z + factor * y.z, x.w + factor * y.w);
}
