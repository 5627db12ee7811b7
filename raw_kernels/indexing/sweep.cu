// A gather of single elements from all over an array of a few times the L2's size.
//
// Taken in the order given, each element would cost a whole burst from memory. Instead the GPU
// fills its shared memory with offsets, and then sweeps the array in bands that fit the L2,
// replacing offsets by elements. Blocks keep in step unaided: whichever leads takes the misses.
#include "indexing/move.cuh"

namespace cupyops {

constexpr int kBandBits = 4;

// The band of each of a thread's items, a word for each bit of the band's number.
struct Bands {
  u32 plane[kBandBits] = {};
  u32 valid = 0;

  DEVICE void set(int item, u32 band) {
    valid |= 1u << item;
#pragma unroll
    for (int bit = 0; bit < kBandBits; ++bit) plane[bit] |= (band >> bit & 1) << item;
  }

  DEVICE u32 items_in(u32 band) const {
    u32 items = valid;
#pragma unroll
    for (int bit = 0; bit < kBandBits; ++bit) items &= band >> bit & 1 ? plane[bit] : ~plane[bit];
    return items;
  }
};

// Whether neighbouring indices jump between bands. Every block looks at the same few, a warp's
// worth at a time from all over, and so comes to the same answer.
template <class Locator>
DEVICE bool jumps_about(const Locator& locator, i32 lowest, FastDivmod<i32> band_size) {
  Place<i32> sample[1];
  locator.locate(sample, locator.count / kWarps * warp_id() + lane_id(), 0, locator.count, [] {});
  const i32 band = band_size.quotient(sample[0].array - lowest);
  return __syncthreads_count(band != shuffle_xor(band, kWarp / 2)) >= kBlock / 4;
}

// The result is contiguous. A thread owns one column of shared memory; barriers only keep the
// warps of a `paced` block in the same band.
template <class T, int kItems, int kBatch, class Locator>
DEVICE void gather_swept(T* dense, const T* array, Locator locator, Pack<u64, 2> fill, i32 lowest,
                         FastDivmod<i32> band_size, bool paced, bool* done) {
  static_assert(kItems <= 32 && kItems % kBatch == 0);
  using Word = Bits<(sizeof(T) > 4 ? sizeof(T) : 4)>;  // an offset, then an element
  constexpr i64 kTile = kBlock * kItems;
  Word* mine = dynamic_shared<Word>() + threadIdx.x;

  const bool sweeps = jumps_about(locator, lowest, band_size);
  if (blockIdx.x == 0 && threadIdx.x == 0) *done = sweeps;
  if (!sweeps) return;

  u32 flip = 0;  // each sweep starts where the last one left the cache
  for (i64 tile = blockIdx.x * kTile; tile < locator.count; tile += gridDim.x * kTile) {
    const i32 first = i32(tile) + warp_id() * kWarp * kItems + lane_id();
    Bands bands;
#pragma unroll 1
    for (int batch = 0; batch < kItems; batch += kBatch) {
      Place<i32> places[kBatch];
      locator.locate(places, first + batch * kWarp, kWarp, locator.count, [] {});
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (places[i].valid) bands.set(batch + i, band_size.quotient(places[i].array - lowest));
        mine[(batch + i) * kBlock] = places[i].valid ? Word(places[i].array) : fill_word<T>(fill);
      }
    }

    for (u32 step = 0; step < 1 << kBandBits; ++step) {
      for (u32 pending = bands.items_in(step ^ flip); pending;) {
        int items[kBatch];
        T found[kBatch];
#pragma unroll
        for (int i = 0; i < kBatch; ++i, pending &= pending - 1) {
          items[i] = pending ? lowest_bit(pending) * kBlock : -1;
          found[i] = pending ? array[i32(mine[items[i]])] : T{};
        }
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          if (items[i] >= 0) mine[items[i]] = found[i];
        }
      }
      if (paced) __syncthreads();
    }
    flip ^= (1 << kBandBits) - 1;

#pragma unroll 8
    for (int i = 0; i < kItems; ++i) {
      const i32 position = first + i * kWarp;
      if (position < locator.count) store<kOnce>(dense + position, splat<1>(T(mine[i * kBlock])));
    }
  }
}

// Indices that come in order are faster taken as they are, by a kernel with a full grid.
template <class T, int kItems, class Locator>
DEVICE void gather_unswept(T* dense, const T* array, Locator locator, Pack<u64, 2> fill,
                           const bool* done) {
  if (!*done) gather_tiles<kItems>(dense, array, locator, fill_word<T>(fill));
}

}  // namespace cupyops
