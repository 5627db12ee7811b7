// The minimum and the maximum of a real array, for range checks and for sizing a result.
#include "common/operators.cuh"
#include "primitives/elements.cuh"

namespace cupyops {

template <class T>
struct Extremes {
  T low, high;

  static DEVICE Extremes identity() { return {Minimum::identity<T>(), Maximum::identity<T>()}; }
  static DEVICE Extremes lift(T value) { return {value, value}; }
  static DEVICE Extremes combine(Extremes a, Extremes b) {
    return {Minimum::combine(a.low, b.low), Maximum::combine(a.high, b.high)};
  }
};

// A block-wide min-max reduction in a grid-stride loop. A thread owns kItems values of each tile,
// kBlock apart. A block writes one (min, max) pair, and the host combines the pairs.
//
//   T       i64, u64, float or double: the type that values are compared in. NaN wins both ends.
//   kItems  values in flight in a thread
template <class T, int kItems, class Source, class I, int kRank>
DEVICE void extremes(Extremes<T>* pairs, Source values, OffsetCalculator<I, kRank> offset_of,
                     i64 count) {
  const Elements<T, Source, I, kRank> elements = {values, offset_of, I(count)};
  const auto pair = elements.template reduce_tiles<kItems, kKeep>(Extremes<T>{});
  if (threadIdx.x == 0) pairs[blockIdx.x] = pair;
}

}  // namespace cupyops
