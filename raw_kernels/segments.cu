// The last step of a segment reduction by ids.
#include "operations.cuh"
#include "platform.cuh"
#include "walk.cuh"

namespace cupyops {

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
