// The operations of the softmax family, as functors. Each is given one element at a time: x, and
// the corresponding element y of an optional second input (a mask, weights or a gradient).
//
//   Value                       the type that arithmetic is done in
//   State                       the reduction state of a line: ExpSum, or a type with its interface
//   logit(x, y)                 the value that the running maximum is taken over
//   term(state, x, y)           the element's contribution to the sum
//   write_reduced(state, line)  stores the results that have one value for each line, if any
//
// Operations with an output of the same shape as x also have:
//
//   finalize(state, index)      the constants of line `index` that `result` needs
//   result(stats, x, y, at)     the output element at position `at` of the line
#pragma once

#include "common/pack.cuh"
#include "softmax/exp_sum.cuh"

namespace cupyops::softmax {

struct NoElement {};  // the element of an array that was not given

// ---- softmax and log_softmax ----

struct Unscaled {
  template <class V>
  DEVICE V operator()(V x) const {
    return x;
  }
};

template <class V>
struct Scaled {
  V factor;  // always real

  template <class Source>
  DEVICE explicit Scaled(Source source) : factor(convert<V>(source.read(0)[0])) {}

  // Never fused with the subtraction of the maximum, which was taken over rounded products.
  DEVICE V operator()(V x) const {
#if CUPYOPS_PTX
    if constexpr (kSame<V, float>) return __fmul_rn(x, factor);
    if constexpr (kSame<V, double>) return __dmul_rn(x, factor);
#elif defined(__clang__)
#pragma clang fp contract(off)
#endif
    if constexpr (kIsComplex<V>) return {x.real * factor.real, x.imag * factor.real};
    else return x * factor;
  }
};

template <class V>
struct SoftmaxStats {
  V max, normaliser;
};

template <class V, bool kLog, class Scale>
struct Softmax {
  using Value = V;
  using State = ExpSum<V>;
  using LineStats = SoftmaxStats<V>;

  Scale scale;

  static DEVICE bool included(NoElement) { return true; }
  static DEVICE bool included(u8 mask) { return mask; }

  template <class Mask>
  DEVICE V logit(V x, Mask mask) const {
    return included(mask) ? scale(x) : minus_infinity<V>();
  }

  template <class Mask>
  DEVICE V term(const State& state, V x, Mask mask) const {
    return state.term(logit(x, mask));
  }

  template <class Line>
  DEVICE void write_reduced(const State&, const Line&) const {}

  template <class I>
  DEVICE LineStats finalize(const State& state, I) const {
    return {state.max, kLog ? logarithm(state.sum) : state.normaliser()};
  }

  template <class Mask, class I>
  DEVICE V result(const LineStats& line, V x, Mask mask, I) const {
    const V shifted = scale(x) - line.max;
    if constexpr (kLog) return included(mask) ? shifted - line.normaliser : minus_infinity<V>();
    else return included(mask) ? fast_exp(shifted) * line.normaliser : V{};
  }
};

// A scale for each line. It takes effect through `LineOps`.
template <class T, class Offsets>
struct LineScales {
  const T* data;
  Offsets offset_of;  // maps a line's index to the offset of its scale
};

// The operation as it applies to each of kLines neighbouring lines. Most are the same for all.
template <class Op, int kLines>
struct LineOps {
  template <class PackLines>
  DEVICE LineOps(const Op&, const PackLines&) {}

  static DEVICE const Op& of(const Op& op, int) { return op; }
};

template <class V, bool kLog, class T, class Offsets, int kLines>
struct LineOps<Softmax<V, kLog, LineScales<T, Offsets>>, kLines> {
  V factors[kLines] = {};

  template <class Op, class PackLines>
  DEVICE LineOps(const Op& op, const PackLines& lines) {
    if (!lines.in_range) return;
#pragma unroll
    for (int i = 0; i < kLines; ++i) {
      const auto index = lines.first.neighbour(i).index.value;
      if (lines.owns(i)) factors[i] = convert<V>(op.scale.data[op.scale.offset_of(index)]);
    }
  }

