// What reductions of rows have in common: how lanes map to columns, where the rows' values come
// from, and where a total goes.
//
// A lane group owns one column tile of a row, and a lane a few packs of that tile.
#pragma once

#include "common/locate.cuh"
#include "common/operators.cuh"
#include "common/platform.cuh"

namespace cupyops {

// The columns of a row, divided into column tiles. A *lane group* covers one column tile of a row.
//
//   kLanes_   lanes in a lane group: a power of two, at most kWarp
//   kPack_    elements in a pack
//   kRepeat_  packs that a lane owns, kLanes apart. Above 1 only for contiguous columns, to make up
//             for packs that alignment keeps narrow.
//   I         the offset type
//   kRank     loops over the columns
template <int kLanes_, int kPack_, int kRepeat_, class I, int kRank>
struct Columns {
  static constexpr int kLanes = kLanes_, kPack = kPack_, kRepeat = kRepeat_;
  static constexpr int kLaneGroups = kBlock / kLanes;
  static constexpr int kPackStride =
      kLanes * kPack;  // elements from one of a lane's packs to the next
  I packs;
  Shape<I, kRank> shape;
  Strides<I, kRank> out, in;

  struct LaneColumns {
    I out, in;    // of the first pack
    I remaining;  // packs from that one to the end of the row
    DEVICE bool has(int r) const { return r * kLanes < remaining; }
  };

  DEVICE I column_tiles() const { return ceil_div(packs, I(kLanes * kRepeat)); }

  DEVICE LaneColumns mine(I column_tile) const {
    const I pack = column_tile * kRepeat * kLanes + I(threadIdx.x % kLanes);
    const auto point = shape.unravel(min(pack, packs - 1));
    return {out.offset(point), in.offset(point), packs - pack};
  }
};

// What one lane holds of a row or of a total.
template <class T, class Columns>
struct RowFragment {
  Pack<T, Columns::kPack> pack[Columns::kRepeat];

  static DEVICE RowFragment of(T value) {
    RowFragment fragment;
#pragma unroll
    for (int r = 0; r < Columns::kRepeat; ++r) fragment.pack[r] = splat<Columns::kPack>(value);
    return fragment;
  }

  template <class R>
  DEVICE RowFragment then(const RowFragment& later) const {
    RowFragment fragment;
#pragma unroll
    for (int r = 0; r < Columns::kRepeat; ++r)
      fragment.pack[r] = combine_packs<R>(pack[r], later.pack[r]);
    return fragment;
  }
};

// How a total is written: combined with the output's old value, stored, or as a segment's total or
// mean. Under the last two, a segment with no rows gives `empty` instead.
enum Finish { kMerge, kStore, kTotal, kMean };

template <class R, Finish kFinish, class I>
struct Output {
  using T = typename R::Element;
  using A = typename R::Accumulator;
  T* data;
  I keys, step;  // a key past the last belongs to updates that were dropped
  int empty;

  // The output's old values under kMerge. They are loaded early to hide the latency.
  template <class Columns>
  struct Old {
    Packed<T, kFinish == kMerge ? Columns::kPack : 1> pack[Columns::kRepeat];
  };

  template <class Columns>
  DEVICE Old<Columns> fetch(I key, const typename Columns::LaneColumns& mine,
                            bool wanted = true) const {
    Old<Columns> old = {};
    if constexpr (kFinish == kMerge) {
      const Memory<T> row = {data + (key * step + mine.out)};
#pragma unroll
      for (int r = 0; r < Columns::kRepeat; ++r) {
        if (wanted && key < keys && mine.has(r)) {
          old.pack[r] = row.template packed<Columns::kPack>(r * Columns::kPackStride);
        }
      }
    }
    return old;
  }

