// An update as the sort sees it.
#pragma once

#include "common/base.cuh"

namespace cupyops {

template <class K>
struct alignas(2 * sizeof(K)) Keyed {
  K key;    // the slot that the update goes to; the number of slots if it goes nowhere
  K order;  // its position among the updates. A scatter plan marks the top two bits.
};

// How a planned update's index related to its axis. Some modes pass over such updates.
template <class K>
constexpr K kWasOutside = K(2) << (8 * sizeof(K) - 2);
template <class K>
constexpr K kWasNegative = K(1) << (8 * sizeof(K) - 2);

}  // namespace cupyops
