// Sorts lines that fit a block, by a bitonic network whose comparisons are all in registers.
//
// A block owns a tile of kBlock * kItems *slots*, and each line in it 2^bits slots, padded with
// words that sort last. A step of the network compares the slots that differ in one bit of their
// number. A thread owns the kItems slots that differ in a *window* of neighbouring bits, and takes
// all the steps of that window. The threads then exchange slots through shared memory to move it.
//
// A run that must descend is held complemented, so every comparison ascends.
//
// A network is not stable. But positions break every tie, and values that tie have the same bits,
// except for zeros and NaNs. Those are put back afterwards, in the order in which they came.
//
//   kItems        a power of two, up to 32
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
//   Sorting       a `LineSorting` of real values
#include "primitives/group_scan.cuh"
#include "primitives/lines_sort.cuh"
#include "primitives/thread_sort.cuh"

namespace cupyops {

namespace network {

DEVICE constexpr int log2(int n) { return n > 1 ? 1 + log2(n / 2) : 0; }

// 64 bits, which move as two halves. Of a u64 the compiler would take the minimum and the maximum,
// with a comparison for each.
struct alignas(8) LongWord {
  u32 low, high;

  LongWord() = default;
  DEVICE LongWord(u64 bits) : low(bits), high(bits >> 32) {}
  DEVICE operator u64() const { return u64(high) << 32 | low; }
};

// A key and a position that take more than that.
template <class P>
struct WideWord {
  P position;
  u32 low, high;

  DEVICE u64 key() const { return u64(high) << 32 | low; }
  DEVICE bool operator<(WideWord other) const {
    return (key() < other.key()) | ((key() == other.key()) & (position < other.position));
  }
};

// Member by member, as hiprtc would choose between whole words by their addresses.
template <class P>
DEVICE void compare_exchange(WideWord<P>& a, WideWord<P>& b) {
  const bool swaps = b < a;
  const auto exchange = [&](auto& x, auto& y) {
    const auto first = x, second = y;
    x = swaps ? second : first, y = swaps ? first : second;
  };
  exchange(a.position, b.position), exchange(a.low, b.low), exchange(a.high, b.high);
}
using cupyops::compare_exchange;

// `mask` is 0 or -1.
DEVICE u32 complemented(u32 word, int mask) { return word ^ mask; }
DEVICE LongWord complemented(LongWord word, int mask) {
  word.low ^= mask, word.high ^= mask;
  return word;
}
template <class P>
DEVICE WideWord<P> complemented(WideWord<P> word, int mask) {
  return {word.position ^ mask, word.low ^ mask, word.high ^ mask};
}

template <int kBytes>
using PlainWord = Select<kBytes <= 4, u32, LongWord>;

// The word, or if `is_padding` one that sorts last.
template <class Word>
DEVICE Word padded(Word word, bool is_padding) {
  if (is_padding) word = complemented(Word{}, -1);
  return word;
}

// An item as a *word*, whose `<` is the order of the sort.
template <class T>
struct Coding {
  using Word = PlainWord<sizeof(T)>;
  static DEVICE Word word(T value) { return ordered_key(value); }
  static DEVICE T item(Word word) { return from_key<T>(word); }
};

template <class K, class P>
struct Coding<KeyAndPosition<K, P>> {
  using Item = KeyAndPosition<K, P>;
  static constexpr bool kIsWide = sizeof(Item) > 8;
  using Word = Select<kIsWide, WideWord<P>, PlainWord<sizeof(Item)>>;

  static DEVICE Word word(Item item) {
    if constexpr (kIsWide) return {item.position, u32(item.key), u32(u64(item.key) >> 32)};
    else return KeyWord<Item>(item.key) << 8 * sizeof(P) | item.position;
  }
  static DEVICE Item item(Word word) {
    if constexpr (kIsWide) return {word.position, K(word.key())};
    else return {P(word), K(word >> 8 * sizeof(P))};
  }
};

template <class Word, int kItems>
struct Tile {
  static constexpr int kWindowBits = log2(kItems), kBits = log2(kBlock * kItems);
  static constexpr int kWindows = ceil_div(kBits, kWindowBits);
  Word mine[kItems];

