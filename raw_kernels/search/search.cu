// For each query, its position in a sorted table.
//
// Few queries search the table where it lies. For many, the table's keys are first laid out as a
// static search tree, level by level. Its top is binary (the Eytzinger layout), which spreads a
// warp's reads over the banks of shared memory. Below that it is a B-tree in global memory, where a
// node is one sector: scattered reads cost by their number. If the table is much longer than the
// queries, the tree has only every so many of its keys, and a search ends in the table itself.
#include "common/platform.cuh"
#include "search/table.cuh"

namespace cupyops {

// The values to search for, in C order.
template <class Source, class I, int kRank>
struct Queries {
  using Element = typename Source::Element;
  Source source;
  OffsetCalculator<I, kRank> offset_of;
  I count;

  // A position past the end gives the last.
  DEVICE Element operator()(I position) const {
    return source.template read<1, kOnce>(offset_of(min(position, count - 1)))[0];
  }
};

// A binary search in a grid-stride loop. A thread owns one query at a time.
template <class Table, class Queries>
DEVICE void search_table(i64* results, Table given, Queries queries) {
  const Table table = given.increasing();
  for (const i64 i : grid_stride(queries.count)) {
    const auto sought = table.sought(queries(typename Table::Offset(i)));
    results[i] = table.result(sought, table.lower_bound(sought));
  }
}

// Node i of a level has the children from i * fan-out on, in the next level. Below the last, their
// numbers are those of the table's leaves. A level has only the nodes that a search can reach, and
// keys past the table's end are `greatest_key`, which is less than no query.
//
//   kLevels    of the B-tree
//   kNodeKeys  in each of its nodes; the fan-out is one more
template <class Key, class I, int kLevels, int kNodeKeys>
struct Tree {
  static constexpr int kFanOut = kNodeKeys + 1;
  Key* keys;
  I leaf;     // a power of two: the tree has the last key of each run of this many in the table
  I samples;  // keys of the table that are in the top
  int depth;  // of the top
  I ends[kLevels + 1];  // in `keys`, of the top and then of each level of the B-tree

  // Nodes in the level of the top that has `height` others below it.
  DEVICE int top_width(int height) const { return int(samples >> (height + 1)) + 1; }

  // How many of the table's keys come up to and including the one in a slot of `keys`.
  DEVICE i64 rank_in(I slot) const {
    i64 stride = leaf;  // between the keys of one node
#pragma unroll
    for (int level = kLevels; level > 0; --level, stride *= kFanOut) {
      const I at = slot - ends[level - 1];
      if (at >= 0) return (i64(at) + at / kNodeKeys + 1) * stride;
    }
    int height = depth - 1;
    for (; height > 0 && slot >= top_width(height); --height) slot -= top_width(height);
    return ((2 * i64(slot) + 1) << height) * stride;
  }

  // The leaves of N keys, with their reads in flight together.
  template <int N>
  DEVICE Pack<I, N> descend(const Key* top, const Pack<Key, N>& sought) const {
    // Nodes of the top go by byte offset, which makes a step a load, a compare, a select and a
    // multiply-add.
    constexpr int kSize = sizeof(Key);
    Pack<int, N> nodes = splat<N>(0);
    int start = 0;  // of the level
#pragma unroll 2
    for (int height = depth - 1; height >= 0; --height) {
      const int next = start + top_width(height) * kSize;
      const int left = next - 2 * start, right = left + kSize;
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const Key key = *reinterpret_cast<const Key*>(reinterpret_cast<const u8*>(top) + nodes[i]);
        nodes[i] = 2 * nodes[i] + (key < sought[i] ? right : left);
      }
      start = next;
    }
    Pack<I, N> at;
#pragma unroll
    for (int i = 0; i < N; ++i) at[i] = u32(nodes[i] - start) / kSize;
#pragma unroll
    for (int level = 0; level < kLevels; ++level) {
      Pack<Key, kNodeKeys> wide[N];
#pragma unroll
      for (int i = 0; i < N; ++i) wide[i] = load<kNodeKeys>(keys + ends[level] + at[i] * kNodeKeys);
#pragma unroll
      for (int i = 0; i < N; ++i) {
        at[i] *= kFanOut;
#pragma unroll
        for (int k = 0; k < kNodeKeys; ++k) at[i] += wide[i][k] < sought[i];
      }
    }
    return at;
  }
};

// From the leaves of N keys to their `lower_bound`.
template <class Table, class I, int N, class Key>
DEVICE void search_leaves(const Table& table, I leaf, const Pack<Key, N>& sought, Pack<I, N>& at) {
#pragma unroll
  for (int i = 0; i < N; ++i) at[i] *= leaf;
  for (I step = leaf / 2; step > 0; step /= 2) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const I ahead = at[i] + min(step, table.size - at[i]);
      if (table(ahead - 1) < sought[i]) at[i] = ahead;
    }
  }
}

// Fills the tree in a grid-stride loop. A thread owns one key at a time.
template <class Key, class I, int kLevels, int kNodeKeys, class Table>
DEVICE void build_tree(Tree<Key, I, kLevels, kNodeKeys> tree, Table given) {
  const Table table = given.increasing();
  for (const i64 slot : grid_stride(tree.ends[kLevels])) {
    const i64 rank = tree.rank_in(I(slot));
    tree.keys[slot] = rank <= table.size ? table(I(rank - 1)) : greatest_key<Key>();
  }
}

// A block copies the top of the tree to shared memory, and then strides over tiles of queries. A
// thread owns kItems of each tile, kBlock apart, and loads the next tile's while it searches.
//
//   kHasLeaves  whether the tree's `leaf` is above 1
template <int kItems, bool kHasLeaves, class Tree, class Table, class Queries>
DEVICE void search_tree(i64* results, Tree tree, Table given, Queries queries) {
  using I = typename Table::Offset;
  using Key = typename Table::Key;
  constexpr i64 kTile = kBlock * kItems;
  Pack<typename Queries::Element, kItems> next;
  const auto load_from = [&](I first) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) next[i] = queries(first + i * kBlock);
  };
  i64 first = blockIdx.x * kTile + threadIdx.x;
  load_from(I(first));

  const Table table = given.increasing();
  Key* top = dynamic_shared<Key>();
  constexpr int kCopied = kPackBytes / sizeof(Key);
  for (int i = threadIdx.x * kCopied; i < tree.ends[0]; i += kBlock * kCopied) {
    store(top + i, load<kCopied>(tree.keys + i));
  }
  __syncthreads();

  while (first < queries.count) {
    Pack<Key, kItems> sought;
#pragma unroll
    for (int i = 0; i < kItems; ++i) sought[i] = table.sought(next[i]);
    i64* const to = results + first;
    const I left = queries.count - I(first);
    first += gridDim.x * kTile;
    if (first < queries.count) load_from(I(first));
    Pack<I, kItems> less = tree.descend(top, sought);
    if constexpr (kHasLeaves) search_leaves(table, tree.leaf, sought, less);
    const auto write = [&](bool is_whole) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const i64 result = table.result(sought[i], less[i]);
        if (is_whole || i * kBlock < left) store_word<kOnce>(to + i * kBlock, result);
      }
    };
    if (left >= kTile) write(true);
    else write(false);
  }
}

}  // namespace cupyops
