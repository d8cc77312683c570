// Element types at run time, the checks on them, and the step from there to a template.
#pragma once

#include <string_view>
#include <vector>

#include "common/core/errors.h"
#include "common/core/half.h"

namespace ms_ops {

/// The order is part of the exported-graph format: append only.
enum class DType : uint8_t {
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kInt8,
  kUInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt16
};

/// MindSpore's and NumPy's names, in DType's order.
inline constexpr const char* kTypeNames[] = {"float16", "bfloat16", "float32", "float64", "int8",
                                             "uint8",   "int16",    "int32",   "int64",   "uint16"};

using Types = std::vector<DType>;

template <class... T>
struct TypeList {};

using FloatTypes = TypeList<Half, BFloat16, float, double>;
/// The types that floats are computed in.
using ComputeTypes = TypeList<float, double>;
using AllTypes =
    TypeList<Half, BFloat16, float, double, int8_t, uint8_t, int16_t, int32_t, int64_t, uint16_t>;

template <class Wanted, class... T>
constexpr DType position_in(TypeList<T...>) {
  int position = 0;
  static_cast<void>(((std::is_same_v<Wanted, T> || (++position, false)) || ...));
  return static_cast<DType>(position);
}

template <class T>
inline constexpr DType kTypeOf = position_in<std::remove_const_t<T>>(AllTypes{});

constexpr bool is_half(DType type) { return type <= DType::kBFloat16; }
constexpr bool is_float(DType type) { return type <= DType::kFloat64; }
constexpr DType compute_type(DType type) { return is_half(type) ? DType::kFloat32 : type; }

int element_bytes(DType type);
std::ostream& operator<<(std::ostream& stream, DType type);
DType parse_type(std::string_view name);

/// Throws a TypeError unless `type` is among `allowed`.
void require_type(const char* argument, DType type, const Types& allowed);

template <class... T>
void require_type(const char* argument, DType type, TypeList<T...>) {
  require_type(argument, type, {kTypeOf<T>...});
}

/// Calls `body(Tag<T>{})` for the T of the list that `type` names.
template <class... T, class Body>
void dispatch(TypeList<T...>, DType type, Body&& body) {
  const bool found = ((type == kTypeOf<T> && (body(Tag<T>{}), true)) || ...);
  require<TypeError>(found, "no kernel takes ", type);
}

/// Calls `body(Constant<k>{})` for the k among the candidates that equals `value`.
template <auto... kCandidates, class Value, class Body>
void dispatch_value(Value value, Body&& body) {
  const bool found = ((value == kCandidates && (body(Constant<kCandidates>{}), true)) || ...);
  require(found, "no kernel has variant ", static_cast<int64_t>(value));
}

}  // namespace ms_ops
