// Scans each line of an expression, reading it once and combining in a fixed order.
//
// A *chunk* is what a block loads of its tile of lines at a time. If there are enough tiles, a
// block goes through the chunks of one and carries their totals along. Otherwise each chunk is a
// part with a block of its own, and the parts find their carries by a look-back.
#pragma once

#include "primitives/expression.cuh"
#include "primitives/group_scan.cuh"
#include "primitives/lines.cuh"

namespace cupyops {

// A decoupled look-back (Merrill and Garland) along a fixed tree, so that results repeat.
//
// The entries form a Fenwick tree whose radix is the size of a group. A part's entry is the total
// of the largest aligned run of radix^k parts that ends with it: for most parts, their own total.
// So a carry takes one entry for each thread and digit of the part's number, and no part waits for
// a chain of others longer than the tree is deep.
//
// Tasks are handed out by a counter, so a part waits only for blocks that have started. That needs
// no order of dispatch, only that a block which has started goes on running, as on NVIDIA and AMD.
template <class A>
struct LookBack {
  static constexpr int kWords = sizeof(A) / sizeof(u32);
  static constexpr u64 kPosted = u64(1) << 32;
  // It starts as zeros: the counter, and then an entry for each part and line. A word of an entry
  // holds 32 bits of the total beside its own flag, so no fence is needed.
  u64* board;

  // The whole block must call.
  DEVICE i64 next_task() const {
    auto& task = static_shared<i64>();
    __syncthreads();  // the task before may still be being read
    if (threadIdx.x == 0) task = i64(atomicAdd(board, u64(1)));
    __syncthreads();
    return task;
  }

  template <int N>
  DEVICE void post(i64 entry, const Pack<A, N>& totals) const {
    const auto words = bit_cast<Pack<u32, N * kWords>>(totals);
#pragma unroll
    for (int i = 0; i < N * kWords; ++i) words_of(entry)[i] = kPosted | words[i];
  }

  // Waits for N entries.
  template <int N>
  DEVICE Pack<A, N> read(i64 entry) const {
    Pack<u32, N * kWords> words;
    for (u64 flags = 0; !(flags & kPosted);) {
      flags = kPosted;
#pragma unroll
      for (int i = 0; i < N * kWords; ++i) {
        const u64 word = words_of(entry)[i];
        flags &= word, words[i] = u32(word);
      }
    }
    return bit_cast<Pack<A, N>>(words);
  }

