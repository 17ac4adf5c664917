#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <hip/hip_cooperative_groups.h>
#include "check.h"
namespace cg = cooperative_groups;

__device__ int run(float one) {
  __shared__ int ranks[4];
  cg::thread_block block = cg::this_thread_block();
  int rank = block.thread_rank();
  ranks[rank] = rank;
  block.sync();
  CHECK(block.size() == 4 && ranks[3 - rank] == 3 - rank);

  // In HIP 5, the type that `auto` would give has no usable `thread_rank`.
  cg::thread_block_tile<2> pair = cg::tiled_partition<2>(block);
  cg::thread_block_tile<4> all = cg::tiled_partition<4>(block);
  CHECK(pair.thread_rank() == rank % 2 && pair.shfl_xor(rank, 1) == (rank ^ 1));
  CHECK(cg::reduce(all, rank + one, cg::plus<float>()) == 10);
  CHECK(cg::reduce(pair, rank, cg::greater<int>()) == (rank | 1));
  CHECK(cg::inclusive_scan(all, rank) == rank * (rank + 1) / 2 && cg::exclusive_scan(all, 1) == rank);
  return PASSED;
}
