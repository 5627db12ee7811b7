// Cumulative sums and their like along an axis: lines_scan.cuh, with the operators.
#include "common/operators.cuh"
#include "primitives/functors.cuh"
#include "primitives/functors_terms.cuh"
#include "primitives/lines_scan.cuh"
