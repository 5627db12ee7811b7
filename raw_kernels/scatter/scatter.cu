// Scatters by atomics, in global memory or in a block's private copy of the target.
#include "scatter/sinks.cuh"

namespace cupyops {

template <class Updates, class Target>
DEVICE void scatter_atomic(Updates updates, Target target) {
  updates.send({}, target, [] {});
}

// As `scatter_atomic`, but a block sums its hot keys in shared memory and sends each only once.
template <int kBits, class Updates, class Target>
DEVICE void scatter_hot_key(Updates updates, Target target, int stretch) {
  auto& hot = *dynamic_shared<HotKeys<Updates, kBits>>();
  hot.clear();
  __syncthreads();
  const auto sink = [&](auto key, auto value) {
    if (!hot.absorbs(key, value)) target(key, value);
  };
  updates.send({1, stretch}, sink, [] {});
  __syncthreads();
  hot.drain(target);
}

// Each block sums into `copies` interleaved copies of its cells, which lanes take in turn, and
// writes their total to a row of `partials`. Keys count cells from `origin`.
//
// If the cells don't fit one block, kParts blocks divide them and read the same updates, all but
// the first from the L2. Where there is no room for copies of every cell, an update that loses a
// race for its cell goes to kHotCopies of it instead. Only hot keys lose often, so they claim those
// first.
template <int kParts, int kHotBits, int kHotCopies, class Updates>
DEVICE void scatter_privatized(Updates updates, typename Updates::A* partials, int all_cells,
                               int copies, int origin) {
  using R = typename Updates::Reducer;
  using A = typename Updates::A;
  using Hot = HotKeys<Updates, kHotBits, kHotCopies>;
  constexpr bool kHasHot = kHotCopies > 1;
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
      if (try_combine<typename R::Operation>(cell, value[0]) || hot->absorbs(at, value)) return;
    }
    atomic_combine<typename R::Operation>(cell, value[0]);
  };
  updates.send({kParts}, sink, [] {});
  __syncthreads();
  if constexpr (kHasHot) {
    hot->drain([&](auto at, Pack<A, 1> total) {
      mine[at * copies] = R::combine(mine[at * copies], total[0]);
    });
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
