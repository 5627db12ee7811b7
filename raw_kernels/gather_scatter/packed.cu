// Edges packed into one word each and sorted by target, for the reduce-by-key of segmented_runs.cu.
//
// A sort of the targets alone leaves each edge's source and weight to be fetched by its position,
// which costs a DRAM burst for each. Here they move with the target.
#include "gather_scatter/edges.cuh"
#include "primitives/lines_sort_merge.cu"
#include "primitives/lines_sort_radix.cu"
#include "primitives/segmented_runs.cu"

namespace cupyops {

// A Sorting of lines_sort.cuh, in place. From its lowest bits up, a word has the target, the source
// and, if kWeighted_, the weight.
template <class Offset, class Weight, bool kWeighted_>
struct PackedEdges {
  using I = Offset;
  using Item = u64;
  static constexpr bool kWeighted = kWeighted_;
  static constexpr int kRowBits = (64 - kWeighted * 8 * sizeof(Weight)) / 2;
  static constexpr Item kRowMask = (Item(1) << kRowBits) - 1;
  Item* words;
  u32* descends;  // starts as zero, and stays so if the targets came in order
  I count, length;

  static DEVICE Item word(I target, I source, Weight weight) {
    const Item rows = Item(target) | Item(source) << kRowBits;
    if constexpr (kWeighted)
      return rows | Item(bit_cast<Bits<sizeof(Weight)>>(weight)) << 2 * kRowBits;
    else return rows;
  }
  static DEVICE u32 key(Item item) { return item & kRowMask; }
  static DEVICE I source(Item item) { return item >> kRowBits & kRowMask; }
  static DEVICE Weight weight(Item item) {
    return bit_cast<Weight>(Bits<sizeof(Weight)>(item >> 2 * kRowBits));
  }

  DEVICE bool is_needed() const { return *descends; }
  static DEVICE bool precedes(Item a, Item b) { return key(a) < key(b); }
  DEVICE const PackedEdges& operator[](I) const { return *this; }
  DEVICE Item read(I at) const { return words[at]; }
  DEVICE void write(I at, Item item) const { words[at] = item; }
};

// A block owns a tile of edges, and a thread kItems of them.
template <int kItems, class Edges, class Packed>
DEVICE void pack_edges(Edges edges, Packed packed) {
  using I = typename Edges::Offset;
  constexpr int kTile = kBlock * kItems;
  bool descends = false;
  for (i64 first = i64(blockIdx.x) * kTile; first < edges.count; first += i64(gridDim.x) * kTile) {
    const int size = min(i64(kTile), edges.count - first);
    const int followed = min(i64(kTile), edges.count - first - 1);  // edges with one after them
    I targets[kItems], sources[kItems], next[kItems];
    edges.targets.find(targets, I(first), size);
    edges.sources.find(sources, I(first), size);
    edges.targets.find(next, I(first) + (followed > 0), max(followed, 1));
    typename Edges::Weight weights[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      weights[i] = edges.weights.read((I(first) + clamped_slot(i, size)) * edges.weight_step)[0];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const I at = I(first) + clamped_slot(i, size);
      if (has_slot(i, size)) packed.write(at, packed.word(targets[i], sources[i], weights[i]));
      descends |= next[i] < targets[i];
    }
  }
  if (__syncthreads_count(descends) && threadIdx.x == 0) atomicOr(packed.descends, 1u);
}

// The `Runs` of segmented_runs.cu. A run's row is its position among the sorted words.
template <class Packed>
struct PackedRuns {
  using Offset = typename Packed::I;
  const u64* words;
  Offset count;

  DEVICE i64 length(Offset) const { return 1; }  // no `Output` of a run depends on it

  template <int N>
  DEVICE void advance(RunItem<Offset> (&items)[N], Offset first) const {
    const auto at = [&](int i) { return min(first + i, count - 1); };
    prefetch(words + at(kPrefetchDistance));
    Offset keys[N + 1];
#pragma unroll
    for (int i = 0; i <= N; ++i) keys[i] = Packed::key(words[at(i)]);
#pragma unroll
    for (int i = 0; i < N; ++i)
      items[i] = {keys[i], at(i), keys[i] != keys[i + 1] || first + i + 1 == count};
  }
};

// The `Rows` at those positions. A skipped source gives zeros.
template <class Packed, class Source>
struct PackedRows {
  using I = typename Packed::I;
  Source source;
  I size, step;  // of the table's first axis
  const u64* words;

  DEVICE u64 find(I position) const { return words[position]; }
  DEVICE bool offset(u64 word, I& found) const {
    return found = Packed::source(word) * step, Packed::source(word) < size;
  }
  template <class R, class V>
  DEVICE auto lift(u64 word, V value, bool) const {
    if constexpr (Packed::kWeighted) return weighted<R>(value, Packed::weight(word));
    else return R::lift(value);
  }
};

}  // namespace cupyops
