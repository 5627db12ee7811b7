// The ways to say which rows form a run, and where a row's values lie. runs.cu reduces any of them.
//
// Runs cover the positions [begin(), end()) in order. A cursor moves forward through them and
// yields a Step for each position.
#pragma once

#include "keyed.cuh"
#include "locate.cuh"
#include "operations.cuh"
#include "sequence.cuh"

namespace cupyops {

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

  struct Cursor {};
  DEVICE I begin() const { return 0; }
  DEVICE I end() const { return count; }

  template <int N>
  DEVICE void advance(Cursor&, Step<I> (&steps)[N], I first, I) const {
    const K skipped = (skip_outside ? kWasOutside<K> : 0) | (skip_negative ? kWasNegative<K> : 0);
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

// Segment s covers the positions from offsets(s) to offsets(s + 1). Its rows are those positions,
// or begin at starts(s). Offsets that decrease give wrong runs, but keys and rows stay in range.
template <class I, class Offsets, class Starts>
struct OffsetRuns {
  using Offset = I;
  Offsets offsets;
  I segments;
  Starts starts;

  struct Cursor {
    I segment = -1, start = 0, end = 0;
    I next_end = 0;  // read a segment ahead, so that no step waits for it
    I shift = 0;     // from a position to its row
  };
  DEVICE I begin() const { return I(offsets(0)); }
  DEVICE I end() const { return I(offsets(segments)); }
  DEVICE i64 length(I segment) const { return offsets(segment + 1) - offsets(segment); }

  // The last segment in [low, high) that starts at or before `position`.
  DEVICE I search(I position, I low, I high) const {
    while (high - low > 1) {
      const I middle = low + (high - low) / 2;
      if (offsets(middle) <= position) low = middle;
      else high = middle;
    }
    return low;
  }

  DEVICE void seek(Cursor& cursor, I position) const {
    I segment = cursor.segment + 1;
    if (position < cursor.next_end) {
      cursor.start = cursor.end, cursor.end = cursor.next_end;
    } else {  // gallop: the segment is usually near
      segment = least(segment, segments - 1);
      I stride = cursor.segment < 0 ? segments : 4;
      for (; stride < segments - segment && offsets(segment + stride) <= position;
           stride += least(stride, segments - segment)) {
        segment += stride;
      }
      segment = search(position, segment, segment + least(stride, segments - segment));
      cursor.start = I(offsets(segment)), cursor.end = I(offsets(segment + 1));
    }
    cursor.segment = segment;
    cursor.next_end = segment + 1 < segments ? I(offsets(segment + 2)) : 0;
    if constexpr (!kSame<Starts, InPlace>) cursor.shift = I(starts(segment)) - cursor.start;
  }

  template <int N>
  DEVICE void advance(Cursor& cursor, Step<I> (&steps)[N], I first, I stop) const {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const I position = least(first + i, stop - 1);
      if (position >= cursor.end) seek(cursor, position);
      steps[i] = {cursor.segment, position + cursor.shift, position == cursor.start,
                  position + 1 == cursor.end};
    }
  }
};

// ---- Rows. `find` issues the loads that a row depends on, and `offset` then uses them. ----

template <class Source, class I, int kRank>
struct PlainRows {
  Source source;
  Walk<I, kRank> walk;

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
