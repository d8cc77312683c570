// The moving average of many tensors in one call, as both devices see it.
#pragma once

#include <cfloat>

#include "blocks/multi_tensor/multi_tensor.h"
#include "common/abi/call.h"
#include "common/math/math.h"

namespace ms_ops::moving_average {

inline constexpr int kMaxPairs = 512;

/// An average and its value. Integers are copied, and so are described as bytes.
using Pair = TensorGroup<2>;
enum List { kAverages, kValues };

/// average += (1 - decay) * (value - average). MindSpore needs an output, and gets an empty one.
///
/// For a decay that is not valid, a CPU throws before it writes. A GPU cannot throw, and writes NaN
/// into the averages that refuse the decay.
struct MovingAverage {
  static constexpr auto kSignature =
      Signature("moving_average_",
                {Argument::list("averages", 1, kMaxPairs).written(),
                 Argument::list("values", 1, kMaxPairs), Argument::number("decay")},
                1);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit MovingAverage(const Call& call);

  Stages<2> stages;
  const double* decay;
};

/// The largest decay below 1 that an average of this type takes. Beyond it, a step towards a value
/// that is a quarter larger than the average is under half a unit in the last place, and is lost.
/// ms_ops/_ops/moving_average.py has the same limits.
MS_OPS_INLINE double largest_decay(DType average) {
  return average == DType::kFloat16 ? 1 - 0x1p-9 : average == DType::kBFloat16 ? 1 - 0x1p-6 : 1;
}

MS_OPS_INLINE bool is_valid_decay(double decay, DType average) {
  return (decay >= 0 && decay <= largest_decay(average)) || decay == 1;
}

/// The update, for scalars and vectors of C.
template <class C>
class Blend {
 public:
  MS_OPS_INLINE explicit Blend(double decay)
      : starts_at_value_(decay < 0.5), stays_at_start_(decay == 0 || decay == 1),
        step_(static_cast<C>(starts_at_value_ ? -decay : 1 - decay)),
        average_weight_(static_cast<C>(decay < FLT_MIN ? FLT_MIN : decay)),
        value_weight_(static_cast<C>(1 - decay)) {}

  /// Steps from the nearer end, which keeps the most digits. Where the difference of the ends is
  /// not finite, their weighted sum serves instead: it keeps an infinity and does not overflow.
  template <class V>
  MS_OPS_INLINE V operator()(V average, V value) const {
    const V start = starts_at_value_ ? value : average, difference = value - average;
    if (stays_at_start_) return start;
    const V sum = mul_add(splat<V>(average_weight_), average, splat<V>(value_weight_) * value);
    const V stepped = mul_add(splat<V>(step_), difference, start);
    const V blended = abs(difference) < splat<V>(static_cast<C>(INFINITY)) ? stepped : sum;
    // The arithmetic would turn -0.0 into 0.0.
    return value == average ? average : blended;
  }

 private:
  bool starts_at_value_, stays_at_start_;
  /// `average_weight_` is never 0, which times an infinity would be NaN.
  C step_, average_weight_, value_weight_;
};

/// Calls `body(average, value)` with pointers of the pair's types.
template <class Body>
MS_OPS_INLINE void visit(const Pair& pair, Body body) {
  const auto call = [&](auto average_tag, auto value_tag) {
    body(static_cast<TypeOf<decltype(average_tag)>*>(pair.data[kAverages]),
         static_cast<const TypeOf<decltype(value_tag)>*>(pair.data[kValues]));
  };
  const auto with_any_value = [&](auto tag) {
    if (pair.types[kValues] == DType::kFloat16) return call(tag, Tag<Half>{});
    if (pair.types[kValues] == DType::kBFloat16) return call(tag, Tag<BFloat16>{});
    call(tag, Tag<float>{});
  };
  switch (pair.types[kAverages]) {
    case DType::kFloat16:
      return with_any_value(Tag<Half>{});
    case DType::kBFloat16:
      return with_any_value(Tag<BFloat16>{});
    case DType::kFloat32:
      return with_any_value(Tag<float>{});
    case DType::kFloat64:
      return call(Tag<double>{}, Tag<double>{});
    default:
      return call(Tag<uint8_t>{}, Tag<uint8_t>{});
  }
}

}  // namespace ms_ops::moving_average
