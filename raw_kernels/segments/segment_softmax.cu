// Softmax within runs or segments of rows. Their reduction finds each one's maximum and sum, and
// this file normalises.
#include "segments/runs.cu"
#include "segments/segments.cu"
#include "softmax/exp_sum.cuh"

namespace cupyops {

// A reducer that computes in V.
template <class V>
struct SumOfExponentials {
  using Accumulator = ExpSum<V>;
  using Element = Accumulator;

  static DEVICE ExpSum<V> identity() { return ExpSum<V>::empty(); }
  static DEVICE ExpSum<V> combine(ExpSum<V> a, ExpSum<V> b) { return a.merged(b); }

  template <class T>
  static DEVICE ExpSum<V> lift(T value, bool) {
    ExpSum<V> single = identity();
    single.start(convert<V>(value));
    single.sum = single.term(convert<V>(value));
    return single;
  }
};

// The result and the sums, which are both dense, with rows `width` apart.
template <class T, class V, class I>
struct Normaliser {
  T* out;
  const ExpSum<V>* sums;
  I keys, width;

  // A lane's part of kItems rows. Those that are negative, or under no key, are passed over.
  template <class Columns, class Rows, int kItems>
  DEVICE void write(const Rows& rows, const typename Columns::Mine& mine,
                    const Step<I> (&steps)[kItems]) const {
    constexpr int kPack = Columns::kPack;
#pragma unroll
    for (int r = 0; r < Columns::kRepeat && mine.has(r); ++r) {
      const I in = mine.in + r * Columns::kApart, column = mine.out + r * Columns::kApart;
      Pack<V, kPack> terms[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const I offset = rows.walk(max(steps[i].row, I(0))) + in;
        terms[i] = convert_pack<V>(rows.source.template read<kPack>(offset));
        const auto sum = load<kPack>(sums + min(steps[i].key, keys - 1) * width + column);
#pragma unroll
        for (int j = 0; j < kPack; ++j)
          terms[i][j] = sum[j].term(terms[i][j]) * sum[j].normaliser();
      }
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (steps[i].row < 0 || steps[i].key >= keys) continue;
        store(out + steps[i].row * width + column, convert_pack<T>(terms[i]));
      }
    }
  }
};

// A group of lanes owns kItems positions in one band of columns.
template <int kItems, class Columns, class Runs, class Rows, class Normaliser>
DEVICE void normalise_runs(Columns columns, Runs runs, Rows rows, Normaliser normaliser) {
  using I = typename Runs::Offset;
  constexpr int kTile = Columns::kGroups * kItems;
  const I bands = columns.bands();
  for (i64 task = blockIdx.x; task < i64(ceil_div(runs.count, I(kTile))) * bands;
       task += gridDim.x) {
    const I tile = I(task) / bands,
            first = tile * kTile + I(threadIdx.x) / Columns::kLanes * kItems;
    Step<I> steps[kItems];
    runs.advance(steps, first);
#pragma unroll
    for (int i = 0; i < kItems; ++i) steps[i].row = first + i < runs.count ? steps[i].row : -1;
    normaliser.template write<Columns>(rows, columns.mine(I(task) - tile * bands), steps);
  }
}

// A warp owns a stretch of the segments in one band of columns.
template <int kItems, class Columns, class Segments, class Rows, class Normaliser>
DEVICE void normalise_segments(Columns columns, Segments segments, Rows rows, Normaliser normaliser,
                               i64 spans) {
  using I = typename Segments::Offset;
  const I bands = columns.bands();
  for (i64 task = blockIdx.x; task < spans * bands; task += gridDim.x) {
    const I span = I(task) / bands;
    const auto mine = columns.mine(I(task) - span * bands);
    const auto normalise = [&](Piece<I> piece, auto crew) {
      constexpr int kGroups = decltype(crew)::kGroups;
      for (I first = piece.first + lane_id() / Columns::kLanes % kGroups; first < piece.stop;
           first += kItems * kGroups) {
        Step<I> steps[kItems];
#pragma unroll
        for (int i = 0; i < kItems; ++i) {
          steps[i] = {piece.segment, first + i * kGroups < piece.stop ? first + i * kGroups : -1};
        }
        normaliser.template write<Columns>(rows, mine, steps);
      }
    };
    segments.for_each_piece(i64(span) * kWarps + warp_id(), spans * kWarps, normalise);
  }
}

}  // namespace cupyops
