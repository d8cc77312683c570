// Floating-point arithmetic. The `.approx` instructions are computed to the host's full accuracy,
// which is within the error that PTX allows them but not the hardware's bits.

#include "ptx/float.h"

#include <cfenv>

#include "ptx/statement.h"

namespace virtual_gpu::ptx {
namespace {

Step with_rounding(Step step, std::string_view rounding) {
  if (!step || rounding.empty() || rounding == "rn") return step;
  const int mode = rounding == "rz" ? FE_TOWARDZERO : rounding == "rm" ? FE_DOWNWARD : FE_UPWARD;
  return [=](Warp& warp, Mask lanes) {
    fesetround(mode);
    step(warp, lanes);
    fesetround(FE_TONEAREST);
  };
}

/// Unlike std::fmax, orders -0.0 below 0.0.
template <class T>
T maximum(T a, T b, bool keeps_nan) {
  if (keeps_nan && std::isunordered(a, b)) return NAN;
  return a == b ? (std::signbit(a) ? b : a) : std::fmax(a, b);
}

template <class T>
Step decode_arithmetic(Statement& statement) {
  const std::string_view opcode = statement.opcode;
  const auto unary = [&](auto function) {
    return lanewise<T, T>(statement, [=](T a) { return canonical(function(a)); });
  };
  const auto binary = [&](auto function) {
    return lanewise<T, T, T>(statement, [=](T a, T b) { return canonical(function(a, b)); });
  };

  if constexpr (std::is_same_v<T, float>) {
    if (statement.take("approx")) {
      // The hardware multiplies by a reciprocal, which is 0 for a divisor above 2^126.
      if (opcode == "div") return binary([](T a, T b) { return a * flush_subnormal(1 / b); });
      if (!statement.take("ftz")) return nullptr;
      if (opcode == "ex2") return unary([](T a) { return flush_subnormal(std::exp2(a)); });
      if (opcode != "rcp") return nullptr;
      return unary([](T a) { return flush_subnormal(1 / flush_subnormal(a)); });
    }
  }
  // The first guess of a float64 logarithm's division, which the program refines.
  if (opcode == "rcp" && statement.take("approx") && !statement.take("ftz")) return nullptr;
  if (opcode == "add") return binary(std::plus<T>{});
  if (opcode == "sub") return binary(std::minus<T>{});
  if (opcode == "mul") return binary(std::multiplies<T>{});
  if (opcode == "div") return binary(std::divides<T>{});
  if (opcode == "rcp") return unary([](T a) { return 1 / a; });
  if (opcode == "sqrt") return unary([](T a) { return std::sqrt(a); });
  if (opcode == "neg") return unary(std::negate<T>{});
  if (opcode == "abs") return unary([](T a) { return std::fabs(a); });
  if (opcode == "max") {
    return binary(
        [keeps_nan = statement.take("NaN")](T a, T b) { return maximum(a, b, keeps_nan); });
  }
  if (opcode == "copysign") {
    return lanewise<T, T, T>(statement, [](T sign, T a) { return std::copysign(a, sign); });
  }
  if (opcode == "fma") {
    return lanewise<T, T, T, T>(statement,
                                [](T a, T b, T c) { return canonical(std::fma(a, b, c)); });
  }
  return nullptr;
}

}  // namespace

Step decode_float(Statement& statement, std::string_view type) {
  const std::string_view rounding = statement.take_any({"rn", "rz", "rm", "rp"});
  if (type == "f32") return with_rounding(decode_arithmetic<float>(statement), rounding);
  if (type == "f64") return with_rounding(decode_arithmetic<double>(statement), rounding);
  return nullptr;
}

}  // namespace virtual_gpu::ptx
