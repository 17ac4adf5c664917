#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#define CHECK(call)                                               \
  if (int status = (call)) {                                      \
    std::printf("error: %s returned %d\n", #call, status);        \
    std::exit(1);                                                 \
  }

// The 16-bit floats, by their bits.
template <int Fraction> struct Short {
  uint16_t bits;
  Short(uint16_t bits = 0) : bits(bits) {}
  operator double() const {
    int top = (1 << (15 - Fraction)) - 1, exponent = bits >> Fraction & top, fraction = bits & ((1 << Fraction) - 1);
    double size = exponent == top ? (fraction ? NAN : INFINITY)
                                  : std::ldexp(fraction | (exponent ? 1 << Fraction : 0), std::max(exponent, 1) - top / 2 - Fraction);
    return bits >> 15 ? -size : size;
  }
};
using Half = Short<10>;
using Bfloat16 = Short<7>;

enum class Memory { device, device_fine, host_coherent, host_noncoherent, managed, managed_coarse };
struct Tolerance { bool any; long double ulp, abs, rel; };
struct Run { size_t start, end; };

// Counts in steps of the type, so that neighbouring floats differ by one.
template <class T> long double rank_of(T value) {
  if (std::numeric_limits<T>::is_integer) return value;
  uint64_t bits = 0, sign = 1ull << (8 * sizeof value - 1);
  std::memcpy(&bits, &value, sizeof value);
  return bits & sign ? -(long double)(bits ^ sign) : bits;
}

template <class T> bool agree(T expected, T observed, Tolerance tolerance) {
  long double a = expected, b = observed, gap = std::fabs(a - b);
  if (!std::memcmp(&expected, &observed, sizeof(T)) || (std::isnan(a) && std::isnan(b))) return true;
  return tolerance.any && std::isfinite(a) && std::isfinite(b) &&
         (std::fabs(rank_of(expected) - rank_of(observed)) <= tolerance.ulp || gap <= tolerance.abs || gap <= tolerance.rel * std::fabs(a));
}

// Sorts groups of `width` values, with NaNs last.
template <class T> std::vector<T> sorted(const std::vector<T>& values, size_t width) {
  std::vector<std::vector<T>> groups;
  for (size_t at = 0; at + width <= values.size(); at += width) groups.emplace_back(&values[at], &values[at] + width);
  auto key = [](T value) { return std::make_pair(std::isnan((double)value) ? INFINITY : rank_of(value), std::signbit((double)value)); };
  std::sort(groups.begin(), groups.end(), [&](auto& a, auto& b) {
    return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(), [&](T x, T y) { return key(x) < key(y); });
  });
  std::vector<T> result;
  for (auto& group : groups) result.insert(result.end(), group.begin(), group.end());
  return result;
}

