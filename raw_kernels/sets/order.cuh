// What `unique` sorts, and the orders that it sorts by.
//
// An item is an element with all its bits, perhaps with its position. Every sort is stable, so the
// first item of a run of equal ones is the one that came first.
#pragma once

#include "common/ordered.cuh"
#include "primitives/elements.cuh"

namespace cupyops {

// P is an unsigned type. `item_bytes` in the planner gives the size.
template <class T, class P>
struct alignas(min(2 * max(sizeof(T), sizeof(P)), sizeof(u128))) Numbered {
  T value;
  P position;
};

template <class T>
DEVICE T value_of(T item) {
  return item;
}
template <class T, class P>
DEVICE T value_of(Numbered<T, P> item) {
  return item.value;
}

template <class Item>
constexpr bool kIsNumbered = !kSame<Item, decltype(value_of(Item()))>;

// Items that are made from an array as they are read.
template <class ItemType, class Elements>
struct Unsorted {
  using Item = ItemType;
  Elements elements;

  DEVICE Item at(i64 position) const {
    const auto value = elements.at(position);
    if constexpr (kIsNumbered<Item>) return {value, decltype(Item::position)(position)};
    else return value;
  }
};

// Items that an earlier pass wrote.
template <class ItemType>
struct Stored {
  using Item = ItemType;
  const Item* data;

  DEVICE Item at(i64 position) const { return data[position]; }
};

// Whether two elements belong to one run.
template <class T>
DEVICE bool same_value(T a, T b, bool equal_nan) {
  return has_nan(a) ? equal_nan && has_nan(b) : sort_key(a) == sort_key(b);
}

struct ByValue {
  bool equal_nan;

  template <class Item>
  DEVICE bool precedes(Item a, Item b) const {
    return sort_key(value_of(a)) < sort_key(value_of(b));
  }
  template <class Item>
  DEVICE bool same(Item a, Item b) const {
    return same_value(value_of(a), value_of(b), equal_nan);
  }
};

// The lexicographic order of rows. An item holds a row's first element and its number, so only a
// tie reads the array. Two rows are the same if they tie, unless they hold NaN without `equal_nan`.
template <class T, int kRank>
struct ByRow {
  const T* data;
  i64 step, width;
  OffsetCalculator<i64, kRank> column;
  bool equal_nan;

  // The first pair of elements that `ties` refuses, or else the last pair.
  template <class Item, class Ties>
  DEVICE Pack<T, 2> deciding_pair(Item a, Item b, Ties ties) const {
    T x = a.value, y = b.value;
#pragma unroll 1
    for (i64 j = 1; j < width && ties(x, y); ++j) {
      const T* elements = data + column(j);
      x = elements[i64(a.position) * step], y = elements[i64(b.position) * step];
    }
    return {{x, y}};
  }

  template <class Item>
  DEVICE bool precedes(Item a, Item b) const {
    const auto pair = deciding_pair(a, b, [](T x, T y) { return sort_key(x) == sort_key(y); });
    return sort_key(pair[0]) < sort_key(pair[1]);
  }
  template <class Item>
  DEVICE bool same(Item a, Item b) const {
    const auto ties = [&](T x, T y) {
      return sort_key(x) == sort_key(y) && (equal_nan || !has_nan(x));
    };
    const auto pair = deciding_pair(a, b, ties);
    return ties(pair[0], pair[1]);
  }
};

}  // namespace cupyops
