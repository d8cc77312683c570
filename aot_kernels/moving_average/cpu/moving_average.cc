// One parallel loop covers the chunks of all the tensors, however small each of those is.

#include "moving_average/moving_average.h"

#include <algorithm>

#include "common/cpu/parallel.h"
#include "common/cpu/streaming.h"

namespace ms_ops::moving_average::MS_OPS_ISA {
namespace {

constexpr int64_t kChunkSize = 32768;
/// In this loop, a quarter of the usual distance is about 5% faster on Zen 3.
constexpr int64_t kPrefetchDistance = kPrefetchBytes / 4;

template <class A, class V>
void update(A* averages, const V* values, int64_t count, double decay) {
  if constexpr (std::is_integral_v<A>) {
    std::copy_n(values, count, averages);
  } else {
    const Blend<Compute<A>> blend(decay);
    for_each_vector<A>(0, count, [&](int64_t i, auto lanes) MS_OPS_LAMBDA {
      prefetch(averages + i, kPrefetchDistance);
      prefetch(values + i, kPrefetchDistance);
      store(averages + i, blend(load(averages + i, lanes), load(values + i, lanes)), lanes);
    });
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
  for (const auto& stage : problem.stages) update_stage(stage, decay);
}

}  // namespace ms_ops::moving_average::MS_OPS_ISA