  template <class Columns>
  DEVICE void emit(I key, RowFragment<A, Columns> total, const Old<Columns>& old,
                   const typename Columns::LaneColumns& mine, i64 length) const {
#pragma unroll
    for (int r = 0; r < Columns::kRepeat; ++r) {
      if (key >= keys || !mine.has(r)) continue;
      T* to = data + (key * step + mine.out) + r * Columns::kPackStride;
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
  OffsetCalculator<I, kRank> offset_of;

  DEVICE void prefetch_index(I) const {}
  DEVICE void check_outside(i64, i64) const {}
  DEVICE I find(I row) const { return row; }
  DEVICE bool offset(I row, I& found) const { return found = offset_of(row), true; }
  template <class R, class V>
  DEVICE auto lift(I, V value, bool first) const {
    return R::lift(value, first);
  }
};

// A product of integers wraps to the element type, before a maximum or a minimum compares it.
template <class R, class V, class W>
DEVICE auto weighted(V value, W weight) {
  using A = typename R::Accumulator;
  const A product = Multiply::combine(R::lift(value), convert<A>(weight));
  return convert<A>(convert<Select<kIsInteger<A>, typename R::Element, A>>(product));
}

// Rows of a table, gathered by indices and scaled by weights. A skipped index gives zeros.
template <class Source, class I, class Indices, class Weights, bool kWeighted>
struct GatheredRows {
  Source source;
  I size, step;  // of the table's first axis
  Indices indices;
  I count, index_step;
  Weights weights;
  I weight_step;
  Bounds bounds;

  struct IndexAndWeight {
    typename Indices::Element index;
    typename Weights::Element weight;
  };
  DEVICE void prefetch_index(I row) const {
    if (row < count) prefetch(indices.data + row * index_step);
  }
  // The grid checks the indices of the rows outside [first, stop), which no segment will read.
  DEVICE void check_outside(i64 first, i64 stop) const {
    const i64 inside = max(stop - first, i64(0));
#pragma unroll 1
    for (const i64 i : grid_stride(bounds.check.site ? count - inside : 0))
      resolve(indices.read(I(i < first ? i : i + inside) * index_step)[0], size, bounds);
  }
  DEVICE IndexAndWeight find(I row) const {
    return {indices.read(row * index_step)[0], weights.read(row * weight_step)[0]};
  }
  DEVICE bool offset(const IndexAndWeight& entry, I& found) const {
    const I position = I(resolve(entry.index, size, bounds));
    return found = position * step, position >= 0;
  }
  template <class R, class V>
  DEVICE auto lift(const IndexAndWeight& entry, V value, bool) const {
    if constexpr (kWeighted) return weighted<R>(value, entry.weight);
    else return R::lift(value);
  }
};

// A lane's fragments of kItems rows, with all their loads in flight together.
template <int kItems, class Columns, class Rows, class I>
struct Batch {
  using V = typename decltype(Rows::source)::Element;
  static constexpr int kPack = Columns::kPack, kRepeat = Columns::kRepeat;
  decltype(Rows{}.find(I{})) found[kItems];
  Packed<V, kPack> values[kItems][kRepeat] = {};

  // row(i) must be a valid row even where it is not wanted(i).
  template <class Row, class Wanted>
  DEVICE Batch(const Rows& rows, const typename Columns::LaneColumns& mine, Row row,
               Wanted wanted) {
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
          values[i][r] = source.template packed<kPack>(r * Columns::kPackStride);
      }
    }
  }

  template <class R, class Total>
  DEVICE void add_to(Total& total, const Rows& rows, int i, bool is_first = false) const {
#pragma unroll
    for (int e = 0; e < kRepeat * kPack; ++e) {
      const V value = unpack<V>(values[i][e / kPack])[e % kPack];
      auto& sum = total.pack[e / kPack][e % kPack];
      sum = R::combine(sum, rows.template lift<R>(found[i], value, is_first));
    }
  }

  // Adds all the rows at once, for a reducer with kAddsPacks.
  template <class R, class Total>
  DEVICE void add_all_to(Total& total, const Rows& rows) const {
    bool kept[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) kept[i] = true;
#pragma unroll
    for (int e = 0; e < kRepeat * kPack; ++e) {
      const auto element = [&](int i) {
        return rows.element(found[i], unpack<V>(values[i][e / kPack])[e % kPack]);
      };
      auto& sum = total.pack[e / kPack][e % kPack];
      sum = R::add(sum, element, kept);
    }
  }
};

}  // namespace cupyops
