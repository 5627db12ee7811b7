// Makes the benchmarks' inputs and judges their results, in float64.
//
// It shares no code with the library and is plain on purpose: every kernel is one loop over
// elements, and dtypes are run-time tags, so that a single compile serves every workload.

using i64 = long long;
using u64 = unsigned long long;
using u16 = unsigned short;

#define KERNEL extern "C" __global__ void
#define FOR_EACH(i, count)                                              \
  for (i64 i = i64(blockIdx.x) * blockDim.x + threadIdx.x; i < (count); \
       i += i64(gridDim.x) * blockDim.x)

enum Type : i64 { F16, BF16, F32, F64, I32, I64, BOOL, I8, I16 };
enum Distribution : i64 { UNIFORM, ZIPF, ADJACENT, EQUAL, PERMUTATION };

constexpr u64 SIGN = 1ull << 63;
constexpr u64 INFINITE = 0x7ffull << 52;
constexpr double ROUNDOFF = 0x1p-53;  // of the references themselves

__device__ u64 bits(double x) { return __double_as_longlong(x); }
__device__ double from_bits(u64 x) { return __longlong_as_double(x); }

// A dense array, or None.
struct Array {
  void* data;
  Type type;
  i64 size;

  template <class T>
  __device__ T& at(i64 i) const {
    return static_cast<T*>(data)[i];
  }

  // An absent array of indices is the identity.
  __device__ i64 index(i64 i) const { return !data ? i : type == I32 ? at<int>(i) : at<i64>(i); }

  __device__ double operator[](i64 i) const {
    if (type == F64) return at<double>(i);
    if (type == F32) return at<float>(i);
    if (type == BF16) return __uint_as_float(unsigned(at<u16>(i)) << 16);
    if (type == BOOL) return at<bool>(i);
    if (type == I8) return at<signed char>(i);
    if (type == I16) return at<short>(i);
    if (type != F16) return index(i);
    const u64 half = at<u16>(i), magnitude = half & 0x7fff;
    if (magnitude >= 0x7c00) return from_bits(INFINITE);  // no right answer here is inf or NaN
    return from_bits(half >> 15 << 63 | magnitude << 42) * 0x1p1008;
  }

  __device__ void set(i64 i, double x) const {  // truncates to 16 bits
    if (type == F16) at<u16>(i) = bits(x) >> 63 << 15 | bits(fabs(x) * 0x1p-1008) >> 42;
    if (type == BF16) at<u16>(i) = __float_as_uint(float(x)) >> 16;
    if (type == F32) at<float>(i) = x;
    if (type == F64) at<double>(i) = x;
    if (type == I32) at<int>(i) = x;
    if (type == I64) at<i64>(i) = x;
    if (type == BOOL) at<bool>(i) = x;
    if (type == I8) at<signed char>(i) = i64(x);
    if (type == I16) at<short>(i) = i64(x);
  }
};

// ---- Inputs ----

__device__ u64 mix(u64 seed, u64 i) {  // SplitMix64
  u64 x = (seed << 48 ^ i) * 0x9e3779b97f4a7c15ull;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
  x = (x ^ x >> 27) * 0x94d049bb133111ebull;
  return x ^ x >> 31;
}

__device__ double uniform(u64 seed, u64 i) { return (mix(seed, i) >> 11) * 0x1p-53; }

// Where a random permutation of [0, size) sends x. Each step is a bijection of the enclosing power
// of two, repeated until it lands inside.
__device__ i64 shuffle(u64 x, u64 size, u64 key) {
  const int width = 64 - __clzll(size);
  do {
    for (int round = 1; round <= 4; ++round) {
      const u64 secret = mix(round, key);
      x = (x * (secret | 1) + (secret >> 32)) & ((1ull << width) - 1);
      x ^= x >> (width + 1) / 2;
    }
  } while (x >= size);
  return x;
}

KERNEL fill_normal(Array out, i64 seed) {
  FOR_EACH(i, out.size) {
    const double radius = sqrt(-2 * log(1 - uniform(seed, 2 * i)));
    out.set(i, radius * cos(6.283185307179586 * uniform(seed, 2 * i + 1)));
  }
}

// A permutation runs along the middle axis of (outer, size, inner).
KERNEL fill_indices(Array out, i64 seed, Distribution distribution, i64 size, i64 inner) {
  FOR_EACH(i, out.size) {
    const double u = uniform(seed, i);
    if (distribution == UNIFORM) out.set(i, mix(seed, i) % size);
    const i64 rank = (i64(pow(size + 1.0, u)) - 1) % size;
    if (distribution == ZIPF) out.set(i, shuffle(rank, size, seed));
    if (distribution == ADJACENT) out.set(i, rank);
    if (distribution == EQUAL) out.set(i, size / 2);
    if (distribution == PERMUTATION) {
      out.set(i, shuffle(i / inner % size, size, i / inner / size * inner + i % inner));
    }
  }
}