  // Where a slot is in shared memory. The gaps keep a warp's accesses in different banks, in every
  // window and across lines. The addresses of slots that share no bit add up.
  static DEVICE constexpr int address(int slot) {
    return slot + (slot >> kWindowBits) + (slot >> 10);
  }
  static DEVICE Word* shared() { return dynamic_shared<Word>(); }

  // The lowest bit of a window. The last one overlaps the one before, to stay within the tile.
  static DEVICE constexpr int low(int window) {
    return min(window * kWindowBits, kBits - kWindowBits);
  }

  // The thread's number, with a gap for a window that starts at `bit`.
  static DEVICE int first_of_thread(int bit) {
    const int below = threadIdx.x & ((1 << bit) - 1);
    return (threadIdx.x - below) << kWindowBits | below;
  }
  static DEVICE Word& slot(int window, int i) {
    return (shared() + address(first_of_thread(low(window))))[address(i << low(window))];
  }
  DEVICE void load(int window) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) mine[i] = slot(window, i);
  }
  DEVICE void store(int window) const {
#pragma unroll
    for (int i = 0; i < kItems; ++i) slot(window, i) = mine[i];
  }

  // Sorts each 2^bits slots. Before and after, the threads hold window 0: consecutive slots.
  DEVICE void sort(int bits) {
    const auto descends = [&](int level) {
      return level < bits ? -int(threadIdx.x >> (level - kWindowBits) & 1) : 0;
    };
    complement(descends(kWindowBits));
    sort_runs(mine, bits);
#pragma unroll 1
    for (int level = kWindowBits + 1; level <= bits; ++level) {
      complement(descends(level - 1) ^ descends(level));
      merge(level);
    }
  }

 private:
  DEVICE void complement(int mask) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) mine[i] = complemented(mine[i], mask);
  }

  // Sorts each bitonic run of 2^level slots.
  DEVICE void merge(int level) {
    const bool spans_warps = 1 << low((level - 1) / kWindowBits) > kWarp;
    store(0);
#pragma unroll
    for (int window = kWindows - 1; window >= 0; --window) {
      if (window && level <= window * kWindowBits) continue;
      if (spans_warps && 1 << low(window + 1) > kWarp) __syncthreads();
      else sync_warp();
      load(window);
#pragma unroll
      for (int step = kWindowBits - 1; step >= 0; --step) {
        const int bit = low(window) + step;
        if (bit < window * kWindowBits || (window && bit >= level)) continue;
#pragma unroll
        for (int i = 0; i < kItems; ++i) {
          if (!(i >> step & 1)) compare_exchange(mine[i], mine[i + (1 << step)]);
        }
      }
      if (window) store(window);
    }
  }
};

// An element of a tile.
struct Place {
  int line, at;
};

// Which elements of a tile a thread moves from or to global memory. Elements are numbered first
// across 2^across_bits lines and then along them, as they lie in memory. The threads take the bits
// of that number that are outside a window, which is either all along a line or all across lines.
struct Walk {
  int bits, across_bits, window;

  DEVICE Place nth(int n) const {
    const int line = n >> (across_bits + bits) << across_bits | (n & ((1 << across_bits) - 1));
    return {line, n >> across_bits & ((1 << bits) - 1)};
  }
};

// One thread's part of a walk: evenly spaced elements, of which the first `count` exist.
template <class Tile>
struct Route {
  Place first, step;
  int count, first_slot, slot_step;

  DEVICE Route(Walk walk, int lines, int length)
      : first(walk.nth(Tile::first_of_thread(walk.window))), step(walk.nth(1 << walk.window)) {
    first_slot = first.line << walk.bits | first.at, slot_step = step.line << walk.bits | step.at;
    const int left = step.line ? lines - first.line : length - first.at;
    const bool exists = first.line < lines && first.at < length;
    count = exists ? ((left - 1) >> lowest_bit(u32(step.line | step.at))) + 1 : 0;
  }

  DEVICE Place operator[](int i) const {
    return {first.line + i * step.line, first.at + i * step.at};
  }
  DEVICE auto& slot(int i) const {
    return (Tile::shared() + Tile::address(first_slot))[Tile::address(i * slot_step)];
  }
};

