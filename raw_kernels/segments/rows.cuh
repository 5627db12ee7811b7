// What reductions of rows share: how lanes lie across a row, where the rows' values come from, and
// where a total goes.
#pragma once

#include "common/locate.cuh"
#include "common/operations.cuh"
#include "common/platform.cuh"

namespace cupyops {

// The columns of a row, in packs of kPack elements. If they are contiguous, a lane may own kRepeat
// packs, kLanes apart, to make up for packs that alignment keeps narrow.
template <int kLanes_, int kPack_, int kRepeat_, class I, int kRank>
struct Columns {
  static constexpr int kLanes = kLanes_, kPack = kPack_, kRepeat = kRepeat_;
  static constexpr int kGroups = kBlock / kLanes;
  static constexpr int kApart = kLanes * kPack;  // elements from one of a lane's packs to the next
  I packs;
  Shape<I, kRank> shape;
  Strides<I, kRank> out, in;

  struct Mine {
    I out, in;  // of the first pack
    I beyond;   // packs from that one to the end of the row
    DEVICE bool has(int r) const { return r * kLanes < beyond; }
  };

  DEVICE I bands() const { return ceil_div(packs, I(kLanes * kRepeat)); }

  DEVICE Mine mine(I band) const {
    const I pack = band * kRepeat * kLanes + I(threadIdx.x % kLanes);
    const auto point = shape.unravel(min(pack, packs - 1));
    return {out.offset(point), in.offset(point), packs - pack};
  }
};

// What one lane holds of a row or of a total.
template <class T, class Columns>
struct Slice {
  Pack<T, Columns::kPack> pack[Columns::kRepeat];

  static DEVICE Slice of(T value) {
    Slice slice;
#pragma unroll
    for (int r = 0; r < Columns::kRepeat; ++r) slice.pack[r] = splat<Columns::kPack>(value);
    return slice;
  }

  template <class R>
  DEVICE Slice then(const Slice& later) const {
    Slice slice;
#pragma unroll
    for (int r = 0; r < Columns::kRepeat; ++r)
      slice.pack[r] = combine_packs<R>(pack[r], later.pack[r]);
    return slice;
  }
};

// What becomes of a run's total. Under the last two, a run of no rows gives `empty` instead.
enum Finish { kMerge, kStore, kTotal, kMean };

template <class R, Finish kFinish, class I>
struct Output {
  using T = typename R::Element;
  using A = typename R::Accumulator;
  T* data;
  I keys, step;  // a key past the last belongs to updates that were dropped
  int empty;

  // The elements that a total is merged into, which can be read early to hide the wait.
  template <class Columns>
  struct Old {
    Packed<T, kFinish == kMerge ? Columns::kPack : 1> pack[Columns::kRepeat];
  };

  template <class Columns>
  DEVICE Old<Columns> fetch(I key, const typename Columns::Mine& mine, bool wanted = true) const {
    Old<Columns> old = {};
    if constexpr (kFinish == kMerge) {
      const Memory<T> row = {data + (key * step + mine.out)};
#pragma unroll
      for (int r = 0; r < Columns::kRepeat; ++r) {
        if (wanted && key < keys && mine.has(r)) {
          old.pack[r] = row.template packed<Columns::kPack>(r * Columns::kApart);
        }
      }
    }
    return old;
  }

  template <class Columns>
  DEVICE void emit(I key, Slice<A, Columns> total, const Old<Columns>& old,
                   const typename Columns::Mine& mine, i64 length) const {
#pragma unroll
    for (int r = 0; r < Columns::kRepeat; ++r) {
      if (key >= keys || !mine.has(r)) continue;
      T* to = data + (key * step + mine.out) + r * Columns::kApart;
      if constexpr (kFinish >= kTotal) {
        if (length <= 0) {
          store(to, splat<Columns::kPack>(convert<T>(empty)));
          continue;
        }
      }
      if constexpr (kFinish == kMean) {
#pragma unroll
        for (int i = 0; i < Columns::kPack; ++i) total.pack[r][i] = mean(total.pack[r][i], length);
      }
      if constexpr (kFinish == kMerge) store(to, R::merge(unpack<T>(old.pack[r]), total.pack[r]));
      else store(to, convert_pack<T>(total.pack[r]));
    }
  }
};

// ---- Rows. `find` issues the loads that a row depends on, and `offset` then uses them. ----

template <class Source, class I, int kRank>
struct PlainRows {
  Source source;
  OffsetCalculator<I, kRank> walk;

  DEVICE void expect(I) const {}
  DEVICE I find(I row) const { return row; }
  DEVICE bool offset(I row, I& found) const { return found = walk(row), true; }
  template <class R, class V>
  DEVICE auto lift(I, V value, bool first) const {
    return R::lift(value, first);
  }
};

// Rows of a table, picked by indices and scaled by weights. A skipped index gives zeros.
template <class Source, class I, class Indices, class Weights, bool kWeighted>
struct PickedRows {
  Source source;
  I size, step;  // of the table's first axis
  Indices indices;
  I count, index_step;
  Weights weights;
  I weight_step;
  int bounds;

  struct Pick {
    typename Indices::Element index;
    typename Weights::Element weight;
  };
  DEVICE void expect(I row) const {
    if (row < count) prefetch(indices.data + row * index_step);
  }
  DEVICE Pick find(I row) const {
    return {indices.read(row * index_step)[0], weights.read(row * weight_step)[0]};
  }
  DEVICE bool offset(const Pick& pick, I& found) const {
    const I position = I(resolve(pick.index, size, bounds));
    return found = position * step, position >= 0;
  }
  template <class R, class V>
  DEVICE auto lift(const Pick& pick, V value, bool) const {
    if constexpr (kWeighted)
      return Multiply::combine(R::lift(value), convert<typename R::Accumulator>(pick.weight));
    else return R::lift(value);
  }
};

// A lane's part of kItems rows, with all their loads in flight together.
template <int kItems, class Columns, class Rows, class I>
struct Batch {
  using V = typename decltype(Rows::source)::Element;
  static constexpr int kPack = Columns::kPack, kRepeat = Columns::kRepeat;
  decltype(Rows{}.find(I{})) found[kItems];
  Packed<V, kPack> values[kItems][kRepeat] = {};

  // row(i) must be a valid row even where it is not wanted(i).
  template <class Row, class Wanted>
  DEVICE Batch(const Rows& rows, const typename Columns::Mine& mine, Row row, Wanted wanted) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) found[i] = rows.find(row(i));
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      I offset;
      const bool exists = rows.offset(found[i], offset) && wanted(i);
      const auto source = rows.source.from(offset + mine.in);
#pragma unroll
      for (int r = 0; r < kRepeat; ++r) {
        if (exists && mine.has(r))
          values[i][r] = source.template packed<kPack>(r * Columns::kApart);
      }
    }
  }

  template <class R, class Total>
  DEVICE void add_to(Total& total, const Rows& rows, int i, bool leads = false) const {
#pragma unroll
    for (int e = 0; e < kRepeat * kPack; ++e) {
      const V value = unpack<V>(values[i][e / kPack])[e % kPack];
      auto& sum = total.pack[e / kPack][e % kPack];
      sum = R::combine(sum, rows.template lift<R>(found[i], value, leads));
    }
  }
};

}  // namespace cupyops
