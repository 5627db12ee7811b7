// Reduces runs of rows, with no atomics and in a fixed order: grouped scatters, segment reductions,
// `reduceat` and embedding bags.
//
// Work is divided by position, not by run, so one long run costs what many short ones do. A block
// owns a span of positions and a band of columns. A group of kLanes lanes lies across the band and
// walks a stretch of the span; it emits each run that it holds whole. A run that crosses stretches
// is put together by a scan over the block, and one that crosses spans by `join_spans`.
#include "reduce.cuh"
#include "runs.cuh"

namespace cupyops {

// The columns of a row, in packs of kPack elements. If they are contiguous, a lane may own kRepeat
// packs, kLanes apart, to make up for packs that alignment keeps narrow.
template <int kLanes_, int kPack_, int kRepeat_, class I, int kRank>
struct Columns {
  static constexpr int kLanes = kLanes_, kPack = kPack_, kRepeat = kRepeat_;
  static constexpr int kGroups = kBlock / kLanes;
  static constexpr int kApart = kLanes * kPack;  // elements from one of a lane's packs to the next
  I packs;
  Shape<I, kRank> shape;
  Strides<I, kRank> out, in;

  struct Mine {
    I out, in;  // of the first pack
    I beyond;   // packs from that one to the end of the row
    DEVICE bool has(int r) const { return r * kLanes < beyond; }
  };

  DEVICE I bands() const { return ceil_div(packs, I(kLanes * kRepeat)); }

  DEVICE Mine mine(I band) const {
    const I pack = band * kRepeat * kLanes + I(threadIdx.x % kLanes);
    const auto point = shape.unravel(least(pack, packs - 1));
    return {out.offset(point), in.offset(point), packs - pack};
  }
};

// What one lane holds of a row or of a total.
template <class T, class Columns>
struct Slice {
  Pack<T, Columns::kPack> pack[Columns::kRepeat];

  static DEVICE Slice of(T value) {
    Slice slice;
#pragma unroll
    for (int r = 0; r < Columns::kRepeat; ++r) slice.pack[r] = splat<Columns::kPack>(value);
    return slice;
  }

  template <class R>
  DEVICE Slice then(const Slice& later) const {
    Slice slice;
#pragma unroll
    for (int r = 0; r < Columns::kRepeat; ++r)
      slice.pack[r] = combine_packs<R>(pack[r], later.pack[r]);
    return slice;
  }
};

// What becomes of a run's total.
enum Finish { kMerge, kStore, kMean };

template <class R, Finish kFinish, class I>
struct Output {
  using T = typename R::Element;
  using A = typename R::Accumulator;
  T* data;
  I keys, step;  // a key past the last belongs to updates that were dropped

  // The elements that a total is merged into, which can be read early to hide the wait.
  template <class Columns>
  struct Old {
    Packed<T, kFinish == kMerge ? Columns::kPack : 1> pack[Columns::kRepeat];
  };

  template <class Columns>
  DEVICE Old<Columns> fetch(I key, const typename Columns::Mine& mine, bool wanted = true) const {
    Old<Columns> old = {};
    if constexpr (kFinish == kMerge) {
      const Memory<T> row = {data + (key * step + mine.out)};
#pragma unroll
      for (int r = 0; r < Columns::kRepeat; ++r) {
        if (wanted && key < keys && mine.has(r)) {
          old.pack[r] = row.template packed<Columns::kPack>(r * Columns::kApart);
        }
      }
    }
    return old;
  }

  template <class Columns, class Runs>
  DEVICE void emit(I key, Slice<A, Columns> total, const Old<Columns>& old,
                   const typename Columns::Mine& mine, const Runs& runs) const {
#pragma unroll
    for (int r = 0; r < Columns::kRepeat; ++r) {
      if (key >= keys || !mine.has(r)) continue;
      T* to = data + (key * step + mine.out) + r * Columns::kApart;
      if constexpr (kFinish == kMean) {
#pragma unroll
        for (int i = 0; i < Columns::kPack; ++i)
          total.pack[r][i] = mean(total.pack[r][i], runs.length(key));
      }
      if constexpr (kFinish == kMerge) store(to, R::merge(unpack<T>(old.pack[r]), total.pack[r]));
      else store(to, convert_pack<T>(total.pack[r]));
    }
  }
};

// What a span leaves for `join_spans`, for each lane of its band: the total up to the end of the
// first run that ends in it, and the total after the end of the last.
template <class I>
struct Seams {
  void* totals;  // [task][head, tail][lane]
  I* keys;       // of the head's run; negative if no run ends in the span
  I spans;
};

// The total since the last run ended, and whether one has.
template <class Total>
struct Carry {
  Total total;
  bool closed;

