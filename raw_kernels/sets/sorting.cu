// Lets the sorts of primitives/lines_sort.cuh sort the items of `unique`, as one line.
#include "primitives/lines_sort_merge.cu"
#include "primitives/lines_sort_radix.cu"
#include "sets/order.cuh"

namespace cupyops {

// `Order` is ByValue or ByRow. A real item's key is its distance from the lowest one, without the
// bits below `shift`.
template <class Items, class Order, class Offset>
struct ItemSorting {
  using I = Offset;
  using Item = typename Items::Item;
  Items unsorted;
  Item* sorted;
  Order order;
  u64 lowest;
  int shift;
  I count, length;

  static DEVICE bool is_needed() { return true; }
  DEVICE auto distance(Item item) const {
    using Word = KeyWord<decltype(value_of(item))>;
    return Word(ordered_key(value_of(item))) - Word(lowest);
  }
  DEVICE auto key(Item item) const { return distance(item) >> shift; }
  DEVICE bool precedes(Item a, Item b) const { return order.precedes(a, b); }

  DEVICE const ItemSorting& operator[](I) const { return *this; }
  DEVICE Item read(I at) const { return unsorted.at(at); }
  DEVICE void write(I at, Item item) const { sorted[at] = item; }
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
template <int kItems, int kMaxTies, class Sorting>
DEVICE void sort_ties(typename Sorting::Item* to, u64* failed, Sorting sorting) {
  const auto* from = sorting.sorted;
  const i64 size = sorting.length;
  constexpr i64 kTile = kBlock * kItems;
  for (i64 first = blockIdx.x * kTile + threadIdx.x; first < size; first += gridDim.x * kTile) {
    typename Sorting::Item items[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) items[i] = from[min(first + i * kBlock, size - 1)];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const i64 position = first + i * kBlock;
      if (position >= size) break;
      const auto key = sorting.distance(items[i]);
      int ties = 1, move = 0;
#pragma unroll
      for (int step = -1; step <= 1; step += 2) {
#pragma unroll 1
        for (i64 at = position + step; u64(at) < u64(size) && ties <= kMaxTies;
             at += step, ++ties) {
          const auto other = sorting.distance(from[at]);
          if ((other ^ key) >> sorting.shift) break;
          if (step < 0 ? other > key : other < key) move += step;
        }
      }
      if (ties > kMaxTies) {
        move = 0;
        if (position && sorting.distance(from[position - 1]) > key) *failed = 1;
      }
      to[position + move] = items[i];
    }
  }
}

}  // namespace cupyops
