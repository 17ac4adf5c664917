// A whole program, of which only the kernels can be compiled here.
#include <hip/hip_runtime.h>
#include <iostream>
#include <mpi.h>
#include <vector>
#include "not_installed/timer.h"

#define SCALE 2
#include "kernels.h"
using namespace std;
using namespace timing;

#define CHECK(call) if ((call) != hipSuccess) { cerr << #call << endl; exit(1); }
#define DEFINE_FILL(name, value)                                         \
  __global__ void fill_##name(int* out) { out[threadIdx.x] = value; } \
  void run_##name(int* out) { fill_##name<<<1, 4>>>(out); }

static vector<int> out(4);
enum { FIVE = 5 };
constexpr int two() { return 2; }
__constant__ int table[2] = {0, FIVE + two()};
DEFINE_FILL(table, table[1])

#ifdef __cplusplus
extern "C" {
#endif
__global__ void plain(int* out) { out[threadIdx.x] = __LINE__ - 20; }
void plain_on_host(vector<int>& out) {
#pragma omp parallel for
  for (size_t i = 0; i < out.size(); ++i) out[i] = 7;
}
#ifdef __cplusplus
}
#endif

__global__ void needs_the_timer(int* out) { *out = timer_ticks(); }

#ifdef _WIN32
int wmain(int count, wchar_t** words) {
#else
int main(int count, char** words) {
#endif
  constexpr int threads = 4;
  int* device;
  CHECK(hipMalloc(&device, threads * sizeof(int)))
  maths::advance<int, threads - 1><<<1, threads>>>(device);
  hipLaunchKernelGGL(plain, dim3(1), dim3(threads), 0, 0, device);
  run_table(device);
}
