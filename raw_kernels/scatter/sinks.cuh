// Where a scatter's updates can go: the target itself, or a block's table of hot keys.
#pragma once

#include "common/atomics.cuh"
#include "scatter/updates.cuh"

namespace cupyops {

// Global memory, updated by the reducer W. With kUnaligned, a pack may overhang the array.
template <class W, bool kUnaligned>
struct Target {
  using T = typename W::Element;
  T* data;
  Gapless<T> gapless;

  template <class I, class A, int N>
  DEVICE void operator()(I key, Pack<A, N> value) const {
    T* address = data + key;
    if constexpr (kUnaligned) {
      if (address < gapless.begin || address + N > gapless.end) {
#pragma unroll
        for (int j = 0; j < N; ++j) {
          if (address + j < gapless.begin || address + j >= gapless.end) continue;
          atomic_update<W>(address + j, splat<1>(value[j]), gapless);
        }
        return;
      }
    }
    atomic_update<W>(address, value, gapless);
  }
};

// Global memory, assigned to.
template <class T>
struct AssignedTarget {
  T* data;

  template <class I, class A>
  DEVICE void operator()(I key, Pack<A, 1> value) const {
    data[key] = T(value[0]);
  }
};

// A direct-mapped table in shared memory of the totals of 2^kBits keys. Each total has kCopies
// replicas, chosen by lane.
//
// The first key to reach an entry keeps it. A common key is likely to be first, so no key that is
// left out gets much more than one in 2^kBits of all updates. The update that claims an entry still
// goes to the target, so keys that never repeat reach it in their original, coalesced order.
template <class Updates, int kBits, int kCopies = 1>
struct HotKeys {
  using R = typename Updates::Reducer;
  using A = typename Updates::A;
  using I = typename Updates::I;
  using Tag = Bits<sizeof(I)>;
  static constexpr int N = Updates::kPack, kEntries = 1 << kBits, kCells = kEntries * kCopies;
  static constexpr Tag kFree = Tag(kNoKey<I>);

  alignas(kPackBytes) A totals[N * kCells];
  Tag tags[kEntries];

  // A barrier must follow.
  DEVICE void clear() {
    for (int i = threadIdx.x; i < N * kCells; i += kBlock) totals[i] = R::identity();
    for (int i = threadIdx.x; i < kEntries; i += kBlock) tags[i] = kFree;
  }

  // Only the high bits are hashed, so the packs of a row get consecutive entries and are flushed
  // together. Without replicas each block hashes differently, so that two hot keys do not collide
  // in every block and fall back to global atomics. With replicas all hash alike: there a collision
  // slows its own block, and one slow block delays the whole kernel.
  static DEVICE int entry_of(u32 pack) {
    const u32 factor = 0x9e3779b1u * (kCopies > 1 ? 1 : 2 * blockIdx.x + 1);
    return (pack + ((pack >> kBits) * factor >> (32 - kBits))) % kEntries;
  }

  // Takes the update if its key already has an entry.
  DEVICE bool try_accumulate(I key, Pack<A, N> value) {
    const int entry = entry_of(u32(key) / N);
    Tag tag = const_cast<volatile Tag*>(tags)[entry];
    if (tag == kFree) tag = atomicCAS(tags + entry, kFree, Tag(key));
    if (tag != Tag(key)) return false;
    const int cell = entry * kCopies + threadIdx.x % kCopies;
#pragma unroll
    for (int j = 0; j < N; ++j)
      atomic_combine<typename R::Operation>(totals + j * kCells + cell, value[j]);
    return true;
  }

  // Calls sink(key, total) once for each key that has a total. A barrier must come first.
  template <class Sink>
  DEVICE void flush(Sink sink) const {
    for (int entry = threadIdx.x; entry < kEntries; entry += kBlock) {
      if (tags[entry] == kFree) continue;
      Pack<A, N> total = splat<N>(R::identity());
#pragma unroll
      for (int e = 0; e < N * kCopies; ++e) {
        total[e % N] = R::combine(total[e % N], totals[e % N * kCells + entry * kCopies + e / N]);
      }
      bool changes = false;
#pragma unroll
      for (int j = 0; j < N; ++j) changes |= !same_bits(total[j], R::identity());
      if (changes) sink(I(tags[entry]), total);
    }
  }
};

}  // namespace cupyops
