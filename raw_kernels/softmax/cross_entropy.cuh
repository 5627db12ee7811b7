// The functors of cross_entropy, with the interface that functors.cuh describes.
#pragma once

#include "softmax/functors.cuh"

namespace cupyops::softmax {

template <class V, class Label, class Labels, class I>
struct CrossEntropy {
  using Value = V;
  using State = SplitExpSum<V>;
  struct LineStats {
    V max, normaliser;
    V at_max;  // the label's gradient if its logit is the maximum, where p - 1 would cancel
    I label;
  };
  static constexpr int kIgnored = -1, kInvalid = -2;

  V* losses;
  const Label* labels;
  Labels offset_of;  // maps a line's index to the offset of its label
  I classes;
  bool ignores;
  Label ignore_index;

  DEVICE I label_of(I index) const {
    const Label label = labels[offset_of(index)];
    if (ignores && label == ignore_index) return kIgnored;
    return u64(label) < u64(classes) ? I(label) : kInvalid;
  }

  DEVICE V logit(V x, NoElement) const { return x; }
  DEVICE V term(const State& state, V x, NoElement) const { return state.term(x); }

  template <class Line>
  DEVICE void write_reduced(const State& state, const Line& line) const {
    const I label = label_of(line.index.value);
    V loss = label == kIgnored ? 0 : quiet_nan<V>();
    if (label >= 0) {
      const V target = convert<V>(line.x.data[label * line.x.inner.step[0]]);
      loss = (state.max - target) + state.sum.log();
    }
    losses[line.index.value] = loss;
  }

  DEVICE LineStats finalize(const State& state, I index) const {
    const I label = label_of(index);
    const V normaliser = label == kInvalid ? quiet_nan<V>() : normaliser_of(state.sum.total());
    return {state.max, normaliser, (0 - state.sum.excess()) * normaliser, label};
  }

  DEVICE V result(const LineStats& line, V x, NoElement, I at) const {
    const V probability = fast_exp(x - line.max) * line.normaliser;
    const V on_label = x == line.max ? line.at_max : probability - 1;
    return line.label == kIgnored ? 0 : at == line.label ? on_label : probability;
  }
};

// ---- With class weights w and label smoothing e over C classes, as PyTorch defines them ----
//
// The loss is that against a soft target: (1 - e) w[label] on the label, and e w[c] / C on every
// class c. The first part is called hard here, and the second spread.

// Beside the sum of exponentials: the sums of the spread targets t and of t * (max - x). Measuring
// from the running maximum keeps a large offset of all the logits from cancelling.
template <class V>
struct SmoothedSum {
  SplitSum<V> exponentials;
  V targets, gaps;
};

template <class V>
DEVICE SmoothedSum<V> operator+(SmoothedSum<V> a, SmoothedSum<V> b) {
  return {a.exponentials + b.exponentials, a.targets + b.targets, a.gaps + b.gaps};
}

template <class V>
DEVICE SmoothedSum<V> rescaled(SmoothedSum<V> sum, V from, V to) {
  const V added = sum.targets == 0 ? 0 : sum.targets * (to - from);  // which may overflow
  return {rescaled(sum.exponentials, from, to), sum.targets, sum.gaps + added};
}

// Plain is a CrossEntropy, and Weights a source of the classes' weights. With kSmooth, any weights
// are also the second input.
template <class Plain, bool kSmooth, class Weights>
struct WeightedCrossEntropy {
  using Value = typename Plain::Value;
  using V = Value;
  using I = decltype(Plain::classes);
  using State = ExpSum<V, Select<kSmooth, SmoothedSum<V>, SplitSum<V>>>;
  struct LineStats {
    V max, normaliser, hard;
    V at_max;  // as in CrossEntropy, before the label's spread target is subtracted
    I label;
  };

  Plain plain;
  Weights weights;
  I weight_step;
  double smoothing;

  DEVICE V hard(I label) const {
    return V(1 - smoothing) * convert<V>(weights.read(label * weight_step)[0]);
  }

  DEVICE V spread(NoElement) const { return kSmooth ? V(smoothing / plain.classes) : 0; }

  template <class Weight>
  DEVICE V spread(Weight weight) const {
    return spread(NoElement()) * convert<V>(weight);
  }

  static DEVICE SmoothedSum<V> sums(const State& state) {
    if constexpr (kSmooth) return state.sum;
    else return {state.sum, 0, 0};
  }

  template <class Weight>
  DEVICE V logit(V x, Weight) const {
    return x;
  }

  template <class Weight>
  DEVICE auto term(const State& state, V x, Weight weight) const {
    if constexpr (kSmooth) {
      const V target = spread(weight);
      return SmoothedSum<V>{SplitSum<V>{} + state.term(x), target, target * (state.max - x)};
    } else {
      return state.term(x);
    }
  }

  template <class Line>
  DEVICE void write_reduced(const State& state, const Line& line) const {
    const I label = plain.label_of(line.index.value);
    V loss = label == Plain::kIgnored ? 0 : quiet_nan<V>();
    if (label >= 0) {
      const SmoothedSum<V> sum = sums(state);
      const V target = convert<V>(line.x.data[label * line.x.inner.step[0]]);
      const V log_sum = sum.exponentials.log();
      loss = hard(label) * ((state.max - target) + log_sum);
      if constexpr (kSmooth) loss += sum.gaps + sum.targets * log_sum;
    }
    plain.losses[line.index.value] = loss;
  }

  DEVICE LineStats finalize(const State& state, I index) const {
    const I label = plain.label_of(index);
    const SmoothedSum<V> sum = sums(state);
    const V on_label = label >= 0 ? hard(label) : quiet_nan<V>();
    const V normaliser = normaliser_of(sum.exponentials.total());
    const V at_max = normaliser * (sum.targets - on_label * sum.exponentials.excess());
    return {state.max, normaliser * (on_label + sum.targets), on_label, at_max, label};
  }

  template <class Weight>
  DEVICE V result(const LineStats& line, V x, Weight weight, I at) const {
    const V off_label = fast_exp(x - line.max) * line.normaliser - spread(weight);
    const V on_label = x == line.max ? line.at_max - spread(weight) : off_label - line.hard;
    return line.label == Plain::kIgnored ? 0 : at == line.label ? on_label : off_label;
  }
};

}  // namespace cupyops::softmax
