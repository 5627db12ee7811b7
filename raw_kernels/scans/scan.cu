// Cumulative sums and their like along an axis: lines_scan.cuh, with the operators.
#include "common/operators.cuh"
#include "primitives/functors.cuh"
#include "primitives/lines_scan.cuh"

namespace cupyops {

// For the scans that skip NaN, as their operator's identity.
template <int kReplacement>
struct ReplaceNan {
  template <class T>
  static DEVICE T apply(T x) {
    using Compared = Select<kIsHalf<T>, float, T>;
    return is_nan(convert<Compared>(x)) ? convert<T>(kReplacement) : x;
  }
};

}  // namespace cupyops
