// The steps before and after a reduction over the regions of a label image. A pixel's *id* is the
// number of its region, or -1.
#include "sets/elements.cuh"
#include "sets/hash_table.cuh"

namespace cupyops {

// A thread owns kItems labels of each tile, and find(labels, ids) sets the ids of those in a
// region.
template <int kItems, class Id, class Labels, class Find>
DEVICE void store_ids(Id* ids, Labels labels, Find find) {
  using T = typename Labels::Element;
  labels.template for_each_tile<kItems>([&](const T(&values)[kItems], auto first) {
    auto found = splat<kItems>(-1);
    find(values, found);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (first + i * kBlock < labels.size) ids[first + i * kBlock] = Id(found[i]);
    }
    return true;
  });
}

// One region, of the labels above zero.
template <int kItems, class Id, class Labels>
DEVICE void number_foreground(NonDeduced<Id>* ids, Labels labels) {
  using T = typename Labels::Element;
  store_ids<kItems>(ids, labels, [](const auto& values, auto& found) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (!has_nan(values[i]) && ordered_key(values[i]) > ordered_key(convert<T>(0))) found[i] = 0;
    }
  });
}

// A label's id is its first position in a short `index`, found by a linear search. `firsts`, if
// given, gets the ids of the index's own entries.
template <int kItems, class Id, class Labels, class Index>
DEVICE void number_by_search(NonDeduced<Id>* ids, NonDeduced<Id>* firsts, Labels labels,
                             Index index, bool signs_differ) {
  const auto search = [&](const auto& values, auto& found) {
    decltype(table_key(values[0])) keys[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) keys[i] = table_key(values[i]);
#pragma unroll 4
    for (int position = int(index.size) - 1; position >= 0; --position) {
      const auto wanted = index.at(position);
      const bool is_valid = can_match(wanted, signs_differ);
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (is_valid && same_bits(keys[i], table_key(wanted))) found[i] = position;
      }
    }
  };
  store_ids<kItems>(ids, labels, search);
  if (firsts) store_ids<kItems>(firsts, index, search);
}

template <int kAxes>
struct FirstMoments {
  const double* along[kAxes];
};

// Divides each region's moments by its mass. A thread owns one region at a time.
template <int kAxes>
DEVICE void divide_moments(double* centers, const double* masses, FirstMoments<kAxes> moments,
                           i64 count) {
  for (i64 i = i64(blockIdx.x) * kBlock + threadIdx.x; i < count; i += i64(gridDim.x) * kBlock) {
#pragma unroll
    for (int axis = 0; axis < kAxes; ++axis)
      centers[i * kAxes + axis] = moments.along[axis][i] / masses[i];
  }
}

}  // namespace cupyops
