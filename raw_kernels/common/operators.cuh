// The operations that scatters and segment reductions combine values with.
#pragma once

#include "common/pack.cuh"

namespace cupyops {

template <class T>
constexpr bool kIsInteger = !kIsFloat<T> && !kIsComplex<T>;

// Integers wrap, as NumPy's do, so their arithmetic is unsigned.
template <class T>
using Wrapping = Select<kIsInteger<T>, Bits<sizeof(T)>, T>;

template <class T>
DEVICE T negated(T x) {
  if constexpr (kIsComplex<T>) return {negated(x.real), negated(x.imag)};
  else if constexpr (kIsInteger<T>) return T(0 - Wrapping<T>(x));
  else return bit_cast<T>(bit_cast<Bits<sizeof(T)>>(x) ^ Bits<sizeof(T)>(1) << (8 * sizeof(T) - 1));
}

struct Add {
  // For floats this is -0.0: adding it changes nothing, not even -0.0.
  template <class T>
  static DEVICE T identity() {
    return negated(T{});
  }

  template <class T>
  static DEVICE T combine(T a, T b) {
#if CUPYOPS_PTX
    if constexpr (kSame<T, float>) {  // keeps subnormals, at no cost
      asm("add.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
      return a;
    }
#endif
    return T(Wrapping<T>(a) + Wrapping<T>(b));
  }
};

// A sum of negated values.
struct Subtract : Add {};

struct Multiply {
  template <class T>
  static DEVICE T identity() {
    return convert<T>(1);
  }

  template <class T>
  static DEVICE T combine(T a, T b) {
    return T(Wrapping<T>(a) * Wrapping<T>(b));
  }
};

template <class T>
DEVICE bool is_nan(T x) {
  if constexpr (kIsComplex<T>) return x.real != x.real || x.imag != x.imag;
  else return x != x;
}

template <class T>
DEVICE bool is_finite(T x) {
  if constexpr (kIsComplex<T>) return is_finite(x.real) && is_finite(x.imag);
  else return x - x == 0;
}

// Floats are compared as bits, which keeps subnormals apart and puts -0.0 below 0.0. Complex
// numbers are ordered by real part, then imaginary part.
template <class T>
DEVICE bool precedes(T a, T b) {
  if constexpr (kIsComplex<T>) {
    const bool tie = same_bits(a.real, b.real) || !(is_nonzero(a.real) || is_nonzero(b.real));
    return tie ? precedes(a.imag, b.imag) : precedes(a.real, b.real);
  } else if constexpr (kIsFloat<T>) {
    using Signed = Select<sizeof(T) == 4, i32, i64>;
    const Signed x = bit_cast<Signed>(a), y = bit_cast<Signed>(b);
    return x < 0 && y < 0 ? y < x : x < y;
  } else {
    return a < b;
  }
}

// The larger or the smaller; NaN beats everything.
template <bool kIsMax>
struct Extreme {
  template <class T>
  static DEVICE T identity() {
    if constexpr (kIsComplex<T>) {
      return {identity<typename T::Part>(), identity<typename T::Part>()};
    } else if constexpr (kIsFloat<T>) {
      return kIsMax ? negated(infinity<T>()) : infinity<T>();
    } else {
      const T lowest = T(Wrapping<T>(kIsSigned<T>) << (8 * sizeof(T) - 1));
      return kIsMax ? lowest : T(~lowest);
    }
  }

  // Whether `value` is at or beyond the identity of the integer type T, so that it can never be the
  // result. T may be unable to hold it.
  template <class T, class V>
  static DEVICE bool never_wins(V value) {
    const T end = identity<T>();
    if constexpr (!kIsInteger<V>) {
      const double real = convert<double>(value);
      return kIsMax ? real <= double(end) : real >= double(end);
    } else if (kIsSigned<V> && i64(value) < 0) {
      return kIsMax && i64(value) < i64(end);
    } else {
      return !kIsMax && u64(value) > u64(end);
    }
  }

  template <class T>
  static DEVICE T combine(T a, T b) {
#if CUPYOPS_PTX >= 80
    if constexpr (kSame<T, float>) {
      if constexpr (kIsMax) asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
      else asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
      return a;
    }
#endif
    if (is_nan(a)) return a;
    return is_nan(b) || (kIsMax ? precedes(a, b) : precedes(b, a)) ? b : a;
  }
};

using Maximum = Extreme<true>;
using Minimum = Extreme<false>;

struct BitwiseAnd {
  template <class T>
  static DEVICE T identity() {
    return T(~T(0));
  }
  template <class T>
  static DEVICE T combine(T a, T b) {
    return a & b;
  }
};

struct BitwiseOr {
  template <class T>
  static DEVICE T identity() {
    return 0;
  }
  template <class T>
  static DEVICE T combine(T a, T b) {
    return a | b;
  }
};

struct BitwiseXor : BitwiseOr {
  template <class T>
  static DEVICE T combine(T a, T b) {
    return a ^ b;
  }
};

// Plain assignment, on unsigned words. It has no true identity: a value that happens to have these
// bits must be written at once, or it would be taken for no update.
struct Replace {
  template <class T>
  static DEVICE T identity() {
    return T(0x9e3779b97f4a7c15);
  }
  template <class T>
  static DEVICE T combine(T, T b) {
    return b;
  }
};

// An operation on elements of type T, carried out in an accumulator of at least 32 bits.
template <class Op, class T, class A>
struct Reduction {
  using Operation = Select<kSame<Op, Subtract>, Add, Op>;
  using Element = T;
  using Accumulator = A;

  static DEVICE A identity() { return Op::template identity<A>(); }
  static DEVICE A combine(A a, A b) { return Op::combine(a, b); }

  // Converts an input value to the accumulator type. For an integer accumulator it is truncated to
  // the element type first. In a difference every value is negated but the one that `is_first`.
  template <class V>
  static DEVICE A lift(V value, bool is_first = false) {
    if constexpr ((kSame<Op, Maximum> || kSame<Op, Minimum>) && kIsInteger<T> && !kSame<V, T>) {
      if (Op::template never_wins<T>(value)) return identity();  // truncated, it might win
    }
    const A lifted = convert<A>(convert<Select<kIsInteger<A>, T, A>>(value));
    if constexpr (kSame<Op, Subtract>) return is_first ? lifted : negated(lifted);
    else return lifted;
  }

  // Combines totals into elements, with one rounding for each.
  template <int N>
  static DEVICE Pack<T, N> merge(Pack<T, N> old, Pack<A, N> total) {
#pragma unroll
    for (int i = 0; i < N; ++i) total[i] = combine(convert<A>(old[i]), total[i]);
    return convert_pack<T>(total);
  }

  // Updates elements that no other thread touches.
  template <class V, int N>
  static DEVICE void write(T* to, Pack<V, N> values) {
    Pack<A, N> lifted;
#pragma unroll
    for (int i = 0; i < N; ++i) lifted[i] = lift(values[i]);
    store(to, merge(load<N>(to), lifted));
  }
};

// Whether the reducer R has an `add` for several elements, which is cheaper than a `combine` each.
template <class R>
constexpr bool kAddsPacks = false;

template <class A>
DEVICE A mean(A total, i64 count) {
  if constexpr (kIsComplex<A>) return {mean(total.real, count), mean(total.imag, count)};
  else return total / A(count);
}

template <class R, class A, int N>
DEVICE Pack<A, N> combine_packs(Pack<A, N> a, const Pack<A, N>& b) {
#pragma unroll
  for (int i = 0; i < N; ++i) a[i] = R::combine(a[i], b[i]);
  return a;
}

}  // namespace cupyops
