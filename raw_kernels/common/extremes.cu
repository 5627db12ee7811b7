// The least and the greatest of an integer array, for range checks and for sizing a result.
#include "common/operations.cuh"
#include "common/reduce.cuh"
#include "common/offsets.cuh"

namespace cupyops {

// Each block writes its own pair; the host, which is waiting anyway, combines them.
template <class T, int kItems, class Source, class I, int kRank>
DEVICE void extremes(T* pairs, Source values, Walk<I, kRank> walk, i64 count) {
  T low = Minimum::identity<T>(), high = Maximum::identity<T>();
  constexpr i64 kTile = kBlock * kItems;
  for (i64 first = blockIdx.x * kTile + threadIdx.x; first < count; first += gridDim.x * kTile) {
    T items[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      items[i] = values.read(walk(least(I(first) + i * kBlock, I(count - 1))))[0];
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) low = least(low, items[i]), high = greatest(high, items[i]);
  }
  low = block_reduce(low, [](T a, T b) { return least(a, b); });
  high = block_reduce(high, [](T a, T b) { return greatest(a, b); });
  if (threadIdx.x == 0) pairs[2 * blockIdx.x] = low, pairs[2 * blockIdx.x + 1] = high;
}

}  // namespace cupyops
