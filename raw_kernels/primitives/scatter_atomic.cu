// Scatters by atomics, in global memory or in a block's private copy of the target.
//
// In each kernel a block owns tiles of updates and a thread a few packs of each tile, and a warp
// merges equal neighbours first: see `Updates` in scatter_updates.cuh. `Target` is in
// scatter_sinks.cuh, and the tables of hot keys and lines are in scatter_hot.cuh.
#include "primitives/scatter_hot.cuh"

namespace cupyops {

// Warp-aggregated global atomics.
template <class Updates, class Target>
DEVICE void scatter_atomic(Updates updates, Target target) {
  updates.send({}, target, [] {});
}

// As `scatter_atomic`, but a block sums its updates of hot cache lines in shared memory, and sends
// each such line only once.
//
//   kBits      the table has 2^kBits lines
//   kHotBytes  the shared memory that the planner gives that table
template <int kBits, int kHotBytes, class Updates, class Target>
DEVICE void scatter_hot_key(Updates updates, Target target, int tiles_per_range) {
  auto& hot = *dynamic_shared<HotLines<Updates, Target, kBits>>();
  static_assert(sizeof(hot) == kHotBytes);
  hot.clear();
  __syncthreads();
  const auto sink = [&](auto key, auto value) {
    if (!hot.try_accumulate(key, value, target)) target(key, value);
  };
  updates.send({1, tiles_per_range}, sink, [] {});
  __syncthreads();
  hot.flush(target);
}

// A privatized histogram. A block sums into `copies` interleaved copies of the target's cells in
// shared memory, chosen by lane, and writes their total to a row of `partials`. Keys count cells
// from `origin`.
//
//   kParts      blocks that divide the cells if they don't fit one. They read the same updates, all
//               but the first from the L2.
//   kHotCopies  if above 1, an update whose compare-and-swap fails goes to a `HotKeys` table with
//               this many replicas. Hot keys fail most often, so they claim its entries first.
//   kHotBits    that table has 2^kHotBits entries
//   kHotBytes   the shared memory that the planner gives that table
template <int kParts, int kHotBits, int kHotCopies, int kHotBytes, class Updates>
DEVICE void scatter_privatized(Updates updates, typename Updates::A* partials, int all_cells,
                               int copies, int origin) {
  using R = typename Updates::Reducer;
  using A = typename Updates::A;
  using Hot = HotKeys<R, kHotBits, kHotCopies>;
  constexpr bool kHasHot = kHotCopies > 1;
  static_assert(kHasHot * sizeof(Hot) == kHotBytes);
  const int part = ceil_div(all_cells, kParts), before = blockIdx.x % kParts * part;
  const int cells = max(0, min(part, all_cells - before));
  Hot* hot = dynamic_shared<Hot>();
  A* totals = reinterpret_cast<A*>(hot + kHasHot);
  if constexpr (kHasHot) hot->clear();
  for (int i = threadIdx.x; i < cells * copies; i += kBlock) totals[i] = R::identity();
  __syncthreads();

  A* mine = totals + ((lane_id() + warp_id()) & (copies - 1));
  const auto sink = [&](auto key, Pack<A, 1> value) {
    const int at = int(key) + origin - before;
    if (kParts > 1 && u32(at) >= u32(cells)) return;
    A* cell = mine + at * copies;
    if constexpr (kHasHot) {
      if (try_combine<typename R::Operation>(cell, value[0]) || hot->try_accumulate(at, value[0]))
        return;
    }
    combine_shared<R>(cell, value[0]);
  };
  updates.send({kParts}, sink, [] {});
  __syncthreads();
  if constexpr (kHasHot) {
    hot->flush([&](int at, A total) { mine[at * copies] = R::combine(mine[at * copies], total); });
    __syncthreads();
  }

  partials += i64(blockIdx.x / kParts) * all_cells + before;
  for (int cell = threadIdx.x; cell < cells; cell += kBlock) {
    A total = R::identity();
    for (int copy = 0; copy < copies; ++copy) {  // each lane starts at a different bank
      total = R::combine(total, totals[cell * copies + ((cell + copy) & (copies - 1))]);
    }
    partials[cell] = total;
  }
}

}  // namespace cupyops
