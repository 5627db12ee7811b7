// The softmax family as functors. Each sees a line one element at a time: x, with the element of a
// second input beside it.
//
//   State                       what is summed over a line; an ExpSum, or like one
//   level(x, y)                 the value whose maximum the State must make room for
//   term(state, x, y)           an element's part of the sum
//   report(state, line)         stores what the operation returns for each line
//   summary(state, number)      if it returns an array as large as x: what `result` needs ...
//   result(summary, x, y, at)   ... to give the element at position `at` of the line
#pragma once

#include "common/pack.cuh"
#include "softmax/exp_sum.cuh"

namespace cupyops {

struct Nothing {};  // the element of an array that was not given

// ---- softmax and log_softmax ----

struct Unscaled {
  template <class V>
  DEVICE V operator()(V x) const {
    return x;
  }
};

template <class V>
struct Scaled {
  V factor;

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
    return x * factor;
  }
};

template <class V, bool kLog, class Scale>
struct Softmax {
  using Value = V;
  using State = ExpSum<V>;
  struct Summary {
    V max, normaliser;
  };

  Scale scale;

  static DEVICE bool included(Nothing) { return true; }
  static DEVICE bool included(u8 mask) { return mask; }

  template <class Mask>
  DEVICE V level(V x, Mask mask) const {
    return included(mask) ? scale(x) : minus_infinity<V>();
  }

  template <class Mask>
  DEVICE V term(const State& state, V x, Mask mask) const {
    return state.term(level(x, mask));
  }

  template <class Line>
  DEVICE void report(const State&, const Line&) const {}

  template <class I>
  DEVICE Summary summary(const State& state, I) const {
    return {state.max, kLog ? logarithm(state.sum) : state.normaliser()};
  }

  template <class Mask, class I>
  DEVICE V result(const Summary& line, V x, Mask mask, I) const {
    const V shifted = scale(x) - line.max;
    if constexpr (kLog) return included(mask) ? shifted - line.normaliser : minus_infinity<V>();
    else return included(mask) ? fast_exp(shifted) * line.normaliser : V{};
  }
};

// ---- logsumexp ----

template <class V>
struct Signed {
  V log, sign;  // of the magnitude, and the rest
};

template <class V>
DEVICE V sign_of(V x) {
  return x > 0 ? V(1) : x < 0 ? V(-1) : x;
}

template <bool kWeighted, class V>
DEVICE Signed<V> signed_log(ExpSum<V> state) {
  const V sign = sign_of(state.sum);
  return {state.max + logarithm(sign * state.sum), sign};
}

template <bool kWeighted, class V>
DEVICE Signed<V> signed_log(ExpSum<V, Parted<V>> state) {
  const auto [peak, rest] = state.sum;
  const V sum = peak + rest, sign = sign_of(sum);
  if (kWeighted && sign * sum < V(0.5)) return signed_log<true>(ExpSum<V>{state.max, sum});
  const V excess = (sign * peak - 1) + sign * rest;
  if constexpr (kSame<V, float>) return {state.max + log1pf(excess), sign};
  else return {state.max + log1p(excess), sign};
}

template <bool kWeighted>
DEVICE Signed<complex128> signed_log(ExpSum<complex128> state) {
  const complex128 sum = state.sum * fast_exp(complex128{0, state.max.imag});
  const double size = hypot(sum.real, sum.imag), unit = size == 0 ? 1 : size;
  return {{state.max.real + log(size), 0}, {sum.real / unit, sum.imag / unit}};
}

template <class V, class Result, class Sign, bool kWeighted>
struct LogSumExp {
  using Value = V;
  // A 16-bit result hardly shows what parting saves, and leaves the fewest instructions for it.
  static constexpr bool kParted = !kIsHalf<Result> && !kIsComplex<V>;
  using State = ExpSum<V, Select<kParted, Parted<V>, V>>;

  Result* logs;
  Sign* signs;  // or null

