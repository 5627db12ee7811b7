// A stable sort of a scatter's updates by target row, for keys of two digits: one pass by the high
// digit, which names a *bucket*, and one within each bucket.
//
// Neither pass counts first. `sort_tiles` sorts each tile where it lies, so a bucket is one piece
// of every tile, and the pieces' starts add up to the bucket's place in the result. `sort_buckets`
// gathers a bucket and finishes it. One that exceeds a block's capacity is cut into *slices*, at
// the positions that are multiples of that capacity, and `merge_slices` interleaves those.
//
// A tile whose keys are in order is also written straight to the result. If the whole input is in
// order, the other two kernels then have nothing to do.
//
//   kBits         the most bits in the kernel's digit
//   kItems        updates that a thread owns
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
#include "common/keyed.cuh"
#include "common/locate.cuh"
#include "primitives/group_scan.cuh"

namespace cupyops {

// A block's stable counting sort of up to kBlock * kItems words.
template <int kBits, int kItems>
struct TileSort {
  static constexpr int kRadix = 1 << kBits, kCapacity = kBlock * kItems;
  static_assert(kCapacity < 1 << 16, "positions in a tile are 16-bit");
  u32 words[kCapacity];
  u32 count_pairs[kWarps][kRadix / 2];  // 16 bits for each warp and digit

  DEVICE u16* counts(int warp) { return reinterpret_cast<u16*>(count_pairs[warp]); }

  // Once sorted, the number of words with a lower digit.
  DEVICE int start(int digit, int size) { return digit < kRadix ? counts(0)[digit] : size; }

  // A thread owns `rounds` positions, kWarp apart, from this one on.
  static DEVICE int first_position(int rounds) { return warp_id() * rounds * kWarp + lane_id(); }

  // digit(i) and word(i) describe the thread's i-th position. Any padding must have the top digit.
  template <class Digit, class Word>
  DEVICE void sort(int rounds, Digit digit, Word word) {
    u16* ours = counts(warp_id());
#pragma unroll
    for (int pair = 0; pair < kRadix / 2; pair += kWarp)
      count_pairs[warp_id()][pair + lane_id()] = 0;
    sync_warp();
    u32 rank_pairs[kItems / 2] = {};
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i >= rounds) continue;
      const LaneMask peers = match_digit<kBits>(digit(i));
      const u32 rank = ours[digit(i)] + count_bits(peers & lanes_below());
      rank_pairs[i / 2] |= rank << i % 2 * 16;
      sync_warp();
      if (peers >> lane_id() == 1) ours[digit(i)] = rank + 1;
      sync_warp();
    }
    __syncthreads();
    scan_counts();
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i < rounds) words[ours[digit(i)] + u16(rank_pairs[i / 2] >> i % 2 * 16)] = word(i);
    }
    __syncthreads();
  }

  // Replaces the counts by their exclusive prefix sums, by digit and then by warp.
  DEVICE void scan_counts() {
    constexpr int kPairs = ceil_div(kRadix / 2, kBlock);
    const int first = threadIdx.x * kPairs;
    u32 totals[kPairs] = {}, start = 0;
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      if (first >= kRadix / 2) continue;
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) totals[i] += count_pairs[warp][first + i];
      start += (totals[i] & 0xffff) + (totals[i] >> 16);
    }
    start = block_prefix_sum(start).before;
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      if (first >= kRadix / 2) continue;
      u32 starts = start * 0x10001 + (totals[i] << 16);
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) {
        const u32 pair = count_pairs[warp][first + i];
        count_pairs[warp][first + i] = starts;
        starts += pair;
      }
      start = starts >> 16;
    }
  }
};

// Positions [first, stop) of the bucket that fills [begin, end) of the result.
struct alignas(16) Slice {
  int bucket, begin, end, first;
};

// The first and the last key of a tile that is in order. Any other tile has the widest range.
struct alignas(8) KeyRange {
  u32 first = 0, last = ~0u;
};

// What the three kernels share. Between them an update is one word: its position, then its low
// digit.
struct BucketSort {
  u32* tiled;         // the words, each tile sorted by bucket
  u16* piece_starts;  // [bucket][tile], and a last row of the tiles' sizes
  KeyRange* ranges;   // [tile]
  u32* sliced;        // the words of slices, each sorted by low digit
  u16* digit_starts;  // [slot][low digit], and a last column of the slices' sizes
  Slice* slices;      // [slot]; an unused one is empty
  int size, count, tiles, tile_size, slots;
  int shift;  // bits in the low digit
  int cuts;   // multiples of a block's capacity, at which a slice may begin

