// Merge-path partitioning (Merrill and Garland) of segments that are given by offsets.
//
// The merge path has one step for each row and kSegmentCost steps for each segment's end, so equal
// parts of it are equal work whatever the segments' lengths. A warp owns one such part, its *warp
// range*. It searches for the segment where that starts, and clips the segments to it.
#pragma once

#include "common/sequence.cuh"
#include "primitives/group_search.cuh"

namespace cupyops {

struct NoStarts {};

// The part of a segment that lies in one warp range.
template <class I>
struct Piece {
  I segment;
  I first, stop;      // its rows
  bool is_first;      // the segment starts in this warp's range
  bool is_last;       // the segment ends in this warp's range
  bool starts_range;  // this is the first piece of the warp's range
  bool idle;          // no piece: the thread group only takes part in the warp's collectives
};

// The lane groups in the *thread group* that reduces one piece. They stride over its rows.
template <int kLaneGroups_>
struct ThreadGroupSize {
  static constexpr int kLaneGroups = kLaneGroups_;
};

// Segment s covers the positions from offsets(s) to offsets(s + 1). Its rows are those positions,
// or begin at starts(s). Offsets that decrease give wrong pieces, but never one outside the rows.
//
//   kLanes         lanes in a lane group (segmented_rows.cuh)
//   kDepth         lane groups in the thread group of a short piece
//   kMaxShortRows  the whole warp takes a piece with more rows than this
//   kSegmentCost   the fixed cost of a segment, in rows
//   Starts         a functor like Offsets, or `NoStarts`
template <class I, int kLanes, int kDepth, int kMaxShortRows, int kSegmentCost, class Offsets,
          class Starts>
struct Segments {
  using Offset = I;
  static constexpr int kThreadGroups = kWarp / (kLanes * kDepth);
  Offsets offsets;
  I count;
  Starts starts;

  DEVICE i64 length(I segment) const { return offsets(segment + 1) - offsets(segment); }
  DEVICE i64 path_position(I segment) const {
    return offsets(segment) + i64(segment) * kSegmentCost;
  }

  // The merge-path search, by the whole warp: the last segment that starts at or before `point`.
  DEVICE I find(i64 point) const {
    return warp_partition_point(I(1), count, [&](I s) { return path_position(s) <= point; }) - 1;
  }

  // The whole warp calls visit(piece, thread_group) for the pieces of one of `warp_ranges`.
  template <class Visit>
  DEVICE void for_each_piece(i64 warp_range, i64 warp_ranges, Visit visit) const {
    const i64 begin = path_position(0),
              size = ceil_div(max(path_position(count) - begin, i64(1)), warp_ranges);
    const i64 from = begin + warp_range * size, to = from + size;
    const I first_segment = find(from),
            end_segment = I(min(i64(count), first_segment + size / kSegmentCost + 2));
    I reached = 0;  // keeps long pieces disjoint, which bounds the work if offsets decrease
    for (I base = first_segment; base < end_segment; base += kWarp) {
      // Each lane clips one segment.
      const I segment = min(base + lane_id(), end_segment - 1);
      const i64 low = offsets(segment), high = offsets(segment + 1),
                cost_before = i64(segment) * kSegmentCost;
      const bool exists = base + lane_id() < end_segment && low + cost_before < to &&
                          high + cost_before + kSegmentCost > from;
      I stop = I(max(low, min(high, to - cost_before)));
      I first = I(min(max(low, from - cost_before), i64(stop)));
      const LaneMask first_pieces = ballot(first == low);
      const LaneMask last_pieces = ballot(exists && high + cost_before + kSegmentCost <= to);
      // The first piece whose segment continues past the range is the last, even with bad offsets.
      const LaneMask pieces = ballot(exists) & (last_pieces ^ (last_pieces + 1));
      const LaneMask shorts = pieces & ballot(kThreadGroups > 1 && stop - first <= kMaxShortRows);
      if constexpr (!kSame<Starts, NoStarts>) {
        const I shift = I(starts(segment) - low);
        first += shift, stop += shift;
      }
      const auto piece_of = [&](int lane, I first, I stop, bool idle) -> Piece<I> {
        const bool is_first = first_pieces >> lane & 1, is_last = last_pieces >> lane & 1;
        return {base + lane, first,   idle ? first : stop,
                is_first,    is_last, base + lane == first_segment,
                idle};
      };

      if constexpr (kThreadGroups > 1) {
#pragma unroll 1
        for (int done = 0; done < kWarp && shorts >> done; done += kThreadGroups) {
          const int lane = done + lane_id() / (kWarp / kThreadGroups);
          const auto from_lane = [&](I value) {
            return kThreadGroups < kWarp ? shuffle(value, lane) : value;
          };
          const bool idle = !(shorts >> lane & 1);
          visit(piece_of(lane, from_lane(first), from_lane(stop), idle), ThreadGroupSize<kDepth>{});
        }
      }
      for (LaneMask longs = pieces & ~shorts; longs; longs &= longs - 1) {
        const int lane = lowest_bit(longs);
        Piece<I> piece = piece_of(lane, shuffle(first, lane), shuffle(stop, lane), false);
        if constexpr (kSame<Starts, NoStarts>) {
          piece.first = max(piece.first, reached), reached = max(reached, piece.stop);
        }
        visit(piece, ThreadGroupSize<kWarp / kLanes>{});
      }
      if (~last_pieces) return;
    }
  }
};

}  // namespace cupyops
