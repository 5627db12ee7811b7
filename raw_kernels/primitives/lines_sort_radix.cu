// A stable least-significant-digit radix sort of long lines, which reads the items once for each
// digit and once more (Adinets and Merrill's "Onesweep").
//
// `count_digits` makes each line's histograms of all digits. Each launch of `place_by_digit` then
// moves the items by one digit. A block owns a tile, and learns how many items of each digit the
// line's earlier tiles hold by decoupled look-back. Tiles are handed out in order by a counter, so
// a block only ever waits for blocks that are running.
//
// A pass is *live* if the keys differ in its digit, and the others return at once. The first live
// pass reads the Sorting's lines, and the last writes them.
//
//   Count         u32 or u64: holds a position in a line, and two flags
//   kBits         bits in a digit. A block has a thread for each digit
//   kPasses       digits in a key
//   kItems        items that a thread owns at a time
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
#include "primitives/group_scan.cuh"
#include "primitives/lines_sort.cuh"

namespace cupyops {

// All that the pointers lead to starts as zero.
template <class Count, int kBits>
struct RadixState {
  static constexpr int kRadix = 1 << kBits;
  u64* varying;    // the bits in which keys differ
  u64* next_tile;  // [pass]
  Count* totals;   // [line][pass][digit]
  Count* status;   // [tile][digit]: see `DigitStatus`
  int passes;
  bool is_in_place;  // then the live passes are an even number, so the first writes the scratch

  // A bit for each live pass.
  DEVICE u32 live_passes() const {
    u32 live = 0;
    u64 bits = *varying;
    for (int pass = 0; pass < passes; ++pass, bits >>= kBits)
      live |= u32(bits % kRadix != 0) << pass;
    if (!live) live = 1;
    return is_in_place && count_bits(live) % 2 ? live | (live + 1) : live;
  }
};

// A block owns a chunk of a line, and a thread kItems keys of each tile, kBlock apart.
template <int kPasses, int kItems, int kSharedBytes, class Sorting, class Count, int kBits, class I>
DEVICE void count_digits(Sorting sorting, RadixState<Count, kBits> state, FastDivmod<I> line_chunks,
                         NonDeduced<I> chunk_size) {
  using Key = decltype(sorting.key(sorting[0].read(0)));
  constexpr int kRadix = 1 << kBits, kCounters = kPasses * kRadix;
  static_assert(kCounters * sizeof(u32) == kSharedBytes);
  if (!sorting.is_needed()) return;
  u32* histograms = dynamic_shared<u32>();
  const Key any = sorting.key(sorting[0].read(0));
  Key varying = 0;
  for (i64 task = blockIdx.x; task < sorting.count * line_chunks.value; task += gridDim.x) {
    const I number = line_chunks.quotient(task), start = line_chunks.remainder(task) * chunk_size;
    const I size = min<I>(chunk_size, sorting.length - start);
    const auto line = sorting[number];
    for (int i = threadIdx.x; i < kCounters; i += kBlock) histograms[i] = 0;
    __syncthreads();
    for (I first = threadIdx.x; first < size; first += kBlock * kItems) {
      typename Sorting::Item items[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i)
        items[i] = line.read(start + min<I>(first + i * kBlock, size - 1));
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (first + i * kBlock >= size) break;
        Key key = sorting.key(items[i]);
        varying |= key ^ any;
#pragma unroll
        for (int pass = 0; pass < kPasses; ++pass, key >>= kBits)
          atomicAdd(histograms + pass * kRadix + int(key % kRadix), 1u);
      }
    }
    __syncthreads();
    Count* totals = state.totals + i64(number) * kCounters;
    for (int i = threadIdx.x; i < kCounters; i += kBlock) {
      if (histograms[i]) atomicAdd(totals + i, Count(histograms[i]));
    }
  }
  varying = block_reduce(varying, [](Key a, Key b) { return a | b; });
  if (threadIdx.x == 0) atomicOr(state.varying, u64(varying));
}

// One digit's status in one tile. That is first the tile's own count, and later the position in the
// line at which its items end. Every live pass overwrites every status, with the other value of the
// flag kTurn, so none has to be cleared in between.
template <class Count, int kRadix>
struct DigitStatus {
  static constexpr Count kTurn = Count(1) << (8 * sizeof(Count) - 1), kIsEnd = kTurn / 2;
  volatile Count* status;
  Count turn;

  DEVICE void publish_count(Count count) const { *status = turn | count; }
  DEVICE void publish_end(Count end) const { *status = turn | kIsEnd | end; }

  // Where the items of the tile before end. Reads kDepth of the `earlier` tiles at a time.
  template <int kDepth, class I>
  DEVICE Count start(I earlier) const {
    Count sum = 0;
    for (I back = 1;;) {
      Count seen[kDepth];
#pragma unroll
      for (int i = 0; i < kDepth; ++i) seen[i] = status[-i64(min<I>(back + i, earlier)) * kRadix];
#pragma unroll
      for (int i = 0; i < kDepth; ++i, ++back) {
        if ((seen[i] & kTurn) != turn) break;
        sum += seen[i] & (kIsEnd - 1);
        if (seen[i] & kIsEnd) return sum;
      }
    }
  }
};

// A block sorts its tile by the digit in shared memory, so that it writes each digit's items
// contiguously. A warp owns kWarp * kItems consecutive items, which it counts, and then ranks by
// matching digits with ballots. A thread owns kItems of them, kWarp apart, and perhaps one digit.
//
// The last live pass reads `scratch`, the one before it `spare`, and so on in turn.
template <int kItems, int kDepth, int kSharedBytes, class Sorting, class Count, int kBits, class I,
          class Buffer>
