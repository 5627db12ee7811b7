// The reducer of variances and standard deviations, which reads its elements once.
#pragma once

#include "primitives/lines_reduce.cuh"
#include "primitives/moments.cuh"

namespace cupyops {

//   A         float, double or a complex type, whose two parts each have their own moments
//   kInRange  as in `Moments`
//   kRoot     the result is the standard deviation
template <class A, class I, bool kInRange, bool kSkipsNan, bool kRoot>
struct LineVariance {
  static constexpr int kParts = kIsComplex<A> ? 2 : 1;
  using V = Select<sizeof(A) / kParts == 4, float, double>;
  using OfPart = Moments<V, I, kInRange>;
  struct Accumulator {
    CentralMoments<V, I> part[kParts];
  };

  double ddof;

  static DEVICE Accumulator identity() { return {}; }

  // A thread holds 64 bytes of converted values at a time.
  template <class Batch>
  static DEVICE Accumulator add(Accumulator state, const Batch& batch) {
    constexpr int kCount = Batch::kItems * Batch::kPack, kChunk = min<int>(kCount, 64 / sizeof(A));
#pragma unroll
    for (int first = 0; first < kCount; first += kChunk) {
      if (!batch.has[first / Batch::kPack]) break;
      V values[kParts][kChunk];
      bool kept[kChunk];
#pragma unroll
      for (int i = 0; i < kChunk; ++i) {
        const int at = min(first + i, kCount - 1), item = at / Batch::kPack;
        const A value = convert<A>(batch.packs[item][at % Batch::kPack]);
        kept[i] = first + i < kCount && batch.has[item] && !(kSkipsNan && is_nan(value));
        if constexpr (kIsComplex<A>) values[0][i] = value.real, values[1][i] = value.imag;
        else values[0][i] = value;
      }
#pragma unroll
      for (int p = 0; p < kParts; ++p) state.part[p] = OfPart::add(state.part[p], values[p], kept);
    }
    return state;
  }

  static DEVICE Accumulator combine(Accumulator a, const Accumulator& b) {
#pragma unroll
    for (int p = 0; p < kParts; ++p) a.part[p] = OfPart::combine(a.part[p], b.part[p]);
    return a;
  }

  DEVICE V finalize(const Accumulator& state, i64) const {
    if constexpr (kIsComplex<A>) return variance<kRoot>(ddof, state.part[0], state.part[1]);
    else return variance<kRoot>(ddof, state.part[0]);
  }
};

}  // namespace cupyops
