// The median of each segment and column by radix select, a byte of the ordered key at each pass.
//
// One warp makes all the passes over a segment of up to `chunk` rows. A longer segment is tallied
// in global memory, by a launch for each pass in which warps take equal chunks of the rows.
#include "common/keyed.cuh"
#include "common/offsets.cuh"
#include "common/operators.cuh"
#include "common/ordered.cuh"
#include "common/sequence.cuh"
#include "primitives/group_rank.cuh"
#include "primitives/group_search.cuh"

namespace cupyops::segment_median {

constexpr int kDigitBits = 8, kRadix = 1 << kDigitBits;

// What one pass finds. All zeros stand for no keys.
template <class Count>
struct alignas(kPackBytes) DigitCounts {
  Count counts[kRadix];  // of the next digit, among the keys that have the prefix
  u64 not_successor;     // the complement of the least key with a greater prefix, in the last pass
  u64 has_nan;
};

// The search for the lower middle key. Every lane of a warp holds the same.
template <class T>
struct Search {
  static constexpr int kPasses = sizeof(T);
  int pass = 0;
  u64 prefix = 0, upper = 0;  // after the last pass, the two middle keys
  i64 count = 0, rank = 0;    // the rank is among the keys that have the prefix
  bool has_nan = false;

  template <class Count>
  DEVICE void advance(const DigitCounts<Count>& tally) {
    const Buckets<ThreadGroup<false>, kRadix, Count> digits(tally.counts);
    const i64 total = shuffle(digits.before + digits.sum, kWarp - 1);
    if (pass == 0) count = total, rank = max(count - 1, i64(0)) / 2, has_nan = tally.has_nan;
    if (++pass == kPasses) {
      const i64 next = rank + 1 - count % 2;
      upper =
          next < total ? prefix << kDigitBits | digits.holding(next).number : ~tally.not_successor;
    }
    if (!total) return;
    const auto found = digits.holding(rank);
    prefix = prefix << kDigitBits | found.number, rank -= found.before;
  }
};

// Says which row is at a position: that very one, or the one that a sort by id has put there.
struct InPlace {
  DEVICE i64 operator()(i64 position) const { return position; }
};

template <class K>
struct SortedById {
  const Keyed<K>* sorted;

  // Negative for an id that a scatter plan has wrapped.
  DEVICE i64 operator()(i64 position) const {
    const K order = sorted[position].order;
    return order < kWasNegative<K> ? i64(order) : -1;
  }
};

// Segment s covers the positions from offsets(s) to offsets(s + 1).
template <class T, class I, int kRowRank, int kColumnRank, class Order, class Offsets>
struct SegmentValues {
  using Value = T;
  using Offset = I;
  using Counts = DigitCounts<Bits<sizeof(I)>>;
  const T* data;
  OffsetCalculator<I, kRowRank> row_offset;
  OffsetCalculator<I, kColumnRank> column_offset;
  Order row_at;
  Offsets offsets;
  i64 segments, rows, width, chunk;
  bool skip_nan, nan_is_last;  // with neither, NaN makes the median NaN
  Counts* tallies;             // [chunk][column][pass]

  // A segment longer than a chunk has the tallies of the first chunk that starts in it.
  DEVICE Counts* tallies_of(i64 first, i64 column) const {
    return tallies + (ceil_div(first, chunk) * width + column) * sizeof(T);
  }

  struct Entry {
    Key<T> key;
    bool counts, is_nan;
  };

  // The entries at N positions, kWarp apart. Those from `stop` on do not count.
  template <int N>
  DEVICE void read(Entry (&entries)[N], i64 first, i64 stop, i64 column) const {
    const T* in = data + column_offset(I(column));
    I found[N];
    T values[N];
#pragma unroll
    for (int i = 0; i < N; ++i) found[i] = I(row_at(min(first + i * kWarp, stop - 1)));
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = in[row_offset(max(found[i], I(0)))];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const bool exists = first + i * kWarp < stop && found[i] >= 0;
      const bool nan =
          kIsFloat<T> && !nan_is_last && is_nan(convert<Select<kIsHalf<T>, float, T>>(values[i]));
      entries[i] = {ordered_key(values[i]), exists && !nan, exists && nan && !skip_nan};
    }
  }

  // The warp makes one pass over some positions, into a tally of its own.
  template <int kItems>
  DEVICE void count(Counts& tally, const Search<T>& search, i64 first, i64 stop, i64 column) const {
    using Word = KeyWord<T>;
    const int shift = (search.kPasses - 1 - search.pass) * kDigitBits;
    sync_warp();
    for (int digit = lane_id(); digit < kRadix; digit += kWarp) tally.counts[digit] = 0;
    sync_warp();
    Word successor = ~Word(0);
    bool has_nan = false;
    for (; first < stop; first += kItems * kWarp) {
      Entry entries[kItems];
      read(entries, first + lane_id(), stop, column);
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const Word key = entries[i].key, prefix = key >> shift >> kDigitBits;
        has_nan |= entries[i].is_nan;
        if (entries[i].counts && prefix > Word(search.prefix)) successor = min(successor, key);
        if (entries[i].counts && prefix == Word(search.prefix))
          atomicAdd(tally.counts + (key >> shift) % kRadix, Bits<sizeof(I)>(1));
      }
    }
    successor = warp_reduce(successor, Smaller{});
    has_nan = ballot(has_nan);
    if (lane_id() == 0) tally.not_successor = ~u64(successor), tally.has_nan = has_nan;
    sync_warp();
  }

  // The finished search for a segment of up to kWarp rows, by ranking a key in each lane.
  DEVICE Search<T> rank_few(i64 first, i64 stop, i64 column) const {
    Entry mine[1];
    read(mine, first + lane_id(), stop, column);
    const LaneMask counted = ballot(mine[0].counts);
    int rank = 0;
    for (int lane = 0; lane < int(stop - first); ++lane) {
      const auto other = shuffle(mine[0].key, lane);
      const bool precedes = other < mine[0].key || (other == mine[0].key && lane < lane_id());
      rank += precedes && counted >> lane & 1;
    }
    const auto key_at = [&](int at) {
      return shuffle(mine[0].key, lowest_bit(ballot(mine[0].counts && rank == at)));
    };
    const int count = count_bits(counted);
    return {0, key_at((count - 1) / 2), key_at(count / 2), count, 0, ballot(mine[0].is_nan) != 0};
  }

  // The last segment that starts at or before a position. The whole warp searches.
  DEVICE i64 segment_at(i64 position) const {
    const auto has_started = [&](i64 s) { return offsets(s) <= position; };
    return warp_partition_point(i64(1), segments, has_started) - 1;
  }
};

