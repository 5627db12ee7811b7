// Where the elements lie that one tile of a mask selects, or one tile of repeat counts.
#pragma once

#include "common/locate.cuh"

namespace cupyops {

// The axes before or after those of the mask.
template <class I, int kRank>
struct Axes {
  FastDivmod<I> size;
  Shape<I, kRank> shape;
  Strides<I, kRank> array, dense;

  DEVICE void add(I position, Place<I>& place) const {
    const auto point = shape.unravel(position);
    place.array += array.offset(point);
    place.dense += dense.offset(point);
  }
  DEVICE I count() const { return size.value; }
  DEVICE I divide(I n) const { return size.quotient(n); }
};

struct NoAxes {
  template <class I>
  DEVICE void add(I, Place<I>&) const {}
  DEVICE int count() const { return 1; }
  template <class I>
  DEVICE I divide(I n) const {
    return n;
  }
};

// How both sides lie around the mask.
template <class I, class Outer, class ArrayOffsets, class DenseOffsets, class Inner>
struct Masked {
  Outer outer;
  ArrayOffsets array;  // by position in the mask
  DenseOffsets dense;  // by rank among the true positions, or by position if there are no `ranks`
  Inner inner;
  const i64* ranks;  // of the first true position of each tile
  I splits;          // blocks that divide one tile's work among them
};

// The locator for one tile: a nest of outer axes, listed positions and inner axes.
template <class List, class I, class Outer, class... Rest>
struct TileLocator {
  const Masked<I, Outer, Rest...>& masked;
  List list;  // from an entry to a position in the tile
  I listed, start, rank;

  template <int N, class WhileLoading>
  DEVICE void locate(Place<I> (&places)[N], I first, I stride, I end,
                     WhileLoading while_loading) const {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const I position = min(first + i * stride, end - 1);
      const I row = masked.inner.divide(position);
      const I outer = kSame<Outer, NoAxes> ? 0 : row / listed;
      const I entry = row - outer * listed;
      const I at = start + list[entry];
      places[i] = {masked.array(at), masked.dense(masked.ranks ? rank + entry : at),
                   first + i * stride < end};
      masked.outer.add(outer, places[i]);
      masked.inner.add(position - row * masked.inner.count(), places[i]);
    }
    while_loading();
  }
};

}  // namespace cupyops
