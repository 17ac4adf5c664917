KERNEL(no_barrier, 1, 128) {
  __shared__ int tile[128];
  tile[T] = in[T];  // race
  out[T] = tile[127 - T];  // race
}

KERNEL(no_barrier_for_two_arrays, 2, 64) {
  __shared__ int a[64], b[64];
  a[T] = in[T];  // race
  b[T] = in[T];
  out[GLOBAL] = a[T ^ 1] + b[T ^ 1];  // race
}

KERNEL(no_barrier_before_the_next_round, 1, 64) {
  __shared__ int tile[64];
  for (int round = 0; round < 2; round++) {
    tile[T] = 1;  // race
    __syncthreads();
    out[T] += tile[(T + 1) % 64];  // race
  }
}

KERNEL(reduction_without_volatile, 1, 32) {
  __shared__ int sums[32];
  sums[T] = in[T];
  __syncthreads();
  for (int step = 16; step; step /= 2) if (T < step) sums[T] += sums[T + step];  // race
}

KERNEL(wave_sync_for_a_block, 1, 128) {
  __shared__ int tile[128];
  tile[T] = T;  // race
  __syncwarp();
  out[T] = tile[T ^ 64];  // race
}

KERNEL(wave_sync_for_other_lanes, 1, 32) {
  __shared__ int tile[32];
  tile[T] = T;  // race
  __syncwarp(T < 16 ? 0xffff : 0xffff0000);
  out[T] = tile[T ^ 16];  // race
}

KERNEL(wave_sync_after_other_lanes_returned, 1, 32) {
  __shared__ int tile[32];
  tile[T] = T;  // race
  __syncwarp(T < 16 ? 0xffff : 0xffff0000);
  out[T] = tile[0];  // race
}

KERNEL(tile_sync_after_another_tile_returned, 1, 32) {
  __shared__ int tile[32];
  tile[T] = T;  // race
  cooperative_groups::tiled_partition<8>(cooperative_groups::this_thread_block()).sync();
  out[T] = tile[T < 24 ? T : 0];  // race
}

KERNEL(maximum_stored_before_the_atomic, 1, 64) {
  unset[T] = out[0];  // race
  atomicMax(out, T);  // race
}

KERNEL(shuffle_for_a_wave_sync, 1, 32) {
  __shared__ int tile[32];
  tile[T] = T;  // race
  int other = __shfl_xor(T, 1);
  out[T] = tile[other];  // race
}

KERNEL(histogram_without_atomics, 1, 64) {
  out[in[T] % 8]++;  // race
}

KERNEL(adding_zero, 2, 1) {
  out[0] += in[0];  // race
}

KERNEL(counter_cleared_without_a_barrier, 1, 64) {
  __shared__ int count;
  if (T == 0) count = 0;  // race
  atomicAdd(&count, 1);  // race
}

KERNEL(counter_cleared_by_the_last_thread, 4, 64) {
  if (GLOBAL == 255) out[0] = 0;  // race
  atomicAdd(out, 1);  // race
}

KERNEL(counter_read_without_a_barrier, 1, 64) {
  atomicAdd(out, 1);  // race
  if (T == 0) out[1] = out[0];  // race
}

KERNEL(slot_read_before_the_atomic, 1, 64) {
  int slot = out[0];  // race
  atomicAdd(out, 1);  // race
  unset[T] = slot;
}

KERNEL(different_values, 1, 2) {
  out[0] = T + 1;  // race
}

KERNEL(flag_read_without_a_barrier, 1, 64) {
  if (T < 8) out[0] = 1;  // race
  if (T == 63) out[1] = out[0];  // race
}

KERNEL(same_value_then_another, 2, 1) {
  out[0] = 1;  // race
  __syncthreads();
  if (blockIdx.x == 1) out[0] = 2;  // race
}

KERNEL(barrier_for_a_grid, 3, 32) {
  out[GLOBAL] = 1;  // race
  __syncthreads();
  unset[GLOBAL] = out[(GLOBAL + 32) % 96];  // race
}

KERNEL(stencil_in_place, 8, 64) {
  int left = GLOBAL ? out[GLOBAL - 1] : 0;  // race
  __syncthreads();
  out[GLOBAL] = left + 1;  // race
}

KERNEL(one_early_reader_among_many, 4, 64) {
  int x = out[0];  // race
  __syncthreads();
  if (blockIdx.x == 2 && T == 0) out[0] = x + 1;  // race
}

KERNEL(byte_within_a_word, 1, 2) {
  if (T == 0) ((char*)out)[2] = 1;  // race
  else unset[0] = out[0];  // race
}

struct Large { int values[100]; };
KERNEL(struct_copies, 1, 2) {
  ((Large*)out)[0] = ((const Large*)in)[T];  // race
}

KERNEL(memset_and_read, 1, 2) {
  if (T == 1) memset(out, 1, 12);  // race
  else unset[0] = out[2];  // race
}

__device__ int total;
KERNEL(device_variable, 2, 1) {
  total += 1;  // race
}

KERNEL(plain_spin, 1, 2) {
  if (T == 1) out[0] = 1;  // race
  else while (!out[0]) {}  // race
}

KERNEL(plain_and_volatile, 1, 2) {
  if (T == 0) out[0] = 1;  // race
  else unset[0] = *(volatile int*)out;  // race
}

KERNEL(dynamic_parts_overlap, 1, 32, 256) {
  extern __shared__ int pool[];
  float* upper = (float*)(pool + 31);
  pool[T] = 1;  // race
  upper[T] = 2;  // race
}

KERNEL(barriers_in_both_branches, 1, 64) {
  if (T < 32) {
    __syncthreads();  // barrier
  } else {
    __syncthreads();  // barrier
  }
}

KERNEL(barrier_skipped_by_some, 1, 64) {
  __shared__ int tile[64];
  if (T < 40) {
    tile[T] = 1;
    __syncthreads();  // barrier
  }
  out[T] = tile[0];
  __syncthreads();  // barrier
}

KERNEL(barrier_in_an_uneven_loop, 1, 64) {
  for (int i = T; i < 100; i += 64) __syncthreads();  // barrier
  __syncthreads();  // barrier
}

__device__ void meet_here() { __syncthreads(); }
KERNEL(one_helper_from_one_place, 1, 64) {
  for (int i = 0; i < in[3]; i++) meet_here();
}
