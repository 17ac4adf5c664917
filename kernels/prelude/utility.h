// The parts of <utility> that kernels use, for the run-time compilers. It follows `type_traits.h`.

namespace hipscope::library {
template <class T> __device__ constexpr remove_reference_t<T>&& move(T&& value) { return static_cast<remove_reference_t<T>&&>(value); }
template <class T> __device__ constexpr T&& forward(remove_reference_t<T>& value) { return static_cast<T&&>(value); }
template <class T> __device__ constexpr T&& forward(remove_reference_t<T>&& value) { return static_cast<T&&>(value); }
template <class T, class U = T> __device__ constexpr T exchange(T& place, U&& value) {
  T old = library::move(place);
  place = library::forward<U>(value);
  return old;
}
template <class T> __device__ constexpr void swap(T& a, T& b) { b = library::exchange(a, library::move(b)); }

template <class A, class B> struct pair {
  using first_type = A;
  using second_type = B;
  A first;
  B second;
  __device__ constexpr pair() : first(), second() {}
  __device__ constexpr pair(const A& first, const B& second) : first(first), second(second) {}
  template <class C, class D> __device__ constexpr pair(const pair<C, D>& other) : first(other.first), second(other.second) {}
  friend __device__ constexpr bool operator==(const pair& a, const pair& b) { return a.first == b.first && a.second == b.second; }
  friend __device__ constexpr bool operator!=(const pair& a, const pair& b) { return !(a == b); }
  friend __device__ constexpr bool operator<(const pair& a, const pair& b) {
    return a.first < b.first || (!(b.first < a.first) && a.second < b.second);
  }
};
template <class A, class B> __device__ constexpr pair<A, B> make_pair(A first, B second) { return {first, second}; }

template <class T, T... values> struct integer_sequence {
  using value_type = T;
  static __device__ constexpr size_t size() { return sizeof...(values); }
};
// Doubling keeps the depth of instantiation small.
template <class T, bool is_odd, T... values> __device__ constexpr auto doubled(integer_sequence<T, values...>) {
  constexpr T count = sizeof...(values);
  return conditional_t<is_odd, integer_sequence<T, values..., T(count + values)..., T(2 * count)>,
                       integer_sequence<T, values..., T(count + values)...>>();
}
template <class T, size_t length> struct Counting {
  using type = decltype(doubled<T, length % 2 != 0>(typename Counting<T, length / 2>::type()));
};
template <class T> struct Counting<T, 0> { using type = integer_sequence<T>; };
template <class T, T length> using make_integer_sequence = typename Counting<T, length>::type;
template <size_t... values> using index_sequence = integer_sequence<size_t, values...>;
template <size_t length> using make_index_sequence = make_integer_sequence<size_t, length>;
template <class... T> using index_sequence_for = make_index_sequence<sizeof...(T)>;
}
