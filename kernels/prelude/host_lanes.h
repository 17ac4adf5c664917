// Votes and shuffles. Each lane hands in a value, waits for the others, and picks from all of them.
// A site is a call's number in source order, which tells operations apart when a wave has diverged.

inline unsigned __lane_id() { return hipscope::position->lane; }

namespace hipscope {
// Without a mask, an operation takes whichever lanes reach it.
constexpr uint64_t ACTIVE = 0;

template <class T> T shuffle(uint64_t mask, T value, int source, unsigned site) {
  static_assert(sizeof(T) <= sizeof(uint64_t), "a shuffle moves at most 64 bits");
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  const Meeting& meeting = wait({bits, mask, site, false});
  if (meeting.lanes >> source & 1) bits = meeting.values[source];
  else bits = 0xdbdbdbdbdbdbdbdb;  // This is undefined on a GPU, so it is poison here.
  memcpy((void*)&value, &bits, sizeof value);
  return value;
}

// The lane at `index` in this lane's group of `width`, or this lane if there is no such index.
inline int lane_in_group(long index, int width) {
  return index >= 0 && index < width ? (__lane_id() & -width) + index : __lane_id();
}

#define HIPSCOPE_SHUFFLE(name, Operand, source)                                               \
  template <class T> T name(uint64_t mask, T value, Operand operand, int width = warpSize) { \
    [[maybe_unused]] long own = __lane_id() & (width - 1);                                   \
    return shuffle(mask, value, source, site);                                               \
  }

struct At {
  unsigned site;

  HIPSCOPE_SHUFFLE(shfl, int, lane_in_group(operand & (width - 1), width))
  HIPSCOPE_SHUFFLE(shfl_up, unsigned, lane_in_group(own - operand, width))
  HIPSCOPE_SHUFFLE(shfl_down, unsigned, lane_in_group(own + operand, width))
  // A lane may read from an earlier group, but not from a later one.
  HIPSCOPE_SHUFFLE(shfl_xor, int, (__lane_id() ^ operand) < (__lane_id() | (width - 1)) + 1 ? __lane_id() ^ operand : __lane_id())

  unsigned long long ballot(uint64_t mask, int vote) {
    const Meeting& meeting = wait({vote != 0, mask, site, false});
    unsigned long long votes = 0;
    for (int lane = 0; lane < warpSize; lane++) votes |= (meeting.values[lane] & 1) << lane;
    return votes & meeting.lanes;
  }
  int any(uint64_t mask, int vote) { return ballot(mask, vote) != 0; }
  int all(uint64_t mask, int vote) { return ballot(mask, !vote) == 0; }
  void sync(uint64_t mask = ACTIVE) { ballot(mask, 1); }
};
}

#define HIPSCOPE_HERE (hipscope::At{__COUNTER__})
#define __shfl_sync(...) HIPSCOPE_HERE.shfl(__VA_ARGS__)
#define __shfl(...) __shfl_sync(hipscope::ACTIVE, __VA_ARGS__)
#define __shfl_up_sync(...) HIPSCOPE_HERE.shfl_up(__VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(hipscope::ACTIVE, __VA_ARGS__)
#define __shfl_down_sync(...) HIPSCOPE_HERE.shfl_down(__VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(hipscope::ACTIVE, __VA_ARGS__)
#define __shfl_xor_sync(...) HIPSCOPE_HERE.shfl_xor(__VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(hipscope::ACTIVE, __VA_ARGS__)
#define __ballot_sync(...) HIPSCOPE_HERE.ballot(__VA_ARGS__)
#define __ballot(...) __ballot_sync(hipscope::ACTIVE, __VA_ARGS__)
#define __any_sync(...) HIPSCOPE_HERE.any(__VA_ARGS__)
#define __any(...) __any_sync(hipscope::ACTIVE, __VA_ARGS__)
#define __all_sync(...) HIPSCOPE_HERE.all(__VA_ARGS__)
#define __all(...) __all_sync(hipscope::ACTIVE, __VA_ARGS__)
#define __activemask() __ballot(1)
#define __syncwarp(...) HIPSCOPE_HERE.sync(__VA_ARGS__)
