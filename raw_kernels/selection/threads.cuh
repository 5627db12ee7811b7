// The threads that share one line, a warp or the whole block, and the keys that they hold.
#pragma once

#include "common/reduce.cuh"
#include "selection/lines.cuh"

namespace cupyops::selection {

// The least word of each kLanes neighbouring lanes, in all of them.
template <int kLanes, class K>
DEVICE K warp_min(K word) {
#if CUPYOPS_PTX >= 80
  if constexpr (kLanes == kWarp && sizeof(K) == 4) return __reduce_min_sync(~0u, word);
  else
#endif
    return warp_reduce<kLanes>(word, [](K a, K b) { return min(a, b); });
}

// Every method is a collective of the group.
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
    auto& shared = static_shared<PerWarp<V>>();
    __syncthreads();  // an earlier call may still be reading
    if (lane_id() == 0) shared.of[warp_id()] = value;
    __syncthreads();
    return shared.of[warp];
  }
};

// The keys in slots [begin, end) of a line, a tile at a time. A warp owns kWarp * kItems
// consecutive slots of a tile, and a thread kItems of those, kWarp apart. The last warp's are
// padded with the last key. A single tile is read only once.
template <class Group, int kItems, class Line>
struct Keys {
  using T = typename Line::T;
  using I = typename Line::I;
  static constexpr int kTile = Group::kSize * kItems;

  Line line;
  I begin, end;
  bool is_held = false;
  I first;  // this thread's first slot in the tile
  Word<T> item[kItems];

  template <class Use>
  DEVICE void for_each_tile(Use use) {
#pragma unroll 1
    for (I tile = begin; tile < end; tile += kTile) {
      first = tile + Group::rank() / kWarp * (kWarp * kItems) + lane_id();
      if (!is_held && warp_slots() > 0) load();
      use();
    }
    is_held = end - begin <= kTile;
  }

  // Calls use(key, slot) for each item in every lane, unless the warp has only padding.
  template <class Use>
  DEVICE void for_each_item(Use use) const {
    if (warp_slots() <= 0) return;
#pragma unroll
    for (int i = 0; i < kItems; ++i) use(item[i], first + i * kWarp);
  }

 private:
  DEVICE I warp_slots() const { return end - (first - lane_id()); }

  DEVICE void load() {
    T values[kItems];
    if (line.slots_are_adjacent() && warp_slots() >= kWarp * kItems) {
      const T* data = line.data + first;
#pragma unroll
      for (int i = 0; i < kItems; ++i) values[i] = data[i * kWarp];
#pragma unroll
      for (int i = 0; i < kItems; ++i) item[i] = line.key(values[i]);
    } else {
#pragma unroll
      for (int i = 0; i < kItems; ++i)
        values[i] = line[line.position(min<I>(first + i * kWarp, end - 1))];
#pragma unroll
      for (int i = 0; i < kItems; ++i)
        item[i] = line.key(values[i]) | (i * kWarp < end - first ? 0 : kLastKey<T>);
    }
  }
};

}  // namespace cupyops::selection
