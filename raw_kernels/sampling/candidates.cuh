// A draw with a small top_k. Few logits usually reach the search's first bound, so a block lists
// them and gives each a thread, which finds its place among the others by counting. That takes one
// pass over tiles and no radix select, and keeps exactly the classes that the select would.
#pragma once

#include "sampling/search.cuh"

namespace cupyops::sampling {

// The work of counting grows as the square of the list's length. A radix select is faster beyond.
constexpr int kMostCandidates = 256;

// A block's shared memory, of at most kBytes. Every method is a block collective.
template <class T, class I, int kBytes>
class Candidates {
 public:
  // Returns false, with nothing drawn, unless the candidates are few. `search` must not have
  // advanced yet.
  template <class Problem>
  DEVICE bool draw(const Problem& problem, I index, const Search<T>& search) {
    if (search.stage != Stage::kTopK || search.filters.top_k > kCapacity / 2) return false;
    const auto row = problem[index];
    const int count = fill(row, search);
    if (count > kCapacity) return false;

    const bool is_listed = int(threadIdx.x) < count;
    Candidate mine = is_listed ? list_[threadIdx.x] : Candidate{};
    const Key<T> cut = filter(mine, is_listed ? count : 0, search);
    if (is_listed) list_[threadIdx.x].mass = mine.mass;
    __syncthreads();
    if (mine.mass == 0) return true;

    // The order is that of `Draw`: the classes above the cut by position, then its ties.
    u64 before = 0, total = 0;
#pragma unroll 4
    for (int i = 0; i < count; ++i) {
      const Candidate other = list_[i];
      const bool is_alike = (other.key == cut) == (mine.key == cut);
      if (is_alike ? other.position < mine.position : mine.key == cut) before += other.mass;
      total += other.mass;
    }
    if (Draw(problem.seed.random(index), total, 0, 0).at - before < mine.mass) {
      problem.results.write(index, row.row, mine.position, search.masses, total);
    }
    return true;
  }

 private:
  struct alignas(kPackBytes) Candidate {
    u64 mass;
    Key<T> key;
    I position;
  };
  static constexpr int kCapacity =
      min(min(kBlock, kMostCandidates), kBytes / int(sizeof(Candidate)) - 1);

  Candidate list_[kCapacity];
  u32 appended_;

  // Lists the logits that reach the bound, and returns their number. If they overflow the list, it
  // stops early and returns some greater number.
  template <class Tiles>
  DEVICE int fill(const Tiles& row, const Search<T>& search) {
    if (threadIdx.x == 0) appended_ = 0;
    __syncthreads();
    const Key<T> least = max<Key<T>>(search.range.low, Cut<T>::none().key + 1);
    bool has_room = true;
    row.for_each_reaching(least, I(0), row.tiles, [&](I tile, Key<T>) {
      if (ballot(!has_room)) return;
      row.for_each_near(tile, least, search.max_key, [&](T x, I position) {
        if (!has_room || ordered_key(x) < least) return;
        const u32 place = atomicAdd(&appended_, 1u);
        has_room = place < kCapacity;
        if (has_room) list_[place] = {search.masses(x), ordered_key(x), position};
      });
    });
    __syncthreads();
    const int count = appended_;
    __syncthreads();  // the caller may go on to use this memory for a histogram
    return count;
  }

  // Sets the mass of a candidate that the filters drop to 0, and returns the key of their cut.
  DEVICE Key<T> filter(Candidate& mine, int count, const Search<T>& search) const {
    u32 rank = 0;
    u64 before = 0;
#pragma unroll 4
    for (int i = 0; i < count; ++i) {
      const Candidate other = list_[i];
      if (other.key > mine.key || (other.key == mine.key && other.position < mine.position)) {
        ++rank, before += other.mass;
      }
    }

    const Filters<T>& filters = search.filters;
    bool is_last = rank + 1 == filters.top_k;
    if (rank >= filters.top_k) mine.mass = 0;
    if (filters.top_p < 1) {
      const u64 goal = filters.goal(Block::reduce(mine.mass, Plus{}));
      if (before >= goal) mine.mass = 0;
      is_last = goal - 1 - before < mine.mass;
    }
    const Key<T> last = Block::reduce(is_last ? mine.key : Cut<T>::none().key,
                                      [](Key<T> a, Key<T> b) { return max(a, b); });
    const Cut<T> cut = filters.with_min_p({last, 1}, search.max_key);
    if (!cut.ties && mine.key <= cut.key) mine.mass = 0;
    return cut.key;
  }
};

}  // namespace cupyops::sampling