  template <class Weight>
  DEVICE V level(V x, Weight weight) const {
    if constexpr (kWeighted) return is_nonzero(weight) ? x : minus_infinity<V>();
    else return x;
  }

  template <class Weight>
  DEVICE auto term(const State& state, V x, Weight weight) const {
    x = level(x, weight);
    V term = state.term(x);
    if constexpr (kWeighted) term = term * convert<V>(weight);
    if constexpr (kParted) return x == state.max ? Parted<V>{term, 0} : Parted<V>{0, term};
    else return term;
  }

  template <class Line>
  DEVICE void report(const State& state, const Line& line) const {
    Signed<V> sum = signed_log<kWeighted>(state);
    if (signs) signs[line.number.first] = convert<Sign>(sum.sign);
    else if constexpr (kIsComplex<V>) sum.log.imag = atan2(sum.sign.imag, sum.sign.real);
    else if (kWeighted && sum.sign < 0) sum.log = quiet_nan<V>();
    logs[line.number.first] = convert<Result>(sum.log);
  }
};

// ---- The backward passes: x is the forward result, and the second input its gradient ----

// A plain sum with ExpSum's interface.
template <class V>
struct Total {
  V sum;

  static DEVICE Total empty() { return {0}; }
  DEVICE void raise(V) {}
  DEVICE void start(V) {}
  DEVICE Total merged(Total other) const { return {sum + other.sum}; }

  template <int kLanes, int kApart>
  DEVICE Total merged_in_warp() const {
    return {warp_reduce<kLanes, kApart>(sum, [](V a, V b) { return a + b; })};
  }
};

template <class V, bool kLog>
struct Backward {
  using Value = V;
  using State = Total<V>;

  template <class G>
  DEVICE V level(V, G) const {
    return 0;
  }

  template <class G>
  DEVICE V term(const State&, V y, G dy) const {
    return kLog ? convert<V>(dy) : y * convert<V>(dy);
  }

  template <class Line>
  DEVICE void report(const State&, const Line&) const {}

  template <class I>
  DEVICE V summary(const State& state, I) const {
    return state.sum;
  }

  template <class G, class I>
  DEVICE V result(V sum, V y, G dy, I) const {
    return kLog ? convert<V>(dy) - fast_exp(y) * sum : y * (convert<V>(dy) - sum);
  }
};

// ---- cross_entropy ----

template <class V, class Label, class Labels, class I>
struct CrossEntropy {
  using Value = V;
  using State = ExpSum<V>;
  struct Summary {
    V max, normaliser;
    I label;
  };
  static constexpr int kIgnored = -1, kInvalid = -2;

  V* losses;
  const Label* labels;
  Labels offset_of;  // a line's label, from the line's number
  I classes;
  bool ignores;
  Label ignore_index;

  DEVICE I label_of(I number) const {
    const Label label = labels[offset_of(number)];
    if (ignores && label == ignore_index) return kIgnored;
    return u64(label) < u64(classes) ? I(label) : kInvalid;
  }

  DEVICE V level(V x, Nothing) const { return x; }
  DEVICE V term(const State& state, V x, Nothing) const { return state.term(x); }

  template <class Line>
  DEVICE void report(const State& state, const Line& line) const {
    const I label = label_of(line.number.first);
    V loss = label == kIgnored ? 0 : quiet_nan<V>();
    if (label >= 0) {
      const V logit = convert<V>(line.x.data[label * line.x.inner.step[0]]);
      loss = (state.max - logit) + logarithm(state.sum);
    }
    losses[line.number.first] = loss;
  }

  DEVICE Summary summary(const State& state, I number) const {
    const I label = label_of(number);
    return {state.max, label == kInvalid ? quiet_nan<V>() : state.normaliser(), label};
  }

  DEVICE V result(const Summary& line, V x, Nothing, I at) const {
    const V probability = fast_exp(x - line.max) * line.normaliser;
    return line.label == kIgnored ? 0 : at == line.label ? probability - 1 : probability;
  }
};

}  // namespace cupyops
