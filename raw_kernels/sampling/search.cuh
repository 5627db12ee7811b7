// The search for a long row's cut: a radix select by count for top_k, then one by mass for top_p.
//
// Each pass divides a range of keys into buckets and keeps the bucket at which the weight, summed
// from the largest key down, reaches the goal. The tiles' summaries narrow the first range.
#pragma once

#include "sampling/tiles.cuh"
#include "selection/buckets.cuh"

namespace cupyops::sampling {

constexpr int kBucketBits = 8, kBuckets = 1 << kBucketBits;

// 64-bit sums in shared memory, as two 32-bit halves, whose atomics are native. Lanes add to
// separate copies in separate banks, so that equal keys cost no more than random ones.
template <int kCopies>
struct Histogram {
  u64 totals[kBuckets];
  u32 low[kBuckets * kCopies], high[kBuckets * kCopies];

  DEVICE void clear() {
#pragma unroll 1
    for (int i = threadIdx.x; i < kBuckets * kCopies; i += kBlock) low[i] = high[i] = 0;
    __syncthreads();
  }

  DEVICE void count(int bucket) { atomicAdd(low + slot(bucket, threadIdx.x), 1u); }

  DEVICE void add(int bucket, u64 mass) {
    const int at = slot(bucket, threadIdx.x);
    const u64 sum = mass + atomicAdd(low + at, u32(mass));
    atomicAdd(high + at, u32(sum >> 32));
  }

  // Sums the copies into `totals`, and leaves them clear.
  DEVICE void collect() {
    __syncthreads();
#pragma unroll 1
    for (int bucket = threadIdx.x; bucket < kBuckets; bucket += kBlock) {
      u64 total = 0;
#pragma unroll 8
      for (int copy = 0; copy < kCopies; ++copy) {
        const int at = slot(bucket, bucket + copy);
        total += u64(high[at]) << 32 | low[at];
        low[at] = high[at] = 0;
      }
      totals[bucket] = total;
    }
    __syncthreads();
  }

  static DEVICE int slot(int bucket, u32 copy) { return bucket * kCopies + copy % kCopies; }
};

enum class Stage { kTopK, kTopP, kWeigh, kDraw, kInvalid };

// Every thread of a block holds the same search, and every method is a block collective.
template <class T>
struct Search {
  Stage stage;
  Key<T> max_key;
  Key<T> low, high;  // the range: above `low`, up to and including `high`
  u64 goal;          // still to be reached within the range; 0 if the next pass is to work it out
  Cut<T> cut;
  Masses<T> masses;
  Filters<T> filters;

  template <class Tiles>
  static DEVICE Search begin(const Tiles& row, const Filters<T>& filters) {
    struct Peak {
      Key<T> key;
      bool has_finite;
    };
    const Peak peak = row.reduce(
        [](Summary<T> tile) { return Peak{tile.max, tile.has_finite}; },
        [](Peak a, Peak b) { return Peak{max(a.key, b.key), a.has_finite || b.has_finite}; });
    const Cut<T> none = Cut<T>::none();
    Masses<T> masses = masses_below<T>(peak.key, filters.scale());
    Search search = {Stage::kInvalid, peak.key, none.key, peak.key, 0, none, masses, filters};
    if (!peak.has_finite || masses.max != masses.max) return search;

    const double total = row.reduce(
        [&](Summary<T> tile) { return double(masses.ratio(from_key<T>(tile.max)) * tile.sum); },
        [](double a, double b) { return a + b; });
    search.masses.unit = u64(1) << (__clzll(u64(total)) - 2);  // the row's mass is below 2^62
    if (filters.top_k == 1) {
      search.cut = {peak.key, 1};
      search.stage = Stage::kWeigh;
    } else if (filters.top_k) {
      search.low = max(none.key, reached_by(row, filters.top_k));
      search.goal = filters.top_k;
      search.stage = Stage::kTopK;
    } else if (filters.top_p < 1) {
      // All the classes below this ratio have less than half the mass that top_p drops.
      const double ratio = min((1 - filters.top_p) * total / (2.0 * row.row.length), 1.0);
      search.low = max(none.key, filters.key_below(peak.key, ratio));
      search.goal = filters.goal(total * search.masses.unit);
      search.stage = Stage::kTopP;
    } else {
      search.finish();
    }
    return search;
  }

