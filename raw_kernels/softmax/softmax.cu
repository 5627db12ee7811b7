// The softmax family: sum each line of an array, then report the sum or scale the line by it.
//
// The operation is a functor from functors.cuh. A tile is the lines that one block's teams take
// at a time, and a part is `span` packs of each of them.
#include "softmax/fragment.cuh"

namespace cupyops {

// A cluster, most often of one block, owns a tile from start to finish, with a part to each block.
template <class Team, Hold kHold, class Op, class Lines, class I = typename Lines::Index>
DEVICE void softmax_whole(Op op, Lines lines, typename Lines::Index span, int slots) {
  const I part = blockIdx.x % kCluster;
  const I tiles = ceil_div<I>(lines.count, Team::kLines);
  for (I tile = blockIdx.x / kCluster; tile < tiles; tile += gridDim.x / kCluster) {
    Team::prepare();
    const I line = tile * Team::kLines + Team::first_line();
    Share<Team, kHold, Op, Lines> share(op, lines, line, part, span, slots);
    share.sum();
    Team::merge(share.states, share.spare_memory());
    share.write();
    if (part == 0) share.report();
  }
}

// ---- Short rows, or small slabs of columns, that lie end to end ----

// Has the block copy a run of elements between places that are equally far from a pack boundary.
template <bool kToShared, class T>
DEVICE void copy_run(T* to, const T* from, int count) {
  constexpr int kPack = kPackBytes / sizeof(T);
  const int head = min(elements_to_boundary<kPack>(kToShared ? from : to), count);
  const int body = (count - head) & -kPack;
#pragma unroll 1
  for (int i = head + threadIdx.x * kPack; i < head + body; i += kBlock * kPack) {
    if constexpr (kToShared) copy_async(reinterpret_cast<Pack<T, kPack>*>(to + i), from + i);
    else store(to + i, load<kPack>(from + i));
  }
  const int edge = threadIdx.x + (int(threadIdx.x) < head ? 0 : body);
  if (edge < count) to[edge] = from[edge];
  if constexpr (kToShared) wait_for_copies();
}

// The first place in an aligned `buffer` that is as far from a pack boundary as `data` is.
template <class T>
DEVICE T* in_step_with(const T* data, char* buffer) {
  return reinterpret_cast<T*>(buffer + reinterpret_cast<u64>(data) % kPackBytes);
}

// A block moves `rows` lines to shared memory and back as one run, so that global memory sees whole
// packs whatever the width. Teams of a warp or less work on them there.
template <class Team, class Op, class Lines, class I = typename Lines::Index>
DEVICE void softmax_staged(Op op, Lines lines, int rows, int out_offset) {
  for (I first = I(blockIdx.x) * rows; first < lines.count; first += I(gridDim.x) * rows) {
    const Lines global = lines.from(first);
    Lines staged = global;
    staged.count = min<I>(rows, lines.count - first);
    staged.x.data = in_step_with(global.x.data, dynamic_shared<char>());
    if constexpr (Lines::kHasOut) {
      staged.out.data = in_step_with(global.out.data, dynamic_shared<char>() + out_offset);
    }
    const int elements = staged.count * lines.length;
    copy_run<true>(staged.x.data, global.x.data, elements);
    __syncthreads();
#pragma unroll 1
    for (int row = 0; row < staged.count; row += Team::kLines) {
      Share<Team, kInRegisters, Op, Lines> share(op, staged, row + Team::first_line(), 0,
                                                 lines.length);
      share.sum();
      Team::merge(share.states, nullptr);
      share.write();
      share.report();
    }
    __syncthreads();
    if constexpr (Lines::kHasOut) copy_run<false>(global.out.data, staged.out.data, elements);
  }
}

// ---- Lines that are split among blocks which cannot meet: three launches ----

template <class I>
struct Parts {
  I count;  // for each tile
  FastDivmod<I> tiles;
};

// Calls visit(share, line, part) for this block's tasks, of which there is one for each part of
// each tile. Neighbouring tiles run at the same time, since they may share pages and sectors.
template <class Team, bool kBackwards, class Op, class Lines, class I, class Visit>
DEVICE void for_each_part(const Op& op, const Lines& lines, Parts<I> parts, I span, Visit visit) {
  const I tasks = parts.tiles.value * parts.count;
  for (I i = blockIdx.x; i < tasks; i += gridDim.x) {
    const I task = kBackwards ? tasks - 1 - i : i;
    const I line = parts.tiles.remainder(task) * Team::kLines + Team::first_line();
    const I part = parts.tiles.quotient(task);
    Share<Team, kNowhere, Op, Lines> share(op, lines, line, part, span);
    visit(share, line, part);
  }
}

// A block sums one part of a tile, into states[part][line].
template <class Team, class Op, class Lines, class I>
DEVICE void softmax_sum_parts(Op op, Lines lines, Parts<I> parts, typename Lines::Index span,
                              typename Op::State* states) {
  for_each_part<Team, false>(op, lines, parts, span, [&](auto& share, I line, I part) {
    share.sum();
    Team::merge(share.states, dynamic_shared<char>());
    if (line >= lines.count || Team::lane() != 0) return;
#pragma unroll
    for (int i = 0; i < Team::kWide; ++i) states[part * lines.count + line + i] = share.states[i];
  });
}

// A team merges the states of one line into the first of them, and reports it.
template <class Team, class Op, class Lines, class I = typename Lines::Index>
DEVICE void softmax_merge_parts(Op op, Lines lines, typename Lines::Index parts,
                                typename Op::State* states) {
  using State = typename Op::State;
  const I tiles = ceil_div<I>(lines.count, Team::kLines);
  for (I tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const I line = tile * Team::kLines + Team::first_line();
    const I end = line < lines.count ? parts : 0;
    State total[1] = {State::empty()};
#pragma unroll 4
    for (I part = Team::lane(); part < end; part += Team::kLanes) {
      total[0] = total[0].merged(states[part * lines.count + line]);
    }
    Team::merge(total, dynamic_shared<char>());
    if (line < lines.count && Team::lane() == 0) {
      states[line] = total[0];
      op.report(total[0], lines.from(line));
    }
  }
}

// A block writes one part of a tile. The last come first, since they may still be in L2.
template <class Team, class Op, class Lines, class I>
DEVICE void softmax_write_parts(Op op, Lines lines, Parts<I> parts, typename Lines::Index span,
                                const typename Op::State* states) {
  for_each_part<Team, true>(op, lines, parts, span, [&](auto& share, I line, I) {
    if (line >= lines.count) return;
#pragma unroll
    for (int i = 0; i < Team::kWide; ++i) share.states[i] = states[line + i];
    share.write();
  });
}

}  // namespace cupyops
