// One thread's fragment of a gather or a put through any locator: kItems positions, kBlock apart,
// with all their loads in flight together.
#pragma once

#include "common/locate.cuh"
#include "common/platform.cuh"

namespace cupyops {

// The low bytes of a 16-byte pattern, which repeats the fill value.
template <class T>
DEVICE T fill_word(Pack<u64, 2> pattern) {
  return bit_cast<Pack<T, kPackBytes / sizeof(T)>>(pattern)[0];
}

// dense[position] = array[key]
template <int kItems, class T, class Source, class Locator, class I>
DEVICE void gather_some(T* dense, const Source& array, const Locator& locator, T fill, I first,
                        I end) {
  Place<I> places[kItems];
  locator.locate(places, first + I(threadIdx.x), I(kBlock), end, [] {});
  Pack<T, 1> items[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    items[i] = places[i].valid ? array.read(places[i].array) : splat<1>(fill);
  }
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (first + I(threadIdx.x) + i * kBlock < end) store<kOnce>(dense + places[i].dense, items[i]);
  }
}

// A whole gather, in a grid-stride loop. A block owns a tile of kBlock * kItems positions.
template <int kItems, class T, class Locator>
DEVICE void gather_tiles(T* dense, const T* array, const Locator& locator, T fill) {
  using I = typename Locator::Offset;
  constexpr i64 kTile = kBlock * kItems;
  for (i64 first = blockIdx.x * kTile; first < locator.count; first += gridDim.x * kTile) {
    gather_some<kItems>(dense, Memory<T>{array}, locator, fill, I(first), locator.count);
  }
}

// The writer of a plain assignment. A `Reduction` is the other kind.
template <class T>
struct Assign {
  using Element = T;

  template <class V, int N>
  static DEVICE void write(T* to, Pack<V, N> values) {
    store(to, convert_pack<T>(values));
  }
};

// Calls write(key, dense[position]).
template <int N, int kItems, class Source, class Locator, class I, class Write>
DEVICE void for_each_value(const Source& dense, const Locator& locator, I first, I end,
                           Write write) {
  Place<I> places[kItems];
  Pack<typename Source::Element, N> items[kItems];
  locator.locate(places, first + I(threadIdx.x), I(kBlock), end, [&] {
#pragma unroll
    for (int i = 0; i < kItems; ++i) items[i] = dense.template read<N>(places[i].dense);
  });
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (places[i].valid) write(places[i].array, items[i]);
  }
}

// array[key] = dense[position], or whatever else the writer R does with a value.
template <class R, int N, int kItems, class Source, class Locator, class I>
DEVICE void put_some(typename R::Element* array, const Source& dense, const Locator& locator,
                     I first, I end) {
  for_each_value<N, kItems>(dense, locator, first, end,
                            [&](I offset, auto values) { R::write(array + offset, values); });
}

// A whole put, with work divided as in `gather_tiles`.
template <class R, int N, int kItems, class Source, class Locator>
DEVICE void put_tiles(typename R::Element* array, const Source& dense, const Locator& locator) {
  using I = typename Locator::Offset;
  constexpr i64 kTile = kBlock * kItems;
  for (i64 first = blockIdx.x * kTile; first < locator.count; first += gridDim.x * kTile) {
    put_some<R, N, kItems>(array, dense, locator, I(first), locator.count);
  }
}

}  // namespace cupyops
