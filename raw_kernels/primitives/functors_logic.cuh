// The functors that compare, choose, or work on bits. functors.cuh has the rules.
#pragma once

#include "primitives/functors_math.cuh"

namespace cupyops::ufunc {

// ---- Kinds of value ----

struct IsNan {
  template <class T>
  static DEVICE bool apply(T x) {
    if constexpr (kIsComplex<T>) return apply(x.real) || apply(x.imag);
    else return widened(x) != widened(x);
  }
};

struct IsInf {
  template <class T>
  static DEVICE bool apply(T x) {
    if constexpr (kIsComplex<T>) return apply(x.real) || apply(x.imag);
    else return Absolute::apply(widened(x)) == infinity<decltype(widened(x))>();
  }
};

struct IsFinite {
  template <class T>
  static DEVICE bool apply(T x) {
    if constexpr (kIsComplex<T>) return apply(x.real) && apply(x.imag);
    else return Absolute::apply(widened(x)) < infinity<decltype(widened(x))>();
  }
};

// ---- Comparisons. The two types are the same, or else i64 and u64. ----

template <class Functor>
struct Comparison {
  template <class A, class B>
  static DEVICE bool apply(A a, B b) {
    if constexpr (kSame<A, bfloat16>) {
      // Zeros and subnormals, which float32 comparisons would flush, are compared as integers.
      const auto count = [](bfloat16 x) { return x.bits >> 15 ? -(x.bits & 0x7f) : int(x.bits); };
      const bool are_tiny = !((a.bits | b.bits) & 0x7f80);
      return are_tiny ? Functor::of(count(a), count(b)) : Functor::of(to_float(a), to_float(b));
    } else if constexpr (kSame<A, B>) {
      return Functor::of(widened(a), widened(b));
    } else {
      if (is_negative(a) || is_negative(b)) return Functor::of(is_negative(b), is_negative(a));
      return Functor::of(u64(a), u64(b));
    }
  }
};

struct Equal : Comparison<Equal> {
  template <class T>
  static DEVICE bool of(T a, T b) {
    if constexpr (kIsComplex<T>) return a.real == b.real && a.imag == b.imag;
    else return a == b;
  }
};

struct NotEqual : Comparison<NotEqual> {
  template <class T>
  static DEVICE bool of(T a, T b) {
    return !Equal::of(a, b);
  }
};

#define CUPYOPS_ORDER_FUNCTOR(Name, symbol) \
  struct Name : Comparison<Name> {          \
    template <class T>                      \
    static DEVICE bool of(T a, T b) {       \
      return a symbol b;                    \
    }                                       \
  }
CUPYOPS_ORDER_FUNCTOR(Less, <);
CUPYOPS_ORDER_FUNCTOR(LessEqual, <=);
CUPYOPS_ORDER_FUNCTOR(Greater, >);
CUPYOPS_ORDER_FUNCTOR(GreaterEqual, >=);
#undef CUPYOPS_ORDER_FUNCTOR

// ---- Choices ----

struct Maximum : Closed<Maximum> {
  template <class T>
  static DEVICE T of(T a, T b) {
    if constexpr (!kIsFloat<T>) return max(a, b);
    else if (a != a || b != b) return quiet_nan<T>();
    else if constexpr (kSame<T, float>) return fmaxf(a, b);
    else return fmax(a, b);
  }
};

struct Minimum : Closed<Minimum> {
  template <class T>
  static DEVICE T of(T a, T b) {
    if constexpr (!kIsFloat<T>) return min(a, b);
    else if (a != a || b != b) return quiet_nan<T>();
    else if constexpr (kSame<T, float>) return fminf(a, b);
    else return fmin(a, b);
  }
};

struct Clip : Closed<Clip> {
  template <class T>
  static DEVICE T of(T x, T low, T high) {
    return low > high ? high : x < low ? low : x > high ? high : x;
  }
};

struct Where {
  template <class T>
  static DEVICE T apply(bool condition, T a, T b) {
    return condition ? a : b;
  }
};

// ---- Truth values ----

struct LogicalNot {
  template <class T>
  static DEVICE bool apply(T x) {
    if constexpr (kIsComplex<T>) return apply(x.real) && apply(x.imag);
    else return widened(x) == 0;
  }
};

struct Truth {
  template <class T>
  static DEVICE bool apply(T x) {
    return !LogicalNot::apply(x);
  }
};

#define CUPYOPS_BITWISE_FUNCTORS(Name, symbol)       \
  struct Bitwise##Name {                             \
    template <class T>                               \
    static DEVICE T apply(T a, T b) {                \
      return T(a symbol b);                          \
    }                                                \
  };                                                 \
  struct Logical##Name {                             \
    template <class A, class B>                      \
    static DEVICE bool apply(A a, B b) {             \
      return Truth::apply(a) symbol Truth::apply(b); \
    }                                                \
  }
CUPYOPS_BITWISE_FUNCTORS(And, &);
CUPYOPS_BITWISE_FUNCTORS(Or, |);
CUPYOPS_BITWISE_FUNCTORS(Xor, ^);
#undef CUPYOPS_BITWISE_FUNCTORS

struct Invert {
  template <class T>
  static DEVICE T apply(T x) {
    if constexpr (kSame<T, bool>) return !x;
    else return T(~x);
  }
};

// A count that is negative, or at least the type's width, shifts all the bits out.
struct LeftShift {
  template <class T>
  static DEVICE T apply(T x, T count) {
    return Unsigned<T>(count) < 8 * sizeof(T) ? T(Unsigned<T>(x) << count) : T(0);
  }
};

struct RightShift {
  template <class T>
  static DEVICE T apply(T x, T count) {
    return Unsigned<T>(count) < 8 * sizeof(T) ? T(x >> count) : T(-is_negative(x));
  }
};

}  // namespace cupyops::ufunc
