// Partitions edges by the high bits of their targets: one unstable radix pass, which moves each
// edge's source and weight with it. Any tile of the result has few distinct targets.
//
//   kItems, kBuckets  as in `EdgeTile`
//   kSharedBytes      the dynamic shared memory that the planner gives the kernel
#include "gather_scatter/edges.cuh"
#include "primitives/group_scan.cuh"

namespace cupyops {

// Both arrays are zero at first.
template <class I>
struct Partitions {
  Bits<sizeof(I)>* sizes;
  Bits<sizeof(I)>* filled;
  int shift;  // a partition has 2^shift targets
};

// The upsweep. A block counts its tiles in shared memory, and adds its counts to the sizes.
template <int kItems, int kBuckets, class Edges, class I>
DEVICE void count_partitions(Edges edges, Partitions<I> partitions) {
  using Count = Bits<sizeof(I)>;
  constexpr int kTile = kBlock * kItems;
  Count* counts = dynamic_shared<Count>();
  for (int i = threadIdx.x; i < kBlock * kBuckets; i += kBlock) counts[i] = 0;
  __syncthreads();
  for (i64 first = i64(blockIdx.x) * kTile; first < edges.count; first += i64(gridDim.x) * kTile) {
    const int size = min(i64(kTile), edges.count - first);
    I targets[kItems];
    edges.targets.find(targets, I(first), size);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (has_slot(i, size)) atomicAdd(counts + (targets[i] >> partitions.shift), Count(1));
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < kBlock * kBuckets; i += kBlock) {
    if (counts[i]) atomicAdd(partitions.sizes + i, counts[i]);
  }
}

// The downsweep. A block groups one tile at a time in shared memory, claims room in each partition
// with one atomic, and writes that partition's edges contiguously. A thread claims for kBuckets.
template <int kItems, int kBuckets, int kSharedBytes, class Edges, class I>
DEVICE void partition_edges(Edges edges, Partitions<I> partitions, NonDeduced<EdgeRows<I>>* rows,
                            typename Edges::Weight* weights) {
  using Tile = EdgeTile<Edges, kItems, kBuckets>;
  struct Storage {
    Tile tile;
    I destination[Tile::kAllBuckets];  // plus a slot of the tile, gives the global position
  };
  static_assert(sizeof(Storage) <= kSharedBytes);
  auto& [tile, destination] = *dynamic_shared<Storage>();
  const int mine = threadIdx.x * kBuckets;
  I begins[kBuckets], sum = 0;
#pragma unroll
  for (int i = 0; i < kBuckets; ++i) begins[i] = sum, sum += partitions.sizes[mine + i];
  const I before = block_prefix_sum(sum).before;

  for (i64 first = i64(blockIdx.x) * Tile::kCapacity; first < edges.count;
       first += i64(gridDim.x) * Tile::kCapacity) {
    const int size = min(i64(Tile::kCapacity), edges.count - first);
    tile.fill(edges, I(first), size, [&](I target) { return int(target >> partitions.shift); });
#pragma unroll
    for (int i = 0; i < kBuckets; ++i) {
      const int start = tile.starts[mine + i];
      if (const Bits<sizeof(I)> count = tile.starts[mine + i + 1] - start) {
        const I claimed = atomicAdd(partitions.filled + mine + i, count);
        destination[mine + i] = before + begins[i] + claimed - start;
      }
    }
    __syncthreads();
#pragma unroll 4
    for (int slot = threadIdx.x; slot < size; slot += kBlock) {
      const EdgeRows<I> edge = tile.rows[slot];
      const I position = destination[edge.target >> partitions.shift] + slot;
      rows[position] = edge;
      if constexpr (Edges::kWeighted) weights[position] = tile.weights[slot];
    }
  }
}

}  // namespace cupyops
