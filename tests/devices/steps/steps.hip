__global__ void add(int* values, int amount, unsigned count) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] += amount;
}

template <class T> __global__ void scan_round(const T* from, T* to, int distance, size_t count) {
  size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) to[i] = from[i] + (i >= distance ? from[i - distance] : T(0));
}

namespace tables {
__constant__ float weights[4];
}
__device__ int calls;

struct View {
  char tag;
  const float* in;
  float2 scale;
  float* out;
};

__global__ void weigh(View view, double offset, bool negate, const int* optional) {
  int i = threadIdx.x;
  float value = view.in[i] * tables::weights[i % 4] * view.scale.y + view.tag + offset;
  view.out[i] = negate && !optional ? -value : value;
  atomicAdd(&calls, 1);
}

__global__ void spin(volatile int* flag) {
  while (!*flag) {}
}

__global__ void trap() { __builtin_trap(); }
