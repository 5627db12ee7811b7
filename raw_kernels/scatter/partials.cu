// Wide stand-ins for a target: starting them, and folding them into the target with one rounding.
#include "common/offsets.cuh"
#include "common/operations.cuh"
#include "common/platform.cuh"

namespace cupyops {

template <class R>
DEVICE void fill_identity(typename R::Accumulator* cells, i64 count) {
  for (i64 i = i64(blockIdx.x) * kBlock + threadIdx.x; i < count; i += i64(gridDim.x) * kBlock) {
    cells[i] = R::identity();
  }
}

// `partials` has `rows` rows of `cells`. kSplit threads share each cell's column.
//
// A cell that nothing reached is not written: it may stand for a gap between the target's elements.
template <class R, class Partial, int kSplit, class I, int kRank>
DEVICE void merge_partials(typename R::Element* target, OffsetCalculator<I, kRank> walk,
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
      A* shares = dynamic_shared<A>();
      shares[threadIdx.x] = total;
      __syncthreads();
      for (int i = kCells; i < kBlock && threadIdx.x < kCells; i += kCells) {
        total = R::combine(total, shares[threadIdx.x + i]);
      }
      __syncthreads();
    }
    if (threadIdx.x < kCells && !same_bits(total, R::identity())) {
      auto* element = target + walk(I(cell));
      store(element, R::merge(load<1>(element), splat<1>(total)));
    }
  }
}

}  // namespace cupyops
