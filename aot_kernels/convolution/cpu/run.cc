// Picks each kernel's path.

#include <algorithm>

#include "common/core/paths.h"
#include "common/cpu/buffer.h"
#include "convolution/cpu/paths.h"

namespace ms_ops::convolution::MS_OPS_ISA {
namespace {

template <class T>
bool is_depthwise(const Convolution& problem) {
  // Its lanes are channels.
  constexpr int64_t kFewestChannels = 3;
  const bool can_run = Depthwise<T>::can_run(problem);
  return choose_path(can_run && problem.groups >= kFewestChannels,
                     {{"products"}, {"depthwise", can_run}});
}

/// The result of sums that have no terms.
template <class T>
void repeat_bias(const Convolution& problem, int64_t channels, int64_t plane) {
  const int64_t planes = problem.batch * channels;
  for (int64_t i = 0; i < problem.vmap_items * planes; ++i) {
    std::fill_n(problem.result.as<T>().data + i * plane, plane,
                bias_of<T>(problem, i / planes, i % channels));
  }
}

template <class T>
void forward(const Convolution& problem, Tag<T>) {
  if (problem.in_channels == 0) {
    repeat_bias<T>(problem, problem.groups * problem.out_channels, problem.geometry.output_plane());
  } else if (is_depthwise<T>(problem)) {
    Depthwise<T>::forward(problem);
  } else {
    Products<T>::forward(problem, false);
  }
}

/// Without a stride, the input's gradient is this convolution of `dout`, with the weight's channels
/// transposed and its taps reversed.
Convolution reversed(Convolution problem) {
  std::swap(problem.in_channels, problem.out_channels);
  problem.input = problem.dout;
  for (Axis& axis : problem.geometry.axes) {
    std::swap(axis.input, axis.output);
    axis.padding = (axis.window - 1) * axis.dilation - axis.padding;
  }
  return problem;
}

/// Gathering windows is cheaper than folding them, unless there are many more, or the copy of the
/// weight serves few positions.
bool flips_weight(const Convolution& problem) {
  constexpr int64_t kFewestPositions = 4096;
  const bool can_run = !problem.geometry.is_strided();
  const bool pays = problem.out_channels <= 2 * problem.in_channels &&
                    problem.batch * problem.geometry.input_plane() >= kFewestPositions;
  return choose_path(can_run && pays, {{"folded"}, {"flipped", can_run}});
}

template <class T>
void convolve_with_flipped_weight(const Convolution& problem) {
  const int64_t taps = problem.geometry.taps(), in = problem.in_channels;
  const int64_t out = problem.out_channels, group_size = in * out * taps;
  const Buffer<T> flipped(problem.vmap_items * problem.weight.item_size);
  for (int64_t group = 0; group < problem.vmap_items * problem.groups; ++group) {
    const T* from =
        problem.weight.as<T>()[group / problem.groups] + group % problem.groups * group_size;
    for (int64_t i = 0; i < out * in; ++i, from += taps) {
      std::reverse_copy(from, from + taps,
                        flipped.data() + group * group_size + (i % in * out + i / in) * taps);
    }
  }
  Convolution convolution = reversed(problem);
  convolution.weight.data = flipped.data();
  convolution.weight.map = {};
  Products<T>::forward(convolution, false);
}

template <class T>
void input_gradient(const Convolution& problem, Tag<T>) {
  const Geometry& geometry = problem.geometry;
  if (problem.out_channels == 0) {
    repeat_bias<T>(problem, problem.groups * problem.in_channels, geometry.input_plane());
  } else if (is_depthwise<T>(problem)) {
    Depthwise<T>::input_gradient(problem);
  } else if (geometry.is_pointwise()) {
    Products<T>::forward(reversed(problem), true);
  } else if (flips_weight(problem)) {
    convolve_with_flipped_weight<T>(problem);
  } else {
    Products<T>::input_gradient(problem);
  }
}

template <class T>
void weight_gradient(const Convolution& problem, Tag<T>) {
  if (problem.batch == 0) {
    std::fill_n(problem.result.as<T>().data, problem.vmap_items * problem.result.item_size, 0);
  } else if (is_depthwise<T>(problem)) {
    Depthwise<T>::weight_gradient(problem);
  } else {
    Products<T>::weight_gradient(problem);
  }
}

template <class Body>
void unless_empty(const Convolution& problem, Body body) {
  if (problem.result.item_size > 0) dispatch(ComputeTypes{}, problem.result.type, body);
}

}  // namespace

void run(const Conv& problem) {
  unless_empty(problem, [&](auto tag) { forward(problem, tag); });
}

void run(const ConvInputGrad& problem) {
  unless_empty(problem, [&](auto tag) { input_gradient(problem, tag); });
}

void run(const ConvWeightGrad& problem) {
  unless_empty(problem, [&](auto tag) { weight_gradient(problem, tag); });
}

void run(const ConvTranspose& problem) {
  unless_empty(problem, [&](auto tag) { input_gradient(problem, tag); });
}

}  // namespace ms_ops::convolution::MS_OPS_ISA
