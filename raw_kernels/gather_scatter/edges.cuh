// The edges of a gather-scatter, and a counting sort of one tile of them in shared memory.
//
// An edge takes one row of a table, its source, scales it by a weight, and combines it into one row
// of the target.
#pragma once

#include "common/locate.cuh"
#include "primitives/group_scan.cuh"

namespace cupyops {

// A thread's edges in a tile of `count` are kBlock apart. Those past the end repeat the last.
DEVICE int last_from_mine(int count) { return count - 1 - threadIdx.x; }
DEVICE bool has_slot(int i, int count) { return i * kBlock <= last_from_mine(count); }
DEVICE int clamped_slot(int i, int count) {
  return threadIdx.x + min(i * kBlock, last_from_mine(count));
}

// One end of every edge: indices into an axis of `size` rows.
template <class Index_, class I>
struct Endpoints {
  using Index = Index_;
  const Index* indices;
  I step, size;
  Bounds bounds;

  template <int N>
  DEVICE void read(Index (&loaded)[N], I first, int count) const {
#pragma unroll
    for (int i = 0; i < N; ++i) loaded[i] = indices[(first + clamped_slot(i, count)) * step];
  }

  // An index that is skipped gives `size`.
  template <int N>
  DEVICE void to_rows(const Index (&loaded)[N], I (&rows)[N]) const {
    resolve_all<I>(
        loaded, size, bounds, [&](int i, I row) { rows[i] = row; }, [&](int i) { rows[i] = size; });
  }

  template <int N>
  DEVICE void find(I (&rows)[N], I first, int count) const {
    Index loaded[N];
    read(loaded, first, count);
    to_rows(loaded, rows);
  }
};

// Weights is a source of pack.cuh. It is ignored unless kWeighted_.
template <class I, class Targets, class Sources, class Weights, bool kWeighted_>
struct Edges {
  using Offset = I;
  using Weight = typename Weights::Element;
  static constexpr bool kWeighted = kWeighted_;
  I count;
  Targets targets;
  Sources sources;
  Weights weights;
  I weight_step;
};

template <class I>
struct alignas(2 * sizeof(I)) EdgeRows {
  I target, source;
};

// Increments counts[bucket] if `wanted`, and returns its old value. The lanes that share the first
// lane's bucket send one atomic between them, which serves skewed and sorted edges.
DEVICE int take_rank(int* counts, int bucket, bool wanted) {
  const bool with_first = shuffle(bucket, 0) == bucket;
  const LaneMask peers = ballot(with_first && wanted);
  int rank = 0;
  if (wanted && (!with_first || lane_id() == 0))
    rank = atomicAdd(counts + bucket, with_first ? count_bits(peers) : 1);
  const int first_rank = shuffle(rank, 0);
  return with_first ? first_rank + count_bits(peers & lanes_below()) : rank;
}

// Up to kBlock * kItems edges, grouped into kBlock * kBuckets buckets and unordered within each.
//
//   kItems    edges that a thread loads
//   kBuckets  consecutive buckets whose counts a thread sums
//   kPadding  entries after the last edge, which have a negative target and no source
template <class Edges, int kItems, int kBuckets, int kPadding = 0>
struct EdgeTile {
  using I = typename Edges::Offset;
  static constexpr int kCapacity = kBlock * kItems, kAllBuckets = kBlock * kBuckets;

  EdgeRows<I> rows[kCapacity + kPadding];
  typename Edges::Weight weights[Edges::kWeighted ? kCapacity + kPadding : 1];
  int starts[kAllBuckets + 1];

  // Takes the `size` edges from `first` on. Begins and ends with a barrier.
  template <class BucketOf>
  DEVICE void fill(const Edges& edges, I first, int size, BucketOf bucket_of) {
    typename decltype(edges.targets)::Index target_indices[kItems];
    typename decltype(edges.sources)::Index source_indices[kItems];
    edges.targets.read(target_indices, first, size);
    edges.sources.read(source_indices, first, size);
    __syncthreads();
    for (int bucket = threadIdx.x; bucket < kAllBuckets; bucket += kBlock) starts[bucket] = 0;
    I targets[kItems], sources[kItems];
    edges.targets.to_rows(target_indices, targets);
    edges.sources.to_rows(source_indices, sources);
    typename Edges::Weight factors[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      factors[i] = edges.weights.read((first + clamped_slot(i, size)) * edges.weight_step)[0];
    __syncthreads();

    int ranks[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      ranks[i] = take_rank(starts, bucket_of(targets[i]), has_slot(i, size));
    __syncthreads();
    counts_to_starts();

#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (!has_slot(i, size)) break;
      const int slot = starts[bucket_of(targets[i])] + ranks[i];
      rows[slot] = {targets[i], sources[i]};
      if constexpr (Edges::kWeighted) weights[slot] = factors[i];
    }
    if (int(threadIdx.x) < kPadding) rows[size + threadIdx.x] = {-1, edges.sources.size};
    __syncthreads();
  }

  DEVICE void counts_to_starts() {
    int* mine = starts + threadIdx.x * kBuckets;
    int counts[kBuckets], sum = 0;
#pragma unroll
    for (int i = 0; i < kBuckets; ++i) sum += counts[i] = mine[i];
    sum = block_prefix_sum(sum).before;
#pragma unroll
    for (int i = 0; i < kBuckets; sum += counts[i++]) mine[i] = sum;
    if (threadIdx.x == kBlock - 1) starts[kAllBuckets] = sum;
    __syncthreads();
  }
};

}  // namespace cupyops
