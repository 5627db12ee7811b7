// Statistics in a fixed order: the merge-path and sorted-run kernels, writing a chain of `Result`.
#include "primitives/fill.cu"
#include "primitives/segmented_reduce.cu"
#include "primitives/segmented_runs.cu"
#include "statistics/results.cuh"

namespace cupyops {

// `NumberedRows` over the `GatheredRows` of segmented_rows.cuh. A row's number is the position of
// its index, and its values are weighted in V.
template <class Gathered, class V, class I, bool kWeighted>
struct NumberedBags : Gathered {
  using T = typename decltype(Gathered::source)::Element;
  Shape<I, 1> axes;

  struct Pick {
    typename Gathered::IndexAndWeight entry;
    I row;
  };
  DEVICE Pick find(I row) const { return {Gathered::find(row), row}; }
  DEVICE bool offset(const Pick& pick, I& found) const {
    return Gathered::offset(pick.entry, found);
  }

  DEVICE Located<V, I, 1> element(const Pick& pick, T value) const {
    V scaled = convert<V>(value);
    if constexpr (kWeighted) scaled = Multiply::combine(scaled, convert<V>(pick.entry.weight));
    return {scaled, pick.row, axes};
  }
  template <class R>
  DEVICE auto lift(const Pick& pick, T value, bool) const {
    return R::lift(element(pick, value));
  }

  DEVICE V value_at(I row, I column) const {
    const Pick pick = find(row);
    I start;
    return element(pick, offset(pick, start) ? this->source.read(start + column)[0] : T{}).value;
  }
};

// The `Output` of segmented_rows.cuh for the reducer R. It never reads old values.
template <class R, class Results, class I>
struct Finalized {
  Results results;
  I keys, step;  // a key past the last belongs to rows that were dropped

  template <class Columns>
  struct Old {};

  template <class Columns>
  DEVICE Old<Columns> fetch(I, const typename Columns::LaneColumns&, bool = true) const {
    return {};
  }

  template <class Columns>
  DEVICE void emit(I key, const RowFragment<typename R::Accumulator, Columns>& total,
                   const Old<Columns>&, const typename Columns::LaneColumns& mine, i64) const {
#pragma unroll
    for (int r = 0; r < Columns::kRepeat; ++r) {
      if (key < keys && mine.has(r))
        results.template write<R>(key * step + mine.out + r * Columns::kPackStride, total.pack[r]);
    }
  }
};

// Results for `fill_identity`, which gives each its empty value. Sorted runs reach only the
// segments that have rows.
template <class R, class Results>
struct EmptyResults {
  Results results;

  DEVICE void clear(i64 i) const { results.template write<R>(i, splat<1>(R::identity())); }
};

}  // namespace cupyops
