// How a block's threads divide into teams, and how a team merges what its threads have summed.
#pragma once

#include "common/cluster.cuh"
#include "common/pack.cuh"

namespace cupyops {

// A team of kLanes threads in each block of the cluster shares a line. Each thread takes kItems
// packs of kPack elements at a time: along the line, or if kColumns across kPack lines.
//
// A team's threads are kApart apart, with those of the next teams between them. So a warp covers a
// patch of kApart teams by kWarp / kApart lanes, which the planner shapes to suit the memory.
template <bool kColumns, int kLanes_, int kPack_, int kItems_, bool kPeeled_, int kApart>
struct Team {
  static constexpr int kLanes = kLanes_, kPack = kPack_, kItems = kItems_;
  static constexpr bool kPeeled = kPeeled_;

  static constexpr int kTeams = kBlock / kLanes;
  static constexpr int kWide = kColumns ? kPack : 1;  // lines in a pack
  static constexpr int kLong = kColumns ? 1 : kPack;  // positions in a pack
  static constexpr int kLines = kTeams * kWide;       // in a block

  static DEVICE int lane() {
    return kApart == kTeams ? threadIdx.x / kApart : threadIdx.x / kApart % kLanes;
  }
  static DEVICE int first_line() { return team() * kWide; }

  // Comes before each `merge`, the earlier the better: it tells the cluster that this block is
  // running and has done with the last one.
  static DEVICE void prepare() {
    if constexpr (kCluster > 1) cluster_arrive_relaxed();
  }

  // Gives every thread the state of its whole line. The whole cluster must make the call. A team
  // that is wider than a warp needs (kFar + kCluster + 1) * kLines states of shared `memory`.
  template <class State>
  static DEVICE void merge(State (&states)[kWide], void* memory) {
    constexpr int kNear = min(kLanes, max(kWarp / kApart, 1));  // lanes in the same warp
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
        for (int first = shuffle(warp_id(), 0) * kWarp; first < kFolders; first += kBlock) {
          const int i = first + lane_id();
          const State mine = fold<kFar>(of_warps, i);
          for (int rank = i / kLines; rank < kCluster; rank += kFolders / kLines) {
            *cluster_peer(of_blocks + cluster_rank() * kLines + i % kLines, rank) = mine;
          }
        }
        sync_warp();
        if (warp_id() * kWarp < kFolders) cluster_arrive();  // only these warps have written
        else cluster_arrive_relaxed();
        cluster_wait();
      }
      for (int first = shuffle(warp_id(), 0) * kWarp; first < kFolders; first += kBlock) {
        const int i = first + lane_id();
        const State total = kCluster > 1 ? fold<kCluster>(of_blocks, i) : fold<kFar>(of_warps, i);
        if (i < kLines) totals[i] = total;
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kWide; ++i) states[i] = totals[slot(i)];
    }
  }

 private:
  // Whole warps fold: a thread for each line, or several if lines are few, since the block waits.
  static constexpr int kFolders = max(kLines, kWarp);

  static DEVICE int team() {
    const int group = kApart == kTeams ? 0 : threadIdx.x / (kApart * kLanes);
    return group * kApart + threadIdx.x % kApart;
  }

  // Where the i-th line of this thread's pack is kept: neighbouring teams use neighbouring banks.
  static DEVICE int slot(int i) { return i * kTeams + team(); }

  // Merges column `folder % kLines` of states[kCount][kLines].
  template <int kCount, class State>
  static DEVICE State fold(const State* states, u32 folder) {
    constexpr int kSharing = min(kCount, kFolders / kLines), kStep = kSharing * kLines;
    const State mine = tree<kCount / kSharing, kStep>(states + folder % kStep);
    return mine.template merged_in_warp<kSharing, kLines>();
  }

  // Keeps the chain of dependent exponentials short.
  template <int kCount, int kStep, class State>
  static DEVICE State tree(const State* first) {
    constexpr int kHalf = kCount / 2;
    if constexpr (kCount == 1) return *first;
    else return tree<kHalf, kStep>(first).merged(tree<kHalf, kStep>(first + kHalf * kStep));
  }
};

}  // namespace cupyops
