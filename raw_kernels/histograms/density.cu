// Turns a histogram into a density. Sums are in a fixed order.
//
//   D  the density's type: double or complex128
#include "common/offsets.cuh"
#include "common/operators.cuh"
#include "primitives/group_reduce.cuh"

namespace cupyops {

DEVICE complex128 operator/(complex128 a, double b) { return {a.real / b, a.imag / b}; }

DEVICE complex128 operator/(complex128 a, complex128 b) {
  const double size = hypot(b.real, b.imag);
  return a / size * complex128{b.real / size, -b.imag / size};
}

// The sum of the elements that this block's threads reach from `first` in steps of `stride`.
template <class D, class T>
DEVICE D strided_sum(const T* values, i64 first, i64 stride, i64 count) {
  D sum = {};
  for (i64 i = first + threadIdx.x; i < count; i += stride) sum = sum + convert<D>(values[i]);
  return block_reduce(sum, Plus{});
}

// A block writes one partial sum.
template <class D, class T>
DEVICE void sum_cells(D* sums, const T* histogram, i64 cells) {
  const D sum = strided_sum<D>(histogram, i64(blockIdx.x) * kBlock, i64(gridDim.x) * kBlock, cells);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

// Divides each cell by the width of its bin on one axis, and by the total of `sums` if there are
// any. A thread owns one cell at a time. Each bin covers `inner` consecutive cells.
//
//   T  the histogram's type
//   E  the edges' type. A width between floats is rounded to it.
template <class D, class T, class E, class I>
DEVICE void divide_cells(D* density, const T* histogram, i64 cells, const E* edges, i64 step,
                         FastDivmod<I> inner, FastDivmod<I> bins, const D* sums, int count) {
  const D total = count ? strided_sum<D>(sums, 0, kBlock, count) : D{};
  for (const i64 i : grid_stride(cells)) {
    const i64 bin = bins.remainder(inner.quotient(I(i)));
    const E low = edges[bin * step], high = edges[(bin + 1) * step];
    double width;
    if constexpr (kIsInteger<E>) width = double(u64(high) - u64(low));
    else width = convert<double>(convert<E>(convert<double>(high) - convert<double>(low)));
    const D cell = convert<D>(histogram[i]) / width;
    density[i] = count ? cell / total : cell;
  }
}

}  // namespace cupyops
