// Order-preserving keys: unsigned integers that compare as NumPy sorts the real values they stand
// for. -0.0 and 0.0 share a key, and every NaN has the highest.
#pragma once

#include "common/numeric.cuh"

namespace cupyops {

template <class T>
using Key = Bits<sizeof(T)>;

// A real value's key, widened to whole registers.
template <class T>
using KeyWord = Select<sizeof(T) == 8, u64, u32>;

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
    const K key = bits & kSignBit<T> ? K(0 - bits) : K(bits | kSignBit<T>);
    if constexpr (kIsHalf<T>) return K(bits & ~kSignBit<T>) > kInfinityBits<T> ? K(-1) : key;
    else return value != value ? K(-1) : key;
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

struct DoubleKey {
  u64 high, low;

  DEVICE bool operator==(DoubleKey other) const { return high == other.high && low == other.low; }
  DEVICE bool operator<(DoubleKey other) const {
    return high < other.high || (high == other.high && low < other.low);
  }
};

// NumPy's order. Complex numbers go by real part, then imaginary part. After them come x + NaN j,
// then NaN + y j, each by the part that is a number, and last NaN + NaN j.
template <class T>
DEVICE auto sort_key(T value) {
  if constexpr (kIsComplex<T>) {
    auto high = ordered_key(value.real), low = ordered_key(value.imag);
    constexpr auto kNaN = ~decltype(high)(0);
    if (low == kNaN && high != kNaN) low = high, high = kNaN - 1;
    if constexpr (kSame<T, complex64>) return u64(high) << 32 | low;
    else return DoubleKey{high, low};
  } else {
    return ordered_key(value);
  }
}

}  // namespace cupyops
