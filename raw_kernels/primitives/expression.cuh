// Element-wise arithmetic as a type, which any kernel can read as it would read an array.
//
// An `Expression` is a *tree* and its *leaves*. The tree is a type with no state, such as
// Map<Plus, Input<0>, Map<Times, Input<1>, Input<2>>>. The leaves are the arrays and scalars that
// its inputs stand for. Each array has its own strides over one loop nest, so a `Point` of that
// nest locates an element in all of them. A plain array is a tree of one input.
//
// A thread owns a pack: N elements that are neighbours along the nest's loop kAxis. It first loads
// the leaves of all its packs, and only then evaluates them, so that the loads are in flight
// together even if a functor branches. A gather has to wait for its indices, so `gather` is a
// second round of loads between the two. A kernel may leave it to `evaluate`.
#pragma once

#include "common/locate.cuh"
#include "common/offsets.cuh"
#include "common/pack.cuh"

namespace cupyops {

// ---- Leaves ----

// How a pack lies in an array. A leaf that is read one element at a time is always kStrided.
enum class Access { kAligned, kBroadcast, kStrided };

template <class T, Access kAccess_, class I, int kRank>
struct Leaf {
  using Element = T;
  static constexpr Access kAccess = kAccess_;
  T* data;
  Strides<I, kRank> strides;

  DEVICE Leaf from(const Point<I, kRank>& at) const { return {data + strides.offset(at), strides}; }

  // Aligned packs stay opaque words until they are used: see `packed` in pack.cuh.
  template <int N, int kAxis>
  DEVICE auto load(const Point<I, kRank>& at) const {
    if constexpr (kAccess == Access::kAligned) {
      return Memory<T>{data}.template packed<N>(offset<kAxis>(at));
    } else if constexpr (kAccess == Access::kBroadcast) {
      return data[offset<kAxis>(at)];
    } else {
      Pack<T, N> pack;
#pragma unroll
      for (int i = 0; i < N; ++i) pack[i] = data[offset<kAxis>(at) + i * strides.step[kAxis]];
      return pack;
    }
  }

  template <class Loaded>
  DEVICE T element(const Loaded& loaded, int i) const {
    if constexpr (kAccess == Access::kAligned) return unpack<T>(loaded)[i];
    else if constexpr (kAccess == Access::kBroadcast) return loaded;
    else return loaded[i];
  }

  DEVICE void prefetch(const Point<I, kRank>& at) const { prefetch_to_l2(from(at).data); }

  template <int kAxis, int N>
  DEVICE void write(const Point<I, kRank>& at, const Pack<T, N>& pack) const {
    static_assert(kAccess == Access::kAligned || N == 1, "the planner aligns packs to the result");
    store(data + offset<kAxis>(at), pack);
  }

 protected:
  template <int kAxis>
  DEVICE I offset(const Point<I, kRank>& at) const {
    Strides<I, kRank> known = strides;  // a constant step folds into the instruction
    if constexpr (kAccess != Access::kStrided) known.step[kAxis] = kAccess == Access::kAligned;
    return known.offset(at);
  }
};

struct Nothing {};

// A value that came as a kernel argument.
template <class T>
struct ScalarLeaf {
  using Element = T;
  static constexpr Access kAccess = Access::kBroadcast;
  T value;

  template <class At>
  DEVICE ScalarLeaf from(const At&) const {
    return *this;
  }
  template <int, int, class At>
  DEVICE Nothing load(const At&) const {
    return {};
  }
  template <class At>
  DEVICE void prefetch(const At&) const {}
  DEVICE T element(Nothing, int) const { return value; }
};

// An element's own position along an axis, plus `first`. It takes no memory.
template <class I, int kRank>
struct PositionLeaf {
  using Element = i64;
  static constexpr Access kAccess = Access::kBroadcast;
  i64 first;
  Strides<I, kRank> strides;

  struct Run {
    i64 first;
    I step;
  };

  DEVICE PositionLeaf from(const Point<I, kRank>& at) const {
    return {first + strides.offset(at), strides};
  }
  template <int, int kAxis>
  DEVICE Run load(const Point<I, kRank>& at) const {
    return {from(at).first, strides.step[kAxis]};
  }
  DEVICE i64 element(Run run, int i) const { return run.first + i * run.step; }
};

// One axis of a table whose positions are the values of a tree, and the chain of those after it.
template <class IndexTree, bool kChecks, class Next>
struct IndexedAxis {
  i64 size, step;
  Bounds bounds;
  Next next;

