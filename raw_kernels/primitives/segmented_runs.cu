// Reduce-by-key over updates that are sorted, with no atomics and in a fixed order.
#include "common/keyed.cuh"
#include "primitives/segmented_fixup.cu"

namespace cupyops {

constexpr int kPrefetchDistance = 12;  // in positions, for the sorted keys

template <class I>
struct RunItem {
  I key;  // the run: a target row
  I row;  // of the values; negative if the position is skipped
  bool last;
};

template <class K, class I>
struct SortedRuns {
  using Offset = I;
  const Keyed<K>* sorted;
  I count;
  bool skip_outside, skip_negative;

  DEVICE i64 length(I) const { return 1; }  // no `Output` of a run depends on it

  template <int N>
  DEVICE void advance(RunItem<I> (&run_items)[N], I first) const {
    const K skipped = (skip_outside ? kWasOutside<K> : 0) | (skip_negative ? kWasNegative<K> : 0);
    prefetch(sorted + min(first + kPrefetchDistance, count - 1));
    Keyed<K> items[N + 1];
#pragma unroll
    for (int i = 0; i <= N; ++i) items[i] = sorted[min(first + i, count - 1)];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const I row = items[i].order & skipped ? -1 : I(items[i].order & (kWasNegative<K> - 1));
      const bool last = items[i].key != items[i + 1].key || first + i + 1 == count;
      run_items[i] = {I(items[i].key), row, last};
    }
  }
};

// One lane group's serial reduction of [first, stop), with kItems rows in flight. The first run to
// end may have begun earlier, so it is left in `head` under the key `head_key`.
template <class R, int kItems, class Columns, class Runs, class Rows, class Output, class I,
          class Total>
DEVICE Carry<Total> reduce_group_range(const Runs& runs, const Rows& rows, const Output& output,
                                       const typename Columns::LaneColumns& mine, I first, I stop,
                                       Total& head, I& head_key) {
  Carry<Total> carry = {Total::of(R::identity()), false};
  for (; first < stop; first += kItems) {
    RunItem<I> run_items[kItems];
    runs.advance(run_items, first);
    const Batch<kItems, Columns, Rows, I> batch(
        rows, mine, [&](int i) { return max(run_items[i].row, I(0)); }, [](int) { return true; });
    if constexpr (kAddsPacks<R>) {
      bool is_inside_run = first + kItems <= stop;
#pragma unroll
      for (int i = 0; i < kItems; ++i) is_inside_run &= run_items[i].row >= 0 && !run_items[i].last;
      if (is_inside_run) {
        batch.template add_all_to<R>(carry.total, rows);
        continue;
      }
    }
    typename Output::template Old<Columns> old[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      run_items[i].last &= first + i < stop;
      old[i] = output.template fetch<Columns>(run_items[i].key, mine, run_items[i].last);
    }

#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (run_items[i].row >= 0 && first + i < stop) batch.template add_to<R>(carry.total, rows, i);
      if (!run_items[i].last) continue;
      if (carry.has_run_end) output.emit(run_items[i].key, carry.total, old[i], mine, 1);
      else head = carry.total, head_key = run_items[i].key;
      carry = {Total::of(R::identity()), true};
    }
  }
  return carry;
}

// A block owns one block range of the updates in one column tile. A lane group owns up to
// `max_group_range` consecutive updates at a time, and emits the runs that lie wholly in them; a
// thread owns its columns of those rows. A block-wide scan completes runs that cross lane groups,
// and `segment_fixup` those that cross block ranges.
//
//   R             the `Reduction`
//   kItems        rows in flight in a lane group
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
//   Runs          `SortedRuns`; Columns, Rows and Output are in segmented_rows.cuh
template <class R, int kItems, int kSharedBytes, class Columns, class Runs, class Rows,
          class Output, class I, int kTaskBytes>
DEVICE void reduce_runs(Columns columns, Runs runs, Output output,
                        BlockCarries<I, kTaskBytes> carries, Rows rows, int max_group_range) {
  using Total = RowFragment<typename R::Accumulator, Columns>;
  constexpr int kLanes = Columns::kLanes, kLaneGroups = Columns::kLaneGroups;
  struct alignas(kPackBytes) Storage {
    Total heads[kBlock];  // rarely touched, so kept out of registers
    Carry<Total> partial[(kWarps + 1) * kLanes];
  };
  static_assert(sizeof(Storage) == kSharedBytes && 2 * kLanes * sizeof(Total) == kTaskBytes);
  Storage& shared = *dynamic_shared<Storage>();
  const int lane = threadIdx.x % kLanes, group = threadIdx.x / kLanes;
  const bool keeps_carry = group == kLaneGroups - 1;
  const I column_tiles = columns.column_tiles(),
          range_size = ceil_div(runs.count, carries.block_ranges);
  const I group_range =
      min(I(max_group_range), ceil_div(range_size, I(kLaneGroups * kItems)) * kItems);

  for (i64 task = blockIdx.x; task < i64(carries.block_ranges) * column_tiles; task += gridDim.x) {
    const I block_range = I(task) / column_tiles;
    const auto mine = columns.mine(I(task) - block_range * column_tiles);
    const I range_begin = min(runs.count, block_range * range_size);
    const I range_end = range_begin + min(range_size, runs.count - range_begin);
    Total* block_carry = static_cast<Total*>(carries.totals) + 2 * task * kLanes + lane;
    if (keeps_carry) shared.partial[lane] = {Total::of(R::identity()), false};

    for (I round = range_begin; round < range_end;
         round += min(kLaneGroups * group_range, range_end - round)) {
      const I first = round + min(group * group_range, range_end - round);
      const I stop = first + min(group_range, range_end - first);
      Total& head = shared.heads[threadIdx.x];
      I key;
      const auto carry_out =
          reduce_group_range<R, kItems, Columns>(runs, rows, output, mine, first, stop, head, key);
      const auto before = scan_groups<R, kLanes>(carry_out, shared.partial);
      if (!carry_out.has_run_end) continue;
      const Total total = before.total.template then<R>(head);
      if (before.has_run_end || block_range == 0) {
        output.emit(key, total, output.template fetch<Columns>(key, mine), mine, 1);
      } else {
        block_carry[0] = total;
      }
      if (!before.has_run_end && lane == 0 && carries.block_ranges > 1) carries.keys[task] = key;
    }
    if (keeps_carry && carries.block_ranges > 1) {
      block_carry[kLanes] = shared.partial[lane].total;
      if (!shared.partial[lane].has_run_end && lane == 0) carries.keys[task] = -1;
    }
  }
}

}  // namespace cupyops
