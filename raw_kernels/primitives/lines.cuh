// A *line* is a set of elements that are reduced or scanned together, such as a row for axis=-1. An
// outer loop nest selects a line, and an inner nest runs along it. Arrays have strides over both,
// the outer loops first, so any expression of expression.cuh can be read as lines.
#pragma once

#include "common/offsets.cuh"
#include "primitives/group_reduce.cuh"

namespace cupyops {

// What the elements of a pack are.
enum class Packing {
  kRows,            // neighbours in one line
  kPeeledRows,      // likewise, but a line may start and end between the boundaries of packs
  kColumns,         // one element of each of several neighbouring lines
  kWrappedColumns,  // likewise, with several rows of a narrow matrix read as one
};

template <class I, int kOuter_, int kInner_>
struct Lines {
  using Offset = I;
  static constexpr int kOuter = kOuter_, kInner = kInner_, kRank = kOuter + kInner;
  using At = Point<I, kRank>;

  I count, length;
  Shape<I, kOuter> outer;
  Shape<I, kInner> inner;
  Strides<I, kRank> positions;  // of an element in its line, counted in C order

  // The first element of a line.
  DEVICE At start(I line) const { return placed<0>(outer.unravel(line)); }

  // An element, from the start of its line. They are numbered in the order of the inner nest.
  DEVICE At along(I element) const { return placed<kOuter>(inner.unravel(element)); }

 private:
  template <int kFirst, int N>
  static DEVICE At placed(const Point<I, N>& part) {
    At point = {};
#pragma unroll
    for (int i = 0; i < N; ++i) point.at[kFirst + i] = part.at[i];
    return point;
  }
};

// How blocks divide lines. A *tile* is the lines that a block takes at once, and a *unit* is what
// one load reads along a line: a pack of a row, or one element of a column. If there are too few
// tiles for the device, each is split along the lines into *parts*.
template <class I>
struct LineTiling {
  DynamicGroup group;  // the threads that share a line
  FastDivmod<I> tiles;
  I parts, part_units;
};

}  // namespace cupyops
