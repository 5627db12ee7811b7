// Propagation blocking: scatters single elements into a target that is too large for shared memory,
// through bins that each cover a part of it that fits.
//
// A global atomic costs more than writing an update out and reading it back in order. So a first
// kernel partitions the updates by address, and a second sums each bin in shared memory. A
// bin's capacity is a little above its load under uniform indices. What does not fit goes straight
// to the target, so no distribution of indices can overfill a bin or unbalance the second kernel.
//
// An assignment goes the same way, as the operation `Replace`: it then writes whole sectors.
#include "primitives/scatter_hot.cuh"

namespace cupyops {

// The bins in global memory. Each block of `fill_bins` has its own `capacity` entries in every bin.
// The target is dealt out to the bins in granules, so that a busy region does not overfill one, in
// an order that changes with each turn, so that neither does a stride.
//
//   V                the type of a value, which may be narrower than the accumulator
//   kPack_           entries that a lane moves at a time
//   kSectorEntries_  entries whose cells fill a memory sector; it divides both capacities
//   kGranule         neighbouring elements that share a bin
//   kEntryBytes      what the planner allots an entry
template <class V, int kPack_, int kSectorEntries_, u32 kGranule, int kEntryBytes>
struct Bins {
  using Value = V;
  static constexpr int kPack = kPack_, kSectorEntries = kSectorEntries_;
  static_assert(sizeof(u16) + sizeof(V) == kEntryBytes && kSectorEntries % kPack == 0);
  bool* used;  // false if the indices came in order
  u16* cells;  // [bin][block][capacity]: numbers among the bin's cells
  V* values;   // likewise
  int* sizes;  // [bin][block]
  int count, blocks, capacity;
  int bits;    // count is 2^bits
  int width;   // cells in a bin
  i64 origin;  // elements are numbered from this many before the target's first

  DEVICE int bin_of(u32 element) const {
    return (element ^ element >> bits) / kGranule & (count - 1);
  }
  DEVICE u32 cell_of(u32 element) const {
    return (element >> bits) / kGranule * kGranule | element % kGranule;
  }
  DEVICE u32 element_of(int bin, u32 cell) const {
    const u32 turn = cell / kGranule;
    return (turn << bits | ((bin ^ turn) & (count - 1))) * kGranule | cell % kGranule;
  }

  DEVICE i64 start(int bin, int block) const { return (i64(bin) * blocks + block) * capacity; }
  DEVICE int size(int bin, int block) const { return sizes[bin * blocks + block]; }
};

// A block's write-combining buffers in shared memory, of `stage_capacity` entries for each bin.
//
// If a bin has less capacity left than that, its buffer starts at a later slot, so that one check
// finds either of them full.
template <class Bins>
struct Stage {
  using V = typename Bins::Value;
  Bins bins;
  int stage_capacity;
  V* values;
  u16* cells;
  int* next;  // each buffer's next free slot; past its end once it is full
  int* written;

  DEVICE Stage(Bins bins, int stage_capacity, void* memory)
      : bins(bins),
        stage_capacity(stage_capacity),
        values(static_cast<V*>(memory)),
        cells(reinterpret_cast<u16*>(values + bins.count * stage_capacity)),
        next(reinterpret_cast<int*>(cells + bins.count * stage_capacity)),
        written(next + bins.count) {
    for (int bin = threadIdx.x; bin < bins.count; bin += kBlock)
      next[bin] = first_slot(0), written[bin] = 0;
  }

  DEVICE int first_slot(int written) const {
    return max(0, stage_capacity - (bins.capacity - written));
  }

