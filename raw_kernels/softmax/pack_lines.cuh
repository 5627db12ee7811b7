// Which lines a thread's packs cover: one row, or kPack neighbouring columns.
#pragma once

#include "softmax/lines.cuh"

namespace cupyops::softmax {

// The usual case: a pack lies wholly inside the array, or wholly outside.
template <class Group, class Lines, bool kShifted = Group::kShifted>
struct PackLines {
  using I = typename Lines::Index;
  static constexpr int shift = 0;
  static constexpr bool overhangs = false;

  Lines first;
  bool in_range;

  static DEVICE I tiles(const Lines& lines) { return ceil_div<I>(lines.count, Group::kTileLines); }

  DEVICE PackLines(const Lines& lines, I line)
      : first(lines.from(line)), in_range(line < lines.count) {}

  DEVICE bool owns(int) const { return true; }  // if `in_range`
  DEVICE bool may_read_pack(I) const { return true; }

  template <class T, int N>
  DEVICE void write(I at, Pack<T, N> pack) const {
    first.out.write(first.inner.unravel(at), pack);
  }
};

// Stores the elements of an aligned pack that `mask` has a bit for, in the widest aligned pieces.
// The conditions are not nested, so that each becomes a predicate and the warp does not diverge.
template <class T, class Word>
DEVICE void store_masked(T* to, Word word, u32 mask, bool is_stored = false) {
  constexpr int N = sizeof(Word) / sizeof(T);
  constexpr u32 kAll = (1u << N) - 1;
  const bool is_whole = (mask & kAll) == kAll;
  if (is_whole & !is_stored) store_word<kKeep>(reinterpret_cast<Word*>(to), word);
  if constexpr (N > 1) {
    using Half = Packed<T, N / 2>;
    Pack<Half, 2> halves;
    if constexpr (sizeof(Word) == 4) halves = {Half(word), Half(word >> 16)};
    else halves = unpack<Half>(word);
    store_masked(to, halves[0], mask, is_whole);
    store_masked(to + N / 2, halves[1], mask >> N / 2, is_whole);
  }
}

// Columns of rows that start between pack boundaries. Rows that are kPack apart are misaligned
// alike, and a thread takes only such rows. So its packs are aligned, and they all cover the same
// columns: those that start `shift` before its group's. A tile owns one pack of columns fewer than
// its groups cover, and its first and last groups ignore the elements that belong to a neighbour.
template <class Group, class Lines>
struct PackLines<Group, Lines, true> {
  using I = typename Lines::Index;
  static constexpr int kPack = Group::kPack, kWidth = Group::kTileLines - kPack;

  Lines first;
  int shift;
  u32 owned;  // a bit for each element of a pack that the tile owns
  bool in_range;
  bool overhangs;  // the pack starts before its row, or ends after it

  static DEVICE I tiles(const Lines& lines) {
    return lines.count / lines.width() * ceil_div<I>(lines.width(), kWidth);
  }

  // `line` counts kTileLines for each tile.
  DEVICE PackLines(const Lines& lines, I line) {
    const I width = lines.width(), across = ceil_div<I>(width, kWidth);
    const I tile = line / Group::kTileLines, column = tile % across * kWidth;
    const Lines corner = lines.from(tile / across * width + column);
    shift = -elements_to_boundary<kPack>(corner.x.address({Group::lane()})) & (kPack - 1);
    const int offset = Group::first_line() - shift;
    first = corner.neighbour(offset);
    const int end = min<I>(kWidth, width - column) - offset;
    in_range = end > 0;
    owned = in_range ? (1u << min(end, kPack)) - (1u << max(-offset, 0)) : 0;
    overhangs = column + offset < 0 || column + offset + kPack > width;
  }

  DEVICE bool owns(int i) const { return owned >> i & 1; }

  // What overhangs any other row lies between the first and the last, so within the allocation.
  DEVICE bool may_read_pack(I at) const { return !overhangs || (at > 0 && at < first.length - 1); }

  template <class T>
  DEVICE void write(I at, Pack<T, kPack> pack) const {
    store_masked(first.out.address({at}), bit_cast<Packed<T, kPack>>(pack), owned);
  }
};

}  // namespace cupyops::softmax
