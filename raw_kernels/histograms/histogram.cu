// Histograms are scatters of `Samples`, by the kernels included here. This file adds a method that
// only counts can use, and the first step of a sum in a fixed order.
#include "histograms/samples.cuh"
#include "primitives/scatter_atomic.cu"
#include "primitives/scatter_binned.cu"

namespace cupyops {

// A privatized count with a byte for each cell, for histograms too large for `scatter_privatized`.
// A block owns `part` cells, a multiple of 4, and `parts` blocks read the same tiles.
//
// Shared memory adds whole words, so a byte that overflows carries into its neighbour. The thread
// that causes this sees it in the word that its atomic returns, and sends the correction for each
// byte to the histogram. Corrections of hot cells are summed in a table first.
//
//   kHotBits   that table has 2^kHotBits entries
//   kHotBytes  the shared memory that the planner gives that table
template <int kHotBits, int kHotBytes, class Samples, class Target>
DEVICE void count_in_bytes(Samples samples, Target target, int all_cells, int part, int parts) {
  using I = typename Samples::I;
  auto& hot = *dynamic_shared<HotKeys<typename Samples::Reducer, kHotBits>>();
  static_assert(sizeof(hot) == kHotBytes);
  u32* words = reinterpret_cast<u32*>(&hot + 1);
  const int before = blockIdx.x % parts * part, cells = max(0, min(part, all_cells - before));
  hot.clear();
  for (int i = threadIdx.x; i < part / 4; i += kBlock) words[i] = 0;
  __syncthreads();

  const auto add = [&](I key, u32 count) { target(key, splat<1>(typename Target::T(i32(count)))); };
  const auto sink = [&](I key, Pack<u32, 1> count) {
    u32 at = u32(key) - before;
    if (at >= u32(cells)) return;
    u32 old = atomicAdd(words + at / 4, u32(u8(count[0])) << at % 4 * 8) >> at % 4 * 8;
    u32 sum = u8(old) + count[0];
    if (sum <= 255) return;
    bool carries = u8(old) + u8(count[0]) > 255;
    for (u32 lost = sum & ~255u;; lost = carries ? 255 : -1) {
      if (!hot.try_accumulate(before + at, lost)) add(before + at, lost);
      if (!carries || ++at % 4 == 0 || at == u32(cells)) return;
      carries = u8(old >>= 8) == 255;
    }
  };
  samples.send({parts}, sink, [] {});
  __syncthreads();

  hot.flush(add);
  for (int at = threadIdx.x; at < cells; at += kBlock) {
    if (const u32 count = u8(words[at / 4] >> at % 4 * 8)) add(before + at, count);
  }
}

// Writes each sample's cell, or a negative number. A thread owns kItems samples, kBlock apart.
template <int kItems, class Locator>
DEVICE void write_cells(typename Locator::Offset* cells, Locator locator) {
  using I = typename Locator::Offset;
  TileSchedule{}.for_each_tile(locator.count, kBlock * kItems, [&](i64 start) {
    const I first = I(start) + I(threadIdx.x);
    Place<I> places[kItems];
    locator.locate(places, first, I(kBlock), locator.count, [] {});
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (first + i * kBlock < locator.count) cells[first + i * kBlock] = places[i].array;
    }
  });
}

}  // namespace cupyops
