KERNEL(last_block_reduces, 40, 64) {
  __shared__ bool is_last;
  if (T == 0) {
    unset[blockIdx.x] = in[blockIdx.x];
    __threadfence();
    is_last = atomicInc((unsigned*)out, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && T < 40) EXPECT(unset[T] == T);
  if (is_last && T == 0) out[0] = 0;
}

KERNEL(all_fence_and_one_signals, 8, 64) {
  unset[GLOBAL] = 1;
  __threadfence();
  __syncthreads();
  if (__syncthreads_or(T == 0 && atomicAdd(out, 1) == 7)) for (int i = T; i < 512; i += 64) EXPECT(unset[i] == 1);
}

KERNEL(one_fences_for_its_block, 8, 64) {
  unset[GLOBAL] = 1;
  __syncthreads();
  if (T != 0) return;
  __threadfence();
  if (atomicAdd(out, 1) == 7) for (int i = 0; i < 512; i++) EXPECT(unset[i] == 1);
}

KERNEL(last_wave_reduces, 8, 32) {
  unset[GLOBAL] = 1;
  __threadfence();
  __syncwarp();
  if (__shfl(T == 0 ? atomicAdd(out, 1) : 0, 0) == 7) for (int i = T; i < 256; i += 32) EXPECT(unset[i] == 1);
}

KERNEL(last_block_without_a_fence, 8, 1) {
  unset[blockIdx.x] = 1;  // race
  if (atomicAdd(out, 1) == 7) out[1] = unset[0];  // race
}

KERNEL(fence_before_the_write, 8, 1) {
  __threadfence();
  unset[blockIdx.x] = 1;  // race
  if (atomicAdd(out, 1) == 7) out[1] = unset[0];  // race
}

KERNEL(fence_for_one_block_only, 8, 1) {
  unset[blockIdx.x] = 1;  // race
  __threadfence_block();
  if (atomicAdd(out, 1) == 7) out[1] = unset[0];  // race
}

KERNEL(signal_without_a_barrier, 4, 64) {
  unset[GLOBAL] = 1;  // race
  __threadfence();
  if (T == 63 && atomicAdd(out, 1) == 3) out[1] = unset[5];  // race
}

KERNEL(lock, 6, 96) {
  while (atomicCAS(out, 0, 1)) {}
  __threadfence();
  int count = ++out[1];
  __threadfence();
  atomicExch(out, 0);
  EXPECT(atomicExch(out + 1 + count, 1) == 0);
}

KERNEL(lock_around_volatile, 3, 96) {
  volatile int* count = out + 1;
  for (bool is_done = false; !is_done;) {
    if (atomicCAS(out, 0, 1) == 0) {
      int mine = *count + 1;
      *count = mine;
      EXPECT(__activemask() && atomicExch(out + 1 + mine, 1) == 0);
      __threadfence();
      atomicExch(out, 0);
      is_done = true;
    }
  }
}

KERNEL(ticket_lock_in_shared, 2, 128) {
  __shared__ int next, serving, count;
  if (T == 0) next = serving = count = 0;
  __syncthreads();
  while (*(volatile int*)&serving != 127 - T) {}
  EXPECT(count++ == 127 - T);
  __threadfence_block();
  atomicAdd(&serving, 1);
}

KERNEL(lock_without_a_fence, 2, 8) {
  while (atomicCAS(out, 0, 1)) {}
  out[1]++;  // race
  atomicExch(out, 0);
}

KERNEL(different_locks, 2, 1) {
  while (atomicCAS(out + blockIdx.x, 0, 1)) {}
  out[2]++;  // race
  __threadfence();
  atomicExch(out + blockIdx.x, 0);
}

KERNEL(waits_for_a_later_block, 5, 32) {
  __shared__ int own[32];
  own[T] = GLOBAL;
  if (T == 0 && blockIdx.x < 4) while (!*(volatile int*)(out + blockIdx.x + 1)) {}
  __syncthreads();
  unset[GLOBAL] = blockIdx.x < 4 ? unset[GLOBAL + 32] + 1 : 0;
  __threadfence();
  __syncthreads();
  if (T == 0) *(volatile int*)(out + blockIdx.x) = 1;
  EXPECT(unset[GLOBAL] == 4 - blockIdx.x && own[31 - T] == GLOBAL - T + 31 - T);
}

KERNEL(look_back_scan, 70, 64) {
  volatile int* states = out;
  int *aggregates = unset, *prefixes = unset + 100, block = blockIdx.x;
  __shared__ int before;
  if (T == 0) {
    (block ? aggregates : prefixes)[block] = in[block];
    __threadfence();
    states[block] = block ? 1 : 2;
    before = 0;
  }
  __syncthreads();
  if (T < warpSize && block) {
    for (int other = block - 1 - T;; other -= warpSize) {
      int state = other < 0 ? 2 : 0;
      do {
        if (!state) state = states[other];
      } while (__any(!state));
      unsigned long long done = __ballot(state == 2);
      if (other >= 0 && (!done || T < __ffsll(done))) atomicAdd(&before, (state == 2 ? prefixes : aggregates)[other]);
      if (done) break;
    }
    __syncwarp();
    if (T == 0) {
      prefixes[block] = before + in[block];
      __threadfence();
      states[block] = 2;
    }
  }
  __syncthreads();
  EXPECT(before == block * (block - 1) / 2);
}

KERNEL(barrier_by_polling_every_block, 6, 32) {
  unset[GLOBAL] = 1;
  __threadfence();
  __syncthreads();
  volatile int* arrived = out;
  if (T == 0) arrived[blockIdx.x] = 1;
  for (int count = 0; count < 6;) {
    count = 0;
    for (int block = 0; block < 6; block++) count += arrived[block];
  }
  EXPECT(unset[191 - GLOBAL] == 1);
}

KERNEL(release_and_acquire, 2, 1) {
  if (blockIdx.x == 1) {
    unset[0] = unset[1] = 7;
    __atomic_store_n(out, 1, __ATOMIC_RELEASE);
    __hip_atomic_store(out + 1, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
  } else {
    for (int expected = 1; !__atomic_compare_exchange_n(out, &expected, 2, true, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);) expected = 1;
    while (!__hip_atomic_load(out + 1, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)) {}
    EXPECT(unset[0] == 7 && __atomic_fetch_add(out, 1, __ATOMIC_RELAXED) == 2);
  }
}

KERNEL(relaxed_store, 2, 1) {
  if (blockIdx.x == 1) unset[0] = 7, __atomic_store_n(out, 1, __ATOMIC_RELAXED);  // race
  else while (!__atomic_load_n(out, __ATOMIC_ACQUIRE)) {}
  if (blockIdx.x == 0) out[1] = unset[0];  // race
}

KERNEL(grid_barriers, 4, 64) {
  auto grid = cooperative_groups::this_grid();
  __shared__ int own[64];
  own[T] = GLOBAL;
  for (int round = 0; round < 3; round++) {
    out[GLOBAL] = round + GLOBAL;
    grid.sync();
    EXPECT(out[255 - GLOBAL] == round + 255 - GLOBAL && own[T ^ 1] == (GLOBAL ^ 1));
    grid.sync();
  }
}

KERNEL(too_few_grid_barriers, 2, 4) {
  for (int round = 0; round < 2; round++) {
    out[GLOBAL] = round + 1;  // race
    cooperative_groups::this_grid().sync();
    unset[GLOBAL] = out[7 - GLOBAL];  // race
  }
}
