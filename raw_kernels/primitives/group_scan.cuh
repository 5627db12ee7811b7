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

// The inclusive scan (Kogge and Stone) of each group, which lies within a warp. The whole warp must
// call. There is no branch, so that the shuffles of several scans can overlap.
template <class T, class Combine>
DEVICE T warp_inclusive_scan(T value, Combine combine, DynamicGroup group = whole_warp()) {
  const int from_first = lane_id() & group.mask();
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const T earlier = shuffle_up(value, distance);
    if (from_first >= distance && distance >= group.stride()) value = combine(earlier, value);
  }
  return value;
}

template <class T, class Combine>
DEVICE Prefix<T> warp_scan(T value, T identity, Combine combine,
                           DynamicGroup group = whole_warp()) {
  const T inclusive = warp_inclusive_scan(value, combine, group);
  const T before = shuffle(inclusive, lane_id() - group.stride());
  return {group.rank() ? before : identity, shuffle(inclusive, lane_id() | group.mask())};
}

// For a group whose threads are all in different warps. `exchange` is kBlock values of shared
// memory, and the whole block must call.
template <class T, class Combine>
DEVICE Prefix<T> shared_scan(T value, T identity, Combine combine, DynamicGroup group,
                             T* exchange) {
  if (!group.bits) return {identity, value};
  __syncthreads();  // an earlier call may still be reading
  exchange[threadIdx.x] = value;
  __syncthreads();
  Prefix<T> prefix = {identity, identity};
#pragma unroll 1
  for (int rank = 0; rank < group.size(); ++rank) {
    if (rank == group.rank()) prefix.before = prefix.total;
    const T theirs = exchange[(threadIdx.x & ~group.mask()) + rank * group.stride()];
    prefix.total = rank ? combine(prefix.total, theirs) : theirs;
  }
  return prefix;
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
