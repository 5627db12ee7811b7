// A radix select over a few long lines, each split into parts. A search is one rank of one line. In
// most kernels a block owns one part of one search.
//
// The launches are split_narrow, then split_count and split_narrow for each digit, and for a goal
// that moves elements, split_tally and split_distribute. A search that is done idles in later
// passes. As in AIR top-k, a part keeps the keys of the range once they are few, and reads only
// those again.
//
//   kItems        keys that a thread holds at a time
//   kBits         bits in a digit
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel: the histogram
#include "primitives/group_scan.cuh"
#include "selection/distribute.cuh"
#include "selection/quantiles.cuh"

namespace cupyops {

namespace selection {

using WholeBlock = ThreadGroup<true>;

// kSearchBytes and kPartBytes are what the planner allowed for a search's state and for a part's.
template <class T, class I, int kBits, int kSearchBytes, int kPartBytes>
struct Split {
  using Count = Key<I>;

  struct Search {
    Count histogram[1 << kBits];
    Cut<T, I> cut;
  };
  struct Part {
    Findings<T, I> found;
    ClassCounts<I> tally;
    I kept;  // candidates; more than `capacity` if the part must be read again
    I less;  // keys below the range that the candidates came from
  };
  static_assert(sizeof(Search) <= kSearchBytes && sizeof(Part) <= kPartBytes);

  char *search_states, *part_states;
  Key<T>* candidates;  // [task][capacity]
  i64 searches;
  I parts, part_slots, capacity;

  DEVICE Search& search(i64 i) const {
    return *reinterpret_cast<Search*>(search_states + i * kSearchBytes);
  }
  DEVICE Part& part(i64 task) const {
    return *reinterpret_cast<Part*>(part_states + task * kPartBytes);
  }

  // Calls use(search, task, line number, keys) for each of this block's tasks.
  template <int kItems, class Lines, class Use>
  DEVICE void for_each_task(const Lines& lines, I ranks, Use use) const {
    for (i64 task = blockIdx.x; task < searches * parts; task += gridDim.x) {
      const i64 search = task / parts;
      const I number = search / ranks, begin = I(task - search * parts) * part_slots;
      const auto line = lines[number];
      const I end = begin + min<I>(part_slots, line.slots() - begin);
      Keys<WholeBlock, kItems, typename Lines::Line> keys = {line, begin, end};
      use(search, task, number, keys);
    }
  }

