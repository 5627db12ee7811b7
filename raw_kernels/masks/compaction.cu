// Stream compaction: reads and writes through a boolean mask, with no index array and no full-size
// prefix sum.
//
// A block owns a tile of the mask, and a thread kFlags consecutive elements of it. The block lists
// the tile's true positions in shared memory, and then gathers or puts through that list as through
// an index array. Where a true position's rank is needed, a first pass counts each tile and scan.cu
// sums the counts.
//
//   kItems        packs in flight in a thread while data moves
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
//   Mask, Masked  the structs of those names below
#include "common/operations.cuh"
#include "common/reduce.cuh"
#include "indexing/move.cuh"

namespace cupyops {

constexpr int kFlags = kPackBytes;  // mask elements that a thread looks at
constexpr int kMaskTile = kBlock * kFlags;

// kPacked promises contiguous, 16-byte aligned bytes.
template <bool kPacked, class Source, class I, int kRank>
struct Mask {
  using Offset = I;
  Source source;
  OffsetCalculator<I, kRank> offset_of;
  I size;

  // This thread's elements of a tile, one bit each.
  DEVICE u32 flags(I tile) const {
    const I first = tile * kMaskTile + I(threadIdx.x) * kFlags;
    u32 bits = 0;
    if constexpr (kPacked) {
      if (first + kFlags <= size) {
        const auto words = bit_cast<Pack<u32, 4>>(source.template read<kFlags>(first));
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const u32 tops = (words[i] | (words[i] & 0x7f7f7f7f) + 0x7f7f7f7f) & 0x80808080;
          bits |= tops * 0x00204081 >> 28 << 4 * i;  // the four top bits, side by side
        }
        return bits;
      }
    }
#pragma unroll
    for (int i = 0; i < kFlags; ++i) {
      const bool set = is_nonzero(source.read(offset_of(min(first + i, size - 1)))[0]);
      bits |= u32(set && first + i < size) << i;
    }
    return bits;
  }

  // Writes the tile's true positions to `list` and returns their number.
  DEVICE int list_tile(I tile, u16* list) const {
    const u32 bits = flags(tile);
    Prefix<int> prefix = block_prefix_sum(count_bits(bits));  // after which the old list is free
#pragma unroll
    for (int i = 0; i < kFlags; ++i) {
      if (bits >> i & 1) list[prefix.before++] = threadIdx.x * kFlags + i;
    }
    __syncthreads();
    return prefix.total;
  }
};

// A block-wide population count of each tile. A block owns kTiles tiles at a time.
template <int kTiles, class Mask>
DEVICE void count_mask(i32* counts, Mask mask) {
  using I = typename Mask::Offset;
  const I tiles = ceil_div(mask.size, I(kMaskTile));
  for (i64 first = i64(blockIdx.x) * kTiles; first < tiles; first += i64(gridDim.x) * kTiles) {
    Pack<int, kTiles> found;
#pragma unroll
    for (int i = 0; i < kTiles; ++i)
      found[i] = count_bits(mask.flags(min(I(first + i), tiles - 1)));
    found = block_reduce(found, [](auto a, auto b) { return combine_packs<Add>(a, b); });
#pragma unroll
    for (int i = 0; i < kTiles; ++i) {
      if (threadIdx.x == 0 && first + i < tiles) counts[first + i] = found[i];
    }
  }
}

// The axes before or after those of the mask.
template <class I, int kRank>
struct Axes {
  FastDivmod<I> size;
  Shape<I, kRank> shape;
  Strides<I, kRank> array, dense;

  DEVICE void add(I position, Place<I>& place) const {
    const auto point = shape.unravel(position);
    place.array += array.offset(point);
    place.dense += dense.offset(point);
  }
  DEVICE I count() const { return size.value; }
  DEVICE I divide(I n) const { return size.quotient(n); }
};

struct NoAxes {
  template <class I>
  DEVICE void add(I, Place<I>&) const {}
  DEVICE int count() const { return 1; }
  template <class I>
  DEVICE I divide(I n) const {
    return n;
  }
};

// How both sides lie around the mask.
template <class I, class Outer, class ArrayOffsets, class DenseOffsets, class Inner>
struct Masked {
  Outer outer;
  ArrayOffsets array;  // by position in the mask
  DenseOffsets dense;  // by rank among the true positions, or by position if there are no `ranks`
  Inner inner;
  const i64* ranks;  // of the first true position of each tile
  I splits;          // blocks that divide one tile's work among them
};

// The locator for one tile: a nest of outer axes, listed positions and inner axes.
template <class I, class Outer, class... Rest>
struct TileLocator {
  const Masked<I, Outer, Rest...>& masked;
  const u16* list;
  I listed, start, rank;

  template <int N, class WhileLoading>
  DEVICE void locate(Place<I> (&places)[N], I first, I stride, I end,
                     WhileLoading while_loading) const {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const I position = min(first + i * stride, end - 1);
      const I row = masked.inner.divide(position);
      const I outer = kSame<Outer, NoAxes> ? 0 : row / listed;
      const I entry = row - outer * listed;
      const I at = start + list[entry];
      places[i] = {masked.array(at), masked.dense(masked.ranks ? rank + entry : at),
                   first + i * stride < end};
      masked.outer.add(outer, places[i]);
      masked.inner.add(position - row * masked.inner.count(), places[i]);
    }
    while_loading();
  }
};

// Calls move(locator, first, end) for each batch of kBlock * kItems positions that this block owns.
template <int kItems, int kSharedBytes, class Mask, class I, class... Parts, class Move>
DEVICE void for_each_batch(const Mask& mask, const Masked<I, Parts...>& masked, Move move) {
  static_assert(kMaskTile * sizeof(u16) == kSharedBytes);
  u16* list = dynamic_shared<u16>();
  const i64 tasks = i64(ceil_div(mask.size, I(kMaskTile))) * masked.splits;
  for (i64 task = blockIdx.x; task < tasks; task += gridDim.x) {
    const I tile = I(task) / masked.splits, split = I(task) - tile * masked.splits;
    const I rank = masked.ranks ? I(masked.ranks[tile]) : 0;
    const I listed = mask.list_tile(tile, list);
    const TileLocator<I, Parts...> locator = {masked, list, listed, tile * kMaskTile, rank};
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
DEVICE void mask_select(T* dense, Source array, Mask mask, Masked masked) {
  for_each_batch<kItems, kSharedBytes>(
      mask, masked, [&](const auto& locator, auto first, auto end) {
        gather_some<kItems>(dense, array, locator, T{}, first, end);
      });
}

// array[mask] = dense, or whatever else the writer R does, in packs of N elements.
template <class R, int N, int kItems, int kSharedBytes, class Source, class Mask, class Masked>
DEVICE void mask_write(typename R::Element* array, Source dense, Mask mask, Masked masked) {
  for_each_batch<kItems, kSharedBytes>(mask, masked,
                                       [&](const auto& locator, auto first, auto end) {
                                         put_some<R, N, kItems>(array, dense, locator, first, end);
                                       });
}

}  // namespace cupyops
