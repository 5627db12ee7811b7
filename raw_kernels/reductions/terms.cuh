// The functors that turn a sum or a product into another reduction, before it or after it.
#pragma once

#include "common/operators.cuh"

namespace cupyops::terms {

template <int kValue>
struct NanAs {
  template <class T>
  static DEVICE T apply(T x) {
    return is_nan(x) ? convert<T>(kValue) : x;
  }
};

struct Magnitude {
  static DEVICE float apply(float x) { return bit_cast<float>(bit_cast<u32>(x) & ~0u >> 1); }
  static DEVICE double apply(double x) { return fabs(x); }
  static DEVICE float apply(complex64 z) { return hypotf(z.real, z.imag); }
  static DEVICE double apply(complex128 z) { return hypot(z.real, z.imag); }
};

struct SquaredMagnitude {
  template <class T>
  static DEVICE auto apply(T x) {
    if constexpr (kIsComplex<T>) return x.real * x.real + x.imag * x.imag;
    else return x * x;
  }
};

struct Root {
  static DEVICE float apply(float x) { return sqrtf(x); }
  static DEVICE double apply(double x) { return sqrt(x); }
};

struct Difference {
  template <class T>
  static DEVICE T apply(T a, T b) {
    return Add::combine(a, negated(b));
  }
};

struct Product {
  template <class T>
  static DEVICE T apply(T a, T b) {
    return a * b;
  }
};

struct Quotient {
  template <class T>
  static DEVICE T apply(T a, T b) {
    if constexpr (kIsComplex<T>) {  // with the divisor scaled, so that its square stays in range
      const auto scale = max(Magnitude::apply(b.real), Magnitude::apply(b.imag));
      const T unit = {b.real / scale, -b.imag / scale}, product = a * unit;
      const auto norm = SquaredMagnitude::apply(unit);
      return {product.real / norm / scale, product.imag / norm / scale};
    } else {
      return a / b;
    }
  }
};

struct IsNan {
  template <class T>
  static DEVICE bool apply(T x) {
    return is_nan(x);
  }
};

}  // namespace cupyops::terms
