// Sorts lines of results in place, by value and then by position, with no scratch.
//
// All but the shortest go through the bitonic sort in which every comparison ascends: the merge
// into runs of 2^stage starts by comparing mirrored elements. A line of any length then acts as if
// it were padded with elements that sort last and never move.
//
//   kStepBits     steps that a thread takes 2^kStepBits elements through at a time
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel
#include "common/operations.cuh"
#include "selection/network.cuh"
#include "selection/quantiles.cuh"

namespace cupyops {

namespace selection {

template <class T, class I>
struct Entry {
  T value;
  I position;  // -1 for padding
};

template <class K, class I>
struct KeyAndPosition {
  K key;
  Key<I> position;

  DEVICE bool operator<(KeyAndPosition other) const {
    return key == other.key ? position < other.position : key < other.key;
  }
};

template <class T, class I>
struct KeyedEntry {
  using SortKey = decltype(sort_key(T{}));
  SortKey key;
  Entry<T, I> entry;

  static DEVICE KeyedEntry of(Entry<T, I> entry, bool descending) {
    const auto last = bit_cast<SortKey>(splat<sizeof(SortKey)>(u8(0xff)));
    return {entry.position < 0 ? last : sort_key(directed(entry.value, descending)), entry};
  }
  // What entries are compared by: one word if they fit it.
  DEVICE auto rank() const {
    if constexpr (sizeof(SortKey) <= 4 && sizeof(I) == 4)
      return u64(key) << 32 | u32(entry.position);
    else return KeyAndPosition<SortKey, I>{key, Key<I>(entry.position)};
  }
  DEVICE bool operator<(const KeyedEntry& other) const { return rank() < other.rank(); }
};

// The first `length` results of a line. Without values, those of the source are compared.
template <class Line, class Result>
struct SortedLine {
  using T = typename Line::T;
  using I = typename Line::I;
  Line source;
  Result line;
  I length;

  DEVICE Entry<T, I> get(I at) const {
    if (at >= length) return {T{}, -1};
    I position = at;
    if constexpr (Result::kHasPositions) position = line.positions[at * line.step];
    if constexpr (Result::kHasValues) return {line.values[at * line.step], position};
    else return {source[position], position};
  }
  DEVICE void set(I at, Entry<T, I> entry) const {
    if (at >= length) return;
    if constexpr (Result::kHasValues) line.values[at * line.step] = entry.value;
    if constexpr (Result::kHasPositions) line.positions[at * line.step] = entry.position;
  }
};

// Entries in shared memory, with gaps that spread a thread's neighbouring ones over the banks.
template <class T, class I, int kStepBits>
struct SortedTile {
  Entry<T, I>* entries;

