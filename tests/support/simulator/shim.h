// The part of CUDA and HIP that the kernels use, for g++. Included ahead of every kernel.
#pragma once

#include "scheduler.h"

#define CUPYOPS_HOST_BUILD
#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __cluster_dims__(...)

inline void __syncthreads() { sim_block_barrier(0); }
inline int __syncthreads_count(bool vote) { return sim_block_barrier(vote); }
inline void __threadfence() {}
inline void __threadfence_system() {}
inline void __syncwarp() { sim_exchange(0, kSimSync); }

// Each vendor's spelling takes the other's warp size badly, as on hardware: the NVIDIA forms only
// know 32 lanes.
inline unsigned __shfl(unsigned word, int lane) {
  return sim_exchange(word, kSimShuffle)[lane & (sim_warp_size - 1)];
}
inline unsigned __shfl_xor(unsigned word, int mask) { return __shfl(word, threadIdx.x ^ mask); }
inline unsigned __shfl_up(unsigned word, int lanes) {
  const int lane = threadIdx.x % sim_warp_size;
  return __shfl(word, lane < lanes ? lane : lane - lanes);
}
inline unsigned long long __ballot(bool vote) {
  const unsigned* votes = sim_exchange(vote, kSimBallot);
  unsigned long long mask = 0;
  for (int lane = 0; lane < sim_warp_size; ++lane) mask |= (unsigned long long)votes[lane] << lane;
  return mask;
}
inline void sim_require_full(unsigned mask) {
  if (mask != ~0u || sim_warp_size != 32)
    sim_fail("a _sync intrinsic's mask is not the whole warp");
}
inline unsigned __shfl_sync(unsigned mask, unsigned word, int lane) {
  return sim_require_full(mask), __shfl(word, lane);
}
inline unsigned __shfl_xor_sync(unsigned mask, unsigned word, int lanes) {
  return sim_require_full(mask), __shfl_xor(word, lanes);
}
inline unsigned __shfl_up_sync(unsigned mask, unsigned word, int lanes) {
  return sim_require_full(mask), __shfl_up(word, lanes);
}
inline unsigned __ballot_sync(unsigned mask, bool vote) {
  return sim_require_full(mask), __ballot(vote);
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline int __clz(unsigned bits) { return bits ? __builtin_clz(bits) : 32; }
inline int __clzll(unsigned long long bits) { return bits ? __builtin_clzll(bits) : 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}

// Threads switch only at barriers and collectives, so plain code is atomic.
#define SIM_ATOMIC(name, result)   \
  template <class T>               \
  T name(T* address, T value) {    \
    static_assert(sizeof(T) >= 4); \
    const T old = *address;        \
    *address = result;             \
    return old;                    \
  }
SIM_ATOMIC(atomicAdd, old + value)
SIM_ATOMIC(atomicAnd, old& value)
SIM_ATOMIC(atomicOr, old | value)
SIM_ATOMIC(atomicXor, old ^ value)
SIM_ATOMIC(atomicMax, old < value ? value : old)
SIM_ATOMIC(atomicMin, value < old ? value : old)
SIM_ATOMIC(atomicExch, value)

template <class T>
T atomicCAS(T* address, T expected, T value) {
  const T old = *address;
  if (old == expected) *address = value;
  return old;
}

extern "C" {
#define SIM_MATH(name) \
  double name(double); \
  float name##f(float)
SIM_MATH(exp);
SIM_MATH(exp2);
SIM_MATH(expm1);
SIM_MATH(log);
SIM_MATH(log2);
SIM_MATH(log1p);
SIM_MATH(fabs);
SIM_MATH(sin);
SIM_MATH(cos);
SIM_MATH(sqrt);
SIM_MATH(rint);
SIM_MATH(floor);
SIM_MATH(ceil);
SIM_MATH(trunc);
SIM_MATH(log10);
SIM_MATH(tan);
SIM_MATH(asin);
SIM_MATH(acos);
SIM_MATH(atan);
SIM_MATH(sinh);
SIM_MATH(cosh);
SIM_MATH(tanh);
SIM_MATH(asinh);
SIM_MATH(acosh);
SIM_MATH(atanh);
double fmax(double, double), fmin(double, double), atan2(double, double), hypot(double, double);
float fmaxf(float, float), fminf(float, float), atan2f(float, float), hypotf(float, float);
double fma(double, double, double), pow(double, double);
float fmaf(float, float, float), powf(float, float);
}

namespace cupyops {

template <class T>
T& static_shared() {
  static const char tag = 0;
  return *static_cast<T*>(sim_static_shared(&tag, sizeof(T)));
}

template <class T>
T* dynamic_shared() {
  return static_cast<T*>(sim_dynamic_shared());
}

inline int cluster_rank() { return sim_cluster_rank(); }
inline void cluster_arrive() { sim_cluster_arrive(); }
inline void cluster_wait() { sim_cluster_wait(); }

template <class T>
T* cluster_peer(T* shared, int rank) {
  return static_cast<T*>(sim_cluster_peer(shared, rank));
}

}  // namespace cupyops

// Calls an entry point with arguments given by address, as a driver does.
template <class... Parameters>
void sim_call(void (*entry)(Parameters...), void** arguments) {
  struct Call {
    Call(void (*entry)(Parameters...), Parameters... values) { entry(values...); }
  };
  Call{entry, *static_cast<Parameters*>(*arguments++)...};  // braces evaluate left to right
}