DEVICE void place_by_digit(Sorting sorting, RadixState<Count, kBits> state,
                           FastDivmod<I> line_tiles, Buffer scratch, Buffer spare, int pass) {
  using Item = typename Sorting::Item;
  using Key = decltype(sorting.key(Item{}));
  constexpr int kRadix = 1 << kBits, kTile = kBlock * kItems;
  static_assert(kRadix <= kBlock);
  struct Storage {
    Item tile[kTile];
    u32 places[kWarps][kRadix];  // a warp's counts, and then where in the tile its next items go
    I moves[kRadix];             // from a place in the tile to one in the line, or in the buffer
  };
  static_assert(sizeof(Storage) == kSharedBytes);
  Storage& shared = *dynamic_shared<Storage>();
  i64& next_tile = static_shared<i64>();

  if (!sorting.is_needed()) return;
  const u32 live = state.live_passes();
  if (!(live >> pass & 1)) return;
  const int before = count_bits(live & ((1u << pass) - 1)), after = count_bits(live >> pass) - 1;
  const Buffer from = after % 2 ? spare : scratch, to = after % 2 ? scratch : spare;
  // A pass that only makes their number even may lie beyond the key.
  const bool is_in_key = pass * kBits < 8 * int(sizeof(Key));
  const int shift = is_in_key ? pass * kBits : 0, mask = is_in_key ? kRadix - 1 : 0;
  const auto digit_of = [&](Item item) { return int(sorting.key(item) >> shift) & mask; };

  const I tiles = sorting.count * line_tiles.value;
  const bool owns_digit = threadIdx.x < kRadix;
  const int mine = warp_id() * kItems * kWarp + lane_id();  // the first place in a tile
  u32* places = shared.places[warp_id()];
  Item items[kItems] = {};

  // Takes the next tile, and starts to load it. Also a barrier for the block.
  const auto take_tile = [&] {
    for (int digit = lane_id(); digit < kRadix; digit += kWarp) places[digit] = 0;
    if (threadIdx.x == kBlock - 1) next_tile = atomicAdd(state.next_tile + pass, u64(1));
    __syncthreads();
    const I tile = next_tile;
    if (tile >= tiles) return tile;
    const I number = line_tiles.quotient(tile), first = line_tiles.remainder(tile) * kTile + mine;
    if (before) {
      const Buffer rest = from.from(i64(number) * sorting.length + first);
      const int left = min<I>(sorting.length - first, kTile);
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (i * kWarp < left) items[i] = rest[i * kWarp];
      }
    } else {
      const auto line = sorting[number];
#pragma unroll
      for (int i = 0; i < kItems; ++i)
        items[i] = line.read(min<I>(first + i * kWarp, sorting.length - 1));
    }
    return tile;
  };

  for (I tile = take_tile(); tile < tiles;) {
    const I number = line_tiles.quotient(tile), earlier = line_tiles.remainder(tile);
    const int size = min<I>(sorting.length - earlier * kTile, kTile);

    u32 digits[ceil_div(kItems, 4)] = {};  // a byte for each item
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const int padding = i * kWarp < size - mine ? 0 : kRadix - 1;  // which sorts last
      const int digit = digit_of(items[i]) | padding;
      atomicAdd(places + digit, 1u);
      digits[i / 4] |= u32(digit) << i % 4 * 8;
    }
    __syncthreads();

    using Status = DigitStatus<Count, kRadix>;
    const Status status = {state.status + i64(tile) * kRadix + threadIdx.x % kRadix,
                           before % 2 ? 0 : Status::kTurn};
    u32 count = 0;
    if (owns_digit) {
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) count += shared.places[warp][threadIdx.x];
      if (earlier) status.publish_count(count);
    }
    Count start = 0;  // in the line, of the tile's items with this thread's digit
    if (!earlier) {
      const Count* totals = state.totals + (i64(number) * state.passes + pass) * kRadix;
      start = block_prefix_sum(owns_digit ? totals[threadIdx.x] : 0).before;
      if (owns_digit) status.publish_end(start + count);
    }
    const u32 first_place = block_prefix_sum(count).before;
    if (owns_digit) {
      u32 place = first_place;
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) {
        const u32 counted = shared.places[warp][threadIdx.x];
        shared.places[warp][threadIdx.x] = place;
        place += counted;
      }
    }
    __syncthreads();

#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const int digit = digits[i / 4] >> i % 4 * 8 & 0xff;
      const LaneMask peers = match_digit<kBits>(digit);
      const u32 place = places[digit] + count_bits(peers & lanes_below());
      sync_warp();
      if (peers >> lane_id() == 1) places[digit] = place + 1;
      sync_warp();
      shared.tile[place] = items[i];
    }

    if (owns_digit) {
      if (earlier) {
        start = status.template start<kDepth>(earlier);
        status.publish_end(start + count);
      }
      shared.moves[threadIdx.x] = I(start) - I(first_place) + (after ? number * sorting.length : 0);
    }
    tile = take_tile();

    const auto store = [&](auto write) {
#pragma unroll 4
      for (int place = threadIdx.x; place < size; place += kBlock) {
        const Item item = shared.tile[place];
        write(shared.moves[digit_of(item)] + place, item);
      }
    };
    if (after) store([&](I at, Item x) { to.set(at, x); });
    else store([line = sorting[number]](I at, Item x) { line.write(at, x); });
  }
}

}  // namespace cupyops
