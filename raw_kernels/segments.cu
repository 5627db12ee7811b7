// The steps of a segment reduction that runs.cu does not take.
#include "operations.cuh"
#include "platform.cuh"
#include "sequence.cuh"
#include "walk.cuh"

namespace cupyops {

// Gives `value` to the segments that have no rows. Each lane looks at one segment; a row of the
// result that is wider than `narrow` is then written by the whole warp.
template <class T, class Offsets, class I, int kRank>
DEVICE void fill_empty_segments(T* out, i64 segments, i64 step, Walk<I, kRank> columns,
                                Exactly<I> width, int narrow, Offsets offsets, int value) {
  const T fill = convert<T>(value);
  for (i64 first = i64(blockIdx.x) * kBlock; first < segments; first += i64(gridDim.x) * kBlock) {
    const i64 segment = first + threadIdx.x;
    const bool empty = segment < segments && offsets(segment + 1) <= offsets(segment);
    if (width <= narrow) {
      for (I column = 0; empty && column < width; ++column)
        out[segment * step + columns(column)] = fill;
      continue;
    }
    for (LaneMask pending = ballot(empty); pending; pending &= pending - 1) {
      T* row = out + (segment - lane_id() + lowest_bit(pending)) * step;
      for (I column = lane_id(); column < width; column += kWarp) row[columns(column)] = fill;
    }
  }
}

// After a scatter by segment ids: zeroes the segments that got nothing, and divides for a mean.
// Both arrays are dense, and each count serves `inner` neighbouring elements.
template <class T, class Total, bool kDivide, class I>
DEVICE void finish_segments(T* out, const Total* totals, const i64* counts, i64 size,
                            Divisor<I> inner, Divisor<I> segments) {
  for (i64 i = i64(blockIdx.x) * kBlock + threadIdx.x; i < size; i += i64(gridDim.x) * kBlock) {
    const i64 count = counts[segments.remainder(inner.quotient(I(i)))];
    if (count == 0) out[i] = T{};
    else if constexpr (kDivide) out[i] = convert<T>(mean(totals[i], count));
  }
}

}  // namespace cupyops