// `count` values between two guards. Initial values repeat to fill it; without any, it holds poison.
template <class T> struct Buffer {
  const char* name;
  size_t count;
  bool mapped;
  std::vector<unsigned char> image;
  void *base, *pointer;

  Buffer(const char* name, Memory memory, size_t count, std::vector<T> init)
      : name(name), count(count), mapped(memory != Memory::device && memory != Memory::device_fine),
        image(count * sizeof(T) + 2 * GUARD, POISON) {
    static int buffers = 0;
    for (size_t at = 0; at < GUARD; at++) image[at] = image[image.size() - GUARD + at] = 0x40 + (at + 17 * buffers) % 61;
    buffers++;
    for (size_t at = 0; at < count && !init.empty(); at++) std::memcpy(&image[GUARD + at * sizeof(T)], &init[at % init.size()], sizeof(T));

    if (memory == Memory::device) {
      CHECK(hipMalloc(&base, image.size()));
    } else if (memory == Memory::device_fine) {
      CHECK(hipExtMallocWithFlags(&base, image.size(), hipDeviceMallocFinegrained));
    } else if (memory == Memory::managed || memory == Memory::managed_coarse) {
      CHECK(hipMallocManaged(&base, image.size(), hipMemAttachGlobal));
      if (memory == Memory::managed_coarse) CHECK(hipMemAdvise(base, image.size(), hipMemAdviseSetCoarseGrain, DEVICE));
    } else {
      CHECK(hipHostMalloc(&base, image.size(), hipHostMallocMapped | (memory == Memory::host_coherent ? hipHostMallocCoherent : hipHostMallocNonCoherent)));
    }
    pointer = base;
    if (memory == Memory::host_coherent || memory == Memory::host_noncoherent) CHECK(hipHostGetDevicePointer(&pointer, base, 0));
    pointer = (char*)pointer + GUARD;
    if (mapped) std::memcpy(base, image.data(), image.size());
    else CHECK(hipMemcpy(base, image.data(), image.size(), hipMemcpyHostToDevice));
  }

  // Reads the buffer back, and says whether its guards are whole.
  bool fetch() {
    std::vector<unsigned char> before = image;
    if (mapped) std::memcpy(image.data(), base, image.size());
    else CHECK(hipMemcpy(image.data(), base, image.size(), hipMemcpyDeviceToHost));
    size_t end = image.size() - GUARD;
    bool whole = !std::memcmp(&image[0], &before[0], GUARD) && !std::memcmp(&image[end], &before[end], GUARD);
    if (!whole) std::printf("%s was written out of bounds\n", name);
    return whole;
  }

  // Compares the values in `runs`. If `unordered` is not 0, groups of that many may come in any order.
  bool holds(std::vector<Run> runs, std::vector<T> expected, Tolerance tolerance, size_t unordered, bool quiet) {
    std::vector<T> observed;
    std::vector<size_t> places;
    for (Run run : runs)
      for (size_t at = run.start; at < run.end; at++) {
        places.push_back(at);
        observed.emplace_back();
        std::memcpy((void*)&observed.back(), &image[GUARD + at * sizeof(T)], sizeof(T));
      }
    expected.resize(observed.size(), expected.empty() ? T() : expected[0]);
    if (unordered) expected = sorted(expected, unordered), observed = sorted(observed, unordered);
    size_t wrong = 0;
    for (size_t at = 0; at < observed.size(); at++)
      if (!agree(expected[at], observed[at], tolerance) && wrong++ < 8 && !quiet)
        std::printf("%s[%zu]: expected %.20Lg, observed %.20Lg\n", name, places[at], (long double)expected[at], (long double)observed[at]);
    if (wrong && !quiet) std::printf("%s: %zu of %zu values are wrong\n", name, wrong, observed.size());
    return !wrong;
  }
};

// Holds back standard output, from its construction until it is asked what was printed.
struct Output {
  std::FILE* file = std::tmpfile();
  int terminal = dup(1);
  Output() { std::fflush(stdout), dup2(fileno(file), 1); }

  bool has(std::vector<std::string> expected) {
    std::fflush(stdout), dup2(terminal, 1), std::rewind(file);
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

hipFunction_t load(const void* code, const char* symbol) {
  hipModule_t module;
  hipFunction_t function;
  CHECK(hipModuleLoadData(&module, code));
  CHECK(hipModuleGetFunction(&function, module, symbol));
  return function;
}

struct Header { const char *name, *text; };

hipFunction_t compile(const char* source, const std::vector<Header>& headers, const char* kernel, const char* symbol,
                      std::vector<const char*> options) {
  hipDeviceProp_t properties;
  CHECK(hipGetDeviceProperties(&properties, DEVICE));
  std::string target = std::string("--gpu-architecture=") + properties.gcnArchName;
  options.insert(options.begin(), {target.c_str(), "-std=c++17"});

  hiprtcProgram program;
  size_t size;
  std::vector<const char*> names, texts;
  for (const Header& header : headers) names.push_back(header.name), texts.push_back(header.text);
  CHECK(hiprtcCreateProgram(&program, source, "kernel", headers.size(), texts.data(), names.data()));
  CHECK(hiprtcAddNameExpression(program, kernel));
  hiprtcResult compiled = hiprtcCompileProgram(program, options.size(), options.data());
  CHECK(hiprtcGetProgramLogSize(program, &size));
  std::string log(size + 1, 0);
  if (size > 1 && hiprtcGetProgramLog(program, &log[0]) == HIPRTC_SUCCESS) std::puts(log.c_str());
  CHECK(compiled);

  const char* lowered;  // HIP 5 cannot always tell
  if (hiprtcGetLoweredName(program, kernel, &lowered) == HIPRTC_SUCCESS) symbol = lowered;
  CHECK(hiprtcGetCodeSize(program, &size));
  char* code = new char[size];
  CHECK(hiprtcGetCode(program, code));
  return load(code, symbol);
}

hipError_t launch(hipFunction_t kernel, dim3 grid, dim3 block, unsigned shared, std::vector<void*> arguments) {
  if (shared)
    if (hipError_t refusal = hipFuncSetAttribute((const void*)kernel, hipFuncAttributeMaxDynamicSharedMemorySize, shared)) return refusal;
  return hipModuleLaunchKernel(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, nullptr, arguments.data(), nullptr);
}

int verdict(bool portable, bool documented) {
  std::puts(portable ? "pass" : documented ? "quirk" : "fail");
  return !portable && !documented;
}
