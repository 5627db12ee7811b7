// A stable merge sort of lines, by the steps and with the parameters of group_merge.cuh: tiles are
// sorted in shared memory, and each further launch doubles the length of the sorted ranges. The
// last launch writes the Sorting's lines, and reads `scratch`. The one before it reads `spare`, and
// so on in turn; `after` counts the launches that follow.
#include "primitives/group_merge.cuh"
#include "primitives/lines_sort.cuh"

namespace cupyops {

// Stores a tile that starts at `start` in its line.
template <class Tile, class Sorting, class I, class Buffer>
DEVICE void store_tile(const Tile& tile, const Sorting& sorting, I number, I start, Buffer to,
                       int after) {
  if (!after) {
    const auto line = sorting[number];
    tile.store([&](int i, auto item) { line.write(start + i, item); });
  } else {
    to = to.from(number * sorting.length + start);
    tile.store([&](int i, auto item) { to.set(i, item); });
  }
}

// 2^lane_bits threads own a tile. A line has `line_tiles`, and only one if a block has several.
template <int kItems, int kSharedBytes, class Sorting, class I, class Buffer>
DEVICE void sort_line_tiles(Sorting sorting, FastDivmod<I> line_tiles, Buffer scratch, Buffer spare,
                            int lane_bits, int after) {
  using Tile = SortTile<typename Sorting::Item, kItems, kSharedBytes>;
  if (!sorting.is_needed()) return;
  const int in_block = kBlock >> lane_bits, size = kItems << lane_bits;
  const i64 tiles = sorting.count * line_tiles.value;
  for (i64 first = i64(blockIdx.x) * in_block; first < tiles; first += i64(gridDim.x) * in_block) {
    const i64 task = first + (threadIdx.x >> lane_bits);
    const I taken = min(task, tiles - 1), number = line_tiles.quotient(taken);
    const I start = line_tiles.remainder(taken) * size;
    const Tile tile = {int(min<I>(size, sorting.length - start)), 1 << lane_bits};
    const auto line = sorting[number];
    tile.sort([&](int i) { return line.read(start + i); }, sorting);
    if (task < tiles) store_tile(tile, sorting, number, start, after % 2 ? scratch : spare, after);
  }
}

// Merges pairs of sorted ranges of 2^level tiles. A block owns a tile of the result.
template <int kItems, int kSharedBytes, class Sorting, class I, class Buffer>
DEVICE void merge_line_tiles(Sorting sorting, FastDivmod<I> line_tiles, Buffer scratch,
                             Buffer spare, int level, int after) {
  using Tile = SortTile<typename Sorting::Item, kItems, kSharedBytes>;
  if (!sorting.is_needed()) return;
  const Buffer from = after % 2 ? spare : scratch, to = after % 2 ? scratch : spare;
  const I sorted = I(Tile::kSize) << level;
  for (i64 task = blockIdx.x; task < sorting.count * line_tiles.value; task += gridDim.x) {
    const I number = line_tiles.quotient(task), in_line = line_tiles.remainder(task);
    const I at = in_line * Tile::kSize, start = (in_line >> (level + 1)) * 2 * sorted;
    const I end = min<i64>(2 * i64(sorted), sorting.length - start);
    const Tile tile = {int(min<I>(Tile::kSize, sorting.length - at))};
    const Buffer ranges = from.from(number * sorting.length + start);
    tile.merge(Merge<Buffer, I, Sorting>{ranges, min(sorted, end), end, sorting}, I(at - start));
    store_tile(tile, sorting, number, at, to, after);
  }
}

}  // namespace cupyops
