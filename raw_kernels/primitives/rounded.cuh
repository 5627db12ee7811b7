// Floating-point operations that round as written: none contracts with a neighbour into an FMA.
#pragma once

#include "common/numeric.cuh"

namespace cupyops {

// What an integer's arithmetic is done in, so that it wraps.
template <class T>
using Unsigned = Select<sizeof(T) == 8, u64, u32>;

template <class T>
DEVICE T rounded_sum(T a, T b) {
#if CUPYOPS_PTX
  if constexpr (kSame<T, float>) return __fadd_rn(a, b);
  else return __dadd_rn(a, b);
#else
#ifdef __clang__
#pragma clang fp contract(off)
#endif
  return a + b;
#endif
}

template <class T>
DEVICE T rounded_product(T a, T b) {
#if CUPYOPS_PTX
  if constexpr (kSame<T, float>) return __fmul_rn(a, b);
  else return __dmul_rn(a, b);
#else
#ifdef __clang__
#pragma clang fp contract(off)
#endif
  return a * b;
#endif
}

template <class T>
DEVICE T multiply_add(T a, T b, T c) {
  if constexpr (kSame<T, float>) return fmaf(a, b, c);
  else return fma(a, b, c);
}

// `x` itself. A library function may end in a plain product, and the next begin with a plain sum.
template <class T>
DEVICE T sealed(T x) {
#if CUPYOPS_PTX
  if constexpr (kSame<T, float>) asm("add.rn.f32 %0, %0, 0f80000000;" : "+f"(x));
  else asm("add.rn.f64 %0, %0, 0d8000000000000000;" : "+d"(x));
#elif defined(__HIP_DEVICE_COMPILE__)
  asm("" : "+v"(x));
#endif
  return x;
}

}  // namespace cupyops
