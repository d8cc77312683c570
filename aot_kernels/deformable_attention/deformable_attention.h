// deformable_attention's kernels, as both devices see them.
//
// The operands are value, locations, weights, the levels' shapes and their starts, and in the
// gradient dout. Any further ones are directions shaped like the locations, and the kernel then
// works with the result's derivative along all of them. So the two kernels are each other's
// gradients.
#pragma once

#include "common/abi/call.h"
#include "deformable_attention/sample.h"

namespace ms_ops::deformable_attention {

/// Where the levels start. Unless that is given they follow one another, and the operand for it is
/// not read. kCovering levels must also end where `value` does, which older exports did not ask.
enum class Starts { kConsecutive, kGiven, kCovering };

inline constexpr Option kOptions[] = {
    Option::choice("has_level_start", "False True covering"),
    Option::flag("deterministic"),
};

inline constexpr int kMaxDirections = 3;

/// With room for one too many, which then gets a message of its own.
inline constexpr Argument kDirections = Argument::list("directions", 0, kMaxDirections + 1);

/// The tensors that describe the levels. They may hold anything.
struct LevelTable {
  Input shapes, starts;
  Starts kind;
  int64_t count, value_rows;

  /// Calls `take(number, level)` for each level of one vmap item.
  template <class Take>
  MS_OPS_INLINE void read(int64_t vmap_item, Take take) const {
    const auto ignore = [](int64_t, Level<int32_t>) {};
    const bool leaves_rows = kind == Starts::kCovering && walk(vmap_item, ignore) != value_rows;
    walk(vmap_item, [&](int64_t number, Level<int32_t> level) {
      take(number, leaves_rows ? Level<int32_t>{} : level);
    });
  }

 private:
  /// Gives the row after the last level, or -1 if that level does not fit.
  template <class Take>
  MS_OPS_INLINE int64_t walk(int64_t vmap_item, Take take) const {
    int64_t start = 0;
    for (int64_t number = 0; number < count; ++number) {
      const int64_t height = entry(shapes, vmap_item, 2 * number),
                    width = entry(shapes, vmap_item, 2 * number + 1);
      if (kind == Starts::kGiven) start = entry(starts, vmap_item, number);
      const bool fits = 0 < min(height, width) && max(height, width) <= kMaxLevelSide &&
                        0 <= start && start <= value_rows - height * width;
      take(number, fits ? Level<int32_t>{static_cast<int32_t>(width), static_cast<int32_t>(height),
                                         static_cast<int32_t>(start)}
                        : Level<int32_t>{});
      start = fits ? start + height * width : -1;
    }
    return start;
  }

  static MS_OPS_INLINE int64_t entry(const Input& table, int64_t vmap_item, int64_t index) {
    index += table.map(vmap_item) * table.item_size;
    return table.type == DType::kInt32 ? static_cast<const int32_t*>(table.data)[index]
                                       : static_cast<const int64_t*>(table.data)[index];
  }
};

/// What the two kernels share. A slot is one head of one query; it has `samples` samples and
/// `channels` results. Slots are numbered within a vmap item, in the order of memory.
struct Attention {
  int64_t vmap_items, batch, rows, heads, channels, queries, points, samples;
  Input value, locations, weights;
  LevelTable levels;
  int direction_count;
  Input directions[kMaxDirections];

  explicit Attention(const Call& call);

  MS_OPS_INLINE int64_t slots() const { return batch * queries * heads; }
  /// The distance in `value` between one head's pixels.
  MS_OPS_INLINE int64_t row_stride() const { return heads * channels; }
  /// Where one head's first pixel lies in an item of `value`.
  MS_OPS_INLINE int64_t head_offset(int64_t image, int64_t head) const {
    return (image * rows * heads + head) * channels;
  }
};

/// out = the sum over samples of weight * (the level, sampled at the location)
struct DeformableAttention {
  static constexpr auto kSignature = Signature("deformable_attention",
                                               {"value", "sampling_locations", "attention_weights",
                                                "spatial_shapes", "level_start", kDirections},
                                               1)
                                         .with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit DeformableAttention(const Call& call);

  Attention attention;
  Output out;
};

/// The gradients of sum(out * dout) by value, locations and weights
struct DeformableAttentionGrad {
  static constexpr auto kSignature =
      Signature("deformable_attention",
                {"value", "sampling_locations", "attention_weights", "spatial_shapes",
                 "level_start", "dout", kDirections},
                3)
          .with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit DeformableAttentionGrad(const Call& call);

  Attention attention;
  bool deterministic;
  Input dout;
  Output dvalue, dlocations, dweights;
};

}  // namespace ms_ops::deformable_attention
