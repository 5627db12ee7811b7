// Runs of neighbouring elements that move in one memory instruction.
#pragma once

#include "common/numeric.cuh"

namespace cupyops {

constexpr int kPackBytes = 16;  // the widest access

// N elements, aligned so that they move in accesses of up to kPackBytes. N is a power of two.
template <class T, int N>
struct alignas(sizeof(T) * N < kPackBytes ? sizeof(T) * N : kPackBytes) Pack {
  T item[N];

  DEVICE T& operator[](int i) { return item[i]; }
  DEVICE const T& operator[](int i) const { return item[i]; }
};

template <int N, class T>
DEVICE Pack<T, N> splat(T value) {
  Pack<T, N> pack;
#pragma unroll
  for (int i = 0; i < N; ++i) pack[i] = value;
  return pack;
}

template <class To, class From, int N>
DEVICE Pack<To, N> convert_pack(Pack<From, N> from) {
  Pack<To, N> to;
#if CUPYOPS_PTX >= 80
  if constexpr (kIsHalf<To> && kSame<From, float> && N > 1) {  // two roundings an instruction
    Pack<u32, N / 2> pairs;
#pragma unroll
    for (int i = 0; i < N / 2; ++i) {
      const float low = from[2 * i], high = from[2 * i + 1];
      if constexpr (kSame<To, float16>) {
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pairs[i]) : "f"(high), "f"(low));
      } else {
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pairs[i]) : "f"(high), "f"(low));
      }
    }
    to = bit_cast<Pack<To, N>>(pairs);
  } else
#endif
  {
#pragma unroll
    for (int i = 0; i < N; ++i) to[i] = convert<To>(from[i]);
  }
  return to;
}

// How many elements lie between `data` and the next address that is aligned to kElements.
template <int kElements, class T>
DEVICE int elements_to_boundary(const T* data) {
  return (0 - u32(reinterpret_cast<u64>(data)) / u32(sizeof(T))) % kElements;
}

// Whether an access should stay in cache. kOnce marks global memory that is not needed again, so
// that it does not push out what is; it must not be used on shared memory.
enum Reuse { kKeep, kOnce };

template <Reuse kReuse, class Word>
DEVICE Word load_word(const Word* from) {
#if CUPYOPS_PTX
  if constexpr (kReuse == kOnce && sizeof(Word) == 16) {
    return bit_cast<Word>(__ldcs(reinterpret_cast<const uint4*>(from)));
  } else if constexpr (sizeof(Word) == 16) {
    return bit_cast<Word>(*reinterpret_cast<const uint4*>(from));
  } else if constexpr (kReuse == kOnce) {
    return __ldcs(from);
  } else
#endif
    return *from;
}

template <Reuse kReuse, class Word>
DEVICE void store_word(Word* to, Word word) {
#if CUPYOPS_PTX
  if constexpr (kReuse == kOnce && sizeof(Word) == 16) {
    __stcs(reinterpret_cast<uint4*>(to), bit_cast<uint4>(word));
  } else if constexpr (sizeof(Word) == 16) {
    *reinterpret_cast<uint4*>(to) = bit_cast<uint4>(word);
  } else if constexpr (kReuse == kOnce) {
    __stcs(to, word);
  } else
#endif
    *to = word;
}

// Starts to bring a line of global memory into the cache.
DEVICE void prefetch(const void* address) {
#if CUPYOPS_PTX
  asm volatile("prefetch.global.L1 [%0];" ::"l"(__cvta_generic_to_global(address)));
#endif
}

// Likewise, but only into the L2.
DEVICE void prefetch_to_l2(const void* address) {
#if CUPYOPS_PTX
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
#endif
}

// Loads N elements. `from` must be aligned as Pack<T, N> is.
template <int N, Reuse kReuse = kKeep, class T>
DEVICE Pack<T, N> load(const T* from) {
  using Word = Bits<alignof(Pack<T, N>)>;
  constexpr int kWords = sizeof(Pack<T, N>) / sizeof(Word);
  Pack<Word, kWords> words;
#pragma unroll
  for (int i = 0; i < kWords; ++i) {
    words[i] = load_word<kReuse>(reinterpret_cast<const Word*>(from) + i);
  }
  return bit_cast<Pack<T, N>>(words);
}

template <Reuse kReuse = kKeep, class T, int N>
DEVICE void store(T* to, Pack<T, N> pack) {
  using Word = Bits<alignof(Pack<T, N>)>;
  constexpr int kWords = sizeof(Pack<T, N>) / sizeof(Word);
  const auto words = bit_cast<Pack<Word, kWords>>(pack);
#pragma unroll
  for (int i = 0; i < kWords; ++i) store_word<kReuse>(reinterpret_cast<Word*>(to) + i, words[i]);
}

// ---- Sources: the three ways an input reaches a kernel. Offsets count elements. ----
//
// `packed` is `read` as one opaque word. Held like that across a branch, 16-bit elements stay two
// to a register and nothing waits for the load; `unpack` them at their first use.

template <class T, int N>
using Packed = Bits<sizeof(T) * N>;

template <class T, class Word>
DEVICE Pack<T, sizeof(Word) / sizeof(T)> unpack(Word word) {
  return bit_cast<Pack<T, sizeof(Word) / sizeof(T)>>(word);
}

// An array whose packs are contiguous.
template <class T>
struct Memory {
  using Element = T;
  const T* data;

  template <class I>
  DEVICE Memory from(I offset) const {
    return {data + offset};
  }

  template <int N, Reuse kReuse = kKeep, class I>
  DEVICE Packed<T, N> packed(I offset) const {
    return load_word<kReuse>(reinterpret_cast<const Packed<T, N>*>(data + offset));
  }

  template <int N = 1, Reuse kReuse = kKeep, class I>
  DEVICE Pack<T, N> read(I offset) const {
    return load<N, kReuse>(data + offset);
  }

  DEVICE void prefetch(i64 offset) const { prefetch_to_l2(data + offset); }
};

// An array that is broadcast along the packed axis.
template <class T>
struct Broadcast {
  using Element = T;
  const T* data;

  template <class I>
  DEVICE Broadcast from(I offset) const {
    return {data + offset};
  }

  template <int N, Reuse = kKeep, class I>
  DEVICE Packed<T, N> packed(I offset) const {
    return bit_cast<Packed<T, N>>(read<N>(offset));
  }

  template <int N = 1, Reuse = kKeep, class I>
  DEVICE Pack<T, N> read(I offset) const {
    return splat<N>(data[offset]);
  }

  DEVICE void prefetch(i64) const {}
};

// A scalar that came as a kernel argument.
template <class T>
struct Constant {
  using Element = T;
  T value;

  template <class I>
  DEVICE Constant from(I) const {
    return *this;
  }

  template <int N, Reuse = kKeep, class I>
  DEVICE Packed<T, N> packed(I offset) const {
    return bit_cast<Packed<T, N>>(read<N>(offset));
  }

  template <int N = 1, Reuse = kKeep, class I>
  DEVICE Pack<T, N> read(I) const {
    return splat<N>(value);
  }

  DEVICE void prefetch(i64) const {}
};

}  // namespace cupyops
