// The CPU time that Linux's control groups allow this process, as a container's limit does.
#pragma once

#include <string>

namespace ms_ops {

/// In cores, rounded up, and at most `most`. `root` goes before the system's paths.
int cpu_quota(int most, const std::string& root = "");

}  // namespace ms_ops
