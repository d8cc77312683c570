// One parallel loop covers the chunks of all the tensors, however small each of those is.

#include "moving_average/moving_average.h"

#include <algorithm>

#include "common/cpu/parallel.h"
#include "common/cpu/streaming.h"

namespace ms_ops::moving_average::MS_OPS_ISA {
namespace {

constexpr int64_t kChunkSize = 131072;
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

void update_stage(const std::vector<Pair>& pairs, double decay) {
  struct Chunk {
    const Pair* pair;
    int64_t begin;
  };
  std::vector<Chunk> chunks;
  int64_t bytes = 0;
  for (const Pair& pair : pairs) {
    for (int64_t begin = 0; begin < pair.size; begin += kChunkSize)
      chunks.push_back({&pair, begin});
    bytes += 3 * pair.size * element_bytes(pair.average_type);
  }
  parallel_for(chunks.size(), bytes, [&](int64_t task) {
    const Chunk chunk = chunks[task];
    visit(*chunk.pair, [&](auto* averages, const auto* values) {
      update(averages + chunk.begin, values + chunk.begin,
             min(chunk.pair->size - chunk.begin, kChunkSize), decay);
    });
  });
}

}  // namespace

void run(const MovingAverage& problem) {
  const double decay = *problem.decay;
  require(decay >= 0 && decay <= 1, "decay must be from 0 to 1, got ", decay);
  for (const auto& stage : problem.stages) {
    for (const Pair& pair : stage) {
      require(is_valid_decay(decay, pair.average_type), "a ", pair.average_type,
              " average cannot move with a decay of ", decay, "; keep the averages in float32");
    }
  }
  for (const auto& stage : problem.stages) update_stage(stage, decay);
}

}  // namespace ms_ops::moving_average::MS_OPS_ISA
