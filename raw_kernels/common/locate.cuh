// Where each position of an indexed operation lies, computed from the caller's own index arrays.
//
// An operation has two sides. The *array* is the one being indexed; the *dense* side is the result
// of a read or the values of a write. Both are walked by one loop nest, and every index array adds
// its own term to the array's offset.
#pragma once

#include "common/faults.cuh"
#include "common/offsets.cuh"
#include "common/pack.cuh"

namespace cupyops {

// What an index outside [0, size) means. Under kSkip, -size..-1 count from the end; kStrict skips
// those too.
enum Outside { kWrap, kClip, kSkip, kStrict };

struct Bounds {
  int outside;
  Check check;  // is told of an index that is skipped; it has a site only under kSkip
};

constexpr i64 kNoPosition = -1;

// Kept out of line: the 64-bit remainder is long, and valid indices never come here.
__device__ __noinline__ inline i64 resolve_outside(u64 index, bool negative, i64 size,
                                                   int outside) {
  const u64 distance = negative ? ~index : index;  // from whichever end it counts from
  if (outside == kClip) return negative ? 0 : size - 1;
  if (outside == kStrict || (outside == kSkip && distance >= u64(size))) return kNoPosition;
  const i64 wrapped = distance < u64(size) ? distance : distance % u64(size);
  return negative ? size - 1 - wrapped : wrapped;
}

// A position in [0, size), or kNoPosition.
template <class Index>
DEVICE i64 resolve_unchecked(Index index, i64 size, int outside) {
  if (u64(index) < u64(size)) return i64(index);
  return resolve_outside(u64(index), is_negative(index), size, outside);
}

// As `resolve_unchecked`, and an index that is skipped fails the check.
template <class Index>
DEVICE i64 resolve(Index index, i64 size, const Bounds& bounds) {
  if (u64(index) < u64(size)) return i64(index);
  const i64 position = resolve_unchecked(index, size, bounds.outside);
  if (position == kNoPosition) bounds.check.fail(index, size);
  return position;
}

// Resolves a thread's indices together, and calls use(i, position) or skip(i) for each.
template <class I, class Index, int N, class Use, class Skip>
DEVICE void resolve_all(const Index (&indices)[N], i64 size, const Bounds& bounds, Use use,
                        Skip skip) {
  bool inside = true;
#pragma unroll
  for (int i = 0; i < N; ++i) inside &= u64(indices[i]) < u64(size);
  if (inside) {
#pragma unroll
    for (int i = 0; i < N; ++i) use(i, I(indices[i]));
    return;
  }
  // The rare path is a rolled loop, to keep it short. Registers cannot be indexed, so they rotate.
  using Word = Select<(sizeof(Index) > sizeof(I)), Index, I>;
  Word queue[N];
#pragma unroll
  for (int i = 0; i < N; ++i) queue[i] = indices[i];
#pragma unroll 1
  for (int turn = 0; turn < N; ++turn) {
    const Word position = resolve(Index(queue[0]), size, bounds);
#pragma unroll
    for (int i = 1; i < N; ++i) queue[i - 1] = queue[i];
    queue[N - 1] = position;
  }
#pragma unroll
  for (int i = 0; i < N; ++i) I(queue[i]) < 0 ? skip(i) : use(i, I(queue[i]));
}

template <class I>
struct Place {
  I array;
  I dense;
  bool valid;  // false past the end of the nest, and where an index was skipped
};

struct NoLookup {
  template <class Point>
  DEVICE void prefetch(const Point&) const {}

  template <Reuse, class Points, class Places, class WhileLoading>
  DEVICE void add(const Points&, Places&, WhileLoading while_loading) const {
    while_loading();
  }
};

// One index array, and the chain of those after it.
template <class Source, class Steps, class Axis, class Next>
struct Lookup {
  Source indices;
  Steps steps;  // of the index array, along the nest
  i64 size;     // of the axis that it indexes
  Axis axis;    // from a position on that axis to an offset in the array
  Bounds bounds;
  Next next;

  template <class Point>
  DEVICE void prefetch(const Point& point) const {
    indices.prefetch(steps.offset(point));
    next.prefetch(point);
  }

  template <Reuse kReuse, class I, int kRank, int N, class WhileLoading>
  DEVICE void add(const Point<I, kRank> (&points)[N], Place<I> (&places)[N],
                  WhileLoading while_loading) const {
    // Every load of every index array is in flight before the first is looked at.
    typename Source::Element raw[N];
#pragma unroll
    for (int i = 0; i < N; ++i)
      raw[i] = indices.template read<1, kReuse>(steps.offset(points[i]))[0];
    next.template add<kReuse>(points, places, while_loading);
    resolve_all<I>(
        raw, size, bounds, [&](int i, I position) { places[i].array += axis(position); },
        [&](int i) { places[i].valid = false; });
  }
};

// A locator maps positions of a loop nest to offsets on both sides. compaction.cu and put_last.cu
// define others with the same `locate`.
//
//   I        the offset type
//   kRank    loops in the nest
//   kReuse_  kOnce where the array fits the L2, so that streamed indices do not evict it
//   Lookups  a linked list of `Lookup`, one for each index array, that ends in `NoLookup`
template <class I, int kRank, Reuse kReuse_, class Lookups>
struct Locator {
  using Offset = I;
  static constexpr int kLoops = kRank;
  static constexpr Reuse kReuse = kReuse_;
  I count;  // positions in the nest, at least one
  Shape<I, kRank> shape;
  Strides<I, kRank> array;
  Strides<I, kRank> dense;
  Lookups lookups;

  // Starts to bring what a position will read into the L2.
  template <class Source>
  DEVICE void prefetch(I position, const Source& values) const {
    const auto point = shape.unravel(position);
    lookups.prefetch(point);
    values.prefetch(dense.offset(point));
  }

  // The places of N positions, `stride` apart. Those from `end` on are invalid, but their dense
  // offsets are safe to read. `while_loading` is called once the dense offsets are known, to issue
  // loads that need not wait for the indices.
  template <int N, class WhileLoading>
  DEVICE void locate(Place<I> (&places)[N], I first, I stride, I end,
                     WhileLoading while_loading) const {
    Point<I, kRank> points[N];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const I position = first + i * stride;
      points[i] = shape.unravel(min(position, end - 1));
      places[i] = {array.offset(points[i]), dense.offset(points[i]), position < end};
    }
    lookups.template add<kReuse>(points, places, while_loading);
  }
};

}  // namespace cupyops
