// What a kernel declares about itself. Python reads it from the library, so it is written once.
//
// The order of a kernel's arguments, of its options and of their choices is part of the
// exported-graph format. New ones go last.
#pragma once

#include <initializer_list>

#include "common/core/fixed_list.h"
#include "common/core/portable.h"

namespace ms_ops {

/// A run-time integer that configures a kernel. A graph that is older than the option gives it 0.
struct Option {
  const char* name = nullptr;
  /// The Python spellings of the values 0, 1, ..., with `|` between synonyms; null for a number.
  const char* choices = nullptr;
  int64_t largest = 0;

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

/// The option that `with_result_mask` adds. Python gives a bool for each result, and the header
/// holds them inverted, so that 0 means all.
inline constexpr char kResultMask[] = "wanted_results";

/// A named input: one tensor, an optional one, or a list.
struct Argument {
  const char* name;
  int fewest = 1, most = 1;
  bool is_written = false, is_number = false;
  /// The option, if any, whose value says that the tensor is there.
  const char* condition = nullptr;
  int64_t condition_value = 0;

  constexpr Argument(const char* argument_name = nullptr) : name(argument_name) {}

  /// All the lists of a kernel have one length. With lists, an optional tensor needs `given_if`.
  static constexpr Argument list(const char* name, int fewest, int most) {
    Argument result(name);
    result.fewest = fewest;
    result.most = most;
    return result;
  }

  /// A tensor that a call may leave off its end.
  static constexpr Argument optional(const char* name) { return list(name, 0, 1); }

  /// A float such as eps, which comes as one float64 element. Python makes it with `float_operand`.
  static constexpr Argument number(const char* name) {
    Argument result(name);
    result.is_number = true;
    return result;
  }

  /// Makes it optional even before other optional arguments. The required ones must come earlier.
  constexpr Argument given_if(const char* option, int64_t value = 1) const {
    Argument result = *this;
    result.fewest = 0;
    result.condition = option;
    result.condition_value = value;
    return result;
  }

  /// The kernel writes into it, which MindSpore must know to order a graph.
  constexpr Argument written() const {
    Argument result = *this;
    result.is_written = true;
    return result;
  }

  constexpr bool is_list() const { return most > 1; }
};

struct Signature {
  static constexpr int kMaxArguments = 12, kMaxOptions = 24;

  /// The public function, which error messages name.
  const char* display_name;
  /// Without the header in front.
  FixedList<Argument, kMaxArguments> arguments;
  /// Without CUDA's scratch at the end.
  int outputs;
  FixedList<Option, kMaxOptions> options;
  /// If set, each member of that list has an output. `outputs` includes the first member's.
  const char* list_with_outputs = nullptr;

  constexpr Signature(const char* name, std::initializer_list<Argument> inputs, int output_count)
      : display_name(name), outputs(output_count) {
    for (const Argument& argument : inputs) arguments.push_back(argument);
  }

  template <int kCount>
  constexpr Signature with_options(const Option (&list)[kCount]) const {
    Signature result = *this;
    for (const Option& option : list) result.options.push_back(option);
    return result;
  }

  /// Lets a caller say which results it wants. The others are empty, and `Call::wants` tells the
  /// kernel to skip their work.
  constexpr Signature with_result_mask() const {
    Signature result = *this;
    result.options.push_back(Option::number(kResultMask, (1 << outputs) - 1));
    return result;
  }

  constexpr Signature with_output_for_each_of(const char* list) const {
    Signature result = *this;
    result.list_with_outputs = list;
    return result;
  }
};

}  // namespace ms_ops
