#include "ptx/grid.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <optional>
#include <random>

#include "common/core/portable.h"
#include "ptx/warp.h"

namespace virtual_gpu::ptx {
namespace {

// The limits of the oldest cards and toolkits that the kernels support.
constexpr size_t kMaxSharedBytes = 48 << 10, kMaxParameterBytes = 4096;

/// The numbers below `count`.
std::vector<unsigned> in_order(Order order, unsigned count) {
  std::vector<unsigned> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  if (order == Order::kReverse) {
    std::reverse(numbers.begin(), numbers.end());
  } else if (order != Order::kForward) {
    std::shuffle(numbers.begin(), numbers.end(), std::mt19937(static_cast<int>(order)));
  }
  return numbers;
}

/// A warp with its place in the program. Lanes that branch apart run one group after the other.
class RunningWarp : public Warp {
 public:
  void start(Mask lanes) {
    alive = lanes;
    paths_.assign(1, {0, -1, lanes});
  }

  /// Returns the barrier at which the warp waits, or null once all its lanes have returned.
  const Instruction* run(const std::vector<Instruction>& code) {
    while (!paths_.empty()) {
      Path& path = paths_.back();
      path.lanes &= alive;
      if (path.lanes == 0 || path.next == path.end) {
        paths_.pop_back();
        continue;
      }
      const Instruction& instruction = code.at(path.next++);
      try {
        if (execute(instruction, path.lanes)) return &instruction;
      } catch (const Fault& fault) {
        throw Fault(fault.what(), " in `", instruction.text, "`");
      }
    }
    return nullptr;
  }

 private:
  /// Lanes that run together from the instruction `next` until they reach `end`.
  struct Path {
    int next, end;
    Mask lanes;
  };

  /// Returns whether the warp must wait.
  bool execute(const Instruction& instruction, Mask lanes) {
    if (memory->counters) memory->counters->count_instruction();
    if (instruction.guard >= 0) {
      const Mask holds = lanes_where(instruction.guard);
      lanes &= instruction.guard_is_negated ? ~holds : holds;
      if (lanes == 0) return false;
    }
    instruction.step(*this, lanes);
    if (instruction.flow == Flow::kBranch) branch(instruction, lanes);
    if (instruction.flow == Flow::kReturn) alive &= ~lanes;
    if (instruction.flow != Flow::kBarrier) return false;
    if (lanes != alive) throw Fault("only some lanes of a warp came to the barrier");
    return true;
  }

  void branch(const Instruction& instruction, Mask taken) {
    const Path before = paths_.back();
    if (taken == before.lanes) {
      paths_.back().next = instruction.target;
      return;
    }
    paths_.back().next = instruction.reconvergence;
    paths_.push_back({before.next, instruction.reconvergence, before.lanes & ~taken});
    paths_.push_back({instruction.target, instruction.reconvergence, taken});
  }

  std::vector<Path> paths_;
};

class Launch {
 public:
  Launch(const Program& program, const Grid& grid, void** arguments, const Permissions& permissions,
         Counters* counters)
      : program_(program), grid_(grid), threads_(grid.threads.x * grid.threads.y),
        warp_count_(ms_ops::ceil_div(threads_, kLanes)),
        memory_{{},       {},      program.shared_arrays,       permissions, {},
                counters, nullptr, in_order(grid.order, kLanes)} {
    memory_.parameters.resize(program.parameter_bytes);
    memory_.shared.resize(program.static_shared_bytes + grid.dynamic_shared_bytes);
    memory_.shared_arrays[0].bytes = grid.dynamic_shared_bytes;
    check_configuration();
    warp_order_ = in_order(grid.order, warp_count_);
    if (!counters) memory_.races = &races_.emplace(threads_, memory_.shared.size());
    for (const Variable& parameter : program.parameters) {
      memcpy(&memory_.parameters[parameter.offset], *arguments++, parameter.bytes);
    }
    for (int index = 0; index < warp_count_; ++index) {
      RunningWarp& warp = warps_[index];
      warp.memory = &memory_;
      warp.number = index;
      warp.registers.resize(std::max<size_t>(warp.registers.size(), program.registers));
      for (const auto& [target, value] : program.constants) warp.registers[target].fill(value);
    }
  }

