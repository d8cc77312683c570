// The CUDA paths of grid sampling. The general kernels take every call. The planar and the staged
// ones are tuned for the common call: linear interpolation of images and volumes in float32 or a
// half type, without directions or a fill value, on tensors that 32-bit indices cover.
#pragma once

#include "common/cuda/scatter.cuh"
#include "grid_sample/grid_sample.h"

namespace ms_ops::grid_sample::cuda {

/// One or both gradients. The one that is not wanted is null.
struct Backward {
  const Sampling& sampling;
  const Input& dout;
  const Output *dimage, *dgrid;
};

void sample_in_general(const GridSample& problem, Stream& stream);
void grid_gradient_in_general(const Backward& problem, Stream& stream);
void input_gradient_in_general(const Backward& problem, Sums sums, Stream& stream);

/// Reads the image where it lies. With `in_windows`, a block sums a tile of a dense grid's
/// gradients in shared memory before it adds them to the image's.
void sample_planar(const GridSample& problem, Stream& stream);
void differentiate_planar(const Backward& problem, bool in_windows, Stream& stream);

/// Works on a copy of the image with its channels side by side.
void sample_staged(const GridSample& problem, Stream& stream);
void differentiate_staged(const Backward& problem, Stream& stream);

// Last steps that the paths share.

/// Overwrites the input's gradient at the pixels where float32 sums have had too many terms. Each
/// sample must have an image of its own, and all of them together fewer than 2^32 terms.
void sum_crowded_pixels_again(const Backward& problem, Stream& stream);

/// Sums `partials`, an array (count / size, groups, size) of the compute type, over its groups.
void sum_groups(const Output& partials, int64_t groups, int64_t size, int64_t count,
                const Output& dgrid, Stream& stream);
void round_sums(float* sums, int64_t count, const Output& dimage, Stream& stream);

}  // namespace ms_ops::grid_sample::cuda
