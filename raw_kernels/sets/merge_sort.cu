// A stable merge sort. One kernel sorts tiles in shared memory, and each launch of the other
// doubles the length of the sorted ranges. Merge-path divides a merge evenly: a block owns one tile
// of its result, and a thread kItems consecutive items of the tile.
//
//   kItems        is odd, so that the threads' accesses to shared memory fall in different banks
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
//   Order         ByValue or ByRow
#include "sets/order.cuh"

namespace cupyops {

// Two neighbouring sorted ranges, [0, middle) and [middle, end).
template <class Item, class I, class Order>
struct Merge {
  const Item* items;
  I middle, end;
  const Order& order;

  // Whether the first `count` items of the result include item `left` of the left range.
  DEVICE bool includes(I count, I left) const {
    return !order.precedes(items[middle + count - 1 - left], items[left]);
  }

  // How many of the first `count` items of the result come from the left range: a binary search.
  DEVICE I split(I count) const {
    I low = max(count - (end - middle), I(0)), high = min(count, middle);
    while (low < high) {
      const I probe = (low + high) / 2;
      if (includes(count, probe)) low = probe + 1;
      else high = probe;
    }
    return low;
  }

  // The same, with a probe for each lane, as every step waits for global memory.
  DEVICE I split_in_warp(I count) const {
    I low = max(count - (end - middle), I(0)), high = min(count, middle);
    while (low < high) {
      const I step = ceil_div(high - low, I(kWarp)), probe = low + (lane_id() + 1) * step - 1;
      low += step * count_bits(ballot(probe < high && includes(count, probe)));
      high = min(high, low + step - 1);
    }
    return low;
  }

  // The N items of the result from `first` on. Any past its end are meaningless.
  template <int N>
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

// A block's tile in shared memory.
template <class Item, int kItems, int kSharedBytes>
struct SortTile {
  static constexpr int kSize = kBlock * kItems;
  static_assert(kSize * sizeof(Item) == kSharedBytes);
  Item* items = dynamic_shared<Item>();

  template <class Read>
  DEVICE void load(int size, Read read) const {
    Item loaded[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) loaded[i] = read(min(int(threadIdx.x) + i * kBlock, size - 1));
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kItems; ++i) items[threadIdx.x + i * kBlock] = loaded[i];
    __syncthreads();
  }

  // Replaces the tile by each thread's consecutive items.
  DEVICE void assign(const Item (&mine)[kItems]) const {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kItems; ++i) items[threadIdx.x * kItems + i] = mine[i];
    __syncthreads();
  }

  DEVICE void store(int size, Item* to) const {
    for (int i = threadIdx.x; i < size; i += kBlock) to[i] = items[i];
  }
};

// A thread sorts its items by odd-even transposition, and the block then merges those ranges.
template <int kItems, int kSharedBytes, class Items, class Order>
DEVICE void sort_tiles(typename Items::Item* to, Items from, i64 count, Order order) {
  using Item = typename Items::Item;
  const SortTile<Item, kItems, kSharedBytes> tile;
  const int mine = threadIdx.x * kItems;
  for (i64 first = i64(blockIdx.x) * tile.kSize; first < count;
       first += i64(gridDim.x) * tile.kSize) {
    const int size = min(i64(tile.kSize), count - first);
    tile.load(size, [&](int i) { return from.at(first + i); });
    Item items[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) items[i] = tile.items[mine + i];
#pragma unroll 1
    for (int round = 0; round < kItems; round += 2) {
#pragma unroll
      for (int step = 0; step < kItems - 1; ++step) {  // the even pairs, then the odd ones
        const int i = 2 * step % (kItems - 1) + 2 * step / (kItems - 1);
        const Item a = items[i], b = items[i + 1];
        if (mine + i + 1 < size && order.precedes(b, a)) items[i] = b, items[i + 1] = a;
      }
    }
    tile.assign(items);
    for (int threads = 1; threads * kItems < size; threads *= 2) {
      const int length = threads * kItems, start = (threadIdx.x & -2 * threads) * kItems;
      const int end = min(2 * length, size - start);
      Merge<Item, int, Order>{tile.items + start, min(length, end), end, order}.take(mine - start,
                                                                                     items);
      tile.assign(items);
    }
    tile.store(size, to + first);
  }
}

// Merges pairs of sorted ranges of 2^level tiles. Two warps find where a tile of the result begins
// and ends in both ranges, and the block merges those two parts.
template <int kItems, int kSharedBytes, class Item, class Order>
DEVICE void merge_tiles(NonDeduced<Item>* to, Stored<Item> from, i64 count, Order order,
                        int level) {
  const SortTile<Item, kItems, kSharedBytes> tile;
  auto& splits = static_shared<Pack<i64, 2>>();
  const i64 length = i64(tile.kSize) << level;
  for (i64 task = blockIdx.x; task * tile.kSize < count; task += gridDim.x) {
    const i64 start = (task >> (level + 1)) * 2 * length, first = task * tile.kSize - start;
    const i64 end = min(2 * length, count - start);
    const Merge<Item, i64, Order> ranges = {from.data + start, min(length, end), end, order};
    const int size = min(i64(tile.kSize), end - first);
    for (int side = warp_id(); side < 2; side += kWarps) {
      const i64 split = ranges.split_in_warp(first + side * size);
      if (lane_id() == 0) splits[side] = split;
    }
    __syncthreads();
    const int middle = splits[1] - splits[0];
    const Item* left = ranges.items + splits[0];
    const Item* right = ranges.items + ranges.middle + first - splits[1];
    tile.load(size, [&](int i) { return (i < middle ? left : right)[i]; });
    Item items[kItems] = {};
    Merge<Item, int, Order>{tile.items, middle, size, order}.take(threadIdx.x * kItems, items);
    tile.assign(items);
    tile.store(size, to + start + first);
  }
}

}  // namespace cupyops
