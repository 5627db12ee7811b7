// Deals out segments that are given by offsets, evenly whatever their lengths.
//
// Picture the work as a line on which each segment takes up its positions, and then kToll more for
// being a segment at all. A warp owns a stretch of that line and cuts the segments to it.
#pragma once

#include "common/platform.cuh"
#include "common/sequence.cuh"

namespace cupyops {

struct InPlace {};

// The part of a segment that lies in one stretch.
template <class I>
struct Piece {
  I segment;
  I first, stop;  // its rows
  bool leads;     // whether they begin with the segment's first
  bool ends;      // whether the segment does so in this stretch
  bool opens;     // whether it is the stretch's first
  bool idle;      // whether it is none, and its crew is there only for the warp's collectives
};

// How many groups of lanes share a piece, taking its rows in turn.
template <int kGroups_>
struct Crew {
  static constexpr int kGroups = kGroups_;
};

// Segment s covers the positions from offsets(s) to offsets(s + 1). Its rows are those positions,
// or begin at starts(s). Offsets that decrease give wrong pieces, but never one outside the rows.
//
// A crew of kDepth groups takes a piece of up to kShort rows; the whole warp takes a longer one.
template <class I, int kLanes, int kDepth, int kShort, int kToll, class Offsets, class Starts>
struct Segments {
  using Offset = I;
  static constexpr int kCrews = kWarp / (kLanes * kDepth);
  Offsets offsets;
  I count;
  Starts starts;

  DEVICE i64 length(I segment) const { return offsets(segment + 1) - offsets(segment); }
  DEVICE i64 mark(I segment) const { return offsets(segment) + i64(segment) * kToll; }

  // The segment at a point of the line. A search is all waiting, so each lane makes a probe.
  DEVICE I find(i64 point) const {
    I low = 0;
    for (I high = count; high - low > 1;) {
      const I stride = ceil_div(high - low, I(kWarp)), ahead = lane_id() * stride;
      const bool passed = ahead > 0 && ahead < high - low && mark(low + ahead) <= point;
      low += count_bits(ballot(passed)) * stride;
      high = low + min(stride, high - low);
    }
    return low;
  }

  // The whole warp calls visit(piece, crew) for the pieces of one of `stretches`.
  template <class Visit>
  DEVICE void for_each_piece(i64 stretch, i64 stretches, Visit visit) const {
    const i64 begin = mark(0), size = ceil_div(max(mark(count) - begin, i64(1)), stretches);
    const i64 from = begin + stretch * size, to = from + size;
    const I opener = find(from), beyond = I(min(i64(count), opener + size / kToll + 2));
    I reached = 0;  // keeps long pieces apart, or bad offsets could make for endless work
    for (I base = opener; base < beyond; base += kWarp) {
      // Each lane cuts one segment.
      const I segment = min(base + lane_id(), beyond - 1);
      const i64 low = offsets(segment), high = offsets(segment + 1), paid = i64(segment) * kToll;
      const bool exists =
          base + lane_id() < beyond && low + paid < to && high + paid + kToll > from;
      I stop = I(max(low, min(high, to - paid)));
      I first = I(min(max(low, from - paid), i64(stop)));
      const LaneMask leading = ballot(first == low);
      const LaneMask ending = ballot(exists && high + paid + kToll <= to);
      // The first piece that goes on is the last, even if bad offsets suggest more.
      const LaneMask pieces = ballot(exists) & (ending ^ (ending + 1));
      const LaneMask shorts = pieces & ballot(kCrews > 1 && stop - first <= kShort);
      if constexpr (!kSame<Starts, InPlace>) {
        const I shift = I(starts(segment) - low);
        first += shift, stop += shift;
      }
      const auto piece_of = [&](int lane, I first, I stop, bool idle) -> Piece<I> {
        const bool leads = leading >> lane & 1, ends = ending >> lane & 1;
        return {base + lane, first, idle ? first : stop, leads, ends, base + lane == opener, idle};
      };

      if constexpr (kCrews > 1) {
#pragma unroll 1
        for (int done = 0; done < kWarp && shorts >> done; done += kCrews) {
          const int lane = done + lane_id() / (kWarp / kCrews);
          const auto from_lane = [&](I value) {
            return kCrews < kWarp ? shuffle(value, lane) : value;
          };
          const bool idle = !(shorts >> lane & 1);
          visit(piece_of(lane, from_lane(first), from_lane(stop), idle), Crew<kDepth>{});
        }
      }
      for (LaneMask longs = pieces & ~shorts; longs; longs &= longs - 1) {
        const int lane = lowest_bit(longs);
        Piece<I> piece = piece_of(lane, shuffle(first, lane), shuffle(stop, lane), false);
        if constexpr (kSame<Starts, InPlace>) {
          piece.first = max(piece.first, reached), reached = max(reached, piece.stop);
        }
        visit(piece, Crew<kWarp / kLanes>{});
      }
      if (~ending) return;
    }
  }
};

}  // namespace cupyops
