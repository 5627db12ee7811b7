// The functors of arithmetic and of the maths library. functors.cuh has the rules.
#pragma once

#include "primitives/rounded.cuh"

namespace cupyops::ufunc {

template <class T>
DEVICE auto widened(T x) {
  if constexpr (kIsHalf<T>) return to_float(x);
  else return x;
}

// Gives `apply` to a functor whose result has its arguments' type. Its `of` sees no 16-bit float.
template <class Functor>
struct Closed {
  template <class T, class... Others>
  static DEVICE T apply(T first, Others... others) {
    return convert<T>(Functor::of(widened(first), widened(others)...));
  }
};

// The cast to or from a loop's type. Unlike `Cast`, it flushes as arithmetic does.
template <class To>
struct LoopCast {
  template <class From>
  static DEVICE To apply(From x) {
    if constexpr (kIsComplex<To>) {
      using ToPart = LoopCast<typename To::Part>;
      if constexpr (kIsComplex<From>) return {ToPart::apply(x.real), ToPart::apply(x.imag)};
      else return {ToPart::apply(x), 0};
    } else if constexpr (kSame<To, float> || kSame<To, double>) {
      return To(widened(x));
    } else {
      return convert<To>(x);
    }
  }
};

// ---- Sums and products ----

struct Positive {
  template <class T>
  static DEVICE T apply(T x) {
    return x;
  }
};

struct Negative : Closed<Negative> {
  template <class T>
  static DEVICE T of(T x) {
    if constexpr (kIsComplex<T>) return {-x.real, -x.imag};
    else if constexpr (kIsFloat<T>) return -x;
    else return T(0 - Unsigned<T>(x));
  }
};

struct Conjugate {
  template <class T>
  static DEVICE T apply(T x) {
    if constexpr (kIsComplex<T>) x.imag = -x.imag;
    return x;
  }
};

struct Add : Closed<Add> {
  template <class T>
  static DEVICE T of(T a, T b) {
    if constexpr (kIsComplex<T>) return {of(a.real, b.real), of(a.imag, b.imag)};
    else if constexpr (kIsFloat<T>) return rounded_sum(a, b);
    else return T(Unsigned<T>(a) + Unsigned<T>(b));  // of bools, their "or"
  }
};

struct Subtract : Closed<Subtract> {
  template <class T>
  static DEVICE T of(T a, T b) {
    return Add::of(a, Negative::of(b));
  }
};

struct Multiply : Closed<Multiply> {
  template <class T>
  static DEVICE T of(T a, T b) {
    if constexpr (kIsComplex<T>) {
      return {multiply_add(a.real, b.real, -of(a.imag, b.imag)),
              multiply_add(a.real, b.imag, of(a.imag, b.real))};
    } else if constexpr (kIsFloat<T>) {
      return rounded_product(a, b);
    } else {
      return T(Unsigned<T>(a) * Unsigned<T>(b));
    }
  }
};

struct Square : Closed<Square> {
  template <class T>
  static DEVICE T of(T x) {
    return Multiply::of(x, x);
  }
};

// ---- Functions of the vendor's maths library ----

#define CUPYOPS_LIBRARY_FUNCTOR(Name, function)                                \
  struct Name : Closed<Name> {                                                 \
    template <class T, class... Others>                                        \
    static DEVICE T of(T x, Others... others) {                                \
      if constexpr (kSame<T, float>) return sealed(function##f(x, others...)); \
      else return sealed(function(x, others...));                              \
    }                                                                          \
  }
CUPYOPS_LIBRARY_FUNCTOR(Sqrt, sqrt);
CUPYOPS_LIBRARY_FUNCTOR(RealExp, exp);
CUPYOPS_LIBRARY_FUNCTOR(RealPower, pow);
CUPYOPS_LIBRARY_FUNCTOR(Expm1, expm1);
CUPYOPS_LIBRARY_FUNCTOR(Log, log);
CUPYOPS_LIBRARY_FUNCTOR(Log2, log2);
CUPYOPS_LIBRARY_FUNCTOR(Log10, log10);
CUPYOPS_LIBRARY_FUNCTOR(Log1p, log1p);
CUPYOPS_LIBRARY_FUNCTOR(Sin, sin);
CUPYOPS_LIBRARY_FUNCTOR(Cos, cos);
CUPYOPS_LIBRARY_FUNCTOR(Tan, tan);
CUPYOPS_LIBRARY_FUNCTOR(Arcsin, asin);
CUPYOPS_LIBRARY_FUNCTOR(Arccos, acos);
CUPYOPS_LIBRARY_FUNCTOR(Arctan, atan);
CUPYOPS_LIBRARY_FUNCTOR(Arctan2, atan2);
CUPYOPS_LIBRARY_FUNCTOR(Hypot, hypot);
CUPYOPS_LIBRARY_FUNCTOR(Sinh, sinh);
CUPYOPS_LIBRARY_FUNCTOR(Cosh, cosh);
CUPYOPS_LIBRARY_FUNCTOR(Tanh, tanh);
CUPYOPS_LIBRARY_FUNCTOR(Arcsinh, asinh);
CUPYOPS_LIBRARY_FUNCTOR(Arccosh, acosh);
CUPYOPS_LIBRARY_FUNCTOR(Arctanh, atanh);
#undef CUPYOPS_LIBRARY_FUNCTOR

// Those that are exact, and leave integers as they are.
#define CUPYOPS_ROUNDING_FUNCTOR(Name, function)               \
  struct Name : Closed<Name> {                                 \
    template <class T>                                         \
    static DEVICE T of(T x) {                                  \
      if constexpr (kSame<T, float>) return function##f(x);    \
      else if constexpr (kSame<T, double>) return function(x); \
      else return x;                                           \
    }                                                          \
  }
CUPYOPS_ROUNDING_FUNCTOR(Rint, rint);
CUPYOPS_ROUNDING_FUNCTOR(Floor, floor);
CUPYOPS_ROUNDING_FUNCTOR(Ceil, ceil);
CUPYOPS_ROUNDING_FUNCTOR(Trunc, trunc);
#undef CUPYOPS_ROUNDING_FUNCTOR

struct Absolute {
  template <class T>
  static DEVICE auto apply(T x) {
    if constexpr (kIsComplex<T>) return Hypot::of(x.real, x.imag);
    else if constexpr (kSame<T, double>) return fabs(x);
    else if constexpr (kIsFloat<T>) return convert<T>(fabsf(widened(x)));
    else if constexpr (kIsSigned<T>) return x < 0 ? Negative::of(x) : x;
    else return x;
  }
};

struct Angle {
  template <class T>
  static DEVICE T apply(Complex<T> z) {
    return Arctan2::of(z.imag, z.real);
  }
};

struct Sign : Closed<Sign> {
  template <class T>
  static DEVICE T of(T x) {
    return x > 0 ? T(1) : x < 0 ? T(-1) : Subtract::of(x, x);
  }
};

struct Exp : Closed<Exp> {
  template <class T>
  static DEVICE T of(T x) {
    return RealExp::of(x);
  }

