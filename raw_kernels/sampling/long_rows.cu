// Sampling from rows of many tiles. One pass over the logits summarises the tiles. A draw with no
// filter then reads one tile again; a filter takes a few more passes over the tiles that reach it.
//
//   Problem   a `Tiled` problem
//   kCopies   of the histogram; 0 if nothing is selected
//   kShared   the bytes of dynamic shared memory, which holds the `Candidates` or the `Histogram`
#include "sampling/candidates.cuh"

namespace cupyops::sampling {

template <class Problem>
DEVICE void draw_or_none(const Problem& problem, typename Problem::I row,
                         const Search<typename Problem::T>& search) {
  if (search.stage != Stage::kInvalid) {
    draw_from(problem[row], search.cut, search.masses, problem.seed.random(row), problem.results,
              row);
  } else if (threadIdx.x == 0) {
    problem.results.write_none(row);
  }
}

template <class Problem, int kCopies, int kShared>
DEVICE auto& shared_histogram() {
  using Shared = Histogram<typename Problem::T, kCopies>;
  static_assert(sizeof(Shared) <= kShared);
  return *dynamic_shared<Shared>();
}

// What one launch over a split row hands to the next.
template <class T>
struct Pass {
  Totals totals;
  Search<T> search;  // that the totals are for
};

}  // namespace cupyops::sampling

namespace cupyops {

// A warp owns a tile. Also advances the seed.
template <class Problem>
DEVICE void sample_summarise(Problem problem) {
  using I = typename Problem::I;
  if (blockIdx.x == 0 && threadIdx.x == 0) problem.seed.advance();
  const I tasks = problem.logits.rows * problem.tiles.value;
  for (I task = I(blockIdx.x) * kWarps + warp_id(); task < tasks; task += I(gridDim.x) * kWarps) {
    const I row = problem.tiles.quotient(task);
    problem[row].summarise(task - row * problem.tiles.value, problem.filters(row).scale());
  }
}

// A block owns a row, from its summaries to its draw. In a pass, a warp owns every kWarps-th tile.
template <int kCopies, int kShared, class Problem>
DEVICE void sample_whole_rows(Problem problem) {
  using I = typename Problem::I;
  using T = typename Problem::T;
  // Backwards, as the rows that were summarised last may still be in the L2.
  for (I index = problem.logits.rows - 1 - I(blockIdx.x); index >= 0; index -= gridDim.x) {
    const auto row = problem[index];
    auto& search = sampling::Search<T>::begin(row, problem.filters(index)).shared();
    if constexpr (kCopies > 0) {
      auto& candidates = *dynamic_shared<sampling::Candidates<T, I, kShared>>();
      if (candidates.draw(problem, index, search)) continue;
      auto& histogram = sampling::shared_histogram<Problem, kCopies, kShared>();
      histogram.clear();
      for (sampling::Listed<T> listed = {}; search.is_selecting();) {
        if (listed.range.contains(search.range)) {
          histogram.fill_from_list(search.range, search.weight(), listed.count);
        } else {
          listed = histogram.fill_from_tiles(search.range, search.weight(), row, I(0), row.tiles);
        }
        search.advance(histogram.totals);
      }
    }
    if (search.stage == sampling::Stage::kWeigh) {
      row.weigh(search.cut, search.masses.scale, 0, row.tiles);
      __syncthreads();
    }
    sampling::draw_or_none(problem, index, search);
  }
}

// ---- A few very long rows, each split over many blocks: passes[row][0 .. count) ----

// A block owns a row. kPassBytes is what the planner allowed for a pass.
template <int kPassBytes, class Problem>
DEVICE void sample_begin(Problem problem, sampling::Pass<typename Problem::T>* passes, int count) {
  using I = typename Problem::I;
  static_assert(sizeof(*passes) <= kPassBytes);
  for (I row = blockIdx.x; row < problem.logits.rows; row += gridDim.x) {
    const auto search =
        sampling::Search<typename Problem::T>::begin(problem[row], problem.filters(row));
    if (threadIdx.x == 0) passes[row * count].search = search;
    for (auto* pass = passes + row * count; pass < passes + (row + 1) * count; ++pass) {
      for (int i = threadIdx.x; i < sampling::kBuckets; i += kBlock) pass->totals.weights[i] = 0;
      if (threadIdx.x == 0) pass->totals.depths = {};
    }
  }
}

// Pass `number`. A block owns `part_tiles` tiles of a row. Every block of a row takes the same step
// from the pass before, and a row that needs fewer passes than `count` idles in the rest.
template <int kCopies, int kShared, class Problem, class I>
DEVICE void sample_pass(Problem problem, sampling::Pass<typename Problem::T>* passes, int count,
                        int number, FastDivmod<I> parts, NonDeduced<I> part_tiles) {
  for (I task = blockIdx.x; task < problem.logits.rows * parts.value; task += gridDim.x) {
    const I index = parts.quotient(task), first = parts.remainder(task) * part_tiles;
    const auto row = problem[index];
    const I end = min(first + part_tiles, row.tiles);
    auto* pass = passes + index * count + number;
    auto earlier = pass[number ? -1 : 0].search;
    if (number && earlier.stage == sampling::Stage::kWeigh) earlier.stage = sampling::Stage::kDraw;
    auto& search = earlier.shared();
    if (number) {
      if (search.is_selecting()) search.advance(pass[-1].totals);
      if (first == 0 && threadIdx.x == 0) pass->search = search;
    }
    if (search.stage == sampling::Stage::kWeigh)
      row.weigh(search.cut, search.masses.scale, first, end);
    if constexpr (kCopies > 0) {
      if (!search.is_selecting()) continue;
      auto& histogram = sampling::shared_histogram<Problem, kCopies, kShared>();
      histogram.clear();
      histogram.fill_from_tiles(search.range, search.weight(), row, first, end);
      histogram.totals.merge_into(pass->totals);
    }
  }
}

// A block owns a row.
template <class Problem>
DEVICE void sample_finish(Problem problem, const sampling::Pass<typename Problem::T>* passes,
                          int count) {
  for (typename Problem::I row = blockIdx.x; row < problem.logits.rows; row += gridDim.x) {
    sampling::draw_or_none(problem, row, passes[row * count + count - 1].search);
  }
}

}  // namespace cupyops
