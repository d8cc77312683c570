// Whether many points fall on one pixel, so that a float32 sum of their gradients would drift.
#pragma once

#include "grid_sample/grid_sample.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

/// Looks at a sample of the points [first, end), which are counted through all the grids. The
/// answer depends on the grid alone, and is nearly certain once a thousand points share a pixel.
bool points_crowd(const Sampling& sampling, int64_t first, int64_t end);

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
