#ifdef __AMDGCN__
__device__ long long nanoseconds() { return wall_clock64() * 10; }
__device__ void nap() { __builtin_amdgcn_s_sleep(16); }
#else
__device__ long long nanoseconds() { return clock64(); } // A cycle is near enough.
__device__ void nap() {}
#endif

// Counts this block in, waits for the count to reach `goal`, and returns the count. So that it never
// hangs, it gives up when no block has arrived for `patience` nanoseconds. The polls are counted too,
// so that time in which this block did not run is not held against the others.
__device__ unsigned arrive_and_wait(unsigned* count, unsigned goal, long long patience) {
  unsigned arrived = atomicAdd(count, 1u) + 1;
  long long since = nanoseconds();
  for (unsigned polls = 0; arrived < goal && (polls < 32 || nanoseconds() - since < patience); polls++) {
    nap();
    const unsigned latest = *(volatile unsigned*)count;
    if (latest != arrived) {
      arrived = latest;
      since = nanoseconds();
      polls = 0;
    }
  }
  return arrived;
}

// Finds how many blocks are on the device at the same time. A block that gives up makes room for
// another, so the least count that any block stopped at is the true one.
template <bool many_scalar_registers>
__global__ void count_blocks(unsigned* count, unsigned* together, long long patience) {
#ifdef __GFX9__
  if (many_scalar_registers) asm volatile("" ::: "s87");
#endif
  if (threadIdx.x == 0) atomicMin(together, arrive_and_wait(count, gridDim.x, patience));
  __syncthreads();
}

// Without a count, this is the runtime's own barrier.
__device__ void grid_barrier(unsigned* count, unsigned number, long long patience) {
  if (!count) return cooperative_groups::this_grid().sync();
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    arrive_and_wait(count, number * gridDim.x, patience);
    __threadfence();
  }
  __syncthreads();
}

// In each round, every thread takes over the word of a thread in the next block.
__global__ void pass_around(unsigned* words, unsigned* count, long long patience) {
  const unsigned own = blockIdx.x * blockDim.x + threadIdx.x;
  for (unsigned round = 0; round < 3; round++) {
    const unsigned taken = words[(own + blockDim.x) % (gridDim.x * blockDim.x)];
    grid_barrier(count, 2 * round + 1, patience);
    words[own] = taken + 1000;
    grid_barrier(count, 2 * round + 2, patience);
  }
}
