#include "moving_average/moving_average.h"

#include <algorithm>

#include "blocks/multi_tensor/cpu/chunks.h"
#include "common/cpu/streaming.h"

namespace ms_ops::moving_average::MS_OPS_ISA {
namespace {

/// The bytes that a core has in flight are shared among the loop's streams.
constexpr int64_t kPrefetchDistance = kPrefetchBytes / 8;

template <class A, class V>
void update(A* averages, const V* values, int64_t count, double decay) {
  if constexpr (std::is_integral_v<A>) {
    std::copy_n(values, count, averages);
  } else {
    const Blend<Compute<A>> blend(decay);
    const auto update_vector = [&](int64_t i, auto lanes) MS_OPS_LAMBDA {
      prefetch(averages + i, kPrefetchDistance);
      prefetch(values + i, kPrefetchDistance);
      store(averages + i, blend(load(averages + i, lanes), load(values + i, lanes)), lanes);
    };
    // Both halves at once: a Zen 3 core reads four streams up to 8% faster than two.
    const int64_t half = count / (2 * kLanes<A>)*kLanes<A>;
    for (int64_t i = 0; i < half; i += kLanes<A>) {
      update_vector(i, Whole{});
      update_vector(half + i, Whole{});
    }
    for_each_vector<A>(2 * half, count, update_vector);
  }
}

}  // namespace

void run(const MovingAverage& problem) {
  const double decay = *problem.decay;
  require(decay >= 0 && decay <= 1, "decay must be from 0 to 1, got ", decay);
  for (const auto& stage : problem.stages) {
    for (const Pair& pair : stage) {
      require(is_valid_decay(decay, pair.types[kAverages]), "a ", pair.types[kAverages],
              " average cannot move with a decay of ", decay, "; keep the averages in float32");
    }
  }
  for_each_chunk(problem.stages, [&](const Pair& pair, int64_t begin, int64_t count) {
    visit(pair, [&](auto* averages, const auto* values) {
      update(averages + begin, values + begin, count, decay);
    });
  });
}

}  // namespace ms_ops::moving_average::MS_OPS_ISA
