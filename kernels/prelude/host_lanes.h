// Votes and shuffles. Each lane hands in a value, waits for the others, and picks from all of them.
// A site is a call's number in source order, which tells apart the operations of one macro.

inline unsigned __lane_id() { return hipscope_lane; }

namespace hipscope {
// Without a mask, an operation takes whichever lanes reach it.
constexpr uint64_t ACTIVE = 0;

// The library has this only if it shuffles, and only then does the checker prepare to run a block again.
extern "C" HIPSCOPE_UNWATCHED inline void hipscope_shuffle() { asm volatile(""); }

template <class T> T shuffle(uint64_t mask, T value, int source, unsigned site) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T) < 8 ? sizeof(T) : 8);
  hipscope_shuffle();
  bits = wait(SHUFFLE, bits, mask, site, source);
  __builtin_memcpy((void*)&value, &bits, sizeof(T) < 8 ? sizeof(T) : 8);
  if constexpr (sizeof(T) > 8) {
    struct Rest { char bytes[sizeof(T) - 8]; }* rest = (Rest*)((char*)&value + 8);
    *rest = shuffle(mask, *rest, source, site);
  }
  return value;
}

// Combines the values of the `counted` lanes in their order. All of `lanes` must call it.
template <class T, class F> T fold(uint64_t lanes, uint64_t counted, T value, F combine, unsigned site) {
  T total = value;
  bool is_first = true;
  for (uint64_t rest = lanes; rest; rest &= rest - 1) {
    T next = shuffle(lanes, value, __builtin_ctzll(rest), site);
    if (counted & rest & -rest) total = is_first ? next : combine(total, next), is_first = false;
  }
  return total;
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

  unsigned long long ballot(uint64_t mask, int vote) { return wait(VOTE, vote != 0, mask, site); }
  int any(uint64_t mask, int vote) { return ballot(mask, vote) != 0; }
  int all(uint64_t mask, int vote) { return ballot(mask, !vote) == 0; }
  void sync(uint64_t mask = ACTIVE) { wait(SYNC_WAVE, 0, mask, site); }

  template <class T> unsigned long long match_any(uint64_t mask, T value) {
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    return wait(MATCH, bits, mask, site);
  }
  template <class T> unsigned long long match_all(uint64_t mask, T value, int* is_same) {
    uint64_t lanes = ballot(mask, 1);
    *is_same = match_any(mask, value) == lanes;
    return *is_same ? lanes : 0;
  }

#define HIPSCOPE_REDUCE(name, result)                                             \
  template <class T> T name(uint64_t mask, T value) {                             \
    return fold(ballot(mask, 1), ~0ull, value, [](T a, T b) { return result; }, site); \
  }
  HIPSCOPE_REDUCE(reduce_add, a + b) HIPSCOPE_REDUCE(reduce_min, b < a ? b : a) HIPSCOPE_REDUCE(reduce_max, b > a ? b : a)
  HIPSCOPE_REDUCE(reduce_and, a & b) HIPSCOPE_REDUCE(reduce_or, a | b) HIPSCOPE_REDUCE(reduce_xor, a ^ b)
};
}

#define HIPSCOPE_HERE (hipscope::At{__COUNTER__ + 1})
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
#define __match_any_sync(...) HIPSCOPE_HERE.match_any(__VA_ARGS__)
#define __match_any(...) __match_any_sync(hipscope::ACTIVE, __VA_ARGS__)
#define __match_all_sync(...) HIPSCOPE_HERE.match_all(__VA_ARGS__)
#define __match_all(...) __match_all_sync(hipscope::ACTIVE, __VA_ARGS__)
#define __reduce_add_sync(...) HIPSCOPE_HERE.reduce_add(__VA_ARGS__)
#define __reduce_min_sync(...) HIPSCOPE_HERE.reduce_min(__VA_ARGS__)
#define __reduce_max_sync(...) HIPSCOPE_HERE.reduce_max(__VA_ARGS__)
#define __reduce_and_sync(...) HIPSCOPE_HERE.reduce_and(__VA_ARGS__)
#define __reduce_or_sync(...) HIPSCOPE_HERE.reduce_or(__VA_ARGS__)
#define __reduce_xor_sync(...) HIPSCOPE_HERE.reduce_xor(__VA_ARGS__)