  template <class R>
  DEVICE Carry then(const Carry& later) const {
    return later.closed ? later : Carry{total.template then<R>(later.total), closed};
  }
};

// The carry into each group, given what each group leaves. `partial` has a row of lanes for each
// warp, and one before them that holds the block's own carry from round to round.
template <class R, int kLanes, class Total>
DEVICE Carry<Total> scan_groups(Carry<Total> mine, Carry<Total>* partial) {
  const int lane = lane_id();
  partial += lane % kLanes;
#pragma unroll
  for (int distance = kLanes; distance < kWarp; distance *= 2) {
    const Carry<Total> earlier = shuffle_up(mine, distance);
    if (lane >= distance) mine = earlier.template then<R>(mine);
  }
  if (lane >= kWarp - kLanes) partial[(warp_id() + 1) * kLanes] = mine;
  __syncthreads();
  Carry<Total> before = partial[0];
  for (int warp = 1; warp <= warp_id(); ++warp)
    before = before.template then<R>(partial[warp * kLanes]);
  __syncthreads();
  if (threadIdx.x >= kBlock - kLanes) partial[0] = before.template then<R>(mine);
  if constexpr (kLanes < kWarp) {
    const Carry<Total> previous = shuffle_up(mine, kLanes);
    if (lane >= kLanes) before = before.template then<R>(previous);
  }
  return before;
}

// One group's walk over [first, stop), kItems rows in flight. The first run to end may have begun
// earlier, so it is left in `head` under the key `head_key`.
template <class R, int kItems, class Columns, class Runs, class Rows, class Output, class Window,
          class I, class Total>
DEVICE Carry<Total> walk_stretch(const Runs& runs, const Rows& rows, const Output& output,
                                 const typename Columns::Mine& mine, const Window& window, I first,
                                 I stop, Total& head, I& head_key) {
  using V = typename decltype(rows.source)::Element;
  constexpr int kPack = Columns::kPack, kRepeat = Columns::kRepeat;
  Carry<Total> carry = {Total::of(R::identity()), false};
  for (; first < stop; first += kItems) {
    Step<I> steps[kItems];
    window.advance(steps, first, stop);
    rows.expect(least(first + kAhead, stop - 1));
    decltype(rows.find(first)) found[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) found[i] = rows.find(greatest(steps[i].row, I(0)));

    Packed<V, kPack> values[kItems][kRepeat] = {};
    typename Output::template Old<Columns> old[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      I offset;
      const bool exists = rows.offset(found[i], offset);
      const auto row = rows.source.from(offset + mine.in);
#pragma unroll
      for (int r = 0; r < kRepeat; ++r) {
        if (exists && mine.has(r)) values[i][r] = row.template packed<kPack>(r * Columns::kApart);
      }
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      steps[i].last &= first + i < stop;
      old[i] = output.template fetch<Columns>(steps[i].key, mine, steps[i].last);
    }

#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (steps[i].row >= 0 && first + i < stop) {
#pragma unroll
        for (int e = 0; e < kRepeat * kPack; ++e) {
          const V value = unpack<V>(values[i][e / kPack])[e % kPack];
          auto& total = carry.total.pack[e / kPack][e % kPack];
          total = R::combine(total, rows.template lift<R>(found[i], value, steps[i].first));
        }
      }
      if (!steps[i].last) continue;
      if (carry.closed) output.emit(steps[i].key, carry.total, old[i], mine, runs);
      else head = carry.total, head_key = steps[i].key;
      carry = {Total::of(R::identity()), true};
    }
  }
  return carry;
}

// A stretch has at most `longest` positions; a longer span takes several rounds.
template <class R, int kItems, class Columns, class Runs, class Rows, class Output, class I,
          class Empty>
