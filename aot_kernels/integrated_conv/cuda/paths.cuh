// The CUDA paths of the convolution, and the sums that their backward passes share.
#pragma once

#include "blocks/rows/cuda/reduce.cuh"
#include "integrated_conv/integrated_conv.h"

namespace ms_ops::integrated_conv::cuda {

/// Partial sums of the weights' gradients in scratch. Each channel has `splits` rows, one for each
/// block that works on it, and a row holds pos_add's taps and then pos_mul's.
struct WeightSums {
  double* rows;
  int64_t splits;

  WeightSums(const ConvLayout& layout, int64_t split_count, Stream& stream)
      : rows(stream.scratch<double>(layout.all_channels() * split_count * 2 * layout.taps())),
        splits(split_count) {}
};

/// For any problem.
void forward_by_tiles(const IntegratedConv& problem, Stream& stream);
WeightSums backward_by_tiles(const IntegratedConvGrad& problem, Stream& stream);

/// For a 3x3 window on planes that fit shared memory. Gives how many of them a block takes when its
/// kernel holds `tensors` tensors there, or 0 if the path cannot run.
int small_planes_per_block(const ConvOperands& problem, int tensors);
inline constexpr int kForwardTensors = 2, kBackwardTensors = 5;
void forward_by_small_planes(const IntegratedConv& problem, Stream& stream);
WeightSums backward_by_small_planes(const IntegratedConvGrad& problem, Stream& stream);

/// Follows either backward pass, once the weights' gradients are written (see by_formula.h).
void redo_by_formula(const IntegratedConvGrad& problem, Stream& stream);

}  // namespace ms_ops::integrated_conv::cuda