  DEVICE bool is_selecting() const { return stage == Stage::kTopK || stage == Stage::kTopP; }

  // Adds the weights in the range, over tiles [first, end), to a clear histogram.
  template <class Tiles, class I, int kCopies>
  DEVICE void fill(Histogram<kCopies>& histogram, const Tiles& row, I first, I end) const {
    using Depth = Bits<sizeof(Level<T>)>;
    const Depth width = high - low, top = level_of_key<T>(high);
    const int shift = bucket_shift();
    row.for_each_reaching(low + 1, first, end, [&](I tile, Key<T>) {
      const auto fragment = row.striped(tile);
      const auto for_each_in_range = [&](auto add) {
        fragment.for_each([&](T x, int) {
          const Depth depth = top - Depth(level_of(x));
          if (depth < width) add(depth >> shift, x);
        });
      };
      if (stage == Stage::kTopK) for_each_in_range([&](int bucket, T) { histogram.count(bucket); });
      else for_each_in_range([&](int bucket, T x) { histogram.add(bucket, masses(x)); });
    });
    histogram.collect();
  }

  // Takes the next step, given the weights that the whole row has in each bucket of the range.
  DEVICE void advance(const u64* totals) {
    Search& shared = static_shared<Search>();
    __syncthreads();  // an earlier call may still be reading
    if (warp_id() == 0) {
      advance_in_warp(totals);
      if (lane_id() == 0) shared = *this;
    }
    __syncthreads();
    *this = shared;
  }

 private:
  // A key that at least k logits reach: the least of the maxima of k or more groups of tiles.
  template <class Tiles>
  static DEVICE Key<T> reached_by(const Tiles& row, u64 k) {
    constexpr int kGroupTiles = 32;  // at most; a part of the row also gives a bound
    const u64 most = min<u64>(row.tiles, kBlock);
    if (k > most) return 0;
    const int groups = max<u64>(k, min<u64>(kWarp, most));
    const int end = min<u64>(row.tiles, groups * kGroupTiles);
    Key<T> top = Key<T>(-1);
    if (int(threadIdx.x) < groups) {
      top = 0;
#pragma unroll 4
      for (int tile = threadIdx.x; tile < end; tile += groups)
        top = max(top, row.summaries[tile].max);
    }
    return Block::reduce(top, [](auto a, auto b) { return min(a, b); });
  }

  DEVICE int bucket_shift() const {
    return high == low ? 0 : selection::bucket_shift<kBucketBits>(high - low - 1);
  }

  DEVICE void advance_in_warp(const u64* totals) {
    const selection::Buckets<selection::ThreadGroup<false>, kBuckets, u64> buckets(totals);
    const u64 total = buckets.total();
    if (goal == 0) goal = filters.goal(total + cut.ties * masses(from_key<T>(cut.key)));
    if (goal > total) {
      // Ties at the bound make up the rest, unless it was top_p's, and rounding raised the goal.
      if (filters.top_k) return settle(low, goal - total);
      goal = total;
    }
    const auto bucket = buckets.holding(goal - 1);
    const int shift = bucket_shift();
    goal -= bucket.before;
    high -= Key<T>(bucket.number) << shift;
    low = high - min<Key<T>>(high - low, Key<T>(1) << shift);
    if (high - low == 1) settle(high, goal);
  }

  // Ends a stage at `key`, whose ties must make up the weight `missing`.
  DEVICE void settle(Key<T> key, u64 missing) {
    const bool by_count = stage == Stage::kTopK;
    cut = Cut<T>::reaching(key, missing, by_count ? 1 : masses(from_key<T>(key)));
    if (by_count && filters.top_p < 1) stage = Stage::kTopP, low = key, high = max_key, goal = 0;
    else finish();
  }

  DEVICE void finish() {
    cut = filters.with_min_p(cut, max_key);
    stage = cut.key == Cut<T>::none().key ? Stage::kDraw : Stage::kWeigh;
  }
};

}  // namespace cupyops::sampling
