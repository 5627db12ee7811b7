// One thread's share of a line, and the two passes over it: summing, then writing results.
#pragma once

#include "softmax/lines.cuh"
#include "softmax/thread_group.cuh"

namespace cupyops {

// Where a share waits between the passes. In registers it must be a single chunk; held nowhere, it
// is read again.
enum Hold { kInRegisters, kInShared, kNowhere };

template <class Team, Hold kHold, class Op, class Lines>
class Share {
  using I = typename Lines::Index;
  using X = typename Lines::XElement;
  using Y = typename Lines::YElement;
  using V = typename Op::Value;
  using State = typename Op::State;
  static constexpr int kPack = Team::kPack, kItems = Team::kItems, kWide = Team::kWide;
  static constexpr int kStride = Team::kLanes * Team::kLong;  // between a thread's packs
  // The body of a peeled line starts on a cache line, if there are lanes enough for such a head.
  static constexpr int kBoundary = min(8 * kPack, Team::kLanes / 2);
  static constexpr bool kPrefetches = kHold == kInShared && Lines::template kCopiesAsync<kPack>;

  // Up to kCount packs of N elements, kStride apart. Those from `end` on do not exist.
  template <int kCount, int N>
  struct Chunk {
    I first, end;
    Pack<X, N> x[kCount];
    Pack<Y, N> y[kCount];

    DEVICE I at(int item) const { return first + item * kStride; }
    DEVICE bool has(int item) const { return item * kStride < end - first; }
  };
  using Body = Chunk<kItems, kPack>;

 public:
  State states[kWide];

  // This thread's packs among the `span` that make up one `part` of `line`. A share that is held
  // in shared memory takes `slots` packs of each input from the start of it.
  DEVICE Share(const Op& op, const Lines& lines, I line, I part, I span, int slots = 0)
      : op_(op), line_(lines.from(line)), exists_(line < lines.count), slots_(slots) {
    const I length = exists_ ? lines.length : 0;
    I head = 0;
    if constexpr (Team::kPeeled) {
      if constexpr (Lines::kHasOut) head = elements_to_boundary<kBoundary>(line_.out.data);
      else head = elements_to_boundary<kBoundary>(line_.x.data);
      head = min(head, length);
    }
    const I packs = Bits<sizeof(I)>(length - head) / Team::kLong;
    body_.first = head + (part * span + Team::lane()) * Team::kLong;
    body_.end = head + min(packs, (part + 1) * span) * Team::kLong;
    if constexpr (Team::kPeeled) {  // the first part's lanes take an element each of head and tail
      edge_.first = Team::lane() + (Team::lane() < head ? 0 : packs * kPack);
      edge_.end = part == 0 ? length : 0;
      read(edge_);
    }
  }

  // The first free byte of shared memory.
  DEVICE void* spare_memory() const { return y_slots() + (Lines::kHasY ? slots_ * kBlock : 0); }

  DEVICE void sum() {
#pragma unroll
    for (State& state : states) state = State::empty();
    if constexpr (kHold == kInRegisters) {
      read(body_);
      add<true>(body_);
    } else {
      if constexpr (kPrefetches) prefetch();
      for_each_chunk([&](Body& chunk, int slot) {
        if constexpr (kPrefetches) recall(chunk, slot);
        else read(chunk);
        if constexpr (kHold == kInShared && !kPrefetches) keep(chunk, slot);
        add<false>(chunk);
      });
    }
    if constexpr (Team::kPeeled) add<false>(edge_);
  }

  // Once `states` are those of whole lines. One block of those that share a line makes this call.
  DEVICE void report() const {
    if (!exists_ || Team::lane() != 0) return;
#pragma unroll
    for (int i = 0; i < kWide; ++i) op_.report(states[i], line_.neighbour(i));
  }

  // Likewise, but every block does.
  DEVICE void write() const {
    if constexpr (Lines::kHasOut) {
      if (!exists_) return;
      decltype(op_.summary(states[0], I())) summaries[kWide];
#pragma unroll
      for (int i = 0; i < kWide; ++i) {
        summaries[i] = op_.summary(states[i], line_.neighbour(i).number.first);
      }
      if constexpr (Team::kPeeled) write(edge_, summaries);
      if constexpr (kHold == kInRegisters) {
        write(body_, summaries);
      } else {
        for_each_chunk([&](Body& chunk, int slot) {
          if constexpr (kHold == kInShared) recall(chunk, slot);
          else read(chunk);
          write(chunk, summaries);
        });
      }
    }
  }

