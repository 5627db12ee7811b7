// Reads a scatter's updates and passes them to a sink as (offset, pack of accumulators).
//
// Atomics on one address serialise, in global and in shared memory, so neighbours with equal keys
// are first merged in registers: along a thread's own items, then across the lanes of a warp.
//
// A block owns a tile of updates, and a thread a few packs of that tile.
#pragma once

#include "common/locate.cuh"
#include "common/operators.cuh"
#include "common/platform.cuh"

namespace cupyops {

template <class I>
constexpr I kNoKey = I(Bits<sizeof(I)>(1) << (8 * sizeof(I) - 1));

template <class I, class A, int N>
struct Update {
  I key;  // the offset in the target, or kNoKey
  Pack<A, N> value;
};

// Warp aggregation: a segmented scan sums each run of equal keys into its last lane. Lanes
// `spacing` apart hold the same column of neighbouring rows. A warp with few equal neighbours skips
// it.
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

// Rows that are not. A position is an aligned pack of the *target*; its elements outside the row
// are filled with the identity.
template <class I>
struct UnalignedRows {
  FastDivmod<I> packs;  // the most that a row can touch
  I width, dense_step;
  int misalignment;  // of the target, in elements
};

// The tiles that a block reads. With `readers` above one, that many blocks read the same tiles.
struct TileSchedule {
  int readers = 1;
  int tiles_per_range = 1;  // consecutive tiles that a block reads before it strides on

  template <class Visit>
  DEVICE void for_each_tile(i64 count, i64 tile, Visit visit) const {
    const i64 range = tile * tiles_per_range, grid_step = gridDim.x / readers * range;
    for (i64 start = blockIdx.x / readers * range; start < count; start += grid_step) {
#pragma unroll 1
      for (int i = 0; i < tiles_per_range && start + i * tile < count; ++i) visit(start + i * tile);
    }
  }
};

// A block reads tiles of kBlock * kItems packs. A thread owns kItems of them, kBlock apart.
//
//   R        the `Reduction`
//   N        values in a pack
//   Source   how values are read (pack.cuh)
//   Locator  maps positions to offsets (locate.cuh)
//   Rows     `AlignedRows` or `UnalignedRows`
template <class R, int N, int kItems, class Source, class Locator, class Rows>
struct Updates {
  using Reducer = R;
  using A = typename R::Accumulator;
  using I = typename Locator::Offset;
  using Value = Pack<A, N>;
  static constexpr int kPack = N, kItemsPerThread = kItems;
  static constexpr bool kUnaligned = !kSame<Rows, AlignedRows>;

  Source values;
  Locator locator;
  Rows rows;
  int spacing;  // packs in a row

  DEVICE void load(I first, Update<I, A, N> (&updates)[kItems]) const {
    using V = typename Source::Element;
    Place<I> places[kItems];
    if constexpr (kUnaligned) {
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

  // Starts to bring the tile at `first` into the L2, if there is one.
  DEVICE void prefetch_tile(Bits<sizeof(I)> first) const {
    const auto position = first + threadIdx.x * kItems;
    if (position < Bits<sizeof(I)>(locator.count)) locator.prefetch(I(position), values);
  }

  // Calls visit(updates) with this thread's fragment of each of the block's tiles.
  template <class Visit>
  DEVICE void by_tile(TileSchedule schedule, Visit visit) const {
    schedule.for_each_tile(locator.count, kBlock * kItems, [&](i64 first) {
      Update<I, A, N> updates[kItems];
      load(I(first) + I(threadIdx.x), updates);
      visit(updates);
    });
  }

  // Calls sink(key, value) for each update of a fragment.
  template <class Fragment, class Sink>
  DEVICE void pass_on(const Fragment& updates, Sink sink) const {
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (updates[i].key != kNoKey<I>) sink(updates[i].key, updates[i].value);
    }
  }

  // Leaves the total of each run of a thread's equal keys in the last of them.
  template <class Fragment>
  static DEVICE void merge_own(Fragment& updates) {
#pragma unroll
    for (int i = 1; i < kItems; ++i) {
      if (updates[i - 1].key != updates[i].key) continue;
      updates[i].value = combine_packs<R>(updates[i - 1].value, updates[i].value);
      updates[i - 1].key = kNoKey<I>;
    }
  }

  // As `pass_on`, once equal neighbours are merged. The whole warp calls.
  template <class Fragment, class Sink>
  DEVICE void merge_and_pass_on(Fragment& updates, Sink sink) const {
    merge_own(updates);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (spacing < kWarp) merge_across_lanes<R>(updates[i], spacing);
      if (updates[i].key != kNoKey<I>) sink(updates[i].key, updates[i].value);
    }
  }

  // Calls sink(key, value) for this block's updates, merged. All the block's threads call
  // `after_tile` together.
  template <class Sink, class AfterTile>
  DEVICE void send(TileSchedule schedule, Sink sink, AfterTile after_tile) const {
    by_tile(schedule, [&](auto& updates) {
      merge_and_pass_on(updates, sink);
      after_tile();
    });
  }
};

}  // namespace cupyops
