// The steps of a stable merge sort: sort tiles in shared memory, then double the length of the
// sorted ranges. Merge-path divides a merge evenly: a block owns one tile of its result, and a
// thread kItems consecutive items of the tile.
//
//   kItems        is odd, so that the threads' accesses to shared memory fall in different banks
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
//   Order         has `precedes(a, b)`
#pragma once

#include "common/pack.cuh"
#include "primitives/group_search.cuh"

namespace cupyops {

// Two neighbouring sorted ranges, [0, middle) and [middle, end). `Items` is a pointer, or acts as
// one.
template <class Items, class I, class Order>
struct Merge {
  Items items;
  I middle, end;
  const Order& order;

  // Whether the first `count` items of the result include item `left` of the left range.
  DEVICE bool includes(I count, I left) const {
    return !order.precedes(items[middle + count - 1 - left], items[left]);
  }

  // How many of the first `count` items of the result come from the left range: a binary search.
  DEVICE I split(I count) const {
    return partition_point(max(count - (end - middle), I(0)), min(count, middle),
                           [&](I left) { return includes(count, left); });
  }

  // The same search by a whole warp, for items in global memory.
  DEVICE I split_in_warp(I count) const {
    return warp_partition_point(max(count - (end - middle), I(0)), min(count, middle),
                                [&](I left) { return includes(count, left); });
  }

  // The N items of the result from `first` on. Any past its end are meaningless.
  template <class Item, int N>
  DEVICE void take(I first, Item (&taken)[N]) const {
    if (first >= end) return;
    I left = split(first), right = middle + first - left;
    Item a = items[min(left, end - 1)], b = items[min(right, end - 1)];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const bool takes_right = right < end && (left >= middle || order.precedes(b, a));
      taken[i] = takes_right ? b : a;
      const Item next = items[min(takes_right ? ++right : ++left, end - 1)];
      if (takes_right) b = next;
      else a = next;
    }
  }
};

// A tile in shared memory, which `lanes` neighbouring threads own: a power of two, or the whole
// block. A block's tiles have the same size, and every method is a collective of the block.
template <class Item, int kItems, int kSharedBytes>
struct SortTile {
  static constexpr int kSize = kBlock * kItems;
  static_assert(kSize * sizeof(Item) == kSharedBytes);
  int size, lanes = kBlock;
  int lane = lanes == kBlock ? threadIdx.x : threadIdx.x & (lanes - 1);
  Item* items = dynamic_shared<Item>() + (threadIdx.x - lane) * kItems;

  // Makes the tile read(0), read(1) and so on, sorted. A thread sorts its items by odd-even
  // transposition, and those ranges are then merged.
  template <class Read, class Order>
  DEVICE void sort(Read read, const Order& order) const {
    load(read);
    const int first = lane * kItems;
    Item mine[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) mine[i] = items[first + i];
#pragma unroll 1
    for (int round = 0; round < kItems; round += 2) {
#pragma unroll
      for (int step = 0; step < kItems - 1; ++step) {  // the even pairs, then the odd ones
        const int i = 2 * step % (kItems - 1) + 2 * step / (kItems - 1);
        const Item a = mine[i], b = mine[i + 1];
        if (first + i + 1 < size && order.precedes(b, a)) mine[i] = b, mine[i + 1] = a;
      }
    }
    assign(mine);
    for (int threads = 1; threads * kItems < size; threads *= 2) {
      const int length = threads * kItems, start = (lane & -2 * threads) * kItems;
      const int end = min(2 * length, size - start);
      const Merge<const Item*, int, Order> ranges = {items + start, min(length, end), end, order};
      ranges.take(first - start, mine);
      assign(mine);
    }
  }

  // Makes the block's one tile the part of a merge's result that begins at `first`. Two warps find
  // where that part begins and ends in both ranges.
  template <class Items, class I, class Order>
  DEVICE void merge(const Merge<Items, I, Order>& ranges, I first) const {
    auto& splits = static_shared<Pack<I, 2>>();
    for (int side = warp_id(); side < 2; side += kWarps) {
      const I split = ranges.split_in_warp(first + side * size);
      if (lane_id() == 0) splits[side] = split;
    }
    __syncthreads();
    const int middle = splits[1] - splits[0];
    const I left = splits[0], right = ranges.middle + first - splits[1];
    load([&](int i) { return ranges.items[(i < middle ? left : right) + i]; });
    Item mine[kItems] = {};
    Merge<const Item*, int, Order>{items, middle, size, ranges.order}.take(lane * kItems, mine);
    assign(mine);
  }

  // Calls write(i, item) for each item.
  template <class Write>
  DEVICE void store(Write write) const {
    for (int i = lane; i < size; i += lanes) write(i, items[i]);
  }

 private:
  template <class Read>
  DEVICE void load(Read read) const {
    Item loaded[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) loaded[i] = read(min(lane + i * lanes, size - 1));
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kItems; ++i) items[lane + i * lanes] = loaded[i];
    __syncthreads();
  }

  // Replaces the tile by each thread's consecutive items.
  DEVICE void assign(const Item (&mine)[kItems]) const {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kItems; ++i) items[lane * kItems + i] = mine[i];
    __syncthreads();
  }
};

}  // namespace cupyops
