// Named choices among algorithms. Where a kernel has several ways of doing its work, one function
// picks among them and passes its pick through `choose_path`. That lets the tests run every case
// through every path that can take it, and the benchmark say which path it timed.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace ms_ops {

struct Path {
  /// Unique among the paths of one kernel.
  const char* name;
  /// Whether it gives the right result for this call, however slowly.
  bool can_run = true;
};

int choose_path_index(int preferred, std::initializer_list<Path> paths);

/// `preferred`, unless a test has forced another that can run. `paths` follow the order of the
/// values of Choice, which is an enum or bool.
template <class Choice>
Choice choose_path(Choice preferred, std::initializer_list<Path> paths) {
  return static_cast<Choice>(choose_path_index(static_cast<int>(preferred), paths));
}

/// What the calls of the whole process chose while they were watched.
struct PathLog {
  std::vector<std::string> taken;
  /// Those that could have run in place of one that was taken.
  std::vector<std::string> passed_over;
};

/// Starts a log, and forces the paths in `forced`, which has spaces between names. Earlier ones
/// win.
void start_watching_paths(std::string_view forced);
PathLog stop_watching_paths();

}  // namespace ms_ops
