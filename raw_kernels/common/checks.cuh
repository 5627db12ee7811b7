// Checks of a whole argument that ride on another kernel's launch, ahead of that kernel's own work.
//
// The grid strides over the values, and a thread owns a few at a time. A rule says whether the
// value at a position `breaks` it, and how to `report` such a value.
#pragma once

#include "common/faults.cuh"
#include "common/offsets.cuh"
#include "common/ordered.cuh"
#include "common/platform.cuh"

namespace cupyops {

// Integers from `low` up to, but without, `end`. `limit` is for the error's message.
struct IntegerRange {
  i64 low;
  u64 end;
  i64 limit;

  template <class ValueAt>
  DEVICE bool breaks(ValueAt value_at, i64 position, i64) const {
    const auto value = value_at(position);
    return is_negative(value) ? i64(value) < low : u64(value) >= end;
  }
  template <class T>
  DEVICE void report(T value, const Check& check) const {
    check.fail(value, limit);
  }
};

// Reals from `low` to `high`, and so no NaN.
struct RealRange {
  double low, high;
  i64 limit;

  template <class ValueAt>
  DEVICE bool breaks(ValueAt value_at, i64 position, i64) const {
    const double value = convert<double>(value_at(position));
    return !(low <= value && value <= high);
  }
  template <class T>
  DEVICE void report(T value, const Check& check) const {
    check.fail(convert<double>(value), limit);
  }
};

// Integers that rise from 0 or more to `limit` or less.
struct RisingOffsets {
  i64 limit;

  template <class ValueAt>
  DEVICE bool breaks(ValueAt value_at, i64 position, i64) const {
    const auto value = value_at(position), before = value_at(max(position - 1, i64(0)));
    return (u64(value) > u64(limit)) | ((value < before) & (u64(before) <= u64(limit)));
  }
  template <class T>
  DEVICE void report(T value, const Check& check) const {
    check.fail(value, limit);
  }
};

// Reals that are sorted one way or the other, with NaN as the greatest value.
struct Monotonic {
  template <class ValueAt>
  DEVICE bool breaks(ValueAt value_at, i64 position, i64 count) const {
    const auto key_at = [&](i64 at) { return sort_key(value_at(at)); };
    const auto key = key_at(position), before = key_at(max(position - 1, i64(0)));
    return key_at(count - 1) < key_at(0) ? before < key : key < before;
  }
  template <class T>
  DEVICE void report(T value, const Check& check) const {
    check.fail(convert<double>(value));
  }
};

template <class Rule, class T, class Offsets>
struct ValuesCheck {
  static constexpr int kItems = 4;  // in flight together, since no report comes between them
  Rule rule;
  const T* data;
  Offsets offset_of;
  i64 count;
  Check check;

  DEVICE void run() const {
    const auto value_at = [&](i64 position) { return data[offset_of(position)]; };
    const i64 threads = i64(gridDim.x) * kBlock;
    i64 bad = -1;
#pragma unroll 1
    for (i64 first = i64(blockIdx.x) * kBlock + threadIdx.x; first < count;
         first += kItems * threads) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const i64 position = min(first + i * threads, count - 1);
        bad = rule.breaks(value_at, position, count) ? position : bad;
      }
    }
    if (bad >= 0) rule.report(value_at(bad), check);
  }
};

// The kernel that carries the checks of a call that has nothing else to launch.
DEVICE void only_check() {}

}  // namespace cupyops
