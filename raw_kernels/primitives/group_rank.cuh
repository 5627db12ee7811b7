// The step that every radix select shares: from a histogram to the bucket that holds a rank.
//
// A warp or a block owns the histogram, and a thread a few consecutive buckets of it.
#pragma once

#include "common/pack.cuh"
#include "primitives/group.cuh"

namespace cupyops {

// The shift that divides offsets from 0 to `width` among at most 2^kBits buckets.
template <int kBits>
DEVICE int bucket_shift(u64 width) {
  return max(64 - __clzll(width) - kBits, 0);
}

template <class Weight>
struct Bucket {
  int number;
  Weight before;  // in the buckets below it
  Weight weight;
};

// A histogram of counts or masses in the registers of a group, consecutive buckets to a thread.
template <class Group, int kBuckets, class Weight>
struct Buckets {
  static constexpr int kEach = (kBuckets + Group::kSize - 1) / Group::kSize;
  Pack<Weight, kEach> weights;
  Weight before, sum;

  static DEVICE int first() { return Group::rank() * kEach; }

  // A collective.
  DEVICE explicit Buckets(const Weight* histogram) {
    weights = first() < kBuckets ? load<kEach>(histogram + first()) : splat<kEach>(Weight(0));
    sum = 0;
#pragma unroll
    for (int i = 0; i < kEach; ++i) sum += weights[i];
    before = Group::sum_before(sum);
  }

  // Each thread clears the buckets that it reads.
  static DEVICE void clear(Weight* histogram) {
    if (first() < kBuckets) store(histogram + first(), splat<kEach>(Weight(0)));
  }

  // A collective.
  DEVICE Weight total() const {
    return Group::broadcast(Weight(before + sum), Group::rank() == Group::kSize - 1);
  }

  // A collective. `rank` counts from 0, and must be below the total weight.
  DEVICE Bucket<Weight> holding(Weight rank) const {
    Bucket<Weight> found = {first(), before, weights[0]};
    Weight end = before;
#pragma unroll
    for (int i = 1; i < kEach; ++i) {
      end += weights[i - 1];
      if (end <= rank) found = {first() + i, end, weights[i]};
    }
    return Group::broadcast(found, Weight(rank - before) < sum);
  }
};

}  // namespace cupyops
