// Stream compaction: reads and writes through a boolean mask, with no index array and no full-size
// prefix sum.
//
// A block owns a tile of the mask, and a thread kFlags consecutive elements of it. The block lists
// the tile's true positions in shared memory, and then gathers or puts through that list as through
// an index array. Where a true position's rank is needed, a first pass counts each tile and
// prefix_sum.cu sums the counts.
//
//   kItems        packs in flight in a thread while data moves
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
//   Mask, Masked  the structs of those names in mask.cuh and tile_locator.cuh
#include "common/operators.cuh"
#include "masks/mask.cuh"
#include "masks/tile_locator.cuh"
#include "primitives/group_scan.cuh"
#include "primitives/move.cuh"

namespace cupyops {

// The flags of the first `tiles` tiles, which the second pass reads in place of the mask.
struct KeptFlags {
  u16* flags;
  i64 tiles;  // whole groups

  DEVICE void keep(i64 tile, PerTile bits, Prefix<u64>) const {
    if (tile >= tiles) return;
#pragma unroll
    for (int i = 0; i < kGroup; ++i) flags[(tile + i) * kBlock + threadIdx.x] = bits[i];
  }

  template <class Mask, class I>
  DEVICE u32 of(const Mask& mask, I tile) const {
    return tile < tiles ? flags[i64(tile) * kBlock + threadIdx.x] : mask.flags(tile);
  }
};

// A block-wide population count of each tile. A block owns a group at a time, and lets `kept` note
// what it can of it.
template <class Mask, class Kept>
DEVICE void count_mask(i32* counts, Mask mask, Kept kept) {
  using I = typename Mask::Offset;
  const I tiles = ceil_div(mask.size, I(kMaskTile));
  for (i64 first = i64(blockIdx.x) * kGroup; first < tiles; first += i64(gridDim.x) * kGroup) {
    const PerTile bits = mask.template group_flags<kKeep>(I(first));
    const Prefix<u64> prefix = block_prefix_sum(bits.counts().word);
    kept.keep(first, bits, prefix);
    const PerTile found = {prefix.total};
    if (threadIdx.x < kGroup && first + threadIdx.x < tiles) {
      counts[first + threadIdx.x] = found[threadIdx.x];
    }
  }
}

// For a small mask, one block does the work of `count_mask` and of the prefix sum. It also writes
// the total to `mailbox`, if there is one, which saves a readback its own launch.
template <class Mask, class Kept>
DEVICE void rank_mask(i64* ranks, i64* mailbox, Mask mask, Kept kept) {
  using I = typename Mask::Offset;
  const I tiles = ceil_div(mask.size, I(kMaskTile));
  i64 total = 0;
  for (I first = 0; first < tiles; first += kGroup) {
    const PerTile bits = mask.template group_flags<kKeep>(first);
    const Prefix<u64> prefix = block_prefix_sum(bits.counts().word);
    kept.keep(first, bits, prefix);
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      if (threadIdx.x == 0 && first + i < tiles) ranks[first + i] = total;
      total += PerTile{prefix.total}[i];
    }
  }
  if (threadIdx.x > 0) return;
  ranks[tiles] = total;
  if (mailbox) *mailbox = total;
}

// Calls move(locator, first, end) for each batch of kBlock * kItems positions that this block owns.
template <int kItems, int kSharedBytes, class Mask, class I, class... Parts, class Move>
DEVICE void for_each_batch(const Mask& mask, KeptFlags kept, const Masked<I, Parts...>& masked,
                           Move move) {
  static_assert(kMaskTile * sizeof(u16) == kSharedBytes);
  u16* list = dynamic_shared<u16>();
  const i64 tasks = i64(ceil_div(mask.size, I(kMaskTile))) * masked.splits;
  for (i64 task = blockIdx.x; task < tasks; task += gridDim.x) {
    const I tile = I(task) / masked.splits, split = I(task) - tile * masked.splits;
    const I rank = masked.ranks ? I(masked.ranks[tile]) : 0;
    const I listed = mask.list_tile(kept.of(mask, tile), list);
    const TileLocator<const u16*, I, Parts...> locator = {masked, list, listed, tile * kMaskTile,
                                                          rank};
    const I end = masked.outer.count() * listed * masked.inner.count();
    constexpr i64 kStep = kBlock * kItems;
    for (i64 first = split * kStep; first < end; first += masked.splits * kStep) {
      move(locator, I(first), end);
    }
  }
}

// An "array" whose elements are their own offsets: selecting from it lists the true positions.
template <class T>
struct Offsets {
  template <class I>
  DEVICE Pack<T, 1> read(I offset) const {
    return {{T(offset)}};
  }
};

// dense = array[mask], in words of type T.
template <class T, int kItems, int kSharedBytes, class Source, class Mask, class Masked>
DEVICE void mask_select(T* dense, Source array, Mask mask, KeptFlags kept, Masked masked) {
  for_each_batch<kItems, kSharedBytes>(
      mask, kept, masked, [&](const auto& locator, auto first, auto end) {
        gather_some<kItems>(dense, array, locator, T{}, first, end);
      });
}

// array[mask] = dense, or whatever else the writer R does, in packs of N elements.
template <class R, int N, int kItems, int kSharedBytes, class Source, class Mask, class Masked>
DEVICE void mask_write(typename R::Element* array, Source dense, Mask mask, KeptFlags kept,
                       Masked masked) {
  for_each_batch<kItems, kSharedBytes>(mask, kept, masked,
                                       [&](const auto& locator, auto first, auto end) {
                                         put_some<R, N, kItems>(array, dense, locator, first, end);
                                       });
}

}  // namespace cupyops