  template <class Op>
  DEVICE Softmax<V, kLog, Scaled<V>> of(const Op&, int line) const {
    return {Scaled<V>(Constant<V>{factors[line]})};
  }
};

// ---- logsumexp ----

template <class V>
struct SignedLog {
  V log, sign;  // log(abs(sum)) and sum / abs(sum)
};

template <class V>
DEVICE V sign_of(V x) {
  return x > 0 ? V(1) : x < 0 ? V(-1) : x;
}

template <bool kWeighted, class V>
DEVICE SignedLog<V> signed_log(ExpSum<V> state) {
  const V sign = sign_of(state.sum);
  return {state.max + logarithm(sign * state.sum), sign};
}

template <bool kWeighted, class V>
DEVICE SignedLog<V> signed_log(ExpSum<V, SplitSum<V>> state) {
  const auto [at_max, below_max] = state.sum;
  const V sum = at_max + below_max, sign = sign_of(sum);
  if (kWeighted && sign * sum < V(0.5)) return signed_log<true>(ExpSum<V>{state.max, sum});
  const V excess = (sign * at_max - 1) + sign * below_max;
  if constexpr (kSame<V, float>) return {state.max + log1pf(excess), sign};
  else return {state.max + log1p(excess), sign};
}

// As in SciPy, an infinite sum has a NaN sign, and a NaN phase makes the whole logarithm NaN.
DEVICE SignedLog<complex128> complex_log(ExpSum<complex128> state, bool with_phase) {
  const auto [real, imag] = state.sum;
  const double magnitude = hypot(real, imag), phase = with_phase ? atan2(imag, real) : 0;
  const double divisor = magnitude == 0 ? 1 : magnitude + (magnitude - magnitude);
  return {{phase == phase ? state.max.real + log(magnitude) : phase, phase},
          {real / divisor, imag / divisor}};
}

template <class V, class Result, class Sign, bool kWeighted>
struct LogSumExp {
  using Value = V;
  // Not for 16-bit results: they gain little accuracy, and their kernels are instruction-bound.
  static constexpr bool kSplit = !kIsHalf<Result> && !kIsComplex<V>;
  using State = ExpSum<V, Select<kSplit, SplitSum<V>, V>>;

  Result* logs;
  Sign* signs;  // or null

  template <class Weight>
  static DEVICE V unless_dropped(V x, Weight weight) {
    if constexpr (kWeighted) return is_nonzero(weight) ? x : minus_infinity<V>();
    else return x;
  }

  // Complex terms are shifted by a real maximum, so rescaling never rotates an infinite sum.
  template <class Weight>
  DEVICE V logit(V x, Weight weight) const {
    if constexpr (kIsComplex<V>) x.imag = 0;
    return unless_dropped(x, weight);
  }

  template <class Weight>
  DEVICE auto term(const State& state, V x, Weight weight) const {
    x = unless_dropped(x, weight);
    V term = state.term(x);
    if constexpr (kWeighted) term = term * convert<V>(weight);
    if constexpr (kSplit) return x == state.max ? SplitSum<V>{term, 0} : SplitSum<V>{0, term};
    else return term;
  }

  template <class Line>
  DEVICE void write_reduced(const State& state, const Line& line) const {
    SignedLog<V> sum;
    if constexpr (kIsComplex<V>) sum = complex_log(state, !signs);
    else sum = signed_log<kWeighted>(state);
    if (signs) {
      signs[line.index.value] = convert<Sign>(sum.sign);
    } else if constexpr (kWeighted && !kIsComplex<V>) {
      if (sum.sign < 0) sum.log = quiet_nan<V>();
    }
    logs[line.index.value] = convert<Result>(sum.log);
  }
};

// ---- The backward passes: x is the forward result, and the second input its gradient ----

// A plain sum with ExpSum's interface.
template <class V>
struct PlainSum {
  V sum;

  static DEVICE PlainSum empty() { return {0}; }
  DEVICE void update_max(V) {}
  DEVICE void start(V) {}
  DEVICE PlainSum merged(PlainSum other) const { return {sum + other.sum}; }

  template <int kLanes, int kLaneStride>
  DEVICE PlainSum merged_in_warp() const {
    return {warp_reduce<kLanes, kLaneStride>(sum, [](V a, V b) { return a + b; })};
  }
};

template <class V, bool kLog>
struct Backward {
  using Value = V;
  using State = PlainSum<V>;

  template <class G>
  DEVICE V logit(V, G) const {
    return 0;
  }

  template <class G>
  DEVICE V term(const State&, V y, G dy) const {
    return kLog ? convert<V>(dy) : y * convert<V>(dy);
  }

  template <class Line>
  DEVICE void write_reduced(const State&, const Line&) const {}

  template <class I>
  DEVICE V finalize(const State& state, I) const {
    return state.sum;
  }

  template <class G, class I>
  DEVICE V result(V sum, V y, G dy, I) const {
    return kLog ? convert<V>(dy) - fast_exp(y) * sum : y * (convert<V>(dy) - sum);
  }
};

}  // namespace cupyops::softmax
