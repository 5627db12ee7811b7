// The goal of medians and quantiles: where each falls among a line's ranks, and its value there.
#pragma once

#include "selection/radix.cuh"

namespace cupyops::selection {

// What becomes of a position between two ranks. In the order of `Rounding` in _core/selection.py.
enum Rounding { kLinear, kDown, kUp, kNearest, kMidpoint, kAverageAtRank, kMean };

// A quantile lies `weight` of the way from the element at `rank` to the next.
template <class I>
struct Between {
  I rank;
  double weight;
};

// The fields are those of `Method` in _core/selection.py.
struct Method {
  Rounding rounding;
  int base;
  double offset, slope;
  bool is_single;

  DEVICE double rounded(double x) const { return is_single ? double(float(x)) : x; }

  template <class I>
  DEVICE Between<I> locate(double q, I count) const {
    // Products are rounded before anything is added to them, as NumPy's are.
    const double position =
        rounded(fma(double(count - 1 + base), rounded(q), 0.0)) + (offset + fma(q, slope, 0.0));
    I rank = I(rounding == kNearest ? rint(position) : position);
    double weight = position - double(rank);
    if (rounding == kMidpoint || rounding == kMean) weight = weight > 0 ? 0.5 : 0;
    if (rounding == kUp || (rounding == kAverageAtRank && weight > 0))
      rank += weight > 0, weight = 0;
    else if (rounding == kAverageAtRank) weight = 0.5;
    if (rounding == kDown || rounding == kNearest) weight = 0;
    rank -= base;
    if (rank < 0 || rank >= count - 1) return {max<I>(min<I>(rank, count - 1), 0), 0};
    return {rank, weight};
  }

  DEVICE double interpolate(double a, double b, double weight) const {
    const double gap = b - a;
    if (a == b) return a;
    if (rounding == kMean && fabs(a + b) < infinity<double>()) return (a + b) / 2;
    if (!(fabs(gap) < infinity<double>())) return fma(a, 1 - weight, b * weight);
    return weight < 0.5 ? a + fma(gap, weight, 0.0) : b - fma(gap, 1 - weight, 0.0);
  }

  DEVICE complex128 interpolate(complex128 a, complex128 b, double weight) const {
    return {interpolate(a.real, b.real, weight), interpolate(a.imag, b.imag, weight)};
  }
};

template <class Out, class Fractions, class I, int kOuter>
struct Quantiles {
  static constexpr bool kNeedsKeys = true;
  Out* results;
  OffsetCalculator<I, kOuter> start_of;
  I step;
  Fractions fractions;  // of `whole`
  double whole;
  I ranks;
  Method method;
  bool skips_nan;

  DEVICE Between<I> locate(I j, I length, I nans) const {
    const double q = fractions.read(j)[0] / whole;
    return method.locate(q > 0 ? min(q, 1.0) : 0, I(length - nans));
  }
  DEVICE I rank(I j, I length, I nans) const { return locate(j, length, nans).rank; }
  template <class T>
  DEVICE bool is_enough(const Cut<T, I>&) const {
    return false;
  }

  // `at(rank)` gives the element at the rank that `locate` names, or at the next.
  template <class At>
  DEVICE void write(I line, I j, I length, I nans, At at) const {
    using T = decltype(at(0));
    using Exact = Select<kIsComplex<T>, complex128, double>;
    const Between<I> between = locate(j, length, nans);
    const T low = at(between.rank);
    Out result = convert<Out>(low);
    if (nans > 0 && (!skips_nan || nans == length)) {
      result = convert<Out>(quiet_nan<double>());
    } else if (between.weight > 0) {
      const Exact high = convert<Exact>(at(between.rank + 1));
      result = convert<Out>(method.interpolate(convert<Exact>(low), high, between.weight));
    }
    results[start_of(line) + j * step] = result;
  }

  template <class T>
  DEVICE void write(I line, I j, I length, const Cut<T, I>& cut) const {
    write(line, j, length, cut.nans,
          [&](I rank) { return from_key<T>(rank < cut.less + cut.count ? cut.low : cut.next); });
  }
};

}  // namespace cupyops::selection
