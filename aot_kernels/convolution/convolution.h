// Convolution over one to three axes, channels first, with its transpose and its gradients. Only
// the CPU has these kernels; on a GPU the functions call MindSpore's cuDNN.
#pragma once

#include "common/abi/call.h"

namespace ms_ops::convolution {

/// A call with fewer spatial axes has leading ones of size 1.
inline constexpr int kAxes = 3;
/// Coordinates are 32-bit, so this limits an axis with its padding. Offsets are 64-bit.
inline constexpr int64_t kLongestAxis = INT32_MAX;

/// Tap t of output o reads the input at o * stride + t * dilation - padding, or 0 outside it.
struct Axis {
  int64_t input = 1, output = 1, window = 1, stride = 1, dilation = 1, padding = 0;
};

struct Geometry {
  Axis axes[kAxes];

  int64_t product_of(int64_t Axis::* size) const {
    return axes[0].*size * axes[1].*size * axes[2].*size;
  }
  int64_t input_plane() const { return product_of(&Axis::input); }
  int64_t output_plane() const { return product_of(&Axis::output); }
  int64_t taps() const { return product_of(&Axis::window); }
  bool is_strided() const { return axes[0].stride > 1 || axes[1].stride > 1 || axes[2].stride > 1; }
  /// Whether each output reads just the input at its own position.
  bool is_pointwise() const {
    for (const Axis& axis : axes) {
      if (axis.padding != 0 || axis.input != axis.output) return false;
    }
    return taps() == 1 && !is_strided();
  }
};

/// The sizes are named as in the forward convolution, whichever kernel is called.
struct Convolution {
  int64_t vmap_items, batch, groups;
  /// Of one group.
  int64_t in_channels, out_channels;
  Geometry geometry;
  /// (batch, groups * in_channels, input plane) and (batch, groups * out_channels, output plane)
  Input input, dout;
  /// (groups * out_channels, in_channels, taps)
  Input weight;
  /// For each channel of the result. Its data is null if there is none.
  Input bias;
  Output result;

  Convolution(const Call& call, const Shape& input_shape);
};

/// All four kernels take the same options. With `same`, each axis is padded so that its output has
/// ceil(input / stride) elements, and the end gets the odd one. The last `output_padding` elements
/// of an axis, which a transposed convolution has added, start no further window.
inline constexpr Option kOptions[] = {
    Option::number("spatial_axes", kAxes),
    Option::number("groups", INT32_MAX),
    Option::flag("same"),
    Option::number("stride_0", kLongestAxis),
    Option::number("stride_1", kLongestAxis),
    Option::number("stride_2", kLongestAxis),
    Option::number("dilation_0", kLongestAxis),
    Option::number("dilation_1", kLongestAxis),
    Option::number("dilation_2", kLongestAxis),
    Option::number("padding_before_0", kLongestAxis),
    Option::number("padding_before_1", kLongestAxis),
    Option::number("padding_before_2", kLongestAxis),
    Option::number("padding_after_0", kLongestAxis),
    Option::number("padding_after_1", kLongestAxis),
    Option::number("padding_after_2", kLongestAxis),
    Option::number("output_padding_0", kLongestAxis),
    Option::number("output_padding_1", kLongestAxis),
    Option::number("output_padding_2", kLongestAxis),
};

struct Conv : Convolution {
  static constexpr auto kSignature =
      Signature("conv", {"input", "weight", Argument::optional("bias")}, 1).with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit Conv(const Call& call);
};

/// Reads only the shape of `input`.
struct ConvInputGrad : Convolution {
  static constexpr auto kSignature =
      Signature("conv", {"dout", "weight", "input"}, 1).with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit ConvInputGrad(const Call& call);
};

/// Reads only the shape of `weight`.
struct ConvWeightGrad : Convolution {
  static constexpr auto kSignature = ConvInputGrad::kSignature;
  static constexpr auto types = ConvInputGrad::types;
  static Shapes shapes(const Call& call);
  explicit ConvWeightGrad(const Call& call);
};

/// ConvInputGrad with a bias, and with the result's shape from the options.
struct ConvTranspose : Convolution {
  static constexpr auto kSignature = Conv::kSignature;
  static constexpr auto types = Conv::types;
  static Shapes shapes(const Call& call);
  explicit ConvTranspose(const Call& call);
};

}  // namespace ms_ops::convolution
