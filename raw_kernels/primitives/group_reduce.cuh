// Reductions over a group of threads: some lanes of a warp, a whole block, or a group whose size is
// a kernel argument. A thread owns one value, and every thread of the group gets the result.
//
// The order of operations is fixed, so equal inputs give equal bits. Where `combine` does not
// commute to the bit, threads may get different results, and one of them should speak for all.
#pragma once

#include "common/platform.cuh"

namespace cupyops {

// The usual values of `combine`. They give NaN no special treatment: operators.cuh does.
struct Plus {
  template <class T>
  DEVICE T operator()(T a, T b) const {
    return a + b;
  }
};

struct Larger {
  template <class T>
  DEVICE T operator()(T a, T b) const {
    return max(a, b);
  }
};

struct Smaller {
  template <class T>
  DEVICE T operator()(T a, T b) const {
    return min(a, b);
  }
};

// A butterfly over each kLanes lanes that are kStride lanes apart. The whole warp must call.
template <int kLanes = kWarp, int kStride = 1, class T, class Combine>
DEVICE T warp_reduce(T value, Combine combine) {
#pragma unroll
  for (int step = kLanes / 2; step > 0; step /= 2) {
    value = combine(value, shuffle_xor(value, step * kStride));
  }
  return value;
}

// The same over `lanes` neighbouring lanes, a power of two that is not known at compile time.
template <class T, class Combine>
DEVICE T warp_reduce(T value, int lanes, Combine combine) {
  for (int step = 1; step < lanes; step *= 2) value = combine(value, shuffle_xor(value, step));
  return value;
}

template <class T>
struct PerWarp {
  T of[kWarps];
};

// Shares with the block the value of one lane of each warp. The whole block must call.
template <class T>
DEVICE const PerWarp<T>& share_among_warps(T value, int lane = 0) {
  auto& shared = static_shared<PerWarp<T>>();
  __syncthreads();  // an earlier call may still be reading
  if (lane_id() == lane) shared.of[warp_id()] = value;
  __syncthreads();
  return shared;
}

// Each warp reduces its lanes, and each thread then combines the warps' results in order.
template <class T, class Combine>
DEVICE T block_reduce(T value, Combine combine) {
  value = warp_reduce(value, combine);
  if constexpr (kWarps > 1) {
    const auto& partial = share_among_warps(value);
    value = partial.of[0];
#pragma unroll
    for (int warp = 1; warp < kWarps; ++warp) value = combine(value, partial.of[warp]);
  }
  return value;
}

constexpr int kWarpBits = kWarp == 64 ? 6 : 5;

// A block's threads in groups of 2^bits, so that one compiled kernel serves every shape. The
// threads of a group differ in `bits` bits of their index, from `first_bit` on. Groups that read
// along rows take the lowest bits, and groups that read down columns the highest, so that accesses
// coalesce.
struct DynamicGroup {
  int first_bit, bits;

  DEVICE int size() const { return 1 << bits; }
  DEVICE int stride() const { return 1 << first_bit; }
  DEVICE int mask() const { return (size() - 1) << first_bit; }
  DEVICE int in_block() const { return kBlock >> bits; }
  DEVICE int rank() const { return threadIdx.x >> first_bit & (size() - 1); }
  DEVICE int number() const {
    const int above = threadIdx.x >> (first_bit + bits);
    return above << first_bit | (threadIdx.x & ((1 << first_bit) - 1));
  }

  // The group as two factors: its lanes in one warp, and its threads with one lane in each warp.
  DEVICE DynamicGroup within_warp() const {
    return {first_bit, max(min(bits, kWarpBits - first_bit), 0)};
  }
  DEVICE DynamicGroup across_warps() const {
    return {first_bit + within_warp().bits, bits - within_warp().bits};
  }

  // A butterfly: by shuffles within a warp, and across warps through `exchange`, which is kBlock
  // values of shared memory. The whole block must call.
  template <class T, class Combine>
  DEVICE T reduce(T value, Combine combine, T* exchange) const {
#pragma unroll 1
    for (int bit = 1 << first_bit; bit < size() << first_bit; bit *= 2) {
      T other;
      if (bit < kWarp) {
        other = shuffle_xor(value, bit);
      } else {
        __syncthreads();  // the step before may still be reading
        exchange[threadIdx.x] = value;
        __syncthreads();
        other = exchange[threadIdx.x ^ bit];
      }
      value = combine(value, other);
    }
    return value;
  }
};

DEVICE DynamicGroup whole_warp() { return {0, kWarpBits}; }

}  // namespace cupyops
