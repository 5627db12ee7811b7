// Atomics that stay fast when many threads meet at one address.
//
// A compare-and-swap loop lets one of k threads through in each round trip, and the others' failed
// attempts lengthen the round. The updates here take the place of such loops. While they run, an
// element may hold a value that is no partial result: it is right once all have returned.
//
// A thread owns the update that it passes in.
#pragma once

#include "common/atomics.cuh"
#include "common/platform.cuh"

namespace cupyops {

template <class T>
DEVICE T exchange(T* address, T value) {
  using Word = Bits<sizeof(T)>;
  return bit_cast<T>(atomicExch(reinterpret_cast<Word*>(address), bit_cast<Word>(value)));
}

// Adds M narrow integers by native adds of their word. The old value shows which of them carried
// into a neighbour, and a further add takes that back. Each add settles at least one more element.
template <class T, int M>
DEVICE void add_in_word(Pack<T, M>* address, Pack<T, M> values) {
  using Word = Bits<sizeof(values)>;
  using Signed = Select<sizeof(T) == 1, i8, i16>;  // so that small negative values seldom carry
  while (bit_cast<Word>(values)) {
    Word addend = 0;
#pragma unroll
    for (int i = 0; i < M; ++i) addend += Word(Signed(values[i])) << 8 * sizeof(T) * i;
    const Word old = atomicAdd(reinterpret_cast<Word*>(address), addend);
    const auto before = unpack<T>(old), after = unpack<T>(Word(old + addend));
#pragma unroll
    for (int i = 0; i < M; ++i) values[i] += before[i] - after[i];
  }
}

// Adds a 64-bit integer by native adds of its halves, which is all that NVIDIA's shared memory has.
// The thread whose add wraps the low half adds the carry.
DEVICE void add_in_halves(u32* halves, u64 value) {
  const u32 low = u32(value), old = atomicAdd(halves, low);
  if (const u32 high = u32(value >> 32) + (old + low < old)) atomicAdd(halves + 1, high);
}

// Multiplies *address by `value`. If a first compare-and-swap fails, the thread alternates between
// two exchanges, which cannot fail: it takes what is there, leaving `one`, and multiplies it in; or
// it leaves its product, and is done if that displaced `one`. So k threads combine their factors in
// about log k rounds.
template <class T, class Multiply>
DEVICE void multiply_by_exchange(T* address, T value, T one, Multiply multiply) {
  using Word = Bits<sizeof(T)>;
  Word* word = reinterpret_cast<Word*>(address);
  const Word old = read_volatile(word);
  if (atomicCAS(word, old, bit_cast<Word>(multiply(bit_cast<T>(old), value))) == old) return;
  // Half the threads begin with each step, since one that leaves must follow one that takes.
  for (bool leaves = (blockIdx.x + warp_id() + lane_id()) % 2;; leaves = !leaves) {
    const T seen = exchange(address, leaves ? value : one);
    if (!same_bits(seen, one)) value = leaves ? seen : multiply(seen, value);
    else if (leaves) return;
  }
}

// As `atomic_combine`, for shared memory. A product takes what is there, and leaves the result; if
// that displaces another thread's, it goes on with that.
template <class R, class A>
DEVICE void combine_shared(A* address, A value) {
  using Op = typename R::Operation;
  if constexpr (kSame<Op, Multiply> && sizeof(A) <= 8) {
    do value = exchange(address, R::combine(exchange(address, R::identity()), value));
    while (!same_bits(value, R::identity()));
  } else if constexpr (kSame<Op, Add> && kIsInteger<A> && sizeof(A) == 8 && !CUPYOPS_AMD) {
    add_in_halves(reinterpret_cast<u32*>(address), value);
  } else {
    atomic_combine<Op>(address, value);
  }
}

// Updates all the narrow integers of a word.
template <class R, class T, class A, int M>
DEVICE void update_word(T* address, Pack<A, M> values) {
  using Op = typename R::Operation;
  using Word = Bits<sizeof(T) * M>;
  const auto narrow = convert_pack<T>(values);
  auto* word = reinterpret_cast<Pack<T, M>*>(address);
  if constexpr (kSame<Op, Add>) {
    add_in_word(word, narrow);
  } else if constexpr (kSame<Op, BitwiseXor>) {
    atomicXor(reinterpret_cast<Word*>(word), bit_cast<Word>(narrow));
  } else {
    multiply_by_exchange(word, narrow, splat<M>(T(1)),
                         [](auto a, auto b) { return R::merge(a, convert_pack<A>(b)); });
  }
}

// Whether `update_word` serves. The other operations on integers mostly end at a plain read.
template <class Op, class T>
constexpr bool kUpdatesWords = kIsInteger<T> && sizeof(T) < 4 &&
                               (kSame<Op, Add> || kSame<Op, BitwiseXor> || kSame<Op, Multiply>);

// As `atomic_update`.
template <class R, class T, class A, int N>
DEVICE void update_contended(T* address, Pack<A, N> values, Gapless<T> gapless) {
  using Op = typename R::Operation;
  if constexpr (kUpdatesWords<Op, T> && N * sizeof(T) >= 4) {
    update_word<R>(address, values);
  } else if constexpr (kUpdatesWords<Op, T>) {
    constexpr int M = 4 / sizeof(T);
    const int before = u64(address) % 4 / sizeof(T);
    if (!gapless.holds(address - before, M)) return atomic_update<R>(address, values, gapless);
    Pack<A, M> padded;
#pragma unroll
    for (int i = 0; i < M; ++i) padded[i] = i / N * N == before ? values[i % N] : R::identity();
    update_word<R>(address - before, padded);
  } else if constexpr (kSame<Op, Multiply> && kSame<T, A> && sizeof(T) <= 8) {
#pragma unroll
    for (int i = 0; i < N; ++i)
      multiply_by_exchange(address + i, values[i], R::identity(),
                           [](A a, A b) { return R::combine(a, b); });
  } else {
    atomic_update<R>(address, values, gapless);
  }
}

}  // namespace cupyops
