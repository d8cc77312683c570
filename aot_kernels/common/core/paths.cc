#include "common/core/paths.h"

#include <algorithm>
#include <atomic>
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
