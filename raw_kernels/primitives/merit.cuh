// An element's *merit* is an unsigned key for argmax (kMax) or argmin. In both, the best element
// has the largest merit, and NaN is the best element.
//
// Everything here works on one thread's own values.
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
// The better of two floats, or of each half of two pairs of 16-bit floats. Keeps subnormals. NaN
// wins against any number if kNanWins, and otherwise loses.
template <bool kMax, bool kNanWins, class T>
DEVICE u32 better_word(u32 a, u32 b) {
#define CUPYOPS_TYPED(name)                                                                \
  if constexpr (kSame<T, float>) asm(name ".f32 %0, %0, %1;" : "+r"(a) : "r"(b));          \
  else if constexpr (kSame<T, float16>) asm(name ".f16x2 %0, %0, %1;" : "+r"(a) : "r"(b)); \
  else asm(name ".bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b))
  if constexpr (kMax && kNanWins) {
    CUPYOPS_TYPED("max.NaN");
  } else if constexpr (kMax) {
    CUPYOPS_TYPED("max");
  } else if constexpr (kNanWins) {
    CUPYOPS_TYPED("min.NaN");
  } else {
    CUPYOPS_TYPED("min");
  }
#undef CUPYOPS_TYPED
  return a;
}

// The best of a pack of floats of up to 32 bits, at one instruction for each word. If `negates`,
// it is the best of their negatives.
template <bool kMax, bool kNanWins, class T, int N>
DEVICE T best_float(const Pack<T, N>& pack, bool negates = false) {
  constexpr int kWords = sizeof(pack) / 4;
  const auto words = bit_cast<Pack<u32, kWords>>(pack);
  const u32 signs = !negates ? 0 : kIsHalf<T> ? 0x80008000 : 0x80000000;
  u32 best = words[0] ^ signs;
#pragma unroll
  for (int i = 1; i < kWords; ++i) best = better_word<kMax, kNanWins, T>(best, words[i] ^ signs);
  if constexpr (kIsHalf<T>) best = better_word<kMax, kNanWins, T>(best, best >> 16);
  return unpack<T>(best)[0];
}
#endif

// The largest merit in whole 16-byte packs.
template <bool kMax, class T, int N>
DEVICE Merit<T> best_merit(Pack<T, N> pack) {
#if CUPYOPS_PTX >= 80
  if constexpr (kIsFloat<T> && sizeof(T) <= 4) return merit<kMax>(best_float<kMax, true>(pack));
  else
#endif
  {
    Merit<T> best = merit<kMax>(pack[0]);
#pragma unroll
    for (int i = 1; i < N; ++i) best = max(best, merit<kMax>(pack[i]));
    return best;
  }
}

}  // namespace cupyops
