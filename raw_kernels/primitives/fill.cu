// Sets cells to a reducer's identity, before other launches combine values into them. A block owns
// kBlock consecutive cells at a time, in a grid-stride loop, and a thread one of those.
#include "common/operators.cuh"
#include "common/platform.cuh"

namespace cupyops {

// An array of the accumulators of the reducer R.
template <class R>
struct Accumulators {
  typename R::Accumulator* data;

  DEVICE void clear(i64 i) const { data[i] = R::identity(); }
};

// `cells.clear(i)` sets one cell.
template <class Cells>
DEVICE void fill_identity(Cells cells, i64 count) {
  for (const i64 i : grid_stride(count)) cells.clear(i);
}

}  // namespace cupyops
