// Joins any number of arrays. The result is seen as rows, each of which holds a row of every piece.
//
// A block owns kBlock * kItems consecutive words of the result, and a thread every kBlock-th of
// them. It finds the piece of each in a table, so no kernel depends on how many there are.
#include "common/offsets.cuh"
#include "common/pack.cuh"
#include "common/platform.cuh"

namespace cupyops {

struct alignas(16) JoinedPiece {
  i64 start;  // its first byte in a row of the result
  const u8* data;
  i64 row_stride;  // in bytes
  i64 step;        // along a row, in elements
};

// A table that came as a kernel argument. Such memory serves a warp one address at a time, so the
// block first copies it.
template <int N>
struct PiecesByValue {
  JoinedPiece piece[N];
};

template <int N>
DEVICE const JoinedPiece* searchable(const PiecesByValue<N>& table, int count) {
  JoinedPiece* copy = dynamic_shared<JoinedPiece>();
#pragma unroll 1
  for (int i = threadIdx.x; i < count; i += kBlock) copy[i] = table.piece[i];
  __syncthreads();
  return copy;
}

DEVICE const JoinedPiece* searchable(Memory<JoinedPiece> table, int) { return table.data; }

template <class Word, int kItems, class Table, class I>
DEVICE void join(Word* result, const Table& table, int count, FastDivmod<I> row_words,
                 NonDeduced<I> words) {
  constexpr int kTile = kBlock * kItems;
  const JoinedPiece* pieces = searchable(table, count);
#pragma unroll 1
  for (i64 tile = i64(blockIdx.x) * kTile; tile < words; tile += i64(gridDim.x) * kTile) {
    const I first = I(tile) + I(threadIdx.x), left = words - first;
    I rows[kItems], bytes[kItems];
    int found[kItems] = {};
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const I word = min<I>(first + i * kBlock, words - 1);
      rows[i] = row_words.quotient(word);
      bytes[i] = (word - rows[i] * row_words.value) * I(sizeof(Word));
    }
#pragma unroll 1
    for (int candidates = count; candidates > 1; candidates -= candidates / 2) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const int middle = found[i] + candidates / 2;
        if (I(pieces[middle].start) <= bytes[i]) found[i] = middle;
      }
    }
    Word loaded[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const JoinedPiece& piece = pieces[found[i]];
      const I byte = bytes[i] - I(piece.start);
      const u8* address = piece.data + rows[i] * piece.row_stride + byte * piece.step;
      loaded[i] = load_word<kKeep>(reinterpret_cast<const Word*>(address));
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i * kBlock < left) store_word<kKeep>(result + first + i * kBlock, loaded[i]);
    }
  }
}

// The join of kCount pieces that are each one aligned, contiguous column, such as an image's
// channels. A thread loads a pack of every piece, and stores as many packs of the result.
template <class Word, int kCount, class Table>
DEVICE void interleave(Word* result, const Table& table, i64 rows) {
  constexpr int kPack = kPackBytes / sizeof(Word);
  const auto column = [&](int i) { return reinterpret_cast<const Word*>(table.piece[i].data); };
  for (const i64 number : grid_stride(rows / kPack)) {
    Pack<Word, kPack> loaded[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) loaded[i] = load<kPack>(column(i) + number * kPack);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      Pack<Word, kPack> pack;
#pragma unroll
      for (int j = 0; j < kPack; ++j) {
        pack[j] = loaded[(i * kPack + j) % kCount][(i * kPack + j) / kCount];
      }
      store(result + (number * kCount + i) * kPack, pack);
    }
  }
  if (const i64 row = rows / kPack * kPack + threadIdx.x; blockIdx.x == 0 && row < rows) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) result[row * kCount + i] = column(i)[row];
  }
}

}  // namespace cupyops
