// Kernels that call the group primitives directly. Each runs as one block, and gives every thread's
// answers as rows of kBlock numbers.
#include "primitives/group_merge.cuh"
#include "primitives/group_rank.cuh"
#include "primitives/group_search.cuh"
#include "primitives/segmented_path.cuh"
#include "primitives/thread_sort.cuh"

namespace cupyops {

struct Answers {
  i64* row;

  DEVICE void add(i64 answer) { row[threadIdx.x] = answer, row += kBlock; }
};

DEVICE void probe_reductions(Answers answers, const i64* values, int first_bit, int bits) {
  const auto add = [](i64 a, i64 b) { return a + b; };
  const i64 value = values[threadIdx.x];
  const DynamicGroup group = {first_bit, bits};
  answers.add(group.number());
  answers.add(group.rank());
  answers.add(group.reduce(value, add, dynamic_shared<i64>()));
  answers.add(warp_reduce(value, min(group.size(), kWarp), add));
  answers.add(warp_reduce(value, add));
  answers.add(warp_reduce<4, 2>(value, add));
  answers.add(block_reduce(value, add));
  answers.add(block_reduce(-value, add));  // reuses the shared memory at once
}

// The operator keeps the last value that is not zero, so it shows the order of its operands.
DEVICE void probe_scans(Answers answers, const i64* values, int lanes) {
  const auto last = [](i64 a, i64 b) { return b ? b : a; };
  const i64 value = values[threadIdx.x];
  const Prefix<i64> prefixes[] = {warp_scan(value, i64(0), last, {0, lowest_bit(u32(lanes))}),
                                  block_scan(value, i64(0), last), warp_prefix_sum(value),
                                  block_prefix_sum(value)};
  for (const Prefix<i64>& prefix : prefixes) answers.add(prefix.before), answers.add(prefix.total);
}

// A thread searches [first, end) for its own number, and a warp for that of its last thread.
DEVICE void probe_searches(Answers answers, const i64* sorted, int first, int end) {
  int strays = 0;
  const auto is_below = [&](i64 key) {
    return [&strays, sorted, first, end, key](int at) {
      strays += at < first || at >= end;
      return sorted[at] < key;
    };
  };
  answers.add(partition_point(first, end, is_below(threadIdx.x)));
  answers.add(warp_partition_point(first, end, is_below(threadIdx.x | (kWarp - 1))));
  answers.add(strays);
}

template <class Group>
DEVICE void probe_group(Answers& answers, i64 value) {
  answers.add(Group::reduce(value, [](i64 a, i64 b) { return a + b; }));
  answers.add(Group::sum_before(value));
  answers.add(Group::broadcast(value, Group::rank() == Group::kSize - 3));
}

DEVICE void probe_groups(Answers answers, const i64* values) {
  probe_group<ThreadGroup<false>>(answers, values[threadIdx.x]);
  probe_group<ThreadGroup<true>>(answers, values[threadIdx.x]);
  answers.add(warp_min<kWarp>(u32(values[threadIdx.x])));
  answers.add(warp_min<8>(u32(values[threadIdx.x])));
}

template <class Group>
DEVICE void probe_rank(Answers& answers, const u64* histogram, u64 rank) {
  const Buckets<Group, 256, u64> buckets(histogram);
  const Bucket<u64> found = buckets.holding(rank);
  answers.add(found.number), answers.add(found.before), answers.add(found.weight);
  answers.add(buckets.total());
}

DEVICE void probe_ranks(Answers answers, const u64* histogram, u64 rank) {
  probe_rank<ThreadGroup<false>>(answers, histogram, rank);
  probe_rank<ThreadGroup<true>>(answers, histogram, rank);
}

// Orders numbers by their thousands, so the lower digits show whether a sort is stable.
struct ByThousands {
  static DEVICE bool precedes(i64 a, i64 b) { return a / 1000 < b / 1000; }
};

// Three rows hold the sorted values, and the next three the merge of [0, middle) and [middle, size)
// of the ranges that follow those values.
DEVICE void probe_merges(Answers answers, const i64* values, int middle, int size) {
  const SortTile<i64, 3, 3 * kBlock * sizeof(i64)> tile = {size};
  const ByThousands order = {};
  tile.sort([&](int i) { return values[i]; }, order);
  tile.store([&](int i, i64 item) { answers.row[i] = item; });
  tile.merge(Merge<const i64*, int, ByThousands>{values + size, middle, size, order}, 0);
  tile.store([&](int i, i64 item) { answers.row[3 * kBlock + i] = item; });
}

DEVICE void probe_network(Answers answers, const i64* values) {
  i64 items[8];
  for (int i = 0; i < 8; ++i) items[i] = values[i * kBlock + threadIdx.x];
  sort_network<8>(items);
  for (const i64 item : items) answers.add(item);
}

// Each piece adds its segment's number, counted from 1, to the answer for each row that it covers.
DEVICE void probe_merge_path(Answers answers, const i64* offsets, int count, int warp_ranges) {
  answers.row[threadIdx.x] = 0;
  __syncthreads();
  const Segments<int, 1, 1, 4, 2, Clamped<i64>, NoStarts> segments = {{offsets, 1, kBlock}, count};
  for (int range = warp_id(); range < warp_ranges; range += kWarps) {
    segments.for_each_piece(range, warp_ranges, [&](Piece<int> piece, auto group) {
      constexpr int kLanes = decltype(group)::kLaneGroups;
      for (int row = piece.first + lane_id() % kLanes; row < piece.stop; row += kLanes)
        atomicAdd(reinterpret_cast<u64*>(answers.row) + row, u64(piece.segment + 1));
    });
  }
}

}  // namespace cupyops
