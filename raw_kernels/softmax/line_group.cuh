// How a block's threads divide into groups, and the all-reduce of states within a group.
#pragma once

#include "common/cluster.cuh"
#include "common/pack.cuh"
#include "primitives/group_reduce.cuh"

namespace cupyops::softmax {

// The threads of a block that reduce one line together, or with kColumns one pack of lines. In a
// cluster, the groups at the same position in each block share the line.
//
//   kColumns      a pack is one element of each of kPack neighbouring lines, not kPack of one line
//   kLanes        threads in the group: a power of two, up to the whole block
//   kPack         elements in one vector access
//   kItems        packs that a thread loads at a time
//   kPeeled       rows may start or end between pack boundaries. For columns, see pack_lines.cuh
//   kLaneStride   the difference in threadIdx.x between consecutive lanes. That many groups are
//                 interleaved, which the planner chooses so that a warp's accesses coalesce
//   kStateBytes   the bytes of shared memory or scratch that the planner allows for a state
//   kMergeStates  the states that it reserves shared memory for, for `merge`
template <bool kColumns, int kLanes_, int kPack_, int kItems_, bool kPeeled_, int kLaneStride_,
          int kStateBytes, int kMergeStates>
struct LineGroup {
  static constexpr int kLanes = kLanes_, kPack = kPack_, kItems = kItems_,
                       kLaneStride = kLaneStride_;
  static constexpr bool kPeeled = kPeeled_ && !kColumns, kShifted = kPeeled_ && kColumns;

  static constexpr int kGroups = kBlock / kLanes;
  static constexpr int kPackLines = kColumns ? kPack : 1;   // lines that a pack covers
  static constexpr int kPackLength = kColumns ? 1 : kPack;  // positions that it covers in each
  static constexpr int kTileLines = kGroups * kPackLines;   // lines that the block covers

  static constexpr int stride = kLanes * kPackLength;  // positions between a thread's packs

  static constexpr int kWarpLanes = min(kLanes, max(kWarp / kLaneStride, 1));  // in the same warp
  static constexpr int kGroupWarps = kLanes / kWarpLanes;

  // With kShifted, a warp's lanes are a multiple of kPack apart, so they cover the same columns.
  static DEVICE int lane() {
    static_assert(!kShifted || kGroupWarps % kPack == 0);
    return kShifted ? rank() % kWarpLanes * kGroupWarps + rank() / kWarpLanes : rank();
  }
  static DEVICE int first_line() { return group() * kPackLines; }

  // Must precede each `merge`, as early as possible. It signals to the cluster that this block has
  // started and has finished the previous `merge`, so its shared memory may be written.
  static DEVICE void prepare_merge() {
    if constexpr (kCluster > 1) cluster_arrive_relaxed();
  }

  // Gives every thread the state of its whole line: shuffles within a warp, shared `memory` across
  // warps, and distributed shared memory across blocks. Every thread of the cluster must call it.
  // The states are for the lines that start `shift` before the group's.
  template <class State>
  static DEVICE void merge(State (&states)[kPackLines], void* memory, int shift = 0) {
    static_assert(sizeof(State) <= kStateBytes, "the planner's state size is too small");
#pragma unroll
    for (State& state : states) state = state.template combined_in_warp<kWarpLanes, kLaneStride>();

    if constexpr (kGroupWarps > 1 || kCluster > 1) {
      static_assert((kGroupWarps + kCluster + 1) * kTileLines == kMergeStates,
                    "the planner reserves a different amount of shared memory");
      State* const per_warp = static_cast<State*>(memory);
      State* const per_block = per_warp + kGroupWarps * kTileLines;
      State* const totals = per_block + kCluster * kTileLines;
      if (rank() % kWarpLanes == 0) {
#pragma unroll
        for (int i = 0; i < kPackLines; ++i) {
          per_warp[rank() / kWarpLanes * kTileLines + slot(i - shift)] = states[i];
        }
      }
      __syncthreads();
      if constexpr (kCluster > 1) {
        cluster_wait();
        // The shuffle tells the compiler that the loop is uniform across the warp.
        for (int first = shuffle(warp_id(), 0) * kWarp; first < kReducers; first += kBlock) {
          const int i = first + lane_id();
          const State partial = reduce_partials<kGroupWarps>(per_warp, i);
          for (int peer = i / kTileLines; peer < kCluster; peer += kReducers / kTileLines) {
            *cluster_peer(per_block + cluster_rank() * kTileLines + i % kTileLines, peer) = partial;
          }
        }
        sync_warp();
        if (warp_id() * kWarp < kReducers) cluster_arrive();  // only these warps have written
        else cluster_arrive_relaxed();
        cluster_wait();
      }
      for (int first = shuffle(warp_id(), 0) * kWarp; first < kReducers; first += kBlock) {
        const int i = first + lane_id();
        const State total = kCluster > 1 ? reduce_partials<kCluster>(per_block, i)
                                         : reduce_partials<kGroupWarps>(per_warp, i);
        if (i < kTileLines) totals[i] = total;
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kPackLines; ++i) states[i] = totals[slot(i - shift)];
    }
  }

