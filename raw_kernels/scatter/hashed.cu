// Hash aggregation: scatters that round each element once, into a target of any size.
//
// `scatter_hashed` takes one launch and no scratch. The target's rows are divided into shares by
// the leading bits of a hash. A block owns one share in one column of packs. It reads every update,
// sums those of its share in a hash table in shared memory, and then merges each total into the
// target, which no other block touches there. If the table overflows, the block splits its share by
// one more bit and takes the halves in turn.
//
// Every block reads all the indices, so that suits few updates. More are summed by
// `scatter_to_table` in a hash table in global memory, which `merge_table` merges into the target.
#include "primitives/fill.cu"
#include "primitives/hash_table.cuh"
#include "primitives/scatter_sinks.cuh"

namespace cupyops {

// The keys whose hashes differ from `first` only in `free_bits`, which are the lowest. The hash is
// a bijection, so a share that is split often enough fits any table.
template <class Word>
struct Share {
  Word first, free_bits;

  static DEVICE Word hash(Word key) {
    return key * Word(0x9e3779b97f4a7c15 >> (64 - 8 * sizeof(Word)));
  }

  DEVICE bool holds(Word key) const { return (hash(key) & ~free_bits) == first; }

  // The leading kBits of the bits that vary.
  template <int kBits>
  DEVICE int slot_of(Word key) const {
    return (hash(key) & free_bits) >> max(count_bits(free_bits) - kBits, 0);
  }

  DEVICE Share lower_half() const { return {first, free_bits / 2}; }

  // The largest share that begins where this one ends.
  DEVICE Share next() const {
    const Word end = first + free_bits + 1;
    return {end, ~end & (end - 1)};
  }
};

// The totals of up to 2^kBits packs, by open addressing with linear probing.
template <class R, class I, int N, int kBits>
struct PackTotals {
  using A = typename R::Accumulator;
  using Word = Bits<sizeof(I)>;
  static constexpr int kSlots = 1 << kBits;
  static constexpr Word kEmpty = Word(kNoKey<I>);

  A totals[N][kSlots];  // neighbouring slots in different banks
  Word keys[kSlots];

  // A thread clears the slots that it merges. A barrier must follow.
  DEVICE void clear() {
    for (int slot = threadIdx.x; slot < kSlots; slot += kBlock) {
      keys[slot] = kEmpty;
#pragma unroll
      for (int j = 0; j < N; ++j) totals[j][slot] = R::identity();
    }
  }

  // Fails if the table is too full.
  DEVICE bool try_accumulate(const Share<Word>& share, const Update<I, A, N>& update,
                             int max_probes = 128) {
    const Word key = update.key;
    int slot = share.template slot_of<kBits>(key);
#pragma unroll 1
    for (int probes = 1;; ++probes, slot = (slot + 1) % kSlots) {
      const Word owner = atomicCAS(keys + slot, kEmpty, key);
      if (owner == kEmpty || owner == key) break;
      if (probes == max_probes) return false;
    }
#pragma unroll
    for (int j = 0; j < N; ++j) combine_shared<R>(&totals[j][slot], update.value[j]);
    return true;
  }

