enum class Op { wave_size, lane_id, ballot, ballot_in_branch, any, all, shfl, shfl_up, shfl_down, shfl_xor, shfl_64_bits };

// `group` is a shuffle's width, or 0 for the whole wave.
template <Op op> __global__ void across_lanes(unsigned long long* out, int group) {
  int thread = threadIdx.x, width = group ? group : warpSize;
  unsigned long long result = 0;
  if constexpr (op == Op::wave_size) result = warpSize;
  if constexpr (op == Op::lane_id) result = __lane_id();
  if constexpr (op == Op::ballot) result = __ballot(thread % 3 == 0);
  if constexpr (op == Op::ballot_in_branch) {
    if (thread % 3 == 0) result = __ballot(1);
  }
  if constexpr (op == Op::any) result = __any(thread == 40) != 0;
  if constexpr (op == Op::all) result = __all(thread != 40) != 0;
  if constexpr (op == Op::shfl) result = __shfl(thread, 5, width);
  if constexpr (op == Op::shfl_up) result = __shfl_up(thread, 3, width);
  if constexpr (op == Op::shfl_down) result = __shfl_down(thread, 3, width);
  if constexpr (op == Op::shfl_xor) result = __shfl_xor(thread, width - 1, width);
  if constexpr (op == Op::shfl_64_bits) result = __shfl_xor(0x100000001ull * thread, 1, width);
  out[thread] = result;
}
