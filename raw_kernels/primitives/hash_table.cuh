// A hash table in global memory, with open addressing and linear probing, and a Bloom filter.
//
// Both start as zeros. Keys are never removed or moved, so a slot identifies its key, and other
// arrays can hold a value for each slot.
//
// The whole grid shares the table, and a thread owns the probes for its own keys.
#pragma once

#include "common/ordered.cuh"
#include "common/pack.cuh"
#include "common/platform.cuh"

namespace cupyops {

// Equal values have equal keys: -0.0 has that of 0.0, and all NaNs have one. Only complex128 takes
// two words, and neither of those is ever zero.
template <class T>
DEVICE auto table_key(T value) {
  if constexpr (kSame<T, complex128>) {
    return Pack<u64, 2>{{ordered_key(value.real), ordered_key(value.imag)}};
  } else if constexpr (kSame<T, complex64>) {
    return Pack<u64, 1>{{u64(ordered_key(value.real)) << 32 | ordered_key(value.imag)}};
  } else {
    return Pack<Select<sizeof(T) == 8, u64, u32>, 1>{{ordered_key(value)}};
  }
}

// Two rounds of xor-shift and multiply. One multiplication alone clusters evenly spaced keys.
template <class Word, int kWords>
DEVICE u64 hash_of(Pack<Word, kWords> key) {
  u64 hash = 0;
#pragma unroll
  for (int w = 0; w < kWords; ++w) {
    hash ^= key[w];
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15ull;
  }
  return (hash ^ hash >> 32) * 0xd6e8feb86659fd93ull;
}

// A number below `count`, from the high bits of a hash.
DEVICE u32 hash_below(u64 hash, u32 count) { return __umulhi(u32(hash >> 32), count); }
DEVICE u64 hash_below(u64 hash, u64 count) { return __umul64hi(hash, count); }

// Each key sets two bits of one word. With no words, it excludes nothing.
struct BloomFilter {
  u32* words;
  u32 size;

  static DEVICE u32 bits_of(u64 hash) { return 1u << (hash >> 32) % 32 | 1u << (hash >> 37) % 32; }

  DEVICE void add(u64 hash) const {
    if (size) atomicOr(words + hash_below(hash, size), bits_of(hash));
  }
  DEVICE bool excludes(u64 hash) const {
    return size && (bits_of(hash) & ~words[hash_below(hash, size)]);
  }
};

// Slots come in buckets that one load reads, and probing starts at a bucket's first slot. Zero
// marks a free slot, so the key zero is kept as 1 in an extra bucket after the others.
//
//   T  the type of the values that are inserted
//   S  the type of a slot's number, u32 or u64
template <class T, class S>
struct HashTable {
  using Slot = S;
  using Key = decltype(table_key(T()));
  static constexpr int kBucket = kPackBytes / sizeof(Key);
  static constexpr Slot kNoSlot = ~Slot(0);

  Key* keys;
  Slot buckets;     // without the extra one
  Slot max_probes;  // buckets that a search looks at before it gives up

  struct Probe {
    Key key;  // as it is stored
    Slot bucket;
  };

  DEVICE Probe first_probe(Key key) const {
    const Slot bucket = hash_below(hash_of(key), buckets);
    const bool is_zero = !key[0];
    key[0] |= is_zero;
    return {key, is_zero ? buckets : bucket};
  }
  DEVICE Slot after(Slot bucket) const { return bucket + 1 < buckets ? bucket + 1 : 0; }

  // Sets each value's slot, or kNoSlot. The first probes of all N are in flight together.
  template <int N>
  DEVICE void find(const T (&values)[N], Slot (&slots)[N], BloomFilter filter = {}) const {
    bool excluded[N];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      slots[i] = first_probe(table_key(values[i])).bucket;
      excluded[i] = filter.excludes(hash_of(table_key(values[i])));
    }
    Pack<Key, kBucket> seen[N] = {};
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (!excluded[i]) seen[i] = load<kBucket>(keys + slots[i] * kBucket);
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const Key key = first_probe(table_key(values[i])).key;
      Slot bucket = slots[i];
      slots[i] = kNoSlot;
      for (Slot left = max_probes;;) {
#pragma unroll
        for (int j = 0; j < kBucket; ++j) {
          if (same_bits(seen[i][j], key)) slots[i] = bucket * kBucket + j;
        }
        if (slots[i] != kNoSlot || !seen[i][kBucket - 1][0] || !--left) break;
        bucket = after(bucket);
        seen[i] = load<kBucket>(keys + bucket * kBucket);
      }
    }
  }

  // As `find`, but inserts the absent values whose bits are set in `wanted`. Returns a bit for each
  // that this thread inserted. After a search gives up, the warp inserts no more and leaves
  // kNoSlot. The whole warp must make the call.
  template <int N>
  DEVICE u32 find_or_insert(const T (&values)[N], u32 wanted, Slot (&slots)[N]) const {
    find(values, slots);
    u32 absent = 0, inserted = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) absent |= u32(slots[i] == kNoSlot) << i;
    absent &= wanted;
    if (!ballot(absent)) return 0;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const bool is_absent = absent >> i & 1;
      const LaneMask lanes = ballot(is_absent);
      if (!lanes) continue;
      const Key key = table_key(values[i]);
      const int leader = leader_of(key, hash_of(key) >> 32, lanes);
      if (is_absent && leader == lane_id())
        inserted |= u32(insert(first_probe(key), slots[i])) << i;
      slots[i] = shuffle(slots[i], leader);
      if (ballot(is_absent && slots[i] == kNoSlot)) break;
    }
    return inserted;
  }

  // Sets `slot` unless the search gives up. Returns whether this call was the one to insert the
  // key. A key of two words claims its slot word by word, and whoever sets the last word has it.
  DEVICE bool insert(Probe probe, Slot& slot) const {
    constexpr int kWords = sizeof(Key) / sizeof(probe.key[0]);
    Slot at = probe.bucket * kBucket;
#pragma unroll 1
    for (Slot left = max_probes * kBucket; left; --left) {
#pragma unroll
      for (int w = 0; w < kWords; ++w) {
        auto seen = keys[at][w];  // a stale zero only costs the atomic
        if (!seen) seen = atomicCAS(&keys[at][w], seen, probe.key[w]);
        if (seen && seen != probe.key[w]) break;
        if (w == kWords - 1) return slot = at, !seen;
      }
      at = at + 1 < buckets * kBucket ? at + 1 : 0;
    }
    return false;
  }
};

}  // namespace cupyops
