// grid_sample's kernels, as both devices see them.
//
// Each takes further tensors shaped like the grid, its directions, and then works with the sampled
// values' derivative along all of them. So the three kernels are each other's gradients.
#pragma once

#include "common/abi/call.h"
#include "common/math/stencil.h"

namespace ms_ops::grid_sample {

inline constexpr Option kGridSampleOptions[] = {
    Option::choice("mode", "bilinear|linear|trilinear nearest bicubic|cubic"),
    Option::choice("padding_mode", "zeros border reflection circular constant"),
    Option::choice("align_corners", "False|None True"),
    Option::flag("normalized"),
    // Unless 0, the only number of spatial axes, and of point axes, that the caller takes.
    Option::number("fixed_rank", kMaxSpatialRank),
    Option::flag("deterministic"),
};

inline constexpr int kMaxDirections = 3;

inline constexpr Argument kFill =
    Argument::number("fill_value")
        .given_if("padding_mode", static_cast<int64_t>(Padding::kConstant));
/// With room for one too many, which then gets a message of its own.
inline constexpr Argument kDirections = Argument::list("directions", 0, kMaxDirections + 1);

constexpr Signature gradient_signature(int outputs) {
  return Signature("grid_sample", {"input", "grid", "dout", kFill, kDirections}, outputs)
      .with_options(kGridSampleOptions);
}

/// What the three kernels share. A sample is one grid of one vmap item. A grid that the whole batch
/// shares counts as one sample of an image with the channels of all the batch.
struct Sampling {
  int rank, taps;
  int64_t vmap_items, batch, channels, pixels, points;
  /// Of the image's axes, and of the grid's point axes, x first. The latter are 0 unless the grid
  /// is dense, which means that it has as many of them as the image.
  int64_t sizes[kMaxSpatialRank] = {}, point_sizes[kMaxSpatialRank] = {};
  /// One image serves all the samples of an item.
  bool shares_image;
  Input image, grid;
  /// Has no data unless the padding is constant.
  Input fill;
  int direction_count;
  Input directions[kMaxDirections];

  explicit Sampling(const Call& call);

  template <class C>
  Geometry<C> geometry() const;

  MS_OPS_INLINE int64_t samples() const { return vmap_items * batch; }
  MS_OPS_INLINE int64_t images() const { return shares_image ? vmap_items : samples(); }
  MS_OPS_INLINE int64_t samples_per_image() const { return shares_image ? batch : 1; }
  MS_OPS_INLINE int stencil_size() const { return power(taps, rank); }
  MS_OPS_INLINE int terms() const { return power(rank, direction_count); }
  /// What the input's gradient adds up in one channel of one image.
  int64_t terms_per_plane() const {
    return samples_per_image() * points * stencil_size() * terms();
  }
  /// Whether one pixel can get too many terms for a float32 sum. A point reads a pixel once, unless
  /// padding folds its stencil: a cubic one at an edge, or any on an axis of one pixel.
  bool can_crowd() const {
    int64_t most = samples_per_image() * points * terms();
    for (int axis = 0; axis < rank; ++axis) most *= taps == kCubic || sizes[axis] == 1 ? taps : 1;
    return most > kLongestNarrowSum;
  }
  bool has_fill() const { return padding_ == Padding::kConstant; }

 private:
  Padding padding_;
  bool align_corners_, normalized_;
};

/// out = image sampled at grid
struct GridSample {
  static constexpr auto kSignature =
      Signature("grid_sample", {"input", "grid", kFill, kDirections}, 1)
          .with_options(kGridSampleOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit GridSample(const Call& call);

  Sampling sampling;
  Output out;
};

/// dimage = dout spread over the pixels with the weights that sampling gives them
struct GridSampleInputGrad {
  static constexpr auto kSignature = gradient_signature(1);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit GridSampleInputGrad(const Call& call);

  /// Its image gives only the shape.
  Sampling sampling;
  bool deterministic;
  Input dout;
  Output dimage;
};

/// dgrid = the sum over channels of dout times the sampled value's derivative by each coordinate
struct GridSampleGridGrad {
  static constexpr auto kSignature = gradient_signature(1);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit GridSampleGridGrad(const Call& call, int output = 0);

  Sampling sampling;
  Input dout;
  Output dgrid;
};

/// Both gradients, for a caller that knows which it wants. A GPU computes the two in one pass.
struct GridSampleGrad {
  static constexpr auto kSignature = gradient_signature(2).with_result_mask();
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit GridSampleGrad(const Call& call)
      : wants_dimage(call.wants(0)), wants_dgrid(call.wants(1)), input_grad(call),
        grid_grad(call, 1) {}

  bool wants_dimage, wants_dgrid;
  GridSampleInputGrad input_grad;
  GridSampleGridGrad grid_grad;
};

/// Calls `body(Tag<T>{})` for the type, among those computed in C, that `type` names.
template <class C, class Body>
void dispatch_stored(DType type, Body body) {
  using Stored = std::conditional_t<sizeof(C) == 8, TypeList<C>, TypeList<C, Half, BFloat16>>;
  dispatch(Stored{}, type, body);
}

/// Calls `body(Constant<rank>{}, Constant<taps>{})`, the taps being among kTaps.
template <int... kTaps, class Body>
void dispatch_stencil(const Sampling& sampling, Body body) {
  dispatch_value<1, 2, 3>(sampling.rank, [&](auto rank) {
    dispatch_value<kTaps...>(sampling.taps, [&](auto taps) { body(rank, taps); });
  });
}

}  // namespace ms_ops::grid_sample
