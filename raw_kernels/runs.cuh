// The ways to say which rows form a run, and where a row's values lie. runs.cu reduces any of them.
//
// Runs cover the positions [begin(), end()) in order. A block `open`s a window on some of them
// together, and from that each thread reads a Step for each of its positions.
#pragma once

#include "keyed.cuh"
#include "locate.cuh"
#include "operations.cuh"
#include "reduce.cuh"
#include "sequence.cuh"

namespace cupyops {

constexpr int kAhead = 12;  // positions; how early what leads to a row is prefetched

template <class I>
struct Step {
  I key;       // the run
  I row;       // of the values; negative if the position is to be passed over
  bool first;  // of its run; only where that can matter, in `reduceat`
  bool last;
};

// Updates that sort.cu has grouped. A run is a slot of the target.
template <class K, class I>
struct SortedRuns {
  using Offset = I;
  const Keyed<K>* sorted;
  I count;
  bool skip_outside, skip_negative;

  DEVICE I begin() const { return 0; }
  DEVICE I end() const { return count; }

  DEVICE const SortedRuns& open(I, int, I&, void*) const { return *this; }

  template <int N>
  DEVICE void advance(Step<I> (&steps)[N], I first, I) const {
    const K skipped = (skip_outside ? kWasOutside<K> : 0) | (skip_negative ? kWasNegative<K> : 0);
    prefetch(sorted + least(first + kAhead, count - 1));
    Keyed<K> items[N + 1];
#pragma unroll
    for (int i = 0; i <= N; ++i) items[i] = sorted[least(first + i, count - 1)];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const I row = items[i].order & skipped ? -1 : I(items[i].order & (kWasNegative<K> - 1));
      const bool last = items[i].key != items[i + 1].key || first + i + 1 == count;
      steps[i] = {I(items[i].key), row, false, last};
    }
  }
};

struct InPlace {};

// The last segment from `low` on that starts at or before `position`. A search is all waiting, so
// the whole block makes it, with a probe for each thread.
template <class Offsets, class I>
DEVICE I find_segment(const Offsets& offsets, I segments, I position, I low) {
  for (I high = segments; high - low > 1;) {
    const I stride = ceil_div(high - low, I(kBlock)), ahead = I(threadIdx.x) * stride;
    const bool passed = ahead > 0 && ahead < high - low && offsets(low + ahead) <= position;
    low += __syncthreads_count(passed) * stride;
    high = low + least(stride, high - low);
  }
  return low;
}

// Segment s covers the positions from offsets(s) to offsets(s + 1). Its rows are those positions,
// or begin at starts(s). Offsets that decrease give wrong runs, but keys and rows stay in range.
template <class I, class Offsets, class Starts>
struct OffsetRuns {
  using Offset = I;
  using Count = Bits<sizeof(I)>;
  Offsets offsets;
  I segments;
  Starts starts;

  DEVICE I begin() const { return I(offsets(0)); }
  DEVICE I end() const { return I(offsets(segments)); }
  DEVICE i64 length(I segment) const { return offsets(segment + 1) - offsets(segment); }

  // Padded, so that threads a stretch apart use different banks.
  static DEVICE int slot(int position) { return position + position / 16; }

  // The segment of each position from `origin` on, in shared memory.
  struct Window {
    const OffsetRuns& runs;
    const Count* keys;
    I origin, end;

