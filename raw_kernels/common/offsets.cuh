// From a position in a loop nest to offsets in strided arrays.
//
// I is the offset type: i32 where the planner has proved that everything fits, else i64.
#pragma once

#include "common/base.cuh"

namespace cupyops {

// Division of a non-negative number by a multiplication and a shift (Granlund and Montgomery).
template <class I>
struct FastDivmod {
  using Word = Bits<sizeof(I)>;
  I value;
  Word magic;
  int shift;

  DEVICE I quotient(I n) const {
    if constexpr (sizeof(I) == 4) return I((__umulhi(Word(n), magic) + Word(n)) >> shift);
    else return I((__umul64hi(Word(n), magic) + Word(n)) >> shift);
  }

  DEVICE I remainder(I n) const { return n - quotient(n) * value; }
};

template <class I, int kRank>
struct Point {
  I at[kRank];
};

// The extents of a nest of loops, outermost first. The outermost is never divided by, so a
// position past the end gives a point past the end.
template <class I, int kRank>
struct Shape {
  FastDivmod<I> extent[kRank];

  DEVICE Point<I, kRank> unravel(I position) const {
    Point<I, kRank> point;
#pragma unroll
    for (int axis = kRank - 1; axis > 0; --axis) {
      const I outer = extent[axis].quotient(position);
      point.at[axis] = position - outer * extent[axis].value;
      position = outer;
    }
    point.at[0] = position;
    return point;
  }
};

// One array's steps along those loops, in elements.
template <class I, int kRank>
struct Strides {
  I step[kRank];

  DEVICE I offset(const Point<I, kRank>& point) const {
    I sum = 0;
#pragma unroll
    for (int axis = 0; axis < kRank; ++axis) sum += point.at[axis] * step[axis];
    return sum;
  }
};

// A shape with one array on it: the offset of that array's n-th element in C order.
template <class I, int kRank>
struct OffsetCalculator {
  Shape<I, kRank> shape;
  Strides<I, kRank> strides;

  DEVICE I operator()(I position) const { return strides.offset(shape.unravel(position)); }
};

}  // namespace cupyops
