// Reduces each line of an expression, in a fixed order and with no atomics. A reducer has:
//
//   Accumulator          its state
//   identity()           the state of no elements
//   add(state, batch)    with a `LineBatch` of elements added; `fold` is the usual way
//   combine(a, b)        the state of two disjoint sets of elements, which may come in either order
//   finalize(state, n)   the result for a line of n elements
#pragma once

#include "primitives/expression.cuh"
#include "primitives/lines.cuh"

namespace cupyops {

// The elements of one line that a thread has loaded together: up to kItems packs, and at least one.
template <class T, int kItems_, int kPack_, class I>
struct LineBatch {
  using Element = T;
  static constexpr int kItems = kItems_, kPack = kPack_;
  Pack<T, kPack> packs[kItems];
  I positions[kItems];  // in the line, of each pack's first element
  I position_step;      // within a pack
  bool has[kItems];     // true for the first few packs; the others hold anything

  DEVICE I position(int item, int i) const { return positions[item] + i * position_step; }
};

template <int kCount, int kFirst = 0, class Get, class Combine>
DEVICE auto reduce_pairwise(Get get, Combine combine) {
  if constexpr (kCount == 1) {
    return get(kFirst);
  } else {
    return combine(reduce_pairwise<kCount / 2, kFirst>(get, combine),
                   reduce_pairwise<kCount - kCount / 2, kFirst + kCount / 2>(get, combine));
  }
}

// The pairwise combination of what `of_pack` gives for each of a batch's packs.
template <class Batch, class A, class OfPack, class Combine>
DEVICE A fold_packs(const Batch& batch, A identity, OfPack of_pack, Combine combine) {
  const auto of_item = [&](int item) {
    const A total = of_pack(batch.packs[item]);
    return item == 0 || batch.has[item] ? total : identity;
  };
  return reduce_pairwise<Batch::kItems>(of_item, combine);
}

// The pairwise combination of a batch's lifted elements.
template <class Batch, class A, class Lift, class Combine>
DEVICE A fold(const Batch& batch, A identity, Lift lift, Combine combine) {
  const auto of_pack = [&](const auto& pack) {
    return reduce_pairwise<Batch::kPack>([&](int i) -> A { return lift(pack[i]); }, combine);
  };
  return fold_packs(batch, identity, of_pack, combine);
}

template <class R, class A, class T, class I>
DEVICE A add_one(const R& reducer, const A& state, T value, I position) {
  return reducer.add(state, LineBatch<T, 1, 1, I>{{{{value}}}, {position}, 0, {true}});
}

// A state in scratch or shared memory, where the planner allows it kBytes: 4, 8 or a multiple
// of 16.
template <class A, int kBytes>
struct alignas(kBytes < kPackBytes ? kBytes : kPackBytes) PaddedState {
  static_assert(sizeof(A) <= kBytes, "the planner's state size is too small");
  A state;
};

template <class R, int kBytes>
using StoredState = PaddedState<typename R::Accumulator, kBytes>;

// The reducer of the second launch, whose elements are the states of a line's parts.
template <class R>
struct OfParts : R {
  using Accumulator = typename R::Accumulator;

  template <class Batch>
  DEVICE Accumulator add(const Accumulator& state, const Batch& batch) const {
    const auto both = [&](const Accumulator& a, const Accumulator& b) { return R::combine(a, b); };
    return both(state, fold(batch, R::identity(), [](auto each) { return each.state; }, both));
  }
};

// Where each line's result goes, after the arithmetic of `finish`, in which it is `Given`. Both
// have strides over the outer nest.
template <class Result, class Finish>
struct LineResults {
  Result result;
  Finish finish;
  i64 length;  // of a whole line

  // Of N lines that are neighbours in the last outer loop, from `line` on.
  template <class R, class A, int N, class I, int kOuter>
  DEVICE void write(const R& reducer, const A (&states)[N], const Point<I, kOuter>& line) const {
    constexpr bool kIsPacked = Result::kAccess == Access::kAligned;
    Pack<typename Result::Element, N> values;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      Point<I, kOuter> at = line;
      at.at[kOuter - 1] += i;
      values[i] = finish.template at<0>(at, reducer.finalize(states[i], length));
      if constexpr (!kIsPacked) result.template write<0>(at, splat<1>(values[i]));
    }
    if constexpr (kIsPacked) result.template write<kOuter - 1>(line, values);
  }
};

// The states of the lines that one load reads.
template <class A, int N>
struct LineStates {
  A of[N];
};

// A block owns one part of a tile, and a group of its threads that part of kRepeat lines, or for
// kColumns of kRepeat packs of lines. A thread owns every group.size()-th unit, and loads kItems
// units of each of its lines at a time. If there are `parts`, the states go to parts[line][part],
// for a second launch of `OfParts`. For kWrappedColumns, the first `longer` lines have one more
// element than the others.
template <Packing kPacking, int kPack, int kItems, int kRepeat, int kStateBytes, class R,
          class Source, class Lines, class I, class Results>
