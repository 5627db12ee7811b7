// The key-value pair that the radix sort moves for each update of a scatter.
#pragma once

#include "common/base.cuh"

namespace cupyops {

template <class K>
struct alignas(2 * sizeof(K)) Keyed {
  K key;    // the update's target row; the number of target rows if the update is dropped
  K order;  // its position among the updates. A scatter plan keeps flags in the top two bits.
};

// Flags for an index that was outside [-size, size), or in [-size, 0). Some modes skip those.
template <class K>
constexpr K kWasOutside = K(2) << (8 * sizeof(K) - 2);
template <class K>
constexpr K kWasNegative = K(1) << (8 * sizeof(K) - 2);

}  // namespace cupyops
