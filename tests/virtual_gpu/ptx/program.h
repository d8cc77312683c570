// A kernel's PTX, decoded for the interpreter. An instruction runs for a whole warp at a time.
#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "card/card.h"

namespace virtual_gpu::ptx {

inline constexpr int kLanes = 32, kMaxThreads = 1024;

/// One bit for each lane of a warp.
using Mask = uint32_t;
inline constexpr Mask kAllLanes = ~Mask{0};

/// A value for each lane, of any type, extended to 64 bits. Immediates and the addresses of
/// variables get registers too, so that every operand is a register's number.
using Register = std::array<uint64_t, kLanes>;

struct Warp;

/// What an instruction does for the lanes of the mask.
using Step = std::function<void(Warp&, Mask)>;

/// What happens after the step.
enum class Flow { kNext, kBranch, kReturn, kBarrier };

struct Instruction {
  Step step;
  Flow flow = Flow::kNext;
  /// The register of `@p` or `@!p`, or -1.
  int guard = -1;
  bool guard_is_negated = false;
  /// Of a branch: where it goes, and where the lanes that it splits meet again.
  int target = 0, reconvergence = 0;
  /// Of `bar.red`: the register that receives the block's vote, or -1.
  int vote_result = -1;
  std::string_view text;
};

/// A parameter or an array in shared memory.
struct Variable {
  size_t offset, bytes;
};

/// An address in shared memory holds the number of its array above this many bits of offset, so
/// that an access which strays from one array into another shows.
inline constexpr int kSharedOffsetBits = 20;

struct Program {
  std::vector<Instruction> code;
  int registers = 0;
  std::vector<std::pair<int, uint64_t>> constants;
  /// Such as %tid.x.
  std::vector<std::pair<int, std::string_view>> special_registers;
  std::vector<Variable> parameters;
  /// The first is the dynamic one, whose size the launch gives.
  std::vector<Variable> shared_arrays{1};
  size_t parameter_bytes = 0, static_shared_bytes = 0;
  unsigned max_threads = kMaxThreads;
};

/// Decodes the kernel `name` of `module`, which must outlive the result. Throws a Fault on any
/// directive, instruction or modifier that the interpreter does not know.
Program parse(std::string_view module, std::string_view name);

/// Sets each branch's `reconvergence`.
void find_reconvergence_points(std::vector<Instruction>& code);

}  // namespace virtual_gpu::ptx
