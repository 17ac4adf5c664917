// The parts of <type_traits> that kernels use, for the run-time compilers, which have no C++ library.
//
// They reach `std` through a using-directive, so that what a compiler or a kernel declares there
// itself hides them rather than clashes with them.

namespace hipscope::library {
#if defined(__HIPCC_RTC__) && HIP_VERSION_MAJOR < 7
using std::integral_constant, std::bool_constant, std::true_type, std::false_type, std::enable_if;
using std::is_same, std::is_integral, std::is_floating_point, std::is_arithmetic, std::is_signed, std::is_convertible;
#else
template <class T, T constant> struct integral_constant {
  static constexpr T value = constant;
  using value_type = T;
  using type = integral_constant;
  __device__ constexpr operator T() const { return constant; }
  __device__ constexpr T operator()() const { return constant; }
};
template <bool truth> using bool_constant = integral_constant<bool, truth>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <class A, class B> struct is_same : false_type {};
template <class A> struct is_same<A, A> : true_type {};
#define HIPSCOPE_BASIC_TRAITS
#endif

template <class T> struct type_identity { using type = T; };
template <bool, class A, class B> struct conditional : type_identity<A> {};
template <class A, class B> struct conditional<false, A, B> : type_identity<B> {};
template <bool choice, class A, class B> using conditional_t = typename conditional<choice, A, B>::type;
template <bool truth, class T = void> using enable_if_t = typename enable_if<truth, T>::type;
template <class...> using void_t = void;
template <class T> __device__ T&& declval();

#define HIPSCOPE_TRANSFORMATION(name, ...)                        \
  template <class T> struct name : type_identity<__VA_ARGS__> {}; \
  template <class T> using name##_t = typename name<T>::type;
#define HIPSCOPE_REMOVAL(name, pattern) \
  HIPSCOPE_TRANSFORMATION(name, T) template <class T> struct name<pattern> : type_identity<T> {};
template <class T> using type_identity_t = typename type_identity<T>::type;
HIPSCOPE_REMOVAL(remove_const, const T) HIPSCOPE_REMOVAL(remove_volatile, volatile T)
HIPSCOPE_REMOVAL(remove_reference, T&) HIPSCOPE_REMOVAL(remove_pointer, T*) HIPSCOPE_REMOVAL(remove_extent, T[])
template <class T> struct remove_reference<T&&> : type_identity<T> {};
template <class T> struct remove_pointer<T* const> : type_identity<T> {};
template <class T, size_t length> struct remove_extent<T[length]> : type_identity<T> {};
HIPSCOPE_TRANSFORMATION(remove_cv, remove_const_t<remove_volatile_t<T>>)
HIPSCOPE_TRANSFORMATION(remove_cvref, remove_cv_t<remove_reference_t<T>>)
HIPSCOPE_TRANSFORMATION(add_const, const T) HIPSCOPE_TRANSFORMATION(add_pointer, remove_reference_t<T>*)
HIPSCOPE_TRANSFORMATION(add_lvalue_reference, T&) HIPSCOPE_TRANSFORMATION(underlying_type, __underlying_type(T))

template <class A, class B> constexpr bool is_same_v = is_same<A, B>::value;
template <class T, class... Choices> constexpr bool is_one_of = (is_same_v<remove_cv_t<T>, Choices> || ...);
#define HIPSCOPE_PREDICATE(name, ...) \
  template <class T> constexpr bool name##_v = __VA_ARGS__; template <class T> struct name : bool_constant<name##_v<T>> {};
// hipRTC 5 and 6 have these classes, but not the variables.
#ifdef HIPSCOPE_BASIC_TRAITS
#define HIPSCOPE_BASIC_PREDICATE HIPSCOPE_PREDICATE
template <class From, class To, class = void> struct is_convertible : false_type {};
template <class From, class To>
struct is_convertible<From, To, void_t<decltype(declval<void (&)(To)>()(declval<From>()))>> : true_type {};
#else
#define HIPSCOPE_BASIC_PREDICATE(name, ...) template <class T> constexpr bool name##_v = __VA_ARGS__;
#endif
template <class From, class To> constexpr bool is_convertible_v = is_convertible<From, To>::value;
HIPSCOPE_BASIC_PREDICATE(is_floating_point, is_one_of<T, float, double, long double>)
HIPSCOPE_PREDICATE(is_unsigned, is_one_of<T, bool, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long>)
HIPSCOPE_BASIC_PREDICATE(is_signed, is_floating_point_v<T> || is_one_of<T, char, signed char, short, int, long, long long>)
HIPSCOPE_BASIC_PREDICATE(is_arithmetic, is_signed_v<T> || is_unsigned_v<T>)
HIPSCOPE_BASIC_PREDICATE(is_integral, is_arithmetic_v<T> && !is_floating_point_v<T>)
HIPSCOPE_PREDICATE(is_void, is_one_of<T, void>)
HIPSCOPE_PREDICATE(is_const, !is_same_v<T, remove_const_t<T>>)
HIPSCOPE_PREDICATE(is_volatile, !is_same_v<T, remove_volatile_t<T>>)
HIPSCOPE_PREDICATE(is_reference, !is_same_v<T, remove_reference_t<T>>)
HIPSCOPE_PREDICATE(is_pointer, !is_same_v<remove_cv_t<T>, remove_pointer_t<remove_cv_t<T>>>)
HIPSCOPE_PREDICATE(is_array, !is_same_v<T, remove_extent_t<T>>)
HIPSCOPE_PREDICATE(is_enum, __is_enum(T)) HIPSCOPE_PREDICATE(is_class, __is_class(T))
HIPSCOPE_PREDICATE(is_union, __is_union(T)) HIPSCOPE_PREDICATE(is_empty, __is_empty(T))
HIPSCOPE_PREDICATE(is_trivially_copyable, __is_trivially_copyable(T))
template <class Base, class T> struct is_base_of : bool_constant<__is_base_of(Base, T)> {};
template <class Base, class T> constexpr bool is_base_of_v = __is_base_of(Base, T);

template <class... Tests> struct conjunction : bool_constant<(bool(Tests::value) && ...)> {};
template <class... Tests> struct disjunction : bool_constant<(bool(Tests::value) || ...)> {};
template <class... Tests> constexpr bool conjunction_v = conjunction<Tests...>::value;
template <class... Tests> constexpr bool disjunction_v = disjunction<Tests...>::value;
HIPSCOPE_PREDICATE(negation, !bool(T::value))

template <class T> __device__ T by_value(T);
HIPSCOPE_TRANSFORMATION(decay, decltype(library::by_value(declval<T>())))
template <class A, class... Rest> struct common_type : decay<A> {};
template <class A, class B, class... Rest>
struct common_type<A, B, Rest...> : common_type<decltype(true ? declval<A>() : declval<B>()), Rest...> {};
template <class... T> using common_type_t = typename common_type<T...>::type;
template <class F, class... A> struct invoke_result : type_identity<decltype(declval<F>()(declval<A>()...))> {};
template <class F, class... A> using invoke_result_t = typename invoke_result<F, A...>::type;

#define HIPSCOPE_INTEGER_LIKE(sign)                                          \
  conditional_t<is_one_of<T, long long, unsigned long long>, sign long long, \
                conditional_t<sizeof(T) == 1, sign char,                     \
                              conditional_t<sizeof(T) == 2, sign short, conditional_t<sizeof(T) == 4, sign int, sign long>>>>
HIPSCOPE_TRANSFORMATION(make_signed, HIPSCOPE_INTEGER_LIKE(signed))
HIPSCOPE_TRANSFORMATION(make_unsigned, HIPSCOPE_INTEGER_LIKE(unsigned))
}
namespace std { using namespace hipscope::library; }
