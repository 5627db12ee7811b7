// A histogram's samples as the updates of a scatter: a locator that computes each one's cell.
#pragma once

#include "histograms/bins.cuh"
#include "primitives/scatter_updates.cuh"

namespace cupyops {

// Stands for an `OffsetCalculator` where the n-th element is at offset n.
struct Contiguous {
  template <class I>
  DEVICE I operator()(I position) const {
    return position;
  }
};

// The source of values where there are no weights.
struct Ones {
  using Element = u32;

  template <int N = 1, Reuse = kKeep, class I>
  DEVICE Pack<u32, N> read(I) const {
    return splat<N>(1u);
  }
};

struct NoAxis {
  template <int N>
  struct Coordinates {};

  template <class Coordinates, class Position>
  DEVICE void load(Coordinates&, Position) const {}
  template <class Coordinates, class Places>
  DEVICE void add(const Coordinates&, Places&) const {}
};

// One coordinate of the samples, and the chain of those before it.
template <class Source, class Offsets, class Bins, class Next>
struct HistogramAxis {
  Source source;
  Offsets offset_of;
  Bins bins;
  Next next;

  template <int N>
  struct Coordinates {
    typename Source::Element values[N];
    typename Next::template Coordinates<N> next;
  };

  template <int N, class Position>
  DEVICE void load(Coordinates<N>& loaded, Position position) const {
#pragma unroll
    for (int i = 0; i < N; ++i) loaded.values[i] = source.read(offset_of(position(i)))[0];
    next.load(loaded.next, position);
  }

  // Horner's rule on the bins. A cell is kNoKey if a sample is outside the edges of any axis.
  template <int N, class I>
  DEVICE void add(const Coordinates<N>& loaded, Place<I> (&places)[N]) const {
    next.add(loaded.next, places);
    I found[N];
    bins.template find<kNoKey<I>>(loaded.values, found);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      I& cell = places[i].array;
      if constexpr (kSame<Next, NoAxis>) cell = found[i];
      else cell = (cell | found[i]) < 0 ? kNoKey<I> : cell * bins.count + found[i];
    }
  }
};

// Has the `locate` of locate.cuh. The array is the dense histogram, and the dense side the weights.
template <class I, class Offsets, class Axes>
struct BinLocator {
  using Offset = I;
  static constexpr Reuse kReuse = kKeep;
  I count;
  Offsets weight_offset;
  Axes axes;

  template <class Source>
  DEVICE void prefetch(I, const Source&) const {}

  template <int N, class WhileLoading>
  DEVICE void locate(Place<I> (&places)[N], I first, I stride, I end,
                     WhileLoading while_loading) const {
    typename Axes::template Coordinates<N> loaded;
    const auto load = [&](auto position) {
#pragma unroll
      for (int i = 0; i < N; ++i) places[i] = {0, weight_offset(position(i)), true};
      axes.load(loaded, position);
      while_loading();
    };
    const bool is_whole = first + (N - 1) * stride < end;
    if (is_whole) {
      // Contiguous loads then differ only in their immediate offsets. The empty statement keeps
      // the compiler from merging them with those of the other branch.
      load([&](int i) { return first + i * stride; });
      asm volatile("" ::: "memory");
    } else {
      load([&](int i) { return min(first + i * stride, end - 1); });
    }
    axes.add(loaded, places);
    if (!is_whole) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (first + i * stride >= end) places[i].array = kNoKey<I>;
      }
    }
#pragma unroll
    for (int i = 0; i < N; ++i) places[i].valid = places[i].array != kNoKey<I>;
  }
};

// `Updates` that look for equal neighbours once in a tile, and merge only if they find many. A
// sample has so few bytes that looking at each one would cost more than reading it.
template <class Updates>
struct Samples : Updates {
  using R = typename Updates::Reducer;
  using I = typename Updates::I;
  static constexpr int kItems = Updates::kItemsPerThread;

  template <class Sink, class AfterTile>
  DEVICE void send(TileSchedule schedule, Sink sink, AfterTile after_tile) const {
    this->by_tile(schedule, [&](auto& updates) {
      LaneMask repeats = many_repeats(updates[0].key);
      if (repeats) {
        send_hot_key(updates, shuffle(updates[0].key, lowest_bit(repeats)), sink);
        repeats = many_repeats(updates[kItems - 1].key);
      }
      if (repeats) this->merge_and_pass_on(updates, sink);
      else this->pass_on(updates, sink);
      after_tile();
    });
  }

  // The lanes whose key equals the previous lane's, or none if they are few.
  static DEVICE LaneMask many_repeats(I key) {
    const LaneMask repeats = ballot(shuffle_up(key, 1) == key && key != kNoKey<I> && lane_id());
    return count_bits(repeats) < kWarp / 4 ? 0 : repeats;
  }

  // Takes all the warp's updates of one key, wherever they lie, and sends their total.
  template <class Fragment, class Sink>
  static DEVICE void send_hot_key(Fragment& updates, I key, Sink sink) {
    auto total = R::identity();
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (updates[i].key != key) continue;
      total = R::combine(total, updates[i].value[0]);
      updates[i].key = kNoKey<I>;
    }
    total = warp_reduce(total, [](auto a, auto b) { return R::combine(a, b); });
    if (lane_id() == 0) sink(key, splat<1>(total));
  }
};

}  // namespace cupyops
