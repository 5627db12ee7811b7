// A scatter of a few wide rows in one launch, with no scratch, that rounds each element once.
//
// A block owns one update in one part of the columns. It reads all the indices to find the update's
// *peers*: those with the same target row, itself among them. The peers' blocks divide the columns
// between them, and each sums all the peers in its share. So every block reads one row's worth of
// values, however the indices repeat. A thread owns one pack of columns at a time.
#include "primitives/group_reduce.cuh"
#include "primitives/scatter_updates.cuh"

namespace cupyops {

template <class I>
struct Peers {
  int count, earlier;  // the second counts those that precede the block's own update
  I offsets[1];        // of their values, in no order; there is room for every update

  // The whole block calls. Begins and ends with a barrier.
  template <int kItems, class Locator>
  DEVICE void find(const Locator& locator, I position, I row) {
    __syncthreads();
    if (threadIdx.x == 0) count = earlier = 0;
    __syncthreads();
    I* list = offsets;
    for (I first = threadIdx.x; first < locator.count; first += kBlock * kItems) {
      Place<I> places[kItems];
      locator.locate(places, first, I(kBlock), locator.count, [] {});
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (!places[i].valid || places[i].array != row) continue;
        list[atomicAdd(&count, 1)] = places[i].dense;
        if (first + i * kBlock < position) atomicAdd(&earlier, 1);
      }
    }
    __syncthreads();
  }
};

// The threads that divide `rows` between them: as many as `columns` leave idle.
DEVICE DynamicGroup group_for_column(int rows, int columns) {
  int bits = 0;
  while (2 << bits <= rows && columns * (2 << bits) <= kBlock) ++bits;
  return {count_bits(u32(kBlock - 1)) - bits, bits};
}

// `updates` gives the first pack of each row. The other `columns` are `target_step` and
// `values_step` elements apart, and a part has `part_columns` of them.
template <class Updates>
DEVICE void scatter_matched(Updates updates, typename Updates::Reducer::Element* target,
                            i64 columns, i64 target_step, i64 values_step, int part_columns) {
  using R = typename Updates::Reducer;
  using I = typename Updates::I;
  using Total = typename Updates::Value;
  constexpr int N = Updates::kPack;
  Total* exchange = dynamic_shared<Total>();
  auto& peers = *reinterpret_cast<Peers<I>*>(exchange + kBlock);
  const I* offsets = peers.offsets;
  const auto& locator = updates.locator;

  for (u32 task = blockIdx.x; task / u32(locator.count) * i64(part_columns) < columns;
       task += gridDim.x) {
    const I position = task % u32(locator.count);
    const i64 part_begin = task / u32(locator.count) * i64(part_columns);
    Place<I> own[1];
    locator.locate(own, position, I(0), locator.count, [] {});
    if (!own[0].valid) continue;
    peers.template find<Updates::kItemsPerThread>(locator, position, own[0].array);

    const int rows = peers.count, width = int(min(i64(part_columns), columns - part_begin));
    const int share = ceil_div(width, rows), begin = peers.earlier * share;
    const int end = min(begin + share, width);
    const DynamicGroup group = group_for_column(rows, share);
    for (int first = begin; first < end; first += group.in_block()) {
      const bool exists = first + group.number() < end, writes = exists && group.rank() == 0;
      const i64 column = part_begin + (exists ? first + group.number() : first);
      auto* pack = target + (own[0].array + column * target_step);
      Pack<typename R::Element, N> old = {};
      if (writes) old = load<N>(pack);

      const auto values = updates.values.from(column * values_step);
      Total total = splat<N>(R::identity());
#pragma unroll 2
      for (int peer = exists ? group.rank() : rows; peer < rows; peer += group.size()) {
        const auto row = values.template read<N>(offsets[peer]);
#pragma unroll
        for (int j = 0; j < N; ++j) total[j] = R::combine(total[j], R::lift(row[j]));
      }
      const auto combine = [](const Total& a, const Total& b) { return combine_packs<R>(a, b); };
      total = group.reduce(total, combine, exchange);
      if (writes) store(pack, R::merge(old, total));
    }
  }
}

}  // namespace cupyops
