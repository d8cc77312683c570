// The `across_samples` path, for many images with a few points each. One plan covers the points of
// neighbouring samples, which would each fill only a corner of a vector. The taps are then scalar.
#pragma once

#include "grid_sample/grid_sample.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

/// `can_store` is false where the caller's result would be rounded more than once.
bool choose_across_samples(const Sampling& sampling, bool can_store = true);

void across_samples(const GridSample& problem);
void across_samples(const GridSampleGridGrad& problem);
/// Adds up in the result, so its type must not be half.
void across_samples(const GridSampleInputGrad& problem);

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
