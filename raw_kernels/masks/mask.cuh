// Reads a mask of any dtype and layout as bits. A block owns a tile of it, and a thread kFlags
// consecutive elements of the tile.
#pragma once

#include "common/offsets.cuh"
#include "common/pack.cuh"
#include "primitives/group_scan.cuh"

namespace cupyops {

constexpr int kFlags = kPackBytes;  // mask elements that a thread looks at
constexpr int kMaskTile = kBlock * kFlags;

// A block reads a *group* of tiles together, to keep more loads in flight.
constexpr int kGroup = 4;

// A 16-bit field for each tile of a group, so that adding two words adds their fields.
struct PerTile {
  u64 word;

  DEVICE u32 operator[](int tile) const { return u16(word >> 16 * tile); }
  DEVICE void set(int tile, u32 field) { word |= u64(field) << 16 * tile; }

  DEVICE PerTile counts() const {
    PerTile counts = {};
#pragma unroll
    for (int tile = 0; tile < kGroup; ++tile) counts.set(tile, count_bits((*this)[tile]));
    return counts;
  }
};

// A bit for each element that is not zero.
template <class T>
DEVICE u32 nonzero_bits(const Pack<T, kFlags>& elements) {
  u32 bits = 0;
  if constexpr (sizeof(T) == 1) {
    const auto words = bit_cast<Pack<u32, 4>>(elements);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const u32 tops = (words[i] | (words[i] & 0x7f7f7f7f) + 0x7f7f7f7f) & 0x80808080;
      bits |= tops * 0x00204081 >> 28 << 4 * i;  // the four top bits, side by side
    }
  } else {
#pragma unroll
    for (int i = 0; i < kFlags; ++i) bits |= u32(is_nonzero(elements[i])) << i;
  }
  return bits;
}

// kPacked promises contiguous elements that start at a multiple of 16 bytes.
template <bool kPacked, class Source, class I, int kRank>
struct Mask {
  using Offset = I;
  using Element = typename Source::Element;
  Source source;
  OffsetCalculator<I, kRank> offset_of;
  I size;

  // This thread's elements of a tile, one bit each.
  DEVICE u32 flags(I tile) const {
    const I first = tile * kMaskTile + I(threadIdx.x) * kFlags;
    if constexpr (kPacked) {
      if (first + kFlags <= size) return nonzero_bits(source.template read<kFlags>(first));
    }
    u32 bits = 0;
#pragma unroll
    for (int i = 0; i < kFlags; ++i) {
      const bool set = is_nonzero(source.read(offset_of(min(first + i, size - 1)))[0]);
      bits |= u32(set && first + i < size) << i;
    }
    return bits;
  }

  // The `flags` of kGroup tiles from `tile` on.
  template <Reuse kReuse>
  DEVICE PerTile group_flags(I tile) const {
    PerTile bits = {};
    if constexpr (kPacked && sizeof(Element) <= 2) {
      if ((tile + kGroup) * kMaskTile <= size) {
        Pack<Element, kFlags> elements[kGroup];
#pragma unroll
        for (int i = 0; i < kGroup; ++i) {
          elements[i] =
              source.template read<kFlags, kReuse>((tile + i) * kMaskTile + threadIdx.x * kFlags);
        }
#pragma unroll
        for (int i = 0; i < kGroup; ++i) bits.set(i, nonzero_bits(elements[i]));
        return bits;
      }
    }
#pragma unroll 1
    for (int i = 0; i < kGroup && (tile + i) * kMaskTile < size; ++i) bits.set(i, flags(tile + i));
    return bits;
  }

  // Writes the true positions of a tile, from its `flags`, to `list` and returns their number.
  static DEVICE int list_tile(u32 bits, u16* list) {
    Prefix<int> prefix = block_prefix_sum(count_bits(bits));  // after which the old list is free
#pragma unroll
    for (int i = 0; i < kFlags; ++i) {
      if (bits >> i & 1) list[prefix.before++] = threadIdx.x * kFlags + i;
    }
    __syncthreads();
    return prefix.total;
  }

  // As `list_tile`, for a group. Its cost follows the number of true elements.
  static DEVICE void list_group(PerTile bits, u16* list) {
    const Prefix<u64> prefix = block_prefix_sum(bits.counts().word);
    int listed = 0;
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      u16* to = list + listed + PerTile{prefix.before}[i];
#pragma unroll 1
      for (u32 left = bits[i]; left; left &= left - 1) {
        *to++ = i * kMaskTile + threadIdx.x * kFlags + lowest_bit(left);
      }
      listed += PerTile{prefix.total}[i];
    }
    __syncthreads();
  }
};

}  // namespace cupyops
