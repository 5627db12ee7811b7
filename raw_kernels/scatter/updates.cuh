// Reads a scatter's updates and hands them on as (offset, pack of accumulators).
//
// Updates of one address take turns wherever they land, so equal neighbours are first merged in
// registers: along a thread's own items, then across the lanes of a warp.
#pragma once

#include "common/locate.cuh"
#include "common/operations.cuh"
#include "common/platform.cuh"

namespace cupyops {

template <class I>
constexpr I kNoKey = I(Bits<sizeof(I)>(1) << (8 * sizeof(I) - 1));

template <class I, class A, int N>
struct Update {
  I key;  // the offset in the target, or kNoKey
  Pack<A, N> value;
};

// Sums each run of equal keys into its last lane. Lanes `spacing` apart hold the same column of
// neighbouring rows. A warp with few such neighbours does not bother.
template <class R, class I, class A, int N>
DEVICE void merge_across_lanes(Update<I, A, N>& update, int spacing) {
  const LaneMask me = LaneMask(1) << lane_id();
  const bool follows = shuffle_up(update.key, spacing) == update.key && lane_id() >= spacing;
  const LaneMask repeats = ballot(follows && update.key != kNoKey<I>);
  if (count_bits(repeats) < kWarp / 4) return;
  LaneMask open = repeats;  // the lanes whose run reaches back by `distance`
#pragma unroll
  for (int step = 1; step < kWarp; step *= 2) {
    const int distance = step * spacing & (kWarp - 1);  // once that wraps, no lane is open
    const auto earlier = shuffle_up(update.value, distance);
    if (open & me) update.value = combine_packs<R>(earlier, update.value);
    open &= open << distance;
  }
  if (repeats >> spacing & me) update.key = kNoKey<I>;
}

// Rows that are whole, aligned packs.
struct AlignedRows {};

// Rows that are not. A position is an aligned pack of the *target*; where it sticks out of the row,
// it is filled with the identity.
template <class I>
struct RaggedRows {
  FastDivmod<I> packs;  // the most that a row can touch
  I width, dense_step;
  int misalignment;  // of the target, in elements
};

// The tiles that a block reads. With `readers` above one, that many blocks read the same tiles.
struct Turns {
  int readers = 1;
  int stretch = 1;  // neighbouring tiles to a turn

  template <class Visit>
  DEVICE void over(i64 count, i64 tile, Visit visit) const {
    const i64 turn = tile * stretch, round = gridDim.x / readers * turn;
    for (i64 start = blockIdx.x / readers * turn; start < count; start += round) {
#pragma unroll 1
      for (int i = 0; i < stretch && start + i * tile < count; ++i) visit(start + i * tile);
    }
  }
};

// A thread owns kItems packs of N values, a block apart.
template <class R, int N, int kItems, class Source, class Locator, class Rows>
struct Updates {
  using Reducer = R;
  using A = typename R::Accumulator;
  using I = typename Locator::Offset;
  using Value = Pack<A, N>;
  static constexpr int kPack = N, kEach = kItems;
  static constexpr bool kRagged = !kSame<Rows, AlignedRows>;

  Source values;
  Locator locator;
  Rows rows;
  int spacing;  // packs in a row

  DEVICE void load(I first, Update<I, A, N> (&updates)[kItems]) const {
    using V = typename Source::Element;
    Place<I> places[kItems];
    if constexpr (kRagged) {
      locator.locate(places, first, I(kBlock), locator.count, [] {});
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const int shift = (places[i].array + rows.misalignment) & (N - 1);
        const I column = rows.packs.remainder(first + i * kBlock) * N - shift;
        places[i].valid &= column < rows.width;
        places[i].array -= shift;
#pragma unroll
        for (int j = 0; j < N; ++j) {
          const bool inside = places[i].valid && column + j >= 0 && column + j < rows.width;
          const I offset = places[i].dense + (j - shift) * rows.dense_step;
          const V value = inside ? values.read(offset)[0] : V{};
          updates[i].value[j] = inside ? R::lift(value) : R::identity();
        }
      }
    } else {
      Pack<V, N> items[kItems];
      locator.locate(places, first, I(kBlock), locator.count, [&] {
#pragma unroll
        for (int i = 0; i < kItems; ++i)
          items[i] = values.template read<N, Locator::kReuse>(places[i].dense);
      });
#pragma unroll
      for (int e = 0; e < kItems * N; ++e)
        updates[e / N].value[e % N] = R::lift(items[e / N][e % N]);
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) updates[i].key = places[i].valid ? places[i].array : kNoKey<I>;
  }

  // Calls visit(updates) with this thread's share of each of the block's tiles.
  template <class Visit>
  DEVICE void by_tile(Turns turns, Visit visit) const {
    turns.over(locator.count, kBlock * kItems, [&](i64 first) {
      Update<I, A, N> updates[kItems];
      load(I(first) + I(threadIdx.x), updates);
      visit(updates);
    });
  }

  // Calls sink(key, value) for this block's updates, unmerged: plain stores do not take turns.
  template <class Sink>
  DEVICE void send_each(Sink sink) const {
    by_tile({}, [&](const auto& updates) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (updates[i].key != kNoKey<I>) sink(updates[i].key, updates[i].value);
      }
    });
  }

  // Likewise, but merged. All the block's threads call `after_tile` together.
  template <class Sink, class AfterTile>
  DEVICE void send(Turns turns, Sink sink, AfterTile after_tile) const {
    by_tile(turns, [&](auto& updates) {
#pragma unroll
      for (int i = 1; i < kItems; ++i) {
        if (updates[i - 1].key != updates[i].key) continue;
        updates[i].value = combine_packs<R>(updates[i - 1].value, updates[i].value);
        updates[i - 1].key = kNoKey<I>;
      }
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (spacing < kWarp) merge_across_lanes<R>(updates[i], spacing);
        if (updates[i].key != kNoKey<I>) sink(updates[i].key, updates[i].value);
      }
      after_tile();
    });
  }
};

}  // namespace cupyops
