// <hip/hip_cooperative_groups.h> and <cooperative_groups.h> on a GPU. hipRTC has HIP's built in.

#ifdef __HIP_PLATFORM_NVIDIA__
// NVIDIA's wheels have libcu++ in a package of its own, and the groups can do without it.
#define _CG_LIMIT_INCLUDED_DEPENDENCIES
#include <cooperative_groups.h>
#ifdef HIPSCOPE_GROUP_ALGORITHMS
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#endif

#elif defined(HIPSCOPE_GROUP_ALGORITHMS)
// CUDA's algorithms, for tiles and coalesced groups. If HIP has its own, they hide these.
namespace hipscope::algorithms {
#define HIPSCOPE_COMBINER(name, result) \
  template <class T> struct name { __device__ T operator()(T a, T b) const { return result; } };
HIPSCOPE_COMBINER(plus, a + b) HIPSCOPE_COMBINER(less, b < a ? b : a) HIPSCOPE_COMBINER(greater, a < b ? b : a)
HIPSCOPE_COMBINER(bit_and, a & b) HIPSCOPE_COMBINER(bit_or, a | b) HIPSCOPE_COMBINER(bit_xor, a ^ b)

template <class Group, class T, class F = plus<T>> __device__ T inclusive_scan(const Group& group, T value, F combine = {}) {
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    T earlier = group.shfl_up(value, distance);
    if (group.thread_rank() >= distance) value = combine(earlier, value);
  }
  return value;
}
template <class Group, class T, class F = plus<T>> __device__ T exclusive_scan(const Group& group, T value, F combine = {}) {
  T earlier = group.shfl_up(algorithms::inclusive_scan(group, value, combine), 1);
  return group.thread_rank() ? earlier : T();
}
template <class Group, class T, class F> __device__ T reduce(const Group& group, T value, F combine) {
  return group.shfl(algorithms::inclusive_scan(group, value, combine), group.size() - 1);
}
}
namespace cooperative_groups { using namespace hipscope::algorithms; }
#endif
