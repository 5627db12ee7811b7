// Gathers and plain scatters: data moves, and nothing is combined.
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
#include "primitives/move.cuh"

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
// only its first and last positions need looking up. Positions whose index is skipped get `fill` if
// kFills, and else keep what they hold.
template <class T, int N, int kItems, bool kFills, class Locator>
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
      if (kFills ? position + N <= count : heads[i].valid && tails[i].valid) {
        store<kOnce>(dense + position, runs[i]);
        continue;
      }
      const I in_first_row = width.value - width.remainder(position);
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const bool valid = j < in_first_row ? heads[i].valid : tails[i].valid;
        if (kFills ? position + j < count : valid) dense[position + j] = runs[i][j];
      }
    }
  }
}

// A source whose every element is its own offset.
template <class I>
struct OwnOffsets {
  using Element = I;

  template <int N>
  DEVICE Pack<I, N> read(I offset) const {
    return splat<N>(offset);
  }
};

// A direct scatter, with work divided as in `gather`.
template <class R, int N, int kItems, class Source, class Locator>
DEVICE void put(typename R::Element* array, Source dense, Locator locator) {
  put_tiles<R, N, kItems>(array, dense, locator);
}

// The same, unless scatter_binned.cu has `done` the work.
template <class R, int N, int kItems, class Source, class Locator>
DEVICE void put_unbinned(typename R::Element* array, Source dense, Locator locator,
                         const bool* done) {
  if (!*done) put_tiles<R, N, kItems>(array, dense, locator);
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

// The bits of a staged element that nothing has been assigned to. Any would be correct.
template <class T>
DEVICE T unassigned() {
  return fill_word<T>(splat<2>(0xFEDCFD9BFECAFDA7ull));
}

// Assigns to a staged row. Duplicate indices would be a data race there without atomics.
template <class T>
DEVICE void assign_staged(T* to, T value) {
  using Word = Bits<sizeof(T)>;
  if constexpr (sizeof(T) >= 4) atomicExch(reinterpret_cast<Word*>(to), bit_cast<Word>(value));
  else atomic_change<4>(to, [=](T) { return value; });
}

// The block copies the assigned elements of a staged row to the array. Only packs with others among
// them are read first, so a permutation reads nothing.
template <class T>
DEVICE void merge_row(T* row, const T* stage, int count) {
  constexpr int N = kPackBytes / sizeof(T), kItems = 4;
  const auto is_assigned = [](T item) { return !same_bits(item, unassigned<T>()); };
  const int head = min(count, elements_to_boundary<N>(row));
  const int tail = head + (count - head) / N * N;
  for (int first = head + threadIdx.x * N; first < tail; first += kItems * kBlock * N) {
    Packed<T, N> before[kItems] = {};
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const int at = first + i * kBlock * N;
      if (at >= tail) break;
      const auto staged = load<N>(stage + at);
      bool is_whole = true;
#pragma unroll
      for (int j = 0; j < N; ++j) is_whole &= is_assigned(staged[j]);
      if (!is_whole) before[i] = Memory<T>{row}.template packed<N>(at);
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const int at = first + i * kBlock * N;
      if (at >= tail) break;
      auto merged = load<N>(stage + at);
#pragma unroll
      for (int j = 0; j < N; ++j) {
        if (!is_assigned(merged[j])) merged[j] = unpack<T>(before[i])[j];
      }
      store(row + at, merged);
    }
  }
  const int loose = threadIdx.x < head ? threadIdx.x : tail + threadIdx.x - head;
  if (loose < count && is_assigned(stage[loose])) row[loose] = stage[loose];
}

// A scatter into shared memory. A block clears a staged row, assigns that row's positions a tile at
// a time, and merges it into the array. A thread owns kItems positions of each tile.
template <class R, int N, int kItems, class Source, class Locator, class I, int kRank>
DEVICE void put_staged(typename R::Element* array, Source dense, Locator locator,
                       Rows<I, kRank> rows) {
  using T = typename R::Element;
  constexpr int kPack = kPackBytes / sizeof(T);
  for (i64 row = blockIdx.x; row < rows.count; row += gridDim.x) {
    T* target = array + rows.start(I(row));
    T* stage = stage_for(target);
    for (T* at = dynamic_shared<T>() + threadIdx.x * kPack; at < stage + rows.width;
         at += kBlock * kPack) {
      store(at, splat<kPack>(unassigned<T>()));
    }
    __syncthreads();
    const I end = I(row + 1) * rows.positions;
    for (I first = end - rows.positions; first < end; first += kBlock * kItems) {
      for_each_value<N, kItems>(dense, locator, first, end, [&](I offset, auto values) {
        const T value = convert<T>(values[0]);
        if (same_bits(value, unassigned<T>())) target[offset] = value;
        else assign_staged(stage + offset, value);
      });
    }
    __syncthreads();
    merge_row(target, stage, rows.width);
    __syncthreads();
  }
}

}  // namespace cupyops
