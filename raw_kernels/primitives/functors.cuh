// The functors that the trees of expression.cuh may hold: one for each of CuPy's ufuncs.
//
// They give CuPy's bits. So 16-bit floats are computed in float32 and rounded once, the functions
// are the vendor's, and float32 subnormals are flushed wherever the compiler's options flush them.
// The arguments already have the types of one of the ufunc's loops.
#pragma once

#include "primitives/expression.cuh"
#include "primitives/functors_logic.cuh"
#include "primitives/functors_math.cuh"

namespace cupyops {

// A term of a Euclidean norm.
struct SquaredMagnitude {
  template <class T>
  static DEVICE auto apply(T x) {
    if constexpr (kIsComplex<T>) return x.real * x.real + x.imag * x.imag;
    else return x * x;
  }
};

}  // namespace cupyops
