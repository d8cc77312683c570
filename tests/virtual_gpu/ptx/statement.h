// An instruction as it is written, and the tools that turn it into a Step.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "common/core/half.h"
#include "ptx/warp.h"

namespace virtual_gpu::ptx {

using ms_ops::bit_cast;
using ms_ops::Tag;
using ms_ops::TypeOf;

/// A decoder takes the modifiers that it implements. The parser refuses the instruction if any is
/// left, so none is ever ignored by accident.
struct Statement {
  std::string_view opcode;
  std::vector<std::string_view> modifiers;
  /// The registers of each operand: several for `{a, b}` and for `a|b`.
  std::vector<std::vector<int>> operands;
  /// Of the address `[register + offset]`.
  int64_t offset = 0;

  bool take(std::string_view modifier) {
    const auto found = std::find(modifiers.begin(), modifiers.end(), modifier);
    if (found == modifiers.end()) return false;
    modifiers.erase(found);
    return true;
  }

  /// Takes the first modifier that is among `choices`. Empty if there is none.
  std::string_view take_any(std::initializer_list<std::string_view> choices) {
    const auto found =
        std::find_first_of(modifiers.begin(), modifiers.end(), choices.begin(), choices.end());
    const std::string_view modifier = found == modifiers.end() ? "" : *found;
    take(modifier);
    return modifier;
  }

  std::string_view take_type() {
    return take_any({"pred", "b8", "b16", "b32", "b64", "u8", "u16", "u32", "u64", "s8", "s16",
                     "s32", "s64", "f16", "f32", "f64"});
  }

  /// The register of an operand that must be a single one.
  int scalar(size_t operand) const {
    if (operand >= operands.size() || operands[operand].size() != 1) {
      throw Fault("unknown form of operands");
    }
    return operands[operand][0];
  }
};

/// Returns `make(Tag<T>{})` for the C++ type of a PTX type.
template <class Make>
Step with_type(std::string_view type, Make make) {
  if (type == "pred") return make(Tag<bool>{});
  if (type == "b8" || type == "u8") return make(Tag<uint8_t>{});
  if (type == "b16" || type == "u16") return make(Tag<uint16_t>{});
  if (type == "b32" || type == "u32") return make(Tag<uint32_t>{});
  if (type == "b64" || type == "u64") return make(Tag<uint64_t>{});
  if (type == "s8") return make(Tag<int8_t>{});
  if (type == "s16") return make(Tag<int16_t>{});
  if (type == "s32") return make(Tag<int32_t>{});
  if (type == "s64") return make(Tag<int64_t>{});
  if (type == "f16") return make(Tag<ms_ops::Half>{});
  if (type == "f32") return make(Tag<float>{});
  if (type == "f64") return make(Tag<double>{});
  return nullptr;
}

/// The unsigned integer of T's size.
template <class T>
using BitsOf =
    std::conditional_t<sizeof(T) == 8, uint64_t,
                       std::conditional_t<sizeof(T) == 4, uint32_t,
                                          std::conditional_t<sizeof(T) == 2, uint16_t, uint8_t>>>;

template <class T>
T from_register(uint64_t bits) {
  if constexpr (std::is_same_v<T, bool>) {
    return bits & 1;
  } else {
    return bit_cast<T>(static_cast<BitsOf<T>>(bits));
  }
}

template <class T>
uint64_t to_register(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else {
    return bit_cast<BitsOf<T>>(value);
  }
}

template <class Result, class... Source, class Function, size_t... kIndex>
Step lanewise(const Statement& statement, Function function, std::index_sequence<kIndex...>) {
  if (statement.operands.size() != 1 + sizeof...(Source)) return nullptr;
  const int target = statement.scalar(0);
  const std::array sources{statement.scalar(1 + kIndex)...};
  return [=](Warp& warp, Mask lanes) {
    const std::array inputs{warp.registers[sources[kIndex]].data()...};
    Register results;
    for (int lane = 0; lane < kLanes; ++lane) {
      results[lane] = to_register<Result>(function(from_register<Source>(inputs[kIndex][lane])...));
    }
    warp.write(target, results, lanes);
  };
}

/// The step `operand 0 = function(operand 1, operand 2, ...)`. For speed, `function` also sees the
/// inactive lanes, so it must not trap on any value.
template <class Result, class... Source, class Function>
Step lanewise(const Statement& statement, Function function) {
  return lanewise<Result, Source...>(statement, function, std::index_sequence_for<Source...>{});
}

// The decoders, by family. Each returns null for an instruction that it does not know.

Step decode_integer(Statement& statement, std::string_view type);
Step decode_float(Statement& statement, std::string_view type);
Step decode_comparison(Statement& statement, std::string_view type);
Step decode_conversion(Statement& statement, std::string_view to, std::string_view from);
Step decode_memory(Statement& statement, std::string_view type);

/// Fills in `step`, `flow` and `vote_result`, or throws a Fault.
void decode(Statement& statement, Instruction& instruction);

}  // namespace virtual_gpu::ptx
