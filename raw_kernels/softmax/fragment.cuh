// The elements of a line that one thread owns, and the two passes over them: reduce, then write.
#pragma once

#include "softmax/line_group.cuh"
#include "softmax/pack_lines.cuh"

namespace cupyops::softmax {

// Where a fragment is kept between the two passes.
enum class Storage {
  kRegisters,  // the fragment must be a single chunk
  kShared,
  kGlobal,  // the second pass reads the input again
};

// Lane i of a group owns packs i, i + kLanes, ... of its block's part of the line: a striped
// arrangement. It processes them a chunk of kItems packs at a time, with all of a chunk's loads
// issued before their first use.
template <class Group, Storage kStorage, class Op, class Lines>
class Fragment {
  using I = typename Lines::Index;
  using X = typename Lines::XElement;
  using Y = typename Lines::YElement;
  using V = typename Op::Value;
  using State = typename Op::State;
  using Sum = decltype(State::sum);
  static constexpr int kPack = Group::kPack, kItems = Group::kItems, kPackLines = Group::kPackLines;
  static constexpr bool kCopiesAsync =
      kStorage == Storage::kShared && Lines::template kCopiesAsync<kPack>;
  static_assert(kCopiesAsync || !Group::kShifted, "other reads could leave the array");

  // Among kLongChunk terms the maximum seldom dominates. In a sum of at least kDominatedSum, 32
  // roundings in float leave what the other terms add to it within 1e-5.
  static constexpr int kLongChunk = 16;
  static constexpr float kDominatedSum = 1.25f;

  // Up to kCount packs of N elements. Positions from `end` on are out of range. The base class
  // supplies `stride`, and is empty unless that is a run-time value.
  template <int kCount, int N>
  struct Chunk : Group {
    I first, end;
    Pack<X, N> x[kCount];
    Pack<Y, N> y[kCount];

    DEVICE I at(int item) const { return first + item * this->stride; }
    DEVICE bool has(int item) const { return item * this->stride < end - first; }
  };
  using Body = Chunk<kItems, kPack>;

 public:
  State states[kPackLines];

  // The block owns part number `part` of `line`, which is `part_packs` packs long. If the fragment
  // is in shared memory, each thread has `slots` packs of each input at the start of it.
  DEVICE Fragment(const Op& op, const Lines& lines, I line, I part, I part_packs, int slots = 0,
                  const Group& group = {})
      : op_(op), lines_(lines, line), slots_(slots), ops_(op, lines_) {
    static_cast<Group&>(body_) = group;
    const I length = lines_.in_range ? lines.length : 0;
    I head = 0;
    if constexpr (Group::kPeeled) {
      // A peeled line is a head, a body of aligned packs and a tail. Each lane takes at most one
      // element of the head or tail; within that limit, the body is aligned to a cache line.
      constexpr int kBodyAlignment = min(8 * kPack, Group::kLanes / 2);
      if constexpr (Lines::kHasOut)
        head = elements_to_boundary<kBodyAlignment>(lines_.first.out.data);
      else head = elements_to_boundary<kBodyAlignment>(lines_.first.x.data);
      head = min(head, length);
    }
    const I packs = Bits<sizeof(I)>(length - head) / Group::kPackLength;
    body_.first = head + (part * part_packs + group.lane()) * Group::kPackLength;
    body_.end = head + min(packs, (part + 1) * part_packs) * Group::kPackLength;
    if constexpr (Group::kPeeled) {  // the head and the tail belong to part 0
      edge_.first = Group::lane() + (Group::lane() < head ? 0 : packs * kPack);
      edge_.end = part == 0 ? length : 0;
      read(edge_);
    }
  }

  // The first pass: reduces this thread's elements into `states`.
  DEVICE void reduce() {
#pragma unroll
    for (State& state : states) state = State::identity();
    if constexpr (kStorage == Storage::kRegisters) {
      read(body_);
      accumulate<true>(body_);
    } else {
      if constexpr (kCopiesAsync) copy_to_shared_async();
      for_each_chunk([&](Body& chunk, int slot) {
        if constexpr (kCopiesAsync) load_shared(chunk, slot);
        else read(chunk);
        if constexpr (kStorage == Storage::kShared && !kCopiesAsync) store_shared(chunk, slot);
        accumulate<false>(chunk);
      });
    }
    if constexpr (Group::kPeeled) accumulate<false>(edge_);
  }

