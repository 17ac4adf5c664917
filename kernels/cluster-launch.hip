__device__ int rank_in_cluster() {
#ifdef __CUDA_ARCH__
  int rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
#else
  return __builtin_amdgcn_cluster_workgroup_flat_id();
#endif
}

// The cluster is declared here alone: the launch is an ordinary one.
__global__ void __cluster_dims__(2, 1, 1) copy_in_clusters(const int* in, int* out, int* ranks, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i];
  if (threadIdx.x == 0) ranks[blockIdx.x] = rank_in_cluster();
}