  // Whether the indices of element i of a pack are all positions as they stand.
  template <class L, class Values>
  DEVICE bool is_inside(const L& leaves, const Values& loaded, int i) const {
    const bool own = u64(IndexTree::of(leaves, loaded, i, Nothing{})) < u64(size);
    return own & next.is_inside(leaves, loaded, i);
  }

  // Moves `address` along each axis, for that element. False if an index is skipped.
  template <bool kInside, class T, class L, class Values>
  DEVICE bool move(T*& address, const L& leaves, const Values& loaded, int i) const {
    const auto index = IndexTree::of(leaves, loaded, i, Nothing{});
    const i64 position = kInside   ? i64(index)
                         : kChecks ? resolve(index, size, bounds)
                                   : resolve_unchecked(index, size, bounds.outside);
    address += position * step;
    const bool has_position = kInside || position != kNoPosition;
    return next.template move<kInside>(address, leaves, loaded, i) && has_position;
  }
};

struct NoIndexedAxis {
  template <class L, class Values>
  DEVICE bool is_inside(const L&, const Values&, int) const {
    return true;
  }
  template <bool, class T, class L, class Values>
  DEVICE bool move(T*&, const L&, const Values&, int) const {
    return true;
  }
};

// Where a pack along the loop kAxis would start in a table if all its indices were 0.
template <class I, int kAxis>
struct Unindexed {
  I offset;
};

// `table[indices]`, in which a skipped index gives 0. The strides are those of the axes that are
// not indexed, so under kBroadcast each element of a pack has its own indices, and otherwise all
// share.
template <class T, Access kAccess, class I, int kRank, class Axes>
struct GatherLeaf : Leaf<T, kAccess, I, kRank> {
  using Table = Leaf<T, kAccess, I, kRank>;
  Axes axes;

  DEVICE GatherLeaf from(const Point<I, kRank>& at) const { return {Table::from(at), axes}; }

  template <int, int kAxis>
  DEVICE Unindexed<I, kAxis> load(const Point<I, kRank>& at) const {
    return {Table::template offset<kAxis>(at)};
  }

  template <int N, class L, class Values>
  DEVICE bool is_inside(const L& leaves, const Values& loaded) const {
    bool inside = true;
#pragma unroll
    for (int i = 0; i < (kAccess == Access::kBroadcast ? N : 1); ++i)
      inside &= axes.is_inside(leaves, loaded, i);
    return inside;
  }

  template <int N, bool kInside, int kAxis, class L, class Values>
  DEVICE Pack<T, N> gather(Unindexed<I, kAxis> start, const L& leaves, const Values& loaded) const {
    Pack<T, N> pack = {};
    T* first = Table::data + start.offset;
    if constexpr (kAccess == Access::kBroadcast) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        T* address = first;
        if (axes.template move<kInside>(address, leaves, loaded, i)) pack[i] = *address;
      }
    } else if (axes.template move<kInside>(first, leaves, loaded, 0)) {
      const Table row = {first, Table::strides};
      const auto elements = row.template load<N, kAxis>({});
#pragma unroll
      for (int i = 0; i < N; ++i) pack[i] = row.element(elements, i);
    }
    return pack;
  }

  template <int N>
  DEVICE T element(const Pack<T, N>& pack, int i) const {
    return pack[i];
  }
};

// Only a leaf that is still `Unindexed` has a share in the second round of loads.
template <class Own>
constexpr bool kIsUnindexed = false;
template <class I, int kAxis>
constexpr bool kIsUnindexed<Unindexed<I, kAxis>> = true;

// What has been loaded of each leaf.
template <class First, class Rest>
struct Loaded {
  First first;
  Rest rest;
};

// A linked list that ends in `NoLeaves`.
struct NoLeaves {
  template <class At>
  DEVICE NoLeaves from(const At&) const {
    return {};
  }
  template <int, int, class At>
  DEVICE Nothing load(const At&) const {
    return {};
  }
  template <int, class L, class Values>
  DEVICE bool is_inside(Nothing, const L&, const Values&) const {
    return true;
  }
  template <int, bool, class L, class Values>
  DEVICE Nothing gather(Nothing, const L&, const Values&, bool) const {
    return {};
  }
  template <int>
  DEVICE int to_boundary() const {  // no leaf is aligned, as a table's rows need not be
    return 0;
  }
};

template <class First, class Rest>
struct Leaves {
  First first;
  Rest rest;

  template <class At>
  DEVICE Leaves from(const At& at) const {
    return {first.from(at), rest.from(at)};
  }

  template <int N, int kAxis, class At>
  DEVICE auto load(const At& at) const {
    const auto head = first.template load<N, kAxis>(at);
    const auto tail = rest.template load<N, kAxis>(at);
    return Loaded<decltype(first.template load<N, kAxis>(at)),
                  decltype(rest.template load<N, kAxis>(at))>{head, tail};
  }

