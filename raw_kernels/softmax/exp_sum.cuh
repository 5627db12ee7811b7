// A sum of exponentials that cannot overflow, in a form that threads can build apart and merge.
//
// V, the type that arithmetic is done in, is float, double or complex128.
#pragma once

#include "common/numeric.cuh"
#include "common/reduce.cuh"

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

// Within two ulps. Unlike `exp` it has no branch, so that the terms of a chunk overlap in time.
DEVICE double fast_exp(double x) {
  constexpr double kLog2E = 0x1.71547652b82fep0;
  constexpr double kLn2 = 0x1.62e42fefa39efp-1, kRestOfLn2 = 0x1.abc9e3b39803fp-56;
  constexpr double kRounder = 0x1.8p52;     // leaves the nearest integer in the low bits of a sum
  x = x < -750 ? -750 : x > 750 ? 750 : x;  // which still gives 0 or inf
  const double rounded = fma(x, kLog2E, kRounder), n = rounded - kRounder;
  const double rest = fma(n, -kRestOfLn2, fma(n, -kLn2, x));
  double factorial = 479001600, series = 1 / factorial;
#pragma unroll
  for (int k = 12; k > 0; --k) series = fma(series, rest, 1 / (factorial /= k));
  // In two steps, since 2^n itself may be out of range.
  const int power = int(bit_cast<u64>(rounded)), half = power >> 1;
  const auto two_to = [](u32 e) { return bit_cast<double>(u64(e + 1023) << 52); };
  return series * two_to(half) * two_to(power - half);
}

// Not inlined: its sine and cosine would take seconds to compile at every element of a chunk.
__device__ __noinline__ complex128 fast_exp(complex128 z) {
  const double size = exp(z.real);
  if (size == 0 || z.imag == 0) return {size, 0};
  return {size * cos(z.imag), size * sin(z.imag)};
}

DEVICE float logarithm(float x) { return logf(x); }
DEVICE double logarithm(double x) { return log(x); }
DEVICE complex128 logarithm(complex128 z) {
  return {log(hypot(z.real, z.imag)), atan2(z.imag, z.real)};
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

// Passes over a NaN in `b`. Complex numbers are ordered as NumPy orders them.
DEVICE float larger(float a, float b) { return fmaxf(a, b); }
DEVICE double larger(double a, double b) { return b > a ? b : a; }
DEVICE complex128 larger(complex128 a, complex128 b) {
  return b.real > a.real || (b.real == a.real && b.imag > a.imag) ? b : a;
}

template <class V>
DEVICE V largest_finite() {
  if constexpr (kSame<V, float>) return 3.40282346638528860e38f;
  else return V{1.79769313486231571e308};
}

template <class V>
DEVICE V minus_infinity() {
  if constexpr (kSame<V, float>) return -infinity<float>();
  else return V{-infinity<double>()};
}

// ---- Sums ----

// Keeps the terms at the maximum apart from the rest, which adding them to would round away.
template <class V>
struct Parted {
  V peak, rest;
};

template <class V>
DEVICE Parted<V> operator+(Parted<V> a, Parted<V> b) {
  return {a.peak + b.peak, a.rest + b.rest};
}

// A sum of exp(x - from) as a sum of exp(x - to).
template <class V>
DEVICE V rebased(V sum, V from, V to) {
  return sum * fast_exp(from - to);
}

template <class V>
DEVICE Parted<V> rebased(Parted<V> sum, V from, V to) {
  return from == to ? sum : Parted<V>{V{}, rebased(sum.peak + sum.rest, from, to)};
}

// The sum of exp(x - max) over some values x.
//
// `max` is held to the finite range, so no difference is ever inf - inf and special values need no
// branch: the sum is 0 if every x is -inf, inf if one is inf, and NaN if one is NaN.
template <class V, class Sum = V>
struct ExpSum {
  V max;
  Sum sum;

  static DEVICE ExpSum empty() { return {V{} - largest_finite<V>(), Sum{}}; }

  // The maximum that values up to `top` call for.
  DEVICE V max_with(V top) const {
    const V most = larger(max, top), limit = largest_finite<V>();
    return larger(limit, most) == limit ? most : limit;
  }

  // Makes room for values up to `top`. The caller then adds their `term`s to `sum`.
  DEVICE void raise(V top) {
    const V to = max_with(top);
    *this = {to, rebased(sum, max, to)};
  }

  // As `raise`, but cheaper, while the sum is empty.
  DEVICE void start(V top) { max = max_with(top); }

  DEVICE V term(V x) const { return fast_exp(x - max); }

  DEVICE ExpSum merged(ExpSum other) const {
    const bool mine = larger(max, other.max) == max;
    const ExpSum high = mine ? *this : other, low = mine ? other : *this;
    return {high.max, high.sum + rebased(low.sum, low.max, high.max)};
  }

  // Merged over kLanes lanes that are kApart apart, with one exponential in all.
  template <int kLanes = kWarp, int kApart = 1>
  DEVICE ExpSum merged_in_warp() const {
    if (kLanes == 1) return *this;
    const V to = warp_reduce<kLanes, kApart>(max, [](V a, V b) { return larger(a, b); });
    const auto add = [](Sum a, Sum b) { return a + b; };
    return {to, warp_reduce<kLanes, kApart>(rebased(sum, max, to), add)};
  }

  // What turns a `term` into a probability. As in SciPy, one inf makes them all NaN.
  DEVICE V normaliser() const { return reciprocal(sum) + (sum - sum); }
};

}  // namespace cupyops
