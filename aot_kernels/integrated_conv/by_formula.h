// One channel's gradients straight from the formula, for the rare values that are not finite.
//
// The fast kernels let pixels outside the image, and some closed taps, take part with a gradient of
// 0. But 0 times inf or NaN is NaN. That can happen in two places, which both devices then redo:
// a tap's sums, if they came out as no number, and the input's gradient, if a pos_mul is not
// finite.
#pragma once

#include "integrated_conv/integrated_conv.h"
#include "integrated_conv/tap.h"

namespace ms_ops::integrated_conv {

template <class T>
struct GradientsByFormula {
  using C = Compute<T>;

  explicit GradientsByFormula(const IntegratedConvGrad& problem)
      : layout(problem.layout), src(src_planes(layout, problem.input.as<T>())),
        dest(dest_planes(layout, problem.input.as<T>())),
        mask_src(src_planes(layout, problem.mask_input.as<T>())),
        mask_dest(dest_planes(layout, problem.mask_input.as<T>())),
        dout(out_planes(layout, problem.dout.as<T>())),
        dsrc(src_planes(layout, problem.dinput.as<T>())),
        ddest(dest_planes(layout, problem.dinput.as<T>())), add(problem.pos_add.as<C>()),
        mul(problem.pos_mul.as<C>()), mask_add(problem.mask_add.as<C>()),
        dadd(problem.dadd.as<C>()), dmul(problem.dmul.as<C>()) {}

  /// Turns to a channel, which is numbered through all vmap items.
  MS_OPS_INLINE void select(int64_t all_channel) {
    vmap_item = all_channel / layout.channels;
    channel = all_channel % layout.channels;
  }

  /// The channel's element of a tensor that is shaped like the weights.
  template <class Element>
  MS_OPS_INLINE Element& weight(const Items<Element>& weights, int64_t tap) const {
    return weights[vmap_item][channel * layout.taps() + tap];
  }

  MS_OPS_INLINE bool has_finite_mul(int64_t tap) const {
    return weight(mul, tap) - weight(mul, tap) == 0;
  }
  MS_OPS_INLINE bool must_redo_tap(int64_t tap) const {
    return !has_finite_mul(tap) || weight(dmul, tap) != weight(dmul, tap);
  }

  /// A tap's share of the gradient of pos_mul, or else of pos_add, from every `step`th output.
  MS_OPS_INLINE double weight_gradient(bool by_mul, int64_t tap, int64_t first,
                                       int64_t step) const {
    double sum = 0;
    for (int64_t index = first; index < pixels() && sum == sum; index += step) {
      const Pixel output = pixel(index), source = through(tap, output, 1);
      const C factor = by_mul ? argument(src, dest, add, tap, source, output) : weight(mul, tap);
      sum = add_term(tap, source, output, factor, sum);
    }
    return sum;
  }

  /// Writes the gradients of src and dest at every `step`th pixel.
  MS_OPS_INLINE void store_input_gradient(int64_t first, int64_t step) const {
    for (int64_t index = first; index < pixels(); index += step) {
      const Pixel own = pixel(index);
      double as_source = 0, as_output = 0;
      for (int64_t tap = 0; tap < layout.taps(); ++tap) {
        as_output = add_term(tap, through(tap, own, 1), own, weight(mul, tap), as_output);
        const Pixel output = through(tap, own, -1);
        if (is_inside(output)) as_source = add_term(tap, own, output, weight(mul, tap), as_source);
      }
      at(dsrc, own) = narrow<T>(static_cast<C>(as_source));
      at(ddest, own) = narrow<T>(static_cast<C>(as_output));
    }
  }

  ConvLayout layout;
  Planes<const T> src, dest, mask_src, mask_dest, dout;
  Planes<T> dsrc, ddest;
  Items<const C> add, mul, mask_add;
  Items<C> dadd, dmul;
  int64_t vmap_item = 0, channel = 0;

 private:
  struct Pixel {
    int64_t sample, y, x;
  };

  MS_OPS_INLINE int64_t pixels() const { return layout.batch * layout.plane(); }
  MS_OPS_INLINE Pixel pixel(int64_t index) const {
    const int64_t row = index / layout.width;
    return {row / layout.height, row % layout.height, index % layout.width};
  }
  /// From an output to its source, or with a `sign` of -1 back.
  MS_OPS_INLINE Pixel through(int64_t tap, const Pixel& from, int sign) const {
    return {from.sample, from.y + sign * (tap / layout.window_width - layout.window_height / 2),
            from.x + sign * (tap % layout.window_width - layout.window_width / 2)};
  }
  MS_OPS_INLINE bool is_inside(const Pixel& place) const {
    return 0 <= place.y && place.y < layout.height && 0 <= place.x && place.x < layout.width;
  }
  template <class Element>
  MS_OPS_INLINE Element& at(const Planes<Element>& planes, const Pixel& place) const {
    return planes.at(vmap_item, place.sample, channel)[place.y * layout.width + place.x];
  }

  MS_OPS_INLINE C argument(const Planes<const T>& sources, const Planes<const T>& dests,
                           const Items<const C>& adds, int64_t tap, const Pixel& source,
                           const Pixel& output) const {
    return tap_argument<Pipes::kAdder, C>(is_inside(source) ? widen(at(sources, source)) : 0,
                                          widen(at(dests, output)), weight(adds, tap));
  }

  /// Adds dout times `factor`, if the tap is open.
  MS_OPS_INLINE double add_term(int64_t tap, const Pixel& source, const Pixel& output,
                                double factor, double sum) const {
    const ReluMask<double> relu_mask(argument(mask_src, mask_dest, mask_add, tap, source, output));
    return relu_mask.add_product(widen(at(dout, output)), factor, sum);
  }
};

}  // namespace ms_ops::integrated_conv
