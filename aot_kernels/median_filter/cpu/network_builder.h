// Builds a selection network for a tile of neighbouring windows.
#pragma once

#include <vector>

#include "median_filter/filter.h"

namespace ms_ops::median_filter::MS_OPS_ISA {

/// Its values are numbered: first the inputs, which are the padded tile's pixels in row-major
/// order, and then the slots that its steps write.
struct Network {
  struct Step {
    int32_t a, b, smaller, larger;
  };
  int inputs, slots;
  std::vector<Step> steps;
  /// For each pixel of the tile, in row-major order.
  std::vector<int32_t> outputs;
};

/// The network that finds the key of rank `rank` in every window of a tile.
Network build_network(const Extent& window, const Extent& tile, int rank);

}  // namespace ms_ops::median_filter::MS_OPS_ISA
