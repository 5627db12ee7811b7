// Fixed-width integers and the few pieces of the standard library that the kernels need.
#pragma once

#define DEVICE __device__ __forceinline__

// The compute capability times ten when inline PTX is available, else 0.
#ifdef __CUDA_ARCH__
#define CUPYOPS_PTX (__CUDA_ARCH__ / 10)
#else
#define CUPYOPS_PTX 0
#endif

#ifndef CUPYOPS_AMD
#ifdef __HIP_DEVICE_COMPILE__
#define CUPYOPS_AMD 1
#else
#define CUPYOPS_AMD 0
#endif
#endif

namespace cupyops {

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;

struct alignas(16) u128 {
  u32 word[4];
};

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

template <bool kFirst, class A, class B>
struct Selector {
  using Type = A;
};
template <class A, class B>
struct Selector<false, A, B> {
  using Type = B;
};
template <bool kFirst, class A, class B>
using Select = typename Selector<kFirst, A, B>::Type;

// T, in a parameter that takes no part in deducing it.
template <class T>
using NonDeduced = Select<true, T, T>;

// An opaque, naturally aligned value of 1, 2, 4, 8 or 16 bytes.
template <int kBytes>
using Bits =
    Select<kBytes == 1, u8,
           Select<kBytes == 2, u16, Select<kBytes == 4, u32, Select<kBytes == 8, u64, u128>>>>;

template <int kBytes>
DEVICE void copy_bytes(void* to, const void* from) {
#if CUPYOPS_PTX
  memcpy(to, from, kBytes);
#else
  __builtin_memcpy(to, from, kBytes);
#endif
}

template <class To, class From>
DEVICE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From), "bit_cast keeps the size");
  To to;
  copy_bytes<sizeof(To)>(&to, &from);
  return to;
}

template <class T>
DEVICE bool same_bits(T a, T b) {
  if constexpr (sizeof(T) == 16) {
    const u128 x = bit_cast<u128>(a), y = bit_cast<u128>(b);
    return x.word[0] == y.word[0] && x.word[1] == y.word[1] && x.word[2] == y.word[2] &&
           x.word[3] == y.word[3];
  } else {
    return bit_cast<Bits<sizeof(T)>>(a) == bit_cast<Bits<sizeof(T)>>(b);
  }
}

template <class T>
DEVICE constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
DEVICE constexpr T max(T a, T b) {
  return a < b ? b : a;
}

template <class T>
DEVICE constexpr T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

}  // namespace cupyops
