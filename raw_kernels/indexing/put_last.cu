// Assignment in which the last of duplicate indices wins, from updates that sort_updates.cu has
// sorted.
#include "common/keyed.cuh"
#include "indexing/move.cu"

namespace cupyops {

// A locator for `put` over (sorted update, pack of its row). Only the last update of each run of
// equal keys is valid.
template <class K, class I, int kRank>
struct LastOfEachRun {
  using Offset = I;
  I count;
  const Keyed<K>* sorted;
  I updates, target_rows, row_step;
  OffsetCalculator<I, kRank> values;  // from an update's position to its row
  FastDivmod<I> packs;                // in a row
  I array_step, dense_step;

  template <int N, class WhileLoading>
  DEVICE void locate(Place<I> (&places)[N], I first, I stride, I end,
                     WhileLoading while_loading) const {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const I position = min(first + i * stride, end - 1);
      const I update = packs.quotient(position), pack = position - update * packs.value;
      const Keyed<K> item = sorted[update];
      const bool last = update + 1 == updates || sorted[update + 1].key != item.key;
      const bool valid = last && item.key < K(target_rows) && first + i * stride < end;
      const I row = valid ? values(I(item.order)) : 0;
      places[i] = {valid ? I(item.key) * row_step + pack * array_step : 0, row + pack * dense_step,
                   valid};
    }
    while_loading();
  }
};

}  // namespace cupyops
