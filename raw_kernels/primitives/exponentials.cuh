// The sum of exponentials as a reduction, for the softmax and the logsumexp of segments.
//
// A thread owns a state. The kernel that takes the reducer says how threads combine their states.
#pragma once

#include "primitives/exp_sum.cuh"

namespace cupyops {

// An ExpSum less the 1 that its maximum adds, so that much smaller terms are not rounded away.
template <class V>
struct ExpExcess {
  V max, excess;

  DEVICE ExpSum<V> whole() const { return {max, 1 + excess}; }
  DEVICE V log_sum_exp() const { return max + log_one_plus(excess); }
};

// A reducer that computes in V.
template <class V>
struct SumOfExponentials {
  using Accumulator = ExpExcess<V>;
  using Element = Accumulator;

  static DEVICE Accumulator identity() { return {ExpSum<V>::identity().max, -1}; }

  static DEVICE Accumulator combine(Accumulator a, Accumulator b) {
    const Accumulator high = a.max >= b.max ? a : b, low = a.max >= b.max ? b : a;
    return {high.max, high.excess + rescaled(1 + low.excess, low.max, high.max)};
  }

  template <class T>
  static DEVICE Accumulator lift(T value, bool = false) {
    ExpSum<V> single = ExpSum<V>::identity();
    single.start(convert<V>(value));
    return {single.max, single.term(convert<V>(value)) - 1};
  }
};

}  // namespace cupyops
