#include "common/entry.h"

#include "median_filter/median_filter.h"

namespace ms_ops::median_filter {
namespace {

Extent window_of(const Call& call) {
  const Shape& shape = call.shape(0);
  const int axes = shape.rank() - 2, given = call.option<int>("sizes");
  require(1 <= axes && axes <= kAxes,
          "input must have shape (N, C, *size) with 1 to 3 spatial axes, got ", shape);
  require(given == 0 || given == axes, "kernel_size must be an int or have a size for each of the ",
          axes, " spatial axes, got ", given, " sizes");
  constexpr const char* kNames[] = {"size0", "size1", "size2"};
  Extent window{{1, 1, 1}};
  int64_t area = 1;
  for (int axis = 0; axis < axes; ++axis) {
    const int size = window[kAxes - axes + axis] = call.option<int>(kNames[given ? axis : 0]);
    require(size % 2 == 1, "kernel_size must be odd, got ", size);
    area *= size;
    require(area <= kMaxWindowArea, "kernel_size must cover at most ", kMaxWindowArea,
            " pixels, got ", area, " or more");
  }
  return window;
}

Filter filter_of(const Call& call) {
  const Shape& shape = call.shape(0);
  Filter filter{call.vmap_items() * shape.elements(0, 2),
                shape.elements(0, 2),
                {{1, 1, 1}},
                window_of(call),
                call.option<Padding>("padding_mode")};
  for (int axis = 2; axis < shape.rank(); ++axis) {
    filter.size[kAxes - shape.rank() + axis] = shape[axis];
  }
  return filter;
}

}  // namespace

Shapes Problem::shapes(const Call& call) {
  window_of(call);
  require_shape("the second operand", call.shape(call.inputs() - 1), call.shape(0));
  return {call.shape(0)};
}

Problem::Problem(const Call& call)
    : filter(filter_of(call)), first(call.input(0)), second(call.input(call.inputs() - 1)),
      out(call.output(0)) {}

Types MedianFilter::types(const InputTypes& inputs) { return {inputs[0]}; }

Types MedianFilterSources::types(const InputTypes& inputs) {
  require_type("input", inputs[0], FloatTypes{});
  require_type("the result", inputs[1], {inputs[0]});
  return {DType::kInt64};
}

Types MedianFilterScatter::types(const InputTypes& inputs) {
  require_type("the gradient", inputs[0], FloatTypes{});
  require_type("sources", inputs[1], {DType::kInt64});
  return {inputs[0]};
}

MedianFilterScatter::MedianFilterScatter(const Call& call)
    : Problem(call), deterministic(call.option<bool>("deterministic")) {}

Types MedianFilterGather::types(const InputTypes& inputs) {
  return MedianFilterScatter::types(inputs);
}

}  // namespace ms_ops::median_filter

MS_OPS_ENTRY_POINT(median_filter, MedianFilter)
MS_OPS_ENTRY_POINT(median_filter, MedianFilterSources)
MS_OPS_ENTRY_POINT(median_filter, MedianFilterScatter)
MS_OPS_ENTRY_POINT(median_filter, MedianFilterGather)
