// An element's merit orders it for argmax (kMax) or argmin: the best has the largest, and NaN is
// the best in both.
#pragma once

#include "common/ordered.cuh"
#include "common/pack.cuh"

namespace cupyops {

// Complex numbers are ordered by their real part, then by their imaginary part.
template <class K>
struct ComplexMerit {
  K real, imag;

  DEVICE bool operator==(ComplexMerit other) const {
    return real == other.real && imag == other.imag;
  }
  DEVICE bool operator<(ComplexMerit other) const {
    return real == other.real ? imag < other.imag : real < other.real;
  }
};

template <bool kMax, class T>
DEVICE auto merit(T x) {
  if constexpr (kIsComplex<T>) {
    using K = Key<typename T::Part>;
    const K real = merit<kMax>(x.real), imag = merit<kMax>(x.imag), nan = K(-1);
    return real == nan || imag == nan ? ComplexMerit<K>{nan, nan} : ComplexMerit<K>{real, imag};
  } else if constexpr (kMax) {
    return ordered_key(x);
  } else {
    return Key<T>(~ordered_key(x) - kIsFloat<T>);  // NaN's key of all ones wraps round to itself
  }
}

template <class T>
using Merit = decltype(merit<true>(T{}));

#if CUPYOPS_PTX >= 80
// The better of two floats, or of each half of two pairs of 16-bit floats. Keeps subnormals.
template <bool kMax, class T>
DEVICE u32 better_word(u32 a, u32 b) {
#define CUPYOPS_BETTER(type)                                                  \
  if constexpr (kMax) asm("max.NaN." type " %0, %0, %1;" : "+r"(a) : "r"(b)); \
  else asm("min.NaN." type " %0, %0, %1;" : "+r"(a) : "r"(b))
  if constexpr (kSame<T, float>) {
    CUPYOPS_BETTER("f32");
  } else if constexpr (kSame<T, float16>) {
    CUPYOPS_BETTER("f16x2");
  } else {
    CUPYOPS_BETTER("bf16x2");
  }
#undef CUPYOPS_BETTER
  return a;
}
#endif

// The largest merit in whole 16-byte packs.
template <bool kMax, class T, int N>
DEVICE Merit<T> best_merit(Pack<T, N> pack) {
#if CUPYOPS_PTX >= 80
  if constexpr (kIsFloat<T> && sizeof(T) <= 4) {  // an instruction for each word, and then one key
    constexpr int kWords = sizeof(pack) / 4;
    const auto words = bit_cast<Pack<u32, kWords>>(pack);
    u32 best = words[0];
#pragma unroll
    for (int i = 1; i < kWords; ++i) best = better_word<kMax, T>(best, words[i]);
    if constexpr (kIsHalf<T>) best = better_word<kMax, T>(best, best >> 16);
    return merit<kMax>(unpack<T>(best)[0]);
  } else
#endif
  {
    Merit<T> best = merit<kMax>(pack[0]);
#pragma unroll
    for (int i = 1; i < N; ++i) best = max(best, merit<kMax>(pack[i]));
    return best;
  }
}

}  // namespace cupyops
