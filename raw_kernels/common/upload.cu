// Host data for a graph that is being captured: it travels as a kernel argument.
#include "common/entry.cuh"
#include "common/platform.cuh"

namespace cupyops {

// Copies the first `count` bytes of `piece`, which has N words. The threads of one block stride
// over them.
template <int N>
DEVICE void upload(u8* to, const Words<N>& piece, int count) {
  for (int i = threadIdx.x; i < count; i += kBlock) to[i] = u8(piece.word[i / 8] >> i % 8 * 8);
}

}  // namespace cupyops
