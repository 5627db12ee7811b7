// Cells: a reducer's state in a form that many threads can update at once, without locks, in global
// or in shared memory.
//
// A cell has `clear()`, `add(state)` and `read()`. A barrier or a launch must separate the three.
// A cell in shared memory also says whether it `takes(state)`; one in global memory takes any.
#pragma once

#include "common/atomics.cuh"
#include "statistics/reducers.cuh"

namespace cupyops {

// For a reducer that is one `Operation`.
template <class R>
struct AtomicCell {
  using A = typename R::Accumulator;
  using Op = typename R::Operation;
  A state;

  DEVICE void clear() { state = R::identity(); }
  DEVICE A read() const { return state; }
  static DEVICE bool takes(A) { return true; }

  DEVICE void add(A value) {
    // Few updates change an extreme or a mask, and a read is cheaper than an atomic.
    if constexpr (kIsInteger<A> && !kSame<Op, Add> && !kSame<Op, Multiply>) {
      if (const A old = read_volatile(&state); R::combine(old, value) == old) return;
    }
    atomic_combine<Op>(&state, value);
  }
};

// For any state of 8 bytes, or of 16 where the device can compare and swap that much.
template <class R>
struct alignas(sizeof(typename R::Accumulator)) SwappedCell {
  using A = typename R::Accumulator;
  A state;

  DEVICE void clear() { state = R::identity(); }
  DEVICE A read() const { return state; }
  // Moments here are all of moderate values, so that those can be added with no check.
  static DEVICE bool takes(const A&) { return !kChecksRange<R>; }
  DEVICE void add(const A& value) {
    atomic_change(&state, [&](const A& old) { return R::combine(old, value); });
  }
};

// For `Moments`, by sums that never retry in global memory: of the deviations from the first mean
// to arrive, and of their squares. That mean lies among the values, so in float64 little cancels.
template <class R>
struct ShiftedSumsCell {
  using A = typename R::Accumulator;
  using V = decltype(A::mean);
  using Wide = typename A::Wide;
  using Word = Bits<sizeof(V)>;
  static constexpr Word kUnset = ~Word(0);  // a NaN

  double sum, squares;
  Word shift;
  decltype(A::count) count;

  DEVICE void clear() { *this = {0, 0, kUnset, 0}; }

  // Float64 has no room for the squares of the other bands, unless they are scaled.
  static DEVICE bool takes(const A& value) {
    return R::kInRange || Band::of(value.magnitude()).number == Band::kOrdinary;
  }

  DEVICE A read(Band band = {}) const {
    if (!count) return R::identity();
    const double offset = sum / count, central = max(squares - sum * offset, 0.0);
    if constexpr (R::kInRange) return {bit_cast<V>(shift), V(offset), V(central), count};
    const double origin = convert<double>(bit_cast<V>(shift)) * band.scale();
    return A::narrowed({origin, offset, central, count}, band);
  }

  DEVICE void add(const A& value, Band band = {}) {
    Word agreed = read_volatile(&shift);
    if (agreed == kUnset) agreed = atomicCAS(&shift, kUnset, bit_cast<Word>(value.mean));
    const double origin = convert<double>(agreed == kUnset ? value.mean : bit_cast<V>(agreed));
    const auto wide = R::kInRange ? Wide{value.mean, value.error, value.squares, value.count}
                                  : value.widened(band);
    const double gap = (wide.mean - origin * band.scale()) + wide.error, gaps = gap * value.count;
    atomic_combine<Add>(&count, value.count);
    atomic_combine<Add>(&sum, gaps);
    atomic_combine<Add>(&squares, wide.squares + gaps * gap);
  }
};

// For `Moments` of any float64 values: shifted sums for each `Band`.
template <class R>
struct BandedSumsCell {
  using A = typename R::Accumulator;
  ShiftedSumsCell<R> bands[Band::kCount];

  DEVICE void clear() {
    for (auto& each : bands) each.clear();
  }

  DEVICE A read() const {
    A state = bands[Band::kOrdinary].read();
#pragma unroll 1
    for (int i = Band::kSmall; i < Band::kCount; ++i) {
      if (bands[i].count) state = R::combine(state, bands[i].read({Band::Number(i)}));
    }
    return state;
  }

  DEVICE void add(const A& value) {
    const Band band = R::kInRange ? Band{} : Band::of(value.magnitude());
    bands[band.number].add(value, band);
  }
};

// An array of each kind of cell, one after another, for a chain of `Both`. Their length is a
// multiple of four, which keeps each aligned.
template <class Cell, class... Others>
struct CellArrays {
  char* start;
  i64 length;

  DEVICE Cell& operator[](i64 i) const { return reinterpret_cast<Cell*>(start)[i]; }
  DEVICE auto others() const {
    return CellArrays<Others...>{start + length * sizeof(Cell), length};
  }

  DEVICE void clear(i64 i) const {
    (*this)[i].clear();
    if constexpr (sizeof...(Others) > 0) others().clear(i);
  }

  template <class States>
  static DEVICE bool takes(const States& states) {
    if constexpr (sizeof...(Others) == 0) return Cell::takes(states);
    else return Cell::takes(states.first) && CellArrays<Others...>::takes(states.second);
  }

  template <class States>
  DEVICE void add(i64 i, const States& states) const {
    (*this)[i].add(part<0>(states));
    if constexpr (sizeof...(Others) > 0) others().add(i, states.second);
  }

  DEVICE auto read(i64 i) const {
    if constexpr (sizeof...(Others) == 0) return (*this)[i].read();
    else
      return Pair<typename Cell::A, decltype(others().read(i))>{(*this)[i].read(),
                                                                others().read(i)};
  }
};

// The same cells, to add the states of moderate values to.
template <class Cells>
DEVICE ForModerate<Cells> for_moderate(const Cells& cells) {
  return {cells.start, cells.length};
}

}  // namespace cupyops
