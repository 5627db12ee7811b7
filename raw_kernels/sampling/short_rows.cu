// Sampling from rows that fit the registers of one warp.
#include "primitives/group_scan.cuh"
#include "sampling/filters.cuh"

namespace cupyops::sampling {

// The keys of one row, over a group of `lanes` threads. Every method is a warp collective.
template <class T, int kItems>
struct RowKeys {
  Key<T> keys[kItems];
  int lanes;

  // The sum of weight(i) over the items whose key is above `key`.
  template <class Weight>
  DEVICE auto above(Key<T> key, Weight weight) const {
    decltype(weight(0)) sum = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) sum += keys[i] > key ? weight(i) : 0;
    return warp_reduce(sum, lanes, Plus{});
  }

  // The key at which the weights, summed from the largest key down, reach `goal`: by bisection.
  template <class Weight>
  DEVICE Key<T> reaching(u64 goal, Weight weight) const {
    Key<T> key = 0;
#pragma unroll 1
    for (Key<T> bit = Key<T>(1) << (8 * sizeof(T) - 1); bit; bit >>= 1) {
      if (above(Key<T>((key | bit) - 1), weight) >= goal) key |= bit;
    }
    return key;
  }

  // The item that covers `goal` when the row's weights are laid end to end, or -1 in the threads
  // that do not hold it.
  template <class Weight>
  DEVICE int covering(u64 goal, Weight weight) const {
    u64 mine = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) mine += weight(i);
    const u64 before = warp_prefix_sum(mine).before;
    i64 left = goal - (before - shuffle(before, lane_id() & -lanes));
    int item = -1;
#pragma unroll
    for (int i = 0; i < kItems; ++i) item += left >= 0, left -= weight(i);
    return left < 0 ? item : -1;
  }
};

}  // namespace cupyops::sampling

namespace cupyops {

// A group of 2^lane_bits threads, at most a warp, owns a row, and a thread kItems consecutive
// logits.
template <int kItems, class Problem>
DEVICE void sample_short_rows(Problem problem, int lane_bits) {
  using sampling::Cut, sampling::Draw, sampling::Filters, sampling::Fragment, sampling::Masses;
  using sampling::masses_below, sampling::Real, sampling::Row, sampling::RowKeys;
  using T = typename Problem::T;
  using I = typename Problem::I;
  const int lanes = 1 << lane_bits, lane = threadIdx.x & (lanes - 1), groups = kBlock >> lane_bits;
  const I rows = problem.logits.rows;
  for (i64 first = i64(blockIdx.x) * groups; first < rows; first += i64(gridDim.x) * groups) {
    const I wanted = first + (threadIdx.x >> lane_bits), index = min<I>(wanted, rows - 1);
    const Row<T, I> row = problem.logits[index];
    const I start = row.origin() + lane * kItems;
    const Fragment<T, kItems> fragment(row, start, row.kPack);
    const Filters<T> filters = problem.filters(index);
    const Key<T> max_key = warp_reduce(fragment.max_key(), lanes, Larger{});
    const Masses<T> masses = masses_below<T>(max_key, filters.scale(), 0x1p52);

    RowKeys<T, kItems> keys = {{}, lanes};
    u64 mass_of[kItems];
    fragment.for_each([&](T x, int i) { keys.keys[i] = ordered_key(x), mass_of[i] = masses(x); });
    const auto one = [](int) { return 1u; };
    const auto mass = [&](int i) { return mass_of[i]; };

    Cut<T> cut = filters.top_k == 1 ? Cut<T>{max_key, 1} : Cut<T>::none();
    if (Problem::kSelects && ballot(filters.top_k > 1)) {
      const Key<T> key = keys.reaching(filters.top_k, one);
      const u64 missing = filters.top_k - keys.above(key, one);
      if (filters.top_k > 1) cut = {key, missing};
    }
    if (Problem::kSelects && ballot(filters.top_p < 1)) {
      const u64 kept = keys.above(cut.key, mass) + cut.ties * masses(from_key<T>(cut.key));
      const u64 goal = filters.goal(kept);
      const Key<T> key = keys.reaching(goal, mass);
      const u64 missing = goal - keys.above(key, mass);
      if (filters.top_p < 1) cut = Cut<T>::reaching(key, missing, masses(from_key<T>(key)));
    }
    cut = filters.with_min_p(cut, max_key);

    const Draw draw(problem.seed.random(index), keys.above(cut.key, mass), cut.ties,
                    masses(from_key<T>(cut.key)));
    bool is_valid = masses.max - masses.max == 0;
    if (ballot(masses.max == infinity<Real<T>>())) {
      is_valid = warp_reduce(fragment.has_finite(), lanes, Larger{}) && masses.max == masses.max;
    }
    const int item =
        keys.covering(draw.at, [&](int i) { return draw.weight(keys.keys[i], cut, mass_of[i]); });
    if (wanted >= rows) continue;
    if (is_valid && item >= 0) problem.results.write(index, row, start + item, masses, draw.total);
    if (!is_valid && lane == 0) problem.results.write_none(index);
  }
}

// One thread, before a launch that draws.
template <class Seed>
DEVICE void advance_seed(Seed seed) {
  if (threadIdx.x == 0) seed.advance();
}

}  // namespace cupyops
