// The sum of exponentials as a reduction, for the softmax and the logsumexp of segments.
#pragma once

#include "softmax/exp_sum.cuh"

namespace cupyops {

// A reducer that computes in V.
template <class V>
struct SumOfExponentials {
  using Accumulator = ExpSum<V>;
  using Element = Accumulator;

  static DEVICE ExpSum<V> identity() { return ExpSum<V>::empty(); }
  static DEVICE ExpSum<V> combine(ExpSum<V> a, ExpSum<V> b) { return a.merged(b); }

  template <class T>
  static DEVICE ExpSum<V> lift(T value, bool = false) {
    ExpSum<V> single = identity();
    single.start(convert<V>(value));
    single.sum = single.term(convert<V>(value));
    return single;
  }
};

}  // namespace cupyops
