// What a kernel declares about itself. Python reads it from the library, so it is written once.
#pragma once

#include <cstddef>

#include "common/core/portable.h"

namespace ms_ops {

/// A run-time integer that configures a kernel. The order of a kernel's options and of their
/// choices is part of the exported-graph format.
struct Option {
  const char* name;
  /// The Python spellings of the values 0, 1, ..., with `|` between synonyms; null for a number.
  const char* choices;
  int64_t largest;

  static constexpr Option number(const char* name, int64_t largest) {
    return {name, nullptr, largest};
  }
  static constexpr Option choice(const char* name, const char* choices) {
    int64_t spaces = 0;
    for (const char* letter = choices; *letter; ++letter) spaces += *letter == ' ';
    return {name, choices, spaces};
  }
  static constexpr Option flag(const char* name) { return choice(name, "False True"); }
};

struct Signature {
  /// The public function, which error messages name.
  const char* display_name;
  /// Tensors in and out, without the options in front and CUDA's scratch at the end.
  int inputs, outputs;
  const Option* options = nullptr;
  int option_count = 0;
  int extra_inputs = 0, outputs_per_extra_input = 0;
  int most_written = 0;

  constexpr Signature(const char* name, int input_count, int output_count)
      : display_name(name), inputs(input_count), outputs(output_count) {}

  template <std::size_t kCount>
  constexpr Signature with_options(const Option (&list)[kCount]) const {
    Signature result = *this;
    result.options = list;
    result.option_count = kCount;
    return result;
  }

  /// Takes up to `most` further inputs, each of which adds `outputs_each` outputs.
  constexpr Signature with_extra_inputs(int most, int outputs_each = 0) const {
    Signature result = *this;
    result.extra_inputs = most;
    result.outputs_per_extra_input = outputs_each;
    return result;
  }

  /// Writes into the first half of its inputs, but no more than `most` of them. MindSpore must know
  /// that to order a graph.
  constexpr Signature writing_inputs(int most) const {
    Signature result = *this;
    result.most_written = most;
    return result;
  }

  constexpr int64_t written_for(int64_t input_count) const {
    return min<int64_t>(most_written, input_count / 2);
  }

  constexpr int outputs_for(int input_count) const {
    return outputs + (input_count - inputs) * outputs_per_extra_input;
  }
};

}  // namespace ms_ops
