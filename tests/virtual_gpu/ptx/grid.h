// Runs a kernel: block after block, and in a block each warp as far as the next barrier.
#pragma once

#include "ptx/counters.h"

namespace virtual_gpu::ptx {

struct Dim3 {
  unsigned x, y, z;
};

/// In which blocks run, and the warps of a block, and the lanes of an atomic. A card promises none.
/// Any value but these two is the seed of a shuffle.
enum class Order : int { kReverse = -1, kForward = 0 };

struct Grid {
  Dim3 blocks, threads;
  size_t dynamic_shared_bytes;
  Order order;
};

/// `arguments` points at the value of each parameter. Throws a Fault, which quotes the instruction.
/// With `counters`, only a sample of `most_blocks` runs, and races are not looked for.
void run_grid(const Program& program, const Grid& grid, void** arguments,
              const Permissions& permissions, Counters* counters, unsigned most_blocks);

}  // namespace virtual_gpu::ptx
