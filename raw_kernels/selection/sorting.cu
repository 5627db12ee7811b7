// Sorts each line's results, by key and then by position.
//
// Tiles are sorted in shared memory. Longer lines are then merged back and forth between the
// results and scratch. Where that much scratch is not allowed, they are merged in place by bitonic
// steps.
//
//   kItems, kSharedBytes  as in primitives/group_merge.cuh
//   kFrom, kTo            where a kernel reads a line's entries, and where it writes them
#include "common/operators.cuh"
#include "primitives/group_merge.cuh"
#include "primitives/group_search.cuh"
#include "primitives/thread_sort.cuh"
#include "selection/quantiles.cuh"

namespace cupyops {

namespace selection {

enum Location { kInput, kResults, kScratch };  // as `Location` in the planner

template <class K, class P>
struct alignas(min<int>(2 * max(sizeof(K), sizeof(P)), kPackBytes)) KeyAndPosition {
  P position;
  K key;

  DEVICE bool operator<(KeyAndPosition other) const {
    if constexpr (sizeof(K) <= 4 && sizeof(P) == 4)
      return (u64(key) << 32 | position) < (u64(other.key) << 32 | other.position);
    else return key == other.key ? position < other.position : key < other.key;
  }
};

// The first `length` results of each line, as entries to sort. Without positions, an entry is a
// value.
template <class Lines, class Results, int kEntryBytes>
struct Sorting {
  using T = typename Lines::T;
  using I = typename Lines::I;
  using Result = typename Results::Line;
  using SortKey = Select<kIsComplex<T>, decltype(sort_key(T{})), KeyWord<T>>;
  using Entry = Select<Result::kHasPositions, KeyAndPosition<SortKey, Key<I>>, T>;
  static_assert(sizeof(Entry) == kEntryBytes);

  Lines lines;
  Results results;
  Entry* scratch;
  I length;

  static DEVICE bool precedes(Entry a, Entry b) {
    if constexpr (Result::kHasPositions) return a < b;
    else return sort_key(a) < sort_key(b);
  }

  // A line's entries from `start` on.
  template <Location kWhere>
  struct View {
    typename Lines::Line input;
    Result result;
    Entry* scratch;
    I start;

    DEVICE Entry operator[](I at) const {
      at += start;
      if constexpr (kWhere == kScratch) {
        return scratch[at];
      } else {
        I position = at;
        T value;
        if constexpr (kWhere == kResults && Result::kHasPositions)
          position = result.positions[at * result.step];
        if constexpr (kWhere == kResults && Result::kHasValues)
          value = result.values[at * result.step];
        else value = input[position];
        if constexpr (Result::kHasPositions)
          return {Key<I>(position), sort_key(directed(value, input.descending))};
        else return value;
      }
    }

    DEVICE void set(I at, Entry entry) const {
      at += start;
      if constexpr (kWhere == kScratch) scratch[at] = entry;
      else if constexpr (Result::kHasPositions) result.write(at, input, entry.key, entry.position);
      else result.values[at * result.step] = entry;
    }
  };

