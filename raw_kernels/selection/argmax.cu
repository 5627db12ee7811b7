// argmax and argmin. A line is a set of elements that are reduced together.
//
// Elements are compared by `merit`, an unsigned integer that is largest for the element to find. A
// scanner says how one thread reads its fragment of a line:
//
//   kLines                              neighbouring lines that the thread takes at once
//   scan(line, first, end, step, best)  raises best[0 .. kLines) over units first, first + step,
//                                       ... below `end`. A unit is what one load reads.
#include "common/offsets.cuh"
#include "common/platform.cuh"
#include "primitives/merit.cuh"

namespace cupyops::argmax {

// A search starts from zeros: if no merit is above 0, all are equal and position 0 is right.
template <class M, class I>
struct Candidate {
  M merit;
  I position;

  DEVICE void merge(Candidate other) {
    if (merit < other.merit || (merit == other.merit && other.position < position)) *this = other;
  }

  // `merge`, for a position after all those seen so far.
  DEVICE void append(Candidate later) {
    if (merit < later.merit) *this = later;
  }
};

// Calls use(unit, read(unit)) for each unit in order, with kItems reads before the first use.
template <int kItems, class I, class Read, class Use>
DEVICE void for_each_unit(I first, I end, I step, Read read, Use use) {
#pragma unroll 1
  for (; first < end; first += kItems * step) {
    decltype(read(first)) items[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i * step < end - first) items[i] = read(first + i * step);
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i * step < end - first) use(first + i * step, items[i]);
    }
  }
}

// Contiguous lines. A unit is an aligned pack, and the loop compares only each pack's best merit.
template <class T, bool kMax, int kItems, class I, int kOuter>
struct RowScanner {
  using Best = Candidate<Merit<T>, I>;
  static constexpr int kLines = 1, kPack = kPackBytes / sizeof(T);

  const T* data;
  OffsetCalculator<I, kOuter> start_of;
  I length;

  DEVICE void scan(I line, I first, I end, I step, Best* best) const {
    const T* row = data + start_of(line);
    const I head = min<I>(elements_to_boundary<kPack>(row), length);
    const I packs = Bits<sizeof(I)>(length - head) / kPack;
    Packed<T, kPack> winner = {};
    for_each_unit<kItems>(
        first, min(end, packs), step,
        [&](I unit) { return Memory<T>{row + head}.template packed<kPack>(unit * kPack); },
        [&](I unit, Packed<T, kPack> pack) {
          const Merit<T> found = best_merit<kMax>(unpack<T>(pack));
          if (best->merit < found) *best = {found, head + unit * kPack}, winner = pack;
        });
    if (Merit<T>{} < best->merit) {
      int within = kPack - 1;
#pragma unroll
      for (int i = kPack - 2; i >= 0; --i) {
        if (merit<kMax>(unpack<T>(winner)[i]) == best->merit) within = i;
      }
      best->position += within;
    }
    // The elements before and after the packs go to the threads with the first units. With
    // very short parts several threads read one, which does no harm.
    for (I edge = first; edge < length - packs * kPack; edge += step) {
      const I position = edge < head ? edge : edge + packs * kPack;
      best->merge({merit<kMax>(row[position]), position});
    }
  }
};

// Lines of any strides. A unit is one element of each of kPack lines that are adjacent in memory.
// The inner loops are in memory order, so with several of them positions may come in any order.
template <class T, bool kMax, int kItems, int kPack, class I, int kOuter, int kInner>
struct StridedScanner {
  using Best = Candidate<Merit<T>, I>;
  static constexpr int kLines = kPack;

  const T* data;
  OffsetCalculator<I, kOuter> start_of;
  OffsetCalculator<I, kInner> offset_of;
  Strides<I, kInner> positions;

