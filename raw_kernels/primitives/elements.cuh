// An array of any layout, read in C order.
//
// A block owns tiles of consecutive elements, and a thread every kBlock-th element of a tile.
#pragma once

#include "common/offsets.cuh"
#include "common/ordered.cuh"
#include "common/pack.cuh"
#include "primitives/group_reduce.cuh"

namespace cupyops {

template <class T>
DEVICE bool has_nan(T value) {
  if constexpr (kIsComplex<T>) return has_nan(value.real) || has_nan(value.imag);
  else return kIsFloat<T> && ordered_key(value) == Bits<sizeof(T)>(-1);
}

// NaN equals nothing. Nor does a 64-bit integer whose top bit is set, if one of the two arrays that
// are compared is signed and the other is not.
template <class T>
DEVICE bool can_match(T value, bool signs_differ) {
  if constexpr (kSame<T, u64>) return !signs_differ || i64(value) >= 0;
  else return !has_nan(value);
}

// Atomics on one address queue, so a lane leaves a key to a lower lane that has it too. Returns
// that lane if it finds one among `lanes`, or else this one. `hash` is a function of the key.
template <class K>
DEVICE int leader_of(K key, int hash, LaneMask lanes) {
  const int leader = lowest_bit(LaneMask(match_digit<5>(hash) & lanes));
  const bool follows = same_bits(shuffle(key, leader), key) && lanes >> lane_id() & 1;
  return follows ? leader : lane_id();
}

// T is the type that the elements are converted to.
template <class T, class Source, class I, int kRank>
struct Elements {
  using Element = T;
  using Offset = I;
  Source source;
  OffsetCalculator<I, kRank> offset_of;
  I size;

  template <Reuse kReuse = kKeep>
  DEVICE T at(I position) const {
    return convert<T>(source.template read<1, kReuse>(offset_of(position))[0]);
  }

  // Streams the array in a grid-stride loop of tiles. Calls visit(values, first) with this thread's
  // kItems elements of each tile, until it returns false. They are kBlock apart from position
  // `first` on, and the last element stands in for those past the end. Only one tile in
  // `spacing` is visited.
  template <int kItems, Reuse kReuse = kOnce, class Visit>
  DEVICE void for_each_tile(Visit visit, int spacing = 1) const {
    const i64 step = i64(kBlock * kItems) * spacing;
    for (i64 tile = blockIdx.x * step; tile < size; tile += gridDim.x * step) {
      const I first = I(tile) + I(threadIdx.x);
      T values[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i) values[i] = at<kReuse>(min(first + i * kBlock, size - 1));
      if (!visit(values, first)) return;
    }
  }

  // The reduction of this block's tiles, in every thread. The last element may be taken several
  // times, so the reducer must be idempotent, as a minimum is.
  template <int kItems, Reuse kReuse, class Reducer>
  DEVICE auto reduce_tiles(const Reducer& reducer) const {
    auto state = reducer.identity();
    for_each_tile<kItems, kReuse>([&](const T(&values)[kItems], I) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) state = reducer.combine(state, reducer.lift(values[i]));
      return true;
    });
    return block_reduce(state, [&](auto a, auto b) { return reducer.combine(a, b); });
  }
};

}  // namespace cupyops