// Which of a thread's words equal `word`, a bit for each.
template <class Word, int kItems>
DEVICE u32 matches(const Word (&words)[kItems], Word word) {
  u32 found = 0;
#pragma unroll
  for (int i = 0; i < kItems; ++i) found |= u32(words[i] == word) << i;
  return found;
}

// Gives the slots `to`, in order, the values that read(i) finds in the slots `from`. Each line has
// as many of one as of the other, so one list serves the whole tile. A collective of the block.
template <class Word, int kItems, class Read>
DEVICE void put_back(Word (&words)[kItems], u32 from, u32 to, Read read) {
  Word* list = dynamic_shared<Word>();
  int next = block_prefix_sum(count_bits(from)).before;
  for (; from; from &= from - 1) list[next++] = read(lowest_bit(from));
  next = block_prefix_sum(count_bits(to)).before;
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (to >> i & 1) words[i] = list[next++];
  }
  __syncthreads();
}

}  // namespace network

template <int kItems, int kSharedBytes, class Sorting>
DEVICE void sort_by_network(Sorting sorting, network::Walk reading, network::Walk writing) {
  using namespace network;
  using T = typename Sorting::T;
  using I = typename Sorting::I;
  using Item = typename Sorting::Item;
  using Word = typename Coding<Item>::Word;
  using Slots = Tile<Word, kItems>;
  static_assert(Slots::address(kBlock * kItems) * sizeof(Word) == kSharedBytes);
  constexpr bool kLosesBits = !Sorting::kHasPositions && kIsFloat<T>;
  const int bits = reading.bits, in_tile = kBlock * kItems >> bits, length = sorting.length;

  for (i64 first = i64(blockIdx.x) * in_tile; first < sorting.count;
       first += i64(gridDim.x) * in_tile) {
    const int lines = min<i64>(in_tile, sorting.count - first);
    const auto read =
        [&](network::Place place) {  // padding reads a neighbour, so that no load is in a branch
          return sorting[I(first) + min(place.line, lines - 1)].read(min(place.at, length - 1));
        };

    const Route<Slots> from(reading, lines, length);
    Item items[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) items[i] = read(from[i]);
    bool loses_bits = false;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const Word word = Coding<Item>::word(items[i]);
      if constexpr (kLosesBits)
        loses_bits |= (word == ranked::kLastKey<T>) | (bit_cast<Key<T>>(items[i]) == kSignBit<T>);
      from.slot(i) = padded(word, i >= from.count);
    }
    loses_bits = __syncthreads_count(loses_bits);

    Slots tile;
    tile.load(0);
    if constexpr (kLosesBits) {
      const Word kZero = kSignBit<T>, kNaN = ranked::kLastKey<T>;
      u32 zeros = 0, nans = 0, sorted_zeros = 0, sorted_nans = 0;
      if (loses_bits) zeros = matches(tile.mine, kZero), nans = matches(tile.mine, kNaN);
      tile.sort(bits);
      if (loses_bits)
        sorted_zeros = matches(tile.mine, kZero), sorted_nans = matches(tile.mine, kNaN);
#pragma unroll
      for (Word& word : tile.mine) word = bit_cast<Key<T>>(from_key<T>(word));
      const auto reread = [&](int i) {
        return bit_cast<Key<T>>(read(Walk{bits, 0, 0}.nth(threadIdx.x * kItems + i)));
      };
      if (loses_bits) {
        put_back(tile.mine, zeros, sorted_zeros, reread);
        put_back(tile.mine, nans, sorted_nans, reread);
      }
    } else {
      tile.sort(bits);
    }
    tile.store(0);
    __syncthreads();

    const Route<Slots> to(writing, lines, length);
#pragma unroll 4
    for (int i = 0; i < min(to.count, kItems); ++i) {
      const auto line = sorting[I(first) + to[i].line];
      if constexpr (kLosesBits) line.write(to[i].at, bit_cast<T>(Key<T>(to.slot(i))));
      else line.write(to[i].at, Coding<Item>::item(to.slot(i)));
    }
    __syncthreads();
  }
}

}  // namespace cupyops
