// What a launch did, as `./build.sh traffic` reports it. These are counts, and never times.
#pragma once

#include <string>

#include "ptx/program.h"

namespace virtual_gpu::ptx {

enum class Access { kLoad, kStore, kAtomic };

class Counters {
 public:
  void count_instruction() { ++instructions_; }
  /// One instruction's accesses of `bytes` each, at the address that each of `lanes` has.
  void count_global(Access access, const Register& addresses, Mask lanes, size_t bytes);
  void count_shared(Access access, const Register& addresses, Mask lanes, size_t bytes);

  /// The members of a JSON object, with every count multiplied by `scale`.
  std::string as_json(double scale) const;

 private:
  struct Traffic {
    /// A lane's access counts once. The memory system moves whole sectors of 32 bytes.
    int64_t accesses = 0, bytes = 0, sectors = 0;
  };

  /// Of whole warps.
  int64_t instructions_ = 0;
  /// By Access.
  Traffic global_[3];
  /// Of loads and stores: as they are, and as they would be without bank conflicts.
  int64_t shared_cycles_ = 0, ideal_shared_cycles_ = 0;
  int64_t shared_atomics_ = 0;
};

}  // namespace virtual_gpu::ptx
