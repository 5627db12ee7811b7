// A hash join: one kernel builds a table of one array's values, and another looks up a second
// array's. A thread owns kItems elements of each tile.
#include "primitives/elements.cuh"
#include "primitives/hash_table.cuh"

namespace cupyops {

// Inserts every element that `can_match` one of the other array's. `firsts`, if given, starts as
// zeros and gets the complement of each slot's lowest position.
template <int kItems, class T, class Slot, class Elements>
DEVICE void build_table(HashTable<T, Slot> table, BloomFilter filter, NonDeduced<Slot>* firsts,
                        Elements elements, bool signs_differ) {
  elements.template for_each_tile<kItems>([&](const T(&values)[kItems], auto first) {
    u32 wanted = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      wanted |= u32(can_match(values[i], signs_differ) && first + i * kBlock < elements.size) << i;
    }
    Slot slots[kItems];
    const u32 inserted = table.find_or_insert(values, wanted, slots);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (inserted >> i & 1) filter.add(hash_of(table_key(values[i])));
      const Slot complement = ~Slot(first + i * kBlock);
      if (firsts && wanted >> i & 1 && firsts[slots[i]] < complement)
        atomicMax(firsts + slots[i], complement);
    }
    return true;
  });
}

// ---- What becomes of a lookup. `read` is apart from `write`, so that its loads overlap. ----

// Whether the table has the element, and `marks` has its slot if there are marks.
struct StoreMembership {
  bool* result;
  const u8* marks;
  bool invert;

  DEVICE bool read(bool found, u64 slot) const { return found && (!marks || marks[slot]); }
  DEVICE void write(i64 position, u64, bool is_member) const {
    store_word<kOnce>(reinterpret_cast<u8*>(result) + position, u8(is_member != invert));
  }
};

// The lowest position of the element in the table's array, or -1.
template <class Slot, class Position>
struct StorePosition {
  Position* result;
  const Slot* firsts;

  DEVICE Position read(bool found, Slot slot) const { return found ? Position(~firsts[slot]) : -1; }
  DEVICE void write(i64 position, Slot, Position first) const { result[position] = first; }
};

// Marks the slots that are found.
struct MarkSlot {
  u8* marks;

  DEVICE bool read(bool found, u64 slot) const { return found && !marks[slot]; }
  DEVICE void write(i64, u64 slot, bool is_unmarked) const {
    if (is_unmarked) marks[slot] = 1;
  }
};

// Looks up every element. The filter is small enough for a nearer cache than the table is, and
// keeps most absent keys away from it.
template <int kItems, class T, class Slot, class Elements, class Sink>
DEVICE void probe_table(HashTable<T, Slot> table, BloomFilter filter, Elements elements,
                        Sink sink) {
  elements.template for_each_tile<kItems>([&](const T(&values)[kItems], auto first) {
    Slot slots[kItems];
    table.find(values, slots, filter);
    decltype(sink.read(false, 0)) outcomes[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) outcomes[i] = sink.read(slots[i] != table.kNoSlot, slots[i]);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (first + i * kBlock < elements.size) sink.write(first + i * kBlock, slots[i], outcomes[i]);
    }
    return true;
  });
}

}  // namespace cupyops
