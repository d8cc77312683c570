// median_filter's kernels, as both devices see them.
//
// Near any point the filter copies pixels, so its derivatives are a scatter and a gather along the
// same sources, and those two are each other's gradients.
#pragma once

#include "common/abi/call.h"
#include "median_filter/filter.h"

namespace ms_ops::median_filter {

/// `sizes` is how many of the three sizes were given, from the first spatial axis on. With 0, the
/// first is for every axis.
inline constexpr Option kOptions[] = {
    Option::number("sizes", kAxes),
    Option::number("size0", kMaxWindowArea),
    Option::number("size1", kMaxWindowArea),
    Option::number("size2", kMaxWindowArea),
    Option::choice("padding_mode", "replicate reflect symmetric circular zeros"),
    Option::flag("deterministic"),
};

constexpr Signature signature(std::initializer_list<Argument> inputs) {
  return Signature("median_filter", inputs, 1).with_options(kOptions);
}

/// Every operand has the input's shape.
struct Problem {
  static Shapes shapes(const Call& call);
  explicit Problem(const Call& call);

  Filter filter;
  Input first, second;
  Output out;
};

struct MedianFilter : Problem {
  using Problem::Problem;
  static constexpr auto kSignature = signature({"input"});
  static Types types(const InputTypes& inputs);
};

/// For each pixel of the result, the offset in its plane of the pixel that it came from, or
/// kNoSource.
struct MedianFilterSources : Problem {
  using Problem::Problem;
  static constexpr auto kSignature = signature({"input", "result"});
  static Types types(const InputTypes& inputs);
};

/// The input's gradient.
struct MedianFilterScatter : Problem {
  static constexpr auto kSignature = signature({"gradient", "sources"});
  static Types types(const InputTypes& inputs);
  explicit MedianFilterScatter(const Call& call);

  bool deterministic;
};

/// The transpose of MedianFilterScatter.
struct MedianFilterGather : Problem {
  using Problem::Problem;
  static constexpr auto kSignature = signature({"gradient", "sources"});
  static Types types(const InputTypes& inputs);
};

}  // namespace ms_ops::median_filter