  void run_block(unsigned block) {
    std::fill(memory_.shared.begin(), memory_.shared.end(), std::byte{0xff});
    for (int index = 0; index < warp_count_; ++index) start_warp(block, index);
    if (races_) races_->start_block(block);
    while (run_to_barrier()) continue;
  }

 private:
  void check_configuration() const {
    if (grid_.blocks.y * grid_.blocks.z * grid_.threads.z != 1) {
      throw Fault("only grids of one axis and blocks of two are emulated");
    }
    if (grid_.blocks.x == 0 || threads_ == 0 || threads_ > program_.max_threads ||
        memory_.shared.size() > kMaxSharedBytes || program_.parameter_bytes > kMaxParameterBytes) {
      throw Fault("an invalid launch: ", grid_.blocks.x, " blocks of ", threads_, " threads, ",
                  memory_.shared.size(), " bytes of shared memory and ", program_.parameter_bytes,
                  " of parameters");
    }
  }

  void start_warp(unsigned block, int index) {
    RunningWarp& warp = warps_[index];
    warp.start(kAllLanes >> (kLanes - std::min<int>(kLanes, threads_ - index * kLanes)));
    for (const auto& [target, name] : program_.special_registers) {
      for (int lane = 0; lane < kLanes; ++lane) {
        warp.registers[target][lane] = special_register(name, block, index * kLanes + lane);
      }
    }
  }

  unsigned special_register(std::string_view name, unsigned block, unsigned thread) const {
    if (name == "%tid.x") return thread % grid_.threads.x;
    if (name == "%tid.y") return thread / grid_.threads.x;
    if (name == "%ntid.x") return grid_.threads.x;
    if (name == "%ntid.y") return grid_.threads.y;
    if (name == "%ctaid.x") return block;
    if (name == "%nctaid.x") return grid_.blocks.x;
    throw Fault("unknown special register ", name);
  }

  /// False once every warp has returned.
  bool run_to_barrier() {
    const Instruction* barrier = nullptr;
    bool vote = false;
    for (const unsigned index : warp_order_) {
      RunningWarp& warp = warps_[index];
      const Instruction* reached = warp.run(program_.code);
      if (!reached) continue;
      if (barrier && barrier != reached) throw Fault("warps wait at different barriers");
      barrier = reached;
      vote |= warp.vote;
    }
    if (!barrier) return false;
    for (int index = 0; index < warp_count_; ++index) {
      if (barrier->vote_result >= 0) warps_[index].registers[barrier->vote_result].fill(vote);
      if (races_) races_->order_block(index, warps_[index].alive);
    }
    return true;
  }

  /// Kept from launch to launch, since their registers take megabytes.
  static inline thread_local std::array<RunningWarp, kMaxThreads / kLanes> warps_;

  const Program& program_;
  const Grid grid_;
  const unsigned threads_;
  const int warp_count_;
  Memory memory_;
  std::vector<unsigned> warp_order_;
  std::optional<RaceCheck> races_;
};

}  // namespace

void run_grid(const Program& program, const Grid& grid, void** arguments,
              const Permissions& permissions, Counters* counters, unsigned most_blocks) {
  Launch launch(program, grid, arguments, permissions, counters);
  const uint64_t all = grid.blocks.x,
                 sampled = counters ? std::min(grid.blocks.x, most_blocks) : all;
  // One block of each stretch, at a place that varies, so that no period in the grid is favoured.
  for (const uint64_t index : in_order(grid.order, sampled)) {
    const uint64_t first = index * all / sampled, length = (index + 1) * all / sampled - first;
    launch.run_block(first + (index * 0x9e3779b9 >> 8) % length);
  }
}

}  // namespace virtual_gpu::ptx
