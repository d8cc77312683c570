// Errors that Python raises under the same names, unless they come from inside a running graph.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace ms_ops {

struct ValueError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

struct TypeError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

template <class... Parts>
std::string concatenate(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// Throws unless `condition` holds. The message names the argument, what was expected and what
/// arrived; the entry point puts the function's name in front.
template <class Error = ValueError, class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) throw Error(concatenate(parts...));
}

}  // namespace ms_ops
