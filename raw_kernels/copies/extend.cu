// Copies a window of an array that is extended past its ends, which pads it or rolls it.
//
// A thread owns a pack of the dense result. Most packs come from kPack neighbours in one row of the
// source, and are located only once.
//
//   T     an opaque word of an element's size
//   Axis  one of the rules below. For a position in the result, `source` gives one in the source,
//         and `is_straight(at, n)` tells whether n positions from there on are neighbours in both
#include "common/offsets.cuh"
#include "common/pack.cuh"
#include "common/platform.cuh"

namespace cupyops {

// The source repeats. Where the period is longer than the source, it runs backwards for the rest.
template <class I>
struct Periodic {
  I length, shift, mirror;
  FastDivmod<I> period;

  DEVICE I phase(I at) const { return period.remainder(at + shift); }
  DEVICE I source(I at) const { return phase(at) < length ? phase(at) : mirror - phase(at); }
  DEVICE bool is_straight(I at, int n) const { return phase(at) + n <= length; }
  DEVICE bool is_filled(I) const { return false; }
};

// The source comes after `before` positions. Outside it is its edge, or with kFills a constant.
template <bool kFills, class I>
struct Bounded {
  I length, before;

  DEVICE I source(I at) const { return min<I>(max<I>(at - before, 0), length - 1); }
  DEVICE bool is_straight(I at, int n) const { return at >= before && at - before + n <= length; }
  DEVICE bool is_filled(I at) const { return kFills && !is_straight(at, 1); }
};

template <class T, class Axis, class I, int kRank>
struct Extended {
  const T* data;
  Strides<I, kRank> strides;
  Axis axes[kRank];
  T fill;

  // Null where the constant stands.
  DEVICE const T* locate(Point<I, kRank> point) const {
    bool is_filled = false;
#pragma unroll
    for (int axis = 0; axis < kRank; ++axis) {
      is_filled |= axes[axis].is_filled(point.at[axis]);
      point.at[axis] = axes[axis].source(point.at[axis]);
    }
    return is_filled ? nullptr : data + strides.offset(point);
  }

  template <int N>
  DEVICE Pack<T, N> read(const Shape<I, kRank>& shape, I position, I size) const {
    constexpr int kLast = kRank - 1;
    const Point<I, kRank> point = shape.unravel(position);
    const I column = point.at[kLast], step = strides.step[kLast];
    Pack<T, N> pack = splat<N>(fill);
    if (column + N <= shape.extent[kLast].value && axes[kLast].is_straight(column, N)) {
      const T* from = locate(point);
      if (!from) return pack;
      if (step == 1 && elements_to_boundary<N>(from) == 0) return load<N>(from);
#pragma unroll
      for (int i = 0; i < N; ++i) pack[i] = load<1>(from + i * step)[0];
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const T* from = locate(shape.unravel(min<I>(position + i, size - 1)));
        if (from) pack[i] = load<1>(from)[0];
      }
    }
    return pack;
  }
};

template <int kPack, class T, class Axis, class I, int kRank>
DEVICE void extend(NonDeduced<T>* result, Extended<T, Axis, I, kRank> source, Shape<I, kRank> shape,
                   NonDeduced<I> size) {
  for (const i64 number : grid_stride(ceil_div<I>(size, kPack))) {
    const I position = I(number) * kPack;
    const Pack<T, kPack> pack = source.template read<kPack>(shape, position, size);
    if (position + kPack <= size) {
      store(result + position, pack);
    } else {
#pragma unroll
      for (int i = 0; i < kPack - 1; ++i) {
        if (position + i < size) result[position + i] = pack[i];
      }
    }
  }
}

}  // namespace cupyops