DEVICE void reduce_runs(Columns columns, Runs runs, Output output, Seams<I> seams, Rows rows,
                        int longest, Empty empty) {
  using Total = Slice<typename R::Accumulator, Columns>;
  constexpr int kLanes = Columns::kLanes, kGroups = Columns::kGroups;
  struct alignas(kPackBytes) Storage {
    Total heads[kBlock];  // rarely touched, so kept out of registers
    Carry<Total> partial[(kWarps + 1) * kLanes];
  };
  Storage& shared = *dynamic_shared<Storage>();  // a window's memory follows
  const int lane = threadIdx.x % kLanes, group = threadIdx.x / kLanes;
  const bool keeps_carry = group == kGroups - 1;
  const I begin = runs.begin(), end = greatest(begin, runs.end()), bands = columns.bands();
  empty.fill();
  const I span_size = ceil_div(end - begin, seams.spans);
  const I stretch = least(I(longest), ceil_div(span_size, I(kGroups * kItems)) * kItems);

  for (i64 task = blockIdx.x; task < i64(seams.spans) * bands; task += gridDim.x) {
    const I span = I(task) / bands;
    const auto mine = columns.mine(I(task) - span * bands);
    const I span_begin = least(end, begin + span * span_size);
    const I span_end = span_begin + least(span_size, end - span_begin);
    Total* seam = static_cast<Total*>(seams.totals) + 2 * task * kLanes + lane;
    if (keeps_carry) shared.partial[lane] = {Total::of(R::identity()), false};

    I run = -1;
    for (I round = span_begin; round < span_end;
         round += least(kGroups * stretch, span_end - round)) {
      const int size = least(kGroups * stretch, span_end - round);
      const auto& window = runs.open(round, size, run, &shared + 1);
      const I first = round + least(group * stretch, span_end - round);
      const I stop = first + least(stretch, span_end - first);
      Total& head = shared.heads[threadIdx.x];
      I key;
      const auto left = walk_stretch<R, kItems, Columns>(runs, rows, output, mine, window, first,
                                                         stop, head, key);
      const auto before = scan_groups<R, kLanes>(left, shared.partial);
      if (!left.closed) continue;
      const Total total = before.total.template then<R>(head);
      if (before.closed || span == 0) {
        output.emit(key, total, output.template fetch<Columns>(key, mine), mine, runs);
      } else {
        seam[0] = total;
      }
      if (!before.closed && lane == 0 && seams.spans > 1) seams.keys[task] = key;
    }
    if (keeps_carry && seams.spans > 1) {
      seam[kLanes] = shared.partial[lane].total;
      if (!shared.partial[lane].closed && lane == 0) seams.keys[task] = -1;
    }
  }
}

// A block finishes the first run that ends in one span, from the tails of the spans that it
// crossed.
template <class R, class Columns, class Runs, class Output, class I>
DEVICE void join_spans(Columns columns, Runs runs, Output output, Seams<I> seams) {
  using Total = Slice<typename R::Accumulator, Columns>;
  constexpr int kLanes = Columns::kLanes, kGroups = Columns::kGroups;
  const int lane = threadIdx.x % kLanes, group = threadIdx.x / kLanes;
  const I bands = columns.bands();
  const Total* totals = static_cast<const Total*>(seams.totals) + lane;
  auto* partial = dynamic_shared<Carry<Total>>();

  for (i64 task = i64(bands) + blockIdx.x; task < i64(seams.spans) * bands; task += gridDim.x) {
    const I key = seams.keys[task], span = I(task) / bands, band = I(task) - span * bands;
    if (key < 0) continue;
    I origin = span - 1;  // the span in which the run began
    if (seams.keys[task - bands] < 0) {
      origin = 0;
      for (I other = threadIdx.x; other < span; other += kBlock) {
        if (seams.keys[other * bands + band] >= 0) origin = other;
      }
      origin = block_reduce(origin, [](I a, I b) { return greatest(a, b); });
    }
    Carry<Total> tails = {Total::of(R::identity()), false};
#pragma unroll 4
    for (I other = origin + group; other < span; other += kGroups) {
      tails.total =
          tails.total.template then<R>(totals[(2 * i64(other * bands + band) + 1) * kLanes]);
    }
    if (group == kGroups - 1) partial[lane] = {totals[2 * task * kLanes], false};
    scan_groups<R, kLanes>(tails, partial);
    if (group == kGroups - 1) {
      const auto mine = columns.mine(band);
      output.emit(key, partial[lane].total, output.template fetch<Columns>(key, mine), mine, runs);
    }
  }
}

}  // namespace cupyops
