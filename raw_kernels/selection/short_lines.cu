// Selection in lines that are too short to repay a histogram.
#include "primitives/thread_sort.cuh"
#include "selection/quantiles.cuh"

namespace cupyops {

namespace selection {

// A key with a small position, which decides between equal keys. Narrow keys share a word with it.
template <class T, bool kIsPacked = sizeof(T) <= 2>
struct Tagged {
  u32 word;

  static DEVICE Tagged of(u32 key, u32 position) { return {key << 16 | position}; }
  DEVICE u32 key() const { return word >> 16; }
  DEVICE u32 position() const { return word & 0xffff; }
  DEVICE bool operator<(Tagged other) const { return word < other.word; }
};

template <class T>
struct alignas(2 * sizeof(T)) Tagged<T, false> {
  u32 tag;
  KeyWord<T> word;

  static DEVICE Tagged of(KeyWord<T> key, u32 position) { return {position, key}; }
  DEVICE KeyWord<T> key() const { return word; }
  DEVICE u32 position() const { return tag; }
  DEVICE bool operator<(Tagged other) const {
    if constexpr (sizeof(T) == 4)
      return (u64(word) << 32 | tag) < (u64(other.word) << 32 | other.tag);
    else return word < other.word || (word == other.word && tag < other.tag);
  }
};

// The keys in kItems slots from `first` on. Those past the line's end have the last key.
template <int kItems, class Line, class I>
DEVICE Pack<KeyWord<typename Line::T>, kItems> read_keys(const Line& line, I first) {
  using T = typename Line::T;
  constexpr int kPack = alignof(Pack<T, kItems>) / sizeof(T);
  Pack<T, kItems> values;
  if (line.template has_packs<kPack>()) {
    Pack<Packed<T, kPack>, kItems / kPack> packs;
#pragma unroll
    for (int i = 0; i < kItems / kPack; ++i) {
      const I position = line.position(min<I>(first + i * kPack, line.slots() - kPack));
      packs[i] = Memory<T>{line.data}.template packed<kPack>(position);
    }
    values = bit_cast<Pack<T, kItems>>(packs);
  } else {
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      values[i] = line[line.position(min<I>(first + i, line.slots() - 1))];
  }
  Pack<KeyWord<T>, kItems> keys;
#pragma unroll
  for (int i = 0; i < kItems; ++i) keys[i] = line.key(values[i]);
  if (line.slots() - first < kItems) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) keys[i] = i < line.slots() - first ? keys[i] : kLastKey<T>;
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

// A thread owns a line.
template <class Lines, class Use>
DEVICE void for_each_line(const Lines& lines, Use use) {
  for (const i64 line : grid_stride(lines.count)) {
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
  for_each_line(lines, [&](I number) {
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
  for_each_line(lines, [&](I number) {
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

// kLanes neighbouring threads own a line of at most kLanes * kItems slots. Each sorts kItems
// consecutive ones into a list in shared memory, and they take the least of the lists' heads, k
// times. k is at most kTaken * kLanes. The results are in the order of their keys if `sorts`, and
// else in that of their positions.
template <int kLanes, int kItems, int kTaken, int kSharedBytes, class Lines, class Results>
DEVICE void warp_top_k(Lines lines, Results results, int k, bool sorts) {
  using namespace selection;
  using T = typename Lines::T;
  using I = typename Lines::I;
  static_assert(kBlock * (kItems + kTaken) * sizeof(Tagged<T>) == kSharedBytes);
  const int lane = threadIdx.x % kLanes;
  const LaneMask earlier_lanes = ((LaneMask(1) << lane) - 1) << (lane_id() - lane);
  Tagged<T>* list = dynamic_shared<Tagged<T>>() + threadIdx.x;  // all but its head, kBlock apart
  Tagged<T>* taken = dynamic_shared<Tagged<T>>() + kItems * kBlock + (threadIdx.x - lane) * kTaken;
  const auto sentinel = Tagged<T>::of(kLastKey<T>, 0xffff);
  list[(kItems - 1) * kBlock] = sentinel;

  for (i64 first = i64(blockIdx.x) * (kBlock / kLanes); first < lines.count;
       first += i64(gridDim.x) * (kBlock / kLanes)) {
    const I left = lines.count - I(first), mine = threadIdx.x / kLanes;
    const I number = I(first) + min<I>(mine, left - 1);
    const auto line = lines[number];
    Tagged<T> items[kItems];
    sort_tagged(items, line, I(lane * kItems));
#pragma unroll
    for (int i = 1; i < kItems; ++i) list[(i - 1) * kBlock] = items[i];
    sync_warp();  // the line before may still be written
    Tagged<T> head = items[0], *next = list;
    for (int place = 0; place < k; ++place) {
      bool is_least = head.word == warp_min<kLanes>(head.word);
      if constexpr (sizeof(T) > 2) {  // of equal keys, the lowest lane has the lowest position
        is_least &= head.position() != sentinel.position();
        is_least &= !(ballot(is_least) & earlier_lanes);
      }
      if (is_least) taken[place] = head, head = *next, next += kBlock;
    }
    sync_warp();
#pragma unroll 1
    for (int i = lane; i < k && mine < left; i += kLanes) {
      const Tagged<T> item = taken[i];
      int place = i;
      if (!sorts) {
        place = 0;
#pragma unroll 4
        for (int j = 0; j < k; ++j) place += taken[j].position() < item.position();
      }
      results[number].write(place, line, item.key(), line.position(item.position()));
    }
  }
}

}  // namespace cupyops
