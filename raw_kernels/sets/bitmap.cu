// `unique` of integers in a narrow range, with no sort. A bitmap notes which keys occur, and the
// prefix sums of its words' population counts, from prefix_sum.cu, give their ranks.
#include "sets/occurrences.cu"

namespace cupyops {

// Bit i stands for the key lowest + (i << zeros).
template <class T>
struct BitNumbering {
  Key<T> lowest;
  int zeros;

  DEVICE u32 bit_of(T value) const { return Key<T>(ordered_key(value) - lowest) >> zeros; }
  DEVICE T value_at(u32 bit) const { return from_key<T>(lowest + (Key<T>(bit) << zeros)); }
};

// Sets each element's bit. A thread owns kItems elements of each tile.
template <int kItems, class T, class Elements>
DEVICE void mark_keys(u32* words, BitNumbering<T> numbering, Elements elements) {
  elements.template for_each_tile<kItems>([&](const T(&values)[kItems], auto) {
    u32 bits[kItems], seen[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      bits[i] = numbering.bit_of(values[i]);
      seen[i] = words[bits[i] / 32];  // a stale word only costs the atomic
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const u32 mask = 1u << bits[i] % 32;
      const LaneMask lanes = ballot(!(seen[i] & mask));
      if (lanes && leader_of(bits[i], bits[i], lanes) == lane_id() && !(seen[i] & mask))
        atomicOr(words + bits[i] / 32, mask);
    }
    return true;
  });
}

// A word of the bitmap and the number of set bits before it, which one load reads.
struct alignas(8) RankedWord {
  u32 bits, before;

  DEVICE u32 rank_of(u32 bit) const { return before + count_bits(bits & ((1u << bit % 32) - 1)); }
};

// Writes the values, and the ranked words unless that pointer is null. A thread owns kItems bits of
// each tile, kBlock apart.
template <int kItems, class T>
DEVICE void write_keys(NonDeduced<T>* values, Occurrences results, RankedWord* ranked,
                       const u32* words, const i64* before, u32 size, BitNumbering<T> numbering) {
  constexpr u32 kTile = kBlock * kItems;
  for (u32 first = blockIdx.x * kTile + threadIdx.x; first / 32 < size;
       first += gridDim.x * kTile) {
    RankedWord mine[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const u32 word = min((first + i * kBlock) / 32, size - 1);
      mine[i] = {words[word], u32(before[word])};
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const u32 bit = first + i * kBlock;
      if (bit / 32 >= size) continue;
      if (ranked && bit % 32 == 0) ranked[bit / 32] = mine[i];
      if (!(mine[i].bits >> bit % 32 & 1)) continue;
      values[mine[i].rank_of(bit)] = numbering.value_at(bit);
      results.reset(mine[i].rank_of(bit));
    }
  }
}

template <class T>
struct RankInBitmap {
  const RankedWord* ranked;
  BitNumbering<T> numbering;

  DEVICE u32 operator()(T value) const {
    const u32 bit = numbering.bit_of(value);
    return load<1>(ranked + bit / 32)[0].rank_of(bit);
  }
};

}  // namespace cupyops
