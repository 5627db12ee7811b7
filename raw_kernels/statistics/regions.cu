// Reductions over the regions of a label image, and the steps around those of statistics/.
#include "primitives/elements.cuh"
#include "primitives/group_reduce.cuh"
#include "primitives/hash_table.cuh"
#include "statistics/results.cuh"

namespace cupyops {

// ---- Which labels make up each region. `at(region)` gives a predicate on labels. ----

// One region, of the labels above zero.
struct Foreground {
  DEVICE int count() const { return 1; }

  DEVICE auto at(int) const {
    return [](auto label) {
      return !has_nan(label) && ordered_key(label) > ordered_key(convert<decltype(label)>(0));
    };
  }
};

// A region for each entry of an index.
template <class Index>
struct Listed {
  Index index;
  bool signs_differ;

  DEVICE int count() const { return int(index.size); }

  DEVICE auto at(int region) const {
    const auto wanted = index.at(region);
    return [key = table_key(wanted), is_valid = can_match(wanted, signs_differ)](auto label) {
      return is_valid && same_bits(table_key(label), key);
    };
  }
};

// The whole of a small problem. A block owns one region, and scans all the pixels for it, with
// kItems in flight in a thread. R is the `Fused` reducer.
template <class R, int kItems, class Results, class Rows, class Labels, class Regions>
DEVICE void scan_regions(Results results, Rows rows, Labels labels, Regions regions) {
  using I = decltype(rows.find(0));
  for (int region = blockIdx.x; region < regions.count(); region += gridDim.x) {
    const auto contains = regions.at(region);
    auto state = R::identity();
    for (I first = threadIdx.x; first < labels.size; first += kItems * kBlock) {
      typename Rows::T values[kItems];
      bool is_inside[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const I row = min(first + i * kBlock, I(labels.size - 1));
        values[i] = rows.source.read(rows.offset_of(row))[0];
        is_inside[i] = contains(labels.at(row)) && row == first + i * kBlock;
      }
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (is_inside[i])
          state = R::combine(state, rows.template lift<R>(first + i * kBlock, values[i]));
      }
    }
    state = block_reduce(state, [](const auto& a, const auto& b) { return R::combine(a, b); });
    if (threadIdx.x == 0) results.template write<R>(region, splat<1>(state));
  }
}

// The ids for a single region: 0 for its labels, and -1 for the others. A thread owns kItems labels
// of each tile.
template <int kItems, class Labels, class Regions>
DEVICE void mark_region(i8* ids, Labels labels, Regions regions) {
  using T = typename Labels::Element;
  const auto contains = regions.at(0);
  labels.template for_each_tile<kItems>([&](const T(&values)[kItems], auto first) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (first + i * kBlock < labels.size) ids[first + i * kBlock] = contains(values[i]) ? 0 : -1;
    }
    return true;
  });
}

template <int kAxes>
struct FirstMoments {
  const double* along[kAxes];
};

// Divides each region's moments by its mass. A thread owns one region at a time.
template <int kAxes>
DEVICE void divide_moments(double* centers, const double* masses, FirstMoments<kAxes> moments,
                           i64 count) {
  for (const i64 i : grid_stride(count)) {
#pragma unroll
    for (int axis = 0; axis < kAxes; ++axis)
      centers[i * kAxes + axis] = moments.along[axis][i] / masses[i];
  }
}

}  // namespace cupyops
