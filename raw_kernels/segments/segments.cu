// Segment reductions, `reduceat` and embedding bags, with no atomics and in a fixed order.
#include "segments/fixup.cu"
#include "segments/merge_path.cuh"

namespace cupyops {

// Every group of a crew of kGroups gets the total of its piece.
template <class R, int kItems, int kGroups, class Columns, class Rows, class I>
DEVICE auto reduce_piece(const Rows& rows, const typename Columns::Mine& mine, Piece<I> piece) {
  using Total = Slice<typename R::Accumulator, Columns>;
  Total total = Total::of(R::identity());
  for (I first = piece.first + lane_id() / Columns::kLanes % kGroups; first < piece.stop;
       first += kItems * kGroups) {
    if constexpr (kGroups * Columns::kLanes == kWarp) rows.expect(first + 2 * kItems * kGroups);
    const auto row = [&](int i) { return min(first + i * kGroups, piece.stop - 1); };
    const auto wanted = [&](int i) { return first + i * kGroups < piece.stop; };
    const Batch<kItems, Columns, Rows, I> batch(rows, mine, row, wanted);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (wanted(i))
        batch.template add_to<R>(total, rows, i, i == 0 && piece.leads && first == piece.first);
    }
  }
  return warp_reduce<kGroups, Columns::kLanes>(
      total, [](const Total& a, const Total& b) { return a.template then<R>(b); });
}

// Each warp owns a stretch of its block's span, and emits the segments that end in it. But its
// first may have begun earlier, and its last may go on: those it leaves to the block, and so to
// `seams`.
template <class R, int kItems, class Columns, class Segments, class Rows, class Output, class I>
DEVICE void reduce_segments(Columns columns, Segments segments, Output output,
                            BlockCarries<I> seams, Rows rows) {
  using Total = Slice<typename R::Accumulator, Columns>;
  constexpr int kLanes = Columns::kLanes;
  struct Ends {
    Total head[kLanes], tail[kLanes];
    I key;  // of the head; negative if no segment ends in the stretch
  };
  Ends* ends = dynamic_shared<Ends>();
  const int lane = threadIdx.x % kLanes;
  const I bands = columns.bands();

  for (i64 task = blockIdx.x; task < i64(seams.spans) * bands; task += gridDim.x) {
    const I span = I(task) / bands;
    const auto mine = columns.mine(I(task) - span * bands);
    Ends& ours = ends[warp_id()];
    if (lane_id() < kLanes) ours.tail[lane] = Total::of(R::identity());
    if (lane_id() == 0) ours.key = -1;
    sync_warp();

    const auto reduce = [&](Piece<I> piece, auto crew) {
      constexpr int kGroups = decltype(crew)::kGroups;
      const Total total = reduce_piece<R, kItems, kGroups, Columns>(rows, mine, piece);
      if (piece.idle || lane_id() / kLanes % kGroups) return;
      if (!piece.ends) {
        ours.tail[lane] = total;
      } else if (piece.opens) {
        ours.head[lane] = total;
        if (lane == 0) ours.key = piece.segment;
      } else {
        output.emit(piece.segment, total, {}, mine, piece.stop - piece.first);
      }
    };
    segments.for_each_piece(i64(span) * kWarps + warp_id(), i64(seams.spans) * kWarps, reduce);
    __syncthreads();

    if (threadIdx.x < kLanes) {
      Total* seam = static_cast<Total*>(seams.totals) + 2 * task * kLanes + lane;
      Total carry = Total::of(R::identity());
      I first_key = -1;
      for (int warp = 0; warp < kWarps; ++warp) {
        if (const I key = ends[warp].key; key >= 0) {
          carry = carry.template then<R>(ends[warp].head[lane]);
          if (first_key < 0 && span > 0) seam[0] = carry;
          else output.emit(key, carry, {}, mine, segments.length(key));
          first_key = first_key < 0 ? key : first_key;
          carry = Total::of(R::identity());
        }
        carry = carry.template then<R>(ends[warp].tail[lane]);
      }
      if (seams.spans > 1) seam[kLanes] = carry;
      if (seams.spans > 1 && lane == 0) seams.keys[task] = first_key;
    }
    __syncthreads();
  }
}

// After a scatter by segment ids: zeroes the segments that got nothing, and divides for a mean.
// Both arrays are dense, and each count serves `inner` neighbouring elements.
template <class T, class Total, bool kDivide, class I>
DEVICE void finish_segments(T* out, const Total* totals, const i64* counts, i64 size,
                            FastDivmod<I> inner, FastDivmod<I> segments) {
  for (i64 i = i64(blockIdx.x) * kBlock + threadIdx.x; i < size; i += i64(gridDim.x) * kBlock) {
    const i64 count = counts[segments.remainder(inner.quotient(I(i)))];
    if (count == 0) out[i] = T{};
    else if constexpr (kDivide) out[i] = convert<T>(mean(totals[i], count));
  }
}

}  // namespace cupyops
