// Detects crowding: so many points on one pixel that a float32 sum of their gradients would lose
// accuracy.
#pragma once

#include "grid_sample/grid_sample.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

/// Probes a subset of the points [first, end), which are numbered consecutively through all
/// samples. The answer depends on the grid alone, and is almost certainly true once a thousand
/// points share a pixel.
bool points_are_crowded(const Sampling& sampling, int64_t first, int64_t end);

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
