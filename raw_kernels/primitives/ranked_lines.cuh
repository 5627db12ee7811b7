// What selections and sorts read and write. A line is a set of elements that are ranked together.
#pragma once

#include "common/offsets.cuh"
#include "common/ordered.cuh"
#include "common/pack.cuh"

namespace cupyops::ranked {

// A value whose key orders the other way if `descending`. NaN stays last.
template <class T>
DEVICE T directed(T value, bool descending) {
  if constexpr (kIsComplex<T>) {
    return {directed(value.real, descending), directed(value.imag, descending)};
  } else {
    const Key<T> flip = !descending ? 0 : kIsFloat<T> ? kSignBit<T> : Key<T>(-1);
    return bit_cast<T>(Key<T>(bit_cast<Key<T>>(value) ^ flip));
  }
}

template <class T>
constexpr KeyWord<T> kLastKey = Key<T>(-1);  // a float's is NaN

template <class Element, class Offset, int kInner>
struct Line {
  using T = Element;
  using I = Offset;
  const T* data;
  OffsetCalculator<I, kInner> offset_of;
  I length;
  bool descending;

  // A selection goes through slots 0 to slots() - 1, whose positions rise.
  DEVICE I slots() const { return length; }
  DEVICE I position(I slot) const { return slot; }
  DEVICE bool slots_are_adjacent() const { return kInner == 1 && offset_of.strides.step[0] == 1; }

  // Whether each kPack slots, from the first to the last, are one aligned pack.
  template <int kPack>
  DEVICE bool has_packs() const {
    return slots_are_adjacent() && length % kPack == 0 && elements_to_boundary<kPack>(data) == 0;
  }

  DEVICE T operator[](I position) const { return data[offset_of(position)]; }
  DEVICE KeyWord<T> key(T value) const { return ordered_key(directed(value, descending)); }

  // The element at `position`, which is read only if its key does not give every bit.
  template <class K>
  DEVICE T value(K key, I position) const {
    if constexpr (!kIsComplex<T>) {
      if (!kIsFloat<T> || (key != kSignBit<T> && key != kLastKey<T>))
        return directed(from_key<T>(key), descending);
    }
    return (*this)[position];
  }
};

template <class Element, class Offset, int kOuter, int kInner>
struct Lines {
  using T = Element;
  using I = Offset;
  using Line = ranked::Line<T, I, kInner>;
  const T* data;
  OffsetCalculator<I, kOuter> start_of;
  OffsetCalculator<I, kInner> offset_of;
  I count, length;
  bool descending;

  DEVICE Line operator[](I line) const {
    return {data + start_of(line), offset_of, length, descending};
  }
};

// ---- Results ----

// Values and their positions, laid out alike. Either type may be void, if they are not wanted.
template <class Value, class Index, class I>
struct ResultLine {
  static constexpr bool kHasValues = !kSame<Value, void>, kHasPositions = !kSame<Index, void>;
  Value* values;
  Index* positions;
  I step;

  template <class Line, class K>
  DEVICE void write(I place, const Line& line, K key, I position) const {
    if constexpr (kHasValues) values[place * step] = line.value(key, position);
    if constexpr (kHasPositions) positions[place * step] = position;
  }
};

template <class Value, class Index, class I, int kOuter>
struct Results {
  using Line = ResultLine<Value, Index, I>;
  Line first;
  OffsetCalculator<I, kOuter> start_of;

  DEVICE Line operator[](I number) const {
    Line line = first;
    if constexpr (Line::kHasValues) line.values += start_of(number);
    if constexpr (Line::kHasPositions) line.positions += start_of(number);
    return line;
  }
};

}  // namespace cupyops::ranked
