// The source of the files beside it, which CUDA 13.0 built:
//   nvcc -ptx -arch=compute_80 sevens.cu
//   nvcc -fatbin -Xfatbin=-compress-all --compress-mode=speed -o lz4.fatbin sevens.cu \
//     -gencode arch=compute_80,code=[sm_80,compute_80] -gencode arch=compute_90a,code=sm_90a
//   nvcc -fatbin -Xfatbin=-compress-all -o zstd.fatbin -arch=sm_90 sevens.cu

__global__ void k(int* out) { out[threadIdx.x] = 7; }

struct Pair { int a; double b; };
extern "C" __global__ void __launch_bounds__(128) mixed(float* out, char c, Pair pair, float f) {
  *out = c * pair.a + f;
}
