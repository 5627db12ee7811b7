// What the sorts of lines share. There are three, and the planner chooses by the length of a line:
//
//   lines_sort_network.cu  a bitonic network, for lines that fit a block
//   lines_sort_radix.cu    a radix sort, for longer ones
//   lines_sort_merge.cu    a merge sort, where comparisons define the order, or launches are dear
//
// Each is stable, and takes a *Sorting*, which says what is sorted:
//
//   Item, I             what moves, and the type of offsets
//   count, length       of the lines
//   sorting[number]     a line, with `read(at)` for the unsorted and `write(at, item)` for the
//   sorted key(item)           unsigned, for the radix sort precedes(a, b)      for the merge sort
//   is_needed()         false if an earlier kernel found that there is nothing to sort
#pragma once

#include "primitives/ranked_lines.cuh"

namespace cupyops {

template <class K, class P>
struct alignas(min<int>(2 * max(sizeof(K), sizeof(P)), kPackBytes)) KeyAndPosition {
  P position;
  K key;
};

// Sorts the first `length` elements of each line into its results or, if kInResults, the first
// `length` results themselves. P is the unsigned type that holds a position, or void if the results
// have none. An item is then the value itself, with every bit.
template <class Lines, class Results, class P, bool kInResults>
struct LineSorting {
  using T = typename Lines::T;
  using I = typename Lines::I;
  using Result = typename Results::Line;
  static constexpr bool kHasPositions = Result::kHasPositions;
  using SortKey = Select<kIsComplex<T>, decltype(sort_key(T{})), KeyWord<T>>;
  using Item = Select<kHasPositions, KeyAndPosition<Select<kSame<P, u16>, u16, SortKey>, P>, T>;

  Lines lines;
  Results results;
  I count, length;

  static DEVICE bool is_needed() { return true; }
  static DEVICE SortKey key(Item item) {
    if constexpr (kHasPositions) return item.key;
    else return sort_key(item);
  }
  static DEVICE bool precedes(Item a, Item b) { return key(a) < key(b); }

  struct Line {
    typename Lines::Line input;
    Result result;

    DEVICE Item read(I at) const {
      I position = at;
      T value;
      if constexpr (kInResults && kHasPositions) position = result.positions[at * result.step];
      if constexpr (kInResults && Result::kHasValues) value = result.values[at * result.step];
      else value = input[position];
      value = ranked::directed(value, input.descending);
      if constexpr (kHasPositions) return {P(position), sort_key(value)};
      else return value;
    }

    DEVICE void write(I at, Item item) const {
      if constexpr (kHasPositions) result.write(at, input, item.key, I(item.position));
      else result.values[at * result.step] = ranked::directed(item, input.descending);
    }
  };

  DEVICE Line operator[](I number) const { return {lines[number], results[number]}; }
};

// The items of all lines, between two passes of a sort.
template <class Item, bool kIsWide = (sizeof(Item) > 8)>
struct ItemBuffer {
  Item* items;

  DEVICE ItemBuffer from(i64 first) const { return {items + first}; }
  template <class I>
  DEVICE Item operator[](I at) const {
    return items[at];
  }
  template <class I>
  DEVICE void set(I at, Item item) const {
    items[at] = item;
  }
};

// Wide keys lie apart from their positions, as pairs would be padded.
template <class K, class P>
struct ItemBuffer<KeyAndPosition<K, P>, true> {
  K* keys;
  P* positions;

  DEVICE ItemBuffer from(i64 first) const { return {keys + first, positions + first}; }
  template <class I>
  DEVICE KeyAndPosition<K, P> operator[](I at) const {
    return {positions[at], keys[at]};
  }
  template <class I>
  DEVICE void set(I at, KeyAndPosition<K, P> item) const {
    keys[at] = item.key, positions[at] = item.position;
  }
};

}  // namespace cupyops
