// Reducers for sums.
#pragma once

#include "common/operators.cuh"
#include "primitives/lines_reduce.cuh"

namespace cupyops {

// A floating-point sum, and what its additions have rounded away.
template <class A>
struct Compensated {
  A sum, error;
};

// Knuth's two-sum: a + b, and the exact error of that addition.
template <class A>
DEVICE Compensated<A> two_sum(A a, A b) {
  const auto plus = [](A x, A y) { return Add::combine(x, y); };
  const A sum = plus(a, b), from_b = plus(sum, negated(a)), from_a = plus(sum, negated(from_b));
  return {sum, plus(plus(a, negated(from_a)), plus(b, negated(from_b)))};
}

// A batch is summed pairwise, and batches are added with compensation, so the error does not grow
// with the length of the line. A is float, double or a complex type.
template <class A>
struct FloatSum {
  using Accumulator = Compensated<A>;

  static DEVICE Accumulator identity() { return {}; }

  template <class Batch>
  static DEVICE Accumulator add(const Accumulator& state, const Batch& batch) {
    const A total = fold(
        batch, A{}, [](auto x) { return convert<A>(x); },
        [](A a, A b) { return Add::combine(a, b); });
    const Accumulator both = two_sum(state.sum, total);
    return {both.sum, Add::combine(state.error, both.error)};
  }

  static DEVICE Accumulator combine(const Accumulator& a, const Accumulator& b) {
    const Accumulator both = two_sum(a.sum, b.sum);
    return {both.sum, Add::combine(Add::combine(a.error, b.error), both.error)};
  }

  static DEVICE A finalize(const Accumulator& state, i64) {
    return corrected(state.sum, state.error);
  }

 private:
  // The error of an infinite sum is NaN.
  template <class V>
  static DEVICE V corrected(V sum, V error) {
    if constexpr (kIsComplex<V>)
      return {corrected(sum.real, error.real), corrected(sum.imag, error.imag)};
    else return is_finite(error) ? Add::combine(sum, error) : sum;
  }
};

}  // namespace cupyops
