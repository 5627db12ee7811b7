// Statistics by ids in any order, as a privatized histogram of reducer states.
//
// Updates of one cell serialise, so rows are merged on the way: neighbours with equal ids in a
// thread and then in a warp, a block's rows in shared memory, and the blocks in global memory.
// A warp looks once at the magnitudes in its part of a tile, and merges moderate values unchecked.
#include "primitives/fill.cu"
#include "primitives/scatter_updates.cuh"
#include "statistics/cells.cuh"
#include "statistics/results.cuh"

namespace cupyops {

// A block's cells in shared memory. Each of `entries` segments has 2^copy_bits of them, chosen by
// thread. A few *hot keys*, which a sample shows to be common, have kReplicas.
//
//   kCached   the segments outnumber the entries, which are a power of two. The first segment to
//             reach an entry keeps it; a common one is likely to be first.
//   kHotBits  there are up to 2^kHotBits hot keys
template <class Cells, class I, bool kCached, int kHotBits, int kReplicas>
struct BlockTable {
  using Tag = Bits<sizeof(I)>;
  static constexpr Tag kFree = Tag(kNoKey<I>);
  static constexpr int kHotKeys = 1 << kHotBits, kHotCells = kHotKeys * kReplicas;
  static constexpr u32 kGoldenRatio = 0x9e3779b1u;
  static constexpr bool kMisses = kCached;
  int entries, copy_bits;

  DEVICE int size() const { return kHotCells + (entries << copy_bits); }
  DEVICE int tag_count() const { return kHotKeys + kCached * entries; }
  DEVICE Tag* tags() const { return dynamic_shared<Tag>(); }  // the hot keys', then the entries'
  DEVICE Cells cells() const { return {reinterpret_cast<char*>(tags() + tag_count()), size()}; }
  static DEVICE int hot_entry(I key) { return u32(key) * kGoldenRatio >> (32 - kHotBits); }

  // The whole block calls this, each thread with one key of a sample.
  DEVICE void start(I sample) const {
    for (int i = threadIdx.x; i < size(); i += kBlock) cells().clear(i);
    for (int i = threadIdx.x; i < tag_count(); i += kBlock) tags()[i] = kFree;
    __syncthreads();
    if ((1 << copy_bits) >= kReplicas) return;
    int peers = 0;
#pragma unroll 8
    for (int lane = 0; lane < kWarp; ++lane) peers += shuffle(sample, lane) == sample;
    for (int least = 8; least > 1; least /= 2) {  // the most common claim their entries first
      if (peers >= least) atomicCAS(tags() + hot_entry(sample), kFree, Tag(sample));
      __syncthreads();
    }
  }

  // The cell for this thread's updates of a segment, or -1 if there is none.
  DEVICE int find(I key) const {
    const int copy = lane_id() + warp_id(), hot = hot_entry(key);
    if (tags()[hot] == Tag(key)) return hot * kReplicas + copy % kReplicas;
    int entry = int(key);
    if constexpr (kCached) {
      // Neighbouring keys get neighbouring entries, and each block has other collisions.
      const u32 high = u32(key) & ~(entries - 1), factor = kGoldenRatio * (2 * blockIdx.x + 1);
      entry = (u32(key) + __umulhi(high * factor, entries)) & (entries - 1);
      Tag tag = read_volatile(tags() + kHotKeys + entry);
      if (tag == kFree) tag = atomicCAS(tags() + kHotKeys + entry, kFree, Tag(key));
      if (tag != Tag(key) && tag != kFree) return -1;
    }
    return kHotCells + (entry << copy_bits) + ((threadIdx.x + warp_id()) & ((1 << copy_bits) - 1));
  }

  DEVICE I key_of(int cell) const {
    if (cell < kHotCells) return I(tags()[cell / kReplicas]);
    const int entry = (cell - kHotCells) >> copy_bits;
    return kCached ? I(tags()[kHotKeys + entry]) : I(entry);
  }
};

// The ids of `count` rows. Those outside [0, segments) are dropped.
template <class T, class I, int kRank>
struct Labels {
  Memory<T> source;
  OffsetCalculator<I, kRank> offset_of;
  I count, segments;

  DEVICE I key(T id) const { return u64(id) < u64(segments) ? I(id) : kNoKey<I>; }
};

// A thread's fragment of a tile: kItems strips of kStrip consecutive rows. With kPacked, a strip is
// contiguous and aligned. Rows from `end` on repeat the one before it.
template <bool kPacked, class T, int kStrip, int kItems, class Offsets, class I>
DEVICE void read_strips(Pack<T, kStrip> (&strips)[kItems], Memory<T> source,
                        const Offsets& offset_of, I first, I end, bool is_whole) {
  if (kPacked && is_whole) {
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      strips[i] = source.template read<kStrip>(offset_of(first + i * kBlock * kStrip));
    return;
  }
#pragma unroll
  for (int e = 0; e < kItems * kStrip; ++e) {
    const I row = min(first + e / kStrip * kBlock * kStrip + e % kStrip, end - 1);
    strips[e / kStrip][e % kStrip] = source.read(offset_of(row))[0];
  }
}

// The cells in global memory: `copies` of one for each of `count` elements of the result.
template <class Cells>
struct GlobalTable {
  Cells cells;
  i64 count;
  int copies;

