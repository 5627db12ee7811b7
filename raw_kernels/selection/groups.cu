// Finds the best element of each group of a line. Whatever the data, a line's k best elements lie
// in the k groups whose best elements are best. So a small top-k reads the line once, and then only
// those k groups (the delegates of Dr. Top-k).
//
// A thread owns kItems elements of a group, and 2^lane_bits neighbouring threads own the group.
#include "primitives/group_reduce.cuh"
#include "selection/lines.cuh"

namespace cupyops {

// `best` holds `groups` keys: [group][line] if `lines_are_inner`, else [line][group]. `inner` is
// the length of its rows. A group past the line's end has the last key.
template <int kItems, Reuse kReuse, class T, class I, int kOuter>
DEVICE void best_of_groups(selection::Lines<T, I, kOuter, 1> lines, NonDeduced<Key<T>>* best,
                           NonDeduced<FastDivmod<I>> inner, bool lines_are_inner, i64 groups,
                           int lane_bits) {
  using namespace selection;
  constexpr int kPack = kPackBytes / sizeof(T), kPacks = kItems / kPack;
  const int lane = threadIdx.x & ((1 << lane_bits) - 1);
  for (i64 tile = blockIdx.x; tile * kBlock < groups << lane_bits; tile += gridDim.x) {
    const i64 task = (tile * kBlock + threadIdx.x) >> lane_bits;
    const I at = min(task, groups - 1), outer = inner.quotient(at), rest = at - outer * inner.value;
    const auto line = lines[lines_are_inner ? rest : outer];
    const I size = kItems << lane_bits;
    const I start = (lines_are_inner ? outer : rest) * size - overhang(line);

    KeyWord<T> least = kLastKey<T>;
    const bool is_inside = start >= 0 && size <= line.length - start;
    if (is_inside && line.slots_are_adjacent()) {
      Pack<Pack<T, kPack>, kPacks> packs;
#pragma unroll
      for (int i = 0; i < kPacks; ++i)
        packs[i] = load<kPack, kReuse>(line.data + start + ((i << lane_bits) + lane) * kPack);
      least = least_key(bit_cast<Pack<T, kItems>>(packs), line);
    } else if (start < line.length) {  // positions are clamped, so an end may be read twice
      Pack<T, kItems> values;
#pragma unroll
      for (int i = 0; i < kItems; ++i)
        values[i] = line[max<I>(0, min<I>(start + (i << lane_bits) + lane, line.length - 1))];
      least = least_key(values, line);
    }
    least = warp_reduce(least, 1 << lane_bits, Smaller{});
    if (lane == 0 && task < groups) best[task] = least;
  }
}

}  // namespace cupyops
