// The count, mean and squared deviations of a set of values, from which a variance follows.
//
// The squares of a float span twice its range of exponents, but a standard deviation is never
// larger than the values. So a state whose squares leave the range holds their root instead, and
// is merged by a slower path: in float64, and scaled by a power of two if even that is too narrow.
//
// A thread owns a state. The kernel that takes the reducer says how threads combine their states.
#pragma once

#include "common/operators.cuh"
#include "primitives/exp_sum.cuh"

namespace cupyops {

// Divides float64 magnitudes in three, so that their squares, once scaled, are far inside its
// range.
struct Band {
  enum Number { kOrdinary, kSmall, kLarge, kCount } number = kOrdinary;

  static DEVICE Band of(double magnitude) {
    const bool is_small = magnitude > 0 && magnitude < 0x1p-400;
    return {magnitude > 0x1p400 ? kLarge : is_small ? kSmall : kOrdinary};
  }
  DEVICE double scale() const { return power(kSmall, kLarge); }
  DEVICE double inverse() const { return power(kLarge, kSmall); }

 private:
  DEVICE double power(Number up, Number down) const {
    return number == up ? 0x1p600 : number == down ? 0x1p-600 : 1;
  }
};

// The mean is the unevaluated sum `mean + error`. In one V it would stop moving once a value's
// share of it was below its last place, which happens early for data far from zero.
template <class V, class I>
struct CentralMoments {
  using Wide = CentralMoments<double, I>;
  // The range of `squares`. Terms that underflow are below the last place of the least.
  static constexpr V kLeast = kSame<V, float> ? 0x1p-100 : 0x1p-968;
  static constexpr V kMost = kSame<V, float> ? 0x1p126 : 0x1p1022;

  V mean, error;
  V squares;  // the sum of the squared deviations, or if `is_rooted`, minus the root of their mean
  I count;

  DEVICE bool is_rooted() const {
    if constexpr (kSame<V, float>) return bit_cast<u32>(squares) > 0x80000000u;  // or subnormal
    else return squares < 0;
  }

  // Of the state of one value. No set of *moderate* values has squares that leave the range, for
  // two of them that differ do so by at least the last place of the smaller. NaN is moderate.
  DEVICE bool is_moderate() const {
    constexpr V kLow = kSame<V, float> ? 0x1p-26 : 0x1p-370;
    constexpr V kHigh = kSame<V, float> ? 0x1p40 : 0x1p370;
    const auto rank = [](V x) { return 2 * bit_cast<Bits<sizeof(V)>>(x) - 1; };  // zero is last
    return (rank(mean) >= rank(kLow)) & !(fabs(mean) > kHigh);
  }

  // Numbers in the `Band` that suits the deviations, and the values. Float32 is always ordinary.
  DEVICE double deviation() const {
    if constexpr (kSame<V, float>) return 0;
    else return squares <= 0 ? -squares : squares > 0x1p800 ? squares : 1;
  }
  DEVICE double magnitude() const {
    if constexpr (kSame<V, float>) return 0;
    else return max(max(mean, -mean), deviation());
  }

  // The moments of the scaled values, never rooted.
  DEVICE Wide widened(Band band = {}) const {
    const double scale = band.scale();
    return {convert<double>(mean) * scale, convert<double>(error) * scale,
            scaled_squares(band) * (is_rooted() ? count : 1), count};
  }

  // The mean of their squared deviations.
  DEVICE double scaled_variance(Band band) const {
    return scaled_squares(band) * (is_rooted() ? 1 : reciprocal(V(count)));
  }

  // The inverse of `widened`.
  static DEVICE CentralMoments narrowed(const Wide& wide, Band band = {}) {
    const double inverse = band.inverse();
    const V mean = convert<V>((wide.mean + wide.error) * inverse);
    const double error = (wide.mean - convert<double>(mean) * band.scale()) + wide.error;
    double squares = wide.squares * inverse * inverse;
    if (squares > kMost || (squares < kLeast && wide.squares > 0)) {
      // Refined, as `widened` multiplies by the count again, and the errors would add up.
      const double rough = reciprocal(V(wide.count)), share = rough * (2 - rough * wide.count);
      const double root = sqrt(wide.squares * share) * inverse;
      squares = -min(root, kLargestFinite);  // which only rounding can pass
    }
    return {mean, convert<V>(error * inverse), convert<V>(squares), wide.count};
  }

 private:
  static constexpr double kLargestFinite =
      kSame<V, float> ? 0x1.fffffep127 : 0x1.fffffffffffffp1023;

  DEVICE double scaled_squares(Band band) const {
    const double scaled = convert<double>(squares) * band.scale();
    return scaled * (is_rooted() ? scaled : band.scale());
  }
};

// A reducer for the variance, by the pairwise update of Chan, Golub and LeVeque.
//
//   V          float or double
//   I          the type of the count
//   kInRange_  V holds all the squares: the values are moderate, or come from a narrow type
template <class V, class I, bool kInRange_>
struct Moments {
  using Accumulator = CentralMoments<V, I>;
  static constexpr bool kInRange = kInRange_;

