// The moving average of many tensors in one call, as both devices see it.
#pragma once

#include "common/abi/call.h"
#include "common/math/math.h"

namespace ms_ops::moving_average {

inline constexpr int kMaxPairs = 512;

/// An average and its value. Integers are copied, and so are described as bytes.
struct Pair {
  void* average;
  const void* value;
  int64_t size;
  DType average_type, value_type;
};

/// The operands are the averages, their values, and `decay` in float64. Writes
/// average += (1 - decay) * (value - average). MindSpore needs an output, and gets an empty one.
struct MovingAverage {
  static constexpr auto kSignature = Signature("moving_average_", 3, 1)
                                         .with_extra_inputs(2 * kMaxPairs - 2)
                                         .writing_inputs(kMaxPairs);
  static Types types(const Types& inputs);
  static Shapes shapes(const Call& call);
  explicit MovingAverage(const Call& call);

  /// The pairs of one stage may be updated together. A new one starts where a pair shares a written
  /// tensor with an earlier one, so the result is that of updating the pairs in their order.
  std::vector<std::vector<Pair>> stages;
  const double* decay;
};

/// The update, for scalars and vectors of C.
template <class C>
class Blend {
 public:
  MS_OPS_INLINE explicit Blend(double decay)
      : starts_at_value_(decay < 0.5),
        step_(static_cast<C>(starts_at_value_ ? -decay : 1 - decay)) {}

  /// Steps from the nearer end, so a decay of 0 gives the value exactly. The comparison keeps
  /// infinities and -0.0, which the arithmetic would not.
  template <class V>
  MS_OPS_INLINE V operator()(V average, V value) const {
    const V start = starts_at_value_ ? value : average;
    return value == average ? average : mul_add(splat<V>(step_), value - average, start);
  }

 private:
  bool starts_at_value_;
  C step_;
};

/// Calls `body(average, value)` with pointers of the pair's types.
template <class Body>
MS_OPS_INLINE void visit(const Pair& pair, Body body) {
  const auto call = [&](auto average_tag, auto value_tag) {
    body(static_cast<TypeOf<decltype(average_tag)>*>(pair.average),
         static_cast<const TypeOf<decltype(value_tag)>*>(pair.value));
  };
  const auto with_any_value = [&](auto tag) {
    if (pair.value_type == DType::kFloat16) return call(tag, Tag<Half>{});
    if (pair.value_type == DType::kBFloat16) return call(tag, Tag<BFloat16>{});
    call(tag, Tag<float>{});
  };
  switch (pair.average_type) {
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
