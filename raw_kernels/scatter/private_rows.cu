// A scatter into a few rows, with no atomics and in a fixed order.
#include "primitives/segmented_rows.cuh"

namespace cupyops {

// A block owns one column tile of one copy of the target, and strides over the updates. A thread
// keeps its own totals of its columns of every target row in shared memory, laid out so that no
// access has a bank conflict. At the end the block adds those up and writes them to `partials`.
//
//   R        the `Reduction`
//   kItems   rows in flight in a lane group
//   Locator  gives an update's target row, less `origin`; Columns and Rows are in
//   segmented_rows.cuh
template <class R, int kItems, class Columns, class Locator, class Rows,
          class I = typename Locator::Offset>
DEVICE void scatter_private_rows(Columns columns, Locator locator, Rows rows,
                                 typename R::Accumulator* partials, int copies, int target_rows,
                                 NonDeduced<I> width, int origin) {
  using Total = RowFragment<typename R::Accumulator, Columns>;
  constexpr int kLanes = Columns::kLanes, kGroups = kWarp / kLanes, kWarpRows = kGroups * kItems;
  Total* totals = dynamic_shared<Total>();  // [target row][thread]
  const int group = lane_id() / kLanes;
  const I column_tiles = columns.column_tiles(), count = locator.count;

  for (i64 task = blockIdx.x; task < i64(copies) * column_tiles; task += gridDim.x) {
    const I copy = I(task) / column_tiles;
    const auto mine = columns.mine(I(task) - copy * column_tiles);
    for (int row = 0; row < target_rows; ++row)
      totals[row * kBlock + threadIdx.x] = Total::of(R::identity());

    const i64 stride = i64(copies) * kWarps * kWarpRows;
    for (i64 next = (i64(copy) * kWarps + warp_id()) * kWarpRows; next < count; next += stride) {
      const I first = next;
      const auto update = [&](int i) { return min(first + group + i * kGroups, count - 1); };
      const Batch<kItems, Columns, Rows, I> batch(rows, mine, update, [](int) { return true; });
      // Each update is located by one lane.
      Place<I> places[ceil_div(kWarpRows, kWarp)];
      locator.locate(places, first + lane_id(), I(kWarp), count, [] {});
      int keys[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const Place<I>& place = places[i / kLanes];
        keys[i] = shuffle(place.valid ? int(place.array) + origin : -1, i * kGroups + group);
      }
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (keys[i] < 0) continue;
        Total total = totals[keys[i] * kBlock + threadIdx.x];
        batch.template add_to<R>(total, rows, i);
        totals[keys[i] * kBlock + threadIdx.x] = total;
      }
    }
    __syncthreads();

    for (int row = threadIdx.x / kLanes; row < target_rows; row += Columns::kLaneGroups) {
      Total total = Total::of(R::identity());
#pragma unroll 4
      for (int thread = threadIdx.x % kLanes; thread < kBlock; thread += kLanes)
        total = total.template then<R>(totals[row * kBlock + thread]);
      auto* to = partials + (i64(copy) * target_rows + row) * width + mine.out;
#pragma unroll
      for (int r = 0; r < Columns::kRepeat; ++r) {
        if (mine.has(r)) store(to + r * Columns::kPackStride, total.pack[r]);
      }
    }
    __syncthreads();
  }
}

}  // namespace cupyops
