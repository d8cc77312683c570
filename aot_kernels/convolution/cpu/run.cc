// Picks each kernel's path.

#include <algorithm>

#include "common/core/paths.h"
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

template <class T>
void input_gradient(const Convolution& problem, Tag<T>) {
  const Geometry& geometry = problem.geometry;
  if (problem.out_channels == 0) {
    repeat_bias<T>(problem, problem.groups * problem.in_channels, geometry.input_plane());
  } else if (is_depthwise<T>(problem)) {
    Depthwise<T>::input_gradient(problem);
  } else if (geometry.is_pointwise()) {
    // Nothing overlaps, so this is a convolution of `dout` with the transposed weight.
    Convolution transposed = problem;
    std::swap(transposed.in_channels, transposed.out_channels);
    transposed.input = problem.dout;
    Products<T>::forward(transposed, true);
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
  if (problem.result.item_size > 0) dispatch(ConvolutionTypes{}, problem.result.type, body);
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
