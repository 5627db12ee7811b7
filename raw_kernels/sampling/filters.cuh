// What the two methods of sampling share: a row's settings, the cut that its filters come to, and
// the draw among the classes that the cut keeps.
#pragma once

#include "sampling/logits.cuh"
#include "sampling/philox.cuh"

namespace cupyops::sampling {

// Keeps the classes whose key is above `key`, and the first `ties` of those whose key equals it.
template <class T>
struct Cut {
  Key<T> key;
  u64 ties;

  static DEVICE Cut none() { return {ordered_key(infinite_logit<T>(-1)), 0}; }

  // The fewest ties, each of weight `each`, that make up `missing`.
  static DEVICE Cut reaching(Key<T> key, u64 missing, u64 each) {
    return {key, each > 1 ? ceil_div(missing, each) : missing};
  }
};

// ---- Settings ----

struct Scalar {
  double value;

  template <class I>
  DEVICE double operator[](I) const {
    return value;
  }
};

template <class T, class Offsets>
struct PerRow {
  const T* data;
  Offsets offset_of;

  template <class I>
  DEVICE double operator[](I row) const {
    return convert<double>(data[offset_of(row)]);
  }
};

// A setting that is out of range is reported, and must still do no harm.
DEVICE double clamped(double x, double low, double high) {  // NaN gives `low`
  return x > low ? min(x, high) : low;
}

template <class T>
struct Filters {
  double temperature;
  u64 top_k;  // 0 if it keeps every class
  double top_p, min_p;

  // 1 / temperature, kept finite and above 0 so that no product with it is NaN.
  DEVICE Real<T> scale() const {
    using V = Real<T>;
    const V limit = kSame<V, float> ? V(0x1p125) : V(0x1p1000);
    return reciprocal(min(max(V(temperature), 1 / limit), limit));
  }

  // The mass that top_p must reach. One that only the product's rounding exceeds is reached.
  DEVICE u64 goal(double total) const { return max<u64>(u64(top_p * total * (1 - 0x1p-48)), 1); }

  // The greatest key, or one below it, whose logit has less than `ratio` of the largest's mass.
  DEVICE Key<T> key_below(Key<T> max_key, double ratio) const {
    const double edge = convert<double>(from_key<T>(max_key)) + temperature * log(ratio);
    const T nearest = convert<T>(edge);
    return ordered_key(nearest) - (convert<double>(nearest) < edge ? 0 : 1);
  }

  DEVICE Cut<T> with_min_p(Cut<T> cut, Key<T> max_key) const {
    if (min_p == 0) return cut;
    const Key<T> key = key_below(max_key, min_p);
    return key < cut.key ? cut : Cut<T>{key, 0};
  }
};

// kSelects says whether the call has top_k or top_p. Greedy rows have a top_k of 1 either way.
template <bool kSelecting, class Temperature, class TopK, class TopP, class MinP>
struct Settings {
  static constexpr bool kSelects = kSelecting;

  Temperature temperature;
  TopK top_k;
  TopP top_p;
  MinP min_p;

  template <class T, class I>
  DEVICE Filters<T> of(I row, I length) const {
    const double heat = clamped(temperature[row], 0, 0x1p1000);
    if (heat == 0) return {1, 1, 1, 0};
    const u64 k = kSelects ? u64(clamped(top_k[row], 0, length)) : length;
    return {heat, k < u64(length) ? k : 0, kSelects ? clamped(top_p[row], 0, 1) : 1,
            clamped(min_p[row], 0, 1)};
  }
};

// ---- The draw ----

// The kept classes are laid end to end by mass: those above the cut by position, then its ties.
// A random point among them is a mass within the first kind, or the number of a tie.
struct Draw {
  u64 total;
  bool is_tie;
  u64 at;

  DEVICE Draw(u64 random, u64 above, u64 ties, u64 tie_mass) : total(above + ties * tie_mass) {
    at = __umul64hi(random, total);
    is_tie = at >= above;
    if (is_tie) at = (at - above) / max<u64>(tie_mass, 1);
  }

  template <class T>
  DEVICE u64 weight(Key<T> key, Cut<T> cut, u64 mass) const {
    return is_tie ? key == cut.key : key > cut.key ? mass : 0;
  }
};

template <class T>
struct Results {
  i64* classes;
  Real<T>* logprobs;  // or null

  template <class I>
  DEVICE void write(I index, const Row<T, I>& row, I position, const Masses<T>& masses,
                    u64 total) const {
    classes[index] = position;
    if (!logprobs) return;
    logprobs[index] = masses.exponent(row[position]) - logarithm(Real<T>(total) / masses.unit);
  }

  DEVICE void write_none(i64 index) const {
    classes[index] = -1;
    if (logprobs) logprobs[index] = quiet_nan<Real<T>>();
  }
};

// All the arguments of one call.
template <class LogitsType, class SettingsType, class Seed>
struct Problem {
  using T = typename LogitsType::Element;
  using I = typename LogitsType::Index;
  static constexpr bool kSelects = SettingsType::kSelects;

  LogitsType logits;
  SettingsType settings;
  Seed seed;
  Results<T> results;

  DEVICE Filters<T> filters(I row) const { return settings.template of<T>(row, logits.length); }
};

}  // namespace cupyops::sampling
