KERNEL(tree_reduction, 3, 256) {
  __shared__ int sums[256];
  sums[T] = in[T];
  for (int step = 128; step; step /= 2) {
    __syncthreads();
    if (T < step) sums[T] += sums[T + step];
  }
  if (T == 0) EXPECT(sums[0] == 255 * 128);
}

KERNEL(early_return, 2, 100) {
  __shared__ int tile[100];
  tile[T] = T;
  if (T >= 70) return;
  __syncthreads();
  EXPECT(tile[T + 30] == T + 30);
}

KERNEL(flag_set_by_many, 4, 64) {
  __shared__ bool found;
  if (T == 0) found = false;
  __syncthreads();
  for (int i = T; i < 300; i += 64) if (in[i] % 3) found = true, out[0] = 1;
  __syncthreads();
  EXPECT(found);
}

KERNEL(everyone_writes_then_reads, 2, 128) {
  __shared__ int base;
  for (int i = 0; i < in[2]; i++) {
    base = in[blockIdx.x];
    int x = __shfl_xor(1, 1);
    EXPECT(base + x == blockIdx.x + 1);
  }
}

KERNEL(every_block_writes_one_value, 3, 64) {
  if (T == 0) out[0] = 5;
  __syncthreads();
  EXPECT(out[0] == 5);
}

KERNEL(neighbouring_bytes, 2, 63) {
  __shared__ short halves[63];
  ((char*)unset)[GLOBAL] = T;
  halves[T] = ((char*)unset)[GLOBAL]++;
  __syncthreads();
  EXPECT(halves[62 - T] == 62 - T);
}

KERNEL(reused_with_another_type, 1, 64, 512) {
  extern __shared__ char bytes[];
  __shared__ union { int ints[64]; double doubles[32]; } both;
  ((double*)bytes)[T] = 0;
  both.ints[T] = 0;
  __syncthreads();
  int x = bytes[511 - T] + both.doubles[T / 2];
  __syncthreads();
  ((short*)bytes)[T] = x;
}

struct Padded { char tag; double value; short last; };
struct Wide { int count; double value; };
KERNEL(structs_with_padding, 1, 32) {
  __shared__ Padded items[32];
  __shared__ Wide pairs[32];
  items[T].tag = 1, items[T].value = T, items[T].last = 2;
  pairs[T].count = 1, pairs[T].value = T;
  __syncthreads();
  Padded item = items[31 - T];
  Wide pair = pairs[31 - T];
  item.value += 1, pair.value += 1;
  ((Padded*)unset)[T] = item;
  ((Wide*)out)[T] = pair;
  EXPECT(item.value == 32 - T && pair.count == 1);
}

KERNEL(guarded_reads, 1, 64) {
  __shared__ int tile[64], extra;
  if (T < 10) tile[T] = 1;
  __syncthreads();
  int sum = 0;
  for (int i = 0; i < in[4]; i++) sum += (T < 10 ? tile[T] : 0) + (in[i] > 9 ? extra : 0) + (T < 2 ? in[4094 + T] : 0);
  out[T] = sum;
}

KERNEL(address_past_the_end, 1, 64) {
  __shared__ int tile[16];
  int* mine = &tile[T];
  if (T < 16) *mine = 1;
  __shared__ int rows[2][32];
  int* row = rows[T / 8];
  if (T < 16) row[T] = 1;
  __syncthreads();
  EXPECT(rows[0][in[1]] == 1);
}

KERNEL(compare_and_swap_loop, 3, 64) {
  int old = out[0], assumed;
  do {
    assumed = old;
    old = atomicCAS(out, assumed, assumed + 2);
  } while (old != assumed);
  if (T > out[1]) atomicMax(out + 1, T);
}

KERNEL(loads_between_the_first_look_and_the_atomic, 3, 64) {
  int old = out[0], assumed;
  do {
    assumed = old;
    old = atomicCAS(out, assumed, assumed + in[2]);
  } while (old != assumed);
  int seen = out[1 + T % 4], sum = 0;
  for (int i = 0; i < in[20]; i++) sum += in[GLOBAL + i];
  if (seen < sum) atomicMax(out + 1 + T % 4, sum);
}

KERNEL(wave_sync_that_names_returned_lanes, 1, 32) {
  __shared__ int tile[32];
  tile[T] = T;
  if (T % 2) return;
  __syncwarp(T < 16 ? 0xffff : 0xffff0000);
  EXPECT(tile[T + 1] == T + 1);
  __syncwarp();
  EXPECT(tile[31 - T] == 31 - T);
}

KERNEL(tiled_transpose, 1, 256) {
  __shared__ float tile[16][17];
  int x = T % 16, y = T / 16;
  tile[y][x] = in[T];
  __syncthreads();
  EXPECT(tile[x][y] == x * 16 + y);
  EXPECT((&tile[0][0])[17 * y + x] == T);
}

KERNEL(histogram, 4, 64) {
  __shared__ unsigned bins[8];
  if (T < 8) bins[T] = 0;
  __syncthreads();
  for (int i = GLOBAL; i < 4096; i += 256) atomicAdd(&bins[in[i] % 8], 1), atomicMax(out + 9, 3);
  __syncthreads();
  if (T < 8) atomicAdd(out + T, bins[T]);
}

KERNEL(vectors, 1, 64) {
  __shared__ float4 tile[64];
  int4 v = ((const int4*)in)[T];
  tile[T] = make_float4(v.x, v.y, v.z, v.w) * 2.f;
  __syncthreads();
  ((float4*)unset)[T] = tile[63 - T];
  EXPECT(((float*)unset)[4 * T + 1] == 2 * (4 * (63 - T) + 1));
}

KERNEL(library_writes, 1, 4) {
  __shared__ float sines[4], cosines[4];
  __shared__ int cleared[4][3];
  sincosf(in[0], &sines[T], &cosines[T]);
  __builtin_memset(cleared[T], 0, 12);
  EXPECT(sines[T] == 0 && cosines[T] == 1 && cleared[T][in[2]] == 0);
}

struct Shape { __device__ virtual int sides() const { return 0; } };
struct Square : Shape { __device__ int sides() const override { return 4; } };
__device__ const int primes[] = {2, 3, 5, 7};
__device__ int depth(int n) { return n ? 1 + depth(n - 1) : 0; }
KERNEL(heap_constants_and_calls, 2, 4) {
  Shape* shape = in[T] < 9 ? new Square : new Shape;
  EXPECT(shape->sides() == 4 && primes[T] > 1 && "text"[T] && depth(in[5]) == 5);
  delete shape;
}

KERNEL(votes_at_barriers, 1, 100) {
  int rounds = 0;
  while (__syncthreads_or(T > 90 + rounds)) rounds++;
  EXPECT(rounds == 9 && __syncthreads_count(T % 2) == 50);
}

KERNEL(long_loop, 1, 4) {
  __shared__ int ring[4];
  ring[T] = 0;
  for (int round = 0; round < 40000; round++) {
    __syncthreads();
    int next = ring[(T + 1) % 4] + in[1];
    __syncthreads();
    ring[T] = out[T] = next;
  }
  EXPECT(ring[T] == 40000);
}
