// Rows of logits, and the part of one that a thread holds in registers.
#pragma once

#include "common/offsets.cuh"
#include "primitives/exp_sum.cuh"
#include "primitives/merit.cuh"

namespace cupyops::sampling {

template <class T>
using Real = Select<kSame<T, double>, double, float>;  // what masses are computed in

template <class T>
DEVICE T infinite_logit(int sign) {
  return convert<T>(sign * infinity<Real<T>>());
}

// For the loops over whole rows: a key less its sign bit, which fills a register and, where NaN is
// ruled out, takes half the instructions of `ordered_key`.
template <class T>
using Level = Select<sizeof(T) == 8, i64, i32>;

template <class T>
DEVICE Level<T> level_of_key(Key<T> key) {
  return Level<T>(Bits<sizeof(Level<T>)>(key) - kSignBit<T>);
}

template <class T>
DEVICE Level<T> level_of(T x) {
  const Level<T> bits = bit_cast<Select<kIsHalf<T>, i16, Level<T>>>(x);
  return bits < 0 ? level_of_key<T>(0) - bits : bits;
}

template <class T, class I>
struct Row {
  static constexpr int kPack = kPackBytes / sizeof(T);

  const T* data;
  I length, step;

  // The position, 0 or below, at which the aligned pack that holds the first element starts.
  DEVICE I origin() const {
    return step == 1 ? -((kPack - elements_to_boundary<kPack>(data)) % kPack) : 0;
  }

  // Positions outside the row hold -inf, which is never drawn.
  DEVICE T operator[](I at) const {
    return at >= 0 && at < length ? data[at * step] : infinite_logit<T>(-1);
  }

  DEVICE bool has_packs(I from, I to) const { return step == 1 && from >= 0 && to <= length; }
};

// A pack that is strided, or that overhangs the row. Not inlined, to keep compile times short.
template <class T, class I>
__device__ __noinline__ u128 gathered_pack(Row<T, I> row, I at) {
  Pack<T, Row<T, I>::kPack> pack;
#pragma unroll
  for (int i = 0; i < row.kPack; ++i) pack[i] = row[at + i];
  return bit_cast<u128>(pack);
}

template <class T, class I, int kRank>
struct Logits {
  using Element = T;
  using Index = I;

  const T* data;
  OffsetCalculator<I, kRank> start_of;
  I rows, length, step;

  DEVICE Row<T, I> operator[](I row) const { return {data + start_of(row), length, step}; }
};

// kItems logits of a row, in packs.
template <class T, int kItems>
struct Fragment {
  static constexpr int kPack = kPackBytes / sizeof(T), kPacks = kItems / kPack;

  Packed<T, kPack> packs[kPacks];

  // Pack i starts at position first + i * stride, where `first` is whole packs from the origin.
  template <class I>
  DEVICE Fragment(const Row<T, I>& row, I first, int stride) {
    const Memory<T> memory = {row.data + first};
    if (row.has_packs(first, first + (kPacks - 1) * stride + kPack)) {
#pragma unroll
      for (int i = 0; i < kPacks; ++i) packs[i] = memory.template packed<kPack>(i * stride);
      return;
    }
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      const I at = first + i * stride;
      if (row.has_packs(at, at + kPack)) packs[i] = memory.template packed<kPack>(i * stride);
      else if (at < row.length) packs[i] = gathered_pack(row, at);
      else packs[i] = bit_cast<Packed<T, kPack>>(splat<kPack>(infinite_logit<T>(-1)));
    }
  }

  DEVICE T operator[](int i) const { return unpack<T>(packs[i / kPack])[i % kPack]; }

  template <class Visit>
  DEVICE void for_each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < kItems; ++i) visit((*this)[i], i);
  }

  // That of a NaN, if there is one.
  DEVICE Key<T> max_key() const { return best_merit<true>(bit_cast<Pack<T, kItems>>(*this)); }

  DEVICE bool has_finite() const {
    bool found = false;
    for_each([&](T x, int) { found |= convert<Real<T>>(x) - convert<Real<T>>(x) == 0; });
    return found;
  }
};

// exp((x - max) / temperature). As a mass it is a fixed-point number, in which 1 is `unit`, so that
// sums of masses are exact in any order.
template <class T>
struct Masses {
  using V = Real<T>;

  V max, scale, unit;

  // 0 for inf - inf, so that logits of +inf share all the mass.
  DEVICE V exponent(T x) const {
    const V shifted = (convert<V>(x) - max) * scale;
    if constexpr (kSame<V, float>) return fminf(shifted, 0);
    else return fmin(shifted, V(0));
  }

  DEVICE V ratio(T x) const { return fast_exp(exponent(x)); }
  DEVICE u64 operator()(T x) const { return u64(ratio(x) * unit); }
};

template <class T>
DEVICE Masses<T> masses_below(Key<T> max, Real<T> scale, Real<T> unit = 1) {
  return {convert<Real<T>>(from_key<T>(max)), scale, unit};
}

}  // namespace cupyops::sampling
