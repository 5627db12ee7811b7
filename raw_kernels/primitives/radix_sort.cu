// A stable least-significant-digit radix sort, of a scatter's updates by target row or of any
// items.
//
// A block owns a chunk of consecutive items. Each pass is three kernels: an upsweep counts each
// chunk's digits, a scan sums the counts across chunks, and a downsweep moves every item. A
// scatter's first upsweep also detects keys that are sorted already, and then the later kernels
// return early.
//
//   K             the type of a count, and of an update's key: u32 or u64
//   kBits         bits in a digit
//   kItems        keys or counts that a thread owns at a time
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
//   Items         what a pass reads: `at(position)` is an `Item`, and `key(item)` is unsigned
#include "common/keyed.cuh"
#include "common/locate.cuh"
#include "primitives/group_scan.cuh"

namespace cupyops {

template <class K>
struct KeyedUpdates {
  using Item = Keyed<K>;
  const Item* data;

  DEVICE Item at(i64 position) const { return data[position]; }
  DEVICE K key(Item item) const { return item.key; }
};

// kChecksOrder says that the first upsweep is `sort_start`.
template <class K, int kBits, bool kChecksOrder>
struct RadixPass {
  static constexpr int kRadix = 1 << kBits;
  K* counts;  // [digit][chunk]; one more row counts the keys that are less than their predecessor
  K* totals;  // of each of those rows
  i64 size, chunk_size, chunks;
  int shift;

  template <class Key>
  DEVICE int digit(Key key) const {
    return key >> shift & (kRadix - 1);
  }
  DEVICE bool already_sorted() const { return kChecksOrder && totals[kRadix] == 0; }
  DEVICE i64 end_of(i64 chunk) const { return min(size, (chunk + 1) * chunk_size); }

