// Reads and writes through a boolean mask, with no index array and no full-size prefix sum.
//
// The mask is cut into tiles. A block lists the true positions of one tile in shared memory, and
// then serves them as densely as if they had come from an index array. Where a true position's
// rank is needed, a first pass counts each tile and scan.cu sums the counts.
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
  OffsetCalculator<I, kRank> walk;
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
      const bool set = is_nonzero(source.read(walk(min(first + i, size - 1)))[0]);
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

// A block counts kTiles tiles at a time.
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
template <class I, class Outer, class ArrayWalk, class DenseWalk, class Inner>
struct Masked {
  Outer outer;
  ArrayWalk array;  // by position in the mask
  DenseWalk dense;  // by rank among the true positions, or by position if there are no `ranks`
  Inner inner;
  const i64* ranks;  // of the first true position of each tile
  I shares;          // blocks that divide one tile's work among them
};

// The locator for one tile: a nest of outer axes, listed positions and inner axes.
template <class I, class Outer, class... Rest>
struct TileLocator {
  const Masked<I, Outer, Rest...>& masked;
  const u16* list;
  I listed, start, rank;

  template <int N, class Meanwhile>
  DEVICE void locate(Place<I> (&places)[N], I first, I stride, I end, Meanwhile meanwhile) const {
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
    meanwhile();
  }
};

// Calls serve(locator, first, end) for this block's share of every tile that it is given.
template <int kItems, class Mask, class I, class... Parts, class Serve>
DEVICE void for_each_share(const Mask& mask, const Masked<I, Parts...>& masked, Serve serve) {
  u16* list = dynamic_shared<u16>();
  const i64 tasks = i64(ceil_div(mask.size, I(kMaskTile))) * masked.shares;
  for (i64 task = blockIdx.x; task < tasks; task += gridDim.x) {
    const I tile = I(task) / masked.shares, share = I(task) - tile * masked.shares;
    const I rank = masked.ranks ? I(masked.ranks[tile]) : 0;
    const I listed = mask.list_tile(tile, list);
    const TileLocator<I, Parts...> locator = {masked, list, listed, tile * kMaskTile, rank};
    const I end = masked.outer.count() * listed * masked.inner.count();
    constexpr i64 kStep = kBlock * kItems;
    for (i64 first = share * kStep; first < end; first += masked.shares * kStep) {
      serve(locator, I(first), end);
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

// dense = array[mask]
template <class T, int kItems, class Source, class Mask, class Masked>
DEVICE void mask_select(T* dense, Source array, Mask mask, Masked masked) {
  for_each_share<kItems>(mask, masked, [&](const auto& locator, auto first, auto end) {
    gather_some<kItems>(dense, array, locator, T{}, first, end);
  });
}

// array[mask] = dense, or whatever else the writer R does.
template <class R, int N, int kItems, class Source, class Mask, class Masked>
DEVICE void mask_write(typename R::Element* array, Source dense, Mask mask, Masked masked) {
  for_each_share<kItems>(mask, masked, [&](const auto& locator, auto first, auto end) {
    put_some<R, N, kItems>(array, dense, locator, first, end);
  });
}

}  // namespace cupyops