  DEVICE void clear(i64 i) const { cells.clear(i); }
};

// Where the columns lie: in a row of the data, and in the result's first segment.
template <class I, int kRank>
struct TableColumns {
  I count, segment_step;
  Shape<I, kRank> shape;
  Strides<I, kRank> out, in;
};

// A block owns `range` consecutive rows of one column, and a thread kItems strips of each tile.
//
//   R                        the `Fused` reducer
//   kStrip                   consecutive rows that a thread merges
//   kPackedData, kPackedIds  a strip of that array is one aligned pack
//   Table                    a `BlockTable`
template <class R, int kStrip, int kItems, bool kPackedData, bool kPackedIds, class Rows, class Id,
          class I, int kIdRank, class Columns, class Table, class Cells>
DEVICE void reduce_by_ids(Rows rows, Labels<Id, I, kIdRank> ids, Columns columns, Table table,
                          GlobalTable<Cells> global, NonDeduced<I> range) {
  using T = typename Rows::T;
  using Moderate = ForModerate<R>;
  using Run = Update<I, typename R::Accumulator, 1>;
  using ModerateRun = Update<I, typename Moderate::Accumulator, 1>;
  constexpr int kTile = kBlock * kItems * kStrip;

  for (i64 task = blockIdx.x; task < ceil_div<i64>(ids.count, range) * columns.count;
       task += gridDim.x) {
    const I block_range = I(task / columns.count), begin = block_range * range;
    const I end = begin + min(range, ids.count - begin);
    const auto column = columns.shape.unravel(I(task - i64(block_range) * columns.count));
    const Memory<T> data = rows.source.from(columns.in.offset(column));
    const i64 first_cell = block_range % global.copies * global.count + columns.out.offset(column);
    const auto global_cell = [&](I key) { return first_cell + key * columns.segment_step; };
    const auto send = [&](const auto& run, auto shared_cells, auto global_cells) {
      const auto& states = run.value[0].parts;
      if (run.key == kNoKey<I> || R::is_empty({states})) return;
      const int cell = table.find(run.key);
      if ((!Table::kMisses || cell >= 0) && shared_cells.takes(states))
        shared_cells.add(cell, states);
      else global_cells.add(global_cell(run.key), states);
    };
    const auto send_moderate = [&](const ModerateRun& run) {
      send(run, for_moderate(table.cells()), for_moderate(global.cells));
    };

    const I sampled = begin + I(i64(end - begin) * (lane_id() * kWarps + warp_id()) / kBlock);
    table.start(ids.key(ids.source.read(ids.offset_of(sampled))[0]));

    for (I tile = begin; tile < end; tile += kTile) {
      const I first = tile + I(threadIdx.x) * kStrip;
      Pack<Id, kStrip> labels[kItems];
      Pack<T, kStrip> values[kItems];
      read_strips<kPackedIds>(labels, ids.source, ids.offset_of, first, end, end - tile >= kTile);
      read_strips<kPackedData>(values, data, rows.offset_of, first, end, end - tile >= kTile);
      const auto row_of = [&](int i, int j) { return first + i * kBlock * kStrip + j; };
      const auto key_of = [&](I row, Id label) { return row < end ? ids.key(label) : kNoKey<I>; };

      if constexpr (kChecksRange<R>) {
        bool moderate = true;
#pragma unroll
        for (int e = 0; e < kItems * kStrip; ++e)
          moderate &= is_moderate(rows.template lift<R>(0, values[e / kStrip][e % kStrip]).parts);
        if (ballot(!moderate)) {
#pragma unroll 1  // so it reads the rows again, since registers cannot be indexed
          for (int e = 0; e < kItems * kStrip; ++e) {
            const I row = row_of(e / kStrip, e % kStrip), at = min(row, end - 1);
            Run run = {key_of(row, ids.source.read(ids.offset_of(at))[0]),
                       {{rows.template lift<R>(row, data.read(rows.offset_of(at))[0])}}};
            merge_across_lanes<R>(run, 1);
            send(run, table.cells(), global.cells);
          }
          continue;
        }
      }
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const auto single = [&](int j) -> ModerateRun {
          return {key_of(row_of(i, j), labels[i][j]),
                  {{rows.template lift<Moderate>(row_of(i, j), values[i][j])}}};
        };
        ModerateRun run = single(0);
#pragma unroll
        for (int j = 1; j < kStrip; ++j) {
          const ModerateRun next = single(j);
          if (next.key == run.key) run.value[0] = Moderate::combine(run.value[0], next.value[0]);
          else send_moderate(run), run = next;
        }
        merge_across_lanes<Moderate>(run, 1);
        send_moderate(run);
      }
    }
    __syncthreads();

    for (int base = 0; base < table.size(); base += kBlock) {
      Run run = {kNoKey<I>, {{R::identity()}}};
      if (const int cell = base + threadIdx.x; cell < table.size())
        run = {table.key_of(cell), {{{table.cells().read(cell)}}}};
      if (!ballot(!R::is_empty(run.value[0]))) continue;
      merge_across_lanes<R>(run, 1);
      if (run.key != kNoKey<I> && !R::is_empty(run.value[0]))
        global.cells.add(global_cell(run.key), run.value[0].parts);
    }
    __syncthreads();
  }
}

// Merges the copies of each cell and writes its results. A thread owns one element at a time.
template <class R, class Cells, class Results>
DEVICE void finalize_table(GlobalTable<Cells> table, Results results) {
  for (const i64 i : grid_stride(table.count)) {
    typename R::Accumulator state = {table.cells.read(i)};
#pragma unroll 4
    for (int copy = 1; copy < table.copies; ++copy)
      state = R::combine(state, {table.cells.read(copy * table.count + i)});
    results.template write<R>(i, splat<1>(state));
  }
}

}  // namespace cupyops
