// `unique` by hashing, for arrays with many repeats. One pass collects the distinct values, which
// are then sorted. If positions or counts are wanted, it also notes each element's slot, and a
// second pass turns slots into ranks. A thread owns kItems elements of each tile.
#include "primitives/group_scan.cuh"
#include "primitives/hash_table.cuh"
#include "sets/occurrences.cu"
#include "sets/order.cuh"

namespace cupyops {

// Starts as zeros. The host reads it.
struct Census {
  u64 distinct;
  u64 lost;     // nonzero if the table or the list overflowed
  u64 visited;  // elements, which falls short of them all after an overflow
  // Equal floats can differ in their bits, and the first one counts. These are the complements of
  // the first positions of a zero and of a NaN.
  u64 zero, nan;
};

// The distinct values in no particular order, and their slots if that pointer is not null.
template <class T>
struct DistinctList {
  T* values;
  u32* slots;
  u64 capacity;
};

// A warp appends the values that it inserts to the list, and stops once there is an overflow. A
// launch with a `spacing` above 1 takes a sample; if that overflows, the next has nothing to do.
template <int kItems, class T, class Elements>
DEVICE void collect_distinct(Census* census, HashTable<T, u32> table, DistinctList<T> list,
                             u32* element_slots, Elements elements, int spacing) {
  if (__syncthreads_count(threadIdx.x == 0 && read_volatile(&census->lost))) return;
  Census mine = {};
  const auto collect = [&](const T(&values)[kItems], auto first) {
    u32 slots[kItems];
    const u32 inserted = table.find_or_insert(values, ~0u, slots);
    u32 unplaced = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const auto position = first + i * kBlock;
      unplaced |= u32(slots[i] == table.kNoSlot) << i;
      if (position >= elements.size) continue;
      if (element_slots) store_word<kOnce>(element_slots + position, slots[i]);
      if constexpr (kIsFloat<T>) {
        if (!mine.zero && !is_nonzero(values[i])) mine.zero = ~u64(position);
        if (!mine.nan && has_nan(values[i])) mine.nan = ~u64(position);
      }
    }
    mine.visited += kItems;
    if (!ballot(inserted | unplaced)) return true;

    const Prefix<int> prefix = warp_prefix_sum(count_bits(inserted | unplaced));
    u64 start = lane_id() ? 0 : atomicAdd(&census->distinct, u64(prefix.total));
    start = shuffle(start, 0);
    mine.lost = ballot(unplaced) || start + prefix.total > list.capacity;
    if (mine.lost) return false;
    u64 entry = start + prefix.before;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (!(inserted >> i & 1)) continue;
      if (list.slots) list.slots[entry] = slots[i];
      list.values[entry++] = values[i];
    }
    return true;
  };
  elements.template for_each_tile<kItems>(collect, spacing);

  mine = block_reduce(mine, [](Census a, Census b) {
    return Census{0, a.lost | b.lost, a.visited + b.visited, max(a.zero, b.zero),
                  max(a.nan, b.nan)};
  });
  if (threadIdx.x) return;
  atomicAdd(&census->visited, mine.visited);
  if (mine.lost) census->lost = 1;
  if (mine.zero) atomicMax(&census->zero, mine.zero);
  if (mine.nan) atomicMax(&census->nan, mine.nan);
}

// Writes the sorted values. With numbered items it also sets the rank of each slot, and the
// starting values of `index` and `counts`. A thread owns one value at a time.
template <class Item, class Elements>
DEVICE void write_distinct(typename Elements::Element* values, Occurrences results, u32* ranks,
                           Stored<Item> sorted, const u32* slots, const Census* census,
                           Elements elements) {
  for (u64 rank = u64(blockIdx.x) * kBlock + threadIdx.x; rank < census->distinct;
       rank += u64(gridDim.x) * kBlock) {
    const Item item = sorted.at(rank);
    auto value = value_of(item);
    if constexpr (kIsFloat<decltype(value)>) {
      if (!is_nonzero(value)) value = elements.at(~census->zero);
      else if (has_nan(value)) value = elements.at(~census->nan);
    }
    values[rank] = value;
    if constexpr (kIsNumbered<Item>) {
      ranks[slots[item.position]] = rank;
      results.reset(rank);
    }
  }
}

}  // namespace cupyops