  DEVICE int low_digit(u32 word) const { return word & ((1 << shift) - 1); }
  DEVICE u32 word(u32 key, u32 position) const { return position << shift | low_digit(key); }
  DEVICE Keyed<u32> keyed(int bucket, u32 word) const {
    return {u32(bucket << shift | low_digit(word)), word >> shift};
  }

  // Whether all the keys came in order. The whole block calls, with a thread for each tile.
  DEVICE bool came_in_order() const {
    const int tile = min(int(threadIdx.x), tiles - 1);
    const u32 next = tile + 1 < tiles ? ranges[tile + 1].first : count << shift;
    return !__syncthreads_count(ranges[tile].last > next);
  }

  // The bucket at a position of the result, by a 32-ary search. The whole block calls.
  DEVICE int at(int position) const {
    constexpr int kProbes = 32, kLanes = kBlock / kProbes;
    int bucket = 0;
#pragma unroll 1
    for (int step = kProbes; step; step /= kProbes) {
      const int probe = min(count, bucket + int(threadIdx.x) / kLanes * step);
      int begin = 0;
#pragma unroll 8
      for (int tile = threadIdx.x % kLanes; tile < tiles; tile += kLanes)
        begin += piece_starts[probe * tiles + tile];
      begin = warp_reduce<kLanes>(begin, Plus{});
      bucket += (__syncthreads_count(begin <= position) / kLanes - 1) * step;
    }
    return bucket;
  }
};

// Turns indices into keys, which are the locator's offsets plus `origin`. A block owns a tile.
template <int kBits, int kItems, int kSharedBytes, class Locator>
DEVICE void sort_tiles(BucketSort buckets, Keyed<u32>* result, Locator locator, i64 origin,
                       i64 target_rows) {
  using I = typename Locator::Offset;
  using Tile = TileSort<kBits, kItems>;
  static_assert(sizeof(Tile) <= kSharedBytes);
  Tile& sorted = *dynamic_shared<Tile>();
  for (int slot = blockIdx.x * kBlock + threadIdx.x; slot < buckets.slots;
       slot += gridDim.x * kBlock) {
    buckets.slices[slot] = {};
  }
  for (int tile = blockIdx.x; tile < buckets.tiles; tile += gridDim.x) {
    const int first = tile * Tile::kCapacity, size = min(Tile::kCapacity, buckets.size - first);
    const int mine = first + Tile::first_position(kItems);
    // The keys wait in shared memory, which frees the registers that wide indices take.
    u32* keys = sorted.words + Tile::first_position(kItems);
    constexpr int kLoads = min(kItems, 8);
#pragma unroll 1
    for (int done = 0; done < kItems; done += kLoads) {
      Place<I> places[kLoads];
      locator.locate(places, I(mine + done * kWarp), I(kWarp), I(buckets.size), [] {});
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        const u32 key = places[i].valid ? places[i].array + origin : target_rows;
        const bool is_padding = mine + (done + i) * kWarp >= buckets.size;
        keys[(done + i) * kWarp] = is_padding ? (Tile::kRadix << buckets.shift) - 1 : key;
      }
    }
    __syncthreads();
    u32 own[kItems];
    bool falls = false;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      own[i] = keys[i * kWarp];
      falls |= own[i] < keys[i * kWarp - (i > 0 || threadIdx.x > 0)];
    }
    const bool is_in_order = !__syncthreads_count(falls);
    if (threadIdx.x == 0)
      buckets.ranges[tile] = is_in_order ? KeyRange{own[0], sorted.words[size - 1]} : KeyRange{};
#pragma unroll 4
    for (int i = threadIdx.x; i < size * is_in_order; i += kBlock)
      result[first + i] = {sorted.words[i], u32(first + i)};

    // Even if it is in order: with a branch around this, ptxas runs out of predicate registers.
    sorted.sort(
        kItems, [&](int i) { return own[i] >> buckets.shift; },
        [&](int i) { return buckets.word(own[i], mine + i * kWarp); });
    for (int bucket = threadIdx.x; bucket <= buckets.count; bucket += kBlock)
      buckets.piece_starts[bucket * buckets.tiles + tile] = sorted.start(bucket, size);
#pragma unroll 4
    for (int i = threadIdx.x; i < size; i += kBlock) buckets.tiled[first + i] = sorted.words[i];
    __syncthreads();
  }
}