  // Calls count(first, end, histogram) on each of this block's tiles, and stores `rows` counts.
  template <int kItems, int kSharedBytes, class Count>
  DEVICE void count_chunks(int rows, Count count) const {
    static_assert((kRadix + 1) * sizeof(K) == kSharedBytes);
    K* histogram = dynamic_shared<K>();
    for (i64 chunk = blockIdx.x; chunk < chunks; chunk += gridDim.x) {
      for (int row = threadIdx.x; row < rows; row += kBlock) histogram[row] = 0;
      __syncthreads();
      for (i64 first = chunk * chunk_size; first < end_of(chunk); first += kBlock * kItems) {
        count(first + threadIdx.x, end_of(chunk), histogram);
      }
      __syncthreads();
      for (int row = threadIdx.x; row < rows; row += kBlock)
        counts[row * chunks + chunk] = histogram[row];
    }
  }
};

// The first upsweep, which also turns indices into keys: the locator's offsets plus `origin`. A
// block histograms its chunk in shared memory. A warp owns kWarp * kItems consecutive updates of
// each tile, and a thread kItems of those, kWarp apart.
template <int kItems, int kSharedBytes, class K, int kBits, class Locator>
DEVICE void sort_start(RadixPass<K, kBits, true> pass, NonDeduced<Keyed<K>>* keyed, Locator locator,
                       i64 origin, i64 target_rows) {
  using I = typename Locator::Offset;
  const auto key_of = [&](const Place<I>& place) {
    return K(place.valid ? place.array + origin : target_rows);
  };
  pass.template count_chunks<kItems, kSharedBytes>(
      pass.kRadix + 1, [&](i64 first, i64 end, K* histogram) {
        // A warp takes neighbouring updates, so only its very first needs a predecessor looked up.
        first += warp_id() * kWarp * (kItems - 1);
        Place<I> places[kItems], before[1];
        locator.locate(places, I(first), I(kWarp), I(end), [&] {
          locator.locate(before, I(max(first - lane_id() - 1, i64(0))), I(0), I(end), [] {});
        });
        K previous = key_of(before[0]);
        bool descends = false;
#pragma unroll
        for (int i = 0; i < kItems; ++i) {
          const i64 position = first + i * kWarp;
          const K key = key_of(places[i]), rotated = shuffle(key, lane_id() - 1);
          descends |= position < end && key < (lane_id() ? rotated : previous);
          previous = rotated;
          if (position >= end) continue;
          keyed[position] = {key, K(position)};
          atomicAdd(histogram + pass.digit(key), K(1));
        }
        if (ballot(descends) && lane_id() == 0) atomicAdd(histogram + pass.kRadix, K(1));
      });
}

// Any other upsweep. A block histograms its chunk in shared memory. A thread owns kItems
// keys of each tile, kBlock apart.
template <int kItems, int kSharedBytes, class K, int kBits, bool kChecksOrder, class Items>
DEVICE void sort_count(RadixPass<K, kBits, kChecksOrder> pass, Items from) {
  if (pass.already_sorted()) return;
  pass.template count_chunks<kItems, kSharedBytes>(
      pass.kRadix, [&](i64 first, i64 end, K* histogram) {
        decltype(from.key(from.at(0))) keys[kItems];
#pragma unroll
        for (int i = 0; i < kItems; ++i)
          keys[i] = from.key(from.at(min(first + i * kBlock, end - 1)));
#pragma unroll
        for (int i = 0; i < kItems; ++i) {
          if (first + i * kBlock < end) atomicAdd(histogram + pass.digit(keys[i]), K(1));
        }
      });
}

// The scan. A warp owns one digit's row of counts and replaces it by its exclusive prefix sums. A
// thread owns kItems consecutive counts at a time.
template <int kItems, class K, int kBits, bool kChecksOrder>
DEVICE void sort_sum(RadixPass<K, kBits, kChecksOrder> pass, int rows) {
  if (rows == pass.kRadix && pass.already_sorted()) return;
  for (int row = blockIdx.x * kWarps + warp_id(); row < rows; row += gridDim.x * kWarps) {
    K* counts = pass.counts + row * pass.chunks;
    K carry = 0;
    for (int first = 0; first < pass.chunks; first += kWarp * kItems) {
      const int mine = first + lane_id() * kItems;
      K items[kItems], sum = 0;
#pragma unroll
      for (int i = 0; i < kItems; ++i)
        sum += items[i] = mine + i < pass.chunks ? counts[mine + i] : 0;
      const Prefix<K> prefix = warp_prefix_sum(sum);
      sum = carry + prefix.before;
#pragma unroll
      for (int i = 0; i < kItems; sum += items[i++]) {
        if (mine + i < pass.chunks) counts[mine + i] = sum;
      }
      carry += prefix.total;
    }
    if (lane_id() == 0) pass.totals[row] = carry;
  }
}

// The downsweep. A block sorts its chunk one tile at a time in shared memory, so that it writes
// each digit's items contiguously. A warp ranks kWarp * kItems consecutive items by matching
// digits with ballots. A thread owns kItems of them, and the running offsets of kDigits digits.
template <int kItems, int kSharedBytes, class K, int kBits, bool kChecksOrder, class Items>
DEVICE void sort_place(RadixPass<K, kBits, kChecksOrder> pass, typename Items::Item* to, Items from,
                       bool copy_if_sorted) {
  using Item = typename Items::Item;
  constexpr int kRadix = 1 << kBits, kTile = kBlock * kItems, kDigits = ceil_div(kRadix, kBlock);
  static_assert(kTile <= 1 << 16, "positions in a tile are 16-bit");
  struct Storage {
    Item tile[kTile];
    K destination[kRadix];  // plus a position in the sorted tile, gives the global position
    u16 warp_counts[kWarps][kRadix];
  };
  static_assert(sizeof(Storage) == kSharedBytes);
  Storage& shared = *dynamic_shared<Storage>();

  if (pass.already_sorted()) {
    if (!copy_if_sorted) return;
    for (const i64 i : grid_stride(pass.size)) {
      to[i] = from.at(i);
    }
    return;
  }

  const int first_digit = threadIdx.x * kDigits;
  const bool owns_digits = first_digit < kRadix;
  u16* warp_counts = shared.warp_counts[warp_id()];
  const int mine = warp_id() * kItems * kWarp + lane_id();  // the first position in a tile
  Item items[kItems];
  const auto load_tile = [&](i64 first) {
    const int last = min(i64(kTile), pass.size - first) - 1 - mine;
#pragma unroll
    for (int i = 0; i < kItems; ++i) items[i] = from.at(first + mine + min(i * kWarp, last));
  };
  load_tile(blockIdx.x * pass.chunk_size);

  K smaller[kDigits], total = 0;  // items with a lower digit
#pragma unroll
  for (int d = 0; d < kDigits && owns_digits; ++d) {
    smaller[d] = total;
    total += pass.totals[first_digit + d];
  }
  total = block_prefix_sum(total).before;
#pragma unroll
  for (int d = 0; d < kDigits && owns_digits; ++d) smaller[d] += total;

  for (i64 chunk = blockIdx.x; chunk < pass.chunks; chunk += gridDim.x) {
    K earlier[kDigits];  // items with the same digit, before the tile
#pragma unroll
    for (int d = 0; d < kDigits && owns_digits; ++d)
      earlier[d] = pass.counts[(first_digit + d) * pass.chunks + chunk];

    for (i64 first = chunk * pass.chunk_size; first < pass.end_of(chunk); first += kTile) {
      const int size = min(i64(kTile), pass.size - first);
      for (int digit = lane_id(); digit < kRadix; digit += kWarp) warp_counts[digit] = 0;
      sync_warp();

      int digits[kItems], ranks[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        // The last tile's padding sorts last.
        digits[i] = i * kWarp < size - mine ? pass.digit(from.key(items[i])) : kRadix - 1;
        const LaneMask peers = match_digit<kBits>(digits[i]);
        ranks[i] = warp_counts[digits[i]] + count_bits(peers & lanes_below());
        sync_warp();
        if (peers >> lane_id() == 1) warp_counts[digits[i]] = ranks[i] + 1;
        sync_warp();
      }
      __syncthreads();

      int start = 0;
      for (int d = 0; d < kDigits && owns_digits; ++d) {
        for (int warp = 0; warp < kWarps; ++warp)
          start += shared.warp_counts[warp][first_digit + d];
      }
      start = block_prefix_sum(start).before;
#pragma unroll
      for (int d = 0; d < kDigits && owns_digits; ++d) {
        const K destination = smaller[d] + earlier[d] - start;
        shared.destination[first_digit + d] = destination;
        for (int warp = 0; warp < kWarps; ++warp) {
          const int count = shared.warp_counts[warp][first_digit + d];
          shared.warp_counts[warp][first_digit + d] = start;
          start += count;
        }
        earlier[d] = destination + start - smaller[d];
      }
      __syncthreads();

#pragma unroll
      for (int i = 0; i < kItems; ++i) shared.tile[warp_counts[digits[i]] + ranks[i]] = items[i];
      const bool ends_chunk = first + kTile >= pass.end_of(chunk);
      const i64 next = ends_chunk ? (chunk + gridDim.x) * pass.chunk_size : first + kTile;
      if (next < pass.size) load_tile(next);  // overlaps the stores
      __syncthreads();
#pragma unroll 4
      for (int position = threadIdx.x; position < size; position += kBlock) {
        const Item item = shared.tile[position];
        to[K(shared.destination[pass.digit(from.key(item))] + position)] = item;
      }
    }
  }
}

// Sets kWasOutside or kWasNegative on the updates of a scatter plan whose indices were not in [0,
// size), and leaves in `outlier` one index that was outside. A thread owns one update at a time.
template <class K, class Index>
DEVICE void flag_out_of_range(Keyed<K>* keyed, Index* outlier, i64 count, const Index* indices,
                              i64 size) {
  for (const i64 i : grid_stride(count)) {
    const Index index = indices[keyed[i].order];
    if (resolve_unchecked(index, size, kSkip) == kNoPosition) {
      keyed[i].order |= kWasOutside<K>;
      *outlier = index;
    } else if (is_negative(index)) {
      keyed[i].order |= kWasNegative<K>;
    }
  }
}

}  // namespace cupyops
