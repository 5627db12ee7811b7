// The offsets that start at 0 and are some lengths apart, by the scan of lines_scan.cuh.
#include "common/operators.cuh"
#include "common/sequence.cuh"
#include "primitives/lines_scan.cuh"

namespace cupyops {

// A leaf for one line: 0, and then the values of a functor of sequence.cuh.
template <class Lengths>
struct AfterZero {
  using Element = i64;
  Lengths lengths;

  template <class At>
  DEVICE AfterZero from(const At&) const {
    return *this;
  }
  template <int, int kAxis, class At>
  DEVICE i64 load(const At& point) const {
    return point.at[kAxis] ? lengths(point.at[kAxis] - 1) : 0;
  }
  template <class At>
  DEVICE void prefetch(const At&) const {}
  DEVICE i64 element(i64 loaded, int) const { return loaded; }
};

}  // namespace cupyops
