// Writes an expression to an array: arithmetic, casts, copies and fills.
#include "common/platform.cuh"
#include "primitives/functors.cuh"

namespace cupyops {

// A block owns a tile of kBlock * kItems packs, in the order of the nest, and a thread every
// kBlock-th of them. The innermost extent of `shape` counts packs. A nest of one loop may end in a
// `tail` of fewer than kPack elements, of which the first block's threads take one each.
template <int kPack, int kItems, class Result, class Source, class I, int kRank>
DEVICE void map(Result result, Source source, Shape<I, kRank> shape, NonDeduced<I> packs,
                int tail) {
  constexpr int kAxis = kRank - 1, kTile = kBlock * kItems;
  const auto point_of = [&](I pack) {
    auto point = shape.unravel(pack);
    point.at[kAxis] *= kPack;
    return point;
  };
#pragma unroll 1
  for (i64 tile = i64(blockIdx.x) * kTile; tile < packs; tile += i64(gridDim.x) * kTile) {
    const I first = I(tile) + I(threadIdx.x), left = packs - first;
    Point<I, kRank> points[kItems];
    decltype(source.template load<kPack, kAxis>(points[0])) loaded[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      points[i] = point_of(first + i * kBlock);
      if (i * kBlock < left) loaded[i] = source.template load<kPack, kAxis>(points[i]);
    }
    decltype(source.template gather<kPack>(loaded[0])) values[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      values[i] = source.template gather<kPack>(loaded[i], i * kBlock < left);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i * kBlock >= left) break;
      result.template write<kAxis>(points[i], source.template evaluate<kPack>(values[i]));
    }
  }
  if constexpr (kRank == 1 && kPack > 1) {
    if (blockIdx.x > 0 || int(threadIdx.x) >= tail) return;
    const Point<I, 1> point = {packs * kPack + I(threadIdx.x)};
    result.template write<0>(point, splat<1>(source.template at<0>(point)));
  }
}

}  // namespace cupyops
