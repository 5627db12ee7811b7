// A stable merge sort, by the steps and with the parameters of primitives/group_merge.cuh. A block
// owns a tile. `Order` is ByValue or ByRow.
#include "primitives/group_merge.cuh"
#include "sets/order.cuh"

namespace cupyops {

template <int kItems, int kSharedBytes, class Items, class Order>
DEVICE void sort_tiles(typename Items::Item* to, Items from, i64 count, Order order) {
  using Item = typename Items::Item;
  using Tile = SortTile<Item, kItems, kSharedBytes>;
  for (i64 first = i64(blockIdx.x) * Tile::kSize; first < count;
       first += i64(gridDim.x) * Tile::kSize) {
    const Tile tile = {int(min(i64(Tile::kSize), count - first))};
    tile.sort([&](int i) { return from.at(first + i); }, order);
    tile.store([&](int i, Item item) { to[first + i] = item; });
  }
}

// Merges pairs of sorted ranges of 2^level tiles.
template <int kItems, int kSharedBytes, class Item, class Order>
DEVICE void merge_tiles(NonDeduced<Item>* to, Stored<Item> from, i64 count, Order order,
                        int level) {
  using Tile = SortTile<Item, kItems, kSharedBytes>;
  const i64 length = i64(Tile::kSize) << level;
  for (i64 task = blockIdx.x; task * Tile::kSize < count; task += gridDim.x) {
    const i64 start = (task >> (level + 1)) * 2 * length, first = task * Tile::kSize - start;
    const i64 end = min(2 * length, count - start);
    const Tile tile = {int(min(i64(Tile::kSize), end - first))};
    tile.merge(Merge<const Item*, i64, Order>{from.data + start, min(length, end), end, order},
               first);
    tile.store([&](int i, Item item) { to[start + first + i] = item; });
  }
}

}  // namespace cupyops
