// The reductions along axes: lines_reduce.cuh, with this family's reducers.
#include "primitives/functors.cuh"
#include "reductions/positions.cuh"
#include "reductions/sums.cuh"
