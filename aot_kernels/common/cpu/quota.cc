#include "common/cpu/quota.h"

#include <fstream>

#include "common/core/portable.h"

namespace ms_ops {
namespace {

/// Of one group, or 0 if it has none. Version 2 says "max" for that, and version 1 says -1.
int64_t quota_of(const std::string& folder) {
  int64_t quota = 0, period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : 0;
}

}  // namespace

int cpu_quota(int most, const std::string& root) {
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string number, controllers, group;
  while (getline(groups, number, ':') && getline(groups, controllers, ':') &&
         getline(groups, group)) {
    // Version 2 has one tree, and version 1 has one for each set of controllers.
    const bool is_version_1 = !controllers.empty();
    if (is_version_1 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string tree = root + (is_version_1 ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup");
    // The groups above limit it too. A container may see only its own, as the tree's top.
    for (group += '/'; !group.empty();) {
      group.erase(group.rfind('/') == std::string::npos ? 0 : group.rfind('/'));
      if (const int64_t quota = quota_of(tree + group)) most = min<int64_t>(most, quota);
    }
  }
  return most;
}

}  // namespace ms_ops