 private:
  // The threads that reduce the partial states in shared memory: one for each line, or a whole warp
  // if the tile has fewer lines than that.
  static constexpr int kReducers = max(kTileLines, kWarp);

  // Among the group's threads, in the order of threadIdx.x.
  static DEVICE int rank() {
    return kLaneStride == kGroups ? threadIdx.x / kLaneStride : threadIdx.x / kLaneStride % kLanes;
  }

  static DEVICE int group() {
    const int outer = kLaneStride == kGroups ? 0 : threadIdx.x / (kLaneStride * kLanes);
    return outer * kLaneStride + threadIdx.x % kLaneStride;
  }

  // The column in shared memory for line i of this thread's pack. Neighbouring groups use
  // neighbouring banks. A negative i is a line of the group before, and wraps round the tile.
  static DEVICE int slot(int i) {
    return (i & (kPackLines - 1)) * kGroups + (i < 0 ? (group() - 1) & (kGroups - 1) : group());
  }

  // Merges column `thread % kTileLines` of states[kCount][kTileLines].
  template <int kCount, class State>
  static DEVICE State reduce_partials(const State* states, u32 thread) {
    constexpr int kLineThreads = min(kCount, kReducers / kTileLines);
    constexpr int kStep = kLineThreads * kTileLines;
    const State partial = reduce_pairwise<kCount / kLineThreads, kStep>(states + thread % kStep);
    return partial.template combined_in_warp<kLineThreads, kTileLines>();
  }

  // Pairwise, so that only log2(kCount) exponentials depend on each other.
  template <int kCount, int kStep, class State>
  static DEVICE State reduce_pairwise(const State* first) {
    constexpr int kHalf = kCount / 2;
    if constexpr (kCount == 1) {
      return *first;
    } else {
      return State::combine(reduce_pairwise<kHalf, kStep>(first),
                            reduce_pairwise<kHalf, kStep>(first + kHalf * kStep));
    }
  }
};

// A LineGroup whose size and lane stride are kernel arguments, so that one compiled kernel serves
// every shape. It has no vector accesses and no clusters. Both numbers are powers of two.
template <int kItems_, int kStateBytes>
struct DynamicLineGroup {
  static constexpr int kPack = 1, kPackLines = 1, kPackLength = 1, kItems = kItems_;
  static constexpr bool kPeeled = false, kShifted = false;

  int stride;  // positions between a thread's elements, which is the number of lanes
  DynamicGroup threads;

  DEVICE int lane() const { return threads.rank(); }
  DEVICE int tile_lines() const { return threads.in_block(); }
  DEVICE int first_line() const { return threads.number(); }

  // `memory` is kBlock states of shared memory. Every thread of the block must call.
  template <class State>
  DEVICE void merge(State (&states)[1], void* memory) const {
    static_assert(sizeof(State) <= kStateBytes, "the planner's state size is too small");
    const auto combine = [](State a, State b) { return State::combine(a, b); };
    states[0] = threads.reduce(states[0], combine, static_cast<State*>(memory));
  }
};

}  // namespace cupyops::softmax
