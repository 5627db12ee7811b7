// From the state of a segment's reducers to its results. All results are dense and of one shape.
#pragma once

#include "statistics/reducers.cuh"

namespace cupyops {

// ---- Finalizers. Each takes the states of a segment that is not empty, and the result's offset.
// Template arguments are the numbers of the reducers that it reads. ----

template <class I>
DEVICE I count_in(I count) {
  return count;
}
template <class V, class I>
DEVICE I count_in(const CentralMoments<V, I>& moments) {
  return moments.count;
}

template <int k>
struct TotalOf {
  template <class States>
  DEVICE auto operator()(const States& states, i64) const {
    return part<k>(states);
  }
};

// The V whose ordered key a reducer holds.
template <int k, class V>
struct ValueOf {
  template <class States>
  DEVICE V operator()(const States& states, i64) const {
    return from_key<V>(part<k>(states));
  }
};

template <int k>
struct CountOf {
  template <class States>
  DEVICE auto operator()(const States& states, i64) const {
    return count_in(part<k>(states));
  }
};

template <int kSum, int kCount>
struct MeanOf {
  template <class States>
  DEVICE auto operator()(const States& states, i64) const {
    return mean(part<kSum>(states), count_in(part<kCount>(states)));
  }
};

// Beside a variance. The mean in its moments is less exact, but stays finite if the sum overflows.
template <int kSum, int kReal, int... kImaginary>
struct MeanBesideMomentsOf {
  template <class States>
  DEVICE auto operator()(const States& states, i64 at) const {
    const auto quotient = MeanOf<kSum, kReal>{}(states, at);
    using Parts = Complex<decltype(part<kReal>(states).mean)>;
    const Parts running = {part<kReal>(states).mean, part<kImaginary>(states).mean...};
    if (is_finite(quotient) || !is_finite(running)) return quotient;
    return convert<decltype(MeanOf<kSum, kReal>{}(states, at))>(running);
  }
};

// Complex data has moments for each part. With kRoot this is the standard deviation.
template <bool kRoot, int k, int... kOthers>
struct VarianceOf {
  i64 ddof;

  template <class States>
  DEVICE auto operator()(const States& states, i64) const {
    return variance<kRoot>(ddof, part<k>(states), part<kOthers>(states)...);
  }
};

template <int k, class BestRow>
struct PositionOf {
  template <class States>
  DEVICE i64 operator()(const States& states, i64) const {
    return BestRow::row(part<k>(states));
  }
};

template <int k>
struct LogarithmOf {
  template <class States>
  DEVICE auto operator()(const States& states, i64) const {
    return part<k>(states).log_sum_exp();
  }
};

// The data's element in the row that a reducer has found.
template <int k, class Rows, class I, int kRank>
struct ElementOf {
  Rows rows;
  OffsetCalculator<I, kRank> column_of;  // from an offset in the result to one within a row

  template <class States>
  DEVICE auto operator()(const States& states, i64 at) const {
    return rows.value_at(part<k>(states), column_of(I(at)));
  }
};

// ---- Results ----

struct NoResult {
  template <class R, class States>
  DEVICE void write(i64, const States&) const {}
};

// One result, and the chain of those after it.
template <class T, class Finalizer, class Next>
struct Result {
  T* data;
  T empty;
  Finalizer finalize;
  Next next;

  template <class R, class A, int N>
  DEVICE void write(i64 at, const Pack<A, N>& states) const {
    Pack<T, N> values;
#pragma unroll
    for (int i = 0; i < N; ++i)
      values[i] = R::is_empty(states[i]) ? empty : convert<T>(finalize(states[i].parts, at + i));
    store(data + at, values);
    next.template write<R>(at, states);
  }
};

}  // namespace cupyops
