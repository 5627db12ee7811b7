// The goals that move elements, and the stream compaction that moves them once a cut is found.
// Each class of elements keeps its order, so that results repeat from run to run. Padding comes
// after every element and has the last key, so it shifts none of them.
#pragma once

#include "selection/radix.cuh"

namespace cupyops::selection {

// Counts of the elements below the cut's range, but above the cut before it, and of those in it.
template <class I>
struct ClassCounts {
  I below, within;

  DEVICE ClassCounts operator+(ClassCounts other) const {
    return {below + other.below, within + other.within};
  }
};

// The k smallest, in the order of their positions.
template <class Results, class I>
struct TopK {
  static constexpr bool kNeedsKeys = false;
  static constexpr I ranks = 1;
  Results results;
  I k;

  DEVICE I rank(I, I, I) const { return k - 1; }
  template <class T>
  DEVICE bool is_enough(const Cut<T, I>& cut) const {
    return cut.less + cut.count == k;
  }
  DEVICE bool keeps_greater() const { return false; }

  // Where an element goes, or -1. `earlier` counts those that came before it.
  template <class T>
  DEVICE I place(const Cut<T, I>& cut, I, ClassCounts<I> earlier, bool is_below, bool is_within,
                 I) const {
    const I ties = k - cut.less;
    const bool is_kept = is_below | (is_within & (earlier.within < ties));
    return is_kept ? earlier.below + min(earlier.within, ties) : -1;
  }
};

// Puts rising ranks in their sorted places. Each moves the elements since the rank before. A lone
// rank also moves the greater ones; of several, the last must be that of the line's last element.
template <class Results, class I>
struct Partition {
  static constexpr bool kNeedsKeys = false;
  Results results;
  const i64* list;  // or none, for `only`
  I ranks, only;

  DEVICE I rank(I j, I, I) const { return list ? I(list[j]) : only; }
  template <class T>
  DEVICE bool is_enough(const Cut<T, I>& cut) const {
    return cut.count == 1;
  }
  DEVICE bool keeps_greater() const { return ranks == 1; }

  // `placed` counts the elements that earlier ranks have moved.
  template <class T>
  DEVICE I place(const Cut<T, I>& cut, I placed, ClassCounts<I> earlier, bool is_below,
                 bool is_within, I slot) const {
    const I below = placed + earlier.below, within = cut.less + earlier.within;
    const I greater =
        (cut.less + cut.count + (slot - earlier.below - earlier.within)) | -I(!keeps_greater());
    const I above = is_within ? within : greater;
    return is_below ? below : above;
  }
};

// The keys that one rank moves: from just above the cut before it, if any, to the end of its own.
template <class T, class I>
struct Classes {
  using K = KeyWord<T>;
  Cut<T, I> cut;
  K floor;
  I placed;

  DEVICE static Classes of(const Cut<T, I>& cut) { return {cut, 0, 0}; }
  DEVICE Classes then(const Cut<T, I>& next) const {
    return {next, K(cut.high + 1), I(cut.less + cut.count)};
  }

  // Ranks among equal keys come to the same cut.
  DEVICE bool is_repeat() const { return placed > cut.less; }
  DEVICE bool is_below(K key) const { return key - floor < cut.low - floor; }
  DEVICE bool is_within(K key) const { return key - cut.low <= cut.high - cut.low; }

  // This thread's counts in one tile, as the halves of a word.
  template <class Keys>
  DEVICE u32 count(const Keys& keys) const {
    static_assert(Keys::kTile < 1 << 16);
    u32 both = 0;
    keys.for_each_item([&](K key, I) {
      if (is_below(key)) both += 1;
      if (is_within(key)) both += 1 << 16;
    });
    return both;
  }
  static DEVICE ClassCounts<I> tally(u32 both) { return {I(both & 0xffff), I(both >> 16)}; }
};

// Moves the group's keys. `earlier` counts those in the slots before them. A collective.
template <class Group, class Keys, class Goal, class T, class I>
DEVICE void distribute(Keys& keys, const Goal& goal, I line, const Classes<T, I>& classes,
                       ClassCounts<I> earlier) {
  const auto results = goal.results[line];
  keys.for_each_tile([&] {
    ClassCounts<I> running = earlier;
    if constexpr (Group::kSize > kWarp) {
      const u32 in_warp = warp_reduce(classes.count(keys), Plus{});
      const Prefix<u32> prefix = Group::across_warps(in_warp);
      running = earlier + classes.tally(prefix.before);
      earlier = earlier + classes.tally(prefix.total);
      if (in_warp == 0 && !goal.keeps_greater()) return;
    }
    keys.for_each_item([&](KeyWord<T> key, I slot) {
      const bool is_below = classes.is_below(key);
      const bool is_within = classes.is_within(key);
      const LaneMask below = ballot(is_below), within = ballot(is_within);
      const ClassCounts<I> in_warp = {count_bits(below & lanes_below()),
                                      count_bits(within & lanes_below())};
      const I place =
          goal.place(classes.cut, classes.placed, running + in_warp, is_below, is_within, slot);
      if ((place >= 0) & (slot < keys.end))
        results.write(place, keys.line, key, keys.line.position(slot));
      running = running + ClassCounts<I>{count_bits(below), count_bits(within)};
    });
    if constexpr (Group::kSize == kWarp) earlier = running;
  });
}

}  // namespace cupyops::selection