  // Fails if the buffer is full, or for a total of several updates that a V cannot hold.
  template <class A>
  DEVICE bool try_push(u32 element, A value) {
    if (!kSame<V, A> && !same_bits(convert<A>(convert<V>(value)), value)) return false;
    const int bin = bins.bin_of(element), slot = atomicAdd(next + bin, 1);
    if (slot >= stage_capacity) return false;
    values[bin * stage_capacity + slot] = convert<V>(value);
    cells[bin * stage_capacity + slot] = bins.cell_of(element);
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
        store<kOnce>(bins.values + to + i, load<N>(values + from + i));
        store<kOnce>(bins.cells + to + i, load<N>(cells + from + i));
      }
      const bool keeps = sent > 0 && sent + mine < size;
      const auto kept_values = keeps ? load<N>(values + from + sent + mine) : Pack<V, N>{};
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

// Whether neighbouring keys nearly all rise, or nearly all fall. Every block samples the same
// positions, kWarp consecutive ones for each warp, and so gets the same answer. Includes a barrier.
template <class Updates>
DEVICE bool are_in_order(const Updates& updates) {
  using I = typename Updates::I;
  Place<I> sample[1];
  const I count = updates.locator.count;
  updates.locator.locate(sample, count / kWarps * warp_id() + lane_id(), I(0), count, [] {});
  const int rising = __syncthreads_count(shuffle_up(sample[0].array, 1) <= sample[0].array);
  return min(rising, kBlock - rising) < kBlock / 8;
}

// The partitioning pass. A block owns tiles of updates (see `Updates`) and its own part of every
// bin; a thread pushes its updates to the block's buffers, unless their keys are hot. The block
// looks for such keys in its first tiles, and after each that overfills a buffer; only then does it
// merge equal neighbours. It consults their table for as long as that takes more than a few
// updates.
//
// Indices in order need no bins. Their sums are sent at once, unless a run is long enough to be
// hot, and their assignments are left to `put_unbinned`.
//
//   kHotBits    the table of hot keys has 2^kHotBits entries ...
//   kHotCopies  ... with this many replicas
//   kHotBytes   the shared memory that the planner gives that table
//   kLanes      lanes of a warp that write out one buffer
template <int kHotBits, int kHotCopies, int kHotBytes, int kLanes, class Updates, class Target,
          class Bins>
DEVICE void fill_bins(Updates updates, Target target, Bins bins, int stage_capacity) {
  using I = typename Updates::I;
  using R = typename Updates::Reducer;
  using A = typename Updates::A;
  constexpr bool kAssigns = kSame<typename R::Operation, Replace>;
  constexpr int kItems = Updates::kItemsPerThread, kTile = kBlock * kItems, kFirstTiles = 6;
  constexpr int kFew = kWarp / 8;  // threads of a tile, whose updates may be ignored as chance
  auto& hot = *dynamic_shared<HotKeys<R, kHotBits, kHotCopies>>();
  static_assert(sizeof(hot) == kHotBytes);
  const auto send_hot_keys = [&] {
    __syncthreads();
    hot.flush([&](int element, A total) { target(element - bins.origin, splat<1>(total)); });
  };
  Stage<Bins> stage(bins, stage_capacity, &hot + 1);
  updates.prefetch_tile(I(blockIdx.x) * kTile);
  hot.clear();
  const bool used = !are_in_order(updates);
  if (blockIdx.x == 0 && threadIdx.x == 0) *bins.used = used;

  if (!used) {
    if (kAssigns) return;
    updates.by_tile({}, [&](auto& fragment) {
      auto& last = fragment[kItems - 1];
      const bool is_long_run = fragment[max(0, kItems - 2)].key == last.key;
      updates.merge_own(fragment);
#pragma unroll
      for (auto& update : fragment) merge_across_lanes<R>(update, 1);
      if (is_long_run && last.key != kNoKey<I> &&
          hot.try_accumulate(last.key + I(bins.origin), last.value[0]))
        last.key = kNoKey<I>;
      updates.pass_on(fragment, target);
    });
    return send_hot_keys();
  }

  bool admits = true, has_hot_keys = false;
  const Bits<sizeof(I)> stride = I(gridDim.x) * kTile, count = updates.locator.count;
  for (Bits<sizeof(I)> first = I(blockIdx.x) * kTile; first < count; first += stride) {
    Update<I, A, 1> fragment[kItems];
    updates.load(I(first) + I(threadIdx.x), fragment);
    updates.prefetch_tile(first + stride);
    bool overflowed = false, was_hot = false;
#pragma unroll
    for (auto& update : fragment) {
      if (admits) merge_across_lanes<R>(update, 1);
      if (update.key == kNoKey<I>) continue;
      const u32 element = update.key + I(bins.origin);
      const A value = update.value[0];
      // An assignment's identity marks an empty cell, so neither a table nor a bin can hold it.
      const bool may_wait = !kAssigns || !same_bits(value, R::identity());
      if (may_wait && (admits || has_hot_keys) && hot.try_accumulate(element, value, admits)) {
        was_hot = true;
        continue;
      }
      if (may_wait && stage.try_push(element, value)) continue;
      target(element - bins.origin, update.value);  // which frees the key's register
      overflowed = true;
    }
    admits = __syncthreads_count(overflowed) > kFew || first < (kFirstTiles - 1) * stride;
    stage.template flush<kLanes>(false);
    has_hot_keys = __syncthreads_count(was_hot) > kFew;
  }

  send_hot_keys();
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
  using A = typename R::Accumulator;
  using V = typename Bins::Value;
  A* totals = dynamic_shared<A>();
  if (!*bins.used) return;

  for (int task = blockIdx.x; task < bins.count * splits * kParts; task += gridDim.x) {
    const int width = bins.width / kParts, before = task % kParts * width;
    const int bin = task / kParts / splits, split = task / kParts % splits;
    for (int cell = threadIdx.x; cell < width; cell += kBlock) totals[cell] = R::identity();
    __syncthreads();

    for (int block = split + warp_id() * splits; block < bins.blocks; block += kWarps * splits) {
      const int size = bins.size(bin, block);
      const i64 start = bins.start(bin, block);
      for (int first = lane_id() * N; first < size; first += kItems * kWarp * N) {
        Packed<u16, N> cells[kItems] = {};
        Pack<V, N> values[kItems] = {};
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
          combine_shared<R>(totals + cell, convert<A>(values[i][j]));
        }
      }
    }
    __syncthreads();

    for (int cell = threadIdx.x; cell < width; cell += kBlock) {
      if (same_bits(totals[cell], R::identity())) continue;  // which covers gaps in the target
      target(bins.element_of(bin, before + cell) - bins.origin, splat<1>(totals[cell]));
    }
  }
}

}  // namespace cupyops
