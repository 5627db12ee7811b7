// A lexicographic sort by as few bits as the keys allow, without the host ever seeing them.
//
// A *field* is a key, or half of a complex128 one. Less its lowest value, and without the low bits
// that never vary, it takes few bits, and all fields side by side make one long number. A *round*
// packs the next bits of that number above each position, and sorts those words stably. The planner
// launches the rounds that any keys could need, and those past the number's end return at once.
//
//   kItems  elements that a thread owns at a time, kBlock apart
#include "primitives/lines_sort_merge.cu"
#include "primitives/lines_sort_radix.cu"

namespace cupyops {

// Of a field's values. All three only grow from zero.
struct FieldRange {
  u64 highest, not_lowest, varying;

  DEVICE int zeros() const { return varying ? lowest_bit(varying) : 0; }
  DEVICE u64 narrowed(u64 value) const { return (value - ~not_lowest) >> zeros(); }
  DEVICE int bits() const { return 64 - __clzll(narrowed(highest)); }
};

// The least significant field is the first.
template <class T, class I, int kRank>
struct Fields {
  const T* data;
  i64 step;  // from key to key
  OffsetCalculator<I, kRank> offset_of;
  I size;  // of each key
  int count;
  FieldRange* ranges;

  DEVICE u64 at(int field, I element) const {
    constexpr int kParts = ceil_div<int>(sizeof(T), 8);
    const auto key = sort_key((data + field / kParts * step)[offset_of(element)]);
    if constexpr (kParts == 1) return key;
    else return field % kParts ? key.high : key.low;
  }
};

// The Sorting of a round. Between rounds a word is just a position.
template <class Offset, int kPositionBits>
struct PackedOrder {
  using I = Offset;
  using Item = u64;
  static constexpr int kKeyBits = 64 - kPositionBits;
  u64* words;
  u32* has_bits;  // whether this round does
  I count, length;

  DEVICE bool is_needed() const { return *has_bits; }
  static DEVICE u32 key(u64 word) { return word >> kPositionBits; }
  static DEVICE bool precedes(u64 a, u64 b) { return key(a) < key(b); }

  struct Line {
    u64* words;

    DEVICE u64 read(I at) const { return words[at]; }
    DEVICE void write(I at, u64 word) const { words[at] = word << kKeyBits >> kKeyBits; }
  };

  DEVICE Line operator[](I number) const { return {words + number * length}; }
};

// `shares` blocks take turns with the tiles of each field.
template <int kItems, class T, class I, int kRank>
DEVICE void measure_fields(Fields<T, I, kRank> fields, int shares) {
  const auto combine = [](FieldRange a, FieldRange b) -> FieldRange {
    return {max(a.highest, b.highest), max(a.not_lowest, b.not_lowest), a.varying | b.varying};
  };
  constexpr i64 kTile = kBlock * kItems;
  for (i64 task = blockIdx.x; task < i64(fields.count) * shares; task += gridDim.x) {
    const int field = task / shares;
    const u64 any = fields.at(field, 0);
    FieldRange range = {};
    for (i64 first = task % shares * kTile; first < fields.size; first += shares * kTile) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const u64 value =
            fields.at(field, min<I>(first + i * kBlock + threadIdx.x, fields.size - 1));
        range = combine(range, {value, ~value, value ^ any});
      }
    }
    range = block_reduce(range, combine);
    if (threadIdx.x == 0) {
      atomicMax(&fields.ranges[field].highest, range.highest);
      atomicMax(&fields.ranges[field].not_lowest, range.not_lowest);
      atomicOr(&fields.ranges[field].varying, range.varying);
    }
  }
}

// Begins the round that takes the number's bits from `first_bit` on. If it `starts` the whole
// sort, each element is still in its own position.
template <int kItems, class T, class I, int kRank, int kPositionBits>
DEVICE void pack_fields(Fields<T, I, kRank> fields, PackedOrder<I, kPositionBits> order,
                        FastDivmod<I> length, i64 first_bit, bool starts) {
  i64 bits = 0;
  for (int field = 0; field < fields.count; ++field) bits += fields.ranges[field].bits();
  const bool has_bits = first_bit < bits;
  if (blockIdx.x == 0 && threadIdx.x == 0) *order.has_bits = has_bits;
  if (!has_bits && !starts) return;

  constexpr i64 kTile = kBlock * kItems;
  for (i64 first = blockIdx.x * kTile + threadIdx.x; first < fields.size;
       first += gridDim.x * kTile) {
    I elements[kItems];
    u64 words[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const I place = first + i * kBlock < fields.size ? first + i * kBlock : first;
      const I in_line = length.remainder(place);
      words[i] = starts ? in_line : order.words[place];
      elements[i] = place - in_line + I(words[i]);
    }
    i64 shift = -first_bit;  // of the field, in this round's key
    for (int field = 0; field < fields.count && shift < order.kKeyBits; ++field) {
      const FieldRange range = fields.ranges[field];
      if (range.bits() && shift + range.bits() > 0) {
#pragma unroll
        for (int i = 0; i < kItems; ++i) {
          const u64 value = range.narrowed(fields.at(field, elements[i]));
          words[i] |= (shift < 0 ? value >> -shift : value << shift) << kPositionBits;
        }
      }
      shift += range.bits();
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (first + i * kBlock < fields.size) order.words[first + i * kBlock] = words[i];
    }
  }
}

}  // namespace cupyops
