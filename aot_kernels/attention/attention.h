// The kernels of scaled_dot_product_attention. Only the CPU has them; on a GPU it is composed of
// cuBLAS's products and our softmax.
//
// Attention and AttentionGrad never hold all the scores. The other kernels are the products that it
// is made of. They serve dropout, a mask's gradient and the higher derivatives.
#pragma once

#include "common/abi/call.h"

namespace ms_ops::attention {

/// A tensor is (*, heads, length, width), or just (length, width). If its number of heads is among
/// the options, it is packed as a projection leaves it: (*, length, heads * width). Values are laid
/// out as keys, and the result as queries. The scale is 1, or 1 / sqrt(width), or an operand.
inline constexpr Option kOptions[] = {
    Option::number("query_heads", 1 << 16),
    Option::number("key_heads", 1 << 16),
    Option::flag("is_causal"),
    Option::choice("scale", "one by_width given"),
};
enum class Scale { kOne, kByWidth, kGiven };
inline constexpr Argument kScale = Argument::number("scale").given_if("scale", int(Scale::kGiven)),
                          kMask = Argument::optional("attn_mask");

constexpr Signature signature(std::initializer_list<Argument> inputs, int outputs = 1) {
  return Signature("scaled_dot_product_attention", inputs, outputs).with_options(kOptions);
}

/// One vmap item of queries, keys or values.
struct Heads {
  int64_t count, length, width;
  bool is_packed;

  int64_t row_stride() const { return is_packed ? count * width : width; }
  int64_t offset(int64_t sample, int64_t head, int64_t row = 0) const {
    return (sample * count * length + head * (is_packed ? 1 : length)) * width + row * row_stride();
  }
  Heads with_width(int64_t other) const { return {count, length, other, is_packed}; }
};

/// Is added to the scores, to whose shape it broadcasts. A stride is 0 along an axis that it lacks.
struct Mask {
  Input operand;
  /// Of the scores' axes before the last two, and its strides along those.
  Shape sizes, strides;
  int64_t row_stride = 0, column_stride = 0;

  /// `matrix` counts through the samples and their query heads.
  int64_t offset(int64_t matrix) const;
};

struct Problem {
  Problem(const Call& call, bool takes_mask);

  /// Of products that sum over a width.
  double scale_for(int64_t vmap_item, int64_t width) const;
  /// How many query heads share a key head.
  int64_t group() const { return keys.count == 0 ? 0 : queries.count / keys.count; }

  int64_t vmap_items, samples;
  Heads queries, keys;
  bool is_causal;
  Scale scale_kind;
  Input query, key, scale;
  Mask mask;
  Output out;
};

/// Gives the result, and for each query its scores' shift and the inverse sum of their
/// exponentials.
struct Attention : Problem {
  static constexpr auto kSignature = signature({"query", "key", "value", kScale, kMask}, 2);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit Attention(const Call& call);

  Input value;
  int64_t value_width;
  Output statistics;
};

/// Gives the gradients of query, key and value.
struct AttentionGrad : Problem {
  static constexpr auto kSignature =
      signature({"query", "key", "value", "result", "statistics", "dout", kScale, kMask}, 3);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit AttentionGrad(const Call& call);

  Input value, result, statistics, dout;
  int64_t value_width;
  Output dkey, dvalue;
};

/// scale * query @ key.T + mask, with -inf where a causal query does not see the key
struct AttentionScores : Problem {
  static constexpr auto kSignature = signature({"query", "key", kScale, kMask});
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit AttentionScores(const Call& call) : Problem(call, true) {}
};

/// scale * weights @ key, laid out as the query, of which it reads only the shape. With kOfQueries,
/// it is scale * weights.T @ query, summed over each group of heads and laid out as the key.
template <bool kOfQueries>
struct Mix : Problem {
  static constexpr auto kSignature = signature({"query", "key", "weights", kScale});
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit Mix(const Call& call) : Problem(call, false), weights(call.input("weights")) {}

  Input weights;
};
using AttentionMixKeys = Mix<false>;
using AttentionMixQueries = Mix<true>;

/// Sums the scores' gradient into the mask's shape. Of its other operands it reads only the shapes.
struct AttentionMaskGrad : Problem {
  static constexpr auto kSignature = signature({"query", "key", "weights", "attn_mask", kScale});
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit AttentionMaskGrad(const Call& call)
      : Problem(call, true), dscores(call.input("weights")) {}

  Input dscores;
};

}  // namespace ms_ops::attention
