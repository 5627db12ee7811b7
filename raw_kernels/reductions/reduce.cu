// The reductions along axes: lines_reduce.cuh, with this family's reducers.
#include "primitives/functors.cuh"
#include "primitives/functors_terms.cuh"
#include "primitives/lines_reduce_short.cuh"
#include "reductions/counts.cuh"
#include "reductions/folds.cuh"
#include "reductions/positions.cuh"
#include "reductions/sums.cuh"
#include "reductions/variances.cuh"