// Ones, thinned out with zeros so that about `most` of them reach any element of the target.
KERNEL fill_ones(Array out, i64 seed, Array indices, Array counts, i64 width, double most) {
  FOR_EACH(i, out.size) out.set(i, uniform(seed, i) * counts[indices.index(i / width)] < most);
}

// Factors of either sign, so near to one that the product at any element of the target is too.
KERNEL fill_factors(Array out, i64 seed, Array indices, Array counts, i64 width) {
  FOR_EACH(i, out.size) {
    const double size = exp((uniform(seed, 2 * i) - 0.5) / sqrt(counts[indices.index(i / width)]));
    out.set(i, uniform(seed, 2 * i + 1) < 0.5 ? -size : size);
  }
}

// ---- References ----

// Inputs are small enough that float64 needs no shift by the maximum. `lanes` threads share a row.
KERNEL sum_exponentials(Array sums, Array x, i64 width, i64 inner, i64 lanes) {
  FOR_EACH(i, sums.size * lanes) {
    const i64 outer = i / inner / lanes, column = i % inner;
    double sum = 0;
    for (i64 k = i / inner % lanes; k < width; k += lanes) {
      sum += exp(x[(outer * width + k) * inner + column]);
    }
    atomicAdd(&sums.at<double>(outer * inner + column), sum);
  }
}

KERNEL count_indices(Array counts, Array indices) {
  FOR_EACH(i, indices.size) atomicAdd(&counts.at<u64>(indices.index(i)), 1ull);
}

KERNEL sum_rows(Array sums, Array magnitudes, Array values, Array indices, i64 width) {
  FOR_EACH(i, values.size) {
    const i64 to = indices.index(i / width) * width + i % width;
    atomicAdd(&sums.at<double>(to), values[i]);
    atomicAdd(&magnitudes.at<double>(to), fabs(values[i]));
  }
}

KERNEL multiply_rows(Array logarithms, Array negatives, Array values, Array indices, i64 width) {
  FOR_EACH(i, values.size) {
    const i64 to = indices.index(i / width) * width + i % width;
    atomicAdd(&logarithms.at<double>(to), log(fabs(values[i])));
    if (values[i] < 0) atomicAdd(&negatives.at<double>(to), 1.0);
  }
}

// An integer that sorts as x does, and above zero.
__device__ u64 rank(double x) { return bits(x) & SIGN ? ~bits(x) : bits(x) | SIGN; }

KERNEL rank_rows(Array ranks, Array values, Array indices, i64 width) {
  FOR_EACH(i, values.size) {
    atomicMax(&ranks.at<u64>(indices.index(i / width) * width + i % width), rank(values[i]));
  }
}

// ---- Checks ----

// Keeps the largest error, as a multiple of its bound. A bound of zero asks for equality.
struct Judge {
  Array verdict;
  u64 worst = 0;

  __device__ void operator()(double got, double want, double bound = 0) {
    const u64 error = got == want ? 0 : bits(fabs(got - want) / bound) & ~SIGN;  // NaN sorts last
    if (error > worst) worst = error;
  }

  __device__ ~Judge() {
    if (worst > verdict.at<u64>(0)) atomicMax(&verdict.at<u64>(0), worst);
  }
};

__device__ double ulp16(Type type, double x) {
  const double binade = from_bits(bits(x) & INFINITE);
  return type == F16 ? fmax(binade * 0x1p-10, 0x1p-24) : binade * 0x1p-7;
}

// What the softmax family promises for a result of this size, plus the reference's own error.
__device__ double softmax_bound(Type type, double size, i64 additions) {
  if (type <= BF16) return ulp16(type, size);
  return size * ((type == F32 ? 1e-5 : 1e-13) + additions * ROUNDOFF);
}

// Any order of additions errs by at most `additions * roundoff * magnitude` (Jeannerod and Rump,
// 2013). With `wide`, 16-bit floats are added in float32 and rounded once.
__device__ double sum_bound(Type type, bool wide, double additions, double magnitude, double sum) {
  const double roundoffs[] = {0x1p-11, 0x1p-8, 0x1p-24, 0x1p-53};
  const bool widened = wide && type <= BF16;
  const double rounding = widened && additions ? ulp16(type, sum) : 0;
  return additions * (roundoffs[widened ? F32 : type] + ROUNDOFF) * magnitude + rounding;
}

