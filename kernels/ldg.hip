template <class T> __global__ void copy_through_ldg(const T* in, T* out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 16 && y < 16) out[y * 16 + x] = __ldg(&in[y * 16 + x]);
}
