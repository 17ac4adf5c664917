enum Op { op_add, op_sub, op_min, op_max, op_and, op_or, op_xor, op_exch, op_cas, op_inc, op_dec };
enum Scope { scope_device, scope_system };

#define APPLY(which, function, ...)                                                      \
  if constexpr (op == which && scope == scope_device) return function(cell, __VA_ARGS__); \
  if constexpr (op == which && scope == scope_system) return function##_system(cell, __VA_ARGS__);

template <Op op, Scope scope, class T> __device__ T apply(T* cell, T operand, T first) {
  APPLY(op_add, atomicAdd, operand)
  APPLY(op_sub, atomicSub, operand)
  APPLY(op_min, atomicMin, operand)
  APPLY(op_max, atomicMax, operand)
  APPLY(op_and, atomicAnd, operand)
  APPLY(op_or, atomicOr, operand)
  APPLY(op_xor, atomicXor, operand)
  APPLY(op_exch, atomicExch, operand)
  APPLY(op_cas, atomicCAS, first, operand)
  APPLY(op_inc, atomicInc, operand)
  APPLY(op_dec, atomicDec, operand)
}

// Even threads contend for one cell, mostly with operands of their own. Odd threads contend for
// another with one operand, so what they get back is known whatever their order. Two cells also
// stop the compiler from merging a wave's atomics into one.
template <Op op, Scope scope, class T> __global__ void contend(T* cells, const T* operands, T* returned, T first) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  T before = apply<op, scope>(&cells[thread % 2], operands[thread], first);
  if (thread % 2) returned[thread / 2] = before;
}
