// Finds the bin of a value along one axis of a histogram, in exact agreement with the edges.
//
// Values are compared with *thresholds*: the edges, rounded inwards to the type C of the values, so
// that each comparison comes out as it would with the edge itself. An interpolation between the
// first and last threshold gives the bin of most values without reading any other. It is monotone,
// so it is wrong only within the *margin* of an edge: its largest error at any threshold, which
// edges.cu measures. A value within it is compared with that threshold. Uneven edges have an
// infinite margin, and are searched.
#pragma once

#include "common/operators.cuh"
#include "primitives/group_reduce.cuh"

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
  using Word = typename Interpolation<C>::Word;
  const C* thresholds;  // one for each edge
  I count;
  Interpolation<C> position_of;
  Real margin;

  // `margins` has one entry, up to kWarp, for each block that measured some. The whole warp calls.
  DEVICE AxisBins(const C* thresholds, I count, const Real* margins, int blocks)
      : thresholds(thresholds),
        count(count),
        position_of(thresholds[0], thresholds[count], count),
        margin(warp_reduce(margins[min(lane_id(), blocks - 1)], Larger{})) {}

  // The bin of each value, or kOutside.
  template <I kOutside, class T, int N>
  DEVICE void find(const T (&values)[N], I (&bins)[N]) const {
    Word found[N];  // at least `count` for a value outside the edges
    bool certain = true;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const auto [edge, distance] = position_of(convert<C>(values[i]));
      found[i] = edge - (bit_cast<Word>(distance) >> (8 * sizeof(Word) - 1));
      certain &= magnitude(distance) > margin;
    }
    if (margin > 1) search(values, found);
    else if (!certain) compare_with_nearest(values, found);
#pragma unroll
    for (int i = 0; i < N; ++i) bins[i] = found[i] < Word(count) ? I(found[i]) : kOutside;
  }

  template <class T, int N>
  DEVICE void compare_with_nearest(const T (&values)[N], Word (&found)[N]) const {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const C value = convert<C>(values[i]);
      const Word edge = position_of(value).edge;
      const C threshold = thresholds[min(edge, Word(count))];
      const bool closes_last_bin = edge == Word(count) && at_most(value, threshold);
      found[i] = edge - (!at_most(threshold, value) || closes_last_bin);
    }
  }

  // A branchless binary search.
  template <class T, int N>
  DEVICE void search(const T (&values)[N], Word (&found)[N]) const {
#pragma unroll
    for (int i = 0; i < N; ++i) found[i] = 0;
#pragma unroll 1
    for (Word length = count; length > 1; length -= length / 2) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const Word middle = found[i] + length / 2;
        if (at_most(thresholds[middle], convert<C>(values[i]))) found[i] = middle;
      }
    }
    const C first = thresholds[0], last = thresholds[count];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const C value = convert<C>(values[i]);
      if (!at_most(first, value) || !at_most(value, last)) found[i] = count;
    }
  }
};

}  // namespace cupyops
