// Selection networks that are built at run time, for a tile of neighbouring windows. They run on
// lines of keys in the cache, with one tile in each lane.
#pragma once

#include <vector>

#include "common/math/simd.h"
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

  /// Replaces each value's number with `start_of(number)`, the start of its line.
  template <class StartOf>
  void renumber(StartOf start_of) {
    for (Step& step : steps) {
      for (int32_t* value : {&step.a, &step.b, &step.smaller, &step.larger})
        *value = start_of(*value);
    }
    for (int32_t& value : outputs) value = start_of(value);
  }
};

/// The network that finds the key of rank `rank` in every window of a tile.
Network build_network(const Extent& window, const Extent& tile, int rank);

/// How many vectors a step takes at a time. Lines are multiples of that.
inline constexpr int kStepVectors = 2;

template <class Bits>
void run_steps(const Network& network, Bits* lines, int lanes) {
  constexpr int kAtOnce = kStepVectors * kLanes<Bits>;
  const auto compare = [](Network::Step step, Bits* from) MS_OPS_LAMBDA {
    MS_OPS_UNROLL
    for (Bits* at = from; at != from + kAtOnce; at += kLanes<Bits>) {
      const Vec<Bits> a = load(at + step.a), b = load(at + step.b);
      store(at + step.smaller, min(a, b));
      store(at + step.larger, max(a, b));
    }
  };
  if (lanes <= kAtOnce) {
    for (const Network::Step step : network.steps) compare(step, lines);
    return;
  }
  for (const Network::Step step : network.steps) {
    for (int lane = 0; lane < lanes; lane += kAtOnce) compare(step, lines + lane);
  }
}

/// Makes a median NaN where `largest`, the network for the last rank, finds one in its window.
template <class Bits>
void propagate_nans(const Network& median, const Network& largest, Bits* lines, int lanes) {
  run_steps(largest, lines, lanes);
  for (size_t output = 0; output < median.outputs.size(); ++output) {
    Bits* middle = lines + median.outputs[output];
    for (int lane = 0; lane < lanes; lane += kLanes<Bits>) {
      const Vec<Bits> top = load(lines + largest.outputs[output] + lane);
      store(middle + lane, top == kHighest<Bits> ? top : load(middle + lane));
    }
  }
}

}  // namespace ms_ops::median_filter::MS_OPS_ISA
