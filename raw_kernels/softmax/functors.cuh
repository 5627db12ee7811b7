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
#include "primitives/exp_sum.cuh"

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
  using State = Select<kLog, SplitExpSum<V>, ExpSum<V>>;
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
    if constexpr (kLog) return {state.max, state.sum.log()};
    else return {state.max, state.normaliser()};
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
DEVICE SignedLog<V> signed_log(SplitExpSum<V> state) {
  const V sum = state.sum.total(), sign = sign_of(sum);
  if constexpr (!kWeighted) return {state.max + state.sum.log(), sign};
  const SplitSum<V> magnitude = {sign * state.sum.at_max, sign * state.sum.below_max};
  return {state.max + (sign * sum < V(0.5) ? logarithm(sign * sum) : magnitude.log()), sign};
}

// As in SciPy, an infinite sum has a NaN sign, and a NaN phase makes the whole logarithm NaN.
DEVICE SignedLog<complex128> complex_log(SplitExpSum<complex128> state, bool with_phase) {
  const auto [real, imag] = state.sum.total();
  const double magnitude = hypot(real, imag), phase = with_phase ? atan2(imag, real) : 0;
  const double divisor = magnitude == 0 ? 1 : magnitude + (magnitude - magnitude);
  const double log_magnitude = magnitude < 0.5 ? log(magnitude) : state.sum.log().real;
  return {{phase == phase ? state.max.real + log_magnitude : phase, phase},
          {real / divisor, imag / divisor}};
}

template <class V, class Result, class Sign, bool kWeighted>
struct LogSumExp {
  using Value = V;
  using State = SplitExpSum<V>;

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
    if constexpr (kWeighted) {
      const V term = state.term(x) * convert<V>(weight);
      return x == state.max ? SplitSum<V>{term, V{}} : SplitSum<V>{V{}, term};
    } else {
      return state.term(x);
    }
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

  static DEVICE PlainSum identity() { return {0}; }
  DEVICE void update_max(V) {}
  DEVICE void start(V) {}
  static DEVICE PlainSum combine(PlainSum a, PlainSum b) { return {a.sum + b.sum}; }

  template <int kLanes, int kLaneStride>
  DEVICE PlainSum combined_in_warp() const {
    return {warp_reduce<kLanes, kLaneStride>(sum, Plus{})};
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
    const V difference = convert<V>(dy) - sum;
    if constexpr (!kLog) return y * difference;
    // A probability near 1 would round away its distance from 1, which may be the whole result.
    const bool dominates = -V(kNearZero) < y && y < V(kNearZero) && sum - sum == 0;
    return dominates ? difference - exp_minus_one(y) * sum : convert<V>(dy) - fast_exp(y) * sum;
  }
};

}  // namespace cupyops::softmax
