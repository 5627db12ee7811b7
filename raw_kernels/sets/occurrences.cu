// The index, inverse and counts of `unique`, from a way to look up each element's rank among the
// distinct values. A thread owns kItems elements of each tile.
#include "common/atomics.cuh"
#include "primitives/elements.cuh"

namespace cupyops {

// Any may be null.
struct Occurrences {
  u64* index;
  i64* inverse;
  u64* counts;

  // Must be called for every rank before `rank_elements` runs.
  DEVICE void reset(u64 rank) const {
    if (index) index[rank] = ~u64(0);
    if (counts) counts[rank] = 0;
  }
};

// For elements that are slots of a hash table.
struct RankOfSlot {
  const u32* ranks;

  DEVICE u32 operator()(u32 slot) const { return ranks[slot]; }
};

// A direct-mapped table in shared memory of a block's counts and lowest positions. The first rank
// to reach an entry keeps it, which a common rank is likely to do. Others go to global memory.
template <int kEntries, class Position>
struct OccurrenceCache {
  static constexpr u32 kFree = ~0u;
  Position firsts[kEntries], counts[kEntries];
  u32 ranks[kEntries];

  template <class Word>
  static DEVICE void lower(Word* first, Word position) {
    if (position < read_volatile(first)) atomicMin(first, position);
  }

  DEVICE void clear() {
    for (int i = threadIdx.x; i < kEntries; i += kBlock)
      firsts[i] = ~Position(0), counts[i] = 0, ranks[i] = kFree;
    __syncthreads();
  }

  DEVICE void add(u32 rank, Position position, Occurrences results) {
    const int entry = rank % kEntries;
    u32 owner = read_volatile(ranks + entry);
    if (owner == kFree) owner = atomicCAS(ranks + entry, kFree, rank);
    if (owner == rank || owner == kFree) {
      if (results.index) lower(firsts + entry, position);
      if (results.counts) atomicAdd(counts + entry, Position(1));
    } else {
      if (results.index) lower(results.index + rank, u64(position));
      if (results.counts) atomicAdd(results.counts + rank, u64(1));
    }
  }

  DEVICE void flush(Occurrences results) {
    __syncthreads();
    for (int i = threadIdx.x; i < kEntries; i += kBlock) {
      if (ranks[i] == kFree) continue;
      if (results.index) lower(results.index + ranks[i], u64(firsts[i]));
      if (results.counts) atomicAdd(results.counts + ranks[i], u64(counts[i]));
    }
  }
};

// kEntries, the size of the cache, is 0 if only the inverse is wanted.
template <int kItems, int kEntries, int kSharedBytes, class RankOf, class Elements>
DEVICE void rank_elements(Occurrences results, RankOf rank_of, Elements elements) {
  using Table = OccurrenceCache<max(kEntries, 1), Bits<sizeof(elements.size)>>;
  static_assert(kSharedBytes == (kEntries ? sizeof(Table) : 0));
  [[maybe_unused]] Table* cache = dynamic_shared<Table>();
  if constexpr (kEntries > 0) cache->clear();
  elements.template for_each_tile<kItems>([&](const auto& values, auto first) {
    u32 ranks[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) ranks[i] = rank_of(values[i]);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const auto position = first + i * kBlock;
      if (position >= elements.size) continue;
      if (results.inverse) store_word<kOnce>(results.inverse + position, i64(ranks[i]));
      if constexpr (kEntries > 0) cache->add(ranks[i], position, results);
    }
    return true;
  });
  if constexpr (kEntries > 0) cache->flush(results);
}

}  // namespace cupyops
