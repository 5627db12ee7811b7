// A long row as tiles, each of which one warp reads at once. Their summaries bound what a tile can
// hold, so that later passes skip most tiles, and they lead a draw to its tile.
#pragma once

#include "primitives/group.cuh"
#include "sampling/filters.cuh"

namespace cupyops::sampling {

using Block = ThreadGroup<true>;

template <class T>
struct Summary {
  Real<T>
      sum;  // of the ratios to the tile's largest logit; after `weigh`, only of those above the cut
  Key<T> max;
  u16 ties;  // logits at the cut, after `weigh`
  bool has_finite;
};

// A tile has kItems logits for each lane. A thread reads kUnroll summaries at a time.
template <class T, class I, int kItems, int kUnroll>
struct TiledRow {
  static_assert(kItems <= kWarp);
  static constexpr int kPack = Row<T, I>::kPack, kTile = kWarp * kItems;

  Row<T, I> row;
  Summary<T>* summaries;
  I tiles;

  DEVICE I start(I tile) const { return row.origin() + tile * kTile; }

  DEVICE Fragment<T, kItems> striped(I tile) const {
    return {row, start(tile) + lane_id() * kPack, kWarp * kPack};
  }

  // By one warp.
  DEVICE void summarise(I tile, Real<T> scale) const {
    const Fragment<T, kItems> fragment = striped(tile);
    const Key<T> top = warp_reduce(fragment.max_key(), Larger{});
    const Masses<T> masses = masses_below<T>(top, scale);
    Real<T> sum = 0;
    fragment.for_each([&](T x, int) { sum += masses.ratio(x); });
    sum = warp_reduce(sum, Plus{});
    bool has_finite = masses.max - masses.max == 0;
    if (masses.max == infinity<Real<T>>()) has_finite = ballot(fragment.has_finite());
    if (lane_id() == 0) summaries[tile] = {sum, top, 0, has_finite};
  }

  // The block's warps call visit(tile, its largest key) for the tiles in [first, end) whose largest
  // key is at least `key`.
  template <class Visit>
  DEVICE void for_each_reaching(Key<T> key, I first, I end, Visit visit) const {
    for (first += warp_id(); first < end; first += kBlock) {
      const I mine = first + lane_id() * kWarps;
      const Key<T> top = mine < end ? summaries[mine].max : 0;
#pragma unroll 1
      for (LaneMask left = ballot(mine < end && top >= key); left; left &= left - 1) {
        const int lane = lowest_bit(left);
        visit(first + lane * kWarps, shuffle(top, lane));
      }
    }
  }

  // A warp calls visit(x, position) for the logits of a tile whose keys are from `least` to `most`,
  // and perhaps for subnormal ones beside those. A lane marks its logits in a mask and reads the
  // marked ones again, so the warp makes only as many calls as its busiest lane needs.
  template <class Visit>
  DEVICE void for_each_near(I tile, Key<T> least, Key<T> most, Visit visit) const {
    const Real<T> low = convert<Real<T>>(from_key<T>(least)),
                  high = convert<Real<T>>(from_key<T>(most));
    u32 marked = 0;
    striped(tile).for_each([&](T x, int i) {
      if (convert<Real<T>>(x) >= low && convert<Real<T>>(x) <= high) marked |= 1u << i;
    });
    const I mine = start(tile) + lane_id() * kPack;
#pragma unroll 1
    for (; marked; marked &= marked - 1) {
      const u32 i = lowest_bit(marked);
      const I position = mine + I(i / kPack * (kWarp * kPack) + i % kPack);
      visit(row.data[position * row.step], position);
    }
  }

  // Brings the summaries of the tiles that reach a cut up to date with it.
  DEVICE void weigh(Cut<T> cut, Real<T> scale, I first, I end) const {
    for_each_reaching(cut.key, first, end, [&](I tile, Key<T> top) {
      const Masses<T> masses = masses_below<T>(top, scale);
      Real<T> sum = 0;
      u32 ties = 0;
      striped(tile).for_each([&](T x, int) {
        const Real<T> ratio = masses.ratio(x);
        if (level_of(x) > level_of_key<T>(cut.key)) sum += ratio;
        if (level_of(x) == level_of_key<T>(cut.key)) ++ties;
      });
      sum = warp_reduce(sum, Plus{}), ties = warp_reduce(ties, Plus{});
      if (lane_id() == 0) summaries[tile].sum = sum, summaries[tile].ties = ties;
    });
  }

