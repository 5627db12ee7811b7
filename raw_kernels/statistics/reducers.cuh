// Reducers: what a statistic keeps of a set of elements, and how two such states merge.
//
// A reducer has an `Accumulator`, its `identity()`, `lift(element)` for the state of one element,
// and `combine(a, b)`. `combine` is associative and commutative, so any method may apply it in any
// order: a state that depends on order carries the row. results.cuh turns states into results.
// A reducer with kAddsPacks also has `add(state, element, kept)`, as `add_pack` describes.
#pragma once

#include "common/offsets.cuh"
#include "common/operators.cuh"
#include "primitives/exponentials.cuh"
#include "primitives/merit.cuh"
#include "primitives/moments.cuh"

namespace cupyops {

// One value of the data, and where it lies. `axes` is the shape that the rows are numbered in.
template <class V, class I, int kAxes>
struct Located {
  V value;
  I row;
  const Shape<I, kAxes>& axes;
};

// ---- Projections: the number that a reducer takes from an element ----

struct TheValue {
  template <class E>
  static DEVICE auto of(const E& element) {
    return element.value;
  }
};

// The ordered key. The least key belongs to the least value, with NaN counted as the greatest.
struct TheKey {
  template <class E>
  static DEVICE auto of(const E& element) {
    return ordered_key(element.value);
  }
};

struct TheRow {
  template <class E>
  static DEVICE auto of(const E& element) {
    return element.row;
  }
};

struct One {
  template <class E>
  static DEVICE int of(const E&) {
    return 1;
  }
};

struct ImaginaryPart {
  template <class E>
  static DEVICE auto of(const E& element) {
    return element.value.imag;
  }
};

// The value times the row's index along one axis, in A.
template <class A, int kAxis>
struct TimesCoordinate {
  template <class E>
  static DEVICE A of(const E& element) {
    const auto index = element.axes.unravel(element.row).at[kAxis];
    return Multiply::combine(convert<A>(element.value), convert<A>(index));
  }
};

// ---- Reducers. Those with `is_empty` can tell whether they have met any element. ----

// The state after each `element(i)` that is `kept[i]`.
template <class R, class Elements, int N>
DEVICE auto add_pack(typename R::Accumulator state, Elements element, const bool (&kept)[N]) {
  if constexpr (kAddsPacks<R>) {
    return R::add(state, element, kept);
  } else {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (kept[i]) state = R::combine(state, R::lift(element(i)));
    }
    return state;
  }
}

// A `Reduction` of a projection. A count adds `One`, and the first row is the minimum of `TheRow`.
// `is_empty` holds only where no element is lifted to the identity, as in those two.
template <class R, class Projection>
struct Fold : R {
  using A = typename R::Accumulator;

  template <class E>
  static DEVICE A lift(const E& element) {
    return R::lift(Projection::of(element));
  }
  static DEVICE bool is_empty(A state) { return same_bits(state, R::identity()); }
};

template <class Moments, class Projection>
struct MomentsOf : Moments {
  using A = typename Moments::Accumulator;

  template <class E>
  static DEVICE A lift(const E& element) {
    return Moments::lift(Projection::of(element));
  }
  static DEVICE bool is_empty(const A& state) { return state.count == 0; }

  template <class Elements, int N>
  static DEVICE A add(const A& state, Elements element, const bool (&kept)[N]) {
    decltype(A::mean) values[N];
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = lift(element(i)).mean;
    return Moments::add(state, values, kept);
  }
};
template <class Moments, class Projection>
constexpr bool kAddsPacks<MomentsOf<Moments, Projection>> = true;

// A number of kWords 64-bit words, the most significant first.
template <int kWords>
struct WideInteger {
  u64 word[kWords];

  DEVICE bool operator<(const WideInteger& other) const {
    bool less = false;
#pragma unroll
    for (int i = kWords - 1; i >= 0; --i)
      less = word[i] == other.word[i] ? less : word[i] < other.word[i];
    return less;
  }
};

// The first row that holds the maximum or the minimum, or else the first that holds NaN. The state
// is one integer, with the value's rank above the complement of the row, and the largest wins.
//
//   kWords    1 where the rank and the row have 32 bits each; else one for the row and each part
//   kNanWins  or else NaN is the greatest value
template <bool kIsMax, int kWords, bool kNanWins>
struct BestRow {
  using Operation = Maximum;
  using Accumulator = Select<kWords == 1, u64, WideInteger<kWords>>;

  static DEVICE Accumulator identity() { return {}; }
  static DEVICE Accumulator combine(Accumulator a, Accumulator b) { return max(a, b); }
  static DEVICE bool is_empty(Accumulator state) { return last_word(state) == 0; }
  static DEVICE i64 row(Accumulator state) {
    return kWords == 1 ? u32(~last_word(state)) : ~last_word(state);
  }

  template <class E>
  static DEVICE Accumulator lift(const E& element) {
    const auto value = element.value;
    const u64 row = ~u64(element.row);
    if constexpr (kWords == 1) {
      return rank(value) << 32 | u32(row);
    } else if constexpr (kWords == 2) {
      return {{rank(value), row}};
    } else {
      const u64 nan = is_nan(value) ? ~u64(0) : 0;
      return {{rank(value.real) | nan, rank(value.imag) | nan, row}};
    }
  }

 private:
  static DEVICE u64 last_word(Accumulator state) {
    if constexpr (kWords == 1) return state;
    else return state.word[kWords - 1];
  }