  DEVICE Entry<T, I> get(int at) const { return entries[at + (at >> kStepBits)]; }
  DEVICE void set(int at, Entry<T, I> entry) const { entries[at + (at >> kStepBits)] = entry; }
};

// Does kStepBits steps, down to the distance 2^low, on the `task`-th set of elements.
// A step that was done before changes nothing. With `stage` at most kStepBits, it sorts the set.
template <int kStepBits, class Entries, class Index>
DEVICE void bitonic_steps(const Entries& entries, Index task, int stage, int low, bool descending) {
  constexpr int kStepItems = 1 << kStepBits;
  const Index below = (Index(1) << low) - 1, base = (task & ~below) << kStepBits;
  const bool is_mirrored = low + kStepBits == stage;
  const auto at = [&](int i) {
    return base | Index(i) << low | ((is_mirrored && i >= kStepItems / 2 ? ~task : task) & below);
  };
  using Entry = decltype(entries.get(0));
  using Item = KeyedEntry<decltype(Entry::value), decltype(Entry::position)>;
  Item items[kStepItems];
#pragma unroll
  for (int i = 0; i < kStepItems; ++i) items[i] = Item::of(entries.get(at(i)), descending);
  if (stage <= kStepBits) {
    sort_network<kStepItems>(items);
  } else {
#pragma unroll
    for (int distance = kStepItems / 2; distance > 0; distance /= 2) {
#pragma unroll
      for (int i = 0; i < kStepItems; ++i) {
        if (i & distance) continue;
        if (distance == kStepItems / 2 && is_mirrored)
          compare_exchange(items[i], items[kStepItems - 1 - i]);
        else compare_exchange(items[i], items[i + distance]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kStepItems; ++i) entries.set(at(i), items[i].entry);
}

}  // namespace selection

// An element's place is the count of those that precede it. A thread owns an element, and a block
// as many whole lines as fit it.
template <int kSharedBytes, class Lines, class Results>
DEVICE void sort_by_counting(Lines lines, Results results, FastDivmod<typename Lines::I> length) {
  using namespace selection;
  using I = typename Lines::I;
  using Item = KeyedEntry<typename Lines::T, I>;
  using Rank = decltype(Item{}.rank());
  static_assert(kBlock * sizeof(Rank) <= kSharedBytes);
  Rank* ranks = dynamic_shared<Rank>();
  const int in_block = length.quotient(kBlock), mine = length.quotient(threadIdx.x);
  const int start = mine * length.value;
  for (i64 first = i64(blockIdx.x) * in_block; first < lines.count;
       first += i64(gridDim.x) * in_block) {
    const bool exists = mine < in_block && first + mine < lines.count;
    const I number = exists ? first + mine : 0;
    const SortedLine<typename Lines::Line, typename Results::Line> line = {
        lines[number], results[number], exists ? length.value : 0};
    const Item item = Item::of(line.get(threadIdx.x - start), lines.descending);
    __syncthreads();  // the lines before may still be counted
    ranks[threadIdx.x] = item.rank();
    __syncthreads();
    int place = 0;
#pragma unroll 4
    for (int i = 0; i < line.length; ++i) place += ranks[start + i] < item.rank();
    line.set(place, item.entry);
  }
}

// Does the steps within tiles, of every stage from `first_stage` to `last_stage`. A block owns a
// tile of kBlock << kStepBits entries. Its pieces of 2^piece_bits are whole lines, or one fills it.
template <int kStepBits, int kSharedBytes, class Lines, class Results, class I>
DEVICE void bitonic_tiles(Lines lines, Results results, NonDeduced<I> length,
                          FastDivmod<I> line_pieces, i64 pieces, int piece_bits, int first_stage,
                          int last_stage) {
  using namespace selection;
  using T = typename Lines::T;
  constexpr int kStepItems = 1 << kStepBits, kTile = kBlock * kStepItems;
  static_assert((kTile + kBlock) * sizeof(Entry<T, I>) == kSharedBytes);
  const SortedTile<T, I, kStepBits> tile = {dynamic_shared<Entry<T, I>>()};
  const int in_tile = kTile >> piece_bits;
  for (i64 first = i64(blockIdx.x) * in_tile; first < pieces; first += i64(gridDim.x) * in_tile) {
    const auto for_each_entry = [&](auto use) {
#pragma unroll
      for (int i = 0; i < kStepItems; ++i) {
        const int at = i * kBlock + threadIdx.x;
        const bool exists = first + (at >> piece_bits) < pieces;
        const I piece = exists ? first + (at >> piece_bits) : 0, line = line_pieces.quotient(piece);
        const I start = (piece - line * line_pieces.value) << piece_bits;
        use(SortedLine<typename Lines::Line, typename Results::Line>{lines[line], results[line],
                                                                     exists ? length : 0},
            start + (at & ((1 << piece_bits) - 1)), at);
      }
    };
    for_each_entry([&](const auto& line, I place, int at) { tile.set(at, line.get(place)); });
#pragma unroll 1
    for (int stage = first_stage; stage <= last_stage; ++stage) {
#pragma unroll 1
      for (int top = min(stage, piece_bits); top > 0; top -= kStepBits) {
        __syncthreads();
        bitonic_steps<kStepBits>(tile, int(threadIdx.x), stage, max(top - kStepBits, 0),
                                 lines.descending);
      }
    }
    __syncthreads();
    for_each_entry([&](const auto& line, I place, int at) { line.set(place, tile.get(at)); });
  }
}

// Steps across tiles. A thread owns one set of elements, of which a line has `line_tasks`.
template <int kStepBits, class Lines, class Results, class I>
DEVICE void bitonic_lines(Lines lines, Results results, NonDeduced<I> length,
                          FastDivmod<I> line_tasks, i64 tasks, int stage, int low) {
  for (i64 task = i64(blockIdx.x) * kBlock + threadIdx.x; task < tasks;
       task += i64(gridDim.x) * kBlock) {
    const I line = line_tasks.quotient(task);
    const selection::SortedLine<typename Lines::Line, typename Results::Line> entries = {
        lines[line], results[line], length};
    selection::bitonic_steps<kStepBits>(entries, I(task - line * line_tasks.value), stage, low,
                                        lines.descending);
  }
}

// Fills results with whole lines and their positions, ready to be sorted. A thread owns an element.
template <class Lines, class Results>
DEVICE void copy_lines(Lines lines, Results results, FastDivmod<typename Lines::I> length) {
  using I = typename Lines::I;
  const i64 size = i64(lines.count) * lines.length;
  for (i64 i = i64(blockIdx.x) * kBlock + threadIdx.x; i < size; i += i64(gridDim.x) * kBlock) {
    const I number = length.quotient(i), position = i - number * lines.length;
    const selection::SortedLine<typename Lines::Line, typename Results::Line> line = {
        lines[number], results[number], lines.length};
    line.set(position, {line.source[position], position});
  }
}

// A thread owns one quantile of one sorted line.
template <class Lines, class Quantiles>
DEVICE void sorted_quantiles(Lines lines, Quantiles goal) {
  using I = typename Lines::I;
  for (i64 i = i64(blockIdx.x) * kBlock + threadIdx.x; i < i64(lines.count) * goal.ranks;
       i += i64(gridDim.x) * kBlock) {
    const I number = i / goal.ranks;
    const auto line = lines[number];
    I numbers = 0;  // found by bisection
    for (I end = line.length; numbers < end;) {
      const I middle = numbers + (end - numbers) / 2;
      if (is_nan(convert<complex128>(line[middle]))) end = middle;
      else numbers = middle + 1;
    }
    goal.write(number, I(i % goal.ranks), line.length, I(line.length - numbers),
               [&](I rank) { return line[rank]; });
  }
}

}  // namespace cupyops
