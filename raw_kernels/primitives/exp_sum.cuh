// The state of online softmax (Milakov and Gimelshein): a running maximum, and the sum of
// exp(x - max). The sum cannot overflow, and states of disjoint sets of values can be merged.
//
// V, the type that arithmetic is done in, is float, double or complex128.
//
// A thread owns a state, and only `combined_in_warp` involves other threads.
#pragma once

#include "common/numeric.cuh"
#include "primitives/group_reduce.cuh"

namespace cupyops {

// ---- Arithmetic on V ----

// Two instructions for a float. The relative error is about 2e-7 + |x| * 7e-8.
DEVICE float fast_exp(float x) {
  const float power = x * 1.44269504088896341f;
#if CUPYOPS_PTX
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(power));
  return y;
#else
  return exp2f(power);
#endif
}

// Within two ulps. Unlike `exp` it has no branch, so consecutive calls can be interleaved.
DEVICE double fast_exp(double x) {
  constexpr double kLog2E = 0x1.71547652b82fep0;
  constexpr double kLn2 = 0x1.62e42fefa39efp-1, kLn2Low = 0x1.abc9e3b39803fp-56;
  constexpr double kRoundingBias = 0x1.8p52;  // leaves the nearest integer in the low bits of a sum
  x = x < -750 ? -750 : x > 750 ? 750 : x;    // which still gives 0 or inf
  const double rounded = fma(x, kLog2E, kRoundingBias), n = rounded - kRoundingBias;
  const double reduced = fma(n, -kLn2Low, fma(n, -kLn2, x));
  double factorial = 479001600, series = 1 / factorial;
#pragma unroll
  for (int k = 12; k > 0; --k) series = fma(series, reduced, 1 / (factorial /= k));
  // In two steps, since 2^n itself may be out of range.
  const int power = int(bit_cast<u64>(rounded)), half = power >> 1;
  const auto two_to = [](u32 e) { return bit_cast<double>(u64(e + 1023) << 52); };
  return series * two_to(half) * two_to(power - half);
}

// Special values are those of C99's cexp. Not inlined: its sine and cosine would take seconds to
// compile at every element of a chunk.
__device__ __noinline__ complex128 fast_exp(complex128 z) {
  const double magnitude = exp(z.real);
  if (z.real == -infinity<double>() || z.imag == 0) return {magnitude, 0};
  const double real = magnitude * cos(z.imag);
  return {z.real == infinity<double>() && real != real ? magnitude : real, magnitude * sin(z.imag)};
}

DEVICE float logarithm(float x) { return logf(x); }
DEVICE double logarithm(double x) { return log(x); }
DEVICE complex128 logarithm(complex128 z) {
  return {log(hypot(z.real, z.imag)), atan2(z.imag, z.real)};
}

DEVICE float log_one_plus(float x) { return log1pf(x); }
DEVICE double log_one_plus(double x) { return log1p(x); }
DEVICE complex128 log_one_plus(complex128 z) {
  const auto [real, imag] = z;
  const complex128 direct = logarithm(complex128{1 + real, imag});
  if (!(fabs(real) + fabs(imag) < 0.5)) return direct;
  return {log1p(real * (2 + real) + imag * imag) / 2, direct.imag};
}

// exp(x) - 1 by its Taylor series, for |x| below kNearZero.
constexpr float kNearZero = 0.0625f;
template <class V>
DEVICE V exp_minus_one(V x) {
  V series = 1;
#pragma unroll
  for (int k = kSame<V, float> ? 4 : 9; k > 1; --k) series = 1 + x * (V(1) / k) * series;
  return x * series;
}

DEVICE float reciprocal(float x) {
#if CUPYOPS_PTX
  float y;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
#else
  return 1 / x;
#endif
}
DEVICE double reciprocal(double x) { return 1 / x; }
DEVICE complex128 reciprocal(complex128 z) {
  const double norm = z.real * z.real + z.imag * z.imag;
  return {z.real / norm, -z.imag / norm};
}

DEVICE complex128 operator-(complex128 a, complex128 b) {
  return {a.real - b.real, a.imag - b.imag};
}
DEVICE bool operator==(complex128 a, complex128 b) { return a.real == b.real && a.imag == b.imag; }

// Returns `a` if `b` is NaN. Complex numbers are ordered as NumPy orders them.
DEVICE float max_ignoring_nan(float a, float b) { return fmaxf(a, b); }
DEVICE double max_ignoring_nan(double a, double b) { return b > a ? b : a; }
DEVICE complex128 max_ignoring_nan(complex128 a, complex128 b) {
  return b.real > a.real || (b.real == a.real && b.imag > a.imag) ? b : a;
}

