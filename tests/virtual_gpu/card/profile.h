// A record of launches and memsets with their counters, kept while tools/virtual_card.py asks.
#pragma once

#include "ptx/grid.h"

namespace virtual_gpu {

/// The most blocks of a launch that run, spread over its grid. 0 unless a profile is being taken.
unsigned profiled_blocks();

void profile_launch(const char* kernel, const ptx::Grid& grid, const ptx::Counters& counters);
void profile_memset(size_t bytes);

}  // namespace virtual_gpu
