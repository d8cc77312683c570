#include "common/entry.h"

#include <cmath>

#include "attention/attention.h"

namespace ms_ops::attention {
namespace {

/// An operand's shape in parts, any of whose sizes may be unknown.
struct Parts {
  Shape batch;
  Heads heads;
  bool has_heads;

  Parts(const Call& call, const char* name, const char* option) {
    const Shape& shape = call.shape(name);
    const int rank = shape.rank();
    const int64_t packed = call.option(option);
    require(rank >= 2, name, " must have 2 or more axes, got shape ", shape);
    const int64_t length = shape[rank - 2], last = shape.back();
    has_heads = packed > 0 || rank > 2;
    if (packed > 0) {
      require(last == kUnknownSize || last % packed == 0, "the last axis of ", name,
              " must divide into ", packed, " heads, got shape ", shape);
      batch = shape.slice(0, rank - 2);
      heads = {packed, length, last == kUnknownSize ? last : last / packed, true};
    } else {
      batch = shape.slice(0, max(rank - 3, 0));
      heads = {has_heads ? shape[rank - 3] : 1, length, last, false};
    }
  }

  /// Of an array with these heads and rows, that is not packed.
  Shape unpacked(int64_t columns) const {
    return batch + (has_heads ? Shape{heads.count} : Shape{}) + Shape{heads.length, columns};
  }
  Shape with_width(int64_t width) const {
    if (!heads.is_packed) return unpacked(width);
    return batch + Shape{heads.length, Shape{heads.count, width}.elements()};
  }
};

/// The queries and keys of a call, once they have been checked against each other.
struct Operands {
  Parts query, key;

  explicit Operands(const Call& call)
      : query(call, "query", "query_heads"), key(call, "key", "key_heads") {
    require_shape("the batch of key", key.batch, query.batch);
    const int64_t heads = query.heads.count, shared = key.heads.count;
    require(agree(heads, shared) || (shared > 0 && heads % shared == 0), "the ", shared,
            " heads of key must divide query's ", heads);
  }

  Shape scores() const { return query.unpacked(key.heads.length); }

  void require_scores(const Call& call) const {
    require(agree(query.heads.width, key.heads.width), "key must have query's width ",
            query.heads.width, ", got ", key.heads.width);
    if (call.has("attn_mask")) require_mask(call.shape("attn_mask"));
  }

  void require_mask(const Shape& mask) const {
    const Shape all = scores();
    bool fits = mask.rank() <= all.rank();
    for (int back = 1; fits && back <= mask.rank(); ++back) {
      fits = mask.end()[-back] == 1 || agree(mask.end()[-back], all.end()[-back]);
    }
    require(fits, "attn_mask must broadcast to the scores' shape ", all, ", got ", mask);
  }
};

int64_t value_width_of(const Call& call) { return Parts(call, "value", "key_heads").heads.width; }

Mask mask_of(const Call& call, const Shape& scores) {
  const Shape strides = broadcast_strides(call.shape("attn_mask"), scores.rank());
  const int leading = scores.rank() - 2;
  return {call.input("attn_mask"), scores.slice(0, leading), strides.slice(0, leading),
          strides[leading], strides.back()};
}

/// All but the scale, which is float64, have the query's type.
DType one_type(const InputTypes& inputs, std::initializer_list<const char*> others) {
  inputs.require("query", ComputeTypes{});
  for (const char* name : others) inputs.require(name, {inputs["query"]});
  return inputs["query"];
}

}  // namespace

int64_t Mask::offset(int64_t matrix) const {
  int64_t found = 0;
  for (int axis = sizes.rank() - 1; axis >= 0; matrix /= sizes[axis--]) {
    found += matrix % sizes[axis] * strides[axis];
  }
  return found;
}

Problem::Problem(const Call& call, bool takes_mask)
    : vmap_items(call.vmap_items()), is_causal(call.option<bool>("is_causal")),
      scale_kind(call.option<Scale>("scale")), query(call.input("query")), key(call.input("key")),
      scale(call.input("scale")), out(call.output(0)) {
  const Operands given(call);
  samples = given.query.batch.elements();
  queries = given.query.heads;
  keys = given.key.heads;
  if (takes_mask && call.has("attn_mask")) mask = mask_of(call, given.scores());
}

double Problem::scale_for(int64_t vmap_item, int64_t width) const {
  if (scale_kind == Scale::kGiven) return *scale.as<double>()[vmap_item];
  return scale_kind == Scale::kOne || width == 0 ? 1 : 1 / std::sqrt(width);
}

Types Attention::types(const InputTypes& inputs) {
  return Types(2, one_type(inputs, {"key", "value", "attn_mask"}));
}

Shapes Attention::shapes(const Call& call) {
  const Operands given(call);
  given.require_scores(call);
  const int64_t width = value_width_of(call);
  call.require_shape("value", given.key.with_width(width));
  return {given.query.with_width(width), given.query.unpacked(2)};
}

Attention::Attention(const Call& call)
    : Problem(call, true), value(call.input("value")), value_width(value_width_of(call)),
      statistics(call.output(1)) {}

Types AttentionGrad::types(const InputTypes& inputs) {
  return Types(3, one_type(inputs, {"key", "value", "result", "statistics", "dout", "attn_mask"}));
}

Shapes AttentionGrad::shapes(const Call& call) {
  const Shapes forward = Attention::shapes(call);
  for (const char* name : {"result", "dout"}) call.require_shape(name, forward[0]);
  call.require_shape("statistics", forward[1]);
  return {call.shape("query"), call.shape("key"), call.shape("value")};
}

AttentionGrad::AttentionGrad(const Call& call)
    : Problem(call, true), value(call.input("value")), result(call.input("result")),
      statistics(call.input("statistics")), dout(call.input("dout")),
      value_width(value_width_of(call)), dkey(call.output(1)), dvalue(call.output(2)) {}

Types AttentionScores::types(const InputTypes& inputs) {
  return {one_type(inputs, {"key", "attn_mask"})};
}

Shapes AttentionScores::shapes(const Call& call) {
  const Operands given(call);
  given.require_scores(call);
  return {given.scores()};
}

template <bool kOfQueries>
Types Mix<kOfQueries>::types(const InputTypes& inputs) {
  return {one_type(inputs, {"key", "weights"})};
}

template <bool kOfQueries>
Shapes Mix<kOfQueries>::shapes(const Call& call) {
  const Operands given(call);
  call.require_shape("weights", given.scores());
  return {kOfQueries ? given.key.with_width(given.query.heads.width)
                     : given.query.with_width(given.key.heads.width)};
}

Types AttentionMaskGrad::types(const InputTypes& inputs) {
  return {one_type(inputs, {"key", "weights", "attn_mask"})};
}

Shapes AttentionMaskGrad::shapes(const Call& call) {
  call.require_shape("weights", AttentionScores::shapes(call)[0]);
  return {call.shape("attn_mask")};
}

}  // namespace ms_ops::attention

MS_OPS_ENTRY_POINT(attention, Attention)
MS_OPS_ENTRY_POINT(attention, AttentionGrad)
MS_OPS_ENTRY_POINT(attention, AttentionScores)
MS_OPS_ENTRY_POINT(attention, AttentionMixKeys)
MS_OPS_ENTRY_POINT(attention, AttentionMixQueries)
MS_OPS_ENTRY_POINT(attention, AttentionMaskGrad)
