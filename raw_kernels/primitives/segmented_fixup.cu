// The carry-out fix-up of a load-balanced segmented reduction.
//
// Reductions of rows divide their work evenly, not by run, so one long run costs what many short
// ones do. A block's task is one *block range* of the work in one column tile. This file completes
// the runs that cross from one lane group to the next, or from one block range to the next.
#include "primitives/group_reduce.cuh"
#include "primitives/segmented_rows.cuh"

namespace cupyops {

// What each task leaves for `segment_fixup`, for each lane of its column tile. The head is the
// total up to the end of the first run that ends in the block range, and the tail is the total
// after the end of the last. kTaskBytes is what the planner allots a task in `totals`.
template <class I, int kTaskBytes>
struct BlockCarries {
  void* totals;  // [task][head, tail][lane]
  I* keys;       // of the head's run; negative if no run ends in the block range
  I block_ranges;
};

// The total since the last run ended, and whether one has.
template <class Total>
struct Carry {
  Total total;
  bool has_run_end;

  template <class R>
  DEVICE Carry then(const Carry& later) const {
    return later.has_run_end ? later : Carry{total.template then<R>(later.total), has_run_end};
  }
};

// A block-wide exclusive segmented scan: returns the carry into each lane group, given the carry
// out of each. `partial` has a row of kLanes for each warp, and one before them that holds the
// block's running carry between calls.
template <class R, int kLanes, class Total>
DEVICE Carry<Total> scan_groups(Carry<Total> mine, Carry<Total>* partial) {
  const int lane = lane_id();
  partial += lane % kLanes;
#pragma unroll
  for (int distance = kLanes; distance < kWarp; distance *= 2) {
    const Carry<Total> earlier = shuffle_up(mine, distance);
    if (lane >= distance) mine = earlier.template then<R>(mine);
  }
  if (lane >= kWarp - kLanes) partial[(warp_id() + 1) * kLanes] = mine;
  __syncthreads();
  Carry<Total> before = partial[0];
  for (int warp = 1; warp <= warp_id(); ++warp)
    before = before.template then<R>(partial[warp * kLanes]);
  __syncthreads();
  if (threadIdx.x >= kBlock - kLanes) partial[0] = before.template then<R>(mine);
  if constexpr (kLanes < kWarp) {
    const Carry<Total> previous = shuffle_up(mine, kLanes);
    if (lane >= kLanes) before = before.template then<R>(previous);
  }
  return before;
}

// The fix-up pass. A block owns the first run that ends in one block range, in one column tile, and
// adds to its head the tails of the earlier block ranges that the run crosses. Lane groups stride
// over those tails.
//
//   R             the `Reduction`
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
//   Runs          `SortedRuns` or `Segments`, which give a run's length
template <class R, int kSharedBytes, class Columns, class Runs, class Output, class I,
          int kTaskBytes>
DEVICE void segment_fixup(Columns columns, Runs runs, Output output,
                          BlockCarries<I, kTaskBytes> carries) {
  using Total = RowFragment<typename R::Accumulator, Columns>;
  constexpr int kLanes = Columns::kLanes, kLaneGroups = Columns::kLaneGroups;
  constexpr int kItems = sizeof(Total) <= 64 ? 4 : 1;  // tails in flight
  const int lane = threadIdx.x % kLanes, group = threadIdx.x / kLanes;
  const I column_tiles = columns.column_tiles();
  const Total* totals = static_cast<const Total*>(carries.totals) + lane;
  static_assert((kWarps + 1) * kLanes * sizeof(Carry<Total>) <= kSharedBytes);
  auto* partial = dynamic_shared<Carry<Total>>();

  for (i64 task = i64(column_tiles) + blockIdx.x; task < i64(carries.block_ranges) * column_tiles;
       task += gridDim.x) {
    const I key = carries.keys[task], block_range = I(task) / column_tiles,
            column_tile = I(task) - block_range * column_tiles;
    if (key < 0) continue;
    I first_range = block_range - 1;  // the block range in which the run began
    if (carries.keys[task - column_tiles] < 0) {
      first_range = 0;
      for (I other = threadIdx.x; other < block_range; other += kBlock) {
        if (carries.keys[other * column_tiles + column_tile] >= 0) first_range = other;
      }
      first_range = block_reduce(first_range, Larger{});
    }
    Carry<Total> tails = {Total::of(R::identity()), false};
#pragma unroll 1
    for (I first = first_range + group; first < block_range; first += kItems * kLaneGroups) {
      Total loaded[kItems];  // all at once, or a branch in `combine` would part the loads
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const I other = min(first + i * kLaneGroups, block_range - 1);
        loaded[i] = totals[(2 * i64(other * column_tiles + column_tile) + 1) * kLanes];
      }
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (first + i * kLaneGroups < block_range)
          tails.total = tails.total.template then<R>(loaded[i]);
      }
    }
    if (group == kLaneGroups - 1) partial[lane] = {totals[2 * task * kLanes], false};
    scan_groups<R, kLanes>(tails, partial);
    if (group == kLaneGroups - 1) {
      const auto mine = columns.mine(column_tile);
      output.emit(key, partial[lane].total, output.template fetch<Columns>(key, mine), mine,
                  runs.length(key));
    }
  }
}

}  // namespace cupyops
