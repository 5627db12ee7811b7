// Copies of a few bytes between the host and the device.
#include "common/entry.cuh"
#include "common/platform.cuh"

namespace cupyops {

// For a graph that is being captured: the data travels as a kernel argument. Copies the first
// `count` bytes of `piece`, which has N words. The threads of one block stride over them.
template <int N>
DEVICE void upload(u8* to, const Words<N>& piece, int count) {
  for (int i = threadIdx.x; i < count; i += kBlock) to[i] = u8(piece.word[i / 8] >> i % 8 * 8);
}

// For a readback: a kernel that writes pinned memory starts sooner after the one before it than the
// copy engine does. A thread owns a byte.
DEVICE void download(u8* to, const u8* from, i64 count) {
  for (int i = blockIdx.x * kBlock + threadIdx.x; i < count; i += gridDim.x * kBlock) {
    to[i] = from[i];
  }
}

}  // namespace cupyops
