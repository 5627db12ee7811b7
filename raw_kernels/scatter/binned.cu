// Scatters single elements into a target that is too large for shared memory, by way of bins that
// are not.
//
// A global atomic costs more than writing an update out and reading it back in order. So a first
// kernel files the updates by address range, and a second sums each range in shared memory. Bins
// have room for an even share and a little more. What does not fit goes straight to the target, so
// no distribution of indices can overfill a bin or unbalance the second kernel.
//
// An assignment goes the same way, as the operation `Replace`: it then writes whole sectors.
#include "scatter/sinks.cuh"

namespace cupyops {

constexpr int kBinPack = 4;         // entries that a lane moves at a time
constexpr int kSectorEntries = 16;  // whose cells fill a sector; it divides `room` and `slots`

// Each block of the first kernel has its own `room` entries in every bin.
template <class A>
struct Bins {
  u16* cells;  // [bin][block][room], counted from the start of the bin
  A* values;   // likewise
  int* sizes;  // [bin][block], unless ...
  int* used;   // ... [block] says that it passed the bins by
  int count, blocks, room;
  int shift;   // a bin covers 2^shift elements of the target ...
  i64 origin;  // ... counted from this far before its first

  DEVICE i64 start(int bin, int block) const { return (i64(bin) * blocks + block) * room; }
  DEVICE int size(int bin, int block) const {
    return used[block] ? sizes[bin * blocks + block] : 0;
  }
};

// A block's updates on their way to the bins: `slots` for each bin, in shared memory.
//
// A bin that is nearly full starts at a late slot, so that it runs out of both at once.
template <class A>
struct Stage {
  Bins<A> bins;
  int slots;
  A* values;
  u16* cells;
  int* next;  // free slot, or beyond
  int* written;

  DEVICE Stage(Bins<A> bins, int slots, void* memory)
      : bins(bins),
        slots(slots),
        values(static_cast<A*>(memory)),
        cells(reinterpret_cast<u16*>(values + bins.count * slots)),
        next(reinterpret_cast<int*>(cells + bins.count * slots)),
        written(next + bins.count) {
    for (int bin = threadIdx.x; bin < bins.count; bin += kBlock)
      next[bin] = first_slot(0), written[bin] = 0;
  }

  DEVICE int first_slot(int written) const { return max(0, slots - (bins.room - written)); }

  DEVICE bool takes(u32 cell, A value) {
    const u32 bin = cell >> bins.shift;
    const int slot = atomicAdd(next + bin, 1);
    if (slot >= slots) return false;
    values[bin * slots + slot] = value;
    cells[bin * slots + slot] = cell - (bin << bins.shift);
    return true;
  }

  // A group of kLanes lanes writes out a bin's whole sectors and keeps the rest, unless it is the
  // `last` time. Barriers must come before and after.
  template <int kLanes>
  DEVICE void flush(bool last) {
    constexpr int N = kBinPack;
    const int mine = threadIdx.x % kLanes * N;
    for (int base = 0; base < bins.count; base += kBlock / kLanes) {
      const int bin = base + threadIdx.x / kLanes;
      const int before = bin < bins.count ? written[bin] : 0, first = first_slot(before);
      const int size = bin < bins.count ? min(next[bin], slots) - first : 0;
      const int sent = last ? size : size / kSectorEntries * kSectorEntries;
      const int from = bin * slots + first;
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
        store(values + bin * slots + restart + mine, kept_values);
        store(cells + bin * slots + restart + mine, kept_cells);
      }
      if (sent > 0 && mine == 0) written[bin] = before + sent, next[bin] = restart + size - sent;
    }
  }
};

// Whether this block's first keys nearly all rise, or nearly all fall. Includes a barrier.
template <class Updates>
DEVICE bool begins_in_order(const Updates& updates) {
  using I = typename Updates::I;
  Update<I, typename Updates::A, 1> first[Updates::kEach];
  updates.load(I(blockIdx.x) * kBlock * Updates::kEach + I(threadIdx.x), first);
  const int rising = __syncthreads_count(shuffle_up(first[0].key, 1) <= first[0].key);
  return min(rising, kBlock - rising) < kBlock / 8;
}

// Sorted or skewed indices are better served by merging and by the hot keys alone. So a block uses
// no bins if its keys begin in order, and stops once it finds that they take few of its updates.
template <int kHotBits, int kLanes, class Updates, class Target, class A>
DEVICE void fill_bins(Updates updates, Target target, Bins<A> bins, int slots) {
  using I = typename Updates::I;
  constexpr bool kAssigns = kSame<typename Updates::Reducer::Operation, Replace>;
  auto& hot = *dynamic_shared<HotKeys<Updates, kHotBits>>();
  Stage<A> stage(bins, slots, &hot + 1);
  hot.clear();
  const bool used = !begins_in_order(updates);
  if (threadIdx.x == 0) bins.used[blockIdx.x] = used;
  if (kAssigns && !used) return updates.send_each(target);

  bool binning = used, warm = false;  // the first tile mostly fills the table of hot keys
  int taken = 0;
  const auto collect = [&](I key, Pack<A, 1> value) {
    if constexpr (kAssigns) {
      if (value[0] == Replace::identity<A>()) return target(key, value);
    }
    if (hot.absorbs(key, value)) return;
    if (binning && stage.takes(key + I(bins.origin), value[0])) ++taken;
    else target(key, value);
  };
  updates.send({}, collect, [&] {
    if (!binning) return;
    binning = __syncthreads_count(!warm || taken == Updates::kEach) >= kBlock / 8;
    warm = true, taken = 0;
    stage.template flush<kLanes>(false);
    __syncthreads();
  });

  __syncthreads();
  hot.drain(target);
  if (!used) return;
  stage.template flush<kLanes>(true);
  __syncthreads();
  for (int bin = threadIdx.x; bin < bins.count; bin += kBlock) {
    bins.sizes[bin * bins.blocks + blockIdx.x] = stage.written[bin];
  }
}

// A bin is summed by kParts times `shares` blocks: each takes a part of its cells, as many as fit,
// and a share of its entries. A warp reads what one block of `fill_bins` wrote.
template <class R, int kItems, int kParts, class Target, class A>
DEVICE void sum_bins(Target target, Bins<A> bins, int shares) {
  constexpr int N = kBinPack;
  A* totals = dynamic_shared<A>();
  bool used = false;
  for (int block = threadIdx.x; block < bins.blocks; block += kBlock) used |= bins.used[block];
  if (!__syncthreads_count(used)) return;

  for (int task = blockIdx.x; task < bins.count * shares * kParts; task += gridDim.x) {
    const int width = (1 << bins.shift) / kParts, before = task % kParts * width;
    const int bin = task / kParts / shares, share = task / kParts % shares;
    bool filled = false;
    for (int block = share + threadIdx.x * shares; block < bins.blocks; block += kBlock * shares)
      filled |= bins.size(bin, block) > 0;
    for (int cell = threadIdx.x; cell < width; cell += kBlock) totals[cell] = R::identity();
    if (!__syncthreads_count(filled)) continue;

    for (int block = share + warp_id() * shares; block < bins.blocks; block += kWarps * shares) {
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
