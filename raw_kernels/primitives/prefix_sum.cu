// A reduce-then-scan prefix sum: offsets[i] is the sum of the first i lengths, for i from 0 to
// count.
//
// A block owns a chunk of consecutive lengths. `Lengths` is a functor of sequence.cuh.
#include "common/sequence.cuh"
#include "primitives/group_scan.cuh"

namespace cupyops {

template <class Lengths>
DEVICE i64 block_sum(const Lengths& lengths, i64 first, i64 end) {
  i64 sum = 0;
#pragma unroll 4
  for (i64 i = first + threadIdx.x; i < end; i += kBlock) sum += lengths(i);
  return block_reduce(sum, Plus{});
}

// The reduce pass, needed only with several chunks. A block sums one; its threads stride over it.
template <class Lengths>
DEVICE void sum_chunks(i64* sums, Lengths lengths, i64 count, i64 chunk) {
  for (i64 task = blockIdx.x; task * chunk < count; task += gridDim.x) {
    const i64 sum = block_sum(lengths, task * chunk, min(count, (task + 1) * chunk));
    if (threadIdx.x == 0) sums[task] = sum;
  }
}

// The scan pass. A block adds up the sums of earlier chunks, then scans its own a tile at a time. A
// thread owns kItems consecutive lengths of each tile.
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
