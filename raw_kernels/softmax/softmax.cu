// The kernels of the softmax family. All use online softmax: one pass reduces each line to its
// maximum and its sum of exponentials, and a second writes the elementwise output, if there is one.
//
// A tile is the lines that one block works on at a time. A part is the range of those lines,
// `part_packs` packs long, that the block owns. Template parameters common to the kernels:
//
//   Group   a LineGroup: how many threads reduce a line, and how they load it
//   Op      the operation, a functor from functors.cuh or cross_entropy.cuh
//   Lines   the arrays and their loop nests, from lines.cuh
//   I       the type of offsets and counts, i32 or i64
#include "softmax/cross_entropy.cuh"
#include "softmax/fragment.cuh"

namespace cupyops::softmax {

// The block copies `count` elements. `to` and `from` must be equal modulo kPackBytes.
template <bool kToShared, class T>
DEVICE void block_copy(T* to, const T* from, int count) {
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

// The first address in an aligned `buffer` that equals `data` modulo kPackBytes.
template <class T>
DEVICE T* aligned_like(const T* data, char* buffer) {
  return reinterpret_cast<T*>(buffer + reinterpret_cast<u64>(data) % kPackBytes);
}

template <class I>
struct Parts {
  I count;  // for each tile
  FastDivmod<I> tiles;
};

// Calls visit(fragment, line, part) for each (tile, part) that this block owns. Consecutive blocks
// take consecutive tiles, which may have pages and sectors in common.
template <class Group, bool kBackwards, class Op, class Lines, class I, class Visit>
DEVICE void for_each_part(const Op& op, const Lines& lines, Parts<I> parts, I part_packs,
                          Visit visit) {
  const I tasks = parts.tiles.value * parts.count;
  for (I i = blockIdx.x; i < tasks; i += gridDim.x) {
    const I task = kBackwards ? tasks - 1 - i : i;
    const I line = parts.tiles.remainder(task) * Group::kTileLines + Group::first_line();
    const I part = parts.tiles.quotient(task);
    Fragment<Group, Storage::kGlobal, Op, Lines> fragment(op, lines, line, part, part_packs);
    visit(fragment, line, part);
  }
}

}  // namespace cupyops::softmax

namespace cupyops {

// Online softmax for small problems, where a specialised kernel would not repay its compile time.
// Group is a DynamicLineGroup and every access is strided, so no size or alignment is compiled
// in. A block owns a tile, a group one whole line, and a thread a fragment, which it reads twice.
// A warp holds several groups or a piece of one.
template <class Group, class Op, class Lines, class I = typename Lines::Index>
DEVICE void softmax_small(Op op, Lines lines, Group group) {
  const I tile_lines = group.tile_lines();
  for (I first = blockIdx.x * tile_lines; first < lines.count; first += gridDim.x * tile_lines) {
    softmax::Fragment<Group, softmax::Storage::kGlobal, Op, Lines> fragment(
        op, lines, first + group.first_line(), 0, lines.length, 0, group);
    fragment.reduce();
    group.merge(fragment.states, dynamic_shared<char>());
    fragment.write();
    fragment.write_reduced();
  }
}

// Online softmax of whole lines in one launch. A cluster (often a single block) owns a tile, a
// block one part of it, a group that part of one line, and a thread a fragment. A warp holds
// several groups or a piece of one. kStorage says where fragments are kept between the two passes.
template <class Group, softmax::Storage kStorage, class Op, class Lines,
          class I = typename Lines::Index>
DEVICE void softmax_whole(Op op, Lines lines, typename Lines::Index part_packs, int slots) {
  const I part = blockIdx.x % kCluster;
  const I tiles = softmax::PackLines<Group, Lines>::tiles(lines);
  for (I tile = blockIdx.x / kCluster; tile < tiles; tile += gridDim.x / kCluster) {
    Group::prepare_merge();
    const I line = tile * Group::kTileLines + Group::first_line();
    softmax::Fragment<Group, kStorage, Op, Lines> fragment(op, lines, line, part, part_packs,
                                                           slots);
    fragment.reduce();
    fragment.merge();
    fragment.write();
    if (part == 0) fragment.write_reduced();
  }
}

// ---- Short rows, or small slabs of columns, that are contiguous in memory ----

// Softmax staged through shared memory. A block owns `rows` consecutive lines and copies them in
// and out as one contiguous range, so global accesses are whole packs whatever the line's length.
// A group, at most a warp, owns one line at a time, and a thread keeps its fragment in registers.
// The output's buffer starts `out_offset` bytes into shared memory.
template <class Group, class Op, class Lines, class I = typename Lines::Index>
DEVICE void softmax_staged(Op op, Lines lines, int rows, int out_offset) {
  for (I first = I(blockIdx.x) * rows; first < lines.count; first += I(gridDim.x) * rows) {
    const Lines global = lines.from(first);
    Lines staged = global;
    staged.count = min<I>(rows, lines.count - first);
    staged.x.data = softmax::aligned_like(global.x.data, dynamic_shared<char>());
    if constexpr (Lines::kHasOut) {
      staged.out.data = softmax::aligned_like(global.out.data, dynamic_shared<char>() + out_offset);
    }
    const int elements = staged.count * lines.length;
    softmax::block_copy<true>(staged.x.data, global.x.data, elements);
    __syncthreads();
#pragma unroll 1
    for (int row = 0; row < staged.count; row += Group::kTileLines) {
      softmax::Fragment<Group, softmax::Storage::kRegisters, Op, Lines> fragment(
          op, staged, row + Group::first_line(), 0, lines.length);
      fragment.reduce();
      fragment.merge();
      fragment.write();
      fragment.write_reduced();
    }
    __syncthreads();
    if constexpr (Lines::kHasOut)
      softmax::block_copy<false>(global.out.data, staged.out.data, elements);
  }
}

// ---- Lines split over more blocks than a cluster has: three launches ----

// Split softmax, launch 1. A block owns one part of a tile, a group that part of one line, and a
// thread a fragment. The group's state goes to states[part][line].
template <class Group, class Op, class Lines, class I>
DEVICE void softmax_sum_parts(Op op, Lines lines, softmax::Parts<I> parts,
                              typename Lines::Index part_packs, typename Op::State* states) {
  softmax::for_each_part<Group, false>(
      op, lines, parts, part_packs, [&](auto& fragment, I line, I part) {
        fragment.reduce();
        fragment.merge();
        if (line >= lines.count || Group::lane() != 0) return;
#pragma unroll
        for (int i = 0; i < Group::kPackLines; ++i)
          states[part * lines.count + line + i] = fragment.states[i];
      });
}

// Launch 2. A group (a warp or a block) owns a line, and a thread every kLanes-th of its states.
// They are merged into states[0][line], and the line's reduced results are written.
template <class Group, class Op, class Lines, class I = typename Lines::Index>
DEVICE void softmax_merge_parts(Op op, Lines lines, typename Lines::Index parts,
                                typename Op::State* states) {
  using State = typename Op::State;
  const I tiles = ceil_div<I>(lines.count, Group::kTileLines);
  for (I tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const I line = tile * Group::kTileLines + Group::first_line();
    const I end = line < lines.count ? parts : 0;
    State total[1] = {State::identity()};
#pragma unroll 4
    for (I part = Group::lane(); part < end; part += Group::kLanes) {
      total[0] = State::combine(total[0], states[part * lines.count + line]);
    }
    Group::merge(total, dynamic_shared<char>());
    if (line < lines.count && Group::lane() == 0) {
      states[line] = total[0];
      op.write_reduced(total[0], lines.from(line));
    }
  }
}

// Launch 3 writes the output, with ownership as in launch 1. It takes the parts in reverse order,
// since those that were read last may still be in L2.
template <class Group, class Op, class Lines, class I>
DEVICE void softmax_write_parts(Op op, Lines lines, softmax::Parts<I> parts,
                                typename Lines::Index part_packs,
                                const typename Op::State* states) {
  softmax::for_each_part<Group, true>(op, lines, parts, part_packs, [&](auto& fragment, I line, I) {
    if (line >= lines.count) return;
#pragma unroll
    for (int i = 0; i < Group::kPackLines; ++i) fragment.states[i] = states[line + i];
    fragment.write();
  });
}

}  // namespace cupyops
