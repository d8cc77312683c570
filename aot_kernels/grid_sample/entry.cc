#include "common/entry.h"

#include "grid_sample/grid_sample.h"

namespace ms_ops::grid_sample {
namespace {

// Offsets within one channel are unsigned 32-bit numbers, and positions on an axis signed ones.
constexpr int64_t kMaxPixels = 4'000'000'000, kMaxAxisSize = 1 << 29;

constexpr int kTapsOfMode[] = {kLinear, kNearest, kCubic};

bool takes_fill(const Call& call) {
  return call.option<Padding>("padding_mode") == Padding::kConstant;
}

/// Types cannot see the options, so here the first extra input may be a fill value or a direction.
void check_types(const Types& inputs, int first_extra) {
  const DType data = inputs[0], grid = inputs[1];
  require_type("input", data, FloatTypes{});
  require_type("grid", grid, is_half(data) ? Types{data, DType::kFloat32} : Types{data});
  if (first_extra > 2) require_type("the output's gradient", inputs[2], {data});
  for (int index = first_extra; index < static_cast<int>(inputs.size()); ++index) {
    if (index == first_extra && inputs[index] == DType::kFloat64) continue;
    require_type("a direction", inputs[index], {grid});
  }
}

void check_image(const Shape& image, int fixed_rank) {
  require(fixed_rank == 0 || image.rank() == 2 + fixed_rank, "input must have ", 2 + fixed_rank,
          " axes, got shape ", image);
  require(3 <= image.rank() && image.rank() <= 2 + kMaxSpatialRank,
          "input must have shape (N, C, *size) with 1, 2 or 3 spatial axes, got ", image);
  for (int axis = 2; axis < image.rank(); ++axis) {
    require(image[axis] != 0 && image[axis] <= kMaxAxisSize,
            "the spatial axes of input must have sizes from 1 to 2^29, got shape ", image);
  }
  require(image.elements(2, image.rank()) <= kMaxPixels, "one channel of input may have ",
          kMaxPixels, " pixels at most, got shape ", image);
}

/// Checks every operand's shape and gives that of the sampled values.
Shape check_shapes(const Call& call, int first_extra) {
  const Shape &image = call.shape(0), &grid = call.shape(1);
  const int fixed_rank = call.option<int>("fixed_rank");
  check_image(image, fixed_rank);
  const int rank = image.rank() - 2;
  require(fixed_rank == 0 || grid.rank() == image.rank(), "grid must have ", image.rank(),
          " axes, got shape ", grid);
  require(grid.rank() >= 3 && agree(grid.back(), rank), "grid must have shape (N, *points, ", rank,
          ") for input of shape ", image, ", got ", grid);
  const int64_t batch = broadcast_size("the batch sizes of input and grid", image[0], grid[0]);
  const Shape out = Shape{batch, image[1]} + grid.slice(1, grid.rank() - 1);
  if (first_extra > 2) require_shape("the output's gradient", call.shape(2), out);

  const int first_direction = first_extra + takes_fill(call);
  require(call.inputs() >= first_direction, "constant padding needs a fill value");
  if (takes_fill(call)) require_shape("fill_value", call.shape(first_extra), {});
  require(call.inputs() <= first_direction + kMaxDirections,
          "derivatives of this order are not implemented");
  for (int index = first_direction; index < call.inputs(); ++index) {
    require_shape("a direction", call.shape(index), grid);
  }
  return out;
}

/// The largest C that is not above `value`.
template <class C>
C round_down_to(int64_t value) {
  const auto nearest = static_cast<C>(value);
  return static_cast<int64_t>(nearest) > value ? std::nextafter(nearest, C{0}) : nearest;
}

}  // namespace

Sampling::Sampling(const Call& call, int first_extra)
    : rank(call.shape(0).rank() - 2), taps(kTapsOfMode[call.option("mode")]),
      vmap_items(call.vmap_items()), batch(call.shape(1)[0]),
      channels(call.shape(0).elements(0, 2)), pixels(call.shape(0).elements(2, 2 + rank)),
      points(call.shape(1).elements(1, call.shape(1).rank() - 1)),
      shares_image(call.shape(0)[0] == 1), image(call.input(0)), grid(call.input(1)),
      direction_count(call.inputs() - first_extra - takes_fill(call)),
      padding_(call.option<Padding>("padding_mode")),
      align_corners_(call.option<bool>("align_corners")),
      normalized_(call.option<bool>("normalized")) {
  if (batch != 1) channels = call.shape(0)[1];
  for (int axis = 0; axis < rank; ++axis) {
    sizes[axis] = call.shape(0)[1 + rank - axis];
    if (call.shape(1).rank() == 2 + rank) point_sizes[axis] = call.shape(1)[rank - axis];
  }
  // A dry run has no data, and its types mean nothing.
  if (takes_fill(call)) fill = call.input(first_extra);
  if (fill.data) require_type("fill_value", fill.type, {DType::kFloat64});
  for (int index = 0; index < direction_count; ++index) {
    directions[index] = call.input(call.inputs() - direction_count + index);
    require_type("a direction", directions[index].type, {grid.type});
  }
}

template <class C>
Geometry<C> Sampling::geometry() const {
  Geometry<C> geometry{{}, padding_};
  const bool stays_inside =
      taps != kCubic && (padding_ == Padding::kBorder || padding_ == Padding::kReflection);
  int64_t stride = 1;
  for (int index = 0; index < rank; ++index) {
    const int64_t size = sizes[index], extent = size - align_corners_;
    Axis<C>& axis = geometry.axes[index];
    axis.shift = normalized_;
    axis.scale = normalized_ ? static_cast<C>(extent) / 2 : 1;
    axis.offset = normalized_ && !align_corners_ ? 0.5 : 0;
    axis.low = stays_inside ? 0 : -kCubic;
    axis.high = round_down_to<C>(stays_inside ? size - 1 : 2 * size + kCubic);
    axis.mirror = align_corners_ ? 0 : -0.5;
    axis.size = static_cast<int32_t>(size);
    axis.period =
        static_cast<int32_t>(padding_ == Padding::kReflection ? max<int64_t>(2 * extent, 1) : size);
    axis.stride = static_cast<uint32_t>(stride);
    stride *= size;
  }
  return geometry;
}

template Geometry<float> Sampling::geometry() const;
template Geometry<double> Sampling::geometry() const;

Types GridSample::types(const Types& inputs) {
  check_types(inputs, kSignature.inputs);
  return {inputs[0]};
}

Shapes GridSample::shapes(const Call& call) { return {check_shapes(call, kSignature.inputs)}; }

GridSample::GridSample(const Call& call) : sampling(call, kSignature.inputs), out(call.output(0)) {}

Types GridSampleInputGrad::types(const Types& inputs) {
  check_types(inputs, kSignature.inputs);
  return {inputs[0]};
}

Shapes GridSampleInputGrad::shapes(const Call& call) {
  check_shapes(call, kSignature.inputs);
  return {call.shape(0)};
}

GridSampleInputGrad::GridSampleInputGrad(const Call& call)
    : sampling(call, kSignature.inputs), deterministic(call.option<bool>("deterministic")),
      dout(call.input(2)), dimage(call.output(0)) {}

Types GridSampleGridGrad::types(const Types& inputs) {
  check_types(inputs, kSignature.inputs);
  return {inputs[1]};
}

Shapes GridSampleGridGrad::shapes(const Call& call) {
  check_shapes(call, kSignature.inputs);
  return {call.shape(1)};
}

GridSampleGridGrad::GridSampleGridGrad(const Call& call, int output)
    : sampling(call, kSignature.inputs), dout(call.input(2)), dgrid(call.output(output)) {}

Types GridSampleGrad::types(const Types& inputs) {
  check_types(inputs, kSignature.inputs);
  return {inputs[0], inputs[1]};
}

Shapes GridSampleGrad::shapes(const Call& call) {
  check_shapes(call, kSignature.inputs);
  return {call.shape(0), call.shape(1)};
}

}  // namespace ms_ops::grid_sample

MS_OPS_ENTRY_POINT(grid_sample, GridSample)
MS_OPS_ENTRY_POINT(grid_sample, GridSampleInputGrad)
MS_OPS_ENTRY_POINT(grid_sample, GridSampleGridGrad)
MS_OPS_ENTRY_POINT(grid_sample, GridSampleGrad)
