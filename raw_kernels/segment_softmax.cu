// Softmax within runs of rows. runs.cu finds each run's maximum and sum; this file normalises.
#include "runs.cu"
#include "softmax_state.cuh"

namespace cupyops {

// A reducer for `reduce_runs` that computes in V.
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

// A group of lanes owns a stretch of positions in one band of columns. The result and the sums are
// both dense, with rows `width` apart.
template <class T, class V, int kItems, class Columns, class Runs, class Rows>
DEVICE void normalise_runs(Columns columns, Runs runs, Rows rows, T* out, const ExpSum<V>* sums,
                           i64 segment_count, i64 row_width, int stretch) {
  using I = typename Runs::Offset;
  const I segments = segment_count, width = row_width;
  constexpr int kPack = Columns::kPack;
  const I begin = runs.begin(), end = greatest(begin, runs.end()), bands = columns.bands();
  const i64 tasks = i64(ceil_div(end - begin, I(Columns::kGroups * stretch))) * bands;
  for (i64 task = blockIdx.x; task < tasks; task += gridDim.x) {
    const I tile = I(task) / bands;
    const auto mine = columns.mine(I(task) - tile * bands);
    const I origin = begin + tile * Columns::kGroups * stretch;
    const int size = least(I(Columns::kGroups * stretch), end - origin);
    I run = -1, first = origin + I(threadIdx.x) / Columns::kLanes * stretch;
    const auto& window = runs.open(origin, size, run, dynamic_shared<char>());
    for (const I stop = least(end, first + stretch); first < stop; first += kItems) {
      Step<I> steps[kItems];
      window.advance(steps, first, stop);
#pragma unroll
      for (int r = 0; r < Columns::kRepeat && mine.has(r); ++r) {
        const I in = mine.in + r * Columns::kApart, column = mine.out + r * Columns::kApart;
        Pack<V, kPack> terms[kItems];
#pragma unroll
        for (int i = 0; i < kItems; ++i) {
          const I offset = rows.walk(greatest(steps[i].row, I(0))) + in;
          terms[i] = convert_pack<V>(rows.source.template read<kPack>(offset));
          const auto sum = load<kPack>(sums + least(steps[i].key, segments - 1) * width + column);
#pragma unroll
          for (int j = 0; j < kPack; ++j)
            terms[i][j] = sum[j].term(terms[i][j]) * sum[j].normaliser();
        }
#pragma unroll
        for (int i = 0; i < kItems; ++i) {
          if (first + i < stop && steps[i].row >= 0 && steps[i].key < segments) {
            store(out + steps[i].row * width + column, convert_pack<T>(terms[i]));
          }
        }
      }
    }
  }
}

}  // namespace cupyops
