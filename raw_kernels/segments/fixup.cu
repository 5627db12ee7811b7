// Reductions of rows divide their work evenly, not by run, so one long run costs what many short
// ones do. A block owns a span of the work and a band of columns. This file puts together the runs
// that cross from one group of lanes to the next, or from one span to the next.
#include "common/reduce.cuh"
#include "segments/rows.cuh"

namespace cupyops {

// What a span leaves for `segment_fixup`, for each lane of its band: the total up to the end of the
// first run that ends in it, and the total after the end of the last.
template <class I>
struct BlockCarries {
  void* totals;  // [task][head, tail][lane]
  I* keys;       // of the head's run; negative if no run ends in the span
  I spans;
};

// The total since the last run ended, and whether one has.
template <class Total>
struct Carry {
  Total total;
  bool closed;

  template <class R>
  DEVICE Carry then(const Carry& later) const {
    return later.closed ? later : Carry{total.template then<R>(later.total), closed};
  }
};

// The carry into each group, given what each group leaves. `partial` has a row of lanes for each
// warp, and one before them that holds the block's own carry from round to round.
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

// A block finishes the first run that ends in one span, from the tails of the spans that it
// crossed.
template <class R, class Columns, class Runs, class Output, class I>
DEVICE void segment_fixup(Columns columns, Runs runs, Output output, BlockCarries<I> seams) {
  using Total = Slice<typename R::Accumulator, Columns>;
  constexpr int kLanes = Columns::kLanes, kGroups = Columns::kGroups;
  const int lane = threadIdx.x % kLanes, group = threadIdx.x / kLanes;
  const I bands = columns.bands();
  const Total* totals = static_cast<const Total*>(seams.totals) + lane;
  auto* partial = dynamic_shared<Carry<Total>>();

  for (i64 task = i64(bands) + blockIdx.x; task < i64(seams.spans) * bands; task += gridDim.x) {
    const I key = seams.keys[task], span = I(task) / bands, band = I(task) - span * bands;
    if (key < 0) continue;
    I origin = span - 1;  // the span in which the run began
    if (seams.keys[task - bands] < 0) {
      origin = 0;
      for (I other = threadIdx.x; other < span; other += kBlock) {
        if (seams.keys[other * bands + band] >= 0) origin = other;
      }
      origin = block_reduce(origin, [](I a, I b) { return max(a, b); });
    }
    Carry<Total> tails = {Total::of(R::identity()), false};
#pragma unroll 4
    for (I other = origin + group; other < span; other += kGroups) {
      tails.total =
          tails.total.template then<R>(totals[(2 * i64(other * bands + band) + 1) * kLanes]);
    }
    if (group == kGroups - 1) partial[lane] = {totals[2 * task * kLanes], false};
    scan_groups<R, kLanes>(tails, partial);
    if (group == kGroups - 1) {
      const auto mine = columns.mine(band);
      output.emit(key, partial[lane].total, output.template fetch<Columns>(key, mine), mine,
                  runs.length(key));
    }
  }
}

}  // namespace cupyops
