// Sorts within one thread's registers.
#pragma once

#include "common/pack.cuh"

namespace cupyops {

template <class Item>
DEVICE void compare_exchange(Item& a, Item& b) {
  const bool swaps = b < a;
  const Item first = swaps ? b : a;
  b = swaps ? a : b, a = first;
}

// Batcher's odd-even merge of the kCount items that are kStep apart, from kFirst on.
template <int kFirst, int kCount, int kStep, class Item, int N>
DEVICE void merge_halves(Item (&items)[N]) {
  if constexpr (kCount == 2) {
    compare_exchange(items[kFirst], items[kFirst + kStep]);
  } else {
    merge_halves<kFirst, kCount / 2, 2 * kStep>(items);
    merge_halves<kFirst + kStep, kCount / 2, 2 * kStep>(items);
#pragma unroll
    for (int i = 1; i < kCount - 1; i += 2)
      compare_exchange(items[kFirst + i * kStep], items[kFirst + (i + 1) * kStep]);
  }
}

// Batcher's odd-even merge sort. kCount is a power of two.
template <int kCount, int kFirst = 0, class Item, int N>
DEVICE void sort_network(Item (&items)[N]) {
  if constexpr (kCount > 1) {
    sort_network<kCount / 2, kFirst>(items);
    sort_network<kCount / 2, kFirst + kCount / 2>(items);
    merge_halves<kFirst, kCount, 1>(items);
  }
}

// The same for each 2^bits of the items, or for all if they are fewer.
template <int kCount = 2, int kFirst = 0, class Item, int N>
DEVICE void sort_runs(Item (&items)[N], int bits) {
  if constexpr (kFirst == 0) {
    if (kCount > 1 << bits) return;
  }
  merge_halves<kFirst, kCount, 1>(items);
  if constexpr (kFirst + kCount < N) sort_runs<kCount, kFirst + kCount>(items, bits);
  else if constexpr (kCount < N) sort_runs<2 * kCount>(items, bits);
}

}  // namespace cupyops