  DEVICE Classes<T, I> classes(i64 i, I ranks) const {
    if (i % ranks == 0) return Classes<T, I>::of(search(i).cut);
    return Classes<T, I>::of(search(i - 1).cut).then(search(i).cut);
  }
};

}  // namespace selection

// A block owns a search. It starts it, or takes the step after a pass.
template <class T, class I, int kBits, int... kBytes, class Goal>
DEVICE void split_narrow(selection::Split<T, I, kBits, kBytes...> split, Goal goal,
                         NonDeduced<I> length, bool starts) {
  using namespace selection;
  for (i64 i = blockIdx.x; i < split.searches; i += gridDim.x) {
    auto& search = split.search(i);
    auto cut = starts ? Cut<T, I>::whole() : search.cut;
    if (cut.is_done) continue;
    if (starts) {
      Buckets<WholeBlock, 1 << kBits, Key<I>>::clear(search.histogram);
    } else {
      auto found = Findings<T, I>::identity();
      for (I part = threadIdx.x; part < split.parts; part += kBlock)
        found = found.combine(found, split.part(i * split.parts + part).found);
      found = WholeBlock::reduce(found, [](auto a, auto b) { return a.combine(a, b); });
      const I j = i % goal.ranks;
      narrow<WholeBlock, kBits>(cut, search.histogram, found, goal, j, length);
      if constexpr (Goal::kNeedsKeys) {
        if (cut.is_done && threadIdx.x == 0) goal.write(I(i / goal.ranks), j, length, cut);
      }
    }
    if (threadIdx.x == 0) search.cut = cut;
  }
}

template <int kItems, bool kNeedsKeys, int kSharedBytes, class T, class I, int kBits, int... kBytes,
          class Lines>
DEVICE void split_count(selection::Split<T, I, kBits, kBytes...> split, Lines lines,
                        NonDeduced<I> ranks) {
  using namespace selection;
  static_assert(sizeof(u32) << kBits == kSharedBytes);
  u32* histogram = dynamic_shared<u32>();
  u32& appended = static_shared<u32>();
  split.template for_each_task<kItems>(lines, ranks, [&](i64 i, i64 task, I, auto& keys) {
    auto& search = split.search(i);
    auto& part = split.part(task);
    const Cut<T, I> cut = search.cut;
    if (cut.is_done) return;
    selection::Pass<T, I, kBits, kNeedsKeys> pass(histogram, cut);
    I kept = pass.is_first ? split.capacity + 1 : part.kept;
    Key<T>* candidates = split.candidates + task * split.capacity;
    __syncthreads();  // the task before may still be reading
    for (int bucket = threadIdx.x; bucket < 1 << kBits; bucket += kBlock) histogram[bucket] = 0;
    if (threadIdx.x == 0) appended = 0;
    __syncthreads();

    I less = 0;
    const bool keeps = !pass.is_first && pass.shift > 0 && cut.count / split.parts < split.capacity;
    if (kept <= split.capacity) {
#pragma unroll 4
      for (I at = threadIdx.x; at < kept; at += kBlock) pass.add(candidates[at]);
    } else {
      keys.for_each_tile([&] {
        if (!keeps) return pass.add_tile(keys);
        u32 hits = 0, bit = 1;
        keys.for_each_item([&](KeyWord<T> key, I) {
          if (pass.add(key)) hits |= bit;
          if (!kNeedsKeys) less += key < cut.low;
          bit *= 2;
        });
        const Prefix<u32> prefix = warp_prefix_sum<u32>(count_bits(hits));
        if (prefix.total == 0) return;
        u32 at = shuffle(lane_id() ? 0 : atomicAdd(&appended, prefix.total), 0);
        if (at + prefix.total > split.capacity) return;
        at += prefix.before;
#pragma unroll
        for (int item = 0; item < kItems; ++item) {
          if (hits >> item & 1) candidates[at++] = keys.item[item];
        }
      });
    }
    const auto found =
        WholeBlock::reduce(pass.found, [](auto a, auto b) { return a.combine(a, b); });
    if (!kNeedsKeys && kept > split.capacity && keeps) {
      less = WholeBlock::reduce(less, Plus{});
      if (threadIdx.x == 0) part.less = less;
    }
    for (int bucket = threadIdx.x; bucket < 1 << kBits; bucket += kBlock) {
      if (histogram[bucket]) atomicAdd(search.histogram + bucket, Key<I>(histogram[bucket]));
    }
    if (threadIdx.x == 0) {
      part.found = found;
      part.kept = kept > split.capacity && keeps ? I(appended) : kept;
    }
  });
}

template <int kItems, class T, class I, int kBits, int... kBytes, class Lines>
DEVICE void split_tally(selection::Split<T, I, kBits, kBytes...> split, Lines lines,
                        NonDeduced<I> ranks) {
  using namespace selection;
  split.template for_each_task<kItems>(lines, ranks, [&](i64 i, i64 task, I, auto& keys) {
    const auto classes = split.classes(i, ranks);
    ClassCounts<I> tally = {0, 0};
    const auto& part = split.part(task);
    if (part.kept <= split.capacity && i % ranks == 0) {
      if (threadIdx.x == 0) tally.below = part.less;
#pragma unroll 4
      for (I at = threadIdx.x; at < part.kept; at += kBlock) {
        const KeyWord<T> key = split.candidates[task * split.capacity + at];
        tally = tally + ClassCounts<I>{classes.is_below(key), classes.is_within(key)};
      }
    } else {
      keys.for_each_tile([&] { tally = tally + classes.tally(classes.count(keys)); });
    }
    tally = WholeBlock::reduce(tally, Plus{});
    if (threadIdx.x == 0) split.part(task).tally = tally;
  });
}

template <int kItems, class T, class I, int kBits, int... kBytes, class Lines, class Goal>
DEVICE void split_distribute(selection::Split<T, I, kBits, kBytes...> split, Lines lines,
                             Goal goal) {
  using namespace selection;
  split.template for_each_task<kItems>(lines, goal.ranks, [&](i64 i, i64 task, I line, auto& keys) {
    const auto classes = split.classes(i, goal.ranks);
    if (classes.is_repeat()) return;
    ClassCounts<I> earlier = {0, 0};
    for (i64 other = i * split.parts + threadIdx.x; other < task; other += kBlock)
      earlier = earlier + split.part(other).tally;
    earlier = WholeBlock::reduce(earlier, Plus{});
    distribute<WholeBlock>(keys, goal, line, classes, earlier);
  });
}

}  // namespace cupyops