  DEVICE void scan(I line, I first, I end, I step, Best* best) const {
    const Memory<T> lines = {data + start_of(line)};
    for_each_unit<kItems>(
        first, end, step, [&](I unit) { return lines.template packed<kPack>(offset_of(unit)); },
        [&](I unit, Packed<T, kPack> pack) {
#pragma unroll
          for (int i = 0; i < kPack; ++i) {
            const Merit<T> found = merit<kMax>(unpack<T>(pack)[i]);
            if constexpr (kInner == 1) best[i].append({found, unit});
            else best[i].merge({found, positions.offset(offset_of.shape.unravel(unit))});
          }
        });
  }
};

// The candidates that an earlier launch found in the parts of each line. A unit is one of them.
template <class T, int kItems, class I>
struct PartScanner {
  using Best = Candidate<Merit<T>, I>;
  static constexpr int kLines = 1;

  const Best* candidates;
  I parts;

  DEVICE void scan(I line, I first, I end, I step, Best* best) const {
    for_each_unit<kItems>(
        first, end, step, [&](I part) { return candidates[line * parts + part]; },
        [&](I, Best candidate) { best->merge(candidate); });
  }
};

// How blocks and threads divide the work. The threads of a group differ in `lane_bits` bits of
// their index, from `first_lane_bit` on: its lowest bits for rows, and its highest for columns.
template <class I>
struct Tiling {
  I lines, units;
  FastDivmod<I> tiles;
  I parts, part_units;
  int first_lane_bit, lane_bits;

  DEVICE int lane() const { return threadIdx.x >> first_lane_bit & ((1 << lane_bits) - 1); }
  DEVICE int group() const {
    return first_lane_bit ? threadIdx.x & ((1 << first_lane_bit) - 1) : threadIdx.x >> lane_bits;
  }

  // A butterfly over the group, through `shared` where the partner is in another warp.
  template <class Best>
  DEVICE void merge(Best& best, Best* shared) const {
    for (int bit = 1 << first_lane_bit; bit < 1 << (first_lane_bit + lane_bits); bit *= 2) {
      if (bit < kWarp) {
        best.merge(shuffle_xor(best, bit));
      } else {
        __syncthreads();
        shared[threadIdx.x] = best;
        __syncthreads();
        best.merge(shared[threadIdx.x ^ bit]);
      }
    }
  }
};

}  // namespace cupyops::argmax

namespace cupyops {

// A block owns one part of a tile of lines, a group of its threads that part of Scanner::kLines
// lines, and a thread every lanes-th unit of it. Lines of one part get their position in `out`.
// Otherwise each part's best goes to candidates[line][part], for a launch with a PartScanner.
// kBestBytes is what the planner allowed for a candidate, there and in shared memory.
template <class Out, int kBestBytes, class Scanner, class I, class Offsets>
DEVICE void arg_reduce(Scanner scanner, argmax::Tiling<I> tiling,
                       typename Scanner::Best* candidates, NonDeduced<Out>* out,
                       Offsets offset_of) {
  using Best = typename Scanner::Best;
  static_assert(sizeof(Best) <= kBestBytes);
  for (I task = blockIdx.x; task < tiling.tiles.value * tiling.parts; task += gridDim.x) {
    // From the last tile back, as the end of an input that was just written is still in the L2.
    const I part = tiling.tiles.quotient(task), tile = (part + 1) * tiling.tiles.value - 1 - task;
    const I line = (tile * (kBlock >> tiling.lane_bits) + tiling.group()) * Scanner::kLines;
    const I first = part * tiling.part_units, end = min(first + tiling.part_units, tiling.units);
    const bool in_range = line < tiling.lines;
    Best best[Scanner::kLines] = {};
    if (in_range) scanner.scan(line, first + tiling.lane(), end, I(1) << tiling.lane_bits, best);
#pragma unroll
    for (int i = 0; i < Scanner::kLines; ++i) {
      tiling.merge(best[i], dynamic_shared<Best>());
      if (!in_range || tiling.lane() != 0) continue;
      if (tiling.parts > 1) candidates[(line + i) * tiling.parts + part] = best[i];
      else out[offset_of(line + i)] = Out(best[i].position);
    }
  }
}

}  // namespace cupyops
