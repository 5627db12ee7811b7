// Order-preserving keys: unsigned integers that compare as NumPy sorts the real values they stand
// for. -0.0 and 0.0 share a key, and every NaN has the highest.
#pragma once

#include "common/numeric.cuh"

namespace cupyops {

template <class T>
using Key = Bits<sizeof(T)>;

template <class T>
constexpr Key<T> kSignBit = Key<T>(1) << (8 * sizeof(T) - 1);

// The bits of a float type's positive infinity. Greater magnitudes are NaNs.
template <class T>
constexpr Key<T> kInfinityBits = Key<T>(kSame<T, float16>    ? 0x7c00
                                        : kSame<T, bfloat16> ? 0x7f80
                                        : kSame<T, float>    ? 0x7f800000
                                                             : 0x7ff0000000000000);

template <class T>
DEVICE Key<T> ordered_key(T value) {
  using K = Key<T>;
  const K bits = bit_cast<K>(value);
  if constexpr (kIsFloat<T>) {
    const K magnitude = bits & ~kSignBit<T>;
    if (magnitude > kInfinityBits<T>) return K(-1);
    return bits & kSignBit<T> ? K(kSignBit<T> - magnitude) : K(kSignBit<T> + magnitude);
  } else {
    return kIsSigned<T> ? bits ^ kSignBit<T> : bits;
  }
}

// A value that has this key: a zero comes back positive, and a NaN with every payload bit set.
template <class T>
DEVICE T from_key(Key<T> key) {
  using K = Key<T>;
  if constexpr (kIsFloat<T>) {
    return bit_cast<T>(key >= kSignBit<T> ? K(key - kSignBit<T>)
                                          : K(kSignBit<T> | (kSignBit<T> - key)));
  } else {
    return bit_cast<T>(K(kIsSigned<T> ? key ^ kSignBit<T> : key));
  }
}

}  // namespace cupyops
