template <class T> __global__ void narrow(const float* in, T one, T* out) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = T(in[i] * float(one));
}
