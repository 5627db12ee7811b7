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
    if constexpr (CUPYOPS_PTX && kSame<A, bfloat16>) {
      return Functor::unflushed(widened(a), widened(b));
    } else if constexpr (kIsComplex<A>) {  // only for equality
      return Functor::of(a.real, b.real) && Functor::of(a.imag, b.imag);
    } else if constexpr (kSame<A, B>) {
      return Functor::of(widened(a), widened(b));
    } else {
      if (is_negative(a) || is_negative(b)) return Functor::of(is_negative(b), is_negative(a));
      return Functor::of(u64(a), u64(b));
    }
  }
};

#if CUPYOPS_PTX
#define CUPYOPS_UNFLUSHED(test)                                              \
  static DEVICE bool unflushed(float a, float b) {                           \
    u32 holds;                                                               \
    asm("set." #test ".u32.f32 %0, %1, %2;" : "=r"(holds) : "f"(a), "f"(b)); \
    return holds;                                                            \
  }
#else
#define CUPYOPS_UNFLUSHED(test)
#endif
#define CUPYOPS_COMPARISON_FUNCTOR(Name, symbol, test) \
  struct Name : Comparison<Name> {                     \
    template <class T>                                 \
    static DEVICE bool of(T a, T b) {                  \
      return a symbol b;                               \
    }                                                  \
    CUPYOPS_UNFLUSHED(test)                            \
  }
CUPYOPS_COMPARISON_FUNCTOR(Equal, ==, eq);
CUPYOPS_COMPARISON_FUNCTOR(Less, <, lt);
CUPYOPS_COMPARISON_FUNCTOR(LessEqual, <=, le);
CUPYOPS_COMPARISON_FUNCTOR(Greater, >, gt);
CUPYOPS_COMPARISON_FUNCTOR(GreaterEqual, >=, ge);
#undef CUPYOPS_COMPARISON_FUNCTOR
#undef CUPYOPS_UNFLUSHED

struct NotEqual {
  template <class A, class B>
  static DEVICE bool apply(A a, B b) {
    return !Equal::apply(a, b);
  }
};

// ---- Choices ----

// Of a NaN and a number, the first functor gives the number, and the second the NaN.
#define CUPYOPS_EXTREME_FUNCTORS(Skipping, Propagating, function)      \
  struct Skipping : Closed<Skipping> {                                 \
    template <class T>                                                 \
    static DEVICE T of(T a, T b) {                                     \
      if constexpr (!kIsFloat<T>) return function(a, b);               \
      else if constexpr (kSame<T, float>) return f##function##f(a, b); \
      else return f##function(a, b);                                   \
    }                                                                  \
  };                                                                   \
  struct Propagating : Closed<Propagating> {                           \
    template <class T>                                                 \
    static DEVICE T of(T a, T b) {                                     \
      if constexpr (kIsFloat<T>) {                                     \
        if (a != a || b != b) return quiet_nan<T>();                   \
      }                                                                \
      return Skipping::of(a, b);                                       \
    }                                                                  \
  }
CUPYOPS_EXTREME_FUNCTORS(Fmax, Maximum, max);
CUPYOPS_EXTREME_FUNCTORS(Fmin, Minimum, min);
#undef CUPYOPS_EXTREME_FUNCTORS

struct NanToNum {
  template <class T>
  static DEVICE T apply(T x, T nan, T above, T below) {
    return IsFinite::apply(x) ? x : IsNan::apply(x) ? nan : widened(x) > 0 ? above : below;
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

#define CUPYOPS_BITWISE_FUNCTORS(Name, symbol)                       \
  struct Bitwise##Name {                                             \
    template <class T>                                               \
    static DEVICE T apply(T a, T b) {                                \
      return T(a symbol b);                                          \
    }                                                                \
  };                                                                 \
  struct Logical##Name {                                             \
    template <class A, class B>                                      \
    static DEVICE bool apply(A a, B b) {                             \
      return NotEqual::apply(a, A{}) symbol NotEqual::apply(b, B{}); \
    }                                                                \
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
