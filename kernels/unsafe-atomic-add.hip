template <class T> __global__ void add_once(T* cell, T* before) {
  *before = unsafeAtomicAdd(cell, T(10));
}