    template <int N>
    DEVICE void advance(Step<I> (&steps)[N], I first, I stop) const {
      I key = keys[slot(first - origin)];
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const I position = least(first + i, stop - 1), next = keys[slot(position + 1 - origin)];
        steps[i] = {key, position, false, next != key || position + 1 == end};
        if constexpr (!kSame<Starts, InPlace>) {
          const I along = position - I(runs.offsets(key));
          steps[i].row = I(runs.starts(key)) + along, steps[i].first = along == 0;
        }
        if (position + 1 < stop) key = next;
      }
    }
  };

  // Each segment that starts in the window adds one at that position, and a prefix sum does the
  // rest. `segment` is the one at `origin`, or negative if unknown; it is moved on by `size`.
  DEVICE Window open(I origin, int size, I& segment, void* memory) const {
    Count* keys = static_cast<Count*>(memory);
    if (segment < 0) segment = find_segment(offsets, segments, origin, I(0));
    __syncthreads();
    for (int i = threadIdx.x; i <= slot(size); i += kBlock) keys[i] = 0;
    __syncthreads();
    for (I counted = segment;;) {
      const bool exists = I(threadIdx.x) + 1 < segments - counted;
      const i64 start = exists ? offsets(counted + 1 + threadIdx.x) - origin : size + 1;
      if (start <= size) atomicAdd(keys + slot(greatest(start, i64(0))), Count(1));
      if (__syncthreads_count(start <= size) < kBlock) break;
      counted += kBlock;
      if (const I at = I(offsets(counted)); at == offsets(counted - kBlock + 1)) {  // all empty
        const I last = find_segment(offsets, segments, at, counted);
        if (threadIdx.x == 0)
          atomicAdd(keys + slot(greatest(at - origin, I(0))), Count(last - counted));
        counted = last;
      }
    }
    const int each = size / kBlock + 1, first = threadIdx.x * each,
              stop = least(first + each, size + 1);
    Count sum = 0;
    for (int i = first; i < stop; ++i) sum += keys[slot(i)];
    const Prefix<Count> prefix = block_prefix_sum(sum);
    sum = segment + prefix.before;
    for (int i = first; i < stop; ++i) keys[slot(i)] = sum += keys[slot(i)];
    segment += prefix.total;
    prefetch(offsets.data + (segment + least(I(threadIdx.x), segments - segment)) * offsets.step);
    __syncthreads();
    return {*this, keys, origin, end()};
  }
};

// The segments that have no rows, and so are no run. They get `value`.
template <class T, class Offsets, class I, int kRank>
struct EmptySegments {
  T* out;
  i64 segments, step;
  Walk<I, kRank> columns;
  I width;
  int narrow;  // a wider row of the result is written by a whole warp
  Offsets offsets;
  int value;

  DEVICE void fill() const {
    const T filler = convert<T>(value);
    for (i64 first = i64(blockIdx.x) * kBlock; first < segments; first += i64(gridDim.x) * kBlock) {
      const i64 segment = first + threadIdx.x;
      const bool empty = segment < segments && offsets(segment + 1) <= offsets(segment);
      if (width <= narrow) {
        for (I i = 0; empty && i < width; ++i) out[segment * step + columns(i)] = filler;
        continue;
      }
      for (LaneMask pending = ballot(empty); pending; pending &= pending - 1) {
        T* row = out + (segment - lane_id() + lowest_bit(pending)) * step;
        for (I i = lane_id(); i < width; i += kWarp) row[columns(i)] = filler;
      }
    }
  }
};

struct NoEmptySegments {
  DEVICE void fill() const {}
};

// ---- Rows. `find` issues the loads that a row depends on, and `offset` then uses them. ----

template <class Source, class I, int kRank>
struct PlainRows {
  Source source;
  Walk<I, kRank> walk;

  DEVICE void expect(I) const {}
  DEVICE I find(I row) const { return row; }
  DEVICE bool offset(I row, I& found) const { return found = walk(row), true; }
  template <class R, class V>
  DEVICE auto lift(I, V value, bool first) const {
    return R::lift(value, first);
  }
};

// Rows of a table, picked by indices and scaled by weights. A skipped index gives zeros.
template <class Source, class I, class Indices, class Weights, bool kWeighted>
struct PickedRows {
  Source source;
  I size, step;  // of the table's first axis
  Indices indices;
  I index_step;
  Weights weights;
  I weight_step;
  int bounds;

  struct Pick {
    typename Indices::Element index;
    typename Weights::Element weight;
  };
  DEVICE void expect(I row) const {
    prefetch(indices.data + row * index_step);
    if constexpr (kWeighted) prefetch(weights.data + row * weight_step);
  }
  DEVICE Pick find(I row) const {
    return {indices.read(row * index_step)[0], weights.read(row * weight_step)[0]};
  }
  DEVICE bool offset(const Pick& pick, I& found) const {
    const I position = I(resolve(pick.index, size, bounds));
    return found = position * step, position >= 0;
  }
  template <class R, class V>
  DEVICE auto lift(const Pick& pick, V value, bool) const {
    if constexpr (kWeighted)
      return Multiply::combine(R::lift(value), convert<typename R::Accumulator>(pick.weight));
    else return R::lift(value);
  }
};

}  // namespace cupyops
