// Reads quantiles off lines that have been sorted.
#include "common/operators.cuh"
#include "primitives/group_search.cuh"
#include "selection/quantiles.cuh"

namespace cupyops {

// A thread owns one quantile of one sorted line.
template <class Lines, class Quantiles>
DEVICE void sorted_quantiles(Lines lines, Quantiles goal) {
  using I = typename Lines::I;
  for (const i64 i : grid_stride(i64(lines.count) * goal.ranks)) {
    const I number = i / goal.ranks;
    const auto line = lines[number];
    const I numbers = partition_point(I(0), line.length,
                                      [&](I at) { return !is_nan(convert<complex128>(line[at])); });
    goal.write(number, I(i % goal.ranks), line.length, I(line.length - numbers),
               [&](I rank) { return line[rank]; });
  }
}

}  // namespace cupyops
