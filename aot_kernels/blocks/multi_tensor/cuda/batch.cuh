// One launch covers as many tensors as its parameters can describe, so nothing is copied to the
// device. A block finds its tensors by bisection, and takes a tile of them.
#pragma once

#include "blocks/multi_tensor/multi_tensor.h"
#include "common/cuda/stream.cuh"

namespace ms_ops {

/// The first parameter of a kernel whose blocks take kTileSize elements each.
template <int kLists, int kTileSize>
struct TensorBatch {
  /// Of a launch's 4096 bytes of parameters, this leaves the kernel 48 of its own.
  static constexpr int kCapacity = 4040 / (sizeof(TensorGroup<kLists>) + sizeof(unsigned));

  struct Tile {
    TensorGroup<kLists> group;
    int64_t begin;
    int count;
  };

  int size = 0;
  unsigned first_blocks[kCapacity];
  TensorGroup<kLists> groups[kCapacity];

  __device__ __forceinline__ Tile tile_of_block() const {
    int number = 0;
    for (int end = size; end - number > 1;) {
      const int middle = (number + end) / 2;
      const bool is_before = blockIdx.x < first_blocks[middle];
      number = is_before ? number : middle;
      end = is_before ? middle : end;
    }
    const int64_t begin = int64_t{blockIdx.x - first_blocks[number]} * kTileSize;
    return {groups[number], begin,
            static_cast<int>(min<int64_t>(groups[number].size - begin, kTileSize))};
  }

  /// Calls `launch(batch, blocks)` until every group has been in a batch.
  template <class Launch>
  static void for_each(const Stages<kLists>& stages, Launch launch) {
    for (const auto& stage : stages) {
      for (size_t next = 0; next < stage.size();) {
        TensorBatch batch{};
        int64_t blocks = 0;
        for (; batch.size < kCapacity && next < stage.size(); ++batch.size, ++next) {
          batch.first_blocks[batch.size] = static_cast<unsigned>(blocks);
          batch.groups[batch.size] = stage[next];
          blocks += ceil_div(stage[next].size, kTileSize);
        }
        launch(batch, blocks);
      }
    }
  }
};

}  // namespace ms_ops
