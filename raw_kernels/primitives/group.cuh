// A warp or the whole block as one type, for algorithms that give a short line to the one and a
// long line to the other. A thread owns one value, and every method is a collective of the group.
#pragma once

#include "primitives/group_scan.cuh"

namespace cupyops {

// The least word of each kLanes neighbouring lanes, in all of them.
template <int kLanes, class K>
DEVICE K warp_min(K word) {
#if CUPYOPS_PTX >= 80
  if constexpr (kLanes == kWarp && sizeof(K) == 4) return __reduce_min_sync(~0u, word);
  else
#endif
    return warp_reduce<kLanes>(word, Smaller{});
}

template <bool kIsBlock>
struct ThreadGroup {
  static constexpr int kSize = kIsBlock ? kBlock : kWarp, kInBlock = kBlock / kSize;

  static DEVICE int rank() { return threadIdx.x % kSize; }
  static DEVICE int number() { return threadIdx.x / kSize; }

  static DEVICE void sync() {
    if constexpr (kIsBlock) __syncthreads();
    else sync_warp();
  }

  template <class V, class Combine>
  static DEVICE V reduce(V value, Combine combine) {
    value = warp_reduce(value, combine);
    if constexpr (kIsBlock) {
      const V each = of_warp(value, min(lane_id(), kWarps - 1));
      value = warp_reduce<kWarps>(each, combine);
      value = shuffle(value, 0);
    }
    return value;
  }

  // The sum of `total`, which is the same throughout a warp, over earlier warps and over all.
  template <class V>
  static DEVICE Prefix<V> across_warps(V total) {
    if constexpr (kIsBlock) {
      const V each = of_warp(total, min(lane_id(), kWarps - 1));
      const Prefix<V> prefix = warp_prefix_sum(lane_id() < kWarps ? each : V(0));
      return {shuffle(prefix.before, warp_id()), prefix.total};
    } else {
      return {0, total};
    }
  }

  template <class V>
  static DEVICE V sum_before(V value) {
    const Prefix<V> local = warp_prefix_sum(value);
    return local.before + across_warps(local.total).before;
  }

  // The value of the one thread that `is_source`.
  template <class V>
  static DEVICE V broadcast(V value, bool is_source) {
    if constexpr (kIsBlock) {
      V& shared = static_shared<V>();
      __syncthreads();  // an earlier call may still be reading
      if (is_source) shared = value;
      __syncthreads();
      return shared;
    } else {
      return shuffle(value, lowest_bit(ballot(is_source)));
    }
  }

 private:
  template <class V>
  static DEVICE V of_warp(V value, int warp) {
    static_assert(kWarps <= kWarp && (kWarps & (kWarps - 1)) == 0);
    return share_among_warps(value).of[warp];
  }
};

}  // namespace cupyops