  template <class V>
  static DEVICE u64 rank(V value) {
    if constexpr (kNanWins) return merit<kIsMax>(value);
    else return Key<V>(kIsMax ? ordered_key(value) : ~ordered_key(value));
  }
};

// ---- Several reducers as one ----

template <class A, class B>
struct Pair {
  A first;
  B second;
};

// The state of reducer number k, in a chain of `Both`.
template <int k, class State>
DEVICE const State& part(const State& state) {
  return state;
}
template <int k, class A, class B>
DEVICE const auto& part(const Pair<A, B>& states) {
  if constexpr (k == 0) return states.first;
  else return part<k - 1>(states.second);
}

template <class First, class Second>
struct Both {
  using Accumulator = Pair<typename First::Accumulator, typename Second::Accumulator>;

  static DEVICE Accumulator identity() { return {First::identity(), Second::identity()}; }
  static DEVICE bool is_empty(const Accumulator& state) { return First::is_empty(state.first); }
  static DEVICE Accumulator combine(const Accumulator& a, const Accumulator& b) {
    return {First::combine(a.first, b.first), Second::combine(a.second, b.second)};
  }
  template <class E>
  static DEVICE Accumulator lift(const E& element) {
    return {First::lift(element), Second::lift(element)};
  }
  template <class Elements, int N>
  static DEVICE Accumulator add(const Accumulator& state, Elements element, const bool (&kept)[N]) {
    return {add_pack<First>(state.first, element, kept),
            add_pack<Second>(state.second, element, kept)};
  }
};
template <class First, class Second>
constexpr bool kAddsPacks<Both<First, Second>> = kAddsPacks<First> || kAddsPacks<Second>;

// The reducers of one call, as the kernels take them.
//
//   Parts     a reducer or a chain of `Both`, the first of which has `is_empty`
//   kSkipNan  NaN counts as no element
//   kBytes    the size that the planner gives the state: one that a `Pack` can be aligned to
template <class Parts, bool kSkipNan, int kBytes>
struct Fused {
  struct alignas(min(kBytes, kPackBytes)) Accumulator {
    typename Parts::Accumulator parts;
  };
  static_assert(sizeof(Accumulator) == kBytes);

  static DEVICE Accumulator identity() { return {Parts::identity()}; }
  static DEVICE bool is_empty(const Accumulator& state) { return Parts::is_empty(state.parts); }
  static DEVICE Accumulator combine(const Accumulator& a, const Accumulator& b) {
    return {Parts::combine(a.parts, b.parts)};
  }
  template <class E>
  static DEVICE Accumulator lift(const E& element) {
    if constexpr (kSkipNan) {
      if (is_nan(element.value)) return identity();
    }
    return {Parts::lift(element)};
  }
  template <class Elements, int N>
  static DEVICE Accumulator add(const Accumulator& state, Elements element, const bool (&kept)[N]) {
    bool counts[N];
#pragma unroll
    for (int i = 0; i < N; ++i) counts[i] = kept[i] && !(kSkipNan && is_nan(element(i).value));
    return {add_pack<Parts>(state.parts, element, counts)};
  }
};
template <class Parts, bool kSkipNan, int kBytes>
constexpr bool kAddsPacks<Fused<Parts, kSkipNan, kBytes>> = kAddsPacks<Parts>;

// ---- Moderate values, whose moments merge with no check of their range ----

template <class State>
DEVICE bool is_moderate(const State&) {
  return true;
}
template <class V, class I>
DEVICE bool is_moderate(const CentralMoments<V, I>& state) {
  return state.is_moderate();
}
template <class A, class B>
DEVICE bool is_moderate(const Pair<A, B>& states) {
  return is_moderate(states.first) & is_moderate(states.second);
}

// `ForModerate<T>` is T with every `Moments` in it made kInRange. Its states are the same.
template <class T>
struct Moderated {
  using Type = T;
};
template <class T>
using ForModerate = typename Moderated<T>::Type;

template <class V, class I, bool kInRange>
struct Moderated<Moments<V, I, kInRange>> {
  using Type = Moments<V, I, true>;
};
template <template <class...> class Outer, class... Inner>
struct Moderated<Outer<Inner...>> {
  using Type = Outer<ForModerate<Inner>...>;
};
template <class Parts, bool kSkipNan, int kBytes>
struct Moderated<Fused<Parts, kSkipNan, kBytes>> {
  using Type = Fused<ForModerate<Parts>, kSkipNan, kBytes>;
};

template <class R>
constexpr bool kChecksRange = !kSame<R, ForModerate<R>>;

// The `Rows` of segmented_rows.cuh that give a reducer each value with its row.
template <class Source, class I, int kRank, int kAxes>
struct NumberedRows {
  using T = typename Source::Element;
  Source source;
  OffsetCalculator<I, kRank> offset_of;
  Shape<I, kAxes> axes;

  DEVICE void prefetch_index(I) const {}
  DEVICE void check_outside(i64, i64) const {}
  DEVICE I find(I row) const { return row; }
  DEVICE bool offset(I row, I& found) const { return found = offset_of(row), true; }
  DEVICE T value_at(I row, I column) const { return source.read(offset_of(row) + column)[0]; }

  DEVICE auto element(I row, T value) const {
    using V = Select<kIsHalf<T>, float, T>;
    return Located<V, I, kAxes>{convert<V>(value), row, axes};
  }
  template <class R>
  DEVICE auto lift(I row, T value, bool = false) const {
    return R::lift(element(row, value));
  }
};

}  // namespace cupyops