  // In these two, `own` is this list's part of what has been `loaded` of `all` the leaves.
  template <int N, class Own, class L, class Values>
  DEVICE bool is_inside(const Own& own, const L& all, const Values& loaded) const {
    bool inside = rest.template is_inside<N>(own.rest, all, loaded);
    if constexpr (kIsUnindexed<decltype(own.first)>)
      inside &= first.template is_inside<N>(all, loaded);
    return inside;
  }

  template <int N, bool kInside, class Own, class L, class Values>
  DEVICE auto gather(const Own& own, const L& all, const Values& loaded, bool is_loaded) const {
    auto tail = rest.template gather<N, kInside>(own.rest, all, loaded, is_loaded);
    if constexpr (kIsUnindexed<decltype(own.first)>) {
      Pack<typename First::Element, N> head = {};
      if (is_loaded) head = first.template gather<N, kInside>(own.first, all, loaded);
      return Loaded<decltype(head), decltype(tail)>{head, tail};
    } else {
      return Loaded<decltype(own.first), decltype(tail)>{own.first, tail};
    }
  }

  template <int kNumber, class Values>
  DEVICE auto element(const Values& loaded, int i) const {
    if constexpr (kNumber == 0) return first.element(loaded.first, i);
    else return rest.template element<kNumber - 1>(loaded.rest, i);
  }

  // The elements before the first aligned pack of N. All the aligned leaves agree on it.
  template <int N>
  DEVICE int to_boundary() const {
    if constexpr (First::kAccess == Access::kAligned) return elements_to_boundary<N>(first.data);
    else return rest.template to_boundary<N>();
  }
};

// ---- Trees. `of(leaves, loaded, i, given)` is the value for element i of a pack. ----

template <int kNumber>
struct Input {
  template <class L, class Values, class G>
  static DEVICE auto of(const L& leaves, const Values& loaded, int i, const G&) {
    return leaves.template element<kNumber>(loaded, i);
  }
};

// The value that the kernel itself has computed, such as a line's sum, for the arithmetic after it.
struct Given {
  template <class L, class Values, class G>
  static DEVICE G of(const L&, const Values&, int, const G& given) {
    return given;
  }
};

// A functor has `static apply(arguments...)`. It rounds its result, and lets none contract into a
// fused multiply-add with another's, so a tree gives the bits that one kernel a node would.
template <class Functor, class... Arguments>
struct Map {
  template <class L, class Values, class G>
  static DEVICE auto of(const L& leaves, const Values& loaded, int i, const G& given) {
    return Functor::apply(Arguments::of(leaves, loaded, i, given)...);
  }
};

template <class To>
struct Cast {
  template <class From>
  static DEVICE To apply(From x) {
    return convert<To>(x);
  }
};

// The device's own cast from a float to an integer or a bool, which is CuPy's. It saturates.
template <class To>
struct Truncate {
  template <class From>
  static DEVICE To apply(From x) {
    return To(convert<Select<kIsHalf<From>, float, From>>(x));
  }
};

template <class T, class Tree, class L>
struct Expression {
  using Element = T;
  L leaves;

  // The same expression, with every array advanced to a point.
  template <class At>
  DEVICE Expression from(const At& at) const {
    return {leaves.from(at)};
  }

  template <int N, int kAxis, class At>
  DEVICE auto load(const At& at) const {
    return leaves.template load<N, kAxis>(at);
  }

  // What was loaded, with the elements that its indices select. Doing it again changes nothing.
  template <int N, class Values>
  DEVICE auto gather(const Values& loaded, bool is_loaded = true) const {
    // One test of all the indices leaves the usual path's loads with no branch between them.
    if (!is_loaded || leaves.template is_inside<N>(loaded, leaves, loaded))
      return leaves.template gather<N, true>(loaded, leaves, loaded, is_loaded);
    return leaves.template gather<N, false>(loaded, leaves, loaded, true);
  }

  template <int N, class Values, class G = Nothing>
  DEVICE Pack<T, N> evaluate(const Values& loaded, const G& given = {}) const {
    const auto values = gather<N>(loaded);
    Pack<T, N> pack;
#pragma unroll
    for (int i = 0; i < N; ++i) pack[i] = Tree::of(leaves, values, i, given);
    return pack;
  }

  // One element, at any alignment.
  template <int kAxis, class At, class G = Nothing>
  DEVICE T at(const At& point, const G& given = {}) const {
    return evaluate<1>(load<1, kAxis>(point), given)[0];
  }
};

}  // namespace cupyops
