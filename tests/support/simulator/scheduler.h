// What a simulated thread can ask of the scheduler.
#pragma once

struct SimIndex {
  unsigned x;
};

enum SimCollective { kSimSync, kSimShuffle, kSimBallot };

extern "C" {
extern SimIndex threadIdx, blockIdx, blockDim, gridDim;
extern int sim_warp_size;

// Waits for the whole warp and returns every lane's word.
const unsigned* sim_exchange(unsigned word, SimCollective kind);
// Waits for the whole block and returns the sum of its votes.
int sim_block_barrier(bool vote);
void* sim_static_shared(const void* tag, unsigned long bytes);
void* sim_dynamic_shared();
int sim_cluster_rank();
void sim_cluster_arrive();
void sim_cluster_wait();
void* sim_cluster_peer(const void* shared, int rank);
// Ends the launch with an error.
[[noreturn]] void sim_fail(const char* reason);
}
