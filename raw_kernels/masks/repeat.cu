// Run-length decoding, balanced by merge-path (Merrill and Garland): each slice of an array along
// one axis is written as many times as its count says. The copies are the result's *rows*.
//
// A block owns a tile of the counts, and a thread kCounts consecutive ones. A first pass sums each
// tile and prefix_sum.cu adds up the sums, so no prefix sum of the counts is ever in global memory.
#include "masks/tile_locator.cuh"
#include "primitives/group_scan.cuh"
#include "primitives/move.cuh"
#include "primitives/segmented_path.cuh"

namespace cupyops {

// Counts of any integer type, as values in [0, limit].
template <int kCounts_, class Source>
struct Counts {
  using Element = typename Source::Element;
  static constexpr int kCounts = kCounts_;
  static constexpr int kTile = kBlock * kCounts;
  Source source;
  i64 step, size, limit;
  i64 if_negative;

  DEVICE i64 tiles() const { return ceil_div(size, i64(kTile)); }

  DEVICE Element given(i64 i) const { return source.read(min(i, size - 1) * step)[0]; }

  // Past the end it is 0.
  DEVICE i64 operator()(i64 i) const {
    const Element count = given(i);
    return i >= size ? 0 : is_negative(count) ? if_negative : i64(min(u64(count), u64(limit)));
  }

  // The position of a thread's first count of a tile.
  DEVICE i64 first_of(i64 tile) const { return tile * kTile + threadIdx.x * kCounts; }

  DEVICE Pack<i64, kCounts> of_thread(i64 tile) const {
    Pack<i64, kCounts> own;
#pragma unroll
    for (int i = 0; i < kCounts; ++i) own[i] = (*this)(first_of(tile) + i);
    return own;
  }
};

// The sum of each tile, or the counts' limit if that is less. A block owns a tile at a time.
// `check` is told of a negative count.
template <class Counts>
DEVICE void sum_counts(i64* sums, Counts counts, Check check) {
  const auto add = [&](u64 a, u64 b) { return min(a + b, u64(counts.limit)); };
  for (i64 tile = blockIdx.x; tile < counts.tiles(); tile += gridDim.x) {
    u64 sum = 0;
    typename Counts::Element least = 0;
#pragma unroll
    for (int i = 0; i < Counts::kCounts; ++i) {
      const i64 position = tile * Counts::kTile + i * kBlock + threadIdx.x;
      sum = add(sum, counts(position));
      least = min(least, counts.given(position));
    }
    if (is_negative(least)) check.fail(least);
    sum = block_reduce(sum, add);
    if (threadIdx.x == 0) sums[tile] = sum;
  }
}

// A bounded run of the rows of one tile: those from `first` to `end`, counted from `origin`.
struct RowRun {
  i64 tile;
  i64 origin;
  i64 tile_start;  // also counted from `origin`
  int first, end;
};

// Divides the result into runs. The merge path has a step for each tile and for each 1 << shift
// rows, and a step is a run, which may be empty. So a huge count is many steps, and a tile of zeros
// is one. One more tile, after the last, has the rows that are padding.
struct RowRuns {
  const i64* starts;  // of each tile, and then the sum of all counts
  i64 tiles, size;
  int shift;

  DEVICE i64 start(i64 tile) const { return tile <= tiles ? min(starts[tile], size) : size; }
  DEVICE i64 operator()(i64 tile) const { return start(tile) >> shift; }  // the path's offsets
  DEVICE i64 count() const { return tiles + 1 + (size >> shift); }

  // Its origin is a multiple of kAlign, which must divide 1 << shift. The whole warp calls.
  template <int kAlign, class I>
  DEVICE RowRun at(I step) const {
    const Segments<I, 1, 1, 0, 1, RowRuns, NoStarts> path = {*this, I(tiles + 1)};
    const I tile = path.find(step);
    const i64 origin = (start(tile) & -kAlign) + ((step - path.path_position(tile)) << shift);
    const i64 tile_start = start(tile) - origin;
    return {tile, origin, tile_start, int(max(tile_start, i64(0))),
            int(min(start(tile + 1) - origin, i64(1) << shift))};
  }
};

// For each row of a run, an `Entry` that stands for the count it belongs to, in shared memory. A
// bitmap marks the rows where a count begins, so a row's rank in the bitmap is its entry's number.
//
//   kWords  of the bitmap, for each thread
template <class Entry, int kCounts, int kWords>
struct Owners {
  struct alignas(8) Word {
    u32 heads;
    int before;  // heads in earlier words
  };
  Word words[kBlock * kWords];
  Entry entries[kBlock * kCounts + kPackBytes / sizeof(Entry)];  // the first is 0, for no count

