// Lets the radix sort of radix_sort.cu sort real elements, by only the bits in which they differ.
#include "primitives/radix_sort.cu"
#include "sets/order.cuh"

namespace cupyops {

// Items whose key is the distance from the lowest one.
template <class Items>
struct RadixKeys {
  using Item = typename Items::Item;
  using Key = Select<sizeof(value_of(Item())) == 8, u64, u32>;
  Items items;
  Key lowest;

  DEVICE Item at(i64 position) const { return items.at(position); }
  DEVICE Key key(Item item) const { return ordered_key(value_of(item)) - lowest; }
};

struct KeyBounds {
  u64 lowest, highest;
  u64 varying;  // the bits that differ between keys
  u64 sample;   // one key, from the block's own part of the array
};

// A block-wide reduction in a grid-stride loop. A block writes one range, and the host combines
// them.
template <int kItems, class Elements>
DEVICE void key_bounds(KeyBounds* ranges, Elements elements) {
  const auto any = ordered_key(elements.at(0));
  auto lowest = any, highest = any, varying = decltype(any)(0);
  elements.template for_each_tile<kItems>([&](const auto& values, auto) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const auto key = ordered_key(values[i]);
      lowest = min(lowest, key), highest = max(highest, key), varying |= key ^ any;
    }
    return true;
  });
  KeyBounds range = block_reduce(KeyBounds{lowest, highest, varying, 0}, [](auto a, auto b) {
    return KeyBounds{min(a.lowest, b.lowest), max(a.highest, b.highest), a.varying | b.varying, 0};
  });
  range.sample = ordered_key(elements.at(elements.size / gridDim.x * blockIdx.x));
  if (threadIdx.x == 0) ranges[blockIdx.x] = range;
}

// Finishes a sort by the keys' bits from `shift` up. Each item finds its place among the neighbours
// that tie with it in those bits. More than kMaxTies such items stay as they are, and set `failed`
// if they are out of order. A thread owns kItems items of each tile, kBlock apart.
template <int kItems, int kMaxTies, class Items>
DEVICE void sort_ties(typename Items::Item* to, u64* failed, Items from, i64 size, int shift) {
  constexpr i64 kTile = kBlock * kItems;
  for (i64 first = blockIdx.x * kTile + threadIdx.x; first < size; first += gridDim.x * kTile) {
    typename Items::Item items[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) items[i] = from.at(min(first + i * kBlock, size - 1));
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const i64 position = first + i * kBlock;
      if (position >= size) break;
      const auto key = from.key(items[i]);
      int ties = 1, move = 0;
#pragma unroll
      for (int step = -1; step <= 1; step += 2) {
#pragma unroll 1
        for (i64 at = position + step; u64(at) < u64(size) && ties <= kMaxTies;
             at += step, ++ties) {
          const auto other = from.key(from.at(at));
          if ((other ^ key) >> shift) break;
          if (step < 0 ? other > key : other < key) move += step;
        }
      }
      if (ties > kMaxTies) {
        move = 0;
        if (position && from.key(from.at(position - 1)) > key) *failed = 1;
      }
      to[position + move] = items[i];
    }
  }
}

}  // namespace cupyops