// A block owns a bucket, or the first slice of one. After those tasks comes one for each multiple
// of the capacity, where another slice may begin. There are at most kBlock tiles.
template <int kBits, int kItems, int kSharedBytes>
DEVICE void sort_buckets(BucketSort buckets, Keyed<u32>* result) {
  using Tile = TileSort<kBits, kItems>;
  constexpr int kCapacity = Tile::kCapacity;
  struct Storage {
    Tile sorted;
    int piece_ends[kBlock];  // as positions of the result
    int sources[kBlock];     // plus such a position, gives one in `tiled`
  };
  static_assert(sizeof(Storage) <= kSharedBytes);
  auto& shared = *dynamic_shared<Storage>();
  const int tasks = buckets.count + buckets.cuts;
  if (buckets.came_in_order()) return;

  for (int task = blockIdx.x; task < tasks; task += gridDim.x) {
    const bool is_head = task < buckets.count;
    const int cut = (task - buckets.count + 1) * kCapacity;
    const int bucket = is_head ? task : buckets.at(cut), tile = threadIdx.x;
    const u16* starts = buckets.piece_starts + bucket * buckets.tiles + tile;
    const int start = tile < buckets.tiles ? starts[0] : 0;
    const int length = tile < buckets.tiles ? starts[buckets.tiles] - start : 0;
    const Prefix<u64> sums = block_prefix_sum(u64(start) << 32 | length);
    const int begin = sums.total >> 32, end = begin + int(sums.total);
    const bool is_whole = end - begin <= kCapacity;
    if (is_head ? begin == end : is_whole || cut == begin) continue;
    const int first = is_head ? begin : cut;
    const int stop = is_whole ? end : min(end, (first / kCapacity + 1) * kCapacity);
    const int piece_begin = begin + int(sums.before);
    shared.piece_ends[tile] = piece_begin + length;
    shared.sources[tile] = tile * buckets.tile_size + start - piece_begin;
    __syncthreads();

    const int size = stop - first, rounds = ceil_div(size, kBlock);
    const int mine = first + Tile::first_position(rounds);
    int piece = 0;
#pragma unroll
    for (int step = kBlock / 2; step; step /= 2)
      piece += shared.piece_ends[piece + step - 1] <= mine ? step : 0;
    u32 words[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const int position = mine + i * kWarp;
      words[i] = ~0u;
      if (i >= rounds || position >= stop) continue;
      while (shared.piece_ends[piece] <= position) ++piece;
      words[i] = buckets.tiled[shared.sources[piece] + position];
    }
    if (buckets.shift == 0) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (i < rounds && mine + i * kWarp < stop)
          result[mine + i * kWarp] = buckets.keyed(bucket, words[i]);
      }
      continue;
    }
    shared.sorted.sort(
        rounds, [&](int i) { return buckets.low_digit(words[i]); },
        [&](int i) { return words[i]; });

    if (is_whole) {
#pragma unroll 4
      for (int i = threadIdx.x; i < size; i += kBlock)
        result[first + i] = buckets.keyed(bucket, shared.sorted.words[i]);
      continue;
    }
    const int slot = first / kCapacity * 2 + is_head, radix = 1 << buckets.shift;
    if (threadIdx.x == 0) buckets.slices[slot] = {bucket, begin, end, first};
    for (int digit = threadIdx.x; digit <= radix; digit += kBlock) {
      buckets.digit_starts[slot * (radix + 1) + digit] =
          digit < radix ? shared.sorted.start(digit, size) : size;
    }
    for (int i = threadIdx.x; i < size; i += kBlock)
      buckets.sliced[first + i] = shared.sorted.words[i];
  }
}

// A block owns a slice. A thread finds where one digit's words go, from the counts of all the
// bucket's slices, and then moves kItems words.
template <int kItems>
DEVICE void merge_slices(BucketSort buckets, Keyed<u32>* result) {
  constexpr int kCapacity = kBlock * kItems;
  int* destinations = dynamic_shared<int>();  // plus a position in the slice
  const int radix = 1 << buckets.shift;
  for (int slot = blockIdx.x; slot < buckets.slots; slot += gridDim.x) {
    const Slice slice = buckets.slices[slot];
    if (slice.begin == slice.end) continue;
    const int head = slice.begin / kCapacity, last = (slice.end - 1) / kCapacity, own = slot / 2;
    const int size = min(slice.end, (own + 1) * kCapacity) - slice.first;
    u32 words[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      words[i] = buckets.sliced[slice.first + min(int(threadIdx.x) + i * kBlock, size - 1)];
    for (int digit = threadIdx.x; digit < radix; digit += kBlock) {
      int destination = slice.begin;
#pragma unroll 8
      for (int other = head; other <= last; ++other) {
        const int row = (2 * other + (other == head)) * (radix + 1);
        const int ahead = buckets.digit_starts[row + digit + (other < own)];
        destination += other == own ? 0 : ahead;
      }
      destinations[digit] = destination;
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (const int position = threadIdx.x + i * kBlock; position < size) {
        result[destinations[buckets.low_digit(words[i])] + position] =
            buckets.keyed(slice.bucket, words[i]);
      }
    }
    __syncthreads();
  }
}

}  // namespace cupyops
