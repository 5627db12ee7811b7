// The functors that the trees of expression.cuh may hold.
#pragma once

#include "primitives/expression.cuh"
