// The atomics that `cupyops.kernel_header()` gives to users' own kernels.
//
//   cupyops::atomic_add(T* address, value)
//   cupyops::atomic_max(T* address, value)      NaN wins
//   cupyops::atomic_min(T* address, value)
//   cupyops::atomic_add(T* array, long long size, long long index, value)
//
// T is an integer of 16 to 64 bits, float, double, cupyops::float16 or bfloat16, the toolkit's
// __half or __nv_bfloat16, or for sums cupyops::complex64 or complex128. The address is in global
// memory. The last form is faster for 16-bit floats: it knows where a packed add is safe.
#pragma once

#include "common/atomics.cuh"

struct __half;
struct __nv_bfloat16;

namespace cupyops {

// Our type of the same bits.
template <class T>
using Native = Select<kSame<T, ::__half>, float16,
                      Select<kSame<T, ::__nv_bfloat16>, bfloat16,
                             Select<kSame<T, long>, Select<sizeof(long) == 8, i64, i32>,
                                    Select<kSame<T, unsigned long>, Bits<sizeof(long)>, T>>>>;

template <class Op, class T, class V>
DEVICE void atomic_apply(T* address, V value, const T* begin = nullptr, const T* end = nullptr) {
  static_assert(sizeof(T) >= 2, "an 8-bit atomic would touch bytes outside the element");
  using E = Native<T>;
  using A = Select<kIsHalf<E>, float, Select<sizeof(E) == 2, i32, E>>;
  using R = Reduction<Op, E, A>;
  const Gapless<E> gapless = {reinterpret_cast<const E*>(begin), reinterpret_cast<const E*>(end)};
  atomic_update<R>(reinterpret_cast<E*>(address), splat<1>(R::lift(bit_cast<Native<V>>(value))),
                   gapless);
}

template <class T, class V>
DEVICE void atomic_add(T* address, V value) {
  atomic_apply<Add>(address, value);
}

template <class T, class V>
DEVICE void atomic_add(T* array, i64 size, i64 index, V value) {
  atomic_apply<Add>(array + index, value, array, array + size);
}

template <class T, class V>
DEVICE void atomic_max(T* address, V value) {
  atomic_apply<Maximum>(address, value);
}

template <class T, class V>
DEVICE void atomic_min(T* address, V value) {
  atomic_apply<Minimum>(address, value);
}

}  // namespace cupyops

#undef DEVICE
