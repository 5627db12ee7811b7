// Addressing. A line is a set of elements that are reduced together, such as a row for axis=-1. An
// outer loop nest selects a line, and an inner loop nest runs along it.
#pragma once

#include "common/offsets.cuh"
#include "softmax/functors.cuh"

namespace cupyops::softmax {

// Starts a copy from global to shared memory that bypasses registers (cp.async).
template <class T, int N>
DEVICE void copy_async(Pack<T, N>* to, const T* from) {
#if CUPYOPS_PTX >= 80
  const u32 address = __cvta_generic_to_shared(to);
  if constexpr (sizeof(*to) == kPackBytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(from),
                 "n"(int(sizeof(*to)))
                 : "memory");
  }
#else
  store(to->item, load<N>(from));
#endif
}

// Waits for this thread's copies.
DEVICE void wait_for_copies() {
#if CUPYOPS_PTX >= 80
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// How the elements of a pack lie in one array. Only aligned packs move in one instruction.
enum class Access { kAligned, kUnaligned, kStrided };

// One input or output. Packs run along a line, or if kColumns across neighbouring lines. I is the
// offset type, and kOuter and kInner are the ranks of the two loop nests.
template <class T, Access kAccess, bool kColumns, class I, int kOuter, int kInner>
struct Operand {
  using Element = T;
  static constexpr bool kPresent = true;
  template <int N>
  static constexpr bool kCopiesAsync = kAccess == Access::kAligned && N * sizeof(T) >= 4;

  T* data;
  Strides<I, kOuter> outer;
  Strides<I, kInner> inner;

  DEVICE Operand from(const Point<I, kOuter>& line) const {
    return {data + outer.offset(line), outer, inner};
  }

  DEVICE T* address(const Point<I, kInner>& at) const {
    Strides<I, kInner> known = inner;  // a constant step folds into the instruction
    if constexpr (!kColumns && kAccess != Access::kStrided) known.step[kInner - 1] = 1;
    return data + known.offset(at);
  }

  DEVICE I step() const {
    if constexpr (kAccess != Access::kStrided) return 1;
    else return kColumns ? outer.step[kOuter - 1] : inner.step[kInner - 1];
  }

  template <int N>
  DEVICE Pack<T, N> read(const Point<I, kInner>& at) const {
    if constexpr (kAccess == Access::kAligned) {
      return load<N>(address(at));
    } else {
      Pack<T, N> pack;
#pragma unroll
      for (int i = 0; i < N; ++i) pack[i] = load<1>(address(at) + i * step())[0];
      return pack;
    }
  }

  template <int N>
  DEVICE void write(const Point<I, kInner>& at, Pack<T, N> pack) const {
    static_assert(kAccess == Access::kAligned || N == 1, "the planner aligns packs to the output");
    store(address(at), pack);
  }
};

// In place of a second input or an output that the operation does not have.
struct NoOperand {
  using Element = NoElement;
  static constexpr bool kPresent = false;
  template <int>
  static constexpr bool kCopiesAsync = true;

  template <class Line>
  DEVICE NoOperand from(const Line&) const {
    return {};
  }

  template <int N, class At>
  DEVICE Pack<NoElement, N> read(const At&) const {
    return {};
  }
};

// A line's index in a dense result that has one element for each line.
template <class I, int kOuter>
struct LineIndex {
  I value;
  Strides<I, kOuter> outer;

  DEVICE LineIndex from(const Point<I, kOuter>& line) const {
    return {value + outer.offset(line), outer};
  }
};

// `count` lines of `length` elements in the input X, the second input Y and the output Out.
template <class I, int kOuter, int kInner, class X, class Y, class Out>
struct Lines {
  using Index = I;
  using XElement = typename X::Element;
  using YElement = typename Y::Element;
  using OutElement = typename Out::Element;
  static constexpr bool kHasY = Y::kPresent, kHasOut = Out::kPresent;
  template <int N>
  static constexpr bool kCopiesAsync = X::template kCopiesAsync<N> && Y::template kCopiesAsync<N>;

  I count, length;
  Shape<I, kOuter> outer;
  Shape<I, kInner> inner;
  X x;
  Y y;
  Out out;
  LineIndex<I, kOuter> index;

  // The lines that the innermost outer loop runs over.
  DEVICE I width() const { return kOuter == 1 ? count : outer.extent[kOuter - 1].value; }

  // A copy with every pointer advanced to the start of `line`.
  DEVICE Lines from(const Point<I, kOuter>& line) const {
    return {count,        length,       outer,          inner,
            x.from(line), y.from(line), out.from(line), index.from(line)};
  }

  DEVICE Lines from(I line) const { return from(outer.unravel(line)); }

  // Advanced by `distance` lines within that width, so only the innermost outer loop changes.
  DEVICE Lines neighbour(int distance) const {
    Point<I, kOuter> line = {};
    line.at[kOuter - 1] = distance;
    return from(line);
  }
};

}  // namespace cupyops::softmax
