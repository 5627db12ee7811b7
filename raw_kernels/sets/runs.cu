// Run-length encoding of sorted items: each run of equal ones is one result of `unique`.
//
// A block owns a chunk of consecutive items, a warp kWarp * kItems consecutive items of each tile,
// and a thread kItems of those, kWarp apart. A head is the first item of a run.
#include "primitives/group_scan.cuh"
#include "sets/order.cuh"

namespace cupyops {

template <class ItemType, class Order>
struct Runs {
  using Item = ItemType;
  const Item* items;
  i64 size, chunk_size;
  Order order;

  DEVICE i64 end_of(i64 chunk) const { return min(size, (chunk + 1) * chunk_size); }

  // Loads this thread's items of a tile, and returns a bit for each that is a head.
  template <int N>
  DEVICE u32 heads(i64 first, Item (&mine)[N]) const {
    Item before[N];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const i64 position = min(first + i * kWarp, size - 1);
      mine[i] = items[position], before[i] = items[max(position - 1, i64(0))];
    }
    u32 bits = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const i64 position = first + i * kWarp;
      bits |= u32(position < size && (!position || !order.same(before[i], mine[i]))) << i;
    }
    return bits;
  }

  // An exponential search for the end of the run that starts at `head`.
  DEVICE i64 length(i64 head) const {
    const auto includes = [&](i64 i) {
      return head + i < size && order.same(items[head], items[head + i]);
    };
    i64 step = 1;
    while (includes(step)) step *= 2;
    i64 last = step / 2;
    for (step /= 4; step; step /= 2) last += includes(last + step) ? step : 0;
    return last + 1;
  }
};

template <int kItems>
DEVICE int first_in_tile() {
  return warp_id() * kWarp * kItems + lane_id();
}

// Counts the heads of each chunk.
template <int kItems, class Runs>
DEVICE void count_runs(i64* heads, Runs runs) {
  for (i64 chunk = blockIdx.x; chunk * runs.chunk_size < runs.size; chunk += gridDim.x) {
    i64 count = 0;
    for (i64 tile = chunk * runs.chunk_size; tile < runs.end_of(chunk); tile += kBlock * kItems) {
      typename Runs::Item items[kItems];
      count += count_bits(runs.heads(tile + first_in_tile<kItems>(), items));
    }
    count = block_reduce(count, Plus{});
    if (threadIdx.x == 0) heads[chunk] = count;
  }
}

// Numbers the runs and writes those results that are not null. `index` and `inverse` need numbered
// items.
template <int kItems, class T, class Runs>
DEVICE void write_runs(T* values, i64* index, i64* inverse, i64* counts, const i64* heads,
                       Runs runs) {
  using Item = typename Runs::Item;
  for (i64 chunk = blockIdx.x; chunk * runs.chunk_size < runs.size; chunk += gridDim.x) {
    i64 earlier = 0;  // heads before the tile
    for (i64 i = threadIdx.x; i < chunk; i += kBlock) earlier += heads[i];
    earlier = block_reduce(earlier, Plus{});

    for (i64 tile = chunk * runs.chunk_size; tile < runs.end_of(chunk); tile += kBlock * kItems) {
      const i64 first = tile + first_in_tile<kItems>();
      Item items[kItems];
      const u32 bits = runs.heads(first, items);
      const Prefix<int> prefix = block_prefix_sum(count_bits(bits));
      i64 seen = earlier + shuffle(prefix.before, 0);
      earlier += prefix.total;
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const bool is_head = bits >> i & 1;
        const LaneMask lanes = ballot(is_head);
        const i64 run = seen + count_bits(lanes & lanes_below()) - !is_head;
        seen += count_bits(lanes);
        if (is_head && values) values[run] = value_of(items[i]);
        if (is_head && counts) counts[run] = runs.length(first + i * kWarp);
        if constexpr (kIsNumbered<Item>) {
          if (is_head && index) index[run] = items[i].position;
          if (inverse && first + i * kWarp < runs.size) inverse[items[i].position] = run;
        }
      }
    }
  }
}

}  // namespace cupyops
