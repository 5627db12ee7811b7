// Reductions and prefix sums across a warp or a block. The order of operations is fixed, so equal
// inputs give equal bits.
#pragma once

#include "common/platform.cuh"

namespace cupyops {

// Combines each group of kLanes lanes that are kStride lanes apart; all of them get its result.
template <int kLanes = kWarp, int kStride = 1, class T, class Combine>
DEVICE T warp_reduce(T value, Combine combine) {
#pragma unroll
  for (int step = kLanes / 2; step > 0; step /= 2) {
    value = combine(value, shuffle_xor(value, step * kStride));
  }
  return value;
}

template <class T>
struct PerWarp {
  T of[kWarps];
};

// Combines the whole block; every thread gets the result.
template <class T, class Combine>
DEVICE T block_reduce(T value, Combine combine) {
  value = warp_reduce(value, combine);
  if constexpr (kWarps > 1) {
    auto& partial = static_shared<PerWarp<T>>();
    __syncthreads();  // an earlier call may still be reading
    if (lane_id() == 0) partial.of[warp_id()] = value;
    __syncthreads();
    value = partial.of[0];
#pragma unroll
    for (int warp = 1; warp < kWarps; ++warp) value = combine(value, partial.of[warp]);
  }
  return value;
}

template <class T>
struct Prefix {
  T before;  // the exclusive sum: over earlier threads
  T total;
};

template <class T>
DEVICE Prefix<T> warp_prefix_sum(T value) {
  T sum = value;
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const T earlier = shuffle(sum, lane_id() - distance);
    if (lane_id() >= distance) sum += earlier;
  }
  return {T(sum - value), shuffle(sum, kWarp - 1)};
}

// Also a barrier for the block.
template <class T>
DEVICE Prefix<T> block_prefix_sum(T value) {
  const Prefix<T> local = warp_prefix_sum(value);
  auto& partial = static_shared<PerWarp<T>>();
  __syncthreads();  // an earlier call may still be reading
  if (lane_id() == 0) partial.of[warp_id()] = local.total;
  __syncthreads();
  Prefix<T> prefix = {local.before, 0};
#pragma unroll
  for (int warp = 0; warp < kWarps; ++warp) {
    if (warp < warp_id()) prefix.before += partial.of[warp];
    prefix.total += partial.of[warp];
  }
  return prefix;
}

}  // namespace cupyops
