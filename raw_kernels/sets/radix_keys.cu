// Lets the radix sort of sort.cu sort real elements, by only the bits in which they differ.
#include "common/sort.cu"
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
  const KeyBounds range = block_reduce(KeyBounds{lowest, highest, varying}, [](auto a, auto b) {
    return KeyBounds{min(a.lowest, b.lowest), max(a.highest, b.highest), a.varying | b.varying};
  });
  if (threadIdx.x == 0) ranges[blockIdx.x] = range;
}

}  // namespace cupyops
