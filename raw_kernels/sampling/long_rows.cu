// Sampling from rows of many tiles. One pass over the logits summarises the tiles. A draw with no
// filter then reads one tile again; a filter takes a few more passes over the tiles that reach it.
//
//   Problem   a `Tiled` problem
//   kCopies   of the histogram, which is all of dynamic shared memory; 0 if nothing is selected
#include "sampling/search.cuh"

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

// What one launch over a split row hands to the next.
template <class T>
struct alignas(kPackBytes) Pass {
  u64 totals[kBuckets];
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
template <int kCopies, class Problem>
DEVICE void sample_whole_rows(Problem problem) {
  using I = typename Problem::I;
  if constexpr (kCopies > 0) dynamic_shared<sampling::Histogram<kCopies>>()->clear();
  // Backwards, as the rows that were summarised last may still be in the L2.
  for (I index = problem.logits.rows - 1 - I(blockIdx.x); index >= 0; index -= gridDim.x) {
    const auto row = problem[index];
    auto search = sampling::Search<typename Problem::T>::begin(row, problem.filters(index));
    if constexpr (kCopies > 0) {
      while (search.is_selecting()) {
        auto& histogram = *dynamic_shared<sampling::Histogram<kCopies>>();
        search.fill(histogram, row, I(0), row.tiles);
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
    for (int i = threadIdx.x; i < count * sampling::kBuckets; i += kBlock) {
      passes[row * count + i / sampling::kBuckets].totals[i % sampling::kBuckets] = 0;
    }
  }
}

// Pass `number`. A block owns `part_tiles` tiles of a row. Every block of a row takes the same step
// from the pass before, and a row that needs fewer passes than `count` idles in the rest.
template <int kCopies, class Problem, class I>
DEVICE void sample_pass(Problem problem, sampling::Pass<typename Problem::T>* passes, int count,
                        int number, FastDivmod<I> parts, NonDeduced<I> part_tiles) {
  for (I task = blockIdx.x; task < problem.logits.rows * parts.value; task += gridDim.x) {
    const I index = parts.quotient(task), first = parts.remainder(task) * part_tiles;
    const auto row = problem[index];
    const I end = min(first + part_tiles, row.tiles);
    auto* pass = passes + index * count + number;
    auto search = pass[number ? -1 : 0].search;
    if (number) {
      if (search.stage == sampling::Stage::kWeigh) search.stage = sampling::Stage::kDraw;
      if (search.is_selecting()) search.advance(pass[-1].totals);
      if (first == 0 && threadIdx.x == 0) pass->search = search;
    }
    if (search.stage == sampling::Stage::kWeigh)
      row.weigh(search.cut, search.masses.scale, first, end);
    if constexpr (kCopies > 0) {
      if (!search.is_selecting()) continue;
      auto& histogram = *dynamic_shared<sampling::Histogram<kCopies>>();
      histogram.clear();
      search.fill(histogram, row, first, end);
      for (int i = threadIdx.x; i < sampling::kBuckets; i += kBlock) {
        if (histogram.totals[i]) atomicAdd(pass->totals + i, histogram.totals[i]);
      }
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
