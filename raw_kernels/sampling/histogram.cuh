// One pass of a radix select over a row: the weights of a range of keys, by bucket.
#pragma once

#include "primitives/group_rank.cuh"
#include "sampling/tiles.cuh"

namespace cupyops::sampling {

constexpr int kBucketBits = 8, kBuckets = 1 << kBucketBits;

// The keys above `low`, up to and including `high`. A key's depth is its distance below `high`, and
// bucket 0 has the least depths.
template <class T>
struct Range {
  Key<T> low, high;

  DEVICE Key<T> width() const { return high - low; }
  DEVICE int shift() const { return width() ? bucket_shift<kBucketBits>(width() - 1) : 0; }
  DEVICE bool contains(Range other) const { return low <= other.low && other.high <= high; }
};

// Bounds on the depths that a pass met, so that a select among equal keys ends at once. Both fields
// merge by their maximum, from 0.
template <class Word>
struct Depths {
  Word deepest, not_shallowest;

  static DEVICE Depths combine(Depths a, Depths b) {
    return {max(a.deepest, b.deepest), max(a.not_shallowest, b.not_shallowest)};
  }
};

struct alignas(kPackBytes) Totals {
  u64 weights[kBuckets];
  Depths<u64> depths;

  // By a block, into the totals of a row that several blocks share.
  DEVICE void merge_into(Totals& row) const {
    for (int i = threadIdx.x; i < kBuckets; i += kBlock) {
      if (weights[i]) atomicAdd(row.weights + i, weights[i]);
    }
    if (threadIdx.x != 0) return;
    atomicMax(&row.depths.deepest, depths.deepest);
    atomicMax(&row.depths.not_shallowest, depths.not_shallowest);
  }
};

// Adds to a 64-bit sum in shared memory as two halves, whose atomics are native.
DEVICE void add_in_halves(u32* low, u32* high, u64 weight) {
  const u32 carry = (weight + atomicAdd(low, u32(weight))) >> 32;
  if (carry) atomicAdd(high, carry);
}

// What a histogram's list holds. Zeros stand for a range that contains no other.
template <class T>
struct Listed {
  Range<T> range;
  int count;
};

// A block's shared memory. Every method is a block collective, and weight(x) is a count or a mass.
//
// In a pass over tiles, lanes add to separate copies of the histogram in separate banks, so that
// equal keys cost no more than random ones. That pass also lists the logits in its range, if they
// are few, and passes over any part of that range then read only the list.
template <class T, int kCopies>
struct Histogram {
  static constexpr int kMostListed = 2 * kBlock;
  using Depth = Bits<sizeof(Level<T>)>;

  Totals totals;
  u32 low[kBuckets * kCopies], high[kBuckets * kCopies];
  T list[kMostListed];
  u32 appended;

  // Before a row's first pass over tiles. Each leaves the copies clear for the next.
  DEVICE void clear() {
#pragma unroll 1
    for (int i = threadIdx.x; i < kBuckets * kCopies; i += kBlock) low[i] = high[i] = 0;
    if (threadIdx.x == 0) appended = 0;
    __syncthreads();
  }

  template <class Tiles, class I, class Weight>
  DEVICE Listed<T> fill_from_tiles(Range<T> range, Weight weight, const Tiles& row, I first,
                                   I end) {
    const int shift = range.shift();
    Depths<Depth> depths = {};
    bool has_room = true;
    const auto add = [&](T x, I) {
      const Depth depth = depth_of(x, range);
      if (depth >= range.width()) return;
      const int at = slot(depth >> shift, threadIdx.x);
      add_in_halves(low + at, high + at, weight(x));
      depths = depths.combine(depths, {depth, ~depth});
      if (!has_room) return;
      const u32 place = atomicAdd(&appended, 1u);
      has_room = place < kMostListed;
      if (has_room) list[place] = x;
    };
    const Key<T> least = range.low + 1;
    row.for_each_reaching(least, first, end,
                          [&](I tile, Key<T>) { row.for_each_near(tile, least, range.high, add); });
    __syncthreads();
    const int count = appended;
    collect();
    depths = Block::reduce(depths, [](auto a, auto b) { return a.combine(a, b); });
    if (threadIdx.x == 0) {
      totals.depths = {depths.deepest, ~u64(Depth(~depths.not_shallowest))};
      appended = 0;
    }
    return count <= kMostListed ? Listed<T>{range, count} : Listed<T>{};
  }

  template <class Weight>
  DEVICE void fill_from_list(Range<T> range, Weight weight, int count) {
    u32* halves = reinterpret_cast<u32*>(totals.weights);
#pragma unroll 1
    for (int i = threadIdx.x; i < 2 * kBuckets; i += kBlock) halves[i] = 0;
    if (threadIdx.x == 0) totals.depths = {~0ull, ~0ull};  // no bounds
    __syncthreads();
#pragma unroll 1
    for (int i = threadIdx.x; i < count; i += kBlock) {
      const Depth depth = depth_of(list[i], range);
      if (depth >= range.width()) continue;
      u32* sum = halves + 2 * (depth >> range.shift());
      add_in_halves(sum, sum + 1, weight(list[i]));
    }
  }

 private:
  static DEVICE Depth depth_of(T x, Range<T> range) {
    return Depth(level_of_key<T>(range.high)) - Depth(level_of(x));
  }

  static DEVICE int slot(int bucket, u32 copy) { return bucket * kCopies + copy % kCopies; }

  // Moves the sums of the copies into `totals`.
  DEVICE void collect() {
#pragma unroll 1
    for (int bucket = threadIdx.x; bucket < kBuckets; bucket += kBlock) {
      u64 total = 0;
#pragma unroll 8
      for (int copy = 0; copy < kCopies; ++copy) {
        const int at = slot(bucket, bucket + copy);
        total += u64(high[at]) << 32 | low[at];
        low[at] = high[at] = 0;
      }
      totals.weights[bucket] = total;
    }
  }
};

}  // namespace cupyops::sampling
