// The coordinates of a mask's true elements: the stream compaction of compaction.cu, with nothing
// to gather.
#include "masks/compaction.cu"
#include "primitives/group_scan.cuh"

namespace cupyops {

// The true positions of each sparse group, in kBlock bytes, so that it need not be read again.
struct KeptPositions {
  static constexpr int kSegment = 256;  // elements that a byte tells apart
  static constexpr int kSegments = kGroup * kMaskTile / kSegment;
  static constexpr int kCapacity = min(kBlock - kSegments, 255);

  struct Group {
    u8 starts[kSegments];            // of each segment's entries
    u8 entries[kBlock - kSegments];  // positions in their segments
  };
  Group* groups;

  DEVICE void keep(i64 tile, PerTile bits, Prefix<u64> prefix) const {
    const PerTile counts = {prefix.total};
    if (counts[0] + counts[1] + counts[2] + counts[3] > kCapacity) return;
    Group& group = groups[tile / kGroup];
    int listed = 0;
#pragma unroll
    for (int i = 0; i < kGroup; listed += counts[i++]) {
      const u32 first = i * kMaskTile + threadIdx.x * kFlags;
      int entry = listed + PerTile{prefix.before}[i];
      if (first % kSegment == 0) group.starts[first / kSegment] = entry;
#pragma unroll 1
      for (u32 left = bits[i]; left; left &= left - 1) {
        group.entries[entry++] = first + lowest_bit(left);
      }
    }
  }

  // As `Mask::list_group`, for a group with `count` true elements. It is the last reading of the
  // group, which is therefore not kept in the cache.
  template <class Mask, class I>
  DEVICE void list(const Mask& mask, I tile, int count, u16* list) const {
    if (count > kCapacity) return mask.list_group(mask.template group_flags<kOnce>(tile), list);
    constexpr int kThreads = kBlock / kSegments;
    const Group& group = groups[tile / kGroup];
    const int segment = threadIdx.x / kThreads;
    const int end = segment + 1 < kSegments ? group.starts[segment + 1] : count;
    const int first = group.starts[segment] + threadIdx.x % kThreads;
    __syncthreads();  // after which the old list is free
#pragma unroll 1
    for (int entry = first; entry < end; entry += kThreads) {
      list[entry] = segment * kSegment + group.entries[entry];
    }
    __syncthreads();
  }
};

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
template <int kSharedBytes, class Coordinates, class Mask>
DEVICE void mask_coordinates(Coordinates results, i64 size, Mask mask, const i64* ranks,
                             KeptPositions kept) {
  using I = typename Mask::Offset;
  constexpr int kElements = kGroup * kMaskTile;
  static_assert(kElements * sizeof(u16) == kSharedBytes);
  u16* list = dynamic_shared<u16>();
  const I tiles = ceil_div(mask.size, I(kMaskTile));
  const i64 found = ranks[tiles];
  for (i64 group = ceil_div(tiles, I(kGroup)) - 1 - i64(blockIdx.x); group >= 0;
       group -= gridDim.x) {
    const I tile = I(group) * kGroup;
    prefetch(reinterpret_cast<const u8*>(kept.groups + group) + threadIdx.x);
    const i64 rank = min(ranks[tile], size);
    const int listed = ranks[min(tile + kGroup, tiles)] - ranks[tile];
    kept.list(mask, tile, listed, list);
    results.write(rank, int(min(i64(listed), size - rank)),
                  [&](int entry) { return results.shape.unravel(tile * kMaskTile + list[entry]); });
  }
  for (i64 rank = found + i64(blockIdx.x) * kElements; rank < size;
       rank += i64(gridDim.x) * kElements) {
    results.write(rank, int(min(i64(kElements), size - rank)), [&](int) { return results.fill; });
  }
}

}  // namespace cupyops
