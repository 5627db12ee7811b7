// Lets the radix sort of radix_sort.cu sort real elements, by only the bits in which they differ.
#include "primitives/radix_sort.cu"
#include "sets/order.cuh"

namespace cupyops {

// Items whose key is the distance from the lowest one.
template <class Items>
struct RadixKeys {
  using Item = typename Items::Item;
  using Key = KeyWord<decltype(value_of(Item()))>;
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

// A reducer for the bounds of the keys, and for the bits in which they differ from `any` one.
template <class K>
struct BoundKeys {
  struct Accumulator {
    K lowest, highest, varying;
  };
  K any;

  DEVICE Accumulator identity() const { return {any, any, 0}; }
  template <class T>
  DEVICE Accumulator lift(T value) const {
    const K key = ordered_key(value);
    return {key, key, key ^ any};
  }
  static DEVICE Accumulator combine(Accumulator a, Accumulator b) {
    return {min(a.lowest, b.lowest), max(a.highest, b.highest), a.varying | b.varying};
  }
};

// A block writes the bounds of its own tiles, and the host combines the blocks' bounds.
template <int kItems, class Elements>
DEVICE void key_bounds(KeyBounds* ranges, Elements elements) {
  const BoundKeys<KeyWord<typename Elements::Element>> reducer = {ordered_key(elements.at(0))};
  const auto found = elements.template reduce_tiles<kItems, kOnce>(reducer);
  const u64 sample = ordered_key(elements.at(elements.size / gridDim.x * blockIdx.x));
  if (threadIdx.x == 0) ranges[blockIdx.x] = {found.lowest, found.highest, found.varying, sample};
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