// Where each of `segments` runs starts among sorted keys, and where the last ends. A thread owns
// one binary search at a time.
template <class K>
DEVICE void find_runs(i64* offsets, i64 segments, SortedById<K> order, i64 rows) {
  for (const i64 s : grid_stride(segments + 1)) {
    offsets[s] = partition_point(i64(0), rows, [&](i64 at) { return order.sorted[at].key < K(s); });
  }
}

// Copies one column into the order of its ids, so that every pass reads it contiguously. A thread
// owns kItems rows of each tile, kBlock apart.
template <int kItems, class T, class Offsets, class K>
DEVICE void gather_by_id(NonDeduced<T>* to, Memory<T> column, Offsets offset_of,
                         SortedById<K> order, i64 rows) {
  for (i64 first = i64(blockIdx.x) * kBlock * kItems + threadIdx.x; first < rows;
       first += i64(gridDim.x) * kBlock * kItems) {
    T values[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      values[i] = column.read(offset_of(order(min(first + i * kBlock, rows - 1))))[0];
#pragma unroll
    for (int i = 0; i < kItems && first + i * kBlock < rows; ++i)
      to[first + i * kBlock] = values[i];
  }
}

// One pass over the long segments. A warp owns one chunk of one column, which at most two of them
// reach, and a thread has kItems rows in flight.
template <int kItems, class Values>
DEVICE void tally_long_segments(Values values, int pass) {
  auto& ours = dynamic_shared<typename Values::Counts>()[warp_id()];
  for (i64 task = i64(blockIdx.x) * kWarps + warp_id();
       task < ceil_div(values.rows, values.chunk) * values.width; task += i64(gridDim.x) * kWarps) {
    const i64 column = task % values.width, begin = task / values.width * values.chunk;
    const i64 end = min(begin + values.chunk, values.rows);
    const i64 head = values.segment_at(begin), tail = values.segment_at(end - 1);
    for (int which = 0; which <= (head != tail); ++which) {
      const i64 segment = which ? tail : head;
      const i64 first = values.offsets(segment), stop = values.offsets(segment + 1);
      if (stop - first <= values.chunk) continue;
      auto* tallies = values.tallies_of(first, column);
      Search<typename Values::Value> search;
      while (search.pass < pass) search.advance(tallies[search.pass]);
      values.template count<kItems>(ours, search, max(first, begin), min(stop, end), column);
      for (int digit = lane_id(); digit < kRadix; digit += kWarp) {
        if (ours.counts[digit]) atomicAdd(tallies[pass].counts + digit, ours.counts[digit]);
      }
      if (lane_id() == 0) {
        atomicMax(&tallies[pass].not_successor, ours.not_successor);
        if (ours.has_nan) atomicOr(&tallies[pass].has_nan, ours.has_nan);
      }
    }
  }
}

// A warp owns one segment of one column, and writes its median as Out. The result is dense, and
// `inner` of its elements lie between one segment and the next.
template <class Out, int kItems, class Values>
DEVICE void select_medians(Values values, Out* out, Out empty, typename Values::Offset inner) {
  using T = typename Values::Value;
  using I = typename Values::Offset;
  auto& ours = dynamic_shared<typename Values::Counts>()[warp_id()];
  for (i64 at = i64(blockIdx.x) * kWarps + warp_id(); at < values.segments * values.width;
       at += i64(gridDim.x) * kWarps) {
    const I line = I(at) / inner, segment = line % I(values.segments);
    const I column = line / I(values.segments) * inner + I(at) % inner;
    const i64 first = values.offsets(segment), stop = values.offsets(segment + 1);
    Search<T> search;
    if (stop - first > values.chunk) {
      while (search.pass < search.kPasses)
        search.advance(values.tallies_of(first, column)[search.pass]);
    } else if (stop - first > kWarp) {
      while (search.pass < search.kPasses) {
        values.template count<kItems>(ours, search, first, stop, column);
        search.advance(ours);
      }
    } else if (stop > first) {
      search = values.rank_few(first, stop, column);
    }
    const double low = convert<double>(from_key<T>(search.prefix));
    const double high = convert<double>(from_key<T>(search.upper));
    const double middle = search.has_nan          ? quiet_nan<double>()
                          : is_finite(low + high) ? (low + high) / 2
                                                  : low / 2 + high / 2;
    if (lane_id() == 0) out[at] = search.count || search.has_nan ? convert<Out>(middle) : empty;
  }
}

}  // namespace cupyops::segment_median

namespace cupyops {
using segment_median::find_runs;
using segment_median::gather_by_id;
using segment_median::select_medians;
using segment_median::tally_long_segments;
}  // namespace cupyops
