// Reduces rows that are too short to share among threads, and are not whole packs themselves.
//
// A thread owns kRows neighbouring rows of kLength elements. They lie end to end, so it loads them
// as kLength packs of kRows elements, and tells them apart in its registers.
#pragma once

#include "primitives/lines_reduce.cuh"

namespace cupyops {

template <int kRows, int kLength, class R, class Source, class Lines, class Results>
DEVICE void reduce_short_rows(R reducer, Source source, Lines lines, Results results) {
  using I = typename Lines::Offset;
  using T = typename Source::Element;
  constexpr int kAxis = Lines::kRank - 1;
  static_assert(Lines::kInner == 1 && (kRows == 1 || Lines::kOuter == 1));
  const I whole = lines.count / kRows, position_step = lines.positions.step[kAxis];

  for (i64 task = blockIdx.x; task * kBlock < whole; task += gridDim.x) {
    // From the last rows back, as in `reduce_lines`.
    const I group = (ceil_div<I>(whole, kBlock) - 1 - task) * kBlock + threadIdx.x;
    if (group >= whole) continue;
    const Source rows = source.from(lines.start(group * kRows));
    decltype(rows.template load<kRows, kAxis>(lines.along(0))) loaded[kLength];
    decltype(rows.template gather<kRows>(loaded[0])) gathered[kLength];
#pragma unroll
    for (int i = 0; i < kLength; ++i)
      loaded[i] = rows.template load<kRows, kAxis>(lines.along(i * kRows));
#pragma unroll
    for (int i = 0; i < kLength; ++i) gathered[i] = rows.template gather<kRows>(loaded[i]);
    typename R::Accumulator states[kRows];
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      LineBatch<T, kLength, 1, I> batch;
#pragma unroll
      for (int i = 0; i < kLength; ++i) {
        const int at = row * kLength + i;
        batch.packs[i][0] = rows.template evaluate<kRows>(gathered[at / kRows])[at % kRows];
        batch.positions[i] = i * position_step, batch.has[i] = true;
      }
      states[row] = reducer.add(reducer.identity(), batch);
    }
    results.write(reducer, states, lines.outer.unravel(group * kRows));
  }

  // Each of the rows that are left goes to one thread of the first block.
  const I row = whole * kRows + threadIdx.x;
  if (kRows == 1 || blockIdx.x != 0 || row >= lines.count) return;
  typename R::Accumulator state[] = {reducer.identity()};
#pragma unroll 1
  for (I i = 0; i < kLength; ++i) {
    const T value = source.from(lines.start(row)).template at<kAxis>(lines.along(i));
    state[0] = add_one(reducer, state[0], value, i * position_step);
  }
  results.write(reducer, state, lines.outer.unravel(row));
}

}  // namespace cupyops
