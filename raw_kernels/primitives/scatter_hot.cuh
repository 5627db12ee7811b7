// A block's direct-mapped tables, in shared memory, of the totals of a scatter's hot keys.
//
// A block owns a table, and any of its threads may update any entry.
#pragma once

#include "primitives/scatter_sinks.cuh"

namespace cupyops {

enum Owner { kNobody, kSelf, kOther };

// Says what an entry of a table holds: an id, which is a multiple of 8, plus a mark.
//
// An id is admitted, for good, when two warps bring it with no other id between them. The odds of
// that go with the square of its frequency, so the hottest ids get the entries. What never repeats
// stays out, and reaches the target in its original, coalesced order.
template <class Word>
struct Tag {
  static constexpr Word kMarks = 7;  // none once admitted, else that of the warp that brought it
  Word word;

  DEVICE void clear() { word = ~Word(0); }
  DEVICE bool is_taken() const { return !(word & kMarks); }

  // Whether the entry is now the id's, some other's, or nobody's.
  DEVICE Owner offer(Word id, bool admits = true) {
    Word seen = read_volatile(&word);
    if (!(seen & kMarks)) return seen == id ? kSelf : kOther;
    if (!admits) return kNobody;
    const Word mine = id + 1 + warp_id() % int(kMarks);
    if ((seen & ~kMarks) != id) seen = atomicCAS(&word, seen, mine);
    if ((seen & ~kMarks) != id || seen == mine) return kNobody;
    const Word before = atomicCAS(&word, seen, id);
    return before == seen || before == id ? kSelf : kNobody;
  }
};

// One of 2^kBits entries. Only the high bits are hashed, so neighbours do not collide. Each block
// hashes differently, so that no two hot keys collide in all of them.
template <int kBits>
DEVICE int entry_of(u32 number) {
  const u32 factor = 0x9e3779b1u * (2 * blockIdx.x + 1);
  return (number + ((number >> kBits) * factor >> (32 - kBits))) % (1 << kBits);
}

// The totals of 2^kBits single cells, numbered below 2^29. Each has kCopies replicas, chosen by
// lane. A cell whose entry is taken has a second choice.
template <class R, int kBits, int kCopies = 1>
struct HotKeys {
  using A = typename R::Accumulator;
  static constexpr int kEntries = 1 << kBits;

  alignas(kPackBytes) A totals[kEntries * kCopies];
  Tag<u32> tags[kEntries];

  // A barrier must follow.
  DEVICE void clear() {
    for (int i = threadIdx.x; i < kEntries * kCopies; i += kBlock) totals[i] = R::identity();
    for (int i = threadIdx.x; i < kEntries; i += kBlock) tags[i].clear();
  }

  // Takes the update if its cell has an entry.
  DEVICE bool try_accumulate(u32 cell, A value, bool admits = true) {
    int entry = entry_of<kBits>(cell);
    Owner owner = tags[entry].offer(8 * cell, admits);
    if (owner == kOther) owner = tags[entry ^= kEntries / 2].offer(8 * cell, admits);
    if (owner != kSelf) return false;
    combine_shared<R>(totals + entry * kCopies + threadIdx.x % kCopies, value);
    return true;
  }

  // Calls sink(cell, total) once for each cell that has a total. A barrier must come first.
  template <class Sink>
  DEVICE void flush(Sink sink) const {
    for (int entry = threadIdx.x; entry < kEntries; entry += kBlock) {
      if (!tags[entry].is_taken()) continue;
      A total = R::identity();
#pragma unroll
      for (int i = 0; i < kCopies; ++i) total = R::combine(total, totals[entry * kCopies + i]);
      if (!same_bits(total, R::identity())) sink(int(tags[entry].word / 8), total);
    }
  }
};

// The totals of 2^kBits cache lines of the target. Global atomics serialise on a whole line, so hot
// keys that are neighbours would cost as much as one key with all their updates.
template <class Updates, class Target, int kBits>
struct HotLines {
  using R = typename Updates::Reducer;
  using A = typename Updates::A;
  using I = typename Updates::I;
  using T = typename Target::T;
  using Word = Bits<sizeof(I)>;
  static constexpr int kLine = 128 / sizeof(T), kEntries = 1 << kBits;
  // Elements in a pack of updates, and in a pack of totals, which fills a word where it may.
  static constexpr int N = Updates::kPack, M = max(N, Target::kWordElements);

  alignas(kPackBytes) A totals[M][kEntries * kLine / M];  // neighbouring packs in different banks
  Tag<Word> tags[kEntries];

  // Lines are numbered from the one that holds the target's element 0, which is this far into it.
  static DEVICE int lead(const Target& target) { return u64(target.data) / sizeof(T) % kLine; }

  // A barrier must follow.
  DEVICE void clear() {
    constexpr int kPack = kPackBytes / sizeof(A);
#pragma unroll 1  // short launches wait for their instructions to be fetched
    for (int i = threadIdx.x * kPack; i < kEntries * kLine; i += kBlock * kPack)
      store(&totals[0][0] + i, splat<kPack>(R::identity()));
#pragma unroll 1
    for (int i = threadIdx.x; i < kEntries; i += kBlock) tags[i].clear();
  }

  // Takes the update if its line has an entry.
  DEVICE bool try_accumulate(I key, Pack<A, N> value, const Target& target) {
    const Word at = Word(key) + lead(target);
    const int entry = entry_of<kBits>(u32(at) / kLine);
    if (tags[entry].offer(at - at % kLine) != kSelf) return false;
    const u32 cell = entry * kLine + u32(at) % kLine;
#pragma unroll
    for (int j = 0; j < N; ++j)
      combine_shared<R>(&totals[M == N ? j : cell % M + j][cell / M], value[j]);
    return true;
  }

  // A warp sends a line at a time. A barrier must come first.
  DEVICE void flush(const Target& target) const {
    for (int first = warp_id(); first < kEntries; first += kBlock) {
      const int mine = first + lane_id() * kWarps;
      for (LaneMask taken = ballot(mine < kEntries && tags[mine].is_taken()); taken;
           taken &= taken - 1) {
#pragma unroll 1
        for (int pack = lane_id(); pack < kLine / M; pack += kWarp)
          send(first + lowest_bit(taken) * kWarps, pack, target);
      }
    }
  }

  DEVICE void send(int entry, int pack, const Target& target) const {
    const I key = I(tags[entry].word + pack * M - lead(target));
    Pack<A, M> total;
    bool changes = false;
#pragma unroll
    for (int j = 0; j < M; ++j) {
      total[j] = totals[j][entry * (kLine / M) + pack];
      changes |= !same_bits(total[j], R::identity());
    }
    if constexpr (M > N) {
      if (!target.gapless.holds(target.data + key, M)) {
#pragma unroll
        for (int j = 0; j < M; ++j) {
          if (!same_bits(total[j], R::identity())) target(key + j, splat<1>(total[j]));
        }
        return;
      }
    }
    if (changes) target(key, total);
  }
};

}  // namespace cupyops
