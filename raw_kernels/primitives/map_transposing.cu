// Writes an expression to an array, where some leaves lie across the result's rows.
//
// The nest's last loop runs along the result's rows, and the one before it along the rows of those
// leaves. A block owns a tile of the two. It copies each such leaf's part to shared memory in the
// leaf's order, and then evaluates the tile in the result's order, so both sides move whole lines.
//
// A tile has any height and width. Along a narrow loop it takes the whole extent, and if the rows
// of an array then follow each other without gaps, its packs run on from one row into the next.
//
//   kPack   elements in a pack of the result
//   kWraps  whether those packs run on into the next row
//   kItems  packs that a thread has in flight
//   kDepth  elements in a *cell*, which stay together as a pixel's channels do; mostly 1. A staged
//           leaf's strides count elements down a column and cells along a row, and any other
//           array's the reverse
#include "common/platform.cuh"
#include "primitives/functors.cuh"

namespace cupyops {

// The elements in one of its columns, and in one of its rows.
struct TileShape {
  FastDivmod<int> height, width;
};

template <int kDepth, class I, int kRank>
struct Tile {
  TileShape shape;
  Point<I, kRank> corner;  // in cells, as are the next two
  int rows, columns;       // that lie inside the result

  DEVICE int size() const { return shape.height.value / kDepth * shape.width.value; }

  // Of an element of one line of cells, which runs along the loop kAlong.
  template <int kAlong>
  DEVICE Point<I, kRank> point(int line, int element) const {
    Point<I, kRank> point = corner;
    point.at[kAlong == kRank - 1 ? kRank - 2 : kRank - 1] += line;
    point.at[kAlong] = point.at[kAlong] * kDepth + element;
    return point;
  }
};

// Where the elements of one of the result's packs lie in a staged tile, which is stored by columns.
template <bool kWraps, int kDepth>
struct StagedPack {
  TileShape shape;
  int row, first;

  DEVICE int position(int i) const {
    const int down = kWraps ? shape.width.quotient(first + i) : 0;
    const u32 element = first + i - down * shape.width.value;
    return element / kDepth * shape.height.value + (row + down) * kDepth + element % kDepth;
  }
};

template <class Staged, class I, int kRank>
struct TilePoint : Point<I, kRank> {
  Staged staged;
};

// A leaf that is read through shared memory, which it enters in packs of kLoad elements.
template <class T, int kLoad, class I, int kRank>
struct StagedLeaf {
  using Element = T;
  const T* data;
  Strides<I, kRank> strides;
  int shared_offset;  // in bytes

  template <int kItems, int kDepth>
  DEVICE void stage(const Tile<kDepth, I, kRank>& tile) const {
    using Word = Bits<kLoad == 1 ? sizeof(T) : kPadding>;
#pragma unroll 1
    for (int first = threadIdx.x * kLoad; first < tile.size(); first += kBlock * kItems * kLoad) {
      Packed<T, kLoad> packs[kItems];
      bool is_inside[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const int position = first + i * kBlock * kLoad;
        const int column = tile.shape.height.quotient(position);
        const int element = position - column * tile.shape.height.value;
        is_inside[i] = column < tile.columns && element < tile.rows * kDepth;
        if (!is_inside[i]) continue;
        const I offset = strides.offset(tile.template point<kRank - 2>(column, element));
        packs[i] = Memory<T>{data}.template packed<kLoad>(offset);
      }
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (!is_inside[i]) continue;
        const auto words = unpack<Word>(packs[i]);
        Word* to = reinterpret_cast<Word*>(slot(first + i * kBlock * kLoad));
#pragma unroll
        for (int j = 0; j < int(sizeof(words) / sizeof(Word)); ++j) to[j] = words[j];
      }
    }
  }

  // Shared memory is near, so an element is read only when it is used.
  template <int, int, class Staged>
  DEVICE Staged load(const TilePoint<Staged, I, kRank>& at) const {
    return at.staged;
  }

  template <class Staged>
  DEVICE T element(const Staged& pack, int i) const {
    return bit_cast<T>(*reinterpret_cast<const Bits<sizeof(T)>*>(slot(pack.position(i))));
  }

 private:
  static constexpr auto kPadding = sizeof(T) < 4 ? 4 : sizeof(T);

  // Padding after every 128 bytes, and again after every 4096, spreads any even stride over banks.
  DEVICE u8* slot(int position) const {
    const u32 byte = position * u32(sizeof(T));
    return dynamic_shared<u8>() + shared_offset + byte + u32(kPadding) * (byte / 128 + byte / 4096);
  }
};

template <int kItems, class Tile>
DEVICE void stage_leaves(NoLeaves, const Tile&) {}

template <int kItems, class First, class Rest, class Tile>
DEVICE void stage_leaves(const Leaves<First, Rest>& leaves, const Tile& tile) {
  stage_leaves<kItems>(leaves.rest, tile);
}

template <int kItems, class T, int kLoad, class I, int kRank, class Rest, class Tile>
DEVICE void stage_leaves(const Leaves<StagedLeaf<T, kLoad, I, kRank>, Rest>& leaves,
                         const Tile& tile) {
  leaves.first.template stage<kLoad == 1 && sizeof(T) < 8 ? 4 * kItems : kItems>(tile);
  stage_leaves<kItems>(leaves.rest, tile);
}

// The last two extents of `grid` count tiles, over `rows` by `columns` cells.
template <int kPack, bool kWraps, int kItems, int kDepth, class Result, class Source, class I,
          int kRank>
DEVICE void map_transposing(Result result, Source source, Shape<I, kRank> grid, i64 tiles,
                            TileShape shape, NonDeduced<I> rows, NonDeduced<I> columns) {
  constexpr int kAxis = kRank - 1;
#pragma unroll 1
  for (i64 task = blockIdx.x; task < tiles; task += gridDim.x) {
    Tile<kDepth, I, kRank> tile = {shape, grid.unravel(I(task))};
    const int height = shape.height.value / kDepth, width = shape.width.value / kDepth;
    tile.corner.at[kAxis - 1] *= height;
    tile.corner.at[kAxis] *= width;
    tile.rows = min<I>(rows - tile.corner.at[kAxis - 1], height);
    tile.columns = min<I>(columns - tile.corner.at[kAxis], width);

    if (task != blockIdx.x) __syncthreads();  // the tile before may still be read
    stage_leaves<kItems>(source.leaves, tile);
    __syncthreads();

#pragma unroll 1
    for (int first = threadIdx.x * kPack; first < tile.size(); first += kBlock * kItems * kPack) {
      TilePoint<StagedPack<kWraps, kDepth>, I, kRank> points[kItems];
      decltype(source.template load<kPack, kAxis>(points[0])) loaded[kItems];
      bool is_inside[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const int position = first + i * kBlock * kPack;
        const int row = shape.width.quotient(position);
        const int element = position - row * shape.width.value;
        points[i] = {tile.template point<kAxis>(row, element), {shape, row, element}};
        is_inside[i] = row < tile.rows && element < tile.columns * kDepth;
        if (is_inside[i]) loaded[i] = source.template load<kPack, kAxis>(points[i]);
      }
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (!is_inside[i]) continue;
        result.template write<kAxis>(points[i], source.template evaluate<kPack>(loaded[i]));
      }
    }
  }
}

}  // namespace cupyops
