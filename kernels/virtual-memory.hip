// Each thread has one word, and the words are spread evenly over a range. That reaches every part
// of a range at little cost, however large the unit of mapping is.
__device__ unsigned long long place(unsigned long long words) { return words / blockDim.x * threadIdx.x; }

__global__ void mark(unsigned* range, unsigned long long words, unsigned first) {
  range[place(words)] = first + threadIdx.x;
}

__global__ void collect(const unsigned* range, unsigned long long words, unsigned* marks) {
  marks[threadIdx.x] = range[place(words)];
}
