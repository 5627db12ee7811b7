// Reduces runs of updates that sort.cu has grouped, with no atomics and in a fixed order.
//
// A group of kLanes lanes lies across a band and walks a stretch of its block's span, key by key.
// It emits each run that it holds whole.
#include "common/keyed.cuh"
#include "segments/fixup.cu"

namespace cupyops {

constexpr int kAhead = 12;  // positions; how early their keys are prefetched

template <class I>
struct Step {
  I key;  // the run: a slot of the target
  I row;  // of the values; negative if the position is to be passed over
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
  DEVICE void advance(Step<I> (&steps)[N], I first) const {
    const K skipped = (skip_outside ? kWasOutside<K> : 0) | (skip_negative ? kWasNegative<K> : 0);
    prefetch(sorted + min(first + kAhead, count - 1));
    Keyed<K> items[N + 1];
#pragma unroll
    for (int i = 0; i <= N; ++i) items[i] = sorted[min(first + i, count - 1)];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const I row = items[i].order & skipped ? -1 : I(items[i].order & (kWasNegative<K> - 1));
      const bool last = items[i].key != items[i + 1].key || first + i + 1 == count;
      steps[i] = {I(items[i].key), row, last};
    }
  }
};

// One group's walk over [first, stop), kItems rows in flight. The first run to end may have begun
// earlier, so it is left in `head` under the key `head_key`.
template <class R, int kItems, class Columns, class Runs, class Rows, class Output, class I,
          class Total>
DEVICE Carry<Total> walk_stretch(const Runs& runs, const Rows& rows, const Output& output,
                                 const typename Columns::Mine& mine, I first, I stop, Total& head,
                                 I& head_key) {
  Carry<Total> carry = {Total::of(R::identity()), false};
  for (; first < stop; first += kItems) {
    Step<I> steps[kItems];
    runs.advance(steps, first);
    const Batch<kItems, Columns, Rows, I> batch(
        rows, mine, [&](int i) { return max(steps[i].row, I(0)); }, [](int) { return true; });
    typename Output::template Old<Columns> old[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      steps[i].last &= first + i < stop;
      old[i] = output.template fetch<Columns>(steps[i].key, mine, steps[i].last);
    }

#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (steps[i].row >= 0 && first + i < stop) batch.template add_to<R>(carry.total, rows, i);
      if (!steps[i].last) continue;
      if (carry.closed) output.emit(steps[i].key, carry.total, old[i], mine, 1);
      else head = carry.total, head_key = steps[i].key;
      carry = {Total::of(R::identity()), true};
    }
  }
  return carry;
}

// A stretch has at most `longest` positions; a longer span takes several rounds.
template <class R, int kItems, class Columns, class Runs, class Rows, class Output, class I>
DEVICE void reduce_runs(Columns columns, Runs runs, Output output, BlockCarries<I> seams, Rows rows,
                        int longest) {
  using Total = Slice<typename R::Accumulator, Columns>;
  constexpr int kLanes = Columns::kLanes, kGroups = Columns::kGroups;
  struct alignas(kPackBytes) Storage {
    Total heads[kBlock];  // rarely touched, so kept out of registers
    Carry<Total> partial[(kWarps + 1) * kLanes];
  };
  Storage& shared = *dynamic_shared<Storage>();
  const int lane = threadIdx.x % kLanes, group = threadIdx.x / kLanes;
  const bool keeps_carry = group == kGroups - 1;
  const I bands = columns.bands(), span_size = ceil_div(runs.count, seams.spans);
  const I stretch = min(I(longest), ceil_div(span_size, I(kGroups * kItems)) * kItems);

  for (i64 task = blockIdx.x; task < i64(seams.spans) * bands; task += gridDim.x) {
    const I span = I(task) / bands;
    const auto mine = columns.mine(I(task) - span * bands);
    const I span_begin = min(runs.count, span * span_size);
    const I span_end = span_begin + min(span_size, runs.count - span_begin);
    Total* seam = static_cast<Total*>(seams.totals) + 2 * task * kLanes + lane;
    if (keeps_carry) shared.partial[lane] = {Total::of(R::identity()), false};

    for (I round = span_begin; round < span_end;
         round += min(kGroups * stretch, span_end - round)) {
      const I first = round + min(group * stretch, span_end - round);
      const I stop = first + min(stretch, span_end - first);
      Total& head = shared.heads[threadIdx.x];
      I key;
      const auto left =
          walk_stretch<R, kItems, Columns>(runs, rows, output, mine, first, stop, head, key);
      const auto before = scan_groups<R, kLanes>(left, shared.partial);
      if (!left.closed) continue;
      const Total total = before.total.template then<R>(head);
      if (before.closed || span == 0) {
        output.emit(key, total, output.template fetch<Columns>(key, mine), mine, 1);
      } else {
        seam[0] = total;
      }
      if (!before.closed && lane == 0 && seams.spans > 1) seams.keys[task] = key;
    }
    if (keeps_carry && seams.spans > 1) {
      seam[kLanes] = shared.partial[lane].total;
      if (!shared.partial[lane].closed && lane == 0) seams.keys[task] = -1;
    }
  }
}

}  // namespace cupyops
