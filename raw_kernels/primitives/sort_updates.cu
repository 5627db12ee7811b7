// Sorts a scatter's updates by target row, with the sorts of lines_sort.cuh, as one line.
//
//   K  the type of a key, and of a position among the updates: u32 or u64
#include "common/keyed.cuh"
#include "common/locate.cuh"
#include "primitives/lines_sort_merge.cu"
#include "primitives/lines_sort_radix.cu"

namespace cupyops {

template <class K, class Offset>
struct UpdateSorting {
  using I = Offset;
  using Item = Keyed<K>;
  // Wide keys save memory by waiting in `sorted`, and are sorted in place.
  static constexpr int kKeyStep = sizeof(K) / sizeof(u32);
  K* keys;
  Item* sorted;
  u32* descends;  // starts as zero, and stays so if the keys came in order
  I count, length;

  DEVICE bool is_needed() const { return *descends; }
  static DEVICE K key(Item item) { return item.key; }
  static DEVICE bool precedes(Item a, Item b) { return a.key < b.key; }

  DEVICE const UpdateSorting& operator[](I) const { return *this; }
  DEVICE Item read(I at) const { return {keys[at * kKeyStep], K(at)}; }
  DEVICE void write(I at, Item item) const { sorted[at] = item; }
};

// Turns indices into keys: the locator's offsets plus `origin`. A warp owns kWarp * kItems
// consecutive updates of each tile, and a thread kItems of those, kWarp apart. If they are in order
// it writes them as sorted too, so that there is no more to do if all are.
template <int kItems, class K, class Offset, class Locator>
DEVICE void key_updates(UpdateSorting<K, Offset> sorting, Locator locator, i64 origin,
                        i64 target_rows) {
  using I = typename Locator::Offset;
  constexpr i64 kTile = kBlock * kItems;
  const I end = sorting.length;
  const auto key_of = [&](const Place<I>& place) {
    return K(place.valid ? place.array + origin : target_rows);
  };
  bool is_in_order = true;
  for (i64 tile = blockIdx.x * kTile; tile < end; tile += gridDim.x * kTile) {
    // A warp takes neighbouring updates, so only its very first needs a predecessor looked up.
    const I first = tile + warp_id() * kWarp * kItems + lane_id();
    Place<I> places[kItems], before[1];
    locator.locate(places, first, I(kWarp), end, [&] {
      locator.locate(before, max<I>(first - lane_id() - 1, 0), I(0), end, [] {});
    });
    K previous = key_of(before[0]);
    bool descends = false;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const I position = first + i * kWarp;
      const K key = key_of(places[i]), rotated = shuffle(key, lane_id() - 1);
      descends |= position < end && key < (lane_id() ? rotated : previous);
      previous = rotated;
      if (position < end) sorting.keys[position * sorting.kKeyStep] = key;
    }
    is_in_order &= !ballot(descends);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const I position = first + i * kWarp;
      if (is_in_order && position < end)
        sorting.sorted[position] = {key_of(places[i]), K(position)};
    }
  }
  if (__syncthreads_count(!is_in_order) && threadIdx.x == 0) atomicOr(sorting.descends, 1u);
}

// Sets kWasOutside or kWasNegative on the updates of a scatter plan whose indices were not in [0,
// size), and leaves in `outlier` one index that was outside. A thread owns one update at a time.
template <class K, class Index>
DEVICE void flag_out_of_range(Keyed<K>* keyed, Index* outlier, i64 count, const Index* indices,
                              i64 size) {
  for (const i64 i : grid_stride(count)) {
    const Index index = indices[keyed[i].order];
    if (resolve_unchecked(index, size, kSkip) == kNoPosition) {
      keyed[i].order |= kWasOutside<K>;
      *outlier = index;
    } else if (is_negative(index)) {
      keyed[i].order |= kWasNegative<K>;
    }
  }
}

}  // namespace cupyops
