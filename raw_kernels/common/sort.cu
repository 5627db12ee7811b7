// Groups updates by destination with a stable radix sort, least significant digit first.
//
// The updates are cut into chunks, one for each block. A pass counts each chunk's digits, sums the
// counts across chunks, and places every update. The first pass also notices keys that are in order
// already, and then the others do nothing.
#include "common/keyed.cuh"
#include "common/locate.cuh"
#include "common/reduce.cuh"

namespace cupyops {

template <class K, int kBits>
struct Pass {
  static constexpr int kRadix = 1 << kBits;
  K* counts;  // [digit][chunk]; one more row counts the keys that are less than their predecessor
  K* totals;  // of each of those rows
  i64 size, chunk_size, chunks;
  int shift;

  DEVICE int digit(K key) const { return key >> shift & (kRadix - 1); }
  DEVICE bool already_sorted() const { return totals[kRadix] == 0; }
  DEVICE i64 end_of(i64 chunk) const { return min(size, (chunk + 1) * chunk_size); }

  // Calls count(first, end, histogram) on each of this block's tiles, and stores `rows` counts.
  template <int kItems, class Count>
  DEVICE void count_chunks(int rows, Count count) const {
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

// The first count, which also turns indices into keys: the locator's offsets, from `origin`.
template <int kItems, class K, int kBits, class Locator>
DEVICE void sort_start(Pass<K, kBits> pass, Exactly<Keyed<K>>* keyed, Locator locator, i64 origin,
                       i64 slots) {
  using I = typename Locator::Offset;
  const auto key_of = [&](const Place<I>& place) {
    return K(place.valid ? place.array + origin : slots);
  };
  pass.template count_chunks<kItems>(pass.kRadix + 1, [&](i64 first, i64 end, K* histogram) {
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

template <int kItems, class K, int kBits>
DEVICE void sort_count(Pass<K, kBits> pass, const Exactly<Keyed<K>>* keyed) {
  if (pass.already_sorted()) return;
  pass.template count_chunks<kItems>(pass.kRadix, [&](i64 first, i64 end, K* histogram) {
    K keys[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) keys[i] = keyed[min(first + i * kBlock, end - 1)].key;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (first + i * kBlock < end) atomicAdd(histogram + pass.digit(keys[i]), K(1));
    }
  });
}

// A warp replaces one row of counts by their exclusive prefix sums.
template <int kItems, class K, int kBits>
DEVICE void sort_sum(Pass<K, kBits> pass, int rows) {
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

// The lanes that hold the same digit as this one.
template <int kBits>
DEVICE LaneMask lanes_with(int digit) {
  LaneMask peers = ~LaneMask(0);
#pragma unroll
  for (int bit = 0; bit < kBits; ++bit) {
    const bool set = digit >> bit & 1;
    const LaneMask votes = ballot(set);
    peers &= set ? votes : ~votes;
  }
  return peers;
}

// A block sorts one tile at a time in shared memory, so that it writes each digit's updates side by
// side. A warp ranks a contiguous part of the tile, and a thread keeps the books of kDigits digits.
template <int kItems, class K, int kBits>
DEVICE void sort_place(Pass<K, kBits> pass, Exactly<Keyed<K>>* to, const Exactly<Keyed<K>>* from,
                       bool must_move) {
  constexpr int kRadix = 1 << kBits, kTile = kBlock * kItems, kDigits = ceil_div(kRadix, kBlock);
  static_assert(kTile <= 1 << 16, "positions in a tile are 16-bit");
  struct Storage {
    Keyed<K> tile[kTile];
    K destination[kRadix];  // of the tile's first position, were it to hold this digit
    u16 seen[kWarps][kRadix];
  };
  Storage& shared = *dynamic_shared<Storage>();

  if (pass.already_sorted()) {
    if (!must_move) return;
    for (i64 i = i64(blockIdx.x) * kBlock + threadIdx.x; i < pass.size;
         i += i64(gridDim.x) * kBlock) {
      to[i] = from[i];
    }
    return;
  }

  const int first_digit = threadIdx.x * kDigits;
  const bool keeps_books = first_digit < kRadix;
  u16* seen = shared.seen[warp_id()];
  for (i64 chunk = blockIdx.x; chunk < pass.chunks; chunk += gridDim.x) {
    K next[kDigits], smaller = 0;  // where each digit's next update goes
#pragma unroll
    for (int d = 0; d < kDigits && keeps_books; ++d) {
      next[d] = smaller + pass.counts[(first_digit + d) * pass.chunks + chunk];
      smaller += pass.totals[first_digit + d];
    }
    smaller = block_prefix_sum(smaller).before;

    for (i64 first = chunk * pass.chunk_size; first < pass.end_of(chunk); first += kTile) {
      const int size = min(i64(kTile), pass.size - first);
      Keyed<K> items[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i) {  // the last tile is padded with keys that sort last
        const int position = (warp_id() * kItems + i) * kWarp + lane_id();
        items[i] = position < size ? from[first + position] : Keyed<K>{K(-1), 0};
      }
      for (int digit = lane_id(); digit < kRadix; digit += kWarp) seen[digit] = 0;
      sync_warp();

      int ranks[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const int digit = pass.digit(items[i].key);
        const LaneMask peers = lanes_with<kBits>(digit);
        ranks[i] = seen[digit] + count_bits(peers & lanes_below());
        sync_warp();
        if (peers >> lane_id() == 1) seen[digit] = ranks[i] + 1;
        sync_warp();
      }
      __syncthreads();

      int start = 0;
      for (int d = 0; d < kDigits && keeps_books; ++d) {
        for (int warp = 0; warp < kWarps; ++warp) start += shared.seen[warp][first_digit + d];
      }
      start = block_prefix_sum(start).before;
#pragma unroll
      for (int d = 0; d < kDigits && keeps_books; ++d) {
        const K destination = smaller + next[d] - start;
        shared.destination[first_digit + d] = destination;
        for (int warp = 0; warp < kWarps; ++warp) {
          const int count = shared.seen[warp][first_digit + d];
          shared.seen[warp][first_digit + d] = start;
          start += count;
        }
        next[d] = destination + start - smaller;
      }
      __syncthreads();

#pragma unroll
      for (int i = 0; i < kItems; ++i)
        shared.tile[seen[pass.digit(items[i].key)] + ranks[i]] = items[i];
      __syncthreads();
#pragma unroll 4
      for (int position = threadIdx.x; position < size; position += kBlock) {
        const Keyed<K> item = shared.tile[position];
        to[K(shared.destination[pass.digit(item.key)] + position)] = item;
      }
    }
  }
}

// Marks the updates of a scatter plan whose indices were not simply in [0, size).
template <class K, class Index>
DEVICE void mark_strays(Keyed<K>* keyed, i64 count, const Index* indices, i64 size) {
  for (i64 i = i64(blockIdx.x) * kBlock + threadIdx.x; i < count; i += i64(gridDim.x) * kBlock) {
    const Index index = indices[keyed[i].order];
    if (resolve(index, size, kSkip) == kNowhere) keyed[i].order |= kWasOutside<K>;
    else if (resolve(index, size, kStrict) == kNowhere) keyed[i].order |= kWasNegative<K>;
  }
}

}  // namespace cupyops
