// One parallel loop covers the chunks of all a stage's tensors, however small each of those is.
#pragma once

#include "blocks/multi_tensor/multi_tensor.h"
#include "common/cpu/parallel.h"

namespace ms_ops {

/// Calls `update(group, begin, count)` for ranges that cover every group's elements.
template <int kLists, class Update>
void for_each_chunk(const Stages<kLists>& stages, Update update) {
  constexpr int64_t kChunkSize = 131072;
  for (const auto& stage : stages) {
    std::vector<std::pair<const TensorGroup<kLists>*, int64_t>> chunks;
    int64_t bytes = 0;
    for (const auto& group : stage) {
      for (int64_t begin = 0; begin < group.size; begin += kChunkSize)
        chunks.emplace_back(&group, begin);
      for (int list = 0; list < kLists; ++list) {
        bytes += (1 + stages.writes(list)) * group.size * element_bytes(group.types[list]);
      }
    }
    parallel_for(chunks.size(), bytes, [&](int64_t task) {
      const auto [group, begin] = chunks[task];
      update(*group, begin, min(group->size - begin, kChunkSize));
    });
  }
}

}  // namespace ms_ops
