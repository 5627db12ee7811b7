// Lengths to offsets: offsets[i] is the sum of the first i lengths, for i from 0 to count.
//
// The lengths are cut into chunks, one for each block. With more than one chunk, a first pass
// sums each of them.
#include "common/reduce.cuh"
#include "common/sequence.cuh"

namespace cupyops {

template <class Lengths>
DEVICE i64 block_sum(const Lengths& lengths, i64 first, i64 end) {
  i64 sum = 0;
#pragma unroll 4
  for (i64 i = first + threadIdx.x; i < end; i += kBlock) sum += lengths(i);
  return block_reduce(sum, [](i64 a, i64 b) { return a + b; });
}

template <class Lengths>
DEVICE void sum_chunks(i64* sums, Lengths lengths, i64 count, i64 chunk) {
  for (i64 task = blockIdx.x; task * chunk < count; task += gridDim.x) {
    const i64 sum = block_sum(lengths, task * chunk, min(count, (task + 1) * chunk));
    if (threadIdx.x == 0) sums[task] = sum;
  }
}

// A thread owns kItems neighbouring lengths at a time.
template <int kItems, class Lengths>
DEVICE void scan_chunks(i64* offsets, const i64* sums, Lengths lengths, i64 count, i64 chunk) {
  if (blockIdx.x == 0 && threadIdx.x == 0) offsets[0] = 0;
  for (i64 task = blockIdx.x; task * chunk < count; task += gridDim.x) {
    i64 carry = block_sum([=](i64 i) { return sums[i]; }, 0, task);
    const i64 end = min(count, (task + 1) * chunk);
    for (i64 tile = task * chunk; tile < end; tile += kBlock * kItems) {
      const i64 first = tile + threadIdx.x * kItems;
      i64 running[kItems], sum = 0;
#pragma unroll
      for (int i = 0; i < kItems; ++i) running[i] = sum += first + i < end ? lengths(first + i) : 0;
      const Prefix<i64> prefix = block_prefix_sum(sum);
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (first + i < end) offsets[first + i + 1] = carry + prefix.before + running[i];
      }
      carry += prefix.total;
    }
  }
}

}  // namespace cupyops
