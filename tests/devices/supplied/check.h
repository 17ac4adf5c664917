// Each of four threads gives 7, or else 1000 plus the line of the first check that failed.
#define PASSED 7
#define CHECK(...) if (!(__VA_ARGS__)) return 1000 + __LINE__
#define TRY(...) if (int result = __VA_ARGS__; result != PASSED) return result

__device__ int run(float one);
__global__ void k(int* out) { out[threadIdx.x] = run(blockDim.x / 4); }
