// On the host these are the system's own headers, which holds the GPUs' stand-ins to the standard.
#include <algorithm>
#include <cuda/std/type_traits>
#include <limits>
#include <type_traits>
#include <utility>
#include "check.h"

enum class Small : short {};
struct Base {};
struct Derived : Base {};
template <class T> using Limits = std::numeric_limits<T>;

static_assert(std::is_same<int, int>::value && !std::is_same_v<int, const int> && cuda::std::is_same_v<int, int>);
static_assert(std::is_integral_v<const char> && std::is_floating_point<double>::value && !std::is_arithmetic_v<int*>);
static_assert(std::is_signed_v<float> && std::is_unsigned_v<bool> && std::is_pointer_v<int* const> && !std::is_const_v<const int*>);
static_assert(std::is_same_v<std::decay_t<const int (&)[2]>, const int*> && std::is_same_v<std::decay_t<const int&>, int>);
static_assert(std::is_same_v<std::common_type_t<char, long, float>, float> && std::is_same_v<std::underlying_type_t<Small>, short>);
static_assert(std::is_same_v<std::make_unsigned_t<long>, unsigned long> && std::is_same_v<std::make_signed_t<unsigned char>, signed char>);
static_assert(std::is_same_v<std::conditional_t<false, int, std::remove_pointer_t<char*>>, char>);
static_assert(std::is_base_of_v<Base, Derived> && std::is_convertible_v<Derived*, Base*> && !std::is_convertible_v<Base*, Derived*>);
static_assert(Limits<int>::min() == -2147483647 - 1 && Limits<unsigned char>::max() == 255 && Limits<bool>::max());
static_assert(Limits<long long>::max() == 0x7fffffffffffffff && Limits<unsigned long>::digits10 == 19 && Limits<short>::digits == 15);
static_assert(Limits<float>::lowest() == -0x1.fffffep127f && Limits<double>::epsilon() == 0x1p-52 && Limits<float>::min_exponent == -125);
static_assert(Limits<double>::denorm_min() == 0x1p-1074 && Limits<float>::digits10 == 6 && !Limits<Base*>::is_specialized);

namespace std {
template <> struct numeric_limits<Base> { static constexpr int digits = 3; };
}

template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0> __device__ int kind(T) { return 1; }
template <class T, typename std::enable_if<!std::is_integral<T>::value, int>::type = 0> __device__ int kind(T) { return 2; }
template <size_t... I> __device__ int digits(std::index_sequence<I...>) {
  int all = 0;
  return ((all = all * 10 + I), ...);
}

__device__ int run(float one) {
  constexpr float infinity = Limits<float>::infinity(), nan = Limits<float>::quiet_NaN();
  CHECK(one / infinity == 0 && isnan(nan * one) && Limits<Base>::digits == 3);
  CHECK(kind(1) == 1 && kind(one) == 2 && digits(std::make_index_sequence<6>()) == 12345);
  auto [a, b] = std::make_pair(one, 2.0f);
  std::swap(a, b);
  CHECK(std::exchange(a, std::move(b)) == 2 && a == 1 && std::make_pair(1, 2) < std::make_pair(1, 3));
  CHECK(std::min(one, 3.0f) == 1 && std::max<long>(one, 3) == 3 && std::clamp(one, 2.0f, 4.0f) == 2);
  using namespace std;
  CHECK((is_same<decltype(min(1, 2) + max(one, one)), float>::value) && numeric_limits<char>::is_integer);
  return PASSED;
}
