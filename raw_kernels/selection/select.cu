// A radix select in which a warp or a block owns a line, from its first pass to its results. A line
// of more than one tile is read again in each pass, from cache.
//
//   kIsBlock      whether the whole block shares a line
//   kItems        keys that a thread holds at a time
//   kBits         bits in a digit
//   kSharedBytes  the dynamic shared memory that the planner gives the kernel: the histograms
#include "selection/distribute.cuh"
#include "selection/quantiles.cuh"

namespace cupyops {

template <bool kIsBlock, int kItems, int kBits, int kSharedBytes, class Lines, class Goal>
DEVICE void select_lines(Lines lines, Goal goal) {
  using namespace selection;
  using Group = ThreadGroup<kIsBlock>;
  using T = typename Lines::T;
  using I = typename Lines::I;
  static_assert((Group::kInBlock << kBits) * sizeof(u32) == kSharedBytes);
  u32* histogram = dynamic_shared<u32>() + (Group::number() << kBits);
  Buckets<Group, 1 << kBits, u32>::clear(histogram);

  for (i64 task = i64(blockIdx.x) * Group::kInBlock + Group::number(); task < lines.count;
       task += i64(gridDim.x) * Group::kInBlock) {
    const I number = task;
    const auto line = lines[number];
    Keys<Group, kItems, typename Lines::Line> keys = {line, 0, line.slots()};
    Classes<T, I> classes = {};
#pragma unroll 1
    for (I j = 0; j < goal.ranks; ++j) {
      auto cut = Cut<T, I>::whole();
#pragma unroll 1
      while (!cut.is_done) {
        Group::sync();  // the histogram is clear
        selection::Pass<T, I, kBits, Goal::kNeedsKeys> pass(histogram, cut);
        keys.for_each_tile([&] { pass.add_tile(keys); });
        narrow<Group, kBits>(cut, histogram, pass.template finish<Group>(), goal, j, line.length);
      }
      if constexpr (Goal::kNeedsKeys) {
        if (Group::rank() == 0) goal.write(number, j, line.length, cut);
      } else {
        classes = j == 0 ? Classes<T, I>::of(cut) : classes.then(cut);
        if (!classes.is_repeat())
          distribute<Group>(keys, goal, number, classes, ClassCounts<I>{0, 0});
      }
    }
  }
}

}  // namespace cupyops
