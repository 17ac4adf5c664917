// Cooperative groups: the grid, a block, its tiles, and the lanes that happen to be together.

namespace cooperative_groups {
struct thread_block {
  static void sync() { __syncthreads(); }
  static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static unsigned num_threads() { return size(); }
  static unsigned thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
};

struct grid_group {
  static void sync() { hipscope::wait(hipscope::GRID_BARRIER, 0); }
  static bool is_valid() { return true; }
  static uint64_t num_blocks() { return uint64_t(gridDim.x) * gridDim.y * gridDim.z; }
  static uint64_t block_rank() { return (uint64_t(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
  static uint64_t size() { return num_blocks() * thread_block::size(); }
  static uint64_t num_threads() { return size(); }
  static uint64_t thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
  static dim3 block_index() { return blockIdx; }
  static dim3 group_dim() { return gridDim; }
  static dim3 dim_blocks() { return gridDim; }
};

// Some lanes of one wave, ranked in their order.
struct coalesced_group {
  uint64_t lanes;
  unsigned group_rank = 0, group_count = 1;

  unsigned size() const { return __popcll(lanes); }
  unsigned num_threads() const { return size(); }
  unsigned thread_rank() const { return __popcll(lanes & ((1ull << __lane_id()) - 1)); }
  unsigned meta_group_rank() const { return group_rank; }
  unsigned meta_group_size() const { return group_count; }
  void sync() const { __syncwarp(lanes); }

  // The lane of this rank, or the caller's own if there is none.
  int lane_of(long rank) const {
    if (rank < 0 || rank >= size()) return __lane_id();
    uint64_t rest = lanes;
    while (rank--) rest &= rest - 1;
    return __builtin_ctzll(rest);
  }
  // Turns a set of lanes into the set of their ranks.
  uint64_t ranks_of(uint64_t chosen) const {
    uint64_t ranks = 0, rank = 1;
    for (uint64_t rest = lanes; rest; rest &= rest - 1, rank <<= 1) ranks |= chosen & rest & -rest ? rank : 0;
    return ranks;
  }

  template <class T> T shfl(T value, int rank) const { return __shfl_sync(lanes, value, lane_of(unsigned(rank) % size())); }
  template <class T> T shfl_up(T value, unsigned by) const { return __shfl_sync(lanes, value, lane_of(long(thread_rank()) - by)); }
  template <class T> T shfl_down(T value, unsigned by) const { return __shfl_sync(lanes, value, lane_of(long(thread_rank()) + by)); }
  template <class T> T shfl_xor(T value, unsigned by) const { return __shfl_sync(lanes, value, lane_of(thread_rank() ^ by)); }
  unsigned long long ballot(int vote) const { return ranks_of(__ballot_sync(lanes, vote)); }
  int any(int vote) const { return __any_sync(lanes, vote); }
  int all(int vote) const { return __all_sync(lanes, vote); }
  template <class T> unsigned long long match_any(T value) const { return ranks_of(__match_any_sync(lanes, value)); }
};

// A block, or part of a wave.
struct thread_group : coalesced_group {
  bool is_block = false;

  thread_group(thread_block) : coalesced_group{0}, is_block(true) {}
  thread_group(coalesced_group lanes) : coalesced_group(lanes) {}
  unsigned size() const { return is_block ? thread_block::size() : coalesced_group::size(); }
  unsigned num_threads() const { return size(); }
  unsigned thread_rank() const { return is_block ? thread_block::thread_rank() : coalesced_group::thread_rank(); }
  void sync() const { is_block ? thread_block::sync() : coalesced_group::sync(); }
};

template <unsigned N, class Parent = void> struct thread_block_tile : coalesced_group {
  static_assert(N && N <= 64 && (N & (N - 1)) == 0, "a tile's size is a power of two, up to the size of a wave");
  explicit thread_block_tile(coalesced_group lanes) : coalesced_group(lanes) {}
  template <class Other> thread_block_tile(thread_block_tile<N, Other> tile) : coalesced_group(tile) {}
  static constexpr unsigned size() { return N; }
  static constexpr unsigned num_threads() { return N; }
};

inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
inline coalesced_group coalesced_threads() { return {__activemask()}; }
inline thread_block_tile<1> this_thread() { return thread_block_tile<1>({1ull << __lane_id()}); }

inline coalesced_group tiled_partition(thread_group parent, unsigned size) {
  if (size > unsigned(warpSize)) hipscope::wait(hipscope::WIDE_TILE, size);
  unsigned rank = parent.thread_rank(), first = rank - rank % size;
  uint64_t lanes = ~0ull >> (64 - size) << (__lane_id() - rank % size);
  if (!parent.is_block) {
    lanes = 0;
    for (unsigned member = first; member < first + size; member++) lanes |= 1ull << parent.lane_of(member);
  }
  return {lanes, rank / size, (parent.size() + size - 1) / size};
}
template <unsigned N, class Parent> thread_block_tile<N, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<N, Parent>(tiled_partition(parent, N));
}
template <class T> coalesced_group labeled_partition(coalesced_group parent, T label) { return {__match_any_sync(parent.lanes, label)}; }
inline coalesced_group binary_partition(coalesced_group parent, bool side) { return labeled_partition(parent, side); }

template <class Group> void sync(const Group& group) { group.sync(); }
template <class Group> auto group_size(const Group& group) { return group.size(); }
template <class Group> auto thread_rank(const Group& group) { return group.thread_rank(); }

#define HIPSCOPE_COMBINER(name, result) template <class T> struct name { T operator()(T a, T b) const { return result; } };
HIPSCOPE_COMBINER(plus, a + b) HIPSCOPE_COMBINER(less, b < a ? b : a) HIPSCOPE_COMBINER(greater, a < b ? b : a)
HIPSCOPE_COMBINER(bit_and, a & b) HIPSCOPE_COMBINER(bit_or, a | b) HIPSCOPE_COMBINER(bit_xor, a ^ b)

template <class T, class F> T reduce(coalesced_group group, T value, F combine) {
  return hipscope::fold(group.lanes, ~0ull, value, combine, 0);
}
template <class T, class F = plus<T>> T inclusive_scan(coalesced_group group, T value, F combine = {}) {
  return hipscope::fold(group.lanes, ~0ull >> (63 - __lane_id()), value, combine, 0);
}
template <class T, class F = plus<T>> T exclusive_scan(coalesced_group group, T value, F combine = {}) {
  T before = group.shfl_up(inclusive_scan(group, value, combine), 1);
  return group.thread_rank() ? before : T();
}
}
