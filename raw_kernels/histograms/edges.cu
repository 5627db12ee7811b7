// Prepares one axis of a histogram: its edges, and the thresholds and the margin of bins.cuh.
#include "histograms/bins.cuh"

namespace cupyops {

// Edges that the caller gave.
template <class E>
struct GivenEdges {
  const E* edges;
  i64 step;

  DEVICE E operator()(i64 edge, i64) const { return edges[edge * step]; }
  DEVICE void keep(i64, E) const {}
};

// Evenly spaced edges of type E. As in `numpy.linspace`, every operation is rounded to T. Where
// that overflows, they are computed in double instead.
template <class E, class T>
struct EvenEdges {
  E* edges;
  u64 start_bits, stop_bits;  // of doubles

  static DEVICE double rounded(double x) { return convert<double>(convert<T>(x)); }

  // A product that the compiler cannot contract with a later sum.
  static DEVICE double product(double a, double b) { return fma(a, b, 0.0); }

  DEVICE E operator()(i64 edge, i64 bins) const {
    const double low = rounded(bit_cast<double>(start_bits));
    const double high = rounded(bit_cast<double>(stop_bits));
    const double width = rounded(high - low), count = rounded(double(bins));
    const double number = rounded(double(edge)), step = rounded(width / count);
    double offset =
        rounded(step > 0 ? product(number, step) : product(rounded(number / count), width));
    if (max(width, count) == infinity<double>())
      offset = product(double(edge), (high - low) / double(bins));
    return convert<E>(edge < bins ? min(rounded(offset + low), high) : high);
  }

  DEVICE void keep(i64 edge, E value) const { edges[edge] = value; }
};

// The least C that is at least `edge`, or with `downwards` the greatest that is at most `edge`.
template <class C, class E>
DEVICE C threshold_of(E edge, bool downwards) {
  if constexpr (kSame<C, float>) {
    const double exact = downwards ? -convert<double>(edge) : convert<double>(edge);
    i32 bits = bit_cast<i32>(convert<float>(exact));
    if (convert<double>(bit_cast<float>(bits)) < exact) bits += bits < 0 ? -1 : 1;
    return downwards ? negated(bit_cast<float>(bits)) : bit_cast<float>(bits);
  } else {
    return convert<C>(edge);
  }
}

// The first `blocks` blocks stride over the edges, and each writes the largest error that it met.
// All the blocks also clear `words` words of the histogram, which saves a launch.
template <class C, class Edges>
DEVICE void prepare_axis(Edges edges, i64 bins, NonDeduced<C>* thresholds,
                         typename Interpolation<C>::Real* margins, int blocks, u64* histogram,
                         i64 words) {
  using Real = typename Interpolation<C>::Real;
  const i64 thread = i64(blockIdx.x) * kBlock + threadIdx.x;
  for (i64 i = thread; i < words; i += i64(gridDim.x) * kBlock) histogram[i] = 0;
  if (int(blockIdx.x) >= blocks) return;

  const Interpolation<C> position_of(threshold_of<C>(edges(0, bins), false),
                                     threshold_of<C>(edges(bins, bins), true), bins);
  Real margin = 0;
  for (i64 edge = thread; edge <= bins; edge += i64(blocks) * kBlock) {
    const auto value = edges(edge, bins);
    edges.keep(edge, value);
    const C threshold = thresholds[edge] = threshold_of<C>(value, edge == bins);
    margin = max(margin, position_of.error_at(threshold, edge));
  }
  margin = block_reduce(margin, Larger{});
  if (threadIdx.x == 0) margins[blockIdx.x] = margin;
}

}  // namespace cupyops
