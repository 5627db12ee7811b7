// Searches for the *partition point* of a range: the first position at which a predicate is false,
// given that it is true up to there. Whether or not that holds, no position outside is probed.
//
// A thread owns a whole binary search. In a warp's search, a lane owns one probe of each step.
#pragma once

#include "common/platform.cuh"

namespace cupyops {

// A binary search of [first, end) by one thread. The number of steps depends only on the length, so
// the lanes of a warp stay together.
template <class I, class IsBefore>
DEVICE I partition_point(I first, I end, IsBefore is_before) {
  for (I size = end - first; size > 0; size /= 2) {
    const I middle = first + (size - 1) / 2;
    if (is_before(middle)) first = middle + 1;
  }
  return first;
}

// A kWarp-ary search by a whole warp, for probes that wait for global memory. A lane owns one probe
// of each step, and all get the result.
template <class I, class IsBefore>
DEVICE I warp_partition_point(I first, I end, IsBefore is_before) {
  while (first < end) {
    const I step = ceil_div(end - first, I(kWarp)), ahead = (lane_id() + 1) * step - 1;
    first += step * count_bits(ballot(ahead < end - first && is_before(first + ahead)));
    end = first + min(end - first, step - 1);
  }
  return first;
}

}  // namespace cupyops
