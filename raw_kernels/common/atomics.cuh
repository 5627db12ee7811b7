// Atomic updates for every operation and element type, as wide as the hardware has them.
//
// No GPU has a true 16-bit atomic: only packed pairs are native, and the rest works on the
// enclosing 32-bit word. So a lone 16-bit float is added as a pair, with -0.0 in the other half, if
// that half is an element of the same array. Otherwise NVIDIA's own 16-bit instruction is used.
// AMD has none, and nobody has one for 8 bits: there the whole word must belong to the array.
#pragma once

#include "common/operators.cuh"

namespace cupyops {

// A range of memory that holds nothing but elements of the array. It may be empty.
template <class T>
struct Gapless {
  const T* begin;
  const T* end;

  DEVICE bool holds(const T* first, int count) const {
    return first >= begin && first + count <= end;
  }
};

template <class Word>
DEVICE Word compare_and_swap(Word* address, Word expected, Word desired) {
#if CUPYOPS_PTX
  if constexpr (sizeof(Word) == 2) {
    Word seen;
    asm volatile("atom.cas.b16 %0, [%1], %2, %3;"
                 : "=h"(seen)
                 : "l"(address), "h"(expected), "h"(desired)
                 : "memory");
    return seen;
  } else
#endif
    return atomicCAS(address, expected, desired);
}

template <class Word>
DEVICE Word read_volatile(const Word* address) {
  return *const_cast<const volatile Word*>(address);
}

// ---- The same for 16 bytes, from sm_90 and CUDA 12.3 on: `DeviceSpec.max_swap_bytes`. ----

DEVICE bool operator==(u128 a, u128 b) { return same_bits(a, b); }

#if CUPYOPS_PTX >= 90 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1203
#define CUPYOPS_WIDE_ATOMIC(instruction, address)                                                 \
  asm volatile("{ .reg .b128 seen, a, b; mov.b128 a, {%3, %4}; mov.b128 b, {%5, %6};" instruction \
               "; mov.b128 {%0, %1}, seen; }"                                                     \
               : "=l"(seen[0]), "=l"(seen[1])                                                     \
               : "l"(u64(address)), "l"(a[0]), "l"(a[1]), "l"(b[0]), "l"(b[1])                    \
               : "memory")

DEVICE u128 compare_and_swap(u128* address, u128 expected, u128 desired) {
  Pack<u64, 2> seen, a = unpack<u64>(expected), b = unpack<u64>(desired);
  if (__isShared(address))
    CUPYOPS_WIDE_ATOMIC("atom.shared.cas.b128 seen, [%2], a, b", __cvta_generic_to_shared(address));
  else
    CUPYOPS_WIDE_ATOMIC("atom.global.cas.b128 seen, [%2], a, b", __cvta_generic_to_global(address));
  return bit_cast<u128>(seen);
}

DEVICE u128 read_volatile(const u128* address) {
  Pack<u64, 2> seen, a = {}, b = {};
  if (__isShared(address))
    CUPYOPS_WIDE_ATOMIC("ld.relaxed.cta.shared.b128 seen, [%2]", __cvta_generic_to_shared(address));
  else
    CUPYOPS_WIDE_ATOMIC("ld.relaxed.gpu.global.b128 seen, [%2]", __cvta_generic_to_global(address));
  return bit_cast<u128>(seen);
}
#undef CUPYOPS_WIDE_ATOMIC
#elif defined(CUPYOPS_HOST_BUILD)
DEVICE u128 read_volatile(const u128* address) { return *address; }
#endif

// Replaces *address by change(*address). Writes nothing when that changes no bit, which is how
// most updates of a maximum end. A T below kWordBytes goes by way of its whole 32-bit word.
template <int kWordBytes = CUPYOPS_AMD ? 4 : 2, class T, class Change>
DEVICE void atomic_change(T* address, Change change) {
  if constexpr (sizeof(T) < kWordBytes) {
    using Word = Pack<T, 4 / sizeof(T)>;
    const int mine = u64(address) % 4 / sizeof(T);
    atomic_change(reinterpret_cast<Word*>(address - mine), [=](Word word) {
#pragma unroll
      for (int i = 0; i < int(4 / sizeof(T)); ++i) {
        if (i == mine) word[i] = change(word[i]);
      }
      return word;
    });
  } else {
    using Word = Bits<sizeof(T)>;
    Word* word = reinterpret_cast<Word*>(address);
    for (Word expected = read_volatile(word);;) {
      const Word desired = bit_cast<Word>(change(bit_cast<T>(expected)));
      if (desired == expected) return;
      const Word seen = compare_and_swap(word, expected, desired);
      if (seen == expected) return;
      expected = seen;
    }
  }
}

// A float's maximum or minimum by integer atomics, which never retry: positive floats are ordered
// as signed integers are, and negative ones in reverse. A new NaN is written as the bit pattern
// that wins every later comparison. A NaN already in the array may have any bits, so every thread
// checks for it first and returns.
template <bool kIsMax, class T>
DEVICE void atomic_extreme(T* address, T value) {
  using Word = Bits<sizeof(T)>;
  using Signed = Select<sizeof(T) == 4, i32, i64>;
  const T old = bit_cast<T>(Word(*reinterpret_cast<volatile Word*>(address)));
  if (is_nan(old) || !(is_nan(value) || (kIsMax ? precedes(old, value) : precedes(value, old))))
    return;
  const Word bits = is_nan(value) ? ~Word(0) >> int(kIsMax) : bit_cast<Word>(value);
  if (Signed(bits) >= 0) {
    Signed* word = reinterpret_cast<Signed*>(address);
    kIsMax ? atomicMax(word, Signed(bits)) : atomicMin(word, Signed(bits));
  } else {
    Word* word = reinterpret_cast<Word*>(address);
    kIsMax ? atomicMin(word, bits) : atomicMax(word, bits);
  }
}

// *address = Op(*address, value) for an accumulator type, in global or shared memory. A complex
// sum is atomic part by part, which gives the same total.
template <class Op, class T>
DEVICE void atomic_combine(T* address, T value) {
  using Word = Bits<sizeof(T)>;
  [[maybe_unused]] Word* word = reinterpret_cast<Word*>(address);
  if constexpr (kSame<Op, Add> && kIsComplex<T>) {
    atomic_combine<Add>(&address->real, value.real);
    atomic_combine<Add>(&address->imag, value.imag);
  } else if constexpr (kSame<Op, Add>) {
    atomicAdd(reinterpret_cast<Wrapping<T>*>(address), Wrapping<T>(value));
  } else if constexpr (kSame<Op, Replace>) {
    atomicExch(word, value);
  } else if constexpr (kSame<Op, BitwiseAnd>) {
    atomicAnd(word, Word(value));
  } else if constexpr (kSame<Op, BitwiseOr>) {
    atomicOr(word, Word(value));
  } else if constexpr (kSame<Op, BitwiseXor>) {
    atomicXor(word, Word(value));
  } else if constexpr (kSame<Op, Maximum> && kIsInteger<T>) {
    atomicMax(address, value);
  } else if constexpr (kSame<Op, Minimum> && kIsInteger<T>) {
    atomicMin(address, value);
  } else if constexpr ((kSame<Op, Maximum> || kSame<Op, Minimum>) && kIsFloat<T>) {
    atomic_extreme<kSame<Op, Maximum>>(address, value);
  } else {
    atomic_change(address, [=](T old) { return Op::combine(old, value); });
  }
}

// One attempt at a sum or a product. It fails if another thread changes the value meanwhile.
template <class Op, class T>
DEVICE bool try_combine(T* address, T value) {
  static_assert(kSame<Op, Add> || kSame<Op, Multiply>);
  using Word = Bits<sizeof(T)>;
  Word* word = reinterpret_cast<Word*>(address);
  const Word old = *const_cast<volatile Word*>(word);
  return atomicCAS(word, old, bit_cast<Word>(Op::combine(bit_cast<T>(old), value))) == old;
}

// ---- The native packed adds, for global memory. Each returns false where there is none. ----

template <class T, int N>
DEVICE bool native_add(T*, Pack<T, N>) {
  return false;
}

#define CUPYOPS_NATIVE_ADD(T, N, Word, instruction, ...)                                     \
  DEVICE bool native_add(T* address, Pack<T, N> values) {                                    \
    const auto w = bit_cast<Pack<Word, sizeof(values) / sizeof(Word)>>(values);              \
    asm volatile("red.global.add." instruction ";" ::"l"(__cvta_generic_to_global(address)), \
                 __VA_ARGS__                                                                 \
                 : "memory");                                                                \
    return true;                                                                             \
  }

// clang-format off
#if CUPYOPS_PTX
CUPYOPS_NATIVE_ADD(float16,  1, u16, "noftz.f16 [%0], %1", "h"(w[0]))
CUPYOPS_NATIVE_ADD(float16,  2, u32, "noftz.f16x2 [%0], %1", "r"(w[0]))
#endif
#if CUPYOPS_PTX >= 90
CUPYOPS_NATIVE_ADD(bfloat16, 1, u16, "noftz.bf16 [%0], %1", "h"(w[0]))
CUPYOPS_NATIVE_ADD(bfloat16, 2, u32, "noftz.bf16x2 [%0], %1", "r"(w[0]))
#endif
// Vector `red` came with PTX 8.1, in CUDA 12.1.
#if CUPYOPS_PTX >= 90 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
CUPYOPS_NATIVE_ADD(float16,  4, u32, "noftz.v2.f16x2 [%0], {%1, %2}", "r"(w[0]), "r"(w[1]))
CUPYOPS_NATIVE_ADD(float16,  8, u32, "noftz.v4.f16x2 [%0], {%1, %2, %3, %4}", "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]))
CUPYOPS_NATIVE_ADD(bfloat16, 4, u32, "noftz.v2.bf16x2 [%0], {%1, %2}", "r"(w[0]), "r"(w[1]))
CUPYOPS_NATIVE_ADD(bfloat16, 8, u32, "noftz.v4.bf16x2 [%0], {%1, %2, %3, %4}", "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]))
CUPYOPS_NATIVE_ADD(float,    2, float, "v2.f32 [%0], {%1, %2}", "f"(w[0]), "f"(w[1]))
CUPYOPS_NATIVE_ADD(float,    4, float, "v4.f32 [%0], {%1, %2, %3, %4}", "f"(w[0]), "f"(w[1]), "f"(w[2]), "f"(w[3]))
#endif
// clang-format on
#undef CUPYOPS_NATIVE_ADD

#ifdef __HIP_DEVICE_COMPILE__
#ifdef __GFX12__  // where hiprtc 6 makes a compare-and-swap loop of `atomicAdd`
template <int N>
DEVICE bool native_add(float* address, Pack<float, N> values) {
  using Global = __attribute__((address_space(1))) float;
#pragma unroll
  for (int i = 0; i < N; ++i)
    __builtin_amdgcn_global_atomic_fadd_f32((Global*)address + i, values[i]);
  return true;
}
#endif
#if __has_builtin(__builtin_amdgcn_global_atomic_fadd_v2f16)
DEVICE bool native_add(float16* address, Pack<float16, 2> values) {
  using Pair = _Float16 __attribute__((ext_vector_type(2)));
  using Global = __attribute__((address_space(1))) Pair;
  __builtin_amdgcn_global_atomic_fadd_v2f16((Global*)address, bit_cast<Pair>(values));
  return true;
}
#endif
#if __has_builtin(__builtin_amdgcn_global_atomic_fadd_v2bf16)
DEVICE bool native_add(bfloat16* address, Pack<bfloat16, 2> values) {
  using Pair = short __attribute__((ext_vector_type(2)));
  using Global = __attribute__((address_space(1))) Pair;
  __builtin_amdgcn_global_atomic_fadd_v2bf16((Global*)address, bit_cast<Pair>(values));
  return true;
}
#endif
#endif

// Combines N accumulators into N aligned elements in global memory, each atomically.
template <class R, class T, class A, int N>
DEVICE void atomic_update(T* address, Pack<A, N> values, Gapless<T> gapless) {
  using Op = typename R::Operation;
  if constexpr (kSame<Op, Add> && kIsComplex<T>) {
    using Part = typename T::Part;
    const auto parts = bit_cast<Pack<Part, 2 * N>>(values);
    return atomic_update<Reduction<Add, Part, Part>>(&address->real, parts, Gapless<Part>{});
  } else if constexpr (kSame<Op, Add> && kIsFloat<T>) {
    if constexpr (kIsHalf<T> && N == 1) {
      const bool upper = u64(address) % 4;
      if (gapless.holds(address - upper, 2)) {
        const Pack<A, 2> pair = {
            {upper ? R::identity() : values[0], upper ? values[0] : R::identity()}};
        return atomic_update<R>(address - upper, pair, gapless);
      }
    }
    if (native_add(address, convert_pack<T>(values))) return;
  }
  if constexpr (kSame<Op, Add> && kIsHalf<T> && N > 2) {  // with no vector add, pairs may be native
    const auto pairs = bit_cast<Pack<Pack<A, 2>, N / 2>>(values);
#pragma unroll
    for (int i = 0; i < N / 2; ++i) atomic_update<R>(address + 2 * i, pairs[i], gapless);
  } else if constexpr (kSame<T, A>) {
#pragma unroll
    for (int i = 0; i < N; ++i) atomic_combine<Op>(address + i, values[i]);
  } else {
    constexpr int M = min(N, int(8 / sizeof(T)));  // elements in one compare-and-swap
    const auto groups = bit_cast<Pack<Pack<A, M>, N / M>>(values);
#pragma unroll
    for (int i = 0; i < N / M; ++i) {
      atomic_change(reinterpret_cast<Pack<T, M>*>(address) + i,
                    [&](Pack<T, M> old) { return R::merge(old, groups[i]); });
    }
  }
}

}  // namespace cupyops
