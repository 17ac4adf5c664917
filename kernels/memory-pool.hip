__global__ void increment(unsigned* words, unsigned count) {
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) words[i]++;
}

// Keeps its stream busy until the CPU opens the gate. It gives up after a second or so.
__global__ void hold(const volatile unsigned* gate) {
  for (unsigned poll = 0; poll < 1 << 20 && !*gate; poll++) {}
}