  // Merges `states` over the group, in the shared memory after the slots. A cluster collective.
  DEVICE void merge() {
    void* const memory = y_slots() + (Lines::kHasY ? slots_ * kBlock : 0);
    Group::merge(states, memory, lines_.shift);
  }

  // Requires `states` merged over whole lines. Only one of a line's blocks may call it.
  DEVICE void write_reduced() const {
    if (!lines_.in_range || body_.lane() != 0) return;
#pragma unroll
    for (int i = 0; i < kPackLines; ++i) {
      if (lines_.owns(i)) op_.write_reduced(states[i], lines_.first.neighbour(i));
    }
  }

  // The second pass. Requires `states` merged over whole lines.
  DEVICE void write() const {
    if constexpr (Lines::kHasOut) {
      if (!lines_.in_range) return;
      decltype(op_.finalize(states[0], I())) stats[kPackLines] = {};
#pragma unroll
      for (int i = 0; i < kPackLines; ++i) {
        if (lines_.owns(i))
          stats[i] = op_.finalize(states[i], lines_.first.neighbour(i).index.value);
      }
      if constexpr (Group::kPeeled) write(edge_, stats);
      if constexpr (kStorage == Storage::kRegisters) {
        write(body_, stats);
      } else {
        for_each_chunk([&](Body& chunk, int slot) {
          if constexpr (kStorage == Storage::kShared) load_shared(chunk, slot);
          else read(chunk);
          write(chunk, stats);
        });
      }
    }
  }

 private:
  const Op& op_;
  const PackLines<Group, Lines> lines_;
  const int slots_;
  const LineOps<Op, kPackLines> ops_;
  Body body_ = {};
  Chunk<1, 1> edge_;  // this thread's element of the head or tail

  // The operation for element i of a pack.
  DEVICE decltype(auto) op_of(int i) const { return ops_.of(op_, i % kPackLines); }

  template <class Visit>
  DEVICE void for_each_chunk(Visit visit) const {
    int slot = threadIdx.x;
#pragma unroll 1
    for (I first = body_.first; first < body_.end; first += kItems * body_.stride) {
      Body chunk;
      static_cast<Group&>(chunk) = body_;
      chunk.first = first;
      chunk.end = body_.end;
      visit(chunk, slot);
      slot += kItems * kBlock;
    }
  }

  template <int kCount, int N, class Visit>
  static DEVICE void for_each_item(const Chunk<kCount, N>& chunk, Visit visit) {
#pragma unroll
    for (int item = 0; item < kCount; ++item) {
      if (chunk.has(item)) visit(item);
    }
  }

  template <int kCount, int N>
  DEVICE void read(Chunk<kCount, N>& chunk) const {
    for_each_item(chunk, [&](int item) {
      const auto at = lines_.first.inner.unravel(chunk.at(item));
      chunk.x[item] = lines_.first.x.template read<N>(at);
      chunk.y[item] = lines_.first.y.template read<N>(at);
    });
  }

