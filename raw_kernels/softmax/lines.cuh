// Arrays seen as lines: an outer nest of loops picks a line, and an inner nest runs along it.
#pragma once

#include "common/offsets.cuh"
#include "softmax/functors.cuh"

namespace cupyops {

// Starts a copy from global to shared memory that takes no registers on the way.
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
enum Access { kAligned, kAdjacent, kStrided };

// Packs run along a line, or if kColumns across neighbouring lines.
template <class T, Access kAccess, bool kColumns, class I, int kOuter, int kInner>
struct Operand {
  using Element = T;
  static constexpr bool kGiven = true;
  template <int N>
  static constexpr bool kCopiesAsync = kAccess == kAligned && N * sizeof(T) >= 4;

  T* data;
  Strides<I, kOuter> outer;
  Strides<I, kInner> inner;

  DEVICE Operand from(const Point<I, kOuter>& line) const {
    return {data + outer.offset(line), outer, inner};
  }

  DEVICE T* address(const Point<I, kInner>& at) const {
    Strides<I, kInner> known = inner;  // a constant step folds into the instruction
    if constexpr (!kColumns && kAccess != kStrided) known.step[kInner - 1] = 1;
    return data + known.offset(at);
  }

  DEVICE I step() const {
    if constexpr (kAccess != kStrided) return 1;
    else return kColumns ? outer.step[kOuter - 1] : inner.step[kInner - 1];
  }

  template <int N>
  DEVICE Pack<T, N> read(const Point<I, kInner>& at) const {
    if constexpr (kAccess == kAligned) {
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
    static_assert(kAccess == kAligned || N == 1, "packs are cut to suit the output");
    store(address(at), pack);
  }
};

struct Absent {
  using Element = Nothing;
  static constexpr bool kGiven = false;
  template <int>
  static constexpr bool kCopiesAsync = true;

  template <class Line>
  DEVICE Absent from(const Line&) const {
    return {};
  }

  template <int N, class At>
  DEVICE Pack<Nothing, N> read(const At&) const {
    return {};
  }
};

// The places of lines in a dense result that has one element for each.
template <class I, int kOuter>
struct Numbering {
  I first;
  Strides<I, kOuter> outer;

  DEVICE Numbering from(const Point<I, kOuter>& line) const {
    return {first + outer.offset(line), outer};
  }
};

template <class I, int kOuter, int kInner, class X, class Y, class Out>
struct Lines {
  using Index = I;
  using XElement = typename X::Element;
  using YElement = typename Y::Element;
  using OutElement = typename Out::Element;
  static constexpr bool kHasY = Y::kGiven, kHasOut = Out::kGiven;
  template <int N>
  static constexpr bool kCopiesAsync = X::template kCopiesAsync<N> && Y::template kCopiesAsync<N>;

  I count, length;
  Shape<I, kOuter> outer;
  Shape<I, kInner> inner;
  X x;
  Y y;
  Out out;
  Numbering<I, kOuter> number;

  // With every array moved on to the start of a line.
  DEVICE Lines from(const Point<I, kOuter>& line) const {
    return {count,        length,       outer,          inner,
            x.from(line), y.from(line), out.from(line), number.from(line)};
  }

  DEVICE Lines from(I line) const { return from(outer.unravel(line)); }

  // Moved on within a pack of lines, which never leaves the innermost loop.
  DEVICE Lines neighbour(int distance) const {
    Point<I, kOuter> line = {};
    line.at[kOuter - 1] = distance;
    return from(line);
  }
};

// The elements from `data` up to the next multiple of kElements in memory.
template <int kElements, class T>
DEVICE int elements_to_boundary(const T* data) {
  return (0 - u32(reinterpret_cast<u64>(data)) / u32(sizeof(T))) % kElements;
}

}  // namespace cupyops
