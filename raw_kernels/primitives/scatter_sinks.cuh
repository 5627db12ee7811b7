// A scatter's target, as a sink for its updates.
//
// A thread owns the update that it passes in, and the whole grid shares the target.
#pragma once

#include "primitives/scatter_contended.cuh"
#include "primitives/scatter_updates.cuh"

namespace cupyops {

// Global memory, updated by the reducer W. With kUnaligned, a pack may overhang the array.
template <class W, bool kUnaligned>
struct Target {
  using T = typename W::Element;
  using Op = typename W::Operation;
  // Neighbours that one atomic can update at the cost of one, if an identity leaves them as they
  // are.
  static constexpr int kWordElements =
      kUpdatesWords<Op, T> || (kIsHalf<T> && kSame<Op, Add>) ? 4 / sizeof(T) : 1;
  T* data;
  Gapless<T> gapless;

  template <class I, class A, int N>
  DEVICE void operator()(I key, Pack<A, N> value) const {
    T* address = data + key;
    if constexpr (kUnaligned) {
      if (!gapless.holds(address, N)) {
#pragma unroll
        for (int j = 0; j < N; ++j) {
          if (!gapless.holds(address + j, 1)) continue;
          update_contended<W>(address + j, splat<1>(value[j]), gapless);
        }
        return;
      }
    }
    update_contended<W>(address, value, gapless);
  }
};

// Global memory, assigned to.
template <class T>
struct AssignedTarget {
  T* data;

  template <class I, class A>
  DEVICE void operator()(I key, Pack<A, 1> value) const {
    data[key] = T(value[0]);
  }
};

}  // namespace cupyops
