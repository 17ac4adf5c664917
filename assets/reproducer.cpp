// The helpers of a reproducer. Each starts at a line `//: NAME`, and is copied only into a program
// that uses that name. A helper may use those before it.

//: Int
using Int = __int128;  // wide enough that the expected values never wrap

//: portable
#include <cstdio>
bool portable = true;  // whether every result so far is the one that any device should give

//: documented
bool documented = true;  // whether every result so far is the one that this device is known to give

//: CHECK
#include <cstdio>
#include <cstdlib>
#include <hip/hip_runtime_api.h>
#define CHECK(call)                                                                    \
  if (int status = (call)) {                                                           \
    std::printf("%s returned %d\n%s\n", #call, status, portable ? ON_ERROR : "fail"); \
    std::exit(1);                                                                      \
  }

//: returns
#include <cstdio>
bool returns(const char* step, hipError_t status, hipError_t expected) {
  if (status != expected) std::printf("%s: expected %s, observed %s\n", step, hipGetErrorName(expected), hipGetErrorName(status));
  return status == expected;
}

//: holds
#include <cstdio>
bool holds(const char* claim, bool is_true) {
  if (!is_true) std::printf("this does not hold: %s\n", claim);
  return is_true;
}

//: ShortFloat
#include <algorithm>
#include <cmath>
#include <cstdint>
// A 16-bit float, by its bits.
template <int Fraction> struct ShortFloat {
  uint16_t bits;
  ShortFloat(uint16_t bits = 0) : bits(bits) {}
  operator double() const {
    int top = (1 << (15 - Fraction)) - 1, exponent = bits >> Fraction & top, fraction = bits & ((1 << Fraction) - 1);
    double size = exponent == top ? (fraction ? NAN : INFINITY)
                                  : std::ldexp(fraction | (exponent ? 1 << Fraction : 0), std::max(exponent, 1) - top / 2 - Fraction);
    return bits >> 15 ? -size : size;
  }
};

//: Half
using Half = ShortFloat<10>;

//: Bfloat16
using Bfloat16 = ShortFloat<7>;

//: Fp8
#include <algorithm>
#include <cmath>
#include <cstdint>
// An 8-bit float, by its bits. The FNUZ formats have no infinity, and a NaN in place of negative zero.
template <int Fraction, bool Fnuz> struct Fp8 {
  uint8_t bits;
  Fp8(uint8_t bits = 0) : bits(bits) {}
  operator double() const {
    int rest = bits & 0x7f, exponent = rest >> Fraction, fraction = rest % (1 << Fraction), bias = (64 >> Fraction) - !Fnuz;
    double size = std::ldexp(fraction | (exponent ? 1 << Fraction : 0), std::max(exponent, 1) - bias - Fraction);
    if (Fnuz ? bits == 0x80 : rest >= (Fraction == 2 ? 0x7c : 0x7f)) size = rest == 0x7c ? INFINITY : NAN;
    return bits >> 7 ? -size : size;
  }
};

//: sum
template <class F> auto sum(Int count, F term) {
  decltype(term(0)) total = 0;
  for (Int k = 0; k < count; k++) total += term(k);
  return total;
}

//: pattern
#include <cstdint>
#include <cstring>
#include <type_traits>
// Distinct values that use all of a type's bits. Floats lie between 1/8 and 32 in size.
template <class T> T pattern(Int i, Int c = 0) {
  uint64_t bits = (uint64_t(i) + uint64_t(c) * 0x3d3d3d3d3d3d + 1) * 0x9e3779b97f4a7c15, least = 0, most = 0;
  T value = 0.125, limit = 32;
  if (std::is_floating_point_v<T>) {
    std::memcpy(&least, &value, sizeof(T)), std::memcpy(&most, &limit, sizeof(T));
    bits = uint64_t((bits & (most - least)) != 0) << (8 * sizeof(T) - 1) | (least + (bits & (most - least - 1)));
  }
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

//: random_value
#include <cstdint>
// In [0, 1), and the same on every run.
double random_value(Int seed, Int i, Int c) {
  auto mix = [](uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  };
  return (mix(mix(uint64_t(seed) + 1) + uint64_t(i * 4 + c) * 0x9e3779b97f4a7c15) >> 40) / double(1 << 24);
}

//: elements
#include <algorithm>
#include <cmath>
#include <vector>
template <class T, class F> std::vector<T> elements(size_t count, F value) {
  std::vector<T> all(count);
  for (size_t i = 0; i < count; i++) all[i] = value(i);
  return all;
}

//: vectors
#include <algorithm>
#include <cmath>
#include <vector>
// The components of `count` vectors, one after another.
template <class T, int Width, class F> std::vector<T> vectors(size_t count, F value) {
  std::vector<T> all(count * Width);
  for (size_t at = 0; at < all.size(); at++) all[at] = value(at / Width, at % Width);
  return all;
}

//: poison
#include <cstring>
#include <vector>
// What a buffer starts as, so that a value which nothing writes is noticed.
template <class T> std::vector<T> poison(size_t count) {
  std::vector<T> all(count);
  std::memset((void*)all.data(), POISON, count * sizeof(T));
  return all;
}

//: upload
#include <vector>
template <class T> void upload(T* to, const std::vector<T>& values) {
  CHECK(hipMemcpy(to, values.data(), values.size() * sizeof(T), hipMemcpyDefault));
}

//: upload_on
#include <vector>
template <class T> void upload_on(hipStream_t stream, T* to, const std::vector<T>& values) {
  CHECK(hipMemcpyAsync(to, values.data(), values.size() * sizeof(T), hipMemcpyHostToDevice, stream));
  CHECK(hipStreamSynchronize(stream));
}

//: store
#include <algorithm>
#include <vector>
// Writes from the CPU, with no call to the runtime.
template <class T> void store(T* to, const std::vector<T>& values) { std::copy(values.begin(), values.end(), to); }

//: download
#include <vector>
template <class T> std::vector<T> download(const T* from, size_t count) {
  std::vector<T> values(count);
  CHECK(hipMemcpy(values.data(), from, count * sizeof(T), hipMemcpyDefault));
  return values;
}

//: download_on
#include <vector>
template <class T> std::vector<T> download_on(hipStream_t stream, const T* from, size_t count) {
  std::vector<T> values(count);
  CHECK(hipMemcpyAsync(values.data(), from, count * sizeof(T), hipMemcpyDeviceToHost, stream));
  CHECK(hipStreamSynchronize(stream));
  return values;
}

//: peek
#include <vector>
// Reads from the CPU, with no call to the runtime.
template <class T> std::vector<T> peek(const T* from, size_t count) { return {from, from + count}; }

//: rank_of
#include <cstdint>
#include <cstring>
#include <limits>
// Counts in steps of the type, so that neighbouring floats differ by one.
template <class T> long double rank_of(T value) {
  if (std::numeric_limits<T>::is_integer) return value;
  uint64_t bits = 0, sign = 1ull << (8 * sizeof value - 1);
  std::memcpy(&bits, &value, sizeof value);
  return bits & sign ? -(long double)(bits ^ sign) : bits;
}

//: identical
#include <cstring>
// The same bits, or both NaN.
template <class T> bool identical(T a, T b) { return !std::memcmp(&a, &b, sizeof(T)) || (a != a && b != b); }

//: within
#include <cmath>
// Agreement to within some steps of the type, a difference, or a fraction of the expected value.
auto within(long double ulp, long double abs, long double rel) {
  return [=](auto expected, auto observed) {
    long double a = expected, b = observed, gap = std::fabs(a - b);
    bool close = std::fabs(rank_of(expected) - rank_of(observed)) <= ulp || gap <= abs || gap <= rel * std::fabs(a);
    return identical(expected, observed) || (std::isfinite(a) && std::isfinite(b) && close);
  };
}

//: same
#include <cstdio>
#include <vector>
// Without a name, it prints nothing.
template <class T, class F = bool (*)(T, T)>
bool same(const char* name, const std::vector<T>& observed, const std::vector<T>& expected, F agree = identical<T>) {
  size_t wrong = 0;
  for (size_t i = 0; i < observed.size(); i++)
    if (!agree(expected[i], observed[i]) && wrong++ < 8 && name)
      std::printf("%s[%zu]: expected %.20Lg, observed %.20Lg\n", name, i, (long double)expected[i], (long double)observed[i]);
  if (wrong && name) std::printf("%s: %zu of %zu values are wrong\n", name, wrong, observed.size());
  return !wrong;
}

//: everywhere
#include <algorithm>
#include <cstdio>
#include <vector>
bool everywhere(const char* claim, const std::vector<bool>& is_true) {
  size_t first = std::find(is_true.begin(), is_true.end(), false) - is_true.begin();
  if (first < is_true.size()) std::printf("this does not hold at %zu: %s\n", first, claim);
  return first == is_true.size();
}

//: masked
#include <vector>
// Makes the values that are not checked zero.
template <class T> std::vector<T> masked(std::vector<T> values, const std::vector<bool>& is_checked) {
  for (size_t i = 0; i < values.size(); i++)
    if (!is_checked[i]) values[i] = T();
  return values;
}

//: sorted
#include <algorithm>
#include <cmath>
#include <vector>
// Sorts the first `count` groups of `width` values, with NaNs last.
template <class T> std::vector<T> sorted(std::vector<T> values, size_t count, size_t width) {
  std::vector<std::vector<T>> groups;
  for (size_t i = 0; i < count; i++) groups.emplace_back(&values[i * width], &values[i * width] + width);
  auto key = [](T value) { return value != value ? std::make_pair(HUGE_VALL, false) : std::make_pair(rank_of(value), std::signbit(double(value))); };
  std::sort(groups.begin(), groups.end(), [&](auto& a, auto& b) {
    return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(), [&](T x, T y) { return key(x) < key(y); });
  });
  for (size_t i = 0; i < count; i++) std::copy(groups[i].begin(), groups[i].end(), &values[i * width]);
  return values;
}

//: paired
#include <algorithm>
#include <functional>
#include <vector>
// Reorders the first `count` groups of `width` observed values so that they agree with the expected ones, if any order does.
template <class T, class F>
std::vector<T> paired(const std::vector<T>& observed, const std::vector<T>& expected, size_t count, size_t width, F agree) {
  std::vector<size_t> owner(count, count), seen(count, count);
  std::function<bool(size_t, size_t)> seat = [&](size_t wanted, size_t round) {
    for (size_t at = 0; at < count; at++) {
      if (seen[at] == round || !std::equal(&expected[wanted * width], &expected[wanted * width] + width, &observed[at * width], agree)) continue;
      seen[at] = round;
      if (owner[at] == count || seat(owner[at], round)) return owner[at] = wanted, true;
    }
    return false;
  };
  for (size_t wanted = 0; wanted < count; wanted++)
    if (!seat(wanted, wanted)) return observed;
  std::vector<T> reordered = observed;
  for (size_t at = 0; at < count; at++) std::copy_n(&observed[at * width], width, &reordered[owner[at] * width]);
  return reordered;
}

//: guard_of
#include <cstdint>
#include <cstring>
#include <vector>
// What lies on each side of a buffer, to expose a kernel that goes past its ends: these bits, repeated.
template <class T> std::vector<T> guard_of(std::vector<uint64_t> bits) {
  std::vector<T> guard(GUARD_BYTES / sizeof(T));
  for (size_t i = 0; i < guard.size(); i++) std::memcpy((void*)&guard[i], &bits[i % bits.size()], sizeof(T));
  return guard;
}

//: add_guards
// Writes a guard before and after `count` values, and returns where those start.
template <class T> T* add_guards(T* allocation, size_t count, const std::vector<T>& guard) {
  upload(allocation, guard);
  upload(allocation + guard.size() + count, guard);
  return allocation + guard.size();
}

//: in_bounds
#include <cstdio>
template <class T> bool in_bounds(const char* name, const T* start, size_t count, const std::vector<T>& guard) {
  bool whole = same(nullptr, download(start - guard.size(), guard.size()), guard) && same(nullptr, download(start + count, guard.size()), guard);
  if (!whole) std::printf("%s was written out of bounds\n", name);
  return whole;
}

//: Output
#include <algorithm>
#include <cstdio>
#include <string>
#include <unistd.h>
#include <vector>
// Holds back standard output until it is asked what was printed.
struct Output {
  std::FILE* file = std::tmpfile();
  int terminal = dup(1);
  Output() { std::fflush(stdout), dup2(fileno(file), 1); }
  ~Output() { has({}); }

  bool has(std::vector<std::string> expected) {
    if (terminal < 0) return true;
    std::fflush(stdout), dup2(terminal, 1), std::rewind(file), terminal = -1;
    char* text = nullptr;
    for (size_t size = 0; getline(&text, &size, file) > 0;) {
      std::string line = text;
      std::fputs(text, stdout);
      auto found = std::find(expected.begin(), expected.end(), line.erase(line.find_last_not_of(" \t\r\n") + 1));
      if (found != expected.end()) expected.erase(found);
    }
    for (auto& line : expected) std::printf("never printed: %s\n", line.c_str());
    return expected.empty();
  }
};

//: compile
#include <cstdio>
#include <hip/hiprtc.h>
#include <string>
#include <utility>
#include <vector>
struct Compiled {
  hiprtcProgram program;
  std::vector<char> code;

  // HIP 5 cannot always tell a kernel's symbol, and then the one from the original run is used.
  const char* symbol(const char* kernel, const char* original) {
    const char* lowered;
    return hiprtcGetLoweredName(program, kernel, &lowered) == HIPRTC_SUCCESS ? lowered : original;
  }
};

Compiled compile(const char* source, std::vector<const char*> kernels, std::vector<const char*> options,
                 std::vector<std::pair<const char*, const char*>> headers = {}) {
  hipDeviceProp_t properties;
  CHECK(hipGetDeviceProperties(&properties, DEVICE));
  std::string target = std::string("--gpu-architecture=") + properties.gcnArchName;
  options.insert(options.begin(), {target.c_str(), "-std=c++17"});
  std::vector<const char*> names, texts;
  for (auto [name, text] : headers) names.push_back(name), texts.push_back(text);

  hiprtcProgram program;
  CHECK(hiprtcCreateProgram(&program, source, "kernel", headers.size(), texts.data(), names.data()));
  for (const char* kernel : kernels) CHECK(hiprtcAddNameExpression(program, kernel));
  hiprtcResult compiled = hiprtcCompileProgram(program, options.size(), options.data());
  size_t size;
  CHECK(hiprtcGetProgramLogSize(program, &size));
  std::string log(size + 1, 0);
  if (size > 1 && hiprtcGetProgramLog(program, &log[0]) == HIPRTC_SUCCESS) std::puts(log.c_str());
  CHECK(compiled);

  CHECK(hiprtcGetCodeSize(program, &size));
  std::vector<char> code(size);
  CHECK(hiprtcGetCode(program, code.data()));
  return {program, code};
}

//: launch
template <class... A> hipError_t launch(hipFunction_t kernel, dim3 grid, dim3 block, unsigned shared, hipStream_t stream, A... arguments) {
  void* pointers[] = {&arguments..., nullptr};
  return hipModuleLaunchKernel(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, stream, pointers, nullptr);
}

//: launch_cooperatively
template <class... A> hipError_t launch_cooperatively(hipFunction_t kernel, dim3 grid, dim3 block, unsigned shared, hipStream_t stream, A... arguments) {
  void* pointers[] = {&arguments..., nullptr};
  return hipModuleLaunchCooperativeKernel(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, stream, pointers);
}

//: attribute_of
Int attribute_of(hipFunction_t kernel, hipFunction_attribute attribute) {
  int value;
  CHECK(hipFuncGetAttribute(&value, attribute, kernel));
  return value;
}

//: resident_blocks
// The most blocks of this size that the runtime claims to hold at once.
Int resident_blocks(hipFunction_t kernel, dim3 block, size_t shared) {
  int blocks, multiprocessors;
  CHECK(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, block.x * block.y * block.z, shared));
  CHECK(hipDeviceGetAttribute(&multiprocessors, hipDeviceAttributeMultiprocessorCount, DEVICE));
  return blocks * multiprocessors;
}