  // One step of online softmax. Summing the chunk on its own first limits the rounding error.
  template <bool kFirst, int kCount, int N>
  DEVICE void accumulate(const Chunk<kCount, N>& chunk) {
    Pack<V, kPackLines> maxima = splat<kPackLines>(minus_infinity<V>());
    for_each_item(chunk, [&](int item) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const V logit = op_of(i).logit(convert<V>(chunk.x[item][i]), chunk.y[item][i]);
        maxima[i % kPackLines] = max_ignoring_nan(maxima[i % kPackLines], logit);
      }
    });
#pragma unroll
    for (int i = 0; i < kPackLines; ++i)
      kFirst ? states[i].start(maxima[i]) : states[i].update_max(maxima[i]);
    Sum sums[kPackLines] = {};
    using Term = decltype(op_of(0).term(states[0], V(), Y()));
    constexpr bool kSplitsTerms = kSame<Sum, SplitSum<Term>> && !kIsComplex<V>;
    if constexpr (kSplitsTerms && kCount * N >= kLongChunk * kPackLines) {
      if (!sum_unless_dominated(chunk, maxima, sums)) sum_terms(chunk, sums);
    } else {
      sum_terms(chunk, sums);
    }
#pragma unroll
    for (int i = 0; i < kPackLines; ++i) states[i].sum = kFirst ? sums[i] : states[i].sum + sums[i];
  }

  template <int kCount, int N, class Total>
  DEVICE void sum_terms(const Chunk<kCount, N>& chunk, Total (&sums)[kPackLines]) const {
#pragma unroll
    for (Total& sum : sums) sum = {};
    for_each_item(chunk, [&](int item) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const V x = convert<V>(chunk.x[item][i]);
        sums[i % kPackLines] =
            sums[i % kPackLines] + op_of(i).term(states[i % kPackLines], x, chunk.y[item][i]);
      }
    });
  }

  // Fills a SplitSum from a plain sum, which costs less for each term. Returns false if the chunk
  // holds the maximum and little else, so that rounding has lost digits of the rest.
  template <int kCount, int N>
  DEVICE bool sum_unless_dominated(const Chunk<kCount, N>& chunk, Pack<V, kPackLines> maxima,
                                   Sum (&sums)[kPackLines]) const {
    V plain[kPackLines];
    sum_terms(chunk, plain);
    bool is_dominated = false;
#pragma unroll
    for (int i = 0; i < kPackLines; ++i) {
      const bool holds_max = maxima[i] == states[i].max;
      sums[i] = holds_max ? Sum{plain[i], 0} : Sum{0, plain[i]};
      is_dominated |= holds_max && plain[i] < V(kDominatedSum);
    }
    return !is_dominated;
  }

  template <int kCount, int N, class LineStats>
  DEVICE void write(const Chunk<kCount, N>& chunk, const LineStats* stats) const {
    for_each_item(chunk, [&](int item) {
      Pack<V, N> results;
#pragma unroll
      for (int i = 0; i < N; ++i) {
        results[i] = op_of(i).result(stats[i % kPackLines], convert<V>(chunk.x[item][i]),
                                     chunk.y[item][i], chunk.at(item) + i / kPackLines);
      }
      lines_.write(chunk.at(item), convert_pack<typename Lines::OutElement>(results));
    });
  }

  // ---- Shared memory. A thread reads only its own slots, so no barrier is needed. ----

  DEVICE Pack<X, kPack>* x_slots() const { return dynamic_shared<Pack<X, kPack>>(); }
  DEVICE Pack<Y, kPack>* y_slots() const {
    return reinterpret_cast<Pack<Y, kPack>*>(x_slots() + slots_ * kBlock);
  }

  // Issues the copies of the whole fragment before waiting for any.
  DEVICE void copy_to_shared_async() const {
    for_each_copy([&](auto* to, const auto* from, I at) {
      if (lines_.may_read_pack(at)) copy_async(to, from);
    });
    if (lines_.overhangs) {
      for_each_copy([&](auto* to, const auto* from, I at) {
        if (lines_.may_read_pack(at)) return;
#pragma unroll 1
        for (int i = 0; i < kPack; ++i) {
          if (lines_.owns(i)) (*to)[i] = from[i];
        }
      });
    }
    wait_for_copies();
  }

  // Calls copy(slot, address, position) for each pack of each input.
  template <class Copy>
  DEVICE void for_each_copy(Copy copy) const {
    for_each_chunk([&](const Body& chunk, int slot) {
      for_each_item(chunk, [&](int item) {
        const auto at = lines_.first.inner.unravel(chunk.at(item));
        const int to = slot + item * kBlock;
        copy(x_slots() + to, lines_.first.x.address(at), chunk.at(item));
        if constexpr (Lines::kHasY)
          copy(y_slots() + to, lines_.first.y.address(at), chunk.at(item));
      });
    });
  }

  DEVICE void store_shared(const Body& chunk, int slot) const {
    for_each_item(chunk, [&](int item) {
      store(x_slots()[slot + item * kBlock].item, chunk.x[item]);
      if constexpr (Lines::kHasY) store(y_slots()[slot + item * kBlock].item, chunk.y[item]);
    });
  }

  DEVICE void load_shared(Body& chunk, int slot) const {
    for_each_item(chunk, [&](int item) {
      chunk.x[item] = load<kPack>(x_slots()[slot + item * kBlock].item);
      if constexpr (Lines::kHasY) chunk.y[item] = load<kPack>(y_slots()[slot + item * kBlock].item);
    });
  }
};

}  // namespace cupyops::softmax
