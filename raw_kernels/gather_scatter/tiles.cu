// A gather-scatter by tiles: a reduce-by-key within each tile of edges, and one atomic for each
// run.
//
// Edges are grouped by the low bits of their targets. Targets that share those may interleave,
// which only makes more runs. So any order of edges gives the right result, and partitioned or
// sorted edges need the fewest atomics.
#include "gather_scatter/edges.cuh"
#include "primitives/scatter_sinks.cuh"
#include "primitives/segmented_runs.cu"

namespace cupyops {

// The `Runs` and the `Rows` of runs.cu, over an `EdgeTile`. A skipped source gives zeros.
template <class Tile, class Source, class Edges>
struct TileRuns {
  using I = typename Edges::Offset;
  Source source;
  I size, step;  // of the table's first axis
  const Tile* tile;

  template <int N>
  DEVICE void advance(RunItem<I> (&items)[N], I first) const {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const I key = tile->rows[first + i].target;
      items[i] = {key, first + i, key != tile->rows[first + i + 1].target};
    }
  }

  DEVICE I find(I slot) const { return slot; }

  DEVICE bool offset(I slot, I& found) const {
    const I row = tile->rows[slot].source;
    return found = row * step, row < size;
  }

  template <class R, class V>
  DEVICE auto lift(I slot, V value, bool) const {
    if constexpr (Edges::kWeighted) return weighted<R>(value, tile->weights[slot]);
    else return R::lift(value);
  }
};

// The `Output` of segmented_rows.cuh, for a `Target` whose rows other blocks update too.
template <class Target, class I>
struct AtomicOutput {
  Target target;
  I keys, step;

  template <class Columns>
  struct Old {};

  template <class Columns>
  DEVICE Old<Columns> fetch(I, const typename Columns::LaneColumns&, bool = true) const {
    return {};
  }

  template <class A, class Columns>
  DEVICE void emit(I key, const RowFragment<A, Columns>& total, const Old<Columns>&,
                   const typename Columns::LaneColumns& mine, i64) const {
#pragma unroll
    for (int r = 0; r < Columns::kRepeat; ++r) {
      if (key < keys && mine.has(r))
        target(key * step + mine.out + r * Columns::kPackStride, total.pack[r]);
    }
  }
};

// A block owns one tile of edges in one column tile, and a lane group `group_range` consecutive
// edges of the grouped tile. A block-wide scan completes the runs that cross lane groups.
//
//   R                 the `Reduction`
//   kRows             rows in flight in a lane group
//   kItems, kBuckets  as in `EdgeTile`
//   kSharedBytes      the dynamic shared memory that the planner gives the kernel
template <class R, int kRows, int kItems, int kBuckets, int kSharedBytes, class Columns,
          class Edges, class Source, class Target, class I>
DEVICE void reduce_edge_tiles(Columns columns, Edges edges, AtomicOutput<Target, I> output,
                              Source table, NonDeduced<I> table_step, int group_range) {
  using Total = RowFragment<typename R::Accumulator, Columns>;
  using Tile = EdgeTile<Edges, kItems, kBuckets, kRows>;
  constexpr int kLanes = Columns::kLanes;
  struct Storage {
    Total heads[kBlock];
    Carry<Total> partial[(kWarps + 1) * kLanes];
    Tile tile;
  };
  static_assert(sizeof(Storage) <= kSharedBytes);
  Storage& shared = *dynamic_shared<Storage>();
  const TileRuns<Tile, Source, Edges> runs = {table, edges.sources.size, table_step, &shared.tile};
  const I tile_size = Columns::kLaneGroups * group_range, tiles = ceil_div(edges.count, tile_size);

  for (i64 task = blockIdx.x; task < i64(tiles) * columns.column_tiles(); task += gridDim.x) {
    const I column_tile = task / tiles, start = (task - i64(column_tile) * tiles) * tile_size;
    const I size = min(tile_size, edges.count - start);
    shared.tile.fill(edges, start, size, [](I target) { return u32(target) % Tile::kAllBuckets; });
    if (threadIdx.x < kLanes) shared.partial[threadIdx.x] = {Total::of(R::identity()), false};

    const auto mine = columns.mine(column_tile);
    const I first = threadIdx.x / kLanes * group_range, stop = min(first + group_range, size);
    Total& head = shared.heads[threadIdx.x];
    I key;
    const auto carry =
        reduce_group_range<R, kRows, Columns>(runs, runs, output, mine, first, stop, head, key);
    const auto before = scan_groups<R, kLanes>(carry, shared.partial);
    if (carry.has_run_end) output.emit(key, before.total.template then<R>(head), {}, mine, 1);
  }
}

}  // namespace cupyops