  // Combines value(summary) over the row, for the whole block. Zero must be the identity.
  template <class Value, class Combine>
  DEVICE auto reduce(Value value, Combine combine) const {
    decltype(value(summaries[0])) total = {};
#pragma unroll kUnroll
    for (I tile = threadIdx.x; tile < tiles; tile += kBlock)
      total = combine(total, value(summaries[tile]));
    return Block::reduce(total, combine);
  }

  struct Place {
    I tile;
    u64 left;  // of the goal, after the tiles before
  };

  // The tile that covers `goal` when the tiles' weights are laid end to end, for the whole block.
  // Each round gives every thread a range of tiles and keeps one of the ranges.
  template <class Weight>
  DEVICE Place locate(u64 goal, Weight weight) const {
    Place place = {0, goal};
    for (I count = tiles; count > 1;) {
      const I each = ceil_div<I>(count, kBlock), first = place.tile + threadIdx.x * each;
      const I end = min(first + each, min(place.tile + count, tiles));
      u64 mine = 0;
#pragma unroll kUnroll
      for (I tile = first; tile < end; ++tile) mine += weight(summaries[tile]);
      const u64 left = place.left - Block::sum_before(mine);
      place = Block::broadcast(Place{first, left}, left < mine);
      count = each;
    }
    return place;
  }
};

// A problem whose rows are cut into tiles. kSummaryBytes is what the
// planner allowed for a summary.
template <class Problem, int kItems, int kUnroll, int kSummaryBytes>
struct Tiled : Problem {
  using typename Problem::I;
  using typename Problem::T;
  using Tiles = TiledRow<T, I, kItems, kUnroll>;
  static_assert(sizeof(Summary<T>) == kSummaryBytes);

  Summary<T>* summaries;
  FastDivmod<I> tiles;  // in a row

  DEVICE Tiles operator[](I row) const {
    return {this->logits[row], summaries + row * tiles.value, tiles.value};
  }
};

// Draws from a row whose summaries are up to date with its cut, with the whole block.
template <class T, class I, int kItems, int kUnroll>
DEVICE void draw_from(const TiledRow<T, I, kItems, kUnroll>& row, Cut<T> cut,
                      const Masses<T>& masses, u64 random, const Results<T>& results, I index) {
  constexpr int kPack = Row<T, I>::kPack;
  const auto mass = [&](Summary<T> tile) {
    return tile.max > cut.key ? u64(masses.ratio(from_key<T>(tile.max)) * masses.unit * tile.sum)
                              : 0;
  };
  const u64 above = row.reduce(mass, Plus{});
  const Draw draw(random, above, cut.ties, masses(from_key<T>(cut.key)));
  const auto weight = [&](Summary<T> tile) { return draw.is_tie ? u64(tile.ties) : mass(tile); };
  const auto place = row.locate(draw.at, weight);
  if (warp_id() != 0) return;

  // Within the tile: first the lane whose kItems consecutive logits cover the goal, then the logit.
  const Summary<T> summary = row.summaries[place.tile];
  const Masses<T> local = masses_below<T>(summary.max, masses.scale, 0x1p50);
  const auto weight_of = [&](T x) { return draw.weight(ordered_key(x), cut, local(x)); };
  u64 mine = 0;
#pragma unroll 1
  for (int i = 0; i < kItems; i += kPack) {
    const I at = row.start(place.tile) + lane_id() * kItems + i;
    Fragment<T, kPack>(row.row, at, 0).for_each([&](T x, int) { mine += weight_of(x); });
  }
  const Prefix<u64> prefix = warp_prefix_sum(mine);
  u64 left = place.left;
  if (!draw.is_tie) {  // these masses are rounded differently, so the goal carries over as a share
    left = min(u64(double(left) / double(mass(summary)) * double(prefix.total)), prefix.total - 1);
  }
  left -= prefix.before;
  const int lane = lowest_bit(ballot(left < mine));
  const I position = row.start(place.tile) + lane * kItems + lane_id();
  mine = lane_id() < kItems ? weight_of(row.row[position]) : 0;
  if (shuffle(left, lane) - warp_prefix_sum(mine).before < mine) {
    results.write(index, row.row, position, masses, draw.total);
  }
}

}  // namespace cupyops::sampling