 private:
  DEVICE volatile u64* words_of(i64 entry) const { return board + 1 + entry * kWords; }
};

// A group of threads owns a line, or with kColumns a pack of lines, and a thread kItems units of
// each chunk. R is a `Reduction` of operators.cuh.
//
//   kStriped  the group's lanes in a warp take turns, so that their accesses are neighbours.
//             Otherwise a thread's units are consecutive, which needs fewer shuffles
//   kPeeled   packs start at the result's first aligned element. The threads with a line's first
//             and last packs also scan the elements before and after them
//   ahead     in a split line, the units between a chunk and the one that its block prefetches
template <class R, bool kColumns, int kPack, int kItems, bool kStriped, bool kPeeled, class Result,
          class Source, class Lines, class I>
DEVICE void scan_lines(Result result, Source source, Lines lines, LineTiling<I> tiling,
                       LookBack<typename R::Accumulator> look_back, NonDeduced<I> ahead) {
  using A = typename R::Accumulator;
  constexpr int kLines = kColumns ? kPack : 1, kAlong = kColumns ? 1 : kPack;
  constexpr int kAxis = kColumns ? Lines::kOuter - 1 : Lines::kRank - 1;
  using Totals = Pack<A, kLines>;
  const Totals none = splat<kLines>(R::identity());
  const auto both = [](const Totals& a, const Totals& b) { return combine_packs<R>(a, b); };
  Totals* const exchange = dynamic_shared<Totals>();
  const DynamicGroup group = tiling.group, lanes = group.within_warp(),
                     warps = group.across_warps();
  const int step = kStriped ? lanes.size() : 1;  // between a thread's units
  const int own = kStriped ? warps.rank() * step * kItems + lanes.rank() : group.rank() * kItems;
  const bool is_split = tiling.parts > 1;

  for (i64 turn = blockIdx.x; turn < i64(tiling.tiles.value) * tiling.parts; turn += gridDim.x) {
    const I task = I(is_split ? look_back.next_task() : turn);
    const I part = tiling.tiles.quotient(task), tile = task - part * tiling.tiles.value;
    const I line = (tile * group.in_block() + group.number()) * kLines;
    const bool has_line = line < lines.count;
    const auto start = lines.start(has_line ? line : 0);
    const Source from = source.from(start);
    const Result to = result.from(start);
    const I head = kPeeled ? elements_to_boundary<kPack>(to.data) : 0;
    const auto scan_edge = [&](A sum, I element, I stop) {
#pragma unroll 1
      for (; element < stop; ++element) {
        const auto at = lines.along(element);
        sum = R::combine(sum, R::lift(from.template at<kAxis>(at), element == 0));
        to.template write<kAxis>(at, convert_pack<typename Result::Element>(splat<1>(sum)));
      }
      return sum;
    };
    const I begin = part * tiling.part_units;
    const I units = Bits<sizeof(I)>(lines.length - head) / kAlong,
            end = min(begin + tiling.part_units, units);
    Totals carry = none;
#pragma unroll 1
    for (I chunk = begin; chunk < end; chunk += group.size() * kItems) {
      const I first = chunk + own, left = has_line ? end - first : 0;
      const auto point = [&](int item) {
        return lines.along(head + (first + item * step) * kAlong);
      };
      decltype(source.template load<kPack, kAxis>(start)) loaded[kItems] = {};
#pragma unroll
      for (int item = 0; item < kItems; ++item) {
        if (item * step < left) loaded[item] = from.template load<kPack, kAxis>(point(item));
      }

      // Later blocks then find their chunks in the L2, so they all post their totals promptly.
      if (is_split && has_line) {
#pragma unroll
        for (int item = 0; item < kItems; ++item) {
          if (item * step >= units - first - ahead) break;
          from.leaves.first.prefetch(lines.along((first + ahead + item * step) * kAlong));
        }
      }

      // Units past the end come after all others, so their values reach no result.
      Pack<A, kPack> sums[kItems];
      Totals running = none;
#pragma unroll
      for (int item = 0; item < kItems; ++item) {
        const auto values = from.template evaluate<kPack>(loaded[item]);
        Totals total;
#pragma unroll
        for (int i = 0; i < kPack; ++i) {
          const bool starts_line = item == 0 && first == 0 && (kColumns || i == 0);
          A& sum = sums[item][i] = R::lift(values[i], starts_line && !head);
          if (kPeeled && starts_line && has_line)
            sum = R::combine(scan_edge(R::identity(), 0, head), sum);
          if (!kColumns && i > 0) sum = R::combine(sums[item][i - 1], sum);
          total[i % kLines] = sum;
        }
        Prefix<Totals> among_lanes = {none, total};
        if constexpr (kStriped) among_lanes = warp_scan(total, none, both, lanes);
        const Totals before = kStriped ? both(running, among_lanes.before) : running;
#pragma unroll
        for (int i = 0; i < kPack; ++i)
          sums[item][i] = R::combine(before[i % kLines], sums[item][i]);
        running = both(running, among_lanes.total);
      }
      Prefix<Totals> in_warp = {none, running};
      if constexpr (!kStriped) in_warp = warp_scan(running, none, both, lanes);
      const Prefix<Totals> in_group = shared_scan(in_warp.total, none, both, warps, exchange);

      if (is_split) {
        const auto entry = [&](i64 of_part) { return of_part * lines.count + line; };
        const auto of_group = [&](const Totals& own) {
          return shared_scan(warp_scan(own, none, both, lanes).total, none, both, warps, exchange)
              .total;
        };
        const int last_digit = group.size() - 1;
        const bool posts = has_line && group.rank() == 0;
        bool has_posted = (part & last_digit) != last_digit;
        if (posts && has_posted) look_back.post(entry(part), in_group.total);
#pragma unroll 1
        for (int shift = 0; i64(part) >> shift; shift += group.bits) {
          const i64 run = i64(part) >> shift, earlier = (run & ~last_digit) + group.rank();
          if (has_line && earlier < run) {
            carry =
                both(look_back.template read<kLines>(entry(((earlier + 1) << shift) - 1)), carry);
          }
          if (has_posted || (run >> group.bits & last_digit) == last_digit) continue;
          const Totals total = both(of_group(carry), in_group.total);
          if (posts) look_back.post(entry(part), total);
          has_posted = true;
        }
        carry = of_group(carry);
      }

      const Totals before = both(carry, both(in_group.before, in_warp.before));
      A last = R::identity();
#pragma unroll
      for (int item = 0; item < kItems; ++item) {
#pragma unroll
        for (int i = 0; i < kPack; ++i)
          sums[item][i] = R::combine(before[i % kLines], sums[item][i]);
        const auto rounded = convert_pack<typename Result::Element>(sums[item]);
        if (item * step >= left) continue;
        to.template write<kAxis>(point(item), rounded);
        last = sums[item][kPack - 1];
      }
      const I after = units - 1 - first;  // the line's last pack, from this thread's first
      if (kPeeled && left > 0 && after < kItems * step && (after & (step - 1)) == 0)
        scan_edge(last, head + units * kPack, lines.length);
      carry = both(carry, in_group.total);
    }
  }
}

}  // namespace cupyops
