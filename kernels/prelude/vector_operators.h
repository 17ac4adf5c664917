// HIP's arithmetic on vector types. These are templates, so that a kernel's own operators win.

namespace hipscope {
template <class V> struct Vector {};
#define HIPSCOPE_VECTOR(name, size) \
  template <> struct Vector<name##size> { using Self = name##size; using Component = decltype(Self::x); };
#define HIPSCOPE_VECTORS(name) HIPSCOPE_VECTOR(name, 2) HIPSCOPE_VECTOR(name, 3) HIPSCOPE_VECTOR(name, 4)
HIPSCOPE_VECTORS(int) HIPSCOPE_VECTORS(uint) HIPSCOPE_VECTORS(float) HIPSCOPE_VECTOR(double, 2)

template <class V, class F> __device__ V each(F component) {
  using Component = typename Vector<V>::Component;
  V result;
  for (unsigned c = 0; c < sizeof(V) / sizeof(Component); c++) reinterpret_cast<Component*>(&result)[c] = component(c);
  return result;
}
template <class V> __device__ auto at(const V& vector, unsigned c) {
  return reinterpret_cast<const typename Vector<V>::Component*>(&vector)[c];
}
}

#define HIPSCOPE_OPERATOR(op)                                                                             \
  template <class V, class C = typename hipscope::Vector<V>::Component>                                   \
  __device__ V operator op(V a, V b) {                                                                    \
    return hipscope::each<V>([&](unsigned c) { return hipscope::at(a, c) op hipscope::at(b, c); });       \
  }                                                                                                       \
  template <class V> __device__ V operator op(V a, typename hipscope::Vector<V>::Component b) {           \
    return hipscope::each<V>([&](unsigned c) { return hipscope::at(a, c) op b; });                        \
  }                                                                                                       \
  template <class V> __device__ V operator op(typename hipscope::Vector<V>::Component a, V b) {           \
    return hipscope::each<V>([&](unsigned c) { return a op hipscope::at(b, c); });                        \
  }                                                                                                       \
  template <class V, class B> __device__ typename hipscope::Vector<V>::Self& operator op##=(V& a, B b) {  \
    return a = a op b;                                                                                    \
  }
HIPSCOPE_OPERATOR(+) HIPSCOPE_OPERATOR(-) HIPSCOPE_OPERATOR(*) HIPSCOPE_OPERATOR(/)
