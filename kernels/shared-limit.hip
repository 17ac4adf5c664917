// Fills `bytes` of dynamic shared memory, and has other threads copy them out.
template <int Static> __global__ void fill_shared(unsigned* out, unsigned bytes) {
  extern __shared__ unsigned words[];
  unsigned whole = bytes / 4, factor = 0x9e3779b1u;
  if constexpr (Static > 0) {
    __shared__ unsigned char array[Static];
    volatile unsigned char* fixed = array;
    fixed[threadIdx.x % Static] = 0;
    __syncthreads();
    factor += fixed[0];
  }

  for (unsigned i = threadIdx.x; i < whole; i += blockDim.x) words[i] = (i + 1) * factor;
  unsigned char* tail = reinterpret_cast<unsigned char*>(words + whole);
  if (threadIdx.x < bytes % 4) tail[threadIdx.x] = (whole + 1) * factor >> 8 * threadIdx.x;
  __syncthreads();

  unsigned other = blockDim.x - 1 - threadIdx.x;
  for (unsigned i = other; i < whole; i += blockDim.x) out[i] = words[i];
  if (other < bytes % 4) reinterpret_cast<unsigned char*>(out + whole)[other] = tail[other];
}
