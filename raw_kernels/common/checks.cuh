// Checks of a whole argument that ride on another kernel's launch, ahead of that kernel's own work.
//
// The grid strides over the values, and a thread owns one at a time. A rule is called as
// rule(value_at, position, count, check), and fails the check if the value at that position is bad.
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
  DEVICE void operator()(ValueAt value_at, i64 position, i64, const Check& check) const {
    const auto value = value_at(position);
    if (is_negative(value) ? i64(value) < low : u64(value) >= end) {
      check.fail(value, limit);
    }
  }
};

// Reals from `low` to `high`, and so no NaN.
struct RealRange {
  double low, high;
  i64 limit;

  template <class ValueAt>
  DEVICE void operator()(ValueAt value_at, i64 position, i64, const Check& check) const {
    const double value = convert<double>(value_at(position));
    if (!(low <= value && value <= high)) check.fail(value, limit);
  }
};

// Integers that rise from 0 or more to `limit` or less.
struct RisingOffsets {
  i64 limit;

  template <class ValueAt>
  DEVICE void operator()(ValueAt value_at, i64 position, i64, const Check& check) const {
    const auto value = value_at(position), before = value_at(max(position - 1, i64(0)));
    if (u64(value) > u64(limit) || (value < before && u64(before) <= u64(limit))) {
      check.fail(value, limit);
    }
  }
};

// Reals that are sorted one way or the other, with NaN as the greatest value.
struct Monotonic {
  template <class ValueAt>
  DEVICE void operator()(ValueAt value_at, i64 position, i64 count, const Check& check) const {
    const auto key_at = [&](i64 at) { return sort_key(value_at(at)); };
    const auto key = key_at(position), before = key_at(max(position - 1, i64(0)));
    if (key_at(count - 1) < key_at(0) ? before < key : key < before) {
      check.fail(convert<double>(value_at(position)));
    }
  }
};

template <class Rule, class T, class Offsets>
struct ValuesCheck {
  Rule rule;
  const T* data;
  Offsets offset_of;
  i64 count;
  Check check;

  DEVICE void run() const {
    const auto value_at = [&](i64 position) { return data[offset_of(position)]; };
#pragma unroll 4
    for (const i64 i : grid_stride(count)) {
      rule(value_at, i, count, check);
    }
  }
};

// The kernel that carries the checks of a call that has nothing else to launch.
DEVICE void only_check() {}

}  // namespace cupyops
