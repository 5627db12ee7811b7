// Finds the bin of a value along one axis of a histogram, in exact agreement with the edges.
//
// Values are compared with *thresholds*: the edges, rounded inwards to the type C of the values, so
// that each comparison comes out as it would with the edge itself. An interpolation between the
// first and last threshold gives the bin of most values without reading any other. It is monotone,
// so it is wrong only within the *margin* of an edge: its largest error at any threshold, which
// edges.cu measures. Values within the margin, and all values if the edges are uneven, are
// searched.
#pragma once

#include "common/operations.cuh"
#include "common/reduce.cuh"

namespace cupyops {

// a <= b, with float32 subnormals kept.
template <class C>
DEVICE bool at_most(C a, C b) {
#if CUPYOPS_PTX
  if constexpr (kSame<C, float>) {
    int holds;
    asm("{ .reg .pred p; setp.le.f32 p, %1, %2; selp.s32 %0, 1, 0, p; }"
        : "=r"(holds)
        : "f"(a), "f"(b));
    return holds;
  } else
#endif
    return a <= b;
}

DEVICE float magnitude(float x) { return fabsf(x); }
DEVICE double magnitude(double x) { return fabs(x); }

// Maps the first threshold to 0 and the last to the number of bins.
template <class C>
struct Interpolation {
  using Real = Select<kSame<C, float>, float, double>;
  using Word = Bits<sizeof(Real)>;
  Real first, scale;

  struct Position {
    Word edge;      // the nearest; more than the number of bins if that is outside them
    Real distance;  // from it, in bins
  };

  DEVICE Interpolation(C first, C last, i64 bins)
      : first(Real(first)), scale(Real(bins) / (Real(last) - Real(first))) {}

  DEVICE Real plus(C value, Real addend) const {
    if constexpr (kSame<Real, float>) return fmaf(value - first, scale, addend);
    else return fma(Real(value) - first, scale, addend);
  }

  DEVICE Position operator()(C value) const {
    // In a sum with this number, the last bit of the significand counts ones.
    constexpr Real kRounder = kSame<Real, float> ? 0x1.8p23 : 0x1.8p52;
    const Real sum = plus(value, kRounder);
    return {Word(bit_cast<Word>(sum) - bit_cast<Word>(kRounder)), plus(value, kRounder - sum)};
  }

  // Infinite if the value next to this threshold could be taken for one next to another.
  DEVICE Real error_at(C threshold, i64 edge) const {
    const Real error = magnitude(plus(threshold, -Real(edge)));
    return scale > 0 && error < Real(0.49) ? error : infinity<Real>();
  }
};

template <class C, class I>
struct AxisBins {
  using Real = typename Interpolation<C>::Real;
  const C* thresholds;  // one for each edge
  I count;
  C first, last;
  Interpolation<C> position_of;
  Real margin;

  // `margins` has one entry, up to kWarp, for each block that measured some. The whole warp calls.
  DEVICE AxisBins(const C* thresholds, I count, const Real* margins, int blocks)
      : thresholds(thresholds),
        count(count),
        first(thresholds[0]),
        last(thresholds[count]),
        position_of(first, last, count),
        margin(warp_reduce(margins[min(lane_id(), blocks - 1)],
                           [](Real a, Real b) { return max(a, b); })) {}

  // The bin of each value, or kOutside.
  template <I kOutside, class T, int N>
  DEVICE void find(const T (&values)[N], I (&bins)[N]) const {
    using Word = typename Interpolation<C>::Word;
    bool certain = true;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const auto [edge, distance] = position_of(convert<C>(values[i]));
      const Word bin = edge - (bit_cast<Word>(distance) >> (8 * sizeof(Word) - 1));
      bins[i] = bin < Word(count) ? I(bin) : kOutside;
      certain &= magnitude(distance) > margin;
    }
    if (!certain) search<kOutside>(values, bins);
  }

  // A branchless binary search. With a finite margin it only chooses between two bins.
  template <I kOutside, class T, int N>
  DEVICE void search(const T (&values)[N], I (&bins)[N]) const {
    const bool is_even = margin < 1 && count > 1;
#pragma unroll
    for (int i = 0; i < N; ++i) bins[i] = is_even ? lower_of_two(convert<C>(values[i])) : 0;
#pragma unroll 1
    for (I length = is_even ? 2 : count; length > 1; length -= length / 2) {
      const C* middle = thresholds + length / 2;
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (at_most(middle[bins[i]], convert<C>(values[i]))) bins[i] += length / 2;
      }
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const C value = convert<C>(values[i]);
      if (!at_most(first, value) || !at_most(value, last)) bins[i] = kOutside;
    }
  }

  DEVICE I lower_of_two(C value) const {
    using Word = typename Interpolation<C>::Word;
    return I(min(max(position_of(value).edge, Word(1)), Word(count - 1))) - 1;
  }
};

}  // namespace cupyops
