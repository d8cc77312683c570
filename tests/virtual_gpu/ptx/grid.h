// Runs a kernel: block after block, and in a block each warp as far as the next barrier.
#pragma once

#include "ptx/program.h"

namespace virtual_gpu::ptx {

struct Dim3 {
  unsigned x, y, z;
};

struct Grid {
  Dim3 blocks, threads;
  size_t dynamic_shared_bytes;
};

/// `arguments` points at the value of each parameter. Throws a Fault, which quotes the instruction.
void run_grid(const Program& program, const Grid& grid, void** arguments,
              const Permissions& permissions);

}  // namespace virtual_gpu::ptx
