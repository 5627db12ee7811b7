// What differs between NVRTC and hiprtc, behind one set of names.
//
// The kernels include no system header: hiprtc ships none, and NVRTC starts faster without them.
// The dispatcher defines CUPYOPS_WARP (lanes in a warp) and CUPYOPS_AMD (0 or 1). Inline PTX sits
// behind CUPYOPS_PTX and always has a portable fallback.
#pragma once

#include "common/base.cuh"

namespace cupyops {

constexpr int kWarp = CUPYOPS_WARP;
constexpr int kBlock = CUPYOPS_BLOCK;  // threads in a block, always whole warps
constexpr int kWarps = kBlock / kWarp;

DEVICE int lane_id() { return threadIdx.x % kWarp; }
DEVICE int warp_id() { return threadIdx.x / kWarp; }

// A grid-stride loop: `for (const i64 i : grid_stride(count))` deals [0, count) to the threads.
struct GridStride {
  i64 position, count;

  DEVICE GridStride begin() const { return *this; }
  DEVICE GridStride end() const { return *this; }
  DEVICE bool operator!=(GridStride) const { return position < count; }
  DEVICE void operator++() { position += i64(gridDim.x) * kBlock; }
  DEVICE i64 operator*() const { return position; }
};

DEVICE GridStride grid_stride(i64 count) { return {i64(blockIdx.x) * kBlock + threadIdx.x, count}; }

// ---- Warp collectives. Every lane of the warp must make the call. ----

using LaneMask = Select<kWarp == 64, u64, u32>;

#if CUPYOPS_AMD
DEVICE u32 shuffle_word(u32 word, int lane) { return __shfl(word, lane); }
DEVICE u32 shuffle_word_xor(u32 word, int mask) { return __shfl_xor(word, mask); }
DEVICE u32 shuffle_word_up(u32 word, int lanes) { return __shfl_up(word, lanes); }
DEVICE LaneMask ballot(bool vote) { return LaneMask(__ballot(vote)); }
#else
DEVICE u32 shuffle_word(u32 word, int lane) { return __shfl_sync(~0u, word, lane); }
DEVICE u32 shuffle_word_xor(u32 word, int mask) { return __shfl_xor_sync(~0u, word, mask); }
DEVICE u32 shuffle_word_up(u32 word, int lanes) { return __shfl_up_sync(~0u, word, lanes); }
DEVICE LaneMask ballot(bool vote) { return __ballot_sync(~0u, vote); }
#endif

// Orders shared-memory accesses among the lanes of a warp.
DEVICE void sync_warp() {
#ifdef __HIP_DEVICE_COMPILE__
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#else
  __syncwarp();
#endif
}

template <class T, class Move>
DEVICE T move_by_words(T value, Move move) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  copy_bytes<sizeof(T)>(words, &value);
#pragma unroll
  for (int i = 0; i < int(sizeof(words) / 4); ++i) words[i] = move(words[i]);
  copy_bytes<sizeof(T)>(&value, words);
  return value;
}

// The value that `lane` holds. Lane numbers wrap round the warp.
template <class T>
DEVICE T shuffle(T value, int lane) {
  return move_by_words(value, [=](u32 word) { return shuffle_word(word, lane & (kWarp - 1)); });
}

template <class T>
DEVICE T shuffle_xor(T value, int mask) {
  return move_by_words(value, [=](u32 word) { return shuffle_word_xor(word, mask); });
}

// The value of the lane that is `lanes` lower, or this lane's own if there is none.
template <class T>
DEVICE T shuffle_up(T value, int lanes) {
  return move_by_words(value, [=](u32 word) { return shuffle_word_up(word, lanes); });
}

DEVICE int count_bits(u32 bits) { return __popc(bits); }
DEVICE int count_bits(u64 bits) { return __popcll(bits); }
template <class Word>
DEVICE int lowest_bit(Word bits) {
  return count_bits(Word(~bits & (bits - 1)));
}
DEVICE LaneMask lanes_below() { return (LaneMask(1) << lane_id()) - 1; }

// The lanes that hold the same digit as this one.
template <int kBits>
DEVICE LaneMask match_digit(int digit) {
  LaneMask peers = ~LaneMask(0);
#pragma unroll
  for (int bit = 0; bit < kBits; ++bit) {
#if CUPYOPS_PTX  // from the portable form, NVRTC makes twice the instructions
    u32 agreeing;
    asm volatile(
        "{ .reg .pred set; setp.ne.u32 set, %1, 0; vote.sync.ballot.b32 %0, set, -1;"
        "  @!set not.b32 %0, %0; }"
        : "=r"(agreeing)
        : "r"(digit & 1 << bit));
    peers &= agreeing;
#else
    const bool set = digit >> bit & 1;
    const LaneMask votes = ballot(set);
    peers &= set ? votes : ~votes;
#endif
  }
  return peers;
}

// ---- Shared memory. A host build supplies its own, one copy for each block. ----

constexpr int kStaticSharedBytes = 2048;  // what the planner sets aside in each block

#ifndef CUPYOPS_HOST_BUILD
// One uninitialised T for each block and each type T. Together these stay within
// kStaticSharedBytes; anything larger is dynamic.
template <class T>
DEVICE T& static_shared() {
  static_assert(sizeof(T) <= kStaticSharedBytes, "use dynamic_shared");
  __shared__ T storage;
  return storage;
}

// The launch's dynamic shared memory, 16-byte aligned.
template <class T>
DEVICE T* dynamic_shared() {
  extern __shared__ Bits<16> dynamic_storage[];
  return reinterpret_cast<T*>(dynamic_storage);
}
#endif

}  // namespace cupyops
