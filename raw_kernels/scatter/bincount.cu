// `bincount` before the number of bins is known: one pass counts the small values and finds the
// greatest. If that is small too, the input need not be read again.
#include "common/pack.cuh"
#include "primitives/group_reduce.cuh"

namespace cupyops {

// A privatized histogram of the values below `bins`, in a grid-stride loop. A thread owns kItems
// values of each tile, kBlock apart. `counts` starts as zeros. Its entry after the last bin gets
// the greatest value, as an unsigned number, so a negative one shows as huge.
template <int kItems, class I, class T>
DEVICE void count_small_values(u64* counts, int bins, Memory<T> values, I step, I size) {
  u32* own = dynamic_shared<u32>();
  for (int bin = threadIdx.x; bin < bins; bin += kBlock) own[bin] = 0;
  __syncthreads();

  u64 greatest = 0;
  constexpr i64 kTile = kBlock * kItems;
  for (i64 first = blockIdx.x * kTile + threadIdx.x; first < size; first += gridDim.x * kTile) {
    T items[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      items[i] = values.template read<1, kOnce>(min(I(first) + i * kBlock, size - 1) * step)[0];
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const u64 value = items[i];
      greatest = max(greatest, value);
      if (value < u64(bins) && I(first) + i * kBlock < size) atomicAdd(own + value, 1u);
    }
  }
  greatest = block_reduce(greatest, Larger{});
  __syncthreads();

  if (threadIdx.x == 0) atomicMax(counts + bins, greatest);
  if (greatest >= u64(bins)) return;  // the counts will not be used
  for (int bin = threadIdx.x; bin <= int(greatest); bin += kBlock) {
    if (own[bin]) atomicAdd(counts + bin, u64(own[bin]));
  }
}

}  // namespace cupyops
