// The ways to compute a convolution. None takes an empty operand.
#pragma once

#include "convolution/convolution.h"

namespace ms_ops::convolution::MS_OPS_ISA {

/// As matrix products with the unfolded input, of which only a block exists at a time.
template <class T>
struct Products {
  /// With `transposes_weight`, the weight is (groups * in_channels, out_channels, 1).
  static void forward(const Convolution& problem, bool transposes_weight);
  static void input_gradient(const Convolution& problem);
  static void weight_gradient(const Convolution& problem);
};

/// Directly, for groups of one input and one output channel.
template <class T>
struct Depthwise {
  static bool can_run(const Convolution& problem);
  static void forward(const Convolution& problem);
  static void input_gradient(const Convolution& problem);
  static void weight_gradient(const Convolution& problem);
};

/// One channel's bias, or 0.
template <class T>
T bias_of(const Convolution& problem, int64_t vmap_item, int64_t channel) {
  return problem.bias.data ? problem.bias.as<T>()[vmap_item][channel] : 0;
}

}  // namespace ms_ops::convolution::MS_OPS_ISA