 private:
  const Op& op_;
  const Lines line_;
  const bool exists_;
  const int slots_;
  Body body_;
  Chunk<1, 1> edge_;

  template <class Visit>
  DEVICE void for_each_chunk(Visit visit) const {
    int slot = threadIdx.x;
#pragma unroll 1
    for (I first = body_.first; first < body_.end; first += kItems * kStride) {
      Body chunk;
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
      const auto at = line_.inner.unravel(chunk.at(item));
      chunk.x[item] = line_.x.template read<N>(at);
      chunk.y[item] = line_.y.template read<N>(at);
    });
  }

  // A chunk is summed apart and then added, which keeps chains of roundings short.
  template <bool kFirst, int kCount, int N>
  DEVICE void add(const Chunk<kCount, N>& chunk) {
    Pack<V, kWide> tops = splat<kWide>(minus_infinity<V>());
    for_each_item(chunk, [&](int item) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const V level = op_.level(convert<V>(chunk.x[item][i]), chunk.y[item][i]);
        tops[i % kWide] = larger(tops[i % kWide], level);
      }
    });
#pragma unroll
    for (int i = 0; i < kWide; ++i) kFirst ? states[i].start(tops[i]) : states[i].raise(tops[i]);
    decltype(State::sum) sums[kWide] = {};
    for_each_item(chunk, [&](int item) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const V x = convert<V>(chunk.x[item][i]);
        sums[i % kWide] = sums[i % kWide] + op_.term(states[i % kWide], x, chunk.y[item][i]);
      }
    });
#pragma unroll
    for (int i = 0; i < kWide; ++i) states[i].sum = kFirst ? sums[i] : states[i].sum + sums[i];
  }

  template <int kCount, int N, class Summary>
  DEVICE void write(const Chunk<kCount, N>& chunk, const Summary* summaries) const {
    for_each_item(chunk, [&](int item) {
      Pack<V, N> results;
#pragma unroll
      for (int i = 0; i < N; ++i) {
        results[i] = op_.result(summaries[i % kWide], convert<V>(chunk.x[item][i]),
                                chunk.y[item][i], chunk.at(item) + i / kWide);
      }
      line_.out.write(line_.inner.unravel(chunk.at(item)),
                      convert_pack<typename Lines::OutElement>(results));
    });
  }

  // ---- Holding a share in shared memory. No thread reads another's slots, so no barriers. ----

  DEVICE Pack<X, kPack>* x_slots() const { return dynamic_shared<Pack<X, kPack>>(); }
  DEVICE Pack<Y, kPack>* y_slots() const {
    return reinterpret_cast<Pack<Y, kPack>*>(x_slots() + slots_ * kBlock);
  }

  // Has the whole share in flight at once.
  DEVICE void prefetch() const {
    for_each_chunk([&](const Body& chunk, int slot) {
      for_each_item(chunk, [&](int item) {
        const auto at = line_.inner.unravel(chunk.at(item));
        const int to = slot + item * kBlock;
        copy_async(x_slots() + to, line_.x.address(at));
        if constexpr (Lines::kHasY) copy_async(y_slots() + to, line_.y.address(at));
      });
    });
    wait_for_copies();
  }

  DEVICE void keep(const Body& chunk, int slot) const {
    for_each_item(chunk, [&](int item) {
      store(x_slots()[slot + item * kBlock].item, chunk.x[item]);
      if constexpr (Lines::kHasY) store(y_slots()[slot + item * kBlock].item, chunk.y[item]);
    });
  }

  DEVICE void recall(Body& chunk, int slot) const {
    for_each_item(chunk, [&](int item) {
      chunk.x[item] = load<kPack>(x_slots()[slot + item * kBlock].item);
      if constexpr (Lines::kHasY) chunk.y[item] = load<kPack>(y_slots()[slot + item * kBlock].item);
    });
  }
};

}  // namespace cupyops
