// The reducers that count nonzero elements: count_nonzero, any and all.
#pragma once

#include "primitives/lines_reduce.cuh"

namespace cupyops {

// Elements narrower than a word are tested a word at a time. Adding ones to all of an element's
// bits but the highest carries into that one, unless they are all zero.
template <class T, int N>
DEVICE int count_nonzero(const Pack<T, N>& pack) {
  int count = 0;
  if constexpr (sizeof(T) < 4 && sizeof(pack) >= 4) {
    constexpr u32 kHighest = sizeof(T) == 1 ? 0x80808080 : 0x80008000;
    const auto words = bit_cast<Pack<u32, sizeof(pack) / 4>>(pack);
#pragma unroll
    for (int i = 0; i < int(sizeof(pack) / 4); ++i) {
      const u32 carried = (words[i] & ~kHighest) + ~kHighest;
      count += count_bits((kIsFloat<T> ? carried : carried | words[i]) & kHighest);
    }
  } else {
#pragma unroll
    for (int i = 0; i < N; ++i) count += is_nonzero(pack[i]);
  }
  return count;
}

template <class I>
struct NonzeroCount {
  using Accumulator = I;

  static DEVICE I identity() { return 0; }

  template <class Batch>
  static DEVICE I add(I count, const Batch& batch) {
    return count + fold_packs(batch, 0, [](auto pack) { return count_nonzero(pack); }, Plus{});
  }

  static DEVICE I combine(I a, I b) { return a + b; }
  static DEVICE i64 finalize(I count, i64) { return count; }
};

template <class I>
struct AnyNonzero : NonzeroCount<I> {
  static DEVICE bool finalize(I count, i64) { return count != 0; }
};

template <class I>
struct AllNonzero : NonzeroCount<I> {
  static DEVICE bool finalize(I count, i64 length) { return count == length; }
};

}  // namespace cupyops
