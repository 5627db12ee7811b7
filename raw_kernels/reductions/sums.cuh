// The reducers of sums and means.
#pragma once

#include "primitives/functors_terms.cuh"
#include "reductions/folds.cuh"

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
    return add(state, batch, [](auto x) { return convert<A>(x); });
  }

  template <class Batch, class Lift>
  static DEVICE Accumulator add(const Accumulator& state, const Batch& batch, Lift lift) {
    const A total = fold(batch, A{}, lift, [](A a, A b) { return Add::combine(a, b); });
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

// The sum of a pack of 8-bit or 16-bit integers, at one instruction for each word.
template <class T, int N>
DEVICE i32 narrow_sum(const Pack<T, N>& pack) {
#if CUPYOPS_PTX >= 61
  if constexpr (sizeof(pack) >= 4 && !kSame<T, bool>) {
    const auto words = bit_cast<Pack<u32, sizeof(pack) / 4>>(pack);
    i32 sum = 0;
#pragma unroll
    for (int i = 0; i < int(sizeof(pack) / 4); ++i) {
#define CUPYOPS_DOT(name) asm(name ".s32 %0, %1, 0x01010101, %0;" : "+r"(sum) : "r"(words[i]))
      if constexpr (kSame<T, i8>) CUPYOPS_DOT("dp4a.s32");
      else if constexpr (kSame<T, u8>) CUPYOPS_DOT("dp4a.u32");
      else if constexpr (kSame<T, i16>) CUPYOPS_DOT("dp2a.lo.s32");
      else CUPYOPS_DOT("dp2a.lo.u32");
#undef CUPYOPS_DOT
    }
    return sum;
  } else
#endif
    return reduce_pairwise<N>([&](int i) { return i32(pack[i]); }, Plus{});
}

// A is an integer type of 32 or 64 bits, in which the sum wraps.
template <class A>
struct IntegerSum : Folded<Add, A> {
  template <class Batch>
  static DEVICE A add(A state, const Batch& batch) {
    if constexpr (sizeof(typename Batch::Element) < 4) {
      const i32 total = fold_packs(batch, 0, [](auto pack) { return narrow_sum(pack); }, Plus{});
      return Add::combine(state, A(total));
    } else {
      return Folded<Add, A>::add(state, batch);
    }
  }
};

// The mean, in the type A, from the reducer of a sum.
template <class Sum, class A>
struct MeanFromSum : Sum {
  static DEVICE A finalize(const typename Sum::Accumulator& state, i64 length) {
    return mean(convert<A>(Sum::finalize(state, length)), length);
  }
};

// The mean of the elements that are not NaN.
template <class A, class I>
struct NanMean {
  using Sum = FloatSum<A>;
  struct Accumulator {
    Compensated<A> total;
    I count;
  };

  static DEVICE Accumulator identity() { return {}; }

  template <class Batch>
  static DEVICE Accumulator add(const Accumulator& state, const Batch& batch) {
    const auto term = [](auto x) { return ReplaceNan<0>::apply(convert<A>(x)); };
    const int count = fold(batch, 0, [](auto x) { return !is_nan(convert<A>(x)); }, Plus{});
    return {Sum::add(state.total, batch, term), state.count + count};
  }

  static DEVICE Accumulator combine(const Accumulator& a, const Accumulator& b) {
    return {Sum::combine(a.total, b.total), a.count + b.count};
  }

  static DEVICE A finalize(const Accumulator& state, i64) {
    return mean(Sum::finalize(state.total, state.count), state.count);
  }
};

}  // namespace cupyops
