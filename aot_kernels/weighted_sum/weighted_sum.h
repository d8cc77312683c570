// weighted_sum's kernels, as both devices see them.
#pragma once

#include "common/abi/call.h"

namespace ms_ops::weighted_sum {

inline constexpr int kMaxTerms = 64;
inline constexpr Argument kInputs = Argument::list("inputs", 1, kMaxTerms);

/// One input. It has no size of its own, so that all of them fit into a CUDA kernel's parameters.
struct Term {
  const void* data;
  ItemMap map;
  DType type;
};

/// The inputs and their weights.
struct Terms {
  int count;
  /// vmap's items, and the elements of one item of one input.
  int64_t vmap_items, size;
  Input weights;
  Term inputs[kMaxTerms];

  explicit Terms(const Call& call);

  template <class T>
  MS_OPS_INLINE const T* data(int term, int64_t vmap_item) const {
    return static_cast<const T*>(inputs[term].data) + inputs[term].map(vmap_item) * size;
  }

  /// The type of the result and of its gradient.
  MS_OPS_INLINE DType result_type() const { return inputs[0].type; }
  DType narrowest_type() const;
  bool is_mixed() const;
};

/// out = sum over i of weights[i] * inputs[i]
struct WeightedSum {
  static constexpr auto kSignature = Signature("weighted_sum", {kInputs, "weights"}, 1);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit WeightedSum(const Call& call) : WeightedSum(call, call.output(0)) {}
  WeightedSum(const Call& call, const Output& destination);

  Terms terms;
  Output out;
};

/// The same into the first input, which may be any of the other inputs too. MindSpore needs an
/// output, and gets an empty one.
struct WeightedSumInPlace {
  static constexpr auto kSignature = Signature(
      "weighted_sum_",
      {Argument("target").written(), Argument::list("others", 0, kMaxTerms - 1), "weights"}, 1);
  static Types types(const InputTypes& inputs) { return WeightedSum::types(inputs); }
  static Shapes shapes(const Call& call);
  explicit WeightedSumInPlace(const Call& call) : sum(call, call.written_input("target")) {}

  WeightedSum sum;
};

inline constexpr Option kWeightedSumGradOptions[] = {Option::flag("grad_on_w")};

/// dinputs[i] = weights[i] * dout; dweights[i] = sum of inputs[i] * dout.
/// Without grad_on_w, dweights is zero and the inputs are not read.
struct WeightedSumGrad {
  static constexpr auto kSignature = Signature("weighted_sum", {kInputs, "weights", "dout"}, 2)
                                         .with_output_for_each_of("inputs")
                                         .with_options(kWeightedSumGradOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit WeightedSumGrad(const Call& call);

  Terms terms;
  bool grad_on_w;
  Input dout;
  /// Each has its input's type.
  void* dinputs[kMaxTerms] = {};
  Output dweights;
};

/// The element types of a call: a half type and float32, or one type twice.
template <class NarrowType, class WideType>
struct Mix {
  using Narrow = NarrowType;
  using Wide = WideType;
  using Scalar = Compute<Wide>;

  /// Calls `body(Tag<T>{})` for the one of the two that `type` names.
  template <class Body>
  static MS_OPS_INLINE void visit(DType type, Body body) {
    if constexpr (!std::is_same_v<Narrow, Wide>) {
      if (type == DType::kFloat32) return body(Tag<Wide>{});
    }
    body(Tag<Narrow>{});
  }
};

/// Calls `body(Mix<...>{})`.
template <class Body>
void dispatch_mix(const Terms& terms, Body body) {
  dispatch(FloatTypes{}, terms.narrowest_type(), [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    terms.is_mixed() ? body(Mix<T, Compute<T>>{}) : body(Mix<T, T>{});
  });
}

}  // namespace ms_ops::weighted_sum
