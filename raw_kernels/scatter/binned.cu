// Propagation blocking: scatters single elements into a target that is too large for shared memory,
// through bins that each cover an address range that fits.
//
// A global atomic costs more than writing an update out and reading it back in order. So a first
// kernel partitions the updates by address range, and a second sums each range in shared memory. A
// bin's capacity is a little above its load under uniform indices. What does not fit goes straight
// to the target, so no distribution of indices can overfill a bin or unbalance the second kernel.
//
// An assignment goes the same way, as the operation `Replace`: it then writes whole sectors.
#include "scatter/sinks.cuh"

namespace cupyops {

// The bins in global memory. Each block of `fill_bins` has its own `capacity` entries in every bin.
//
//   A                the accumulator type
//   kPack_           entries that a lane moves at a time
//   kSectorEntries_  entries whose cells fill a memory sector; it divides both capacities
//   kEntryBytes      what the planner allots an entry
template <class A, int kPack_, int kSectorEntries_, int kEntryBytes>
struct Bins {
  using Value = A;
  static constexpr int kPack = kPack_, kSectorEntries = kSectorEntries_;
  static_assert(sizeof(u16) + sizeof(A) == kEntryBytes && kSectorEntries % kPack == 0);
  u16* cells;  // [bin][block][capacity]: offsets from the start of the bin
  A* values;   // likewise
  int* sizes;  // [bin][block]; valid only if the block `used` the bins
  int* used;   // [block]
  int count, blocks, capacity;
  int shift;   // a bin covers 2^shift elements of the target
  i64 origin;  // bin 0 starts this many elements before the target's first

  DEVICE i64 start(int bin, int block) const { return (i64(bin) * blocks + block) * capacity; }
  DEVICE int size(int bin, int block) const {
    return used[block] ? sizes[bin * blocks + block] : 0;
  }
};

// A block's write-combining buffers in shared memory, of `stage_capacity` entries for each bin.
//
// If a bin has less capacity left than that, its buffer starts at a later slot, so that one check
// finds either of them full.
template <class Bins>
struct Stage {
  using A = typename Bins::Value;
  Bins bins;
  int stage_capacity;
  A* values;
  u16* cells;
  int* next;  // each buffer's next free slot; past its end once it is full
  int* written;

  DEVICE Stage(Bins bins, int stage_capacity, void* memory)
      : bins(bins),
        stage_capacity(stage_capacity),
        values(static_cast<A*>(memory)),
        cells(reinterpret_cast<u16*>(values + bins.count * stage_capacity)),
        next(reinterpret_cast<int*>(cells + bins.count * stage_capacity)),
        written(next + bins.count) {
    for (int bin = threadIdx.x; bin < bins.count; bin += kBlock)
      next[bin] = first_slot(0), written[bin] = 0;
  }

  DEVICE int first_slot(int written) const {
    return max(0, stage_capacity - (bins.capacity - written));
  }

  DEVICE bool try_push(u32 cell, A value) {
    const u32 bin = cell >> bins.shift;
    const int slot = atomicAdd(next + bin, 1);
    if (slot >= stage_capacity) return false;
    values[bin * stage_capacity + slot] = value;
    cells[bin * stage_capacity + slot] = cell - (bin << bins.shift);
    return true;
  }

