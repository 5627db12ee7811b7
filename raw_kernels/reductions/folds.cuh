// The reducers that apply one operator of operators.cuh: products, extremes and bitwise operations.
#pragma once

#include "common/operators.cuh"
#include "primitives/lines_reduce.cuh"

namespace cupyops {

// A is the type that the operator is applied in, which has at least 32 bits.
template <class Op, class A>
struct Folded {
  using Accumulator = A;

  static DEVICE A identity() { return Op::template identity<A>(); }

  template <class Batch>
  static DEVICE A add(A state, const Batch& batch) {
    const auto lift = [](auto x) { return convert<A>(x); };
    return combine(state, fold(batch, identity(), lift, [](A a, A b) { return combine(a, b); }));
  }

  static DEVICE A combine(A a, A b) { return Op::combine(a, b); }
  static DEVICE A finalize(A state, i64) { return state; }
};

// Maximum or Minimum, except that NaN loses against any number.
template <class Op>
struct SkippingNan {
  template <class T>
  static DEVICE T identity() {
    if constexpr (kIsComplex<T>) return {quiet_nan<typename T::Part>(), 0};
    else return quiet_nan<T>();
  }

  template <class T>
  static DEVICE T combine(T a, T b) {
    return is_nan(a) ? b : is_nan(b) ? a : Op::combine(a, b);
  }
};

// The maximum less the minimum.
template <class A>
struct PeakToPeak {
  using Low = Folded<Minimum, A>;
  using High = Folded<Maximum, A>;
  struct Accumulator {
    A low, high;
  };

  static DEVICE Accumulator identity() { return {Low::identity(), High::identity()}; }

  template <class Batch>
  static DEVICE Accumulator add(const Accumulator& state, const Batch& batch) {
    return {Low::add(state.low, batch), High::add(state.high, batch)};
  }

  static DEVICE Accumulator combine(const Accumulator& a, const Accumulator& b) {
    return {Low::combine(a.low, b.low), High::combine(a.high, b.high)};
  }

  static DEVICE A finalize(const Accumulator& state, i64) {
    return Add::combine(state.high, negated(state.low));
  }
};

}  // namespace cupyops