DEVICE void reduce_lines(R reducer, Source source, Lines lines, LineTiling<I> tiling,
                         NonDeduced<StoredState<R, kStateBytes>>* parts, Results results,
                         NonDeduced<I> longer) {
  using A = typename R::Accumulator;
  using T = typename Source::Element;
  constexpr bool kColumns = kPacking == Packing::kColumns || kPacking == Packing::kWrappedColumns,
                 kPeeled = kPacking == Packing::kPeeledRows;
  constexpr int kLines = kColumns ? kPack : 1, kAlong = kColumns ? 1 : kPack;
  using States = LineStates<A, kLines>;
  constexpr int kAxis = kColumns ? Lines::kOuter - 1 : Lines::kRank - 1;
  static_assert(!kPeeled || (kRepeat == 1 && Lines::kInner == 1));
  const DynamicGroup group = tiling.group;
  const I step = group.size(), position_step = lines.positions.step[Lines::kRank - 1];

  for (i64 task = blockIdx.x; task < i64(tiling.tiles.value) * tiling.parts; task += gridDim.x) {
    // From the last tile back, as the end of an input that was just written is still in the L2.
    const I part = tiling.tiles.quotient(task), tile = (part + 1) * tiling.tiles.value - 1 - task;
    const auto line_of = [&](int r) {
      return ((tile * kRepeat + r) * group.in_block() + group.number()) * kLines;
    };
    Source of_line[kRepeat];
    States states[kRepeat];
#pragma unroll
    for (int r = 0; r < kRepeat; ++r) {
      of_line[r] = source.from(lines.start(min(line_of(r), lines.count - kLines)));
#pragma unroll
      for (int i = 0; i < kLines; ++i) states[r].of[i] = reducer.identity();
    }

    I head = 0;  // elements before the first pack
    if constexpr (kPeeled)
      head = min<I>(of_line[0].leaves.template to_boundary<kPack>(), lines.length);
    const I units = line_of(0) < lines.count ? I(Bits<sizeof(I)>(lines.length - head) / kAlong) : 0;
    const I begin = part * tiling.part_units, end = min(begin + tiling.part_units, units);
#pragma unroll 1
    for (I first = begin + group.rank(); first < end; first += kItems * step) {
      LineBatch<T, kItems, kAlong, I> batch;
      decltype(source.template load<kPack, kAxis>(lines.along(0))) loaded[kRepeat][kItems] = {};
      batch.position_step = position_step;
#pragma unroll
      for (int item = 0; item < kItems; ++item) {
        const auto point = lines.along(head + (first + item * step) * kAlong);
        batch.positions[item] = lines.positions.offset(point);
        batch.has[item] = item == 0 || item * step < end - first;
#pragma unroll
        for (int r = 0; r < kRepeat; ++r) {
          if (batch.has[item]) loaded[r][item] = of_line[r].template load<kPack, kAxis>(point);
        }
      }
      decltype(source.template gather<kPack>(loaded[0][0])) whole[kRepeat][kItems];
#pragma unroll
      for (int item = 0; item < kItems; ++item) {
#pragma unroll
        for (int r = 0; r < kRepeat; ++r)
          whole[r][item] = of_line[r].template gather<kPack>(loaded[r][item], batch.has[item]);
      }
#pragma unroll
      for (int r = 0; r < kRepeat; ++r) {
        Pack<T, kPack> values[kItems];
#pragma unroll
        for (int item = 0; item < kItems; ++item) {
          values[item] = of_line[r].template evaluate<kPack>(whole[r][item]);
        }
#pragma unroll
        for (int i = 0; i < kLines; ++i) {
#pragma unroll
          for (int item = 0; item < kItems; ++item) {
            if constexpr (kColumns) batch.packs[item][0] = values[item][i];
            else batch.packs[item] = values[item];
          }
          states[r].of[i] = reducer.add(states[r].of[i], batch);
        }
      }
    }
    if constexpr (kPeeled) {  // the elements before and after the packs go to the first part
      const I edges = part == 0 && line_of(0) < lines.count ? lines.length - units * kPack : 0;
#pragma unroll 1
      for (I edge = group.rank(); edge < edges; edge += step) {
        const I element = edge < head ? edge : edge + units * kPack;
        const T value = of_line[0].template at<kAxis>(lines.along(element));
        states[0].of[0] = add_one(reducer, states[0].of[0], value, element * position_step);
      }
    }
    if constexpr (kPacking == Packing::kWrappedColumns) {  // and so does a last, partial row
#pragma unroll
      for (int i = 0; i < kLines; ++i) {
        if (part != 0 || group.rank() != 0 || line_of(0) + i >= longer) break;
        const T value =
            source.from(lines.start(line_of(0) + i)).template at<kAxis>(lines.along(lines.length));
        states[0].of[i] = add_one(reducer, states[0].of[i], value, I(0));
      }
    }

    const auto both = [&](States a, const States& b) {
#pragma unroll
      for (int i = 0; i < kLines; ++i) a.of[i] = reducer.combine(a.of[i], b.of[i]);
      return a;
    };
#pragma unroll
    for (int r = 0; r < kRepeat; ++r) {
      const States totals = group.reduce(states[r], both, dynamic_shared<States>());
      const I line = line_of(r);
      if (group.rank() != 0 || line >= lines.count) continue;
      if (parts) {
#pragma unroll
        for (int i = 0; i < kLines; ++i)
          parts[(line + i) * tiling.parts + part].state = totals.of[i];
      } else if constexpr (kPacking != Packing::kWrappedColumns) {
        results.write(reducer, totals.of, lines.outer.unravel(line));
      }
    }
  }
}

}  // namespace cupyops
