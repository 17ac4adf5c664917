__device__ void fold(volatile int* sums, int t) {
  sums[t] += sums[t + 32];
  sums[t] += sums[t + 16];
  sums[t] += sums[t + 8];
  sums[t] += sums[t + 4];
  sums[t] += sums[t + 2];
  sums[t] += sums[t + 1];
}
KERNEL(volatile_reduction, 2, 64) {
  __shared__ int sums[64];
  for (int round = 0; round < 8; round++) {
    sums[T] = T < 48 ? in[T] : 0;
    __syncthreads();
    if (T < 32) fold(sums, T);
    if (T == 0) EXPECT(sums[0] == 47 * 24);
    __syncthreads();
  }
}

KERNEL(volatile_scan, 1, 128) {
  __shared__ volatile int sums[128];
  for (int round = 0; round < 6; round++) {
    sums[T] = 1;
    for (int step = 1; step < warpSize; step *= 2)
      if (LANE >= step) sums[T] += sums[T - step];
    EXPECT(sums[T] == LANE + 1 && sums[T | (warpSize - 1)] == warpSize);
  }
}

KERNEL(reduction_with_wave_syncs, 1, 128) {
  __shared__ int sums[128];
  sums[T] = 1;
  for (int step = warpSize / 2; step; step /= 2) {
    __syncwarp();
    if (LANE < step) sums[T] += sums[T + step];
  }
  __syncwarp();
  EXPECT(sums[T - LANE] == warpSize);
}

KERNEL(order_through_two_wave_syncs, 1, 3) {
  if (T == 0) out[0] = 1;
  if (T < 2) __syncwarp(0b011);
  if (T > 0) __syncwarp(0b110);
  if (T == 2) EXPECT(out[0] == 1);
}

__device__ int count_lanes() { return __popcll(__ballot(1)); }
KERNEL(branches_call_one_helper, 1, 32) {
  int count = 0;
  if (T < 5) count = count_lanes();
  else if (T < 12) count = count_lanes();
  EXPECT(count_lanes() == 32 && count == (T < 5 ? 5 : T < 12 ? 7 : 0));
}

KERNEL(lanes_leave_a_loop_in_turn, 1, 32) {
  for (int round = 0; round < T; round++) {
    EXPECT(count_lanes() == 31 - round);
    if (T % 2) EXPECT(count_lanes() == (32 - round) / 2);
  }
  EXPECT(count_lanes() == 32);
}

KERNEL(branch_at_the_start_of_a_loop, 1, 32) {
  for (int round = 0; round < in[3]; round++) {
    if (T < 8) EXPECT(count_lanes() == 8);
    EXPECT(count_lanes() == 32);
  }
}

KERNEL(absent_lanes_ignored, 2, 20) {
  int x = 1;
  for (int step = 16; step; step /= 2) {
    int other = __shfl_down_sync(ALL, x, step);
    if (T + step < 20) x += other;
  }
  if (T == 0) atomicAdd(out, x);
  if (T == 0) EXPECT(x == 20);
}

KERNEL(absent_lanes_reach_only_unused_lanes, 1, 16) {
  int x = 1;
  for (int step = 8; step; step /= 2) x += __shfl_down(x, step);
  if (T == 0) out[0] = x, unset[0] = clock64();
}

KERNEL(absent_lanes_summed, 1, 20) {
  int x = 1;
  for (int step = 16; step; step /= 2) x += __shfl_down_sync(ALL, x, step);  // wave
  if (T == 0) atomicAdd(out, x);
}

KERNEL(returned_lanes_in_a_maximum, 3, 64) {
  if (GLOBAL >= 150) return;
  float x = in[GLOBAL];
  for (int step = 16; step; step /= 2) x = fmaxf(x, __shfl_xor(x, step));  // wave
  out[GLOBAL] = x;
}

KERNEL(mask_names_lanes_at_a_barrier, 1, 32) {
  if (T < 16) out[T] = __shfl_sync(0xffffffff, T, 0);  // wave
  __syncthreads();  // wave
}

KERNEL(mask_names_lanes_at_another_operation, 1, 32) {
  if (T < 16) out[T] = __ballot_sync(0xffffffff, 1);  // wave
  else __syncwarp(0xffffffff);  // wave
}

KERNEL(mask_omits_a_lane_that_syncs, 1, 32) {
  __syncwarp(0xffff);  // wave
}

KERNEL(mask_for_nvidia_in_a_wide_wave, 1, 64) {
  __syncwarp(0xffffffff);
}

KERNEL(masks_from_a_ballot, 1, 64) {
  unsigned long long mask = __ballot_sync(ALL, T % 3 == 0);
  if (T % 3 == 0) EXPECT(__shfl_sync(mask, T, __ffsll(mask) - 1) % 3 == 0 && __reduce_add_sync(mask, 1) == __popcll(mask));
  EXPECT(__popcll(__match_any_sync(ALL, T / 4)) == 4);
  __syncthreads();
}

namespace cg = cooperative_groups;
__device__ int sum_of(cg::thread_group group, int* scratch, int value) {
  for (int step = group.size() / 2, rank = group.thread_rank(); step; step /= 2) {
    scratch[rank] = value;
    group.sync();
    if (rank < step) value += scratch[rank + step];
    group.sync();
  }
  return value;
}
KERNEL(groups, 1, 128) {
  __shared__ int scratch[128];
  cg::thread_block block = cg::this_thread_block();
  cg::thread_block_tile<16> tile = cg::tiled_partition<16>(block);
  int of_block = sum_of(block, scratch, 1), of_tile = sum_of(tile, scratch + 16 * tile.meta_group_rank(), 1);
  EXPECT((T || of_block == 128) && (T % 16 || of_tile == 16) && tile.meta_group_size() == 8);
  EXPECT(tile.shfl(T, 3) == T / 16 * 16 + 3 && tile.ballot(T % 2) == 0xaaaa && cg::tiled_partition<4>(tile).shfl_xor(T, 1) == (T ^ 1));
  EXPECT(cg::reduce(tile, T, cg::greater<int>()) == (T | 15) && cg::exclusive_scan(tile, 1) == T % 16);
  if (T % 4 == 1) {
    cg::coalesced_group active = cg::coalesced_threads();
    EXPECT(active.size() == warpSize / 4 && active.shfl(T, 1) == T - LANE + 5);
  }
}
