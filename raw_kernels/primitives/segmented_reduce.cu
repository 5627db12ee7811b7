// Segment reductions, `reduceat` and embedding bags, with no atomics and in a fixed order.
//
// A block owns a range of the merge path in one column tile, a warp an equal part of that range,
// and a thread its columns of the rows.
#include "primitives/segmented_fixup.cu"
#include "primitives/segmented_path.cuh"

namespace cupyops {

// A thread group of kLaneGroups lane groups reduces one piece. Each lane group gets the total.
template <class R, int kItems, int kLaneGroups, class Columns, class Rows, class I>
DEVICE auto reduce_piece(const Rows& rows, const typename Columns::LaneColumns& mine,
                         Piece<I> piece) {
  using Total = RowFragment<typename R::Accumulator, Columns>;
  Total total = Total::of(R::identity());
  for (I first = piece.first + lane_id() / Columns::kLanes % kLaneGroups; first < piece.stop;
       first += kItems * kLaneGroups) {
    if constexpr (kLaneGroups * Columns::kLanes == kWarp)
      rows.prefetch_index(first + 2 * kItems * kLaneGroups);
    const auto row = [&](int i) { return min(first + i * kLaneGroups, piece.stop - 1); };
    const auto wanted = [&](int i) { return first + i * kLaneGroups < piece.stop; };
    const Batch<kItems, Columns, Rows, I> batch(rows, mine, row, wanted);
    if constexpr (kAddsPacks<R>) {
      if (wanted(kItems - 1)) {
        batch.template add_all_to<R>(total, rows);
        continue;
      }
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (wanted(i))
        batch.template add_to<R>(total, rows, i, i == 0 && piece.is_first && first == piece.first);
    }
  }
  return warp_reduce<kLaneGroups, Columns::kLanes>(
      total, [](const Total& a, const Total& b) { return a.template then<R>(b); });
}

// A merge-path segmented reduction. A block owns one block range of the path in one column tile, a
// warp an equal part of that, and a thread its columns of the rows. A warp emits the segments that
// lie wholly in its range. The block completes those that cross warps, and `segment_fixup` those
// that cross block ranges.
//
//   R             the `Reduction`
//   kItems        rows in flight in a lane group
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
//   Segments      see segmented_path.cuh; Columns, Rows and Output are in segmented_rows.cuh
template <class R, int kItems, int kSharedBytes, class Columns, class Segments, class Rows,
          class Output, class I, int kTaskBytes>
DEVICE void reduce_segments(Columns columns, Segments segments, Output output,
                            BlockCarries<I, kTaskBytes> carries, Rows rows) {
  using Total = RowFragment<typename R::Accumulator, Columns>;
  constexpr int kLanes = Columns::kLanes;
  struct WarpCarry {
    Total head[kLanes], tail[kLanes];
    I key;  // of the head; negative if no segment ends in the warp's range
  };
  static_assert(kWarps * sizeof(WarpCarry) <= kSharedBytes);
  static_assert(2 * kLanes * sizeof(Total) == kTaskBytes);
  WarpCarry* warp_carries = dynamic_shared<WarpCarry>();
  const int lane = threadIdx.x % kLanes;
  const I column_tiles = columns.column_tiles();
  rows.check_outside(segments.offsets(0), segments.offsets(segments.count));

  for (i64 task = blockIdx.x; task < i64(carries.block_ranges) * column_tiles; task += gridDim.x) {
    const I block_range = I(task) / column_tiles;
    const auto mine = columns.mine(I(task) - block_range * column_tiles);
    WarpCarry& ours = warp_carries[warp_id()];
    if (lane_id() < kLanes) ours.tail[lane] = Total::of(R::identity());
    if (lane_id() == 0) ours.key = -1;
    sync_warp();

    const auto reduce = [&](Piece<I> piece, auto thread_group) {
      constexpr int kLaneGroups = decltype(thread_group)::kLaneGroups;
      const Total total = reduce_piece<R, kItems, kLaneGroups, Columns>(rows, mine, piece);
      if (piece.idle || lane_id() / kLanes % kLaneGroups) return;
      if (!piece.is_last) {
        ours.tail[lane] = total;
      } else if (piece.starts_range) {
        ours.head[lane] = total;
        if (lane == 0) ours.key = piece.segment;
      } else {
        output.emit(piece.segment, total, {}, mine, piece.stop - piece.first);
      }
    };
    segments.for_each_piece(i64(block_range) * kWarps + warp_id(),
                            i64(carries.block_ranges) * kWarps, reduce);
    __syncthreads();

    if (threadIdx.x < kLanes) {
      Total* block_carry = static_cast<Total*>(carries.totals) + 2 * task * kLanes + lane;
      Total carry = Total::of(R::identity());
      I first_key = -1;
      for (int warp = 0; warp < kWarps; ++warp) {
        if (const I key = warp_carries[warp].key; key >= 0) {
          carry = carry.template then<R>(warp_carries[warp].head[lane]);
          if (first_key < 0 && block_range > 0) block_carry[0] = carry;
          else output.emit(key, carry, {}, mine, segments.length(key));
          first_key = first_key < 0 ? key : first_key;
          carry = Total::of(R::identity());
        }
        carry = carry.template then<R>(warp_carries[warp].tail[lane]);
      }
      if (carries.block_ranges > 1) block_carry[kLanes] = carry;
      if (carries.block_ranges > 1 && lane == 0) carries.keys[task] = first_key;
    }
    __syncthreads();
  }
}

// An elementwise pass after a scatter by segment ids: zeroes empty segments and, if kDivide, writes
// totals over counts as T. A thread owns one element at a time. Both arrays are dense, and each
// count serves `inner` consecutive elements.
template <class T, class Total, bool kDivide, class I>
DEVICE void finish_segments(T* out, const Total* totals, const i64* counts, i64 size,
                            FastDivmod<I> inner, FastDivmod<I> segments) {
  for (const i64 i : grid_stride(size)) {
    const i64 count = counts[segments.remainder(inner.quotient(I(i)))];
    if (count == 0) out[i] = T{};
    else if constexpr (kDivide) out[i] = convert<T>(mean(totals[i], count));
  }
}

}  // namespace cupyops