template <class V>
DEVICE V max_finite() {
  if constexpr (kSame<V, float>) return 3.40282346638528860e38f;
  else return V{1.79769313486231571e308};
}

template <class V>
DEVICE V minus_infinity() {
  if constexpr (kSame<V, float>) return -infinity<float>();
  else return V{-infinity<double>()};
}

// ---- Sums ----

// A sum with the terms at the maximum kept separate, so that much smaller terms are not lost to
// rounding when added to them. Terms that add up to a good share of those may be in either part.
template <class V>
struct SplitSum {
  V at_max, below_max;

  DEVICE V total() const { return at_max + below_max; }

  // The total less 1, which is the term of the maximum itself.
  DEVICE V excess() const { return (at_max - V{1}) + below_max; }
  DEVICE V log() const { return log_one_plus(excess()); }
};

// Adds one term exp(x - max).
template <class V>
DEVICE SplitSum<V> operator+(SplitSum<V> sum, V term) {
  if (term == V{1}) sum.at_max = sum.at_max + term;
  else sum.below_max = sum.below_max + term;
  return sum;
}

template <class V>
DEVICE SplitSum<V> operator+(SplitSum<V> a, SplitSum<V> b) {
  return {a.at_max + b.at_max, a.below_max + b.below_max};
}

// Converts a sum of exp(x - from) to a sum of exp(x - to).
template <class V>
DEVICE V rescaled(V sum, V from, V to) {
  return sum * fast_exp(from - to);
}

// A real factor scales each part alone. In a complex product, inf * 0 would make the other NaN.
DEVICE complex128 rescaled(complex128 sum, complex128 from, complex128 to) {
  const complex128 factor = fast_exp(from - to);
  return factor.imag == 0 ? complex128{sum.real * factor.real, sum.imag * factor.real}
                          : sum * factor;
}

template <class V>
DEVICE SplitSum<V> rescaled(SplitSum<V> sum, V from, V to) {
  return from == to ? sum : SplitSum<V>{V{}, rescaled(sum.total(), from, to)};
}

// 1 / sum, or NaN if the sum is inf: as in SciPy, one inf makes every probability NaN.
template <class V>
DEVICE V normaliser_of(V sum) {
  return reciprocal(sum) + (sum - sum);
}

// The sum of exp(x - max) over some values x.
//
// `max` is clamped to the finite range, so no difference is ever inf - inf and special values need
// no branch: the sum is 0 if every x is -inf, inf if one is inf, and NaN if one is NaN.
template <class V, class Sum = V>
struct ExpSum {
  V max;
  Sum sum;

  static DEVICE ExpSum identity() { return {V{} - max_finite<V>(), Sum{}}; }

  // The larger of `max` and `new_max`, clamped to the finite range.
  DEVICE V clamped_max(V new_max) const {
    const V unclamped = max_ignoring_nan(max, new_max), limit = max_finite<V>();
    return max_ignoring_nan(limit, unclamped) == limit ? unclamped : limit;
  }

  // Raises `max` to at least `new_max` and rescales `sum`. The caller then adds the new terms.
  DEVICE void update_max(V new_max) {
    const V to = clamped_max(new_max);
    *this = {to, rescaled(sum, max, to)};
  }

  // `update_max` for an empty state, which has no sum to rescale.
  DEVICE void start(V new_max) { max = clamped_max(new_max); }

  DEVICE V term(V x) const { return fast_exp(x - max); }

  static DEVICE ExpSum combine(ExpSum a, ExpSum b) {
    const bool a_is_higher = max_ignoring_nan(a.max, b.max) == a.max;
    const ExpSum high = a_is_higher ? a : b, low = a_is_higher ? b : a;
    return {high.max, high.sum + rescaled(low.sum, low.max, high.max)};
  }

  // All-reduce over kLanes lanes, kLaneStride apart. Reducing the maximum first takes one
  // exponential.
  template <int kLanes = kWarp, int kLaneStride = 1>
  DEVICE ExpSum combined_in_warp() const {
    if (kLanes == 1) return *this;
    const V to =
        warp_reduce<kLanes, kLaneStride>(max, [](V a, V b) { return max_ignoring_nan(a, b); });
    return {to, warp_reduce<kLanes, kLaneStride>(rescaled(sum, max, to), Plus{})};
  }

  DEVICE V normaliser() const { return normaliser_of(sum); }
};

template <class V>
using SplitExpSum = ExpSum<V, SplitSum<V>>;

}  // namespace cupyops
