// How a block's threads divide into teams, and how a team merges what its threads have summed.
#pragma once

#include "cluster.cuh"
#include "pack.cuh"

namespace cupyops {

// A team of kLanes threads in each block of the cluster shares a line. Each thread takes kItems
// packs of kPack elements at a time. For rows, a team's threads are neighbours and packs run along
// the line. For columns, teams are interleaved and each has a pack of kPack lines.
template <bool kColumns_, int kLanes_, int kPack_, int kItems_, bool kPeeled_ = false,
          Reuse kReads_ = kKeep, Reuse kWrites_ = kKeep>
struct Team {
  static constexpr bool kColumns = kColumns_, kPeeled = kPeeled_;
  static constexpr int kLanes = kLanes_, kPack = kPack_, kItems = kItems_;
  static constexpr Reuse kReads = kReads_, kWrites = kWrites_;

  static constexpr int kTeams = kBlock / kLanes;
  static constexpr int kWide = kColumns ? kPack : 1;  // lines in a pack
  static constexpr int kLong = kColumns ? 1 : kPack;  // positions in a pack
  static constexpr int kLines = kTeams * kWide;       // in a block

  static DEVICE int lane() { return kColumns ? threadIdx.x / kTeams : threadIdx.x % kLanes; }
  static DEVICE int first_line() {
    return (kColumns ? threadIdx.x % kTeams : threadIdx.x / kLanes) * kWide;
  }

  // Comes before each `merge`, the earlier the better: it tells the cluster that this block is
  // running and has done with the last one.
  static DEVICE void prepare() {
    if constexpr (kCluster > 1) cluster_arrive_relaxed();
  }

  // Gives every thread the state of its whole line. The whole cluster must make the call. A team
  // that is wider than a warp needs (kFar + kCluster + 1) * kLines states of shared `memory`.
  template <class State>
  static DEVICE void merge(State (&states)[kWide], void* memory) {
    constexpr int kApart = kColumns ? kTeams : 1;
    constexpr int kNear = least(kLanes, greatest(kWarp / kApart, 1));  // lanes in the same warp
    constexpr int kFar = kLanes / kNear;
#pragma unroll
    for (State& state : states) state = state.template merged_in_warp<kNear, kApart>();

    if constexpr (kFar > 1 || kCluster > 1) {
      State* const of_warps = static_cast<State*>(memory);
      State* const of_blocks = of_warps + kFar * kLines;
      State* const totals = of_blocks + kCluster * kLines;
      if (lane() % kNear == 0) {
#pragma unroll
        for (int i = 0; i < kWide; ++i) of_warps[lane() / kNear * kLines + slot(i)] = states[i];
      }
      __syncthreads();
      if constexpr (kCluster > 1) {
        cluster_wait();
        for (int line = threadIdx.x; line < kLines; line += kBlock) {
          const State mine = fold<kFar>(of_warps + line);
#pragma unroll
          for (int rank = 0; rank < kCluster; ++rank) {
            *cluster_peer(of_blocks + cluster_rank() * kLines + line, rank) = mine;
          }
        }
        sync_warp();
        if (warp_id() * kWarp < kLines) cluster_arrive();  // only these warps have written
        else cluster_arrive_relaxed();
        cluster_wait();
      }
      for (int line = threadIdx.x; line < kLines; line += kBlock) {
        totals[line] =
            kCluster > 1 ? fold<kCluster>(of_blocks + line) : fold<kFar>(of_warps + line);
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kWide; ++i) states[i] = totals[slot(i)];
    }
  }

 private:
  // Where the i-th line of this thread's pack is kept: neighbouring teams use neighbouring banks.
  static DEVICE int slot(int i) { return i * kTeams + first_line() / kWide; }

  // A tree, for a short chain of dependent exponentials.
  template <int kCount, class State>
  static DEVICE State fold(const State* first) {
    if constexpr (kCount == 1) return *first;
    else return fold<kCount / 2>(first).merged(fold<kCount / 2>(first + kCount / 2 * kLines));
  }
};

}  // namespace cupyops
