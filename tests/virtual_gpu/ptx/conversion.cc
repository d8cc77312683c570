// cvt, between any two of the integer and float types that our kernels convert.

#include <limits>

#include "ptx/float.h"
#include "ptx/statement.h"

namespace virtual_gpu::ptx {
namespace {

using ms_ops::Half;
using RoundToWhole = double (*)(double);

/// Null if the statement asks for no such rounding.
RoundToWhole take_whole_rounding(Statement& statement) {
  if (statement.take("rni")) return std::nearbyint;
  if (statement.take("rzi")) return std::trunc;
  if (statement.take("rmi")) return std::floor;
  return nullptr;
}

/// Saturates. NaN gives 0 from float32 to 32 bits, and the top bit alone if either side has 64.
template <class To, class From>
To float_to_integer(double whole) {
  using Limits = std::numeric_limits<To>;
  if (whole != whole)
    return sizeof(To) == 8 || sizeof(From) == 8 ? To(1) << (8 * sizeof(To) - 1) : 0;
  if (whole <= static_cast<double>(Limits::min())) return Limits::min();
  return whole >= static_cast<double>(Limits::max()) ? Limits::max() : static_cast<To>(whole);
}

template <class To, class From>
Step decode_from_float(Statement& statement) {
  const auto convert = [&](auto function) { return lanewise<To, From>(statement, function); };
  const RoundToWhole round = take_whole_rounding(statement);
  if constexpr (std::is_integral_v<To>) {
    if (!round) return nullptr;
    return convert([=](From a) { return float_to_integer<To, From>(round(a)); });
  } else {
    if (round) return convert([=](From a) { return canonical(To(round(a))); });
    if (statement.take("sat")) return convert([](From a) { return a > 0 ? std::fmin(a, 1) : 0; });
    return convert([](From a) { return canonical(To(a)); });
  }
}

template <class To, class From>
Step decode_pair(Statement& statement) {
  // To nearest is how the host converts. Any other rounding stays untaken, and is refused.
  statement.take("rn");
  if constexpr (std::is_same_v<To, Half> && std::is_same_v<From, float>) {
    return lanewise<To, From>(
        statement, [](float a) { return a != a ? Half{0x7fff} : ms_ops::narrow<Half>(a); });
  } else if constexpr (std::is_same_v<To, float> && std::is_same_v<From, Half>) {
    return lanewise<To, From>(statement, [](Half a) { return canonical(ms_ops::widen(a)); });
  } else if constexpr (std::is_same_v<To, Half> || std::is_same_v<From, Half> ||
                       std::is_same_v<To, bool> || std::is_same_v<From, bool>) {
    return nullptr;
  } else if constexpr (std::is_floating_point_v<From>) {
    return decode_from_float<To, From>(statement);
  } else {
    return lanewise<To, From>(statement, [](From a) { return static_cast<To>(a); });
  }
}

}  // namespace

Step decode_conversion(Statement& statement, std::string_view to, std::string_view from) {
  return with_type(to, [&](auto to_tag) {
    return with_type(from, [&](auto from_tag) {
      return decode_pair<TypeOf<decltype(to_tag)>, TypeOf<decltype(from_tag)>>(statement);
    });
  });
}

}  // namespace virtual_gpu::ptx
