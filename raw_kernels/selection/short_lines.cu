// Selection in lines that are too short to repay a histogram.
#include "selection/network.cuh"
#include "selection/quantiles.cuh"

namespace cupyops {

namespace selection {

// A key with a small position, which decides between equal keys.
template <class T>
struct Tagged {
  // A key of up to 16 bits shares a word with its position.
  static constexpr bool kIsPacked = sizeof(T) <= 2;
  Word<T> word;
  u32 tag;

  static DEVICE Tagged of(Word<T> key, u32 position) {
    return kIsPacked ? Tagged{key << 16 | position, 0} : Tagged{key, position};
  }
  DEVICE Word<T> key() const { return kIsPacked ? word >> 16 : word; }
  DEVICE u32 position() const { return kIsPacked ? word & 0xffff : tag; }
  DEVICE bool operator<(Tagged other) const {
    if constexpr (kIsPacked) return word < other.word;
    else if constexpr (sizeof(T) == 4)
      return (u64(word) << 32 | tag) < (u64(other.word) << 32 | other.tag);
    else return word < other.word || (word == other.word && tag < other.tag);
  }
};

// The keys at kItems positions from `first` on. Those past the line's end have the last key.
template <int kItems, class Line, class I>
DEVICE Pack<Word<typename Line::T>, kItems> read_keys(const Line& line, I first) {
  using T = typename Line::T;
  constexpr int kPack = alignof(Pack<T, kItems>) / sizeof(T);
  auto keys = splat<kItems>(kLastKey<T>);
  if (line.slots_are_adjacent() && line.length % kItems == 0 &&
      elements_to_boundary<kPack>(line.data) == 0) {
    if (first >= line.length) return keys;
    const auto values = load<kItems>(line.data + first);
#pragma unroll
    for (int i = 0; i < kItems; ++i) keys[i] = line.key(values[i]);
  } else {
    T values[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) values[i] = line[min<I>(first + i, line.length - 1)];
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      keys[i] = first + i < line.length ? line.key(values[i]) : keys[i];
  }
  return keys;
}

template <int kItems, class Line, class I>
DEVICE void sort_tagged(Tagged<typename Line::T> (&items)[kItems], const Line& line, I first) {
  const auto keys = read_keys<kItems>(line, first);
#pragma unroll
  for (int i = 0; i < kItems; ++i) items[i] = items[i].of(keys[i], first + i);
  sort_network<kItems>(items);
}

// items[at], by a tree of selects, which keeps the items in registers.
template <int kCount, int kFirst = 0, class Item, int N>
DEVICE Item pick(const Item (&items)[N], int at) {
  if constexpr (kCount == 1) {
    return items[kFirst];
  } else {
    const Item lower = pick<kCount / 2, kFirst>(items, at);
    const Item upper = pick<kCount / 2, kFirst + kCount / 2>(items, at);
    return at & kCount / 2 ? upper : lower;
  }
}

template <class Lines, class Use>
DEVICE void for_each_line(const Lines& lines, int threads_per_line, Use use) {
  const int in_block = kBlock / threads_per_line;
  for (i64 line = i64(blockIdx.x) * in_block + threadIdx.x / threads_per_line; line < lines.count;
       line += i64(gridDim.x) * in_block) {
    use(typename Lines::I(line));
  }
}

}  // namespace selection

// A thread owns a line of at most kItems elements, and sorts its keys.
template <int kItems, class Lines, class Quantiles>
DEVICE void thread_quantiles(Lines lines, Quantiles goal) {
  using namespace selection;
  using T = typename Lines::T;
  using I = typename Lines::I;
  for_each_line(lines, 1, [&](I number) {
    auto keys = read_keys<kItems>(lines[number], I(0));
    sort_network<kItems>(keys.item);
    I nans = 0;
    if (kIsFloat<T> && pick<kItems>(keys.item, lines.length - 1) == kLastKey<T>) {
      nans = lines.length - kItems;
#pragma unroll
      for (int i = 0; i < kItems; ++i) nans += keys[i] == kLastKey<T>;
    }
#pragma unroll 1
    for (I j = 0; j < goal.ranks; ++j) {
      goal.write(number, j, lines.length, nans,
                 [&](I rank) { return from_key<T>(pick<kItems>(keys.item, rank)); });
    }
  });
}

// A thread owns a line of at most kItems elements, sorts it, and writes the first k.
template <int kItems, class Lines, class Results>
DEVICE void thread_top_k(Lines lines, Results results, int k) {
  using namespace selection;
  using I = typename Lines::I;
  for_each_line(lines, 1, [&](I number) {
    const auto line = lines[number];
    const auto result = results[number];
    Tagged<typename Lines::T> items[kItems];
    sort_tagged(items, line, I(0));
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i < k) result.write(i, line, items[i].key(), items[i].position());
    }
  });
}

// A warp owns a line of at most kWarp * kItems elements, and k is at most kWarp. A thread sorts
// kItems consecutive elements. The warp then takes the least of the threads' first ones, k times.
template <int kItems, class Lines, class Results>
DEVICE void warp_top_k(Lines lines, Results results, int k) {
  using namespace selection;
  using T = typename Lines::T;
  using I = typename Lines::I;
  for_each_line(lines, kWarp, [&](I number) {
    const auto line = lines[number];
    Tagged<T> items[kItems], mine = {};
    sort_tagged(items, line, I(lane_id() * kItems));
#pragma unroll 1
    for (int place = 0; place < k; ++place) {
      Tagged<T> least = {warp_min(items[0].word), 0};
      if (!least.kIsPacked) least.tag = warp_min(items[0].word == least.word ? items[0].tag : ~0u);
      if (lane_id() == place) mine = least;
      if (items[0].position() == least.position()) {
#pragma unroll
        for (int i = 1; i < kItems; ++i) items[i - 1] = items[i];
        items[kItems - 1] = {Word<T>(-1), ~0u};
      }
    }
    if (lane_id() < k) results[number].write(lane_id(), line, mine.key(), mine.position());
  });
}

}  // namespace cupyops