//: priority_range
struct PriorityRange { int least, greatest; };
PriorityRange priority_range() {
  PriorityRange range;
  CHECK(hipDeviceGetStreamPriorityRange(&range.least, &range.greatest));
  return range;
}

//: is_done
// Takes the answer of hipEventQuery or hipStreamQuery.
hipError_t is_done(bool* answer, hipError_t status) {
  *answer = status == hipSuccess;
  return status == hipErrorNotReady ? hipSuccess : status;
}

//: is_fine_grained
#include <cstdint>
#include <dlfcn.h>
// HIP's own query is safe only for memory that HSA, the layer below it, does not know.
hipError_t is_fine_grained(bool* answer, const void* pointer) {
  struct { uint32_t size, type; uint64_t unused[5]; uint32_t flags; } info = {sizeof info};
  auto pointer_info = (int (*)(const void*, void*, void*, void*, void*))dlsym(RTLD_DEFAULT, "hsa_amd_pointer_info");
  if (pointer_info(pointer, &info, nullptr, nullptr, nullptr)) return hipErrorUnknown;
  int mode = info.flags & 2 ? hipMemRangeCoherencyModeFineGrain : hipMemRangeCoherencyModeCoarseGrain;
  hipError_t status = info.type ? hipSuccess : hipMemRangeGetAttribute(&mode, sizeof mode, hipMemRangeAttributeCoherencyMode, pointer, 1);
  *answer = mode == hipMemRangeCoherencyModeFineGrain;
  return status;
}

//: map_memory
// Creates the physical memory, unless it has been mapped before.
hipError_t map_memory(void* start, size_t bytes, hipMemGenericAllocationHandle_t& backing, int device) {
  hipMemAllocationProp properties = {hipMemAllocationTypePinned};
  properties.location = {hipMemLocationTypeDevice, device};
  if (!backing)
    if (hipError_t status = hipMemCreate(&backing, bytes, &properties, 0)) return status;
  return hipMemMap(start, bytes, 0, backing, 0);
}

//: set_access
hipError_t set_access(void* start, size_t bytes, hipMemAccessFlags flags, int device) {
  hipMemAccessDesc description = {{hipMemLocationTypeDevice, device}, flags};
  return hipMemSetAccess(start, bytes, &description, 1);
}
