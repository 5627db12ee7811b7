// The element types that C++ lacks, and NumPy's casts between all of them.
//
// CuPy compiles with -ftz=true. Casts are written in PTX, which that flag does not touch, so they
// keep float32 subnormals. On AMD, COMPILER_OPTIONS turns the flushing off.
#pragma once

#include "common/base.cuh"

namespace cupyops {

struct float16 {
  u16 bits;
};

struct bfloat16 {
  u16 bits;
};

template <class T>
struct alignas(2 * sizeof(T)) Complex {
  using Part = T;
  T real, imag;
};

using complex64 = Complex<float>;
using complex128 = Complex<double>;

template <class T>
constexpr bool kIsHalf = kSame<T, float16> || kSame<T, bfloat16>;
template <class T>
constexpr bool kIsFloat = kIsHalf<T> || kSame<T, float> || kSame<T, double>;
template <class T>
constexpr bool kIsComplex = kSame<T, complex64> || kSame<T, complex128>;
template <class T>
constexpr bool kIsSigned = kSame<T, i8> || kSame<T, i16> || kSame<T, i32> || kSame<T, i64>;

template <class T>
DEVICE Complex<T> operator+(Complex<T> a, Complex<T> b) {
  return {a.real + b.real, a.imag + b.imag};
}

template <class T>
DEVICE Complex<T> operator*(Complex<T> a, Complex<T> b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

template <class T>
DEVICE T infinity() {
  if constexpr (kSame<T, float>) return bit_cast<float>(0x7f800000u);
  else return bit_cast<double>(0x7ff0000000000000ull);
}

template <class T>
DEVICE T quiet_nan() {
  if constexpr (kSame<T, float>) return bit_cast<float>(0x7fc00000u);
  else return bit_cast<double>(0x7ff8000000000000ull);
}

DEVICE float to_float(bfloat16 x) { return bit_cast<float>(u32(x.bits) << 16); }

#if CUPYOPS_PTX
DEVICE float to_float(float16 x) {
  float y;
  asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits));
  return y;
}
DEVICE float to_float(double x) {
  float y;
  asm("cvt.rn.f32.f64 %0, %1;" : "=f"(y) : "d"(x));
  return y;
}
DEVICE double to_double(float x) {
  double y;
  asm("cvt.f64.f32 %0, %1;" : "=d"(y) : "f"(x));
  return y;
}
DEVICE float16 to_float16(float x) {
  float16 y;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y.bits) : "f"(x));
  return y;
}
DEVICE float16 to_float16(double x) {
  float16 y;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(y.bits) : "d"(x));
  return y;
}
#else
DEVICE float to_float(float16 x) { return float(bit_cast<_Float16>(x)); }
DEVICE float to_float(double x) { return float(x); }
DEVICE double to_double(float x) { return x; }
DEVICE float16 to_float16(float x) { return bit_cast<float16>(_Float16(x)); }
DEVICE float16 to_float16(double x) { return bit_cast<float16>(_Float16(x)); }
#endif

DEVICE bfloat16 to_bfloat16(float x) {
#if CUPYOPS_PTX >= 80
  bfloat16 y;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(y.bits) : "f"(x));
  return y;
#else
  const u32 bits = bit_cast<u32>(x);
  if (x != x) return {0x7fff};
  return {u16((bits + 0x7fff + (bits >> 16 & 1)) >> 16)};  // to nearest, ties to even
#endif
}

// Of an integer of any type.
template <class T>
DEVICE bool is_negative(T x) {
  return kIsSigned<T> && i64(x) < 0;
}

// Compared as bits, so a subnormal counts as nonzero.
template <class T>
DEVICE bool is_nonzero(T x) {
  using Word = Bits<sizeof(T)>;
  if constexpr (kIsComplex<T>) return is_nonzero(x.real) || is_nonzero(x.imag);
  else if constexpr (kIsFloat<T>) return Word(bit_cast<Word>(x) << 1) != 0;
  else return x != 0;
}

// NumPy's `astype` for one element.
template <class To, class From>
DEVICE To convert(From x) {
  if constexpr (kSame<To, From>) {
    return x;
  } else if constexpr (kSame<To, bool>) {
    return is_nonzero(x);
  } else if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return {convert<typename To::Part>(x.real), convert<typename To::Part>(x.imag)};
  } else if constexpr (kIsComplex<To>) {
    return {convert<typename To::Part>(x), 0};
  } else if constexpr (kIsComplex<From>) {
    return convert<To>(x.real);
  } else if constexpr (kIsHalf<From>) {
    return convert<To>(to_float(x));
  } else if constexpr (kSame<To, float16>) {
    return to_float16(Select<kSame<From, double>, double, float>(x));
  } else if constexpr (kSame<To, bfloat16>) {
    return to_bfloat16(convert<float>(x));
  } else if constexpr (kSame<To, float> && kSame<From, double>) {
    return to_float(x);
  } else if constexpr (kSame<To, double> && kSame<From, float>) {
    return to_double(x);
  } else if constexpr (kIsFloat<From> && sizeof(To) < 4) {
    return To(i32(x));  // wraps as a CPU does; a direct cast would saturate
  } else if constexpr (kIsFloat<From> && (kSame<To, u32> || kSame<To, u64>)) {
    return x < 0 ? To(i64(x)) : To(x);  // likewise, so that adding -1.0 counts down
  } else {
    return To(x);
  }
}

}  // namespace cupyops
