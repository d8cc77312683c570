// Integer and predicate arithmetic. Signed overflow wraps, as the library is built with -fwrapv.

#include "ptx/statement.h"

namespace virtual_gpu::ptx {
namespace {

/// Holds the whole product of two T.
template <class T>
using Wide = std::conditional_t<sizeof(T) == 8,
                                std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>,
                                std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

template <class T>
Step decode_logic(const Statement& statement) {
  const std::string_view opcode = statement.opcode;
  if (opcode == "and") return lanewise<T, T, T>(statement, std::bit_and<T>{});
  if (opcode == "or") return lanewise<T, T, T>(statement, std::bit_or<T>{});
  if (opcode == "xor") return lanewise<T, T, T>(statement, std::bit_xor<T>{});
  if (opcode == "not") return lanewise<T, T>(statement, [](T a) { return a ^ T(-1); });
  return nullptr;
}

template <class T>
Step decode_product(Statement& statement) {
  const std::string_view part = statement.take_any({"lo", "hi", "wide"});
  const auto multiply = [](T a, T b) { return Wide<T>(a) * b; };
  const auto multiply_add = [](T a, T b, uint64_t c) { return Wide<T>(a) * b + c; };
  if (statement.opcode == "mad") {
    if (part == "lo" || part == "wide") {
      return lanewise<uint64_t, T, T, uint64_t>(statement, multiply_add);
    }
    return nullptr;
  }
  // A result is read at its own width, so the low half needs no masking.
  if (part == "lo" || part == "wide") return lanewise<uint64_t, T, T>(statement, multiply);
  if (part != "hi") return nullptr;
  return lanewise<T, T, T>(statement, [=](T a, T b) { return multiply(a, b) >> 8 * sizeof(T); });
}

/// prmt: each nibble of `selector` picks one of the eight bytes, or with its top bit that byte's
/// sign.
uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selector) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i, selector >>= 4) {
    const uint32_t byte = bytes >> 8 * (selector & 7) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

template <class T>
Step decode_arithmetic(Statement& statement) {
  constexpr uint32_t kBits = 8 * sizeof(T);
  const std::string_view opcode = statement.opcode;
  const auto unary = [&](auto function) { return lanewise<T, T>(statement, function); };
  const auto binary = [&](auto function) { return lanewise<T, T, T>(statement, function); };
  const auto shift = [&](auto function) { return lanewise<T, T, uint32_t>(statement, function); };

  if (opcode == "add") return binary(std::plus<T>{});
  if (opcode == "sub") return binary(std::minus<T>{});
  if (opcode == "mul" || opcode == "mad") return decode_product<T>(statement);
  // A GPU does not trap on a division by zero; the result is unspecified.
  if (opcode == "div") return binary([](T a, T b) { return b == 0 ? T(-1) : T(Wide<T>(a) / b); });
  if (opcode == "rem") return binary([](T a, T b) { return b == 0 ? T(-1) : T(Wide<T>(a) % b); });
  if (opcode == "min") return binary([](T a, T b) { return std::min(a, b); });
  if (opcode == "max") return binary([](T a, T b) { return std::max(a, b); });
  if (opcode == "neg") return unary(std::negate<T>{});
  if (opcode == "abs") return unary([](T a) { return std::max<T>(a, -a); });
  if (opcode == "bfi") {
    using Bits = BitsOf<T>;
    const auto insert = [](Bits field, Bits base, uint8_t first, uint8_t length) -> Bits {
      if (first >= kBits) return base;
      const Bits mask = (length < kBits ? (Bits{1} << length) - 1 : ~Bits{0}) << first;
      return (base & ~mask) | (field << first & mask);
    };
    return lanewise<Bits, Bits, Bits, uint8_t, uint8_t>(statement, insert);
  }
  if (opcode == "popc") return unary([](T a) { return __builtin_popcountll(BitsOf<T>(a)); });
  if (opcode == "shl") return shift([](T a, uint32_t n) { return n < kBits ? a << n : 0; });
  if (opcode == "shr") {
    constexpr T kFill = std::is_signed_v<T> ? -1 : 0;
    return shift([](T a, uint32_t n) { return n < kBits ? a >> n : a >> (kBits - 1) & kFill; });
  }
  if (opcode == "prmt") {
    return lanewise<uint32_t, uint32_t, uint32_t, uint32_t>(statement, permute_bytes);
  }
  return decode_logic<T>(statement);
}

}  // namespace

Step decode_integer(Statement& statement, std::string_view type) {
  return with_type(type, [&](auto tag) -> Step {
    using T = TypeOf<decltype(tag)>;
    if constexpr (std::is_same_v<T, bool>) {
      return decode_logic<T>(statement);
    } else if constexpr (std::is_integral_v<T> && sizeof(T) > 1) {
      return decode_arithmetic<T>(statement);
    } else {
      return nullptr;
    }
  });
}

}  // namespace virtual_gpu::ptx
