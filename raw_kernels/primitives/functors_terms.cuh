// The functors that reductions and scans need beside those of the ufuncs.
#pragma once

#include "common/operators.cuh"
#include "primitives/functors.cuh"

namespace cupyops {

// For those that skip NaN, as their operator's identity.
template <int kReplacement>
struct ReplaceNan {
  template <class T>
  static DEVICE T apply(T x) {
    return ufunc::IsNan::apply(x) ? convert<T>(kReplacement) : x;
  }
};

// Keeps subnormals, as a sum does.
struct Difference {
  template <class T>
  static DEVICE T apply(T a, T b) {
    return Add::combine(a, negated(b));
  }
};

}  // namespace cupyops