  template <Location kWhere>
  DEVICE View<kWhere> view(I line, I start = 0) const {
    return {lines[line], results[line], kWhere == kScratch ? scratch + line * length : nullptr,
            start};
  }
};

}  // namespace selection

// An entry's place is the count of those that precede it. A thread owns an entry, and a block as
// many whole lines as fit it.
template <int kFrom, int kSharedBytes, class Sorting, class I>
DEVICE void sort_by_counting(Sorting sorting, FastDivmod<I> length) {
  using namespace selection;
  using Entry = typename Sorting::Entry;
  static_assert(kBlock * sizeof(Entry) == kSharedBytes);
  const int in_block = length.quotient(kBlock), mine = length.quotient(threadIdx.x);
  const int at = threadIdx.x - mine * length.value;
  Entry* entries = dynamic_shared<Entry>() + (threadIdx.x - at);
  for (i64 first = i64(blockIdx.x) * in_block; first < sorting.lines.count;
       first += i64(gridDim.x) * in_block) {
    const I line = min<i64>(first + mine, sorting.lines.count - 1);
    const Entry entry = sorting.template view<Location(kFrom)>(line)[at];
    __syncthreads();  // the lines before may still be counted
    entries[at] = entry;
    __syncthreads();
    if (mine >= in_block || first + mine >= sorting.lines.count) continue;
    int place = 0;
#pragma unroll 4
    for (int i = 0; i < length.value; ++i) {
      const bool wins_ties = !Sorting::Result::kHasPositions && i < at;
      place +=
          wins_ties ? !sorting.precedes(entry, entries[i]) : sorting.precedes(entries[i], entry);
    }
    sorting.template view<kResults>(line).set(place, entry);
  }
}

// Sorts tiles of kItems - 1 entries for each of 2^lane_bits threads. A line has `line_tiles`, and
// only one if a block has several.
template <int kFrom, int kTo, int kItems, int kSharedBytes, class Sorting, class I>
DEVICE void sort_line_tiles(Sorting sorting, FastDivmod<I> line_tiles, i64 tiles, int lane_bits) {
  using namespace selection;
  using Entry = typename Sorting::Entry;
  const int in_block = kBlock >> lane_bits, size = (kItems - 1) << lane_bits;
  for (i64 first = i64(blockIdx.x) * in_block; first < tiles; first += i64(gridDim.x) * in_block) {
    const i64 task = first + (threadIdx.x >> lane_bits);
    const I number = min(task, tiles - 1), line = line_tiles.quotient(number);
    const I start = line_tiles.remainder(number) * size;
    const SortTile<Entry, kItems, kSharedBytes> tile = {int(min<I>(size, sorting.length - start)),
                                                        1 << lane_bits};
    const auto from = sorting.template view<Location(kFrom)>(line, start);
    tile.sort([&](int i) { return from[i]; }, sorting);
    const auto to = sorting.template view<Location(kTo)>(line, start);
    if (task < tiles) tile.store([&](int i, Entry entry) { to.set(i, entry); });
  }
}

// Merges pairs of sorted ranges of `sorted` entries. A block owns a tile of the result.
template <int kFrom, int kTo, int kItems, int kSharedBytes, class Sorting, class I>
DEVICE void merge_line_tiles(Sorting sorting, FastDivmod<I> line_tiles, i64 tiles,
                             NonDeduced<I> sorted) {
  using namespace selection;
  using Entry = typename Sorting::Entry;
  constexpr int kSize = (kItems - 1) * kBlock;
  for (i64 task = blockIdx.x; task < tiles; task += gridDim.x) {
    const I line = line_tiles.quotient(task), at = line_tiles.remainder(task) * kSize;
    const I start = at & -2 * sorted, end = min<I>(2 * sorted, sorting.length - start);
    const SortTile<Entry, kItems, kSharedBytes> tile = {int(min<I>(kSize, sorting.length - at))};
    auto from = sorting.template view<Location(kFrom)>(line, start);
    tile.merge(Merge<decltype(from), I, Sorting>{from, min(sorted, end), end, sorting},
               I(at - start));
    const auto to = sorting.template view<Location(kTo)>(line, at);
    tile.store([&](int i, Entry entry) { to.set(i, entry); });
  }
}

// kStepBits steps, down to the distance 2^low, of the bitonic merge into ranges of 2^stage. Every
// comparison ascends, since the first step compares mirrored entries. So a line acts as if padded
// with entries that sort last and never move. A thread owns 2^kStepBits entries.
template <int kStepBits, class Sorting, class I>
DEVICE void bitonic_steps(Sorting sorting, FastDivmod<I> line_tasks, i64 tasks, int stage,
                          int low) {
  using namespace selection;
  using Entry = typename Sorting::Entry;
  constexpr int kItems = 1 << kStepBits;
  const I below = (I(1) << low) - 1;
  const bool is_mirrored = low + kStepBits == stage;
  const auto last = bit_cast<Entry>(splat<sizeof(Entry)>(u8(0xff)));
  for (const i64 each : grid_stride(tasks)) {
    const auto line = sorting.template view<kResults>(line_tasks.quotient(each));
    const I task = line_tasks.remainder(each);
    const auto at = [&](int i) {
      const I within = (is_mirrored && i >= kItems / 2 ? ~task : task) & below;
      return (task & ~below) << kStepBits | I(i) << low | within;
    };
    Entry items[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) items[i] = at(i) < sorting.length ? line[at(i)] : last;
#pragma unroll
    for (int distance = kItems / 2; distance > 0; distance /= 2) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (i & distance) continue;
        if (distance == kItems / 2 && is_mirrored)
          compare_exchange(items[i], items[kItems - 1 - i]);
        else compare_exchange(items[i], items[i + distance]);
      }
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (at(i) < sorting.length) line.set(at(i), items[i]);
    }
  }
}

// A thread owns one quantile of one sorted line.
template <class Lines, class Quantiles>
DEVICE void sorted_quantiles(Lines lines, Quantiles goal) {
  using I = typename Lines::I;
  for (const i64 i : grid_stride(i64(lines.count) * goal.ranks)) {
    const I number = i / goal.ranks;
    const auto line = lines[number];
    const I numbers = partition_point(I(0), line.length,
                                      [&](I at) { return !is_nan(convert<complex128>(line[at])); });
    goal.write(number, I(i % goal.ranks), line.length, I(line.length - numbers),
               [&](I rank) { return line[rank]; });
  }
}

}  // namespace cupyops
