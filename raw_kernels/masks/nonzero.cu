// The coordinates of a mask's true elements: the stream compaction of compaction.cu, with nothing
// to gather.
#include "masks/mask.cuh"

namespace cupyops {

// The results: an array for each axis, or if kInterleaved one array with a column for each.
template <bool kInterleaved, class I, int kRank>
struct Coordinates {
  static constexpr int kThreads = kInterleaved ? kRank : 1;  // that write one element's
  i64* arrays[kRank / kThreads];
  Shape<I, kRank> shape;  // of the mask
  Point<i64, kRank> fill;

  // The block writes point_of(entry) for `count` entries, from `rank` on. Threads are assigned by
  // address, so that a warp's stores cover whole sectors.
  template <class PointOf>
  DEVICE void write(i64 rank, int count, PointOf point_of) const {
    const i64 start = rank * kThreads;
#pragma unroll 4
    for (int i = u32(threadIdx.x - start) % kBlock; i < count * kThreads; i += kBlock) {
      const auto point = point_of(u32(i) / kThreads);
      if constexpr (kInterleaved) {
        auto own = point.at[0] & 0;  // a select would index `point`, and put it in local memory
#pragma unroll
        for (int axis = 0; axis < kRank; ++axis) own |= point.at[axis] & -(u32(i) % kRank == axis);
        store_word<kOnce>(arrays[0] + start + i, i64(own));
      } else {
#pragma unroll
        for (int axis = 0; axis < kRank; ++axis) {
          store_word<kOnce>(arrays[axis] + start + i, i64(point.at[axis]));
        }
      }
    }
  }
};

// Writes exactly `size` entries: the first true elements, then the fill. A block owns a group of
// tiles at a time. It lists their true positions in shared memory, and a thread takes every
// kBlock-th. Groups go from last to first, as counting has left the last ones in the cache.
//
//   kGroup        tiles in a group
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
//   ranks         of the first true element of each tile, and then their number
template <int kGroup, int kSharedBytes, class Coordinates, class Mask>
DEVICE void mask_coordinates(Coordinates results, i64 size, Mask mask, const i64* ranks) {
  using I = typename Mask::Offset;
  constexpr int kElements = kGroup * kMaskTile;
  static_assert(kElements * sizeof(u16) == kSharedBytes);
  u16* list = dynamic_shared<u16>();
  const I tiles = ceil_div(mask.size, I(kMaskTile));
  const i64 found = ranks[tiles];
  for (i64 group = ceil_div(tiles, I(kGroup)) - 1 - i64(blockIdx.x); group >= 0;
       group -= gridDim.x) {
    const I tile = I(group) * kGroup;
    const i64 rank = min(ranks[tile], size);
    const int listed = mask.template list_group<kGroup>(tile, list);
    results.write(rank, int(min(i64(listed), size - rank)),
                  [&](int entry) { return results.shape.unravel(tile * kMaskTile + list[entry]); });
  }
  for (i64 rank = found + i64(blockIdx.x) * kElements; rank < size;
       rank += i64(gridDim.x) * kElements) {
    results.write(rank, int(min(i64(kElements), size - rank)), [&](int) { return results.fill; });
  }
}

}  // namespace cupyops
