// Named choices among algorithms. Where a kernel has several ways of doing its work, one function
// picks among them and passes its pick through `choose_path`. That lets the tests run every case
// through every path that can take it, and the benchmark say which path it timed.
#pragma once

#include <atomic>
#include <cstdint>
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

/// How long one choice's paths have taken on this machine, for calls of each size.
class PathTimes {
 public:
  static constexpr int kMaxPaths = 5;
  /// A smaller call takes the first path. Its data may stay in the cache for the next operator, a
  /// gain that its own time would not show.
  static constexpr int64_t kLeastTimedBytes = 16 << 20;

  /// Calls `run(context, index of a path)`.
  void choose(int64_t bytes, std::initializer_list<Path> paths, void (*run)(void*, int),
              void* context);

 private:
  struct SizeClass {
    std::atomic<uint32_t> calls;
    /// The least seconds for each byte, or 0 before the first trial.
    std::atomic<float> best[kMaxPaths];
  };
  /// Each is 1.4 times as large as the one before.
  SizeClass size_classes_[24];
};

/// For paths that give the same bits, and whose speed depends on the processor. Calls `body(index
/// of a path)`. The first large calls try each path, and the later ones take the fastest. Each
/// lambda, and so each kernel and type, has times of its own. `bytes` is what the call moves.
template <class Body>
void choose_path_by_timing(int64_t bytes, std::initializer_list<Path> paths, Body body) {
  static PathTimes times;
  times.choose(
      bytes, paths, [](void* context, int path) { (*static_cast<Body*>(context))(path); }, &body);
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
