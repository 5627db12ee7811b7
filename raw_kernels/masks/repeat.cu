// Run-length decoding, balanced by merge-path (Merrill and Garland): each slice of an array along
// one axis is written as many times as its count says. The copies are the result's *rows*.
//
// A block owns a tile of the counts, and a thread kCounts consecutive ones. A first pass sums each
// tile and scan.cu adds up the sums, so no prefix sum of the counts is ever in global memory.
#include "common/reduce.cuh"
#include "indexing/move.cuh"
#include "masks/tile_locator.cuh"
#include "segments/merge_path.cuh"

namespace cupyops {

// Counts of any integer type, as values in [0, limit].
template <int kCounts_, class Source>
struct Counts {
  static constexpr int kCounts = kCounts_;
  static constexpr int kTile = kBlock * kCounts;
  Source source;
  i64 step, size, limit;
  i64 if_negative;

  DEVICE i64 tiles() const { return ceil_div(size, i64(kTile)); }

  // Past the end it is 0.
  DEVICE i64 operator()(i64 i) const {
    const auto count = source.read(min(i, size - 1) * step)[0];
    const bool is_negative = kIsSigned<typename Source::Element> && i64(count) < 0;
    return i >= size ? 0 : is_negative ? if_negative : i64(min(u64(count), u64(limit)));
  }
};

// The sum of each tile, or the counts' limit if that is less. A block owns a tile at a time.
template <class Counts>
DEVICE void sum_counts(i64* sums, Counts counts) {
  const auto add = [&](u64 a, u64 b) { return min(a + b, u64(counts.limit)); };
  for (i64 tile = blockIdx.x; tile < counts.tiles(); tile += gridDim.x) {
    u64 sum = 0;
#pragma unroll
    for (int i = 0; i < Counts::kCounts; ++i) {
      sum = add(sum, counts(tile * Counts::kTile + i * kBlock + threadIdx.x));
    }
    sum = block_reduce(sum, add);
    if (threadIdx.x == 0) sums[tile] = sum;
  }
}

// The rows of the result, by tile. One more tile, after the last, has the rows that are padding.
struct TileRows {
  const i64* starts;  // of each tile, and then the sum of all counts
  i64 tiles, size;
  int shift;  // a piece has at most 1 << shift rows

  DEVICE i64 start(i64 tile) const { return tile <= tiles ? min(starts[tile], size) : size; }

  // As offsets for the merge path, which then has a step for each tile and each full piece.
  DEVICE i64 operator()(i64 tile) const { return start(tile) >> shift; }
};

// Which count of a tile each row of a piece belongs to, in shared memory. A bitmap marks the rows
// where a count begins, so a row's rank in the bitmap is its count's place in `positions`.
template <int kCounts, int kWords>
struct Owners {
  struct alignas(8) Word {
    u32 heads;
    int before;  // heads in earlier words
  };
  Word words[kBlock * kWords];
  u16 positions[kBlock * kCounts];  // in the tile, of the counts that have rows in the piece

  // For the `rows` that follow the first `skipped` of the tile. Also a barrier for the block.
  DEVICE void assign(const i64 (&counts)[kCounts], i64 skipped, int rows) {
    i64 sum = 0;
#pragma unroll
    for (int i = 0; i < kCounts; ++i) sum += counts[i];
    i64 row = block_prefix_sum(sum).before - skipped;  // after which the old contents are free
#pragma unroll
    for (int i = 0; i < kWords; ++i) words[i * kBlock + threadIdx.x].heads = 0;

    int starts[kCounts + 1], present = 0;
#pragma unroll
    for (int i = 0; i <= kCounts; ++i) {
      starts[i] = int(min(max(row, i64(0)), i64(rows)));
      if (i < kCounts) row += counts[i];
      if (i > 0) present += starts[i - 1] < starts[i];
    }
    int place = block_prefix_sum(present).before;
#pragma unroll
    for (int i = 0; i < kCounts; ++i) {
      if (starts[i] == starts[i + 1]) continue;
      positions[place++] = threadIdx.x * kCounts + i;
      if (starts[i]) atomicOr(&words[u32(starts[i]) / 32].heads, 1u << starts[i] % 32);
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

  DEVICE int operator[](u32 row) const {
    const Word word = words[row / 32];
    return positions[word.before + count_bits(word.heads << (~row & 31))];
  }
};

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

// The second pass, in words of type T. A step of the merge path is a *piece*: a bounded number of
// one tile's rows. So a huge count is many pieces, and a tile of zeros is one. A block owns a
// piece, or one of its `splits`. It finds the rows' owners, and gathers through them.
//
//   kItems        words in flight in a thread
//   kWords        of the bitmap, for each thread
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
template <class T, int kItems, int kWords, int kSharedBytes, class Counts, class I, class... Parts>
DEVICE void repeat_rows(T* dense, const T* array, Counts counts, Masked<I, Parts...> masked,
                        i64 size, int shift) {
  using List = Owners<Counts::kCounts, kWords>;
  static_assert(sizeof(List) == kSharedBytes);
  List& owners = *dynamic_shared<List>();
  const TileRows rows = {masked.ranks, counts.tiles(), size, shift};
  const Segments<I, 1, 1, 0, 1, TileRows, NoStarts> path = {rows, I(rows.tiles + 1)};
  const i64 tasks = path.path_position(path.count) * masked.splits;
  for (i64 task = blockIdx.x; task < tasks; task += gridDim.x) {
    const I piece = I(task) / masked.splits, split = I(task) - piece * masked.splits;
    const I tile = path.find(piece);
    const i64 skipped = (piece - path.path_position(tile)) << shift;
    const i64 first_row = rows.start(tile) + skipped;
    const I listed = I(min(rows.start(tile + 1) - first_row, i64(1) << shift));
    if (listed <= 0) continue;

    i64 own[Counts::kCounts];
#pragma unroll
    for (int i = 0; i < Counts::kCounts; ++i) {
      own[i] = counts(i64(tile) * Counts::kTile + threadIdx.x * Counts::kCounts + i);
    }
    owners.assign(own, skipped, int(listed));

    const PaddingLocator<TileLocator<const List&, I, Parts...>> locator = {
        {masked, owners, listed, tile * Counts::kTile, I(first_row)}, tile == rows.tiles};
    const I end = masked.outer.count() * listed * masked.inner.count();
    // The first batch is cut short, so that the others start where a warp's stores are aligned.
    constexpr i64 kStep = kBlock * kItems;
    const int skew = u32(first_row * masked.inner.count()) % kWarp;
    for (i64 first = split * kStep - skew; first < end; first += masked.splits * kStep) {
      gather_some<kItems>(dense, Memory<T>{array}, locator, T{}, I(max(first, i64(0))),
                          I(min(first + kStep, i64(end))));
    }
  }
}

}  // namespace cupyops
