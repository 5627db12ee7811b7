// Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"), and its seeds.
#pragma once

#include "common/base.cuh"

namespace cupyops::sampling {

// The first half of the output for the 128-bit counter (low, high).
DEVICE u64 philox(u64 key, u64 low, u64 high) {
  u32 k0 = u32(key), k1 = u32(key >> 32);
  u32 c0 = u32(low), c1 = u32(low >> 32), c2 = u32(high), c3 = u32(high >> 32);
#pragma unroll
  for (int round = 0; round < 10; ++round) {
    const u64 first = u64(0xD2511F53u) * c0, second = u64(0xCD9E8D57u) * c2;
    c0 = u32(second >> 32) ^ c1 ^ k0, c1 = u32(second);
    c2 = u32(first >> 32) ^ c3 ^ k1, c3 = u32(first);
    k0 += 0x9E3779B9u, k1 += 0xBB67AE85u;
  }
  return u64(c1) << 32 | c0;
}

// A row's random number has the seed as its key, and (row, offset) as its counter. `advance` runs
// in one thread of a launch before those that draw.

struct FixedSeed {
  u64 seed;

  DEVICE void advance() const {}
  DEVICE u64 random(u64 row) const { return philox(seed, row, 0); }
};

struct DeviceSeed {
  const u64* seed;
  u64* offset;

  DEVICE void advance() const { ++*offset; }
  DEVICE u64 random(u64 row) const { return philox(*seed, row, *offset - 1); }
};

}  // namespace cupyops::sampling
