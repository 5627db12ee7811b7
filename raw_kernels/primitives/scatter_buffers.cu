// Merges accumulation buffers into a target, with one rounding. The buffers hold the target's
// totals in the accumulator type of the `Reduction` R.
//
// A block owns some consecutive cells of every buffer, and a thread one cell of some buffers.
#include "common/offsets.cuh"
#include "common/operators.cuh"
#include "common/platform.cuh"

namespace cupyops {

// A column reduction of `rows` buffers of `cells` each. A block owns kBlock / kSplit consecutive
// cells, and a thread every kSplit-th row of one cell. A cell that no update reached is not
// written: it may correspond to a gap between the target's elements.
//
//   Partial  the type of a buffer's cells
//   kSplit   threads that divide one cell's rows
template <class R, class Partial, int kSplit, class I, int kRank>
DEVICE void merge_partials(typename R::Element* target, OffsetCalculator<I, kRank> offset_of,
                           const Partial* partials, i64 cells, int rows) {
  using A = typename R::Accumulator;
  constexpr int kCells = kBlock / kSplit;
  for (i64 first = i64(blockIdx.x) * kCells; first < cells; first += i64(gridDim.x) * kCells) {
    const i64 cell = first + threadIdx.x % kCells;
    A total = R::identity();
#pragma unroll 4
    for (int row = threadIdx.x / kCells; row < rows && cell < cells; row += kSplit) {
      total = R::combine(total, convert<A>(partials[row * cells + cell]));
    }
    if constexpr (kSplit > 1) {
      A* split_totals = dynamic_shared<A>();
      split_totals[threadIdx.x] = total;
      __syncthreads();
      for (int i = kCells; i < kBlock && threadIdx.x < kCells; i += kCells) {
        total = R::combine(total, split_totals[threadIdx.x + i]);
      }
      __syncthreads();
    }
    if (threadIdx.x < kCells && !same_bits(total, R::identity())) {
      auto* element = target + offset_of(I(cell));
      store(element, R::merge(load<1>(element), splat<1>(total)));
    }
  }
}

}  // namespace cupyops
