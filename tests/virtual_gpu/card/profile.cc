#include "card/profile.h"

#include <algorithm>

namespace virtual_gpu {
namespace {

unsigned most_blocks = 0;
/// A line of JSON for each launch and memset.
std::string records;

}  // namespace

unsigned profiled_blocks() { return most_blocks; }

void profile_launch(const char* kernel, const ptx::Grid& grid, const ptx::Counters& counters) {
  const unsigned blocks = grid.blocks.x;
  records +=
      ms_ops::concatenate("{\"kernel\":\"", kernel, "\",\"blocks\":", blocks,
                          ",\"threads\":", grid.threads.x * grid.threads.y, ",",
                          counters.as_json(double(blocks) / std::min(blocks, most_blocks)), "}\n");
}

void profile_memset(size_t bytes) {
  if (most_blocks > 0) records += ms_ops::concatenate("{\"memset_bytes\":", bytes, "}\n");
}

}  // namespace virtual_gpu

extern "C" void virtual_gpu_start_profile(unsigned most_blocks) {
  virtual_gpu::most_blocks = most_blocks;
  virtual_gpu::records.clear();
}

extern "C" const char* virtual_gpu_stop_profile() {
  virtual_gpu::most_blocks = 0;
  return virtual_gpu::records.c_str();
}
