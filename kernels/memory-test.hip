// The memory test's procedure relies on the order of the patterns and on the layout of the log.
typedef unsigned long long Word;

enum Pattern { Address, Solid, Checkerboard, WalkingBit, Random };
constexpr int kParts = 32, kRecords = 64;

// Two words at a time, because 16-byte accesses are what reaches the memory's full speed.
struct alignas(16) Pair {
  Word first, second;
};

struct Record {
  Word address, expected, observed;
};

struct Log {
  Word finished_blocks, records_wanted;
  Word wrong_words[kParts];  // in each equal part of all the tested memory
  Record records[kRecords];
};

__device__ Word pattern_at(Word address, Word pattern, Word round) {
  switch (pattern) {
    case Address: return address;
    case Solid: return 0;
    case Checkerboard: return address & 8 ? 0xaaaaaaaaaaaaaaaa : 0x5555555555555555;
    case WalkingBit: return Word(1) << (address / 8 + round) % 64;
    default: {
      Word bits = (address + (round << 48)) * 0x9e3779b97f4a7c15;
      bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
      return bits ^ bits >> 32;
    }
  }
}

// `flip` is all ones for a pattern's inverse, and otherwise zero.
__device__ Pair pair_at(const Pair* place, Word pattern, Word round, Word flip) {
  Word address = reinterpret_cast<Word>(place);
  return {pattern_at(address, pattern, round) ^ flip, pattern_at(address + 8, pattern, round) ^ flip};
}

__global__ void write_pattern(Pair* pairs, Word count, Word pattern, Word round, Word flip) {
  for (Word i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    pairs[i] = pair_at(pairs + i, pattern, round, flip);
}

__device__ void record(Log* log, const Word* place, Word expected, Word observed) {
  Word slot = atomicAdd(&log->records_wanted, Word(1));
  if (slot < kRecords) log->records[slot] = {reinterpret_cast<Word>(place), expected, observed};
}

// `pairs` is one piece of the tested memory, and starts at pair `start` of `total`.
// A thread sums its errors before it reports them, so that dead memory does not take hours of atomics.
__global__ void verify_pattern(const Pair* pairs, Word count, Word pattern, Word round, Word flip, Log* log,
                               Word start, Word total) {
  Word part = 0, wrong = 0;
  for (Word i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    Pair observed = pairs[i], expected = pair_at(pairs + i, pattern, round, flip);
    bool first_is_wrong = observed.first != expected.first, second_is_wrong = observed.second != expected.second;
    if (!(first_is_wrong | second_is_wrong)) continue;

    Word this_part = (start + i) * kParts / total;
    if (this_part != part && wrong) {
      atomicAdd(&log->wrong_words[part], wrong);
      wrong = 0;
    }
    part = this_part;
    if (first_is_wrong && wrong++ < 4) record(log, &pairs[i].first, expected.first, observed.first);
    if (second_is_wrong && wrong++ < 4) record(log, &pairs[i].second, expected.second, observed.second);
  }
  if (wrong) atomicAdd(&log->wrong_words[part], wrong);
  if (threadIdx.x == 0) atomicAdd(&log->finished_blocks, Word(1));
}
