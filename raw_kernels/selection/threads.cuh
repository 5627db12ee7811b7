// The keys of one line, as a warp or a block holds them in registers.
#pragma once

#include "primitives/group.cuh"
#include "selection/lines.cuh"

namespace cupyops::selection {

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
  KeyWord<T> item[kItems];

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