KERNEL check_softmax(Array verdict, Array result, Array x, Array sums, i64 width, i64 inner,
                     i64 additions, i64 logarithm) {
  Judge judge{verdict};
  FOR_EACH(i, x.size) {
    const double sum = sums[i / inner / width * inner + i % inner];
    const double want = logarithm ? x[i] - log(sum) : exp(x[i]) / sum;
    const double size = logarithm ? fmax(1.0, fabs(want)) : want;
    judge(result[i], want, softmax_bound(result.type, size, additions));
  }
}

// With labels, the cross entropy.
KERNEL check_logsumexp(Array verdict, Array result, Array x, Array sums, Array labels, i64 width,
                       i64 additions) {
  Judge judge{verdict};
  FOR_EACH(i, sums.size) {
    const double want = log(sums[i]) - (labels.data ? x[i * width + labels.index(i)] : 0);
    judge(result[i], want, softmax_bound(result.type, fmax(1.0, fabs(want)), additions));
  }
}

// `taken` is (outer, n, inner) and `array` is (outer, size, inner). With `along`, every element of
// `taken` has an index of its own.
KERNEL check_take(Array verdict, Array taken, Array array, Array indices, i64 n, i64 size,
                  i64 inner, i64 along) {
  Judge judge{verdict};
  FOR_EACH(i, taken.size) {
    const i64 index = indices.index(along ? i : i / inner % n);
    judge(taken[i], array[(i / inner / n * size + index) * inner + i % inner]);
  }
}

KERNEL check_pairs(Array verdict, Array result, Array array, Array rows, Array columns, i64 width) {
  Judge judge{verdict};
  FOR_EACH(i, result.size) judge(result[i], array[rows.index(i) * width + columns.index(i)]);
}

// Without counts, the sums must be exact.
KERNEL check_sums(Array verdict, Array result, Array initial, Array sums, Array magnitudes,
                  Array counts, i64 width, i64 wide) {
  Judge judge{verdict};
  FOR_EACH(i, result.size) {
    const double want = initial[i] + sums[i], magnitude = fabs(initial[i]) + magnitudes[i];
    const double additions = counts.data ? counts[i / width] : 0;
    judge(result[i], want, sum_bound(result.type, wide, additions, magnitude, want));
  }
}

// Integers wrap.
KERNEL check_integer_sums(Array verdict, Array result, Array initial, Array sums, i64 width_bits) {
  Judge judge{verdict};
  FOR_EACH(i, result.size)
  judge(u64(i64(initial[i] + sums[i] - result[i])) << (64 - width_bits), 0);
}

// Each factor costs one rounding, and the reference a few of its own.
KERNEL check_products(Array verdict, Array result, Array initial, Array logarithms, Array negatives,
                      Array counts, i64 width) {
  Judge judge{verdict};
  const double roundoff = (result.type == F32 ? 0x1p-24 : 0x1p-53) + 8 * ROUNDOFF;
  FOR_EACH(i, result.size) {
    const double want = initial[i] * exp(logarithms[i]) * (i64(negatives[i]) % 2 ? -1 : 1);
    judge(result[i], want, fabs(want) * expm1(counts[i / width] * roundoff));
  }
}

KERNEL check_maxima(Array verdict, Array result, Array initial, Array ranks) {
  Judge judge{verdict};
  FOR_EACH(i, result.size) {
    const u64 top = ranks.at<u64>(i);
    const double value = from_bits(top & SIGN ? top ^ SIGN : ~top);
    judge(result[i], top > rank(initial[i]) ? value : initial[i]);
  }
}

KERNEL check_segments(Array verdict, Array result, Array table, Array indices, Array offsets,
                      i64 width) {
  Judge judge{verdict};
  FOR_EACH(i, result.size) {
    const i64 first = offsets.index(i / width), last = offsets.index(i / width + 1);
    double sum = 0, magnitude = 0;
    for (i64 k = first; k < last; ++k) {
      const double value = table[indices.index(k) * width + i % width];
      sum += value;
      magnitude += fabs(value);
    }
    judge(result[i], sum, sum_bound(result.type, true, last - first, magnitude, sum));
  }
}

KERNEL check_close(Array verdict, Array result, Array expected, double absolute, double relative) {
  Judge judge{verdict};
  FOR_EACH(i, expected.size) {
    judge(result[i], expected[i], absolute + relative * fabs(expected[i]));
  }
}
