constexpr int CHAINS = 8, STEPS_PER_ROUND = 31;

template <class T> __device__ T square_and_add(T x, T addend) { return x * x + addend; }
#if PAIRS
template <> __device__ half2 square_and_add(half2 x, half2 addend) { return __hfma2(x, x, addend); }
#endif

// Independent chains of x = x × x − 1, which takes 0 to −1 and back. Every type gives that exactly,
// and no compiler can shorten it.
template <class T> __global__ void multiply_add(const T* seeds, T* out, int rounds) {
  T x[CHAINS], minus_one = seeds[1];
#pragma unroll
  for (int chain = 0; chain < CHAINS; ++chain) x[chain] = seeds[threadIdx.x % 2 + chain];
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int step = 0; step < STEPS_PER_ROUND * CHAINS; ++step)
      x[step % CHAINS] = square_and_add(x[step % CHAINS], minus_one);
  }
  T sum = x[0];
#pragma unroll
  for (int chain = 1; chain < CHAINS; ++chain) sum = square_and_add(x[chain], sum);
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}
