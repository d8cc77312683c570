// The state that instructions work on.
#pragma once

#include "ptx/counters.h"
#include "ptx/races.h"

namespace virtual_gpu::ptx {

/// The memory that the warps of a block have in common.
struct Memory {
  std::vector<std::byte> parameters, shared;
  std::vector<Variable> shared_arrays;
  const Permissions& permissions;
  /// The tensor of the last global access, which most likely holds the next one too.
  Region recent_tensor;
  /// Null unless the launch is being profiled.
  Counters* counters;
  /// Null if it is.
  RaceCheck* races;
  /// In which the lanes of a warp do an atomic.
  std::vector<unsigned> lane_order;
};

struct Warp {
  std::vector<Register> registers;
  Memory* memory;
  /// Within the block.
  int number;
  /// The lanes that have not returned.
  Mask alive;
  /// Whether a lane came to the barrier with a true predicate.
  bool vote;

  void write(int index, const Register& values, Mask lanes) {
    Register& target = registers[index];
    if (lanes == kAllLanes) {
      target = values;
      return;
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      target[lane] = lanes >> lane & 1 ? values[lane] : target[lane];
    }
  }

  /// The lanes in which a predicate register is true.
  Mask lanes_where(int predicate) const {
    Mask lanes = 0;
    for (int lane = 0; lane < kLanes; ++lane) lanes |= Mask(registers[predicate][lane] & 1) << lane;
    return lanes;
  }
};

template <class Body>
void for_each_lane(Mask lanes, Body body) {
  for (; lanes != 0; lanes &= lanes - 1) body(__builtin_ctz(lanes));
}

}  // namespace virtual_gpu::ptx
