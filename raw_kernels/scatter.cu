// Scatters by atomics. A thread owns kItems packs of values, a block apart.
//
// Updates of one address take turns, so skewed indices are thinned out before they get there. Equal
// neighbours are merged in registers; what remains goes to one of three sinks: global memory, a
// block's cache of the addresses that it meets first, or a block's private copy of the target.
#include "atomics.cuh"
#include "locate.cuh"
#include "platform.cuh"

namespace cupyops {

template <class I>
constexpr I kNoKey = I(Bits<sizeof(I)>(1) << (8 * sizeof(I) - 1));

template <class I, class A, int N>
struct Update {
  I key;  // the offset in the target, or kNoKey
  Pack<A, N> value;
};

// Sums each run of equal keys into its last lane. Lanes `spacing` apart hold the same column of
// neighbouring rows. A warp with few such neighbours does not bother.
template <class R, class I, class A, int N>
DEVICE void merge_across_lanes(Update<I, A, N>& update, int spacing) {
  const int lane = lane_id();
  const I previous = shuffle(update.key, lane - spacing);
  const LaneMask repeats =
      ballot(lane >= spacing && previous == update.key && previous != kNoKey<I>);
  if (count_bits(repeats) < kWarp / 4) return;
  LaneMask open = repeats;  // the lanes whose run reaches back by `distance`
  for (int distance = spacing; open; open &= open << distance, distance *= 2) {
    const auto earlier = shuffle(update.value, lane - distance);
    if (open >> lane & 1) update.value = combine_packs<R>(earlier, update.value);
  }
  if (repeats >> spacing >> lane & 1) update.key = kNoKey<I>;
}

template <class R, int N, int kItems, class Source, class Locator, class Sink>
DEVICE void send_updates(const Source& values, const Locator& locator, int spacing, Sink sink) {
  using I = typename Locator::Offset;
  constexpr i64 kTile = kBlock * kItems;
  for (i64 first = blockIdx.x * kTile; first < locator.count; first += gridDim.x * kTile) {
    Place<I> places[kItems];
    Pack<typename Source::Element, N> items[kItems];
    locator.locate(places, I(first) + I(threadIdx.x), I(kBlock), locator.count, [&] {
#pragma unroll
      for (int i = 0; i < kItems; ++i) items[i] = values.template read<N, kOnce>(places[i].dense);
    });
    Update<I, typename R::Accumulator, N> held = {kNoKey<I>};
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      Update<I, typename R::Accumulator, N> update = {places[i].valid ? places[i].array
                                                                      : kNoKey<I>};
#pragma unroll
      for (int j = 0; j < N; ++j) update.value[j] = R::lift(items[i][j]);
      if (held.key == update.key) update.value = combine_packs<R>(held.value, update.value);
      held = update;
      if (i + 1 < kItems && places[i + 1].valid && places[i + 1].array == update.key) {
        update.key = kNoKey<I>;  // the next item takes it along
      }
      if (spacing < kWarp) merge_across_lanes<R>(update, spacing);
      if (update.key != kNoKey<I>) sink(update.key, update.value);
    }
  }
}

// `W` updates the target. It is R unless the target is a wide stand-in for the real one.
template <class R, class W, int N, int kItems, class Source, class Locator>
DEVICE void scatter_atomic(typename W::Element* target, Solid<typename W::Element> solid,
                           Source values, Locator locator, int spacing) {
  send_updates<R, N, kItems>(values, locator, spacing, [&](auto key, auto value) {
    atomic_update<W>(target + key, value, solid);
  });
}

// The first key to reach an entry keeps it. A key that is common is likely to be first, so no key
// sends global memory more than about one in 2^kBits of all updates.
template <class R, class W, int N, int kItems, int kBits, class Source, class Locator>
DEVICE void scatter_cached(typename W::Element* target, Solid<typename W::Element> solid,
                           Source values, Locator locator, int spacing) {
  using I = typename Locator::Offset;
  using A = typename R::Accumulator;
  using Tag = Bits<sizeof(I)>;
  constexpr int kEntries = 1 << kBits;
  constexpr Tag kFree = Tag(kNoKey<I>);
  A* totals = dynamic_shared<A>();  // [N][kEntries]
  Tag* tags = reinterpret_cast<Tag*>(totals + N * kEntries);
  for (int i = threadIdx.x; i < N * kEntries; i += kBlock) totals[i] = R::identity();
  for (int i = threadIdx.x; i < kEntries; i += kBlock) tags[i] = kFree;
  __syncthreads();

  send_updates<R, N, kItems>(values, locator, spacing, [&](I key, Pack<A, N> value) {
    const int entry = u32(key) / N * 0x9e3779b1u >> (32 - kBits);  // Fibonacci hashing
    Tag tag = const_cast<volatile Tag*>(tags)[entry];
    if (tag == kFree) tag = atomicCAS(tags + entry, kFree, Tag(key));
    if (tag != kFree && tag != Tag(key)) return atomic_update<W>(target + key, value, solid);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      atomic_combine<typename R::Operation>(totals + j * kEntries + entry, value[j]);
    }
  });
  __syncthreads();

  for (int entry = threadIdx.x; entry < kEntries; entry += kBlock) {
    if (tags[entry] == kFree) continue;
    Pack<A, N> total;
#pragma unroll
    for (int j = 0; j < N; ++j) total[j] = totals[j * kEntries + entry];
    atomic_update<W>(target + I(tags[entry]), total, solid);
  }
}

// Each block sums into `copies` interleaved copies of all `cells`, which lanes take in turn, and
// writes their total as its own row of `partials`. Keys count cells from `origin`.
template <class R, int kItems, class Source, class Locator>
DEVICE void scatter_private(typename R::Accumulator* partials, int cells, int copies, int origin,
                            Source values, Locator locator, int spacing) {
  using A = typename R::Accumulator;
  A* totals = dynamic_shared<A>();
  for (int i = threadIdx.x; i < cells * copies; i += kBlock) totals[i] = R::identity();
  __syncthreads();

  A* mine = totals + origin * copies + ((lane_id() + warp_id()) & (copies - 1));
  send_updates<R, 1, kItems>(values, locator, spacing, [&](auto key, Pack<A, 1> value) {
    atomic_combine<typename R::Operation>(mine + int(key) * copies, value[0]);
  });
  __syncthreads();

  for (int cell = threadIdx.x; cell < cells; cell += kBlock) {
    A total = R::identity();
    for (int copy = 0; copy < copies; ++copy) {  // each lane starts at a different bank
      total = R::combine(total, totals[cell * copies + ((cell + copy) & (copies - 1))]);
    }
    partials[i64(blockIdx.x) * cells + cell] = total;
  }
}

}  // namespace cupyops
