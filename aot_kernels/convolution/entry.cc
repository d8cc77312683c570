#include "common/entry.h"

#include "convolution/convolution.h"

namespace ms_ops::convolution {
namespace {

/// One spatial axis's options, and the window's size, which may be unknown.
struct AxisOptions {
  int64_t window, stride, dilation, before, after, output_padding;
  bool is_same;

  AxisOptions(const Call& call, int axis)
      : window(call.shape("weight")[2 + axis]), is_same(call.option<bool>("same")) {
    const auto option = [&](std::string name) { return call.option(name += '0' + axis); };
    stride = option("stride_");
    dilation = option("dilation_");
    before = option("padding_before_");
    after = option("padding_after_");
    output_padding = option("output_padding_");
    require(stride > 0 && dilation > 0, "stride and dilation must be 1 or more");
    require(window != 0 && window <= kLongestAxis, "weight's window must have sizes from 1 to ",
            kLongestAxis, ", got shape ", call.shape("weight"));
  }

  int64_t extent() const { return (window - 1) * dilation + 1; }

  Axis for_input(int64_t input) const {
    const int64_t output = ceil_div(input, stride);
    const int64_t padding =
        is_same ? max<int64_t>((output - 1) * stride + extent() - input, 0) : before + after;
    require(input <= kLongestAxis - padding, "an axis with its padding may have at most ",
            kLongestAxis, " elements, got ", input, " and ", padding);
    if (is_same) return {input, output, window, stride, dilation, padding / 2};
    const int64_t padded = input + padding - output_padding;
    require(padded >= extent(), "the padded input must be at least as large as the window's ",
            extent(), ", got ", padded);
    return {input, (padded - extent()) / stride + 1, window, stride, dilation, before};
  }

  /// The input from which a convolution gives `output` elements.
  int64_t input_for(int64_t output) const {
    require(output <= kLongestAxis, "an axis may have at most ", kLongestAxis, " elements, got ",
            output);
    const int64_t input = is_same
                              ? output * stride
                              : (output - 1) * stride + extent() + output_padding - before - after;
    require(input > 0, "padding must leave the result 1 or more elements on each axis, got ",
            input);
    return for_input(input).input;
  }
};

/// Checks what all the kernels ask of `input` and the weight, and gives the number of groups.
int64_t check_operands(const Call& call) {
  const Shape &input = call.shape("input"), &weight = call.shape("weight");
  const int64_t rank = 2 + call.option("spatial_axes"), groups = call.option("groups");
  require(rank > 2 && groups > 0, "spatial_axes and groups must be 1 or more");
  require(input.rank() == rank, "input must have ", rank, " axes, or ", rank - 1,
          " without a batch, got shape ", input);
  require(weight.rank() == rank, "weight must have ", rank, " axes, got shape ", weight);
  require(weight[0] == kUnknownSize || weight[0] % groups == 0,
          "weight's first size must be a multiple of groups, ", groups, ", got ", weight[0]);
  for (int64_t size : input.slice(2, rank)) {
    require(size != 0, "input's spatial sizes must be 1 or more, got shape ", input);
  }
  return groups;
}

/// The shape of the convolution of `input`, or of its transpose.
Shape result_shape(const Call& call, bool is_transposed) {
  const int64_t groups = check_operands(call);
  const Shape &input = call.shape("input"), &weight = call.shape("weight");
  int64_t read = weight[1] == kUnknownSize ? kUnknownSize : weight[1] * groups, written = weight[0];
  if (is_transposed) std::swap(read, written);
  require(agree(input[1], read), "input must have the ", read,
          " channels that weight and groups ask for, got ", input[1]);
  Shape result{input[0], written};
  for (int axis = 0; axis < input.rank() - 2; ++axis) {
    const AxisOptions options(call, axis);
    const int64_t size = input[2 + axis];
    result.push_back(size == kUnknownSize || options.window == kUnknownSize ? kUnknownSize
                     : is_transposed ? options.input_for(size)
                                     : options.for_input(size).output);
  }
  return result;
}

Shapes shapes_with_bias(const Call& call, bool is_transposed) {
  const Shape result = result_shape(call, is_transposed);
  call.require_shape("bias", {result[1]});
  return {result};
}

Shapes shapes_of_gradient(const Call& call, const char* argument) {
  call.require_shape("dout", result_shape(call, false));
  return {call.shape(argument)};
}

Types one_type(const InputTypes& inputs, const char* first, const char* last) {
  inputs.require(first, ComputeTypes{});
  for (const char* argument : {"weight", last}) inputs.require(argument, {inputs[0]});
  return {inputs[0]};
}

}  // namespace

Convolution::Convolution(const Call& call, const Shape& input_shape)
    : vmap_items(call.vmap_items()), batch(input_shape[0]), groups(call.option("groups")),
      in_channels(call.shape("weight")[1]), out_channels(call.shape("weight")[0] / groups),
      weight(call.input("weight")), result(call.output(0)) {
  const int count = input_shape.rank() - 2;
  for (int axis = 0; axis < count; ++axis) {
    geometry.axes[kAxes - count + axis] = AxisOptions(call, axis).for_input(input_shape[2 + axis]);
  }
}

Types Conv::types(const InputTypes& inputs) { return one_type(inputs, "input", "bias"); }

Types ConvInputGrad::types(const InputTypes& inputs) { return one_type(inputs, "dout", "input"); }

Shapes Conv::shapes(const Call& call) { return shapes_with_bias(call, false); }

Conv::Conv(const Call& call) : Convolution(call, call.shape("input")) {
  input = call.input("input");
  bias = call.input("bias");
}

Shapes ConvInputGrad::shapes(const Call& call) { return shapes_of_gradient(call, "input"); }

ConvInputGrad::ConvInputGrad(const Call& call) : Convolution(call, call.shape("input")) {
  dout = call.input("dout");
}

Shapes ConvWeightGrad::shapes(const Call& call) { return shapes_of_gradient(call, "weight"); }

ConvWeightGrad::ConvWeightGrad(const Call& call) : Convolution(call, call.shape("input")) {
  input = call.input("input");
  dout = call.input("dout");
}

Shapes ConvTranspose::shapes(const Call& call) { return shapes_with_bias(call, true); }

ConvTranspose::ConvTranspose(const Call& call) : Convolution(call, result_shape(call, true)) {
  dout = call.input("input");
  bias = call.input("bias");
}

}  // namespace ms_ops::convolution

MS_OPS_ENTRY_POINT(convolution, Conv)
MS_OPS_ENTRY_POINT(convolution, ConvInputGrad)
MS_OPS_ENTRY_POINT(convolution, ConvWeightGrad)
MS_OPS_ENTRY_POINT(convolution, ConvTranspose)
