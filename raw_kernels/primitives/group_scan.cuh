// Scans over a warp or a block. A thread owns one value, and gets the combination of those before
// it and of all. The order of operations is fixed, and earlier values are always on the left.
#pragma once

#include "primitives/group_reduce.cuh"

namespace cupyops {

template <class T>
struct Prefix {
  T before;  // the exclusive scan: over earlier threads
  T total;
};

// The inclusive scan (Kogge and Stone) of each `lanes` neighbouring lanes, a power of two. The
// whole warp must call.
template <class T, class Combine>
DEVICE T warp_inclusive_scan(T value, Combine combine, int lanes = kWarp) {
  const int rank = lane_id() & (lanes - 1);
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    if (distance >= lanes) break;
    const T earlier = shuffle_up(value, distance);
    if (rank >= distance) value = combine(earlier, value);
  }
  return value;
}

template <class T, class Combine>
DEVICE Prefix<T> warp_scan(T value, T identity, Combine combine, int lanes = kWarp) {
  const T inclusive = warp_inclusive_scan(value, combine, lanes), before = shuffle_up(inclusive, 1);
  return {lane_id() & (lanes - 1) ? before : identity, shuffle(inclusive, lane_id() | (lanes - 1))};
}

// Adds the earlier warps to a scan within each warp. Also a barrier for the block.
template <class T, class Combine>
DEVICE Prefix<T> across_warps(Prefix<T> in_warp, T identity, Combine combine) {
  const auto& partial = share_among_warps(in_warp.total);
  Prefix<T> warps = {identity, identity};
#pragma unroll
  for (int warp = 0; warp < kWarps; ++warp) {
    if (warp == warp_id()) warps.before = warps.total;
    warps.total = combine(warps.total, partial.of[warp]);
  }
  return {combine(warps.before, in_warp.before), warps.total};
}

template <class T, class Combine>
DEVICE Prefix<T> block_scan(T value, T identity, Combine combine) {
  return across_warps(warp_scan(value, identity, combine), identity, combine);
}

// ---- Sums of integers, where a subtraction saves the shuffle that makes a scan exclusive ----

template <class T>
DEVICE Prefix<T> warp_prefix_sum(T value) {
  const T sum = warp_inclusive_scan(value, Plus{});
  return {T(sum - value), shuffle(sum, kWarp - 1)};
}

template <class T>
DEVICE Prefix<T> block_prefix_sum(T value) {
  return across_warps(warp_prefix_sum(value), T(0), Plus{});
}

}  // namespace cupyops