  // Calls sink(key, total) for each key. A barrier must come first.
  template <class Sink>
  DEVICE void flush(Sink sink) const {
    for (int slot = threadIdx.x; slot < kSlots; slot += kBlock) {
      if (keys[slot] == kEmpty) continue;
      Pack<A, N> total;
#pragma unroll
      for (int j = 0; j < N; ++j) total[j] = totals[j][slot];
      sink(I(keys[slot]), total);
    }
  }
};

template <class R, int N>
DEVICE void merge_total(typename R::Element* pack, Pack<typename R::Accumulator, N> total) {
  store(pack, R::merge(load<N>(pack), total));
}

// Sums the updates of a share in the table, and tells the whole block whether they fitted.
//
// A thread holds an update back until it meets another key of the share. A hot key makes up most of
// its share, so nearly all of its updates merge in registers.
template <class Table, class Updates>
DEVICE bool try_sum_share(Table& table, const Updates& updates, Share<typename Table::Word> share) {
  using R = typename Updates::Reducer;
  using I = typename Updates::I;
  using Held = Update<I, typename Updates::A, Updates::kPack>;
  constexpr int kItems = Updates::kItemsPerThread;
  Held held = {kNoKey<I>, {}};
  bool fits = true;
  const auto release = [&] {
    if (fits && held.key != kNoKey<I>) fits = table.try_accumulate(share, held);
  };

  table.clear();
  __syncthreads();
  for (i64 first = 0; first < updates.locator.count; first += kBlock * kItems) {
    Held fragment[kItems];
    updates.load(I(first) + I(threadIdx.x), fragment);
#pragma unroll
    for (const Held& update : fragment) {
      if (update.key == kNoKey<I> || !share.holds(update.key)) continue;
      if (update.key == held.key) held.value = combine_packs<R>(held.value, update.value);
      else release(), held = update;
    }
  }
  merge_across_lanes<R>(held, 1);
  release();
  return !__syncthreads_count(!fits);
}

// `updates` gives the first pack of each row. The other `columns` are `target_step` and
// `values_step` elements apart. There are 2^share_bits shares.
//
//   kBits        the table has 2^kBits slots
//   kTableBytes  the shared memory that the planner gives that table
template <int kBits, int kTableBytes, class Updates>
DEVICE void scatter_hashed(Updates updates, typename Updates::Reducer::Element* target, i64 columns,
                           i64 target_step, i64 values_step, int share_bits) {
  using Table = PackTotals<typename Updates::Reducer, typename Updates::I, Updates::kPack, kBits>;
  using Word = typename Table::Word;
  static_assert(sizeof(Table) == kTableBytes);
  Table& table = *dynamic_shared<Table>();
  const Word free_bits = ~Word(0) >> share_bits;

  for (i64 task = blockIdx.x; task < columns << share_bits; task += gridDim.x) {
    const i64 column = task >> share_bits;
    Updates in_column = updates;
    in_column.values = updates.values.from(column * values_step);
    Share<Word> share = {Word(task) * (free_bits + 1), free_bits};
    do {
      while (!try_sum_share(table, in_column, share)) share = share.lower_half();
      table.flush([&](auto key, auto total) {
        merge_total<typename Updates::Reducer>(target + column * target_step + key, total);
      });
      share = share.next();
    } while (share.first & free_bits);
  }
}

// The totals of single elements in global memory. There are more slots than keys.
template <class R, class I>
struct GlobalTotals {
  using A = typename R::Accumulator;
  using Word = Bits<sizeof(I)>;
  static constexpr Word kEmpty = Word(kNoKey<I>);
  Word* keys;
  A* totals;
  u64 slots;

  DEVICE void clear(i64 slot) const { keys[slot] = kEmpty, totals[slot] = R::identity(); }

  DEVICE void operator()(I key, Pack<A, 1> value) const {
    u64 slot = hash_below(hash_of(Pack<Word, 1>{{Word(key)}}), slots);
#pragma unroll 1
    for (;; slot = slot + 1 < slots ? slot + 1 : 0) {
      const Word owner = atomicCAS(keys + slot, kEmpty, Word(key));
      if (owner == kEmpty || owner == Word(key)) break;
    }
    atomic_combine<typename R::Operation>(totals + slot, value[0]);
  }
};

// A block sums each tile in shared memory first, so a hot key takes one global atomic from it.
// kBits and kTableBytes are as in `scatter_hashed`.
template <int kBits, int kTableBytes, class Updates, class R, class I>
DEVICE void scatter_to_table(Updates updates, GlobalTotals<R, I> global) {
  using Table = PackTotals<R, I, 1, kBits>;
  using Word = typename Table::Word;
  static_assert(sizeof(Table) == kTableBytes && Table::kSlots >= kBlock * Updates::kItemsPerThread);
  Table& table = *dynamic_shared<Table>();
  updates.by_tile({}, [&](auto& fragment) {
    table.clear();
    __syncthreads();
    updates.merge_and_pass_on(fragment, [&](I key, auto value) {
      table.try_accumulate({0, ~Word(0)}, {key, value}, Table::kSlots);
    });
    __syncthreads();
    table.flush(global);
  });
}

// A thread owns one slot at a time.
template <class R, class I>
DEVICE void merge_table(GlobalTotals<R, I> global, typename R::Element* target) {
  for (const i64 slot : grid_stride(global.slots)) {
    const auto key = global.keys[slot];
    const auto total = splat<1>(global.totals[slot]);
    if (key != global.kEmpty) merge_total<R>(target + I(key), total);
  }
}

}  // namespace cupyops
