#include "common/core/paths.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iterator>
#include <mutex>
#include <sstream>
#include <utility>

namespace ms_ops {
namespace {

std::atomic<bool> is_watched{false};
std::mutex mutex;
std::vector<std::string> forced_names;
PathLog path_log;

void add_once(std::vector<std::string>& names, const char* name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.emplace_back(name);
}

const Path* find_forced(std::initializer_list<Path> paths) {
  for (const std::string& name : forced_names) {
    for (const Path& path : paths) {
      if (path.can_run && name == path.name) return &path;
    }
  }
  return nullptr;
}

}  // namespace

int choose_path_index(int preferred, std::initializer_list<Path> paths) {
  if (!is_watched) return preferred;
  const std::lock_guard<std::mutex> lock(mutex);
  const Path* forced = find_forced(paths);
  const Path* taken = forced ? forced : paths.begin() + preferred;
  for (const Path& path : paths) {
    if (&path == taken) {
      add_once(path_log.taken, path.name);
    } else if (path.can_run) {
      add_once(path_log.passed_over, path.name);
    }
  }
  return static_cast<int>(taken - paths.begin());
}

void PathTimes::choose(int64_t bytes, std::initializer_list<Path> paths, void (*run)(void*, int),
                       void* context) {
  // A trial is two calls, since the first finds the caches as another path left them. Every round
  // starts with a trial of each path, so that one unlucky time does not decide for ever. The first
  // path then has another, since a process's first calls also wait for fresh memory. The first
  // rounds are short, because on a busy machine a single trial often misleads.
  constexpr uint32_t kCallsPerTrial = 2, kCallsPerRound = 256, kCallsPerShortRound = 32,
                     kShortRounds = 3;
  // A later path must win by more than noise.
  constexpr float kMargin = 0.97f;
  if (bytes < kLeastTimedBytes) return run(context, choose_path_index(0, paths));
  const auto number = static_cast<size_t>(2 * std::log2(bytes / double{kLeastTimedBytes}));
  auto& [calls, best] = size_classes_[std::min(number, std::size(size_classes_) - 1)];
  int fastest = 0;
  for (size_t path = 1; path < paths.size(); ++path) {
    if (0 < best[path] && best[path] < kMargin * best[fastest]) fastest = static_cast<int>(path);
  }
  const uint32_t call = calls++;
  const bool is_early = call < kShortRounds * kCallsPerShortRound;
  const size_t trial = call % (is_early ? kCallsPerShortRound : kCallsPerRound) / kCallsPerTrial;
  const bool is_trial = trial <= paths.size();
  const int path =
      choose_path_index(is_trial ? static_cast<int>(trial % paths.size()) : fastest, paths);
  const auto start = std::chrono::steady_clock::now();
  run(context, path);
  const float time =
      std::chrono::duration<float>(std::chrono::steady_clock::now() - start).count() / bytes;
  // Only trials count, or the fastest path would gain from having more tries.
  if (is_trial && (best[path] == 0 || time < best[path])) best[path] = time;
}

void start_watching_paths(std::string_view forced) {
  const std::lock_guard<std::mutex> lock(mutex);
  std::istringstream names{std::string(forced)};
  forced_names.assign(std::istream_iterator<std::string>(names), {});
  path_log = {};
  is_watched = true;
}

PathLog stop_watching_paths() {
  const std::lock_guard<std::mutex> lock(mutex);
  is_watched = false;
  return std::exchange(path_log, {});
}

}  // namespace ms_ops