  // A group of kLanes lanes writes out a bin's whole sectors and keeps the rest, unless it is the
  // `last` time. Barriers must come before and after.
  template <int kLanes>
  DEVICE void flush(bool last) {
    constexpr int N = Bins::kPack;
    const int mine = threadIdx.x % kLanes * N;
    for (int base = 0; base < bins.count; base += kBlock / kLanes) {
      const int bin = base + threadIdx.x / kLanes;
      const int before = bin < bins.count ? written[bin] : 0, first = first_slot(before);
      const int size = bin < bins.count ? min(next[bin], stage_capacity) - first : 0;
      const int sent = last ? size : size / Bins::kSectorEntries * Bins::kSectorEntries;
      const int from = bin * stage_capacity + first;
      const i64 to = bins.start(bin, blockIdx.x) + before;
#pragma unroll 1
      for (int i = mine; i < sent; i += kLanes * N) {
        store(bins.values + to + i, load<N>(values + from + i));
        store(bins.cells + to + i, load<N>(cells + from + i));
      }
      const bool keeps = sent > 0 && sent + mine < size;
      const auto kept_values = keeps ? load<N>(values + from + sent + mine) : Pack<A, N>{};
      const auto kept_cells = keeps ? load<N>(cells + from + sent + mine) : Pack<u16, N>{};
      sync_warp();
      const int restart = first_slot(before + sent);
      if (keeps) {
        store(values + bin * stage_capacity + restart + mine, kept_values);
        store(cells + bin * stage_capacity + restart + mine, kept_cells);
      }
      if (sent > 0 && mine == 0) written[bin] = before + sent, next[bin] = restart + size - sent;
    }
  }
};

// Whether this block's first keys nearly all rise, or nearly all fall. Includes a barrier.
template <class Updates>
DEVICE bool begins_in_order(const Updates& updates) {
  using I = typename Updates::I;
  Update<I, typename Updates::A, 1> first[Updates::kItemsPerThread];
  updates.load(I(blockIdx.x) * kBlock * Updates::kItemsPerThread + I(threadIdx.x), first);
  const int rising = __syncthreads_count(shuffle_up(first[0].key, 1) <= first[0].key);
  return min(rising, kBlock - rising) < kBlock / 8;
}

// The partitioning pass. A block owns tiles of updates (see `Updates`) and its own part of every
// bin; a thread pushes its updates to the block's buffers. Sorted or skewed indices do better with
// warp aggregation and hot keys alone, so a block uses no bins if its keys begin in order, and
// stops using them once they take few of its updates.
//
//   kHotBits   the table of hot keys has 2^kHotBits entries
//   kHotBytes  the shared memory that the planner gives that table
//   kLanes     lanes of a warp that write out one buffer
template <int kHotBits, int kHotBytes, int kLanes, class Updates, class Target, class Bins>
DEVICE void fill_bins(Updates updates, Target target, Bins bins, int stage_capacity) {
  using I = typename Updates::I;
  using A = typename Bins::Value;
  constexpr bool kAssigns = kSame<typename Updates::Reducer::Operation, Replace>;
  auto& hot = *dynamic_shared<HotKeys<Updates, kHotBits>>();
  static_assert(sizeof(hot) == kHotBytes);
  Stage<Bins> stage(bins, stage_capacity, &hot + 1);
  hot.clear();
  const bool used = !begins_in_order(updates);
  if (threadIdx.x == 0) bins.used[blockIdx.x] = used;
  if (kAssigns && !used) return updates.send_unmerged(target);

  bool binning = used, warm = false;  // the first tile mostly fills the table of hot keys
  int taken = 0;
  const auto collect = [&](I key, Pack<A, 1> value) {
    if constexpr (kAssigns) {
      if (value[0] == Replace::identity<A>()) return target(key, value);
    }
    if (hot.try_accumulate(key, value)) return;
    if (binning && stage.try_push(key + I(bins.origin), value[0])) ++taken;
    else target(key, value);
  };
  updates.send({}, collect, [&] {
    if (!binning) return;
    binning = __syncthreads_count(!warm || taken == Updates::kItemsPerThread) >= kBlock / 8;
    warm = true, taken = 0;
    stage.template flush<kLanes>(false);
    __syncthreads();
  });

  __syncthreads();
  hot.flush(target);
  if (!used) return;
  stage.template flush<kLanes>(true);
  __syncthreads();
  for (int bin = threadIdx.x; bin < bins.count; bin += kBlock) {
    bins.sizes[bin * bins.blocks + blockIdx.x] = stage.written[bin];
  }
}

// The accumulation pass. A block owns one of kParts parts of a bin's cells, in shared memory, and
// one of `splits` subsets of its entries. A warp reads what one block of `fill_bins` wrote.
//
//   R       the `Reduction`
//   kItems  packs of entries in flight in a thread
//   kParts  blocks that divide a bin's cells if they don't fit one
template <class R, int kItems, int kParts, class Target, class Bins>
DEVICE void sum_bins(Target target, Bins bins, int splits) {
  constexpr int N = Bins::kPack;
  using A = typename Bins::Value;
  A* totals = dynamic_shared<A>();
  bool used = false;
  for (int block = threadIdx.x; block < bins.blocks; block += kBlock) used |= bins.used[block];
  if (!__syncthreads_count(used)) return;

  for (int task = blockIdx.x; task < bins.count * splits * kParts; task += gridDim.x) {
    const int width = (1 << bins.shift) / kParts, before = task % kParts * width;
    const int bin = task / kParts / splits, split = task / kParts % splits;
    bool filled = false;
    for (int block = split + threadIdx.x * splits; block < bins.blocks; block += kBlock * splits)
      filled |= bins.size(bin, block) > 0;
    for (int cell = threadIdx.x; cell < width; cell += kBlock) totals[cell] = R::identity();
    if (!__syncthreads_count(filled)) continue;

    for (int block = split + warp_id() * splits; block < bins.blocks; block += kWarps * splits) {
      const int size = bins.size(bin, block);
      const i64 start = bins.start(bin, block);
      for (int first = lane_id() * N; first < size; first += kItems * kWarp * N) {
        Packed<u16, N> cells[kItems] = {};
        Pack<A, N> values[kItems] = {};
#pragma unroll
        for (int i = 0; i < kItems; ++i) {
          if (first + i * kWarp * N >= size) continue;
          cells[i] = Memory<u16>{bins.cells}.packed<N>(start + first + i * kWarp * N);
          values[i] = load<N>(bins.values + start + first + i * kWarp * N);
        }
#pragma unroll
        for (int e = 0; e < kItems * N; ++e) {
          const int i = e / N, j = e % N;
          if (first + i * kWarp * N + j >= size) break;
          const u32 cell = unpack<u16>(cells[i])[j] - before;
          if (kParts > 1 && cell >= u32(width)) continue;
          atomic_combine<typename R::Operation>(totals + cell, values[i][j]);
        }
      }
    }
    __syncthreads();

    for (int cell = threadIdx.x; cell < width; cell += kBlock) {
      if (same_bits(totals[cell], R::identity())) continue;  // which covers gaps in the target
      target((i64(bin) << bins.shift) + before + cell - bins.origin, splat<1>(totals[cell]));
    }
  }
}

}  // namespace cupyops
