// The two halves of a layer of Llama, for one new token of each of a few sequences.
//
// Generation spends its time on calls and on reading the weights, so each half is one call, which
// reads its weights once and in their own type. These are matrix products, and only the CPU has
// them. They have no gradient.
#pragma once

#include "common/abi/call.h"

namespace ms_ops::decoding {

/// A half gives input + f(rms_norm(input)), for an input (batch, 1, width).
struct Residual {
  explicit Residual(const Call& call);

  int64_t batch, width;
  Input x, eps;
  /// The norm's weight, and then the half's own. Matrices are (out, in).
  std::vector<Input> weights;
  Output out;
};

/// f(x) = down(silu(gate(x)) * up(x))
struct DecodeGatedMlp : Residual {
  enum Weight { kNorm, kGate, kUp, kDown, kWeights };
  static constexpr auto kSignature = Signature(
      "decoding", {"input", Argument::number("eps"), Argument::list("weights", kWeights, kWeights)},
      1);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit DecodeGatedMlp(const Call& call)
      : Residual(call), hidden(call.shape("weights", kGate)[0]) {}

  int64_t hidden;
};

/// f is self-attention with rotary embedding. It also gives the keys and values, (batch, heads,
/// length, width), with the new token's appended. The tables are (batch or 1, 1, width). The mask
/// is (batch or 1, 1, 1, any), and what it has beyond the keys is not read.
struct DecodeAttention : Residual {
  /// The three biases may be left off.
  enum Weight { kNorm, kQuery, kKey, kValue, kOutput, kBiases, kWeights = kBiases + 3 };
  static constexpr auto kSignature =
      Signature("decoding",
                {"input", Argument::number("eps"), Argument::number("scale"), "cos", "sin", "keys",
                 "values", "mask", Argument::list("weights", kBiases, kWeights)},
                3);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit DecodeAttention(const Call& call);

  int64_t heads, key_heads, past, head_width;
  /// From one sequence to the next.
  int64_t table_stride, mask_stride;
  Input scale, cos, sin, keys, values, mask;
  Output new_keys, new_values;
};

}  // namespace ms_ops::decoding
