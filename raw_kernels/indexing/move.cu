// Gathers, plain scatters and copies: data moves, and nothing is combined.
//
// A position is one pack of elements. The planner makes T an opaque word as wide as alignment
// allows whenever no cast is needed, so the same code serves every dtype and keeps NaN payloads.
//
//   T        the word that a gather moves at each position
//   R        a put's writer: `Assign` or a `Reduction`
//   N        elements in one store
//   kItems   loads or stores in flight in a thread
//   Source   how a put's values are read (pack.cuh)
//   Locator  maps positions to offsets (locate.cuh)
#include "common/atomics.cuh"
#include "indexing/move.cuh"

namespace cupyops {

// A direct gather. A block owns a tile of kBlock * kItems consecutive positions, and a thread
// kItems of them, kBlock apart. Positions whose index is skipped get `fill`.
template <class T, int kItems, class Locator>
DEVICE void gather(T* dense, const T* array, Locator locator, Pack<u64, 2> fill) {
  gather_tiles<kItems>(dense, array, locator, fill_word<T>(fill));
}

// A gather with vectorised stores, for rows whose width or alignment keeps loads narrow. A block
// owns a tile of kBlock * kItems * N positions, and a thread kItems runs of N consecutive ones,
// each written by one store. No row is shorter than N, so a run comes from at most two rows, and
// only its first and last positions need looking up.
template <class T, int N, int kItems, class Locator>
DEVICE void gather_unaligned(T* dense, const T* array, Locator locator, Pack<u64, 2> fill) {
  using I = typename Locator::Offset;
  constexpr int kInner = Locator::kLoops - 1;
  constexpr i64 kTile = kBlock * kItems * N;
  static_assert(kInner > 0, "the outermost extent cannot be divided by");
  const FastDivmod<I> width = locator.shape.extent[kInner];
  const I step = locator.array.step[kInner], count = locator.count;
  for (i64 tile = blockIdx.x * kTile; tile < count; tile += gridDim.x * kTile) {
    const I first = I(tile) + I(threadIdx.x) * N;
    Place<I> heads[kItems], tails[kItems];
    locator.locate(heads, first, I(kBlock * N), count,
                   [&] { locator.locate(tails, first + N - 1, I(kBlock * N), count, [] {}); });
    Pack<T, N> runs[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const I in_first_row = width.value - width.remainder(first + i * kBlock * N);
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const bool from_first_row = j < in_first_row;
        const I offset =
            (from_first_row ? heads[i].array : tails[i].array - (N - 1) * step) + j * step;
        runs[i][j] =
            (from_first_row ? heads[i].valid : tails[i].valid) ? array[offset] : fill_word<T>(fill);
      }
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const I position = first + i * kBlock * N;
      if (position + N <= count) {
        store<kOnce>(dense + position, runs[i]);
        continue;
      }
#pragma unroll
      for (int j = 0; j < N; ++j) {
        if (position + j < count) dense[position + j] = runs[i][j];
      }
    }
  }
}

// A direct scatter, with work divided as in `gather`. With no index arrays it is a strided copy,
// cast or fill.
template <class R, int N, int kItems, class Source, class Locator>
DEVICE void put(typename R::Element* array, Source dense, Locator locator) {
  using I = typename Locator::Offset;
  constexpr i64 kTile = kBlock * kItems;
  for (i64 first = blockIdx.x * kTile; first < locator.count; first += gridDim.x * kTile) {
    put_some<R, N, kItems>(array, dense, locator, I(first), locator.count);
  }
}

// ---- Staged forms, for random indices within one contiguous row of the array. ----
//
// A block owns a row and keeps it in shared memory, so global memory sees only whole, ordered
// accesses. The locator's array offsets count from the start of the row.

template <class I, int kRank>
struct Rows {
  I count;
  OffsetCalculator<I, kRank> start;  // of each row in the array
  int width;                         // elements in a row
  I positions;                       // of the nest that fall in each row
};

// The place in shared memory that is aligned as `row` is.
template <class T>
DEVICE T* stage_for(const T* row) {
  return dynamic_shared<T>() + u64(row) % kPackBytes / sizeof(T);
}

// The block copies `count` elements between addresses of the same alignment.
template <class T>
DEVICE void copy_row(T* to, const T* from, int count) {
  constexpr int N = kPackBytes / sizeof(T), kItems = 4;
  const int head = min(count, int(-u64(from) % kPackBytes / sizeof(T)));
  const int tail = head + (count - head) / N * N;
  for (int first = head + threadIdx.x * N; first < tail; first += kItems * kBlock * N) {
    Pack<T, N> packs[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      packs[i] = load<N>(from + min(first + i * kBlock * N, tail - N));
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (first + i * kBlock * N < tail) store(to + first + i * kBlock * N, packs[i]);
    }
  }
  if (threadIdx.x < head) to[threadIdx.x] = from[threadIdx.x];
  if (tail + threadIdx.x < count) to[tail + threadIdx.x] = from[tail + threadIdx.x];
}

// A gather from shared memory. A block loads one row, then gathers that row's positions a tile at a
// time. A thread owns kItems positions of each tile.
template <class T, int kItems, class Locator, class I, int kRank>
DEVICE void gather_staged(T* dense, const T* array, Locator locator, Pack<u64, 2> fill,
                          Rows<I, kRank> rows) {
  for (i64 row = blockIdx.x; row < rows.count; row += gridDim.x) {
    const T* source = array + rows.start(I(row));
    T* stage = stage_for(source);
    copy_row(stage, source, rows.width);
    __syncthreads();
    const I end = I(row + 1) * rows.positions;
    for (I first = end - rows.positions; first < end; first += kBlock * kItems) {
      gather_some<kItems>(dense, Memory<T>{stage}, locator, fill_word<T>(fill), first, end);
    }
    __syncthreads();
  }
}

// `Assign` for a staged row. Duplicate indices would be a data race there without atomics.
template <class T>
struct Exchange {
  using Element = T;

  template <class V>
  static DEVICE void write(T* to, Pack<V, 1> values) {
    using Word = Bits<sizeof(T)>;
    const T value = convert<T>(values[0]);
    if constexpr (sizeof(T) >= 4) atomicExch(reinterpret_cast<Word*>(to), bit_cast<Word>(value));
    else atomic_change<4>(to, [=](T) { return value; });
  }
};

// A scatter into shared memory. A block loads one row, assigns that row's positions a tile at a
// time, and stores the row back. A thread owns kItems positions of each tile.
template <class R, int N, int kItems, class Source, class Locator, class I, int kRank>
DEVICE void put_staged(typename R::Element* array, Source dense, Locator locator,
                       Rows<I, kRank> rows) {
  for (i64 row = blockIdx.x; row < rows.count; row += gridDim.x) {
    auto* target = array + rows.start(I(row));
    auto* stage = stage_for(target);
    copy_row(stage, target, rows.width);
    __syncthreads();
    const I end = I(row + 1) * rows.positions;
    for (I first = end - rows.positions; first < end; first += kBlock * kItems) {
      put_some<Exchange<typename R::Element>, N, kItems>(stage, dense, locator, first, end);
    }
    __syncthreads();
    copy_row(target, stage, rows.width);
    __syncthreads();
  }
}

}  // namespace cupyops
