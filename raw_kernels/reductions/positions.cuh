// The reducer of argmax and argmin.
#pragma once

#include "primitives/lines_reduce.cuh"
#include "primitives/merit.cuh"

namespace cupyops {

template <class M, class I>
struct Candidate {
  M merit;
  I position;
};

// The position of the element with the largest merit, and of several such the first. With
// kSkipsNan, NaN has a merit of 0, below every number's, and a line of nothing else gives -1.
template <class T, bool kMax, bool kSkipsNan, class I>
struct ArgExtreme {
  using Accumulator = Candidate<Merit<T>, I>;

  // If no merit is above 0, all are equal and position 0 is right.
  static DEVICE Accumulator identity() { return {}; }

  static DEVICE bool beats(const Accumulator& a, const Accumulator& b) {
    return b.merit < a.merit || (a.merit == b.merit && a.position < b.position);
  }

  static DEVICE Accumulator combine(const Accumulator& a, const Accumulator& b) {
    return beats(b, a) ? b : a;
  }

  // Only each pack's best merit is compared, and only the winning pack is searched.
  template <class Batch>
  static DEVICE Accumulator add(Accumulator best, const Batch& batch) {
    constexpr int kPack = Batch::kPack;
    auto winner = batch.packs[0];
    bool has_winner = false;
#pragma unroll
    for (int item = 0; item < Batch::kItems; ++item) {
      const Accumulator found = {of_pack(batch.packs[item]), batch.positions[item]};
      if (!batch.has[item] || !beats(found, best)) continue;
      best = found, winner = batch.packs[item], has_winner = true;
    }
    if (kPack > 1 && has_winner) {
      int within = kPack - 1;
#pragma unroll
      for (int i = kPack - 2; i >= 0; --i) {
        if (merit_of(winner[i]) == best.merit) within = i;
      }
      best.position += within * batch.position_step;
    }
    return best;
  }

  static DEVICE i64 finalize(const Accumulator& best, i64) {
    return kSkipsNan && best.merit == Merit<T>{} ? -1 : best.position;
  }

 private:
  static DEVICE Merit<T> merit_of(T value) {
    const Merit<T> found = merit<kMax>(value);
    if constexpr (kSkipsNan) {
      if (found == merit<kMax>(convert<T>(quiet_nan<float>()))) return {};
    }
    return found;
  }

  template <int N>
  static DEVICE Merit<T> of_pack(const Pack<T, N>& pack) {
    if constexpr (N > 1 && !kSkipsNan) return best_merit<kMax>(pack);
    else return reduce_pairwise<N>([&](int i) { return merit_of(pack[i]); }, Larger{});
  }
};

}  // namespace cupyops
