// A most-significant-digit radix select. Each pass counts the keys of a range in 2^kBits buckets,
// and narrows the range to the bucket that holds the wanted rank.
//
// A `Goal` says what is wanted of each line, and what to do with the answer:
//
//   kNeedsKeys             whether it needs the very keys at the rank and at the one after
//   ranks                  how many ranks each line has
//   rank(j, length, nans)  the j-th of them, counted from 0
//   is_enough(cut)         whether a range of several keys will do
#pragma once

#include "primitives/group_rank.cuh"
#include "selection/threads.cuh"

namespace cupyops::selection {

template <class T, class I>
struct Cut {
  using K = KeyWord<T>;
  K low, high;  // the range, with both ends
  I less;       // keys below it
  I count;      // keys in it, padding too; 0 before the first pass
  I rank, nans;
  K next;  // the least key above the range, once the select is done
  bool is_done;

  static DEVICE Cut whole() { return {0, kLastKey<T>, 0, 0, 0, 0, kLastKey<T>, false}; }
};

// What a pass learns besides the histogram. Keys are stored as unsigned offsets from the range's
// low end, so a key below the range wraps round and compares as if it were above the range.
template <class T, class I>
struct Findings {
  using K = KeyWord<T>;
  // Few of the 64 bits usually vary, so their extremes save passes. Narrower keys have few passes.
  static constexpr bool kHasExtremes = sizeof(T) == 8;
  K least, greatest;  // in the range
  K beyond;           // the least outside it
  I numbers;          // keys that are not NaN

  static DEVICE Findings identity() { return {K(-1), 0, K(-1), 0}; }
  static DEVICE Findings combine(Findings a, Findings b) {
    return {min(a.least, b.least), max(a.greatest, b.greatest), min(a.beyond, b.beyond),
            I(a.numbers + b.numbers)};
  }
};

// One thread's part in a pass.
template <class T, class I, int kBits, bool kNeedsKeys>
struct Pass {
  using K = KeyWord<T>;
  u32* histogram;
  K low, width;
  int shift;
  bool is_first;
  Findings<T, I> found = Findings<T, I>::identity();

  DEVICE Pass(u32* histogram, const Cut<T, I>& cut)
      : histogram(histogram),
        low(cut.low),
        width(cut.high - cut.low),
        shift(bucket_shift<kBits>(width)),
        is_first(cut.count == 0) {}

  // Whether the key is in the range.
  DEVICE bool add(K key) {
    const K offset = key - low;
    if (kNeedsKeys) found.beyond = min(found.beyond, offset <= width ? K(-1) : offset);
    if (offset <= width) count(offset, shift);
    return offset <= width;
  }

  template <class Keys>
  DEVICE void add_tile(const Keys& keys) {
    if (is_first) {
      keys.for_each_item([&](K key, I) {
        count(key, 8 * sizeof(T) - kBits);
        if (kNeedsKeys && kIsFloat<T>) found.numbers += key != kLastKey<T>;
      });
    } else {
      keys.for_each_item([&](K key, I) { add(key); });
    }
  }

  // A collective, after which the histogram is complete.
  template <class Group>
  DEVICE Findings<T, I> finish() const {
    auto all = Findings<T, I>::identity();
    if constexpr (kNeedsKeys || Findings<T, I>::kHasExtremes) {
      if (Findings<T, I>::kHasExtremes || is_first || shift == 0)
        all = Group::reduce(found, [](auto a, auto b) { return a.combine(a, b); });
    }
    Group::sync();
    return all;
  }

 private:
  DEVICE void count(K offset, int shift) {
    atomicAdd(histogram + u32(offset >> shift), 1u);
    if constexpr (Findings<T, I>::kHasExtremes) {
      found.least = min(found.least, offset), found.greatest = max(found.greatest, offset);
    }
  }
};

// Narrows the range after a pass for rank j of a line, and clears the histogram. A collective.
template <class Group, int kBits, class T, class I, class Count, class Goal>
DEVICE void narrow(Cut<T, I>& cut, Count* histogram, Findings<T, I> found, const Goal& goal, I j,
                   I length) {
  using K = KeyWord<T>;
  const Buckets<Group, 1 << kBits, Count> buckets(histogram);
  buckets.clear(histogram);
  if (cut.count == 0) {
    cut.nans = Goal::kNeedsKeys && kIsFloat<T> ? length - found.numbers : 0;
    cut.rank = goal.rank(j, length, cut.nans);
  }
  const Bucket<Count> bucket = buckets.holding(cut.rank - cut.less);

  const K origin = cut.low, width = cut.high - origin;
  const int shift = bucket_shift<kBits>(width);
  K low = K(bucket.number) << shift, high = min<K>(low + ((K(1) << shift) - 1), width);
  bool is_exact = shift == 0;
  if constexpr (Findings<T, I>::kHasExtremes) {
    low = max(low, found.least), high = min(high, found.greatest);
    is_exact |= found.least == found.greatest;
  }
  if constexpr (Goal::kNeedsKeys) {
    if (found.beyond <= kLastKey<T> - origin) cut.next = min<K>(cut.next, origin + found.beyond);
    const Count through = bucket.before + bucket.weight;
    if (is_exact && through < Count(cut.count ? cut.count : length))
      cut.next = origin + buckets.holding(through).number;
  }
  cut.low = origin + low, cut.high = origin + high;
  cut.less += bucket.before, cut.count = bucket.weight;
  cut.is_done = is_exact || goal.is_enough(cut);
}

}  // namespace cupyops::selection
