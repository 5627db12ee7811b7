// A sorted array as a sequence of unsigned keys, and a binary search of it.
//
// `Common` is the type in which the table's elements and the queries are compared. Keys compare as
// integers, so NaN comes last and subnormals keep their order whatever the compiler's flags.
#pragma once

#include "common/locate.cuh"
#include "common/operators.cuh"
#include "common/ordered.cuh"
#include "primitives/group_search.cuh"

namespace cupyops {

struct AnySign {};  // the `Common` of u64 and a signed integer, which no C++ integer can be

template <class Common>
using SearchKey =
    Select<kSame<Common, complex128> || kSame<Common, AnySign>, DoubleKey, KeyWord<Common>>;

template <class K>
DEVICE K greatest_key() {
  if constexpr (kSame<K, DoubleKey>) return {~0ull, ~0ull};
  else return ~K(0);
}

// `one` is 0 or 1. Wraps round to zero after `greatest_key`.
template <class K>
DEVICE K plus(K key, u32 one) {
  if constexpr (kSame<K, DoubleKey>) return {key.high + (one && key.low == ~0ull), key.low + one};
  else return key + one;
}

template <class Common, class T>
DEVICE SearchKey<Common> search_key(T element) {
  if constexpr (kSame<Common, AnySign>) return {!kIsSigned<T> || i64(element) >= 0, u64(element)};
  else return sort_key(convert<Common>(element));
}

struct NoSorter {
  DEVICE i64 operator()(i64 position, i64) const { return position; }
};

// The indices that sort a table. One that is skipped stands for the first element.
template <class Index>
struct Sorter {
  const Index* indices;
  i64 step;
  Bounds bounds;

  DEVICE i64 operator()(i64 position, i64 size) const {
    return max(resolve(indices[position * step], size, bounds), i64(0));
  }
};

// A one-dimensional array, and which side of its equal elements a query goes to.
template <class Common_, class T, class Sorter, class I>
struct Table {
  using Common = Common_;
  using Key = SearchKey<Common>;
  using Offset = I;
  const T* data;
  i64 step;
  I size;
  Sorter sorter;
  u32 right;                    // 0 or 1
  bool may_decrease;            // as the bins of `digitize` may
  I origin = 0, direction = 1;  // from a position here to one in the caller's table

  DEVICE T element(I position) const { return data[sorter(position, size) * step]; }
  DEVICE Key operator()(I position) const { return search_key<Common>(element(position)); }

  // This table, read backwards if it decreases. As in NumPy, one that starts with NaN does.
  DEVICE Table increasing() const {
    if (!may_decrease || size < 2) return *this;
    const bool starts_with_nan = kIsFloat<T> && is_nan(convert<double>(element(0)));
    if (!((*this)(size - 1) < (*this)(0)) && !starts_with_nan) return *this;
    return {data + (size - 1) * step, -step, size, sorter, right, false, size, -1};
  }

  // The number of keys that are less than `key`. No position outside the table is read, even if
  // the table is not sorted.
  DEVICE I lower_bound(Key key) const {
    return partition_point(I(0), size, [&](I position) { return (*this)(position) < key; });
  }

  // The key to take the `lower_bound` of. Inserting to the right of a key's equals is inserting to
  // the left of the next greater key.
  template <class V>
  DEVICE Key sought(V query) const {
    return plus(search_key<Common>(query), right);
  }

  // A query's result, from the number of keys that are less than its `sought`.
  DEVICE i64 result(Key sought, I less) const {
    if (sought < plus(Key{}, right)) less = size;  // the key was the greatest, and wrapped
    return Bits<sizeof(I)>(origin + direction * less);
  }
};

}  // namespace cupyops
