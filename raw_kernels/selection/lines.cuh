// The groups of a line, to which a selection may confine itself.
//
// Every selection looks for the smallest keys, and among equal keys for the lowest positions.
#pragma once

#include "primitives/merit.cuh"
#include "primitives/ranked_lines.cuh"

namespace cupyops::selection {

using namespace ranked;

// ---- Groups: runs of 2^bits positions. In a contiguous line they start at aligned addresses. ----

// How far before the line's first element its first group starts.
template <class T, class I>
DEVICE int overhang(const Line<T, I, 1>& line) {
  constexpr int kPack = kPackBytes / sizeof(T);
  if (!line.slots_are_adjacent()) return 0;
  return (kPack - elements_to_boundary<kPack>(line.data)) % kPack;
}

// The least key of whole 16-byte packs.
template <class T, int N, class Line>
DEVICE KeyWord<T> least_key(const Pack<T, N>& values, const Line& line) {
#if CUPYOPS_PTX >= 80
  if constexpr (kIsFloat<T> && sizeof(T) <= 4)
    return ordered_key(best_float<false, false>(values, line.descending));
  else
#endif
  {
    KeyWord<T> least = line.key(values[0]);
#pragma unroll
    for (int i = 1; i < N; ++i) least = min(least, line.key(values[i]));
    return least;
  }
}

// Some groups of each line, in rising order.
template <class Whole>
struct ChosenGroups {
  using T = typename Whole::T;
  using I = typename Whole::I;
  Whole lines;
  const I* groups;  // [line][chosen]
  I count, chosen;
  int bits;

  struct Line : Whole::Line {
    const I* groups;
    I size;
    int bits, overhang, skipped;  // slots of the first chosen group that lie before the line

    DEVICE I slots() const { return size; }
    DEVICE I position(I slot) const {
      slot += skipped;
      return (groups[slot >> bits] << bits) + (slot & ((1 << bits) - 1)) - overhang;
    }
    static DEVICE bool slots_are_adjacent() { return false; }
    template <int kPack>
    DEVICE bool has_packs() const {
      return Whole::Line::slots_are_adjacent() && (size | skipped) % kPack == 0;
    }
  };

  DEVICE Line operator[](I line) const {
    const auto whole = lines[line];
    const I* first = groups + line * chosen;
    const int before = overhang(whole), skipped = first[0] == 0 ? before : 0;
    const I excess = max<I>(((first[chosen - 1] + 1) << bits) - before - whole.length, 0);
    return {whole, first, I((chosen << bits) - skipped - excess), bits, before, skipped};
  }
};

}  // namespace cupyops::selection
