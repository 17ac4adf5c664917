constexpr unsigned LOADS_PER_ROUND = 16, MOST_ROUNDS = 256, WORDS = 64 * 64 + MOST_ROUNDS + 64 * LOADS_PER_ROUND;

// Neighbouring lanes read words that are `stride` apart. Lanes that meet in one bank take turns.
__global__ void read_strided(unsigned* sums, unsigned stride, unsigned rounds) {
  __shared__ unsigned words[WORDS];
  for (unsigned word = threadIdx.x; word < WORDS; word += blockDim.x) words[word] = word;
  __syncthreads();
  unsigned first = threadIdx.x % 64 * stride, sum = 0;
#pragma unroll 1
  for (unsigned round = 0; round < rounds; ++round) {
#pragma unroll
    for (unsigned load = 0; load < LOADS_PER_ROUND; ++load) sum += words[first + round + 64 * load];
  }
  sums[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}
