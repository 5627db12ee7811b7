// The minimum and the maximum of a real array, for range checks and for sizing a result.
#include "common/offsets.cuh"
#include "common/operators.cuh"
#include "primitives/group_reduce.cuh"

namespace cupyops {

// A block-wide min-max reduction in a grid-stride loop. A thread owns kItems values of each tile,
// kBlock apart. A block writes one (min, max) pair, and the host combines the pairs.
//
//   T       i64, u64, float or double: the type that values are compared in. NaN wins both ends.
//   kItems  values in flight in a thread
template <class T, int kItems, class Source, class I, int kRank>
DEVICE void extremes(T* pairs, Source values, OffsetCalculator<I, kRank> offset_of, i64 count) {
  T low = Minimum::identity<T>(), high = Maximum::identity<T>();
  constexpr i64 kTile = kBlock * kItems;
  for (i64 first = blockIdx.x * kTile + threadIdx.x; first < count; first += gridDim.x * kTile) {
    T items[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      items[i] = convert<T>(values.read(offset_of(min(I(first) + i * kBlock, I(count - 1))))[0]);
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      low = Minimum::combine(low, items[i]), high = Maximum::combine(high, items[i]);
  }
  low = block_reduce(low, [](T a, T b) { return Minimum::combine(a, b); });
  high = block_reduce(high, [](T a, T b) { return Maximum::combine(a, b); });
  if (threadIdx.x == 0) pairs[2 * blockIdx.x] = low, pairs[2 * blockIdx.x + 1] = high;
}

}  // namespace cupyops
