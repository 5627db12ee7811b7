// Statistics of wide rows by ids of few segments, with no sort in global memory.
//
// A block groups one tile of consecutive rows at a time by a counting sort in shared memory. So it
// reads the data nearly in order, and a run of rows is reduced in registers before it meets a cell.
#include "segments/segments.cu"
#include "statistics/table.cu"

namespace cupyops {

// `Moments` of a short run in a third of the arithmetic: `mean` is the first value, and `error` and
// `squares` sum the deviations from it. What then cancels is bounded by the run's length. It can
// only take one element at a time, and its state must be `centred` before any other use.
template <class Moments>
struct ShiftedMoments : Moments {
  using A = typename Moments::Accumulator;

  static DEVICE A combine(const A& run, const A& next) {
    const auto shift = run.count ? run.mean : next.mean, gap = next.count ? next.mean - shift : 0;
    return {shift, run.error + gap, run.squares + gap * gap, run.count + next.count};
  }
};

// R, with `ShiftedMoments` in place of any `Moments`.
template <class R>
struct ForShortRuns : R {};
template <class V, class I, class Projection>
struct ForShortRuns<Moments<V, I, Projection>> : ShiftedMoments<Moments<V, I, Projection>> {};
template <class A, class B>
struct ForShortRuns<Both<A, B>> : Both<ForShortRuns<A>, ForShortRuns<B>> {};
template <class Parts, bool kSkipNan, int kBytes>
struct ForShortRuns<Fused<Parts, kSkipNan, kBytes>> : Fused<ForShortRuns<Parts>, kSkipNan, kBytes> {
};

template <class State>
DEVICE State centred(const State& state) {
  return state;
}
template <class V, class I>
DEVICE CentralMoments<V, I> centred(const CentralMoments<V, I>& run) {
  const V offset = run.error * softmax::reciprocal(V(run.count));
  const V squares = run.squares - run.error * offset;
  return {run.mean, offset, squares < 0 ? 0 : squares, run.count};
}
template <class A, class B>
DEVICE Pair<A, B> centred(const Pair<A, B>& states) {
  return {centred(states.first), centred(states.second)};
}

// A row of a tile, in the order of the ids.
struct alignas(4) TileEntry {
  u16 key, row;
};

// The `Rows` whose positions are those of a sorted tile.
template <class Rows, class I>
struct TileRows : Rows {
  const TileEntry* entries;
  I first_row;

  DEVICE I find(I position) const { return first_row + entries[position].row; }
};

// The cells of a `GlobalTable` in which each copy has one writer.
template <class R>
struct StoredStates {
  typename R::Accumulator* states;

  DEVICE auto read(i64 i) const { return load<1>(states + i)[0].parts; }
};

// A block owns `range` consecutive rows of one column tile, and leaves their states in a copy of
// `partials`. A lane group owns an equal share of each sorted tile, and a thread its columns of
// those rows. There are fewer segments than threads.
//
//   R       the `Fused` reducer
//   Cells   the `CellArrays` in shared memory: [segment][element of a lane][lane]
//   kTile   rows in a tile
//   kItems  rows in flight in a lane group
template <class R, class Cells, int kTile, int kItems, class Columns, class Rows, class Id, class I,
          int kIdRank>
DEVICE void reduce_by_tiles(Columns columns, Rows rows, Labels<Id, I, kIdRank> ids,
                            GlobalTable<StoredStates<R>> partials, NonDeduced<I> segment_step,
                            NonDeduced<I> range) {
  constexpr int kLanes = Columns::kLanes, kPack = Columns::kPack;
  constexpr int kElements = kPack * Columns::kRepeat, kIds = ceil_div(kTile, kBlock);
  struct Storage {
    TileEntry entries[kTile];
    int counts[kBlock], starts[kBlock];
  };
  Storage& shared = *dynamic_shared<Storage>();
  const int length = int(ids.segments) * kElements * kLanes;
  const Cells cells = {reinterpret_cast<char*>(&shared + 1), ceil_div(length, 4) * 4};
  const int lane = threadIdx.x % kLanes, group = threadIdx.x / kLanes;
  const I column_tiles = columns.column_tiles();

  for (i64 task = blockIdx.x; task < i64(partials.copies) * column_tiles; task += gridDim.x) {
    const I block_range = I(task) / column_tiles, begin = block_range * range;
    const I end = begin + min(range, ids.count - begin);
    const auto mine = columns.mine(I(task) - block_range * column_tiles);
    Id labels[kIds];
    const auto read_labels = [&](I tile) {
#pragma unroll
      for (int i = 0; i < kIds; ++i)
        labels[i] =
            ids.source.read(ids.offset_of(min(tile + i * kBlock + I(threadIdx.x), end - 1)))[0];
    };
    read_labels(begin);
    for (int i = threadIdx.x; i < length; i += kBlock) cells.clear(i);
    shared.counts[threadIdx.x] = 0;
    __syncthreads();

    for (I tile = begin; tile < end; tile += kTile) {
      int ranks[kIds];
#pragma unroll
      for (int i = 0; i < kIds; ++i) {
        const I key = ids.key(labels[i]), row = i * kBlock + threadIdx.x;
        const bool counts = key != kNoKey<I> && row < min(I(kTile), end - tile);
        ranks[i] = counts ? atomicAdd(shared.counts + key, 1) : -1;
      }
      __syncthreads();
      const Prefix<int> sums = block_prefix_sum(shared.counts[threadIdx.x]);
      shared.counts[threadIdx.x] = 0, shared.starts[threadIdx.x] = sums.before;
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kIds; ++i) {
        const TileEntry entry = {u16(labels[i]), u16(i * kBlock + threadIdx.x)};
        if (ranks[i] >= 0) shared.entries[shared.starts[entry.key] + ranks[i]] = entry;
      }
      read_labels(tile + kTile);
      __syncthreads();

      const TileRows<Rows, I> sorted = {rows, shared.entries, tile};
      const int share = ceil_div(sums.total, Columns::kLaneGroups);
      const int stop = min(group * share + share, sums.total);
      for (int first = group * share; first < stop;) {
        const int key = shared.entries[first].key, run_stop = min(shared.starts[key + 1], stop);
        const auto total = reduce_piece<ForShortRuns<R>, kItems, 1, Columns>(
            sorted, mine, Piece<I>{key, first, run_stop});
#pragma unroll
        for (int e = 0; e < kElements; ++e) {
          const auto& state = total.pack[e / kPack][e % kPack];
          if (mine.has(e / kPack) && !ForShortRuns<R>::is_empty(state))
            cells.add((key * kElements + e) * kLanes + lane, centred(state.parts));
        }
        first = run_stop;
      }
    }
    __syncthreads();

    auto* copy = partials.cells.states + (block_range * partials.count + mine.out);
    for (int key = group; key < ids.segments; key += Columns::kLaneGroups) {
#pragma unroll
      for (int e = 0; e < kElements; ++e) {
        const typename R::Accumulator state = {cells.read((key * kElements + e) * kLanes + lane)};
        const I at = key * segment_step + e / kPack * Columns::kPackStride + e % kPack;
        if (mine.has(e / kPack)) store(copy + at, splat<1>(state));
      }
    }
    __syncthreads();
  }
}

}  // namespace cupyops
