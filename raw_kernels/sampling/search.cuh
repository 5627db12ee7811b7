// The search for a long row's cut: a radix select by count for top_k, then one by mass for top_p.
//
// Each pass divides a range of keys into buckets and keeps the bucket at which the weight, summed
// from the largest key down, reaches the goal. The tiles' summaries narrow the first range.
#pragma once

#include "sampling/histogram.cuh"

namespace cupyops::sampling {

enum class Stage { kTopK, kTopP, kWeigh, kDraw, kInvalid };

// The state of one row's search. `begin`, `shared` and `advance` are block collectives.
template <class T>
struct Search {
  Stage stage;
  Key<T> max_key;
  Range<T> range;
  u64 goal;  // still to be reached within the range; 0 if the next pass is to work it out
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
    Search search = {Stage::kInvalid, peak.key, {none.key, peak.key}, 0, none, masses, filters};
    if (!peak.has_finite || masses.max != masses.max) return search;

    // At least the sum of the ratios that can be kept. A large top_k is too loose a bound: the
    // unit would be so small that a long tail rounds to nothing.
    double total = filters.top_k;
    if (!filters.top_k || filters.top_k > kBlock) {
      total = row.reduce(
          [&](Summary<T> tile) { return double(masses.ratio(from_key<T>(tile.max)) * tile.sum); },
          Plus{});
    }
    search.masses.unit = u64(1) << (__clzll(u64(total)) - 2);  // so masses sum to below 2^62
    if (filters.top_k == 1) {
      search.cut = {peak.key, 1};
      search.stage = Stage::kWeigh;
    } else if (filters.top_k) {
      search.range.low = max(none.key, reached_by(row, filters.top_k));
      search.goal = filters.top_k;
      search.stage = Stage::kTopK;
    } else if (filters.top_p < 1) {
      // All the classes below this ratio have less than half the mass that top_p drops.
      const double ratio = min((1 - filters.top_p) * total / (2.0 * row.row.length), 1.0);
      search.range.low = max(none.key, filters.key_below(peak.key, ratio));
      search.goal = filters.goal(total * search.masses.unit);
      search.stage = Stage::kTopP;
    } else {
      search.finish();
    }
    return search;
  }

  DEVICE bool is_selecting() const { return stage == Stage::kTopK || stage == Stage::kTopP; }

  DEVICE auto weight() const {
    return [by_count = stage == Stage::kTopK, of = masses](T x) { return by_count ? 1 : of(x); };
  }

  // The block's copy, which leaves the registers to the passes.
  DEVICE Search& shared() const {
    Search& copy = static_shared<Search>();
    __syncthreads();  // an earlier search may still be read
    if (threadIdx.x == 0) copy = *this;
    __syncthreads();
    return copy;
  }

  // Of the block's copy. Takes the next step, given the whole row's weights in the range.
  DEVICE void advance(const Totals& totals) {
    __syncthreads();  // the totals are complete, and the pass has read the search
    if (warp_id() == 0) {
      Search next = *this;
      next.advance_in_warp(totals);
      sync_warp();
      if (lane_id() == 0) *this = next;
    }
    __syncthreads();
  }

 private:
  // A key that at least k logits reach: the k-th largest of the threads' maxima, by bisection. With
  // too few tiles to go round, a thread's maximum is that of its own fragments.
  template <class Tiles>
  static DEVICE Key<T> reached_by(const Tiles& row, u64 k) {
    if (k > kBlock) return 0;
    const int tiles = min<u64>(row.tiles, 8 * kBlock);  // a part of the row also gives a bound
    Key<T> top = 0, key = 0;
    if (k <= tiles / 2u) {
#pragma unroll 1
      for (int tile = threadIdx.x; tile < tiles; tile += kBlock)
        top = max(top, row.summaries[tile].max);
    } else {
#pragma unroll 1
      for (int tile = warp_id(); tile < tiles; tile += kWarps)
        top = max(top, row.striped(tile).max_key());
    }
#pragma unroll 1
    for (Key<T> bit = kSignBit<T>; bit; bit >>= 1) {
      if (__syncthreads_count(top >= (key | bit)) >= int(k)) key |= bit;
    }
    return key;
  }

  DEVICE void advance_in_warp(const Totals& totals) {
    const Buckets<ThreadGroup<false>, kBuckets, u64> buckets(totals.weights);
    const u64 total = buckets.total();
    if (goal == 0) goal = filters.goal(total + cut.ties * masses(from_key<T>(cut.key)));
    if (goal > total) {
      // Ties at the bound make up the rest, unless it was top_p's, and rounding raised the goal.
      if (filters.top_k) return settle(range.low, goal - total);
      goal = total;
    }
    const auto bucket = buckets.holding(goal - 1);
    const int shift = range.shift();
    const u64 top = u64(bucket.number) << shift, bottom = top + (u64(1) << shift) - 1;
    const u64 shallowest = max(top, ~totals.depths.not_shallowest);
    const u64 deepest = min(min(bottom, totals.depths.deepest), u64(range.width()) - 1);
    range = {Key<T>(range.high - deepest - 1), Key<T>(range.high - shallowest)};
    goal -= bucket.before;
    if (range.width() == 1) settle(range.high, goal);
  }

  // Ends a stage at `key`, whose ties must make up the weight `missing`.
  DEVICE void settle(Key<T> key, u64 missing) {
    const bool by_count = stage == Stage::kTopK;
    cut = Cut<T>::reaching(key, missing, by_count ? 1 : masses(from_key<T>(key)));
    if (by_count && filters.top_p < 1) stage = Stage::kTopP, range = {key, max_key}, goal = 0;
    else finish();
  }

  DEVICE void finish() {
    cut = filters.with_min_p(cut, max_key);
    stage = cut.key == Cut<T>::none().key ? Stage::kDraw : Stage::kWeigh;
  }
};

}  // namespace cupyops::sampling
