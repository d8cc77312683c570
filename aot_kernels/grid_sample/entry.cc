#include "common/entry.h"

#include "grid_sample/grid_sample.h"

namespace ms_ops::grid_sample {
namespace {

// Offsets within one channel are unsigned 32-bit numbers, and positions on an axis signed ones.
constexpr int64_t kMaxPixels = 4'000'000'000, kMaxAxisSize = 1 << 29;

constexpr int kTapsOfMode[] = {kLinear, kNearest, kCubic};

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

/// Checks what every kernel takes, and gives the shape of the sampled values.
Shape check_shapes(const Call& call) {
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
  require(call.count("directions") <= kMaxDirections,
          "derivatives of this order are not implemented");
  call.require_shape("directions", grid);
  return out;
}

/// The largest C that is not above `value`.
template <class C>
C round_down_to(int64_t value) {
  const auto nearest = static_cast<C>(value);
  return static_cast<int64_t>(nearest) > value ? std::nextafter(nearest, C{0}) : nearest;
}

}  // namespace

Sampling::Sampling(const Call& call)
    : rank(call.shape(0).rank() - 2), taps(kTapsOfMode[call.option("mode")]),
      vmap_items(call.vmap_items()), batch(call.shape(1)[0]),
      channels(call.shape(0).elements(0, 2)), pixels(call.shape(0).elements(2, 2 + rank)),
      points(call.shape(1).elements(1, call.shape(1).rank() - 1)),
      shares_image(call.shape(0)[0] == 1), image(call.input(0)), grid(call.input(1)),
      fill(call.input("fill_value")), direction_count(call.count("directions")),
      padding_(call.option<Padding>("padding_mode")),
      align_corners_(call.option<bool>("align_corners")),
      normalized_(call.option<bool>("normalized")) {
  if (batch != 1) channels = call.shape(0)[1];
  for (int axis = 0; axis < rank; ++axis) {
    sizes[axis] = call.shape(0)[1 + rank - axis];
    if (call.shape(1).rank() == 2 + rank) point_sizes[axis] = call.shape(1)[rank - axis];
  }
  for (int i = 0; i < direction_count; ++i) directions[i] = call.input("directions", i);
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

Types GridSample::types(const InputTypes& inputs) {
  const DType data = inputs["input"];
  inputs.require("input", FloatTypes{});
  inputs.require("grid", is_half(data) ? Types{data, DType::kFloat32} : Types{data});
  inputs.require("directions", {inputs["grid"]});
  return {data};
}

Shapes GridSample::shapes(const Call& call) { return {check_shapes(call)}; }

GridSample::GridSample(const Call& call) : sampling(call), out(call.output(0)) {}

Types GridSampleGrad::types(const InputTypes& inputs) {
  require_type("the output's gradient", inputs["dout"], GridSample::types(inputs));
  return {inputs["input"], inputs["grid"]};
}

Shapes GridSampleGrad::shapes(const Call& call) {
  require_shape("the output's gradient", call.shape("dout"), check_shapes(call));
  return {call.shape("input"), call.shape("grid")};
}

Types GridSampleInputGrad::types(const InputTypes& inputs) {
  return {GridSampleGrad::types(inputs)[0]};
}

Shapes GridSampleInputGrad::shapes(const Call& call) { return {GridSampleGrad::shapes(call)[0]}; }

GridSampleInputGrad::GridSampleInputGrad(const Call& call)
    : sampling(call), deterministic(call.option<bool>("deterministic")), dout(call.input("dout")),
      dimage(call.output(0)) {}

Types GridSampleGridGrad::types(const InputTypes& inputs) {
  return {GridSampleGrad::types(inputs)[1]};
}

Shapes GridSampleGridGrad::shapes(const Call& call) { return {GridSampleGrad::shapes(call)[1]}; }

GridSampleGridGrad::GridSampleGridGrad(const Call& call, int output)
    : sampling(call), dout(call.input("dout")), dgrid(call.output(output)) {}

}  // namespace ms_ops::grid_sample

MS_OPS_ENTRY_POINT(grid_sample, GridSample)
MS_OPS_ENTRY_POINT(grid_sample, GridSampleInputGrad)
MS_OPS_ENTRY_POINT(grid_sample, GridSampleGridGrad)
MS_OPS_ENTRY_POINT(grid_sample, GridSampleGrad)
