// Votes and shuffles. Each lane hands in a value, waits for the others, and picks from all of them.
// The line of the call tells one operation from another when a wave has diverged.

#define HIPSCOPE_LINE unsigned line = __builtin_LINE()

inline unsigned __lane_id() { return hipscope::position->lane; }

namespace hipscope {
// Without a mask, an operation takes whichever lanes reach it.
constexpr uint64_t ACTIVE = 0;

template <class T> T shuffle(uint64_t mask, T value, int source, unsigned line) {
  static_assert(sizeof(T) <= sizeof(uint64_t), "a shuffle moves at most 64 bits");
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  const Meeting& meeting = wait({bits, mask, line, false});
  if (meeting.lanes >> source & 1) bits = meeting.values[source];
  else bits = 0;  // undefined on a GPU; AMD's give zero
  memcpy((void*)&value, &bits, sizeof value);
  return value;
}

// The lane at `index` in this lane's group of `width`, or this lane if there is no such index.
inline int lane_in_group(long index, int width) {
  return index >= 0 && index < width ? (__lane_id() & -width) + index : __lane_id();
}
}

#define HIPSCOPE_SHUFFLE(name, Operand, source)                                                                      \
  template <class T> T name##_sync(uint64_t mask, T value, Operand operand, int width = warpSize, HIPSCOPE_LINE) { \
    [[maybe_unused]] long own = __lane_id() & (width - 1);                                                         \
    return hipscope::shuffle(mask, value, source, line);                                                           \
  }                                                                                                                \
  template <class T> T name(T value, Operand operand, int width = warpSize, HIPSCOPE_LINE) {                       \
    return name##_sync(hipscope::ACTIVE, value, operand, width, line);                                             \
  }
HIPSCOPE_SHUFFLE(__shfl, int, hipscope::lane_in_group(operand & (width - 1), width))
HIPSCOPE_SHUFFLE(__shfl_up, unsigned, hipscope::lane_in_group(own - operand, width))
HIPSCOPE_SHUFFLE(__shfl_down, unsigned, hipscope::lane_in_group(own + operand, width))
// A lane may read from an earlier group, but not from a later one.
HIPSCOPE_SHUFFLE(__shfl_xor, int, (__lane_id() ^ operand) < (__lane_id() | (width - 1)) + 1 ? __lane_id() ^ operand : __lane_id())

inline unsigned long long __ballot_sync(uint64_t mask, int vote, HIPSCOPE_LINE) {
  const hipscope::Meeting& meeting = hipscope::wait({vote != 0, mask, line, false});
  unsigned long long votes = 0;
  for (int lane = 0; lane < warpSize; lane++) votes |= (meeting.values[lane] & 1) << lane;
  return votes & meeting.lanes;
}
inline int __any_sync(uint64_t mask, int vote, HIPSCOPE_LINE) { return __ballot_sync(mask, vote, line) != 0; }
inline int __all_sync(uint64_t mask, int vote, HIPSCOPE_LINE) { return __ballot_sync(mask, !vote, line) == 0; }
inline unsigned long long __ballot(int vote, HIPSCOPE_LINE) { return __ballot_sync(hipscope::ACTIVE, vote, line); }
inline int __any(int vote, HIPSCOPE_LINE) { return __any_sync(hipscope::ACTIVE, vote, line); }
inline int __all(int vote, HIPSCOPE_LINE) { return __all_sync(hipscope::ACTIVE, vote, line); }
inline unsigned long long __activemask(HIPSCOPE_LINE) { return __ballot(1, line); }
inline void __syncwarp(uint64_t mask = hipscope::ACTIVE, HIPSCOPE_LINE) { __ballot_sync(mask, 1, line); }
