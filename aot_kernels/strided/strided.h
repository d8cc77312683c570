// Copies of views, and arithmetic that broadcasts, for eager mode on CPU. MindSpore's own kernels
// work out an index for each element. Only a graph can vmap, so these take no vmap items.
#pragma once

#include "common/abi/call.h"

namespace ms_ops::strided {

/// An axis of a result, with its stride there and in each operand.
struct Axis {
  int64_t size, to_stride, from_stride, other_stride;

  Axis with_size(int64_t count) const { return {count, to_stride, from_stride, other_stride}; }
};

/// At least two, and otherwise as few as will do. None if the result is empty.
using Axes = std::vector<Axis>;

/// An operand named "sizes" has no elements. Its shape is 0 and then the result's, and it has the
/// result's type.
///
/// `storage` is the bytes from the view's first element to its last. `strides` count elements.
struct StridedCopy {
  static constexpr auto kSignature = Signature("strided", {"sizes", "storage", "strides"}, 1);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit StridedCopy(const Call& call);

  Axes axes;
  Input storage;
  Output out;
};

inline constexpr Option kOptions[] = {Option::choice("operation", "add subtract multiply divide")};
enum class Operation { kAdd, kSubtract, kMultiply, kDivide };

/// The operands broadcast as NumPy's do.
struct Arithmetic {
  static constexpr auto kSignature =
      Signature("strided", {"input", "other"}, 1).with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit Arithmetic(const Call& call);

  Operation operation;
  Axes axes;
  Input x, other;
  Output out;
};

/// Sums over the axes along which the result would broadcast to the input.
struct SumToShape {
  static constexpr auto kSignature = Signature("strided", {"input", "sizes"}, 1);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit SumToShape(const Call& call);

  /// Those of broadcasting the result to the input, so a summed one has a `from_stride` of 0.
  Axes axes;
  Input x;
  Output out;
};

}  // namespace ms_ops::strided
