// The best element of each group of a line. The k best elements of the line lie in the k groups
// whose own are best, whatever the data, so a small top-k reads the line once and then only those
// groups (the delegates of Dr. Top-k).
//
// A thread owns kItems elements of a group, and 2^lane_bits neighbouring threads own the group.
#include "common/platform.cuh"
#include "selection/lines.cuh"

namespace cupyops {

namespace selection {

// The least key of whole 16-byte packs.
template <class T, int N, class Line>
DEVICE Word<T> least_key(const Pack<T, N>& values, const Line& line) {
#if CUPYOPS_PTX >= 80
  if constexpr (kIsFloat<T> && sizeof(T) <= 4) {  // an instruction a word; `min` puts NaN last too
    constexpr int kWords = sizeof(values) / 4;
    const auto words = bit_cast<Pack<u32, kWords>>(values);
    const u32 flip = !line.descending ? 0 : kIsHalf<T> ? 0x80008000 : 0x80000000;
    u32 least = words[0] ^ flip;
    const auto take = [&](u32 word) {
      if constexpr (kSame<T, float>) asm("min.f32 %0, %0, %1;" : "+r"(least) : "r"(word));
      else if constexpr (kSame<T, float16>) asm("min.f16x2 %0, %0, %1;" : "+r"(least) : "r"(word));
      else asm("min.bf16x2 %0, %0, %1;" : "+r"(least) : "r"(word));
    };
#pragma unroll
    for (int i = 1; i < kWords; ++i) take(words[i] ^ flip);
    if constexpr (kIsHalf<T>) take(least >> 16);
    return ordered_key(unpack<T>(least)[0]);
  } else
#endif
  {
    Word<T> least = line.key(values[0]);
#pragma unroll
    for (int i = 1; i < N; ++i) least = min(least, line.key(values[i]));
    return least;
  }
}

}  // namespace selection

// `best` holds `groups` keys: [group][line] if `lines_are_inner`, else [line][group]. `inner` is
// the length of its rows. A group past the line's end has the last key.
template <int kItems, class T, class I, int kOuter>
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

    Word<T> least = kLastKey<T>;
    const bool is_inside = start >= 0 && size <= line.length - start;
    if (is_inside && line.slots_are_adjacent()) {
      Pack<Pack<T, kPack>, kPacks> packs;
#pragma unroll
      for (int i = 0; i < kPacks; ++i)
        packs[i] = load<kPack>(line.data + start + ((i << lane_bits) + lane) * kPack);
      least = least_key(bit_cast<Pack<T, kItems>>(packs), line);
    } else if (start < line.length) {  // reads its ends more than once
      Pack<T, kItems> values;
#pragma unroll
      for (int i = 0; i < kItems; ++i)
        values[i] = line[max<I>(0, min<I>(start + (i << lane_bits) + lane, line.length - 1))];
      least = least_key(values, line);
    }
    for (int step = 1; step < 1 << lane_bits; step *= 2)
      least = min(least, shuffle_xor(least, step));
    if (lane == 0 && task < groups) best[task] = least;
  }
}

}  // namespace cupyops
