// setp. Two values are less, equal, greater or unordered, and a comparison accepts some of those.

#include "ptx/statement.h"

namespace virtual_gpu::ptx {
namespace {

enum Outcome { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

constexpr std::pair<std::string_view, int> kComparisons[] = {
    {"eq", kEqual},
    {"ne", kLess | kGreater},
    {"lt", kLess},
    {"le", kLess | kEqual},
    {"gt", kGreater},
    {"ge", kGreater | kEqual},
    {"num", kLess | kEqual | kGreater},
    {"nan", kUnordered},
};

/// A final "u" also accepts NaN.
int take_accepted_outcomes(Statement& statement) {
  for (const auto& [name, outcomes] : kComparisons) {
    if (statement.take(name)) return outcomes;
    if (statement.take(std::string(name) + "u")) return outcomes | kUnordered;
  }
  return 0;
}

}  // namespace

Step decode_comparison(Statement& statement, std::string_view type) {
  const int accepted = take_accepted_outcomes(statement);
  return with_type(type, [&](auto tag) -> Step {
    using T = TypeOf<decltype(tag)>;
    if constexpr (std::is_arithmetic_v<T> && sizeof(T) > 1) {
      if (accepted == 0) return nullptr;
      return lanewise<bool, T, T>(statement, [accepted](T a, T b) {
        return accepted & (a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered);
      });
    } else {
      return nullptr;
    }
  });
}

}  // namespace virtual_gpu::ptx