  static DEVICE Accumulator identity() { return {}; }

  template <class T>
  static DEVICE Accumulator lift(T value) {
    const V zero = Add::identity<V>();
    return {convert<V>(value), zero, zero, 1};
  }

  static DEVICE Accumulator combine(const Accumulator& a, const Accumulator& b) {
    const Accumulator both = merged(a, b);
    const bool differ = (a.count != 0) & (b.count != 0) & !same_bits(a.mean, b.mean);
    if (kInRange || !(a.is_rooted() | b.is_rooted() | left_range(both, differ))) return both;
    return merged_in_any_range(a, b);
  }

  // Adds the values that are `kept`. Their own moments take two passes over registers, so a pack
  // costs one merge and one check of the range.
  template <int N>
  static DEVICE Accumulator add(const Accumulator& a, const V (&values)[N], const bool (&kept)[N]) {
    V origin = 0, sum = 0, squares = 0;
    int count = 0;
    Bits<sizeof(V)> differences = 0;
#pragma unroll
    for (int i = N - 1; i >= 0; --i) origin = kept[i] ? values[i] : origin;
    origin = a.count ? a.mean : origin;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (!kept[i]) continue;
      sum += values[i] - origin, ++count;
      differences |= bit_cast<Bits<sizeof(V)>>(values[i]) ^ bit_cast<Bits<sizeof(V)>>(origin);
    }
    const V offset = sum * (count == N ? V(1) / N : reciprocal(V(max(count, 1))));
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const V deviation = (values[i] - origin) - offset;
      if (kept[i]) squares += deviation * deviation;
    }
    Accumulator both = merged(a, {origin, offset, squares, count});
    // NaN may come from differences that overflowed, unless it was there before.
    const bool is_new_nan = is_nan(both.squares) & !is_nan(a.squares);
    if (kInRange || !(a.is_rooted() | is_new_nan | left_range(both, differences != 0))) return both;
    both = identity();  // so that the long-lived state is rounded once, and not for each value
#pragma unroll 1
    for (int turn = 0; turn < N; ++turn) {
      Accumulator one = {};
#pragma unroll
      for (int i = 0; i < N; ++i) one = i == turn && kept[i] ? lift(values[i]) : one;
      if (one.count) both = merged_in_any_range(both, one);
    }
    return merged_in_any_range(a, both);
  }

 private:
  // Small squares are exact if the values do not `differ`.
  static DEVICE bool left_range(const Accumulator& state, bool differ) {
    return (differ & (state.squares < state.kLeast)) | (state.squares > state.kMost);
  }

  template <class W>
  static DEVICE CentralMoments<W, I> merged(const CentralMoments<W, I>& a,
                                            const CentralMoments<W, I>& b) {
    const I count = a.count + b.count;
    const W base = a.count ? a.mean : b.mean;
    const W gap = b.count ? (b.mean - base) + (b.error - a.error) : 0;
    const W step = gap * (b.count ? W(b.count) * W(reciprocal(V(count))) : 0);
    const W offset = a.error + step, mean = Add::combine(base, offset);
    return {mean, offset - (mean - base), a.squares + b.squares + step * (gap * W(a.count)), count};
  }

  static __device__ __noinline__ Accumulator merged_in_any_range(Accumulator a, Accumulator b) {
    const Band band = Band::of(max(a.magnitude(), b.magnitude()));
    return Accumulator::narrowed(merged(a.widened(band), b.widened(band)), band);
  }
};

template <bool kRoot, class V, class... Parts>
__device__ __noinline__ V variance_in_any_range(V correction, Parts... parts) {
  double largest = 0;
  ((largest = max(largest, parts.deviation())), ...);
  const Band band = Band::of(largest);
  const double scaled = (parts.scaled_variance(band) + ...) * correction;
  return convert<V>((kRoot ? sqrt(scaled) : scaled * band.inverse()) * band.inverse());
}

// Of a real number's moments, or of those of a complex one's two parts. With kRoot this is the
// standard deviation. It is NaN if a value was not finite, or if there are no more than `ddof`.
template <bool kRoot, class D, class V, class I, class... Others>
DEVICE V variance(D ddof, const CentralMoments<V, I>& first, const Others&... others) {
  const V zero_or_nan = ((first.mean - first.mean) + ... + (others.mean - others.mean));
  const V spare = V(first.count - Select<kIsFloat<D>, D, I>(ddof));
  const V freedom = first.count > ddof ? spare + zero_or_nan : quiet_nan<V>();
  const V squares = (first.squares + ... + others.squares), quotient = squares / freedom;
  const bool underflows = (squares > 0) & (quotient < first.kLeast);
  if ((first.is_rooted() | ... | others.is_rooted()) | underflows)
    return variance_in_any_range<kRoot>(V(first.count) / freedom, first, others...);
  if constexpr (!kRoot) return quotient;
  else if constexpr (kSame<V, float>) return sqrtf(quotient);
  else return sqrt(quotient);
}

}  // namespace cupyops
