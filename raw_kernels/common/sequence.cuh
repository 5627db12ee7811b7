// One-dimensional integer arguments that describe segments. They are clamped as they are read, so
// no value in them can lead outside an array.
#pragma once

#include "common/numeric.cuh"

namespace cupyops {

// Values in [0, limit].
template <class T>
struct Clamped {
  const T* data;
  i64 step, limit;

  DEVICE i64 operator()(i64 i) const {
    const T value = data[i * step];
    return is_negative(value) ? 0 : i64(min(u64(value), u64(limit)));
  }
};

// The number of set bits in each word of a bitmap.
struct SetBits {
  const u32* words;

  DEVICE i64 operator()(i64 i) const { return __popc(words[i]); }
};

// The offsets of segments that all have one length.
struct EvenOffsets {
  i64 length;

  DEVICE i64 operator()(i64 i) const { return i * length; }
};

// The length of each of `reduceat`'s segments: up to the next start or the end of the axis, or a
// single element where the starts do not increase.
template <class T>
struct ReduceatLengths {
  Clamped<T> starts;  // limited to the last element
  i64 count;

  DEVICE i64 operator()(i64 i) const {
    return max((i + 1 < count ? starts(i + 1) : starts.limit + 1) - starts(i), i64(1));
  }
};

}  // namespace cupyops
