// A cache-blocked gather of single elements from all over an array of a few times the L2's size.
//
// In the order given, each element would cost a whole DRAM burst. Instead every block fills its
// shared memory with offsets, and then sweeps the array in windows that fit the L2, replacing
// offsets by elements. Blocks stay in the same window with no grid barrier, because the one that is
// ahead takes the cache misses and slows down.
#include "primitives/move.cuh"

namespace cupyops {

// The window of each of a thread's items, as bit planes: a word for each bit of the window's
// number.
template <int kWindowBits>
struct ItemWindows {
  u32 valid;  // the other items are in no window
  u32 plane[kWindowBits] = {};

  DEVICE void set(int item, u32 window) {
#pragma unroll
    for (int bit = 0; bit < kWindowBits; ++bit) plane[bit] |= (window >> bit & 1) << item;
  }

  DEVICE u32 items_in(u32 window) const {
    u32 items = valid;
#pragma unroll
    for (int bit = 0; bit < kWindowBits; ++bit)
      items &= window >> bit & 1 ? plane[bit] : ~plane[bit];
    return items;
  }
};

// Whether neighbouring indices fall in different windows. Every block samples the same positions,
// kWarp consecutive ones for each warp, and so gets the same answer.
template <class Locator>
DEVICE bool indices_are_random(const Locator& locator, i32 min_offset,
                               FastDivmod<i32> window_size) {
  Place<i32> sample[1];
  locator.locate(sample, locator.count / kWarps * warp_id() + lane_id(), 0, locator.count, [] {});
  const i32 window = window_size.quotient(sample[0].array - min_offset);
  return __syncthreads_count(window != shuffle_xor(window, kWarp / 2)) >= kBlock / 4;
}

// A block owns a tile of a contiguous result, and a warp consecutive positions of it. A thread has
// kItems of those in its own column of shared memory, and kHeld more in registers: the more a sweep
// holds, the more often an element shares a DRAM burst with another. Barriers only keep the warps
// of a block in the same window. If the indices are not random, the kernel clears
// `done` and returns.
//
//   T             the word at each position
//   kBatch        loads in flight in a thread
//   kWindowBits   the array is divided into 2^kWindowBits windows
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
template <class T, int kItems, int kHeld, int kBatch, int kWindowBits, int kSharedBytes,
          class Locator>
DEVICE void gather_swept(T* dense, const T* array, Locator locator, Pack<u64, 2> fill,
                         i32 min_offset, FastDivmod<i32> window_size, bool* done) {
  static_assert(kItems <= 32 && kItems % kBatch == 0 && kHeld <= kItems && kHeld % kBatch == 0);
  using Word = Bits<(sizeof(T) > 4 ? sizeof(T) : 4)>;  // an offset, then an element
  constexpr i64 kTile = kBlock * (kItems + kHeld);
  static_assert(kBlock * kItems * sizeof(Word) == kSharedBytes);
  Word* mine = dynamic_shared<Word>() + threadIdx.x;

  const bool sweeps = indices_are_random(locator, min_offset, window_size);
  if (blockIdx.x == 0 && threadIdx.x == 0) *done = sweeps;
  if (!sweeps) return;

  u32 flip = 0;  // sweeps alternate in direction, so each starts in the window that is cached
  for (i64 tile = blockIdx.x * kTile; tile < locator.count; tile += gridDim.x * kTile) {
    const i32 first = i32(tile) + warp_id() * kWarp * (kItems + kHeld) + lane_id();
    // Writes the offsets of `count` items, from `item` on, to this thread's column. The result has
    // a bit for each that is valid.
    const auto locate = [&](int item, int count) {
      u32 valid = 0;
#pragma unroll 1
      for (int batch = 0; batch < count; batch += kBatch) {
        Place<i32> places[kBatch];
        locator.locate(places, first + (item + batch) * kWarp, kWarp, locator.count, [] {});
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          valid |= u32(places[i].valid) << (batch + i);
          mine[(batch + i) * kBlock] = places[i].valid ? Word(places[i].array) : fill_word<T>(fill);
        }
      }
      return valid;
    };
    ItemWindows<kWindowBits> held_windows = {locate(kItems, kHeld)};
    Word held[kHeld ? kHeld : 1];
#pragma unroll
    for (int i = 0; i < kHeld; ++i) held[i] = mine[i * kBlock];
    ItemWindows<kWindowBits> windows = {locate(0, kItems)};

    // The windows come last, since locating takes all the registers that `held` leaves.
    const auto window_of = [&](Word offset) {
      return window_size.quotient(i32(u32(offset) - u32(min_offset)));
    };
#pragma unroll
    for (int i = 0; i < kHeld; ++i) held_windows.set(i, window_of(held[i]));
#pragma unroll 4
    for (int i = 0; i < kItems; ++i) windows.set(i, window_of(mine[i * kBlock]));

#pragma unroll 1
    for (u32 step = 0; step < 1 << kWindowBits; ++step) {
      const u32 due = held_windows.items_in(step ^ flip);
#pragma unroll
      for (int i = 0; i < kHeld; ++i) {
        if (due >> i & 1) held[i] = array[i32(held[i])];
      }
      for (u32 pending = windows.items_in(step ^ flip); pending;) {
        int items[kBatch];
        T found[kBatch];
#pragma unroll
        for (int i = 0; i < kBatch; ++i, pending &= pending - 1) {
          items[i] = pending ? lowest_bit(pending) * kBlock : -1;
          found[i] = pending ? array[i32(mine[items[i]])] : T{};
        }
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          if (items[i] >= 0) mine[items[i]] = found[i];
        }
      }
      __syncthreads();
    }
    flip ^= (1 << kWindowBits) - 1;

    const auto write = [&](int item, Word word) {
      const i32 position = first + item * kWarp;
      if (position < locator.count) store<kOnce>(dense + position, splat<1>(T(word)));
    };
#pragma unroll
    for (int i = 0; i < kHeld; ++i) write(kItems + i, held[i]);
#pragma unroll 8
    for (int i = 0; i < kItems; ++i) write(i, mine[i * kBlock]);
  }
}

// `gather` of move.cu, unless `gather_swept` has `done` the work. Ordered indices are faster this
// way, with a full grid.
template <class T, int kItems, class Locator>
DEVICE void gather_unswept(T* dense, const T* array, Locator locator, Pack<u64, 2> fill,
                           const bool* done) {
  if (!*done) gather_tiles<kItems>(dense, array, locator, fill_word<T>(fill));
}

}  // namespace cupyops
