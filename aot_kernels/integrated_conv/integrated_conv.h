// integrated_conv's kernels, as both devices see them.
//
// Once it is decided which taps' relus are open, the operator is linear in (input, pos_add) and in
// pos_mul. Both kernels can take that decision from a second pair of tensors, `mask_input` and
// `mask_add`, given last. With those they are each other's derivatives, to any order.
#pragma once

#include "common/abi/call.h"

namespace ms_ops::integrated_conv {

inline constexpr Argument kMaskInput = Argument::optional("mask_input"),
                          kMaskAdd = Argument::optional("mask_add");

/// A 1-D problem has height 1. `channels` counts the output's.
struct ConvLayout {
  int64_t vmap_items, batch, channels, height, width, window_height, window_width;

  explicit ConvLayout(const Call& call);
  MS_OPS_INLINE int64_t plane() const { return height * width; }
  MS_OPS_INLINE int64_t taps() const { return window_height * window_width; }
  /// Under vmap every item's channels have weights of their own.
  MS_OPS_INLINE int64_t all_channels() const { return vmap_items * channels; }
  bool is_empty() const { return batch == 0 || channels == 0 || plane() == 0; }
};

struct ConvOperands {
  explicit ConvOperands(const Call& call);

  ConvLayout layout;
  /// Without tensors of its own, the mask is `input` and `pos_add`.
  bool has_mask;
  Input input, pos_add, pos_mul, mask_input, mask_add;
};

/// out = the sum over taps of pos_mul * relu(src + dest + pos_add)
struct IntegratedConv : ConvOperands {
  static constexpr auto kSignature =
      Signature("integrated_conv", {"input", "pos_add", "pos_mul", kMaskInput, kMaskAdd}, 1);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit IntegratedConv(const Call& call);

  Output out;
};

/// The gradients of IntegratedConv's first three inputs, from those inputs and `dout`.
struct IntegratedConvGrad : ConvOperands {
  static constexpr auto kSignature = Signature(
      "integrated_conv", {"input", "pos_add", "pos_mul", "dout", kMaskInput, kMaskAdd}, 3);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit IntegratedConvGrad(const Call& call);

  Input dout;
  Output dinput, dadd, dmul;
};

/// Calls `body(Tag<T>{}, Constant<has_mask>{})`.
template <class Body>
void dispatch_conv(const ConvOperands& problem, Body body) {
  dispatch(FloatTypes{}, problem.input.type, [&](auto tag) {
    dispatch_value<false, true>(problem.has_mask, [&](auto has_mask) { body(tag, has_mask); });
  });
}

/// The images of one role (src, dest, out or a gradient) within a tensor.
template <class T>
struct Planes {
  Items<T> vmap_items;
  int64_t first, sample_size, plane_size;

  MS_OPS_INLINE T* at(int64_t vmap_item, int64_t sample, int64_t channel) const {
    return vmap_items[vmap_item] + first + sample * sample_size + channel * plane_size;
  }
};

template <class T>
Planes<T> out_planes(const ConvLayout& layout, Items<T> out) {
  return {out, 0, layout.channels * layout.plane(), layout.plane()};
}

template <class T>
Planes<T> src_planes(const ConvLayout& layout, Items<T> input) {
  return {input, 0, 2 * layout.channels * layout.plane(), layout.plane()};
}

template <class T>
Planes<T> dest_planes(const ConvLayout& layout, Items<T> input) {
  Planes<T> planes = src_planes(layout, input);
  planes.first = layout.channels * layout.plane();
  return planes;
}

}  // namespace ms_ops::integrated_conv
