KERNEL(one_past_the_end, 17, 256) {
  if (GLOBAL <= 4096) out[GLOBAL] = 1;  // out-of-bounds
}

KERNEL(one_before_the_start, 1, 32) {
  out[T] = in[T - 1];  // out-of-bounds
}

KERNEL(wrapped_index, 1, 32) {
  out[T] = in[threadIdx.x - 1];  // out-of-bounds
}

KERNEL(far_away, 1, 4) {
  out[(size_t)T << 50] = 1;  // out-of-bounds
}

KERNEL(null_pointer, 1, 1) {
  *(int*)(size_t)in[0] = 1;  // out-of-bounds
}

KERNEL(stray_atomic, 1, 4) {
  atomicAdd(&out[4094 + T], 1);  // out-of-bounds
}

KERNEL(stray_through_ldg, 1, 4) {
  out[T] = __ldg(in + 4094 + T);  // out-of-bounds
}

__device__ float4 twice(float4 v) { return v + v; }
KERNEL(stray_result_of_a_call, 1, 2) {
  ((float4*)out)[1023 + T] = twice(make_float4(T, 1, 2, 3));  // out-of-bounds
}

KERNEL(stray_memcpy, 1, 1) {
  memcpy(out + 4090, in, 4 * in[7]);  // out-of-bounds
}

KERNEL(shared_array_too_small, 1, 64) {
  __shared__ int tile[32];
  tile[T] = T;  // out-of-bounds
  __syncthreads();
  out[T] = out[tile[31 - T % 32] + 100];
}

KERNEL(shared_array_through_a_pointer, 1, 64) {
  __shared__ int first[32], second[32];
  int* row = in[0] ? second : first;
  row[T] = 1;  // out-of-bounds
}

KERNEL(shared_row_too_short, 1, 16) {
  __shared__ int tile[16][16];
  tile[0][T + 1] = 1;  // out-of-bounds
}

KERNEL(shared_rows_too_few, 1, 8) {
  __shared__ int tile[4][16];
  tile[T][0] = 1;  // out-of-bounds
  out[T] = tile[T % 4][in[0]];
}

KERNEL(stray_atomic_in_shared, 1, 64) {
  __shared__ int bins[8];
  atomicExch(&bins[T], 1);  // out-of-bounds
}

KERNEL(dynamic_size_in_elements, 1, 64, 64) {
  extern __shared__ int values[];
  values[T] = 1;  // out-of-bounds
}

KERNEL(local_array, 1, 4) {
  int kept[4] = {};
  kept[in[T + 1]] = 1;  // out-of-bounds
  out[T] = kept[in[0]];
}

KERNEL(local_array_through_a_pointer, 1, 1) {
  int kept[4];
  int* next = kept;
  for (int i = 0; i < in[5]; i++) next[i] = i;  // out-of-bounds with GCC
  out[0] = kept[in[1]];
}

__constant__ int weights[3] = {1, 2, 3};
KERNEL(constant_array, 1, 4) {
  out[T] = weights[T];  // out-of-bounds
}

__device__ int table[4], neighbour[4];
KERNEL(variable_through_a_pointer, 1, 8) {
  int* row = in[0] ? neighbour : table;
  row[T] = 1;  // out-of-bounds
}

KERNEL(after_free, 1, 1) {
  volatile int* values = (int*)malloc(16);
  values[0] = 1;
  free((void*)values);
  out[0] = values[0];  // out-of-bounds
}

KERNEL(freed_twice, 1, 1) {
  void* volatile values = malloc(16);
  free(values);
  free(values);  // out-of-bounds
}

KERNEL(frees_the_middle, 1, 1) {
  char* volatile values = (char*)malloc(16);
  free(nullptr);
  free(values + 4);  // out-of-bounds
}

KERNEL(unset_bits_of_a_float, 1, 4) {
  float value;
  memcpy(&value, unset + T, 4);  // uninitialized
  out[T] = value > 0;
}

#define PAIR_SUM(p, i) (p[i] + p[i + 1])
KERNEL(unset_in_a_macro, 1, 1) {
  unset[in[0]] = 1;
  out[0] = PAIR_SUM(unset, T);  // uninitialized with GCC
}

KERNEL(waits_for_a_stopped_thread, 1, 2) {
  if (T == 0) out[in[4095] + 1] = 1, atomicExch(out, 1);  // out-of-bounds
  else while (!atomicAdd(out, 0)) {}
}

KERNEL(sum_into_unset, 1, 32) {
  unset[T] += in[T];  // uninitialized
}

KERNEL(atomic_on_unset, 2, 32) {
  atomicAdd(unset, 1);  // uninitialized
}

KERNEL(bins_never_cleared, 1, 64) {
  __shared__ int bins[8];
  atomicAdd(&bins[T % 8], 1);  // uninitialized
  __syncthreads();
  if (T < 8) out[T] = bins[T];
}

KERNEL(left_by_another_block, 2, 1) {
  __shared__ int kept;
  if (blockIdx.x == 0) kept = 1;
  __syncthreads();
  out[blockIdx.x] = kept;  // uninitialized
}

KERNEL(unset_index, 1, 4) {
  out[unset[T]] = 1;  // uninitialized
}

KERNEL(unset_byte_beside_set_ones, 1, 1, 4) {
  extern __shared__ char letters[];
  letters[in[0]] = letters[in[1]] = 1;
  out[0] = letters[in[2]];  // uninitialized
}

KERNEL(misaligned_vector_read, 1, 4) {
  float4 v = *(const float4*)(in + 1 + 4 * T);  // misaligned
  out[T] = v.x + v.w;
}

KERNEL(misaligned_vector_write, 1, 4) {
  ((int2*)(out + 1))[T] = make_int2(1, 2);  // misaligned
}

KERNEL(misaligned_in_dynamic_shared, 1, 4, 64) {
  extern __shared__ int packed[];
  double* wide = (double*)(packed + 3);
  wide[T] = 1;  // misaligned
}

KERNEL(misaligned_atomic, 1, 1) {
  atomicAdd((unsigned long long*)(out + 1), 1);  // misaligned
}