  // From each thread's counts and their entries. Also a barrier for the block.
  DEVICE void assign(const RowRun& run, const Pack<i64, kCounts>& counts,
                     const Pack<Entry, kCounts>& own_entries) {
    i64 sum = 0;
#pragma unroll
    for (int i = 0; i < kCounts; ++i) sum += counts[i];
    i64 row = run.tile_start + block_prefix_sum(sum).before;  // now the old contents are free
#pragma unroll
    for (int i = 0; i < kWords; ++i) words[i * kBlock + threadIdx.x].heads = 0;
    if (threadIdx.x == 0) entries[0] = 0;

    int starts[kCounts + 1], present = 0;
#pragma unroll
    for (int i = 0; i <= kCounts; ++i) {
      starts[i] = int(min(max(row, i64(0)), i64(run.end)));
      if (i < kCounts) row += counts[i];
      if (i > 0) present += starts[i - 1] < starts[i];
    }
    int number = block_prefix_sum(present).before;
#pragma unroll
    for (int i = 0; i < kCounts; ++i) {
      if (starts[i] == starts[i + 1]) continue;
      entries[++number] = own_entries[i];
      atomicOr(&words[u32(starts[i]) / 32].heads, 1u << u32(starts[i]) % 32);
    }
    __syncthreads();

    Word* const own = words + threadIdx.x * kWords;
    int heads = 0;
#pragma unroll
    for (int i = 0; i < kWords; ++i) heads += count_bits(own[i].heads);
    int before = block_prefix_sum(heads).before;
#pragma unroll
    for (int i = 0; i < kWords; ++i) own[i].before = before, before += count_bits(own[i].heads);
    __syncthreads();
  }

  // The entries of N rows. N divides `row`, and 32.
  template <int N>
  DEVICE Pack<Entry, N> from(u32 row) const {
    const Word word = words[row / 32];
    const Entry* entry = entries + word.before + count_bits(word.heads << (~row & 31));
    const u32 heads = word.heads >> row % 32;
    Pack<Entry, N> pack;
#pragma unroll
    for (int i = 0; i < N; ++i) pack[i] = *(entry += i > 0 && heads >> i & 1);
    return pack;
  }

  DEVICE Entry operator[](u32 row) const { return from<1>(row)[0]; }
};

// The second pass, where a row is one word of type T. A block owns a run. Its entries are the words
// themselves, and a thread writes whole packs of them.
//
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
template <class T, int kWords, int kSharedBytes, class Counts, class I, int kRank>
DEVICE void repeat_elements(T* dense, const T* array, Counts counts, RowRuns runs,
                            OffsetCalculator<I, kRank> offset_of) {
  constexpr int kCounts = Counts::kCounts, N = kPackBytes / sizeof(T);
  auto& owners = *dynamic_shared<Owners<T, kCounts, kWords>>();
  static_assert(sizeof(owners) == kSharedBytes);
  for (i64 step = blockIdx.x; step < runs.count(); step += gridDim.x) {
    const RowRun run = runs.at<32>(I(step));
    if (run.end <= run.first) continue;
    const auto own = counts.of_thread(run.tile);
    Pack<T, kCounts> elements;
#pragma unroll
    for (int i = 0; i < kCounts; ++i) {
      elements[i] = own[i] ? array[offset_of(I(counts.first_of(run.tile)) + i)] : 0;
    }
    owners.assign(run, own, elements);

    T* const to = dense + run.origin;
#pragma unroll 2
    for (int row = threadIdx.x * N; row < run.end; row += kBlock * N) {
      const Pack<T, N> pack = owners.template from<N>(row);
      if (row >= run.first && row + N <= run.end) {
        store<kOnce>(to + row, pack);
        continue;
      }
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (row + i >= run.first && row + i < run.end) to[row + i] = pack[i];
      }
    }
  }
}

// A locator that can make every position invalid, so that a gather writes its fill.
template <class Locator>
struct PaddingLocator {
  Locator locator;
  bool is_padding;

  template <class I, int N, class... Arguments>
  DEVICE void locate(Place<I> (&places)[N], Arguments... arguments) const {
    locator.locate(places, arguments...);
#pragma unroll
    for (int i = 0; i < N; ++i) places[i].valid &= !is_padding;
  }
};

// The second pass, for any rows, in words of type T. A block owns a run, or one of its `splits`.
// Its entries are positions in the tile, and it gathers through them.
//
//   kItems  words in flight in a thread
template <class T, int kWords, int kSharedBytes, int kItems, class Counts, class I, class... Parts>
DEVICE void repeat_rows(T* dense, const T* array, Counts counts, RowRuns runs,
                        Masked<I, Parts...> masked) {
  using List = Owners<u16, Counts::kCounts, kWords>;
  static_assert(sizeof(List) == kSharedBytes);
  List& owners = *dynamic_shared<List>();
  for (i64 task = blockIdx.x; task < runs.count() * masked.splits; task += gridDim.x) {
    const I step = I(task) / masked.splits, split = I(task) - step * masked.splits;
    const RowRun run = runs.at<1>(step);
    if (run.end <= 0) continue;
    Pack<u16, Counts::kCounts> positions;
#pragma unroll
    for (int i = 0; i < Counts::kCounts; ++i) positions[i] = counts.first_of(0) + i;
    owners.assign(run, counts.of_thread(run.tile), positions);

    const PaddingLocator<TileLocator<const List&, I, Parts...>> locator = {
        {masked, owners, run.end, I(run.tile * Counts::kTile), I(run.origin)},
        run.tile == runs.tiles};
    const I end = masked.outer.count() * run.end * masked.inner.count();
    // The first batch is cut short, so that the others start where a warp's stores are aligned.
    constexpr i64 kStep = kBlock * kItems;
    const int skew = u32(run.origin * masked.inner.count()) % kWarp;
    for (i64 first = split * kStep - skew; first < end; first += masked.splits * kStep) {
      gather_some<kItems>(dense, Memory<T>{array}, locator, T{}, I(max(first, i64(0))),
                          I(min(first + kStep, i64(end))));
    }
  }
}

}  // namespace cupyops