  // The special values are those of C's cexp.
  template <class T>
  static DEVICE Complex<T> of(Complex<T> z) {
    const auto [x, y] = z;
    if (!is_nonzero(y)) return {of(x), y};
    if (const T nan = y - y; nan != nan) {
      if (x == -infinity<T>()) return {0, 0};
      return {x == infinity<T>() ? x : nan, nan};
    }
    // Where e^x overflows, its product with a sine may not.
    const bool in_halves = x > T(kSame<T, float> ? 88.72 : 709.78);
    const T modulus = of(in_halves ? x / 2 : x), rest = in_halves ? modulus : 1;
    return {rounded_product(rounded_product(modulus, Cos::of(y)), rest),
            rounded_product(rounded_product(modulus, Sin::of(y)), rest)};
  }
};

struct Exp2 : Closed<Exp2> {
  template <class T>
  static DEVICE T of(T x) {
    return RealPower::of(T(2), x);
  }
};

struct Power : Closed<Power> {
  template <class T>
  static DEVICE T of(T base, T exponent) {
    if constexpr (kIsFloat<T>) {
      return RealPower::of(base, exponent);
    } else {
      if (is_negative(exponent)) {  // the reciprocal is truncated
        return base == 1 || base == T(-1) ? (exponent & 1 ? base : T(1)) : T(0);
      }
      T power = 1;
      for (; exponent; exponent >>= 1, base = Square::of(base)) {
        if (exponent & 1) power = Multiply::of(power, base);
      }
      return power;
    }
  }
};

// ---- Quotients. An integer quotient or remainder by zero is zero. ----

struct Divide {
  template <class A, class B>
  static DEVICE auto apply(A a, B b) {
    if constexpr (kIsFloat<A>) return convert<A>(sealed(widened(a) / widened(b)));
    else return sealed(double(a) / double(b));
  }

  // Both are first scaled by the divisor's 1-norm, so that its square stays in range.
  template <class T>
  static DEVICE Complex<T> apply(Complex<T> a, Complex<T> b) {
    const auto scaled = [](Complex<T> z, T by) {
      return Complex<T>{rounded_product(z.real, by), rounded_product(z.imag, by)};
    };
    const T scale = 1 / rounded_sum(Absolute::apply(b.real), Absolute::apply(b.imag));
    a = scaled(a, scale), b = scaled(b, scale);
    const T norm = multiply_add(b.real, b.real, rounded_product(b.imag, b.imag));
    return scaled({multiply_add(a.real, b.real, rounded_product(a.imag, b.imag)),
                   multiply_add(a.imag, b.real, -rounded_product(a.real, b.imag))},
                  1 / norm);
  }
};

struct Reciprocal : Closed<Reciprocal> {
  template <class T>
  static DEVICE T of(T x) {
    if constexpr (kIsFloat<T>) return Divide::apply(T(1), x);
    else return x == 1 || (kIsSigned<T> && x == T(-1)) ? x : T(0);
  }
};

struct FloorDivide : Closed<FloorDivide> {
  template <class T>
  static DEVICE T of(T a, T b) {
    if constexpr (kIsFloat<T>) {
      return Floor::of(a / b);
    } else {
      if (b == 0) return 0;
      if (kIsSigned<T> && b == T(-1)) return Negative::of(a);  // which may overflow
      const T quotient = a / b;
      return quotient - (is_negative(a) != is_negative(b) && T(quotient * b) != a);
    }
  }
};

struct Remainder {
  template <class T>
  static DEVICE T apply(T a, T b) {
    if constexpr (kIsFloat<T>) {
      auto quotient = FloorDivide::of(widened(a), widened(b));
      if constexpr (kSame<T, bfloat16>) quotient = to_float(to_bfloat16(quotient));  // as CuPy does
      return convert<T>(multiply_add(-quotient, widened(b), widened(a)));
    } else {
      return b == 0 ? T(0) : Subtract::of(a, Multiply::of(FloorDivide::of(a, b), b));
    }
  }
};

}  // namespace cupyops::ufunc
