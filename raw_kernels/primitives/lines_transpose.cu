// Copies lines that are columns, so that each is contiguous. A block owns a tile of kBlock * kItems
// elements, 2^width_bits lines wide, which it reads across the lines and writes along them.
//
// A thread owns kItems elements of the tile. `Lines` has a `count` of lines of one `length`, and
// lines[number][position] is an element.
#include "common/platform.cuh"
#include "primitives/ranked_lines.cuh"

namespace cupyops {

template <int kItems, int kSharedBytes, class Lines, class I>
DEVICE void transpose_lines(Lines lines, typename Lines::T* rows, FastDivmod<I> tiles_across,
                            i64 tiles, int width_bits) {
  using T = typename Lines::T;
  static_assert((kBlock * kItems + kBlock) * sizeof(T) == kSharedBytes);
  T* tile = dynamic_shared<T>();
  const int width = 1 << width_bits, step = kBlock >> width_bits, height = step * kItems;
  const int height_bits = lowest_bit(u32(height));
  const int pitch = height + min(step, max(kWarp >> width_bits, 2));  // spreads lines over banks
  for (i64 task = blockIdx.x; task < tiles; task += gridDim.x) {
    const I first_line = tiles_across.remainder(task) << width_bits;
    const I first = tiles_across.quotient(task) * height;
    const int column = threadIdx.x & (width - 1), row = threadIdx.x >> width_bits;
    const auto line = lines[min<I>(first_line + column, lines.count - 1)];
    T values[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      values[i] = line[min<I>(first + row + i * step, line.length - 1)];
    __syncthreads();  // the tile before may still be read
#pragma unroll
    for (int i = 0; i < kItems; ++i) tile[column * pitch + row + i * step] = values[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const int at = i * kBlock + threadIdx.x, number = at >> height_bits,
                along = at & (height - 1);
      if (number < lines.count - first_line && along < lines.length - first)
        rows[(first_line + number) * lines.length + first + along] = tile[number * pitch + along];
    }
  }
}

}  // namespace cupyops
