// Softmax within runs or segments of rows. Their reduction finds each one's maximum and sum, and
// this file normalises.
#include "primitives/exponentials.cuh"
#include "primitives/segmented_reduce.cu"
#include "primitives/segmented_runs.cu"

namespace cupyops {

// The result and the sums, which are both dense, with rows `width` apart.
template <class T, class V, class I>
struct Normaliser {
  T* out;
  const ExpExcess<V>* sums;
  I keys, width;

  // Writes a lane's fragments of kItems rows, skipping negative rows and dropped keys.
  template <class Columns, class Rows, int kItems>
  DEVICE void write(const Rows& rows, const typename Columns::LaneColumns& mine,
                    const RunItem<I> (&run_items)[kItems]) const {
    constexpr int kPack = Columns::kPack;
#pragma unroll
    for (int r = 0; r < Columns::kRepeat && mine.has(r); ++r) {
      const I in = mine.in + r * Columns::kPackStride, column = mine.out + r * Columns::kPackStride;
      Pack<V, kPack> terms[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const I offset = rows.offset_of(max(run_items[i].row, I(0))) + in;
        terms[i] = convert_pack<V>(rows.source.template read<kPack>(offset));
        const auto sum = load<kPack>(sums + min(run_items[i].key, keys - 1) * width + column);
#pragma unroll
        for (int j = 0; j < kPack; ++j)
          terms[i][j] = sum[j].whole().term(terms[i][j]) * sum[j].whole().normaliser();
      }
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (run_items[i].row < 0 || run_items[i].key >= keys) continue;
        store(out + run_items[i].row * width + column, convert_pack<T>(terms[i]));
      }
    }
  }
};

// The second pass of a softmax over sorted runs. A block owns a tile of positions in one column
// tile, a lane group kItems consecutive positions, and a thread its columns of those rows.
template <int kItems, class Columns, class Runs, class Rows, class Normaliser>
DEVICE void normalise_runs(Columns columns, Runs runs, Rows rows, Normaliser normaliser) {
  using I = typename Runs::Offset;
  constexpr int kTile = Columns::kLaneGroups * kItems;
  const I column_tiles = columns.column_tiles();
  for (i64 task = blockIdx.x; task < i64(ceil_div(runs.count, I(kTile))) * column_tiles;
       task += gridDim.x) {
    const I tile = I(task) / column_tiles,
            first = tile * kTile + I(threadIdx.x) / Columns::kLanes * kItems;
    RunItem<I> run_items[kItems];
    runs.advance(run_items, first);
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      run_items[i].row = first + i < runs.count ? run_items[i].row : -1;
    normaliser.template write<Columns>(rows, columns.mine(I(task) - tile * column_tiles),
                                       run_items);
  }
}

// The second pass of a softmax over segments, partitioned as in `reduce_segments`: a warp owns one
// range of the merge path in one column tile. A lane group has kItems rows in flight.
template <int kItems, class Columns, class Segments, class Rows, class Normaliser>
DEVICE void normalise_segments(Columns columns, Segments segments, Rows rows, Normaliser normaliser,
                               i64 block_ranges) {
  using I = typename Segments::Offset;
  const I column_tiles = columns.column_tiles();
  for (i64 task = blockIdx.x; task < block_ranges * column_tiles; task += gridDim.x) {
    const I block_range = I(task) / column_tiles;
    const auto mine = columns.mine(I(task) - block_range * column_tiles);
    const auto normalise = [&](Piece<I> piece, auto thread_group) {
      constexpr int kLaneGroups = decltype(thread_group)::kLaneGroups;
      for (I first = piece.first + lane_id() / Columns::kLanes % kLaneGroups; first < piece.stop;
           first += kItems * kLaneGroups) {
        RunItem<I> run_items[kItems];
#pragma unroll
        for (int i = 0; i < kItems; ++i) {
          run_items[i] = {piece.segment,
                          first + i * kLaneGroups < piece.stop ? first + i * kLaneGroups : -1};
        }
        normaliser.template write<Columns>(rows, mine, run_items);
      }
    };
    segments.for_each_piece(i64(block_range) * kWarps + warp_id(), block_ranges * kWarps,
                            normalise);
  }
}

}  // namespace cupyops
