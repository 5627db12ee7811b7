// Thread block clusters: blocks that run together and can reach each other's shared memory.
//
// Every thread of the cluster alternates between arriving at the barrier and waiting for it. A
// block's memory may be touched only once it is known to have started, and until it exits.
#pragma once

#include "common/platform.cuh"

namespace cupyops {

constexpr int kCluster = CUPYOPS_CLUSTER;  // blocks in a cluster

#if CUPYOPS_PTX >= 90

// Publishes this thread's earlier writes to those that wait.
DEVICE void cluster_arrive() { asm volatile("barrier.cluster.arrive;" ::: "memory"); }

// Arrives with nothing to publish, which saves a fence.
DEVICE void cluster_arrive_relaxed() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

DEVICE void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

DEVICE int cluster_rank() {
  int rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

// The same place in the shared memory of block `rank`.
template <class T>
DEVICE T* cluster_peer(T* shared, int rank) {
  T* peer;
  asm("mapa.u64 %0, %1, %2;" : "=l"(peer) : "l"(shared), "r"(rank));
  return peer;
}

#else

#ifndef CUPYOPS_HOST_BUILD  // which supplies its own
static_assert(kCluster == 1, "on this device each block is a cluster of its own");
DEVICE void cluster_arrive() {}
DEVICE void cluster_wait() { __syncthreads(); }
DEVICE int cluster_rank() { return 0; }
template <class T>
DEVICE T* cluster_peer(T* shared, int) {
  return shared;
}
#endif

DEVICE void cluster_arrive_relaxed() { cluster_arrive(); }

#endif

}  // namespace cupyops
